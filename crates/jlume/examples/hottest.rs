//! Prints the hottest methods of a profile, and stores it as pprof: `cargo run --example hottest -- INPUT FILE.pb.gz`.

use std::error::Error;
use std::fs::{self, File};

use jlume::formats::{Format, ReadOptions, WriteOptions, write};
use jlume::model::{hot_functions, names};

fn main() -> Result<(), Box<dyn Error>> {
    let [input, output] =
        <[String; 2]>::try_from(Vec::from_iter(std::env::args().skip(1))).or(Err("give two files"))?;
    let profile = jlume::read(&fs::read(input)?, &ReadOptions::default())?;
    let table = profile.main_table().ok_or("it has no samples")?;
    for function in hot_functions(&profile.symbols, table).iter().take(5) {
        println!("{:>10} {}", function.self_weight, names::printable(&profile.symbols[function.name]));
    }
    Ok(write(&profile, Format::Pprof, &WriteOptions::default(), &mut File::create(output)?)?)
}
