//! The `jlume` command. Only this layer prints or picks an exit status.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "the shared code serves the live commands too"))]

mod commands;
mod destination;
mod input;
#[cfg(target_os = "linux")]
mod interrupt;
#[cfg(target_os = "linux")]
mod jfr_settings;
#[cfg(target_os = "linux")]
mod launch;
mod output;
mod platform;
mod selection;
mod summary;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use jlume_formats::duration;
use jlume_model::names::printable;

/// A profiler for JVMs and GraalVM native images that stays outside its target.
#[derive(Parser)]
#[command(name = "jlume", version, max_term_width = 120)]
#[command(after_help = "To begin, find a JVM with `jlume ps`, and run `jlume record PID -d 30s -o cpu.html`.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// An error in how the command was called that only shows after parsing. It exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Writes a line of progress or a warning to standard error, whose being closed is no reason to fail.
fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

/// Whether the error is only that the reader of a pipe has had enough.
fn reader_left(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// The command line. Where `java -jar` follows no `--`, clap's own tip would put that before `-jar`.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|mut error| {
        let mut own = std::env::args_os().take_while(|word| word != "--");
        if error.kind() == ErrorKind::UnknownArgument && own.any(|word| Path::new(&word).ends_with("java")) {
            let tip = "to run a command, put '--' before it: '-- java ...'".into();
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
        }
        error.exit()
    })
}

/// An error and its causes, less those that it quotes itself.
fn with_causes(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| if text.ends_with(&cause) { text } else { format!("{text}: {cause}") })
}

#[global_allocator]
static ALLOCATOR: jlume_linux::allocator::OrElse = jlume_linux::allocator::OrElse(|| {
    let _ = writeln!(io::stderr(), "jlume: out of memory; allow it more, or give it less to read or to record");
    std::process::exit(1)
});

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    jlume_linux::host::avoid_name_service_modules();
    parse().command.run().unwrap_or_else(|error| {
        if reader_left(&error) {
            return ExitCode::SUCCESS;
        }
        format!("jlume: {}", with_causes(&error)).lines().for_each(say);
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}
