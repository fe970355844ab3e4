//! Samples a process for three seconds and writes its flame graph: `cargo run --example record -- TARGET FILE.html`.

use std::error::Error;
use std::fs::File;
use std::time::Duration;

use jlume::capture::Options;
use jlume::formats::{Format, WriteOptions, write};

fn main() -> Result<(), Box<dyn Error>> {
    let [target, path] =
        <[String; 2]>::try_from(Vec::from_iter(std::env::args().skip(1))).or(Err("give a target and a file"))?;
    let profile = jlume::record(&target, Duration::from_secs(3), &Options::default())?;
    Ok(write(&profile, Format::Html, &WriteOptions::default(), &mut File::create(path)?)?)
}
