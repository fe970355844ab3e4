//! The end of a command that jlume has started.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitCode};
use std::time::Duration;

use jlume_linux::{Process, host};
use signal_hook::consts::SIGINT;

use crate::interrupt::Interrupt;
use crate::say;

/// Waits for the command, passes on a request to finish, and returns its status as a shell would.
pub fn wait(mut child: Child, interrupt: &Interrupt) -> io::Result<ExitCode> {
    if child.try_wait()?.is_none() && interrupt.signal().is_none() {
        say("Waiting for the command to end; Ctrl-C ends it");
    }
    let mut has_passed_on = false;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        // A terminal sends Ctrl-C to the command itself.
        let signal = interrupt.signal().filter(|&signal| signal != SIGINT || !host::is_in_foreground());
        if let Some(signal) = signal.filter(|_| !has_passed_on) {
            Process::open(child.id())?.signal(signal.try_into()?)?;
            has_passed_on = true;
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    Ok(ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()) as u8))
}
