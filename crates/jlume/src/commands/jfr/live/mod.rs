//! The `jfr` commands that drive a running JVM.

mod fetch;
mod list;
mod settings;
mod start;
mod stream;
mod target;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::interrupt::Interrupt;

/// The name of a recording that was given none. A number follows if it is taken.
const DEFAULT_NAME: &str = "jlume";
/// For settings and passwords. The JDK's own settings take 40 KB.
const MOST_TEXT: u64 = 16 << 20;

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
    let read = || {
        let mut text = DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?).take(MOST_TEXT);
        let whole = io::read_to_string(&mut text)?;
        ensure!(text.limit() > 0, "it has more than {} MiB, which is the limit", MOST_TEXT >> 20);
        Ok(whole)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
