//! Uprobes as tracepoints.
//!
//! A uprobe that `perf_event_open` defines itself cannot be inherited: the kernel would look for its path in the new
//! thread's memory, and fail the target's `clone`. One that is defined through tracefs can.

use std::io;

use procfs::KernelVersion;

use super::EventCode;
use super::tracefs::Tracefs;
use crate::Process;

const GROUP_PREFIX: &str = "jlume_";
const DEFINITIONS: &str = "uprobe_events";

/// A group of probes. They touch no process until an event is opened on them, and are undefined when this is dropped.
pub struct Probes {
    tracefs: Tracefs,
    group: String,
}

impl Probes {
    /// An empty group. It needs root.
    pub fn new() -> io::Result<Self> {
        let unique = crate::host::monotonic().as_nanos();
        let probes = Self { tracefs: Tracefs::open()?, group: format!("{GROUP_PREFIX}{unique}") };
        // What a killed jlume has left. The kernel refuses to undefine a probe that is in use.
        let is_old = |group: &str| {
            let made = group.strip_prefix(GROUP_PREFIX).and_then(|nanos| nanos.parse::<u128>().ok());
            made.is_some_and(|made| made.abs_diff(unique) > 60_000_000_000)
        };
        probes.undefine(is_old)?;
        Ok(probes)
    }

    /// Whether a return probe could kill the process, by making a system call that its seccomp filter does not know.
    pub fn endangers(process: &Process) -> bool {
        let is_filtered = !process.status().is_ok_and(|status| status.seccomp.unwrap_or(0) == 0);
        cfg!(target_arch = "x86_64") && is_filtered && KernelVersion::current().is_ok_and(filters_returns)
    }

    /// Adds the entry of the function at `offset` in the file `path`, or its return, to the probe `name`.
    pub fn add(&self, name: &str, path: &str, offset: u64, is_return: bool) -> io::Result<EventCode> {
        let kind = if is_return { 'r' } else { 'p' };
        self.tracefs.append(DEFINITIONS, &format!("{kind}:{}/{name} {path}:{offset:#x}", self.group))?;
        self.tracefs.tracepoint(&self.group, name)
    }

    fn undefine(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        let defined = self.tracefs.read(DEFINITIONS)?;
        for name in defined.lines().filter_map(|line| line.split([':', ' ']).nth(1)) {
            if name.split_once('/').is_some_and(|(group, _)| is_wanted(group)) {
                let _ = self.tracefs.append(DEFINITIONS, &format!("-:{name}"));
            }
        }
        Ok(())
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        let _ = self.undefine(|group| group == self.group);
    }
}

/// Linux 6.11 made a probed return a system call, and these later releases exempted it from seccomp.
fn filters_returns(kernel: KernelVersion) -> bool {
    matches!((kernel.major, kernel.minor, kernel.patch), (6, 11, _) | (6, 12, ..14) | (6, 13, ..3))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_kernels_between_the_system_call_and_its_exemption_are_unsafe() {
        let releases = ["6.8.0-51-generic", "6.11.0-9-generic", "6.12.13", "6.12.43+deb13-amd64", "6.13.2", "6.14.0"];
        let verdicts = releases.map(|release| super::filters_returns(release.parse().unwrap()));
        assert_eq!(verdicts, [false, true, true, false, true, false]);
    }
}
