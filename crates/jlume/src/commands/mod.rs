//! One module for each command, with its `Args` and its `run`.

mod convert;
mod diff;
mod doctor;
mod events;
mod jfr;
mod perf_map;
mod ps;
mod record;
mod report;
mod stat;
mod top;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sample a running process or a command into a flame graph or a recording
    Record(record::Args),
    /// Turn profiles into a flame graph or another format, filtered and added up
    Convert(convert::Args),
    /// Print a profile's findings and hottest methods
    Report(report::Args),
    /// Compare two profiles, and tell real change from noise
    Diff(diff::Args),
    /// List the JVMs and native images on this host, containers included
    Ps(ps::Args),
    /// Say what can be sampled here, and the fix for what cannot
    Doctor(doctor::Args),
    /// Watch a process's hottest methods and threads
    Top(top::Args),
    /// Count a process's events, and say what limits it
    Stat(stat::Args),
    /// List the events that can be counted and sampled here
    Events(events::Args),
    /// Write the symbol map by which perf, bpftrace and BCC name Java code
    PerfMap(perf_map::Args),
    /// Read Flight Recorder files, and drive recordings in a running JVM
    Jfr(jfr::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Record(args) => record::run(args),
            Self::Convert(args) => convert::run(args),
            Self::Report(args) => report::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Ps(args) => ps::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Top(args) => top::run(args),
            Self::Stat(args) => stat::run(args),
            Self::Events(args) => events::run(args),
            Self::PerfMap(args) => perf_map::run(args),
            Self::Jfr(args) => jfr::run(args),
        }
    }
}
