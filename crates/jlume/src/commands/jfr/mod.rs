//! `jlume jfr`: Flight Recorder, in files and in running JVMs.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {}
}
