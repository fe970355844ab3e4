//! The `jfr` commands that drive a running JVM.

mod fetch;
mod list;
mod settings;
mod start;
mod stream;
mod target;

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::interrupt::Interrupt;

/// The name of a recording that was given none. A number follows if it is taken.
const DEFAULT_NAME: &str = "jlume";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a recording in a running JVM
    Start(start::Args),
    /// Copy a running JVM's recording to this side, and leave it running
    Dump(fetch::Args),
    /// Copy a running JVM's recording to this side, and end it
    Stop(fetch::StopArgs),
    /// List a running JVM's recordings
    List(list::Args),
    /// Print a running JVM's events as they happen
    Stream(stream::Args),
}

pub fn run(command: Command) -> Result<()> {
    // Every command outlives Ctrl-C for long enough to take its files out of the target.
    let interrupt = Interrupt::catch()?;
    match command {
        Command::Start(args) => start::run(&args, &interrupt),
        Command::Dump(args) => fetch::dump(&args),
        Command::Stop(args) => fetch::stop(&args),
        Command::List(args) => list::run(&args),
        Command::Stream(args) => stream::run(args, interrupt),
    }
}

fn read_text(path: &Path) -> Result<String> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(DecodeReaderBytesBuilder::new().strip_bom(true).build(file)));
    text.with_context(|| format!("cannot read {}", path.display()))
}
