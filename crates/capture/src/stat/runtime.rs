//! What the JVMs and the cgroup say.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use jlume_control::hsperf::{self, Figures, PerfData};
use jlume_linux::Process;
use jlume_linux::cgroup::{CpuQuota, Throttling};

use super::report::{Row, names};

pub(super) struct Runtime {
    /// By process id, each running JVM's counter file.
    files: BTreeMap<u32, PerfData>,
    /// By process id, the latest figures of each JVM that has been seen.
    figures: BTreeMap<u32, Figures>,
    why_none: String,
    quota: Option<CpuQuota>,
    throttling: Option<Throttling>,
}

#[derive(Clone)]
pub(super) struct Totals {
    figures: BTreeMap<u32, Figures>,
    throttling: Option<Throttling>,
}

impl Runtime {
    pub fn new(process: &Process) -> Self {
        let quota = CpuQuota::of(process);
        let throttling = quota.as_ref().and_then(CpuQuota::throttling);
        let why_none = hsperf::Error::Absent.to_string();
        Self { files: BTreeMap::new(), figures: BTreeMap::new(), why_none, quota, throttling }
    }

    pub fn look(&mut self, processes: &[Process]) {
        for process in processes {
            if let Entry::Vacant(entry) = self.files.entry(process.pid()) {
                match PerfData::open(process) {
                    Ok(file) => _ = entry.insert(file),
                    Err(error) if process.is_alive() => self.why_none = error.to_string(),
                    Err(_) => {}
                }
            }
        }
        // The file of a JVM that has ended has its last values, so it is read once more.
        self.files.retain(|pid, file| {
            self.figures.extend(file.read().map(|counters| (*pid, counters.figures())));
            processes.iter().any(|process| process.pid() == *pid)
        });
        self.throttling = self.quota.as_ref().and_then(CpuQuota::throttling).or(self.throttling);
    }

    pub fn totals(&self) -> Totals {
        Totals { figures: self.figures.clone(), throttling: self.throttling }
    }

    pub fn cpu_quota(&self) -> Option<f64> {
        self.quota.as_ref().map(|quota| quota.cpus)
    }

    pub fn rows(&self, from: &Totals, to: &Totals) -> Vec<Row> {
        let why = if to.figures.is_empty() { &self.why_none } else { "this runtime does not publish it" };
        let growth = |figure: &dyn Fn(&Figures) -> Option<u64>| {
            let of_jvm =
                |(pid, now)| Some(figure(now)?.saturating_sub(from.figures.get(pid).and_then(figure).unwrap_or(0)));
            to.figures.iter().filter_map(of_jvm).reduce(u64::saturating_add).ok_or(why)
        };
        let time = |name, figure: fn(&Figures) -> Option<Duration>| {
            Row::of_time(name, growth(&|figures| figure(figures)?.as_nanos().try_into().ok()).map(Duration::from_nanos))
        };
        let throttling = to.throttling.zip(from.throttling).ok_or("no CPU quota is set");
        let periods = |count: fn(Throttling) -> u64| throttling.map(|(to, from)| count(to).saturating_sub(count(from)));
        vec![
            time(names::GC_TIME, Figures::gc_time),
            Row::of_number("jvm-gc-pauses", growth(&Figures::gc_count)),
            time(names::SAFEPOINT_TIME, |figures| figures.safepoint_time),
            Row::of_number("jvm-safepoints", growth(&|figures| figures.safepoints)),
            time(names::JIT_TIME, |figures| figures.compile_time),
            Row::of_number("jvm-jit-compilations", growth(&|figures| figures.compilations)),
            Row::of_time("cgroup-throttled-time", throttling.map(|(to, from)| to.time.saturating_sub(from.time))),
            Row::of_number(names::THROTTLED_PERIODS, periods(|throttling| throttling.throttled_periods)),
            Row::of_number(names::PERIODS, periods(|throttling| throttling.periods)),
        ]
    }
}
