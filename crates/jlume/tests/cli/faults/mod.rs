//! Whatever goes wrong, a command ends with a result or a clear error, and does its target no harm.
//!
//! `JLUME_FAULT_ROUNDS` sets the number of rounds of each test, and `JLUME_FAULT_SEED` what happens in them.

mod bombs;
mod damaged;
mod live;
mod target;
mod untrusted;

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use jlume_testkit::wait_until;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|number| number.parse().unwrap())
}

fn is_long_run() -> bool {
    setting("JLUME_FAULT_ROUNDS").is_some()
}

/// Each round's number and its dice.
fn rounds(usual: u64) -> impl Iterator<Item = (usize, Dice)> {
    let first = setting("JLUME_FAULT_SEED").unwrap_or(0);
    (first..first + setting("JLUME_FAULT_ROUNDS").unwrap_or(usual)).map(|round| {
        println!("round {round}");
        (round as usize, Dice(round))
    })
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        ((self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize % limit
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    /// Short waits are the likelier, because most can go wrong while a command starts.
    fn pause(&mut self, most_millis: usize) {
        let limit = 1 + (most_millis >> self.below(5));
        std::thread::sleep(Duration::from_millis(self.below(limit) as u64));
    }
}

/// jlume under `wrapper`, with 2 GiB of memory and a minute of CPU time.
fn capped(wrapper: &[&str], arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new("prlimit");
    command.args(["--data=2147483648", "--cpu=60"]).args(wrapper).arg(env!("CARGO_BIN_EXE_jlume")).args(arguments);
    command
}

/// A command whose output is dropped, and whose messages are kept.
struct Trial {
    child: Child,
    line: String,
    messages: std::fs::File,
}

impl Trial {
    fn start(command: &mut Command) -> Self {
        let messages = tempfile::tempfile().unwrap();
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(messages.try_clone().unwrap()).spawn();
        Self { child: child.unwrap(), line: format!("{command:?}"), messages }
    }

    /// Waits until it has given a result or an error, and returns that error.
    fn error(self) -> Option<String> {
        let line = self.line.clone();
        let (has_failed, messages) = self.end();
        let error = messages.lines().find_map(|line| line.strip_prefix("jlume: "));
        has_failed.then(|| error.unwrap_or_else(|| panic!("{line} gave no reason: {messages}")).to_owned())
    }

    /// Whether it failed, and what it said.
    fn end(mut self) -> (bool, String) {
        wait_until(&format!("{} has ended", self.line), || self.child.try_wait().unwrap().is_some());
        let (status, mut messages) = (self.child.wait().unwrap(), String::new());
        self.messages.rewind().and_then(|()| self.messages.read_to_string(&mut messages)).unwrap();
        let is_orderly = matches!(status.code(), Some(0 | 1)) && !messages.contains("panicked");
        assert!(is_orderly, "{}: {status}\n{messages}", self.line);
        (!status.success(), messages)
    }

    /// The same for a command that has to make do with its memory.
    fn verdict(self) -> Option<String> {
        let line = self.line.clone();
        self.error().inspect(|error| {
            println!("{line}: {error}");
            assert!(!error.contains("out of memory"), "{line}");
        })
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
