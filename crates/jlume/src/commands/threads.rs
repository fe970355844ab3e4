//! `jlume threads`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use jlume_capture::discovery;
use jlume_capture::dump::{Dump, VIRTUAL_THREADS};

use crate::say;

#[derive(clap::Args)]
pub struct Args {
    /// A process id, or part of the main class, jar or image name of one process
    target: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How many virtual threads to read from the heap. Mounted ones are always shown
    #[arg(long, value_name = "N", default_value_t = VIRTUAL_THREADS)]
    virtual_threads: usize,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let dump = Dump::take(&discovery::resolve(&args.target)?, args.virtual_threads)?;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    if args.json {
        serde_json::to_writer(&mut out, &dump).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        write!(out, "{}\n{dump}", jiff::Zoned::now().strftime("%Y-%m-%d %H:%M:%S"))?;
    }
    out.flush()?;
    dump.notes.iter().for_each(|note| say(note));
    Ok(ExitCode::SUCCESS)
}
