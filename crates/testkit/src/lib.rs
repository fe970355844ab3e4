//! What the tests and benchmarks share: JDKs, Java programs and peers.
//!
//! Everything here panics on failure, as a test should.

mod cache;
mod images;
mod jdk;
mod measure;
mod programs;
mod receivers;
mod recordings;
mod running;
mod served;
mod stacks;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use cache::{cached, cargo_programs, maven};
pub use images::Image;
pub use jdk::{Jdk, jdk, jdks, newest_jdk};
pub use measure::{Cost, measure};
pub use programs::{
    ASYNC_PROFILER, Program, async_profiler, compile_c, libraries, musl_java, native_library, native_program, unpacked,
};
pub use receivers::{Receiver, decode_otlp, go_pprof, spare_address};
pub use recordings::{Load, converter_jar, large_recording};
pub use running::Running;
pub use served::{Answer, Served, till};
pub use stacks::Stacks;

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is two levels below the root")
}

/// Says that a test cannot run. In CI that is a failure.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "this test must run in CI, but {reason}");
    skip_for_hardware(reason);
}

/// Says that a test cannot run on this hardware.
pub fn skip_for_hardware(reason: &str) {
    use std::io::Write;
    // The test harness captures `eprintln!`, but not the stream itself.
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "skipped {}: {reason}", test.name().unwrap_or("a test"));
}

/// The folder of public sample files, or `None` after saying that the test is skipped.
pub fn corpus() -> Option<PathBuf> {
    let corpus = std::env::var_os("JLUME_CORPUS").map(PathBuf::from);
    if corpus.is_none() {
        skip("JLUME_CORPUS is not set");
    }
    corpus
}

/// Whether the test runs as root; if not, says that it is skipped.
pub fn as_root() -> bool {
    let root = nix::unistd::geteuid().is_root();
    if !root {
        skip("it needs root");
    }
    root
}

/// Whether a program is on `PATH`; if not, says that the test is skipped.
pub fn is_installed(program: &str) -> bool {
    let found =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(program).exists());
    if !found {
        skip(&format!("{program} is not installed"));
    }
    found
}

/// A number that looks random, and is always the same for one key.
pub fn noise(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

/// A program that runs its arguments with `perf_event_open` denied, as a container does.
pub fn without_perf() -> PathBuf {
    without("perf_event_open")
}

/// A program that runs its arguments with one system call denied.
pub fn without(call: &str) -> PathBuf {
    let mut compiler = Command::new("cc");
    compiler.arg(format!("-DDENIED=SYS_{call}")).arg(repository().join("workloads/deny_perf.c"));
    cached(&format!("deny-{call}"), |folder| drop(run(compiler.current_dir(folder)))).join("a.out")
}

/// Runs a command that must succeed, and returns its standard output.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?}: {}\n{stdout}{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    stdout
}

/// Polls until `condition` holds, for two minutes at most.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A command that runs its arguments in a PID namespace, as root. JVMs there name their counters' files by ids that
/// others have outside, and delete the files whose ids they cannot see, so they get a folder of their own.
pub fn in_pid_namespace() -> Command {
    let script = r#"d=/tmp/hsperfdata_root; mkdir -p $d && mount -t tmpfs -o mode=755 none $d && exec "$@""#;
    let mut unshare = Command::new("unshare");
    unshare.args(["-mpf", "--mount-proc", "--kill-child", "sh", "-c", script, "-"]);
    unshare
}
