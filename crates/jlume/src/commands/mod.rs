//! One module for each command, with its `Args` and its `run`.

mod jfr;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read Flight Recorder files, and drive recordings in a running JVM
    Jfr(jfr::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Jfr(args) => jfr::run(args),
        }
    }
}
