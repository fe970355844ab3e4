//! Timing whole commands for the benchmarks.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// What one run of a command cost.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Elapsed time.
    pub wall: Duration,
    /// Peak resident memory of its largest process, in MiB.
    pub peak_mib: f64,
}

/// The cost of the median of `runs` runs, by elapsed time. The command must succeed; its output is discarded.
pub fn measure(command: &Command, runs: usize) -> Cost {
    let report = tempfile::NamedTempFile::new().expect("a temporary file can be made");
    // GNU time, because a child of this process would count this process's memory as its own peak.
    let mut timed = Command::new("time");
    timed.args(["-f", "%M", "-o"]).arg(report.path()).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?)))).stdout(Stdio::null());
    if let Some(folder) = command.get_current_dir() {
        timed.current_dir(folder);
    }
    let mut costs: Vec<Cost> = (0..runs)
        .map(|_| {
            let start = Instant::now();
            crate::run(&mut timed);
            let wall = start.elapsed();
            let peak_kib = fs::read_to_string(report.path()).ok().and_then(|text| text.trim().parse::<f64>().ok());
            Cost { wall, peak_mib: peak_kib.expect("GNU time reports the peak") / 1024.0 }
        })
        .collect();
    costs.sort_by_key(|cost| cost.wall);
    costs[costs.len() / 2]
}
