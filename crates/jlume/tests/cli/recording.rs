//! `jlume record` in the background, for tests that act while it samples.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use jlume_linux::Process;
use jlume_testkit::{Running, Stacks, wait_until};
use nix::sys::signal::Signal;

pub struct Recording {
    child: Child,
    messages: BufReader<ChildStderr>,
}

impl Recording {
    /// Runs `JLUME record PID ARGUMENTS -o -`, and waits until it samples.
    pub fn start(mut jlume: Command, pid: u32, arguments: &[&str]) -> Self {
        jlume.args(["record", &pid.to_string(), "-o", "-"]).args(arguments);
        let mut child = jlume.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut messages = BufReader::new(child.stderr.take().unwrap());
        let mut said = String::new();
        while !said.contains("Sampling ") {
            assert!(messages.read_line(&mut said).unwrap() > 0, "{jlume:?} ended: {said}");
        }
        Self { child, messages }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Presses Ctrl-C, and returns the stacks and the messages.
    pub fn stop(self) -> (Stacks, String) {
        Process::open(self.pid()).unwrap().signal(Signal::SIGINT).unwrap();
        self.wait()
    }

    /// Waits for it to end by itself, and returns the stacks and the messages.
    pub fn wait(mut self) -> (Stacks, String) {
        let stacks = std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap();
        let mut messages = String::new();
        self.messages.read_to_string(&mut messages).unwrap();
        assert!(self.child.wait().unwrap().success(), "{messages}");
        (Stacks::parse(&stacks), messages)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Starts a recording and kills it after `pause`, which begins once it samples or else at once.
pub fn kill_recording(pid: u32, arguments: &[&str], once_it_samples: bool, pause: impl FnOnce()) {
    if once_it_samples {
        let _recording = Recording::start(crate::jlume(), pid, arguments);
        pause();
    } else {
        let mut record = crate::jlume();
        record.args(["record", &pid.to_string(), "-o", "-"]).args(arguments).stderr(Stdio::null());
        let _starting = Running::start(&mut record);
        pause();
    }
}

/// How many times slower than usual this machine is, which an emulator says in `JLUME_SLOWDOWN`.
pub fn slowdown() -> f64 {
    std::env::var("JLUME_SLOWDOWN").map_or(1.0, |factor| factor.parse().unwrap())
}

/// Waits until a process has used this much more CPU time, however busy the machine is.
pub fn let_run(pid: u32, seconds: f64) {
    let process = Process::open(pid).unwrap();
    let goal = process.cpu_time().unwrap() + Duration::from_secs_f64(seconds * slowdown());
    wait_until("the process has run", || process.cpu_time().unwrap() >= goal);
}

/// Samples a process at 1 kHz for this much of its CPU time.
pub fn sample(pid: u32, seconds: f64, arguments: &[&str]) -> (Stacks, String) {
    let recording = Recording::start(crate::jlume(), pid, &[&["-F", "997"], arguments].concat());
    let_run(pid, seconds);
    recording.stop()
}
