//! The line of CPU, GC and memory figures.

use std::time::{Duration, Instant};

use jlume_control::hsperf::{Figures, PerfData};
use jlume_linux::Process;
use jlume_linux::cgroup::CpuQuota;
use jlume_model::Unit;

use crate::summary::amount;

/// Over less than this, a rate is mostly rounding.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

pub struct Gauges {
    process: Process,
    counters: Option<PerfData>,
    quota: Option<CpuQuota>,
    earlier: Option<Reading>,
    latest: Option<Reading>,
}

struct Reading {
    time: Instant,
    cpu: Duration,
    throttled: Option<Duration>,
    resident: Option<u64>,
    threads: u64,
    jvm: Figures,
}

impl Gauges {
    pub fn new(process: Process) -> Self {
        let mut gauges = Self { quota: CpuQuota::of(&process), process, counters: None, earlier: None, latest: None };
        gauges.read();
        gauges
    }

    /// Takes a reading. The last ones stay when the process has ended.
    pub fn read(&mut self) {
        if self.latest.as_ref().is_some_and(|latest| latest.time.elapsed() < SHORTEST_INTERVAL) {
            return;
        }
        let (Ok(cpu), Ok(status)) = (self.process.cpu_time(), self.process.status()) else { return };
        self.counters = self.counters.take().or_else(|| PerfData::open(&self.process).ok());
        let jvm = self.counters.as_ref().and_then(|counters| counters.read().ok());
        self.earlier = self.latest.replace(Reading {
            time: Instant::now(),
            cpu,
            throttled: self.quota.as_ref().and_then(CpuQuota::throttling).map(|throttling| throttling.time),
            resident: status.vmrss.map(|kibibytes| kibibytes << 10),
            threads: status.threads,
            jvm: jvm.map(|counters| counters.figures()).unwrap_or_default(),
        });
    }

    /// Each figure's name and value. Rates are those of the last interval.
    pub fn figures(&self) -> Vec<(&'static str, String)> {
        let Some(latest) = &self.latest else { return Vec::new() };
        let rate = |figure: &dyn Fn(&Reading) -> Option<f64>| {
            let earlier = self.earlier.as_ref()?;
            Some((figure(latest)? - figure(earlier)?) / (latest.time - earlier.time).as_secs_f64())
        };
        let share = |time: fn(&Reading) -> Option<Duration>| {
            rate(&|reading| Some(time(reading)?.as_secs_f64())).map(|share| format!("{:.1}%", 100.0 * share))
        };
        let bytes = |bytes: Option<u64>| Some(amount(bytes?, Unit::Bytes));
        let pauses = rate(&|reading| Some(reading.jvm.gc_count()? as f64));
        let gc = share(|reading| reading.jvm.gc_time()).zip(pauses);
        let heap = bytes(latest.jvm.heap_used).zip(bytes(latest.jvm.heap_max.or(latest.jvm.heap_committed)));
        let mut figures = vec![("CPU", share(|reading| Some(reading.cpu)))];
        if let Some(quota) = &self.quota {
            figures.push(("quota", Some(format!("{:.0}%", 100.0 * quota.cpus))));
            figures.push(("throttled", share(|reading| reading.throttled)));
        }
        figures.extend([
            ("GC", gc.map(|(share, pauses)| format!("{share} ({pauses:.1}/s)"))),
            ("heap", heap.map(|(used, most)| format!("{used} of {most}"))),
            ("RSS", bytes(latest.resident)),
            ("threads", Some(latest.threads.to_string())),
        ]);
        figures.into_iter().map(|(name, value)| (name, value.unwrap_or_else(|| "n/a".to_owned()))).collect()
    }
}
