//! A table of times for a small input, a usual one and one ten times as large.

use std::process::{Command, Stdio};
use std::time::Instant;

/// How much more a unit of the large input may take than one of the usual input. Caches account for some.
const MOST_GROWTH: f64 = 2.0;
/// Seconds after which a job is not timed again.
const PATIENCE: f64 = 1.0;

/// Prints its rows, and remembers the jobs that grew faster than their input.
#[derive(Default)]
pub struct Table {
    too_steep: Vec<String>,
}

impl Table {
    pub fn new() -> Self {
        println!(
            "| Job | Small | Usual | Large | Growth | Peer | Times as fast: small | usual | large |\n\
             |---|--:|--:|--:|--:|---|--:|--:|--:|"
        );
        Self::default()
    }

    /// Growth is the time for each unit of the large input, over that for the usual one.
    pub fn row(&mut self, job: &str, sizes: [f64; 3], ours: [f64; 3], peer: Option<(&str, [f64; 3])>) {
        let growth = (ours[2] / sizes[2]) / (ours[1] / sizes[1]);
        let ratios = |times: [f64; 3]| [0, 1, 2].map(|size| format!("{:.1}", times[size] / ours[size])).join(" | ");
        let peer = peer.map_or("| | |".to_owned(), |(name, times)| format!("{name} | {}", ratios(times)));
        let times = ours.map(|time| format!("{:.1} ms", time * 1e3)).join(" | ");
        println!("| `{job}` | {times} | {growth:.2} | {peer} |");
        self.too_steep.extend((growth > MOST_GROWTH).then(|| job.to_owned()));
    }

    pub fn check(self) {
        assert!(self.too_steep.is_empty(), "these grow faster than their input: {:?}", self.too_steep);
    }
}

/// The seconds of the fastest of up to three runs.
pub fn time<T>(mut job: impl FnMut() -> T) -> f64 {
    let mut best = f64::MAX;
    for _ in 0..3 {
        best = best.min(once(&mut job));
        if best > PATIENCE {
            break;
        }
    }
    best
}

pub fn once<T>(job: impl FnOnce() -> T) -> f64 {
    // Otherwise only the large input would pay for new pages.
    jlume_linux::host::release_freed_memory();
    let start = Instant::now();
    std::hint::black_box(job());
    start.elapsed().as_secs_f64()
}

/// Runs a command that must succeed, and discards its output.
pub fn silently(command: &mut Command) {
    jlume_testkit::run(command.stdout(Stdio::null()));
}

/// A command with these words.
pub fn with(mut command: Command, words: &str) -> Command {
    command.args(words.split(' '));
    command
}

pub fn jlume(words: &str) -> Command {
    with(Command::new(env!("CARGO_BIN_EXE_jlume")), words)
}
