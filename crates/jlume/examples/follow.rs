//! Prints a JVM's collections as they happen, until it ends: `cargo run --example follow -- TARGET`.

use std::error::Error;
use std::io::{Write, stdout};

use jlume::capture::discovery;
use jlume::recorder::{Local, Settings};
use jlume::stream::Stream;

const EVENT: &str = "jdk.GarbageCollection";

fn main() -> Result<(), Box<dyn Error>> {
    let process = discovery::resolve(&std::env::args().nth(1).ok_or("give a target")?)?;
    let mut settings = Settings::default();
    settings.enable(EVENT, &[]);
    for batch in Stream::start(Box::new(Local::attach(&process)?), settings)? {
        for event in batch?.events().filter(|event| &*event.ty().name == EVENT) {
            writeln!(stdout(), "a collection took {} µs", event.duration_nanos().unwrap_or_default() / 1000)?;
        }
    }
    Ok(())
}
