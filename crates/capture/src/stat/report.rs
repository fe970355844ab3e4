//! What was counted over some seconds.

use std::time::Duration;

use jlume_linux::perf::{NamedEvent, Reading};

use super::derived::Metric;

/// The names of the rows of [`Report::runtime`] that other figures are derived from.
pub mod names {
    #![expect(missing_docs, reason = "each value says it")]
    pub const GC_TIME: &str = "jvm-gc-time";
    pub const SAFEPOINT_TIME: &str = "jvm-safepoint-time";
    pub const JIT_TIME: &str = "jvm-jit-time";
    pub const THROTTLED_PERIODS: &str = "cgroup-throttled-periods";
    pub const PERIODS: &str = "cgroup-periods";
    pub const RUN_QUEUE_WAIT: &str = "run-queue-wait";
}

/// The counts of some seconds.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How long that was.
    pub elapsed: Duration,
    /// The CPU time of all threads.
    pub cpu_time: Duration,
    /// The CPU time of the thread that used most.
    pub busiest_thread: Duration,
    /// How many CPUs' worth of time the cgroup allows.
    pub cpu_quota: Option<f64>,
    /// One row for each event that was asked for.
    pub counters: Vec<Row>,
    /// The JVM's, the cgroup's and the scheduler's figures.
    pub runtime: Vec<Row>,
    /// The threads by pool, busiest first.
    pub pools: Vec<Pool>,
    /// What the counts lack.
    pub notes: Vec<String>,
}

/// Threads whose names differ only in a last number.
#[derive(Clone, Debug)]
pub struct Pool {
    /// Their name, with `*` for the number.
    pub name: String,
    /// How many there were.
    pub threads: u64,
    /// Their CPU time.
    pub cpu_time: Duration,
    /// The events that are known for single threads.
    pub counters: Vec<Row>,
}

/// One event's count.
#[derive(Clone, Debug)]
pub struct Row {
    /// The event's name.
    pub name: String,
    /// Whether the count is of nanoseconds.
    pub is_time: bool,
    /// The count, or why there is none.
    pub count: Result<Count, String>,
    /// What follows from it and other rows.
    pub metric: Option<Metric>,
    pub(super) event: Option<NamedEvent>,
}

/// A count, which is an estimate if its event had to share a hardware counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    /// The count.
    pub value: u64,
    /// The CPU time for which its counter ran, if it has one.
    pub running: Option<Duration>,
    /// The share of the time for which it ran.
    pub coverage: f64,
}

impl Count {
    /// Why an event that could be opened has no count.
    pub const NEVER_RAN: &str = "it never got a hardware counter; count fewer events, or for longer";

    pub(super) fn exact(value: u64) -> Self {
        Self { value, running: None, coverage: 1.0 }
    }

    pub(super) fn of(reading: Reading) -> Result<Self, String> {
        let value = reading.estimate().ok_or(Self::NEVER_RAN)?;
        let running = (reading.running > 0).then(|| Duration::from_nanos(reading.running));
        Ok(Self { value, running, coverage: reading.coverage() })
    }
}

impl Row {
    pub(super) fn of_event(event: &NamedEvent, count: Result<Count, String>) -> Self {
        Self { name: event.name.clone(), is_time: event.is_clock(), count, metric: None, event: Some(event.clone()) }
    }

    pub(super) fn of_number(name: &str, value: Result<u64, &str>) -> Self {
        let count = value.map(Count::exact).map_err(str::to_owned);
        Self { name: name.to_owned(), is_time: false, count, metric: None, event: None }
    }

    pub(super) fn of_time(name: &str, time: Result<Duration, &str>) -> Self {
        Self { is_time: true, ..Self::of_number(name, time.map(|time| time.as_nanos() as u64)) }
    }

    /// Whether it is the row with this name, or that of this event under any of its names and modifiers.
    pub(super) fn is(&self, name: &str) -> bool {
        self.event.as_ref().map_or(self.name == name, |event| is(event, name))
    }

    pub(super) fn value(&self) -> Option<f64> {
        self.count.as_ref().ok().map(|count| count.value as f64)
    }
}

/// Whether `event` counts the same thing as the one that perf calls `name`.
pub(super) fn is(event: &NamedEvent, name: &str) -> bool {
    NamedEvent::generic_code(name) == Some(event.code)
}
