//! The CPU quota that a process runs under, in either version of cgroups.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Process;

/// The tightest quota among a process's cgroup and those above it.
#[derive(Clone, Debug)]
pub struct CpuQuota {
    /// How many CPUs' worth of time it allows.
    pub cpus: f64,
    folder: PathBuf,
}

/// How much a quota has held its cgroup back, since the cgroup was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Throttling {
    /// The periods in which it ran.
    pub periods: u64,
    /// Those in which it used up its quota.
    pub throttled_periods: u64,
    /// The time for which it was stopped, added up over CPUs.
    pub time: Duration,
}

impl CpuQuota {
    /// The quota of a process, if it has one that can be seen from here.
    pub fn of(process: &Process) -> Option<Self> {
        let (mount, folder) = cpu_folder(&process.proc_text("cgroup").ok()?)?;
        let folders = folder.ancestors().take_while(|folder| folder.starts_with(&mount));
        folders.filter_map(Self::in_folder).min_by(|a, b| a.cpus.total_cmp(&b.cpus))
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        let read = |name: &str| fs::read_to_string(folder.join(name)).ok();
        let both = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
        // No limit is `max` or -1.
        let mut numbers = both.split_whitespace().map(|word| word.parse::<u64>().ok());
        let (quota, period) = (numbers.next()??, numbers.next()??);
        Some(Self { cpus: quota as f64 / period as f64, folder: folder.to_owned() })
    }

    /// The totals so far; `None` once the cgroup is gone.
    pub fn throttling(&self) -> Option<Throttling> {
        let text = fs::read_to_string(self.folder.join("cpu.stat")).ok()?;
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
        let time =
            field("throttled_usec").map(Duration::from_micros).or(field("throttled_time").map(Duration::from_nanos));
        Some(Throttling { periods: field("nr_periods")?, throttled_periods: field("nr_throttled")?, time: time? })
    }
}

/// Where the hierarchy with the CPU controller is mounted, and the folder in it that `/proc/PID/cgroup` names.
fn cpu_folder(membership: &str) -> Option<(PathBuf, PathBuf)> {
    let lines = || membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let first_version = lines().find(|(controllers, _)| controllers.split(',').any(|name| name == "cpu"));
    let (_, path) = first_version.or_else(|| lines().find(|(controllers, _)| controllers.is_empty()))?;
    // A cgroup outside jlume's cgroup namespace.
    if path.starts_with("/..") {
        return None;
    }
    procfs::process::Process::myself().ok()?.mountinfo().ok()?.into_iter().find_map(|mount| {
        let is_right = match first_version {
            Some(_) => mount.fs_type == "cgroup" && mount.super_options.contains_key("cpu"),
            None => mount.fs_type == "cgroup2",
        };
        let folder = mount.mount_point.join(Path::new(path).strip_prefix(&mount.root).ok().filter(|_| is_right)?);
        Some((mount.mount_point, folder))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_give_the_same_figures() {
        let first =
            [("cpu.cfs_quota_us", "50000\n"), ("cpu.cfs_period_us", "100000\n"), ("cpu.stat", "throttled_time 7000")];
        for files in [&first[..], &[("cpu.max", "50000 100000\n"), ("cpu.stat", "throttled_usec 7")]] {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                let more = if *name == "cpu.stat" { "\nnr_periods 9\nnr_throttled 4\n" } else { "" };
                fs::write(folder.path().join(name), format!("{text}{more}")).unwrap();
            }
            let quota = CpuQuota::in_folder(folder.path()).unwrap();
            let expected = Throttling { periods: 9, throttled_periods: 4, time: Duration::from_micros(7) };
            assert_eq!((quota.cpus, quota.throttling()), (0.5, Some(expected)));
        }
    }
}
