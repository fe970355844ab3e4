//! A JVM to go wrong, and every command that can be aimed at it.

use std::path::PathBuf;
use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Running, jdks, native_library, wait_until};
use tempfile::TempDir;

use super::{Trial, capped};

/// The commands that need no help from the JVM. `PID` and `TIME` are filled in.
pub const OUTSIDE: [&str; 8] = [
    "record PID -d TIME -F 499 --sampler perf -o perf.jfr -o -",
    "record PID -d TIME -F 199 --sampler ptrace -o -",
    "record PID -d TIME -e wall --sampler perf -o wall.html",
    "record PID -d TIME -e wall --sampler ptrace -o -",
    "threads PID",
    "top PID -d TIME -I 200ms",
    "stat PID -d TIME -I 200ms",
    "perf-map PID -o -",
];

/// Those that ask it for Flight Recorder.
pub const ATTACHING: [&str; 6] = [
    "record PID -d TIME -e all -o all.jfr",
    "record PID -d TIME --sampler jfr -o -",
    "jfr start PID -d TIME --name timed -o timed.jfr",
    "jfr stream PID -d TIME",
    "jfr list PID",
    "jfr dump PID --name timed -o -",
];

/// `workloads/Fateful.java`, with a folder for its files and the commands' outputs.
pub struct Target {
    pub program: Running,
    pub folder: TempDir,
}

impl Target {
    /// On the round's JDK, newest first, and under `wrapper`.
    pub fn start(round: usize, wrapper: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let java = Self::java(round, &folder);
        let mut command = Command::new("env");
        command.args(wrapper).arg(java.get_program()).args(java.get_args()).current_dir(&folder);
        Self { program: Running::ready(&mut command), folder }
    }

    pub fn java(round: usize, folder: &TempDir) -> Command {
        // Its code has to run without the parts of the file that a test damages.
        std::fs::copy(native_library("fateful", &["-Wl,-z,now", "-fno-jump-tables"]), Self::library(folder)).unwrap();
        let temporary = format!("-Djava.io.tmpdir={}", folder.path().display());
        let flags = ["-Xmx64m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:CICompilerCount=1", &temporary];
        let jdk = &jdks()[jdks().len() - 1 - round % jdks().len()];
        let native_access = &["--enable-native-access=ALL-UNNAMED"][..usize::from(jdk.version >= 17)];
        let mut java = jdk.workload("Fateful", &[&flags, native_access].concat());
        java.arg(Self::library(folder));
        java
    }

    pub fn library(folder: &TempDir) -> PathBuf {
        folder.path().join("libfateful.so")
    }

    pub fn command(&self, wrapper: &[&str], line: &str, time: &str) -> Command {
        let line = line.replace("PID", &self.program.pid().to_string()).replace("TIME", time);
        let mut command = capped(wrapper, line.split(' '));
        command.current_dir(&self.folder);
        command
    }

    /// Starts these commands all at once.
    pub fn aim(&self, lines: &[&str], time: &str) -> Vec<Trial> {
        lines.iter().map(|line| Trial::start(&mut self.command(&[], line, time))).collect()
    }

    /// It answers, has printed nothing else, and is neither stopped nor traced.
    pub fn assert_unharmed(&mut self) {
        self.program.send("");
        assert_eq!(self.program.expect(""), "");
        let process = Process::open(self.program.pid()).unwrap();
        let is_held = |tid| {
            let status = process.proc_text(&format!("task/{tid}/status"));
            status.is_ok_and(|text| !text.contains("TracerPid:\t0\n") || text.contains("(stopped)"))
        };
        wait_until("no thread is held", || !process.threads().unwrap().into_iter().any(is_held));
    }
}
