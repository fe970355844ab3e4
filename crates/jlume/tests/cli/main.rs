//! The `jlume` command, run as users run it. One module for each feature.

mod any_event;
mod arm64;
mod containers;
mod convert;
mod copies;
mod diff;
mod doctor;
mod faults;
mod findings;
mod jfr_files;
mod jfr_live;
mod native_image;
mod perf_data;
mod ps;
mod ptrace;
mod record;
mod recording;
mod replay;
mod serve;
mod split;
mod stacks;
mod stat;
mod threads;
mod top;
mod unwinding;
mod usage;
mod wall;

use std::process::Command;

fn jlume() -> Command {
    Command::new(env!("CARGO_BIN_EXE_jlume"))
}

/// Runs a command that must exit with `status`, and returns its standard error.
fn failure(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {stderr}");
    stderr
}
