//! A process that a test started, and that ends with the test.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

/// A child with piped input and output, killed when dropped.
pub struct Running {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Running {
    /// Starts `command`.
    pub fn start(command: &mut Command) -> Self {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let output = BufReader::new(child.stdout.take().expect("the output is piped"));
        Self { child, output }
    }

    /// Starts `command` and waits until it prints `ready`.
    pub fn ready(command: &mut Command) -> Self {
        let mut running = Self::start(command);
        running.expect("ready");
        running
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Reads up to the next line that starts with `prefix`, and returns the rest of that line.
    pub fn expect(&mut self, prefix: &str) -> String {
        let mut skipped = String::new();
        for line in (&mut self.output).lines().map_while(Result::ok) {
            if let Some(rest) = line.strip_prefix(prefix) {
                return rest.trim().to_owned();
            }
            skipped += &(line + "\n");
        }
        panic!("the output ended without {prefix:?}:\n{skipped}");
    }

    /// Closes its input, and reads its output to the end.
    pub fn rest(&mut self) -> String {
        self.child.stdin = None;
        std::io::read_to_string(&mut self.output).expect("the output is text")
    }

    /// Writes a line to its standard input.
    pub fn send(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().expect("the input is piped"), "{line}").expect("the process reads input");
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).expect("the process exists");
    }

    /// Sends it SIGSTOP, and waits until all its threads have stopped.
    pub fn suspend(&self) {
        self.signal(Signal::SIGSTOP);
        waitpid(Pid::from_raw(self.pid().cast_signed()), Some(WaitPidFlag::WUNTRACED)).expect("it is a child");
    }

    /// Whether it has not ended.
    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().expect("the child can be waited for").is_none()
    }

    /// Closes its input and waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().expect("the child can be waited for")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
