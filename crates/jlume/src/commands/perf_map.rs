//! `jlume perf-map`.

use std::fmt::Write as _;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use jlume_capture::{code_map, discovery};
use jlume_model::names::printable;

use crate::destination::Destination;
use crate::say;

#[derive(clap::Args)]
pub struct Args {
    /// A process id, or part of the main class or jar of one JVM
    target: String,
    /// Write this file; `-` is standard output [default: /tmp/perf-PID.map]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Name inlined methods too, as `caller->callee`
    #[arg(long)]
    unfold: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let process = discovery::resolve(&args.target)?;
    let destination = args.output.as_deref().map(Destination::new).transpose()?;
    let mut text = String::new();
    for (range, name) in code_map(&process, args.unfold)? {
        writeln!(text, "{:x} {:x} {}", range.start, range.end - range.start, printable(&name))?;
    }
    if let Some(destination) = destination {
        destination.write(|file| Ok(file.write_all(text.as_bytes())?))?;
        return Ok(ExitCode::SUCCESS);
    }
    // Anyone may have put a link at this path, so it is replaced and never followed.
    let path = format!("/tmp/perf-{}.map", process.pid());
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in("/tmp")?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(&path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {path}"))?;
    say(&format!("Wrote {path}"));
    Ok(ExitCode::SUCCESS)
}
