//! One module for each command, with its `Args` and its `run`.

mod convert;
mod diff;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod events;
mod jfr;
#[cfg(target_os = "linux")]
mod perf_map;
#[cfg(target_os = "linux")]
mod ps;
#[cfg(target_os = "linux")]
mod record;
mod report;
#[cfg(target_os = "linux")]
mod serve;
mod shell;
#[cfg(target_os = "linux")]
mod stat;
#[cfg(target_os = "linux")]
mod threads;
#[cfg(target_os = "linux")]
mod top;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sample a running process or a command into a flame graph or a recording
    #[cfg(target_os = "linux")]
    Record(record::Args),
    /// Turn profiles into a flame graph or another format, filtered and added up
    Convert(convert::Args),
    /// Print a profile's findings and hottest methods
    Report(report::Args),
    /// Dump every thread with its locks and native frames, also of a hung or stopped JVM
    #[cfg(target_os = "linux")]
    Threads(threads::Args),
    /// Compare two profiles, and tell real change from noise
    Diff(diff::Args),
    /// List the JVMs and native images on this host, containers included
    #[cfg(target_os = "linux")]
    Ps(ps::Args),
    /// Say what can be sampled here, and the fix for what cannot
    #[cfg(target_os = "linux")]
    Doctor(doctor::Args),
    /// Watch a process's hottest methods and threads
    #[cfg(target_os = "linux")]
    Top(top::Args),
    /// Count a process's events, and say what limits it
    #[cfg(target_os = "linux")]
    Stat(stat::Args),
    /// List the events that can be counted and sampled here
    #[cfg(target_os = "linux")]
    Events(events::Args),
    /// Write the symbol map by which perf, bpftrace and BCC name Java code
    #[cfg(target_os = "linux")]
    PerfMap(perf_map::Args),
    /// Read Flight Recorder files, and drive recordings in a running JVM
    Jfr(jfr::Args),
    /// Serve profiles, their history and metrics over HTTP
    #[cfg(target_os = "linux")]
    Serve(serve::Args),
    /// Print the completion script for a shell
    Completions(shell::CompletionsArgs),
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manuals(shell::ManualsArgs),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Record(args) => record::run(args),
            Self::Convert(args) => convert::run(args),
            Self::Report(args) => report::run(args),
            #[cfg(target_os = "linux")]
            Self::Threads(args) => threads::run(args),
            Self::Diff(args) => diff::run(args),
            #[cfg(target_os = "linux")]
            Self::Ps(args) => ps::run(args),
            #[cfg(target_os = "linux")]
            Self::Doctor(args) => doctor::run(args),
            #[cfg(target_os = "linux")]
            Self::Top(args) => top::run(args),
            #[cfg(target_os = "linux")]
            Self::Stat(args) => stat::run(args),
            #[cfg(target_os = "linux")]
            Self::Events(args) => events::run(args),
            #[cfg(target_os = "linux")]
            Self::PerfMap(args) => perf_map::run(args),
            Self::Jfr(args) => jfr::run(args),
            #[cfg(target_os = "linux")]
            Self::Serve(args) => serve::run(args),
            Self::Completions(args) => shell::completions(args),
            Self::Manuals(args) => shell::manuals(args),
        }
    }
}
