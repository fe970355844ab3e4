//! `jlume jfr`: Flight Recorder, in files and in running JVMs.

mod files;
#[cfg(target_os = "linux")]
mod live;
mod scrub;

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    #[cfg(target_os = "linux")]
    Live(live::Command),
    #[command(flatten)]
    Files(files::Command),
    /// Copy a recording without environment variables, system properties, command lines and chosen events
    Scrub(scrub::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        #[cfg(target_os = "linux")]
        Command::Live(command) => live::run(command)?,
        Command::Files(command) => files::run(command)?,
        Command::Scrub(args) => scrub::run(args)?,
    }
    Ok(ExitCode::SUCCESS)
}
