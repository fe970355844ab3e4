//! Counting a process's events, beside what its JVM and its cgroup say of the same seconds.

mod counters;
mod derived;
mod java_names;
mod report;
mod runtime;
mod switches;
mod threads;
mod verdict;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use jlume_linux::perf::{NamedEvent, Reading};
use jlume_linux::{Process, host};

use self::counters::{Counters, Scope, Source};
pub use self::counters::{Unavailable, availability};
pub use self::derived::Metric;
pub use self::report::{Count, Pool, Report, Row, names};
use self::runtime::Runtime;
use self::threads::{Threads, Usage};
pub use self::verdict::{Limit, Verdict};

/// The events of `perf stat -d -d -d`.
pub const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,cycles,\
    stalled-cycles-frontend,stalled-cycles-backend,instructions,branches,branch-misses,L1-dcache-loads,\
    L1-dcache-load-misses,LLC-loads,LLC-load-misses,L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,\
    iTLB-loads,iTLB-load-misses,L1-dcache-prefetches,L1-dcache-prefetch-misses";

/// Counters that are open on one process and on what it starts.
pub struct Counting {
    counters: Counters,
    threads: Threads,
    runtime: Runtime,
    began: Instant,
    next_look: Instant,
    /// How long the last look took.
    look_cost: Duration,
}

/// Every total at one moment.
#[derive(Clone)]
pub struct Snapshot {
    /// When it was taken.
    pub at: Instant,
    events: Vec<Reading>,
    usage: Usage,
    threads: threads::Totals,
    runtime: runtime::Totals,
}

impl Counting {
    /// Starts counting in a running process. With `by_thread`, each thread also gets counters of its own.
    pub fn attach(process: Process, events: Vec<NamedEvent>, by_thread: bool) -> io::Result<(Self, Snapshot)> {
        let counters = Counters::open(events, Scope::Running(&process))?;
        let mut counting = Self::new(counters, process, by_thread, false);
        let start = counting.snapshot();
        Ok((counting, start))
    }

    /// Counts in the process that `spawn` starts from this thread, from its first instruction.
    pub fn launch(
        events: Vec<NamedEvent>,
        by_thread: bool,
        spawn: impl FnOnce() -> io::Result<Process>,
    ) -> io::Result<(Self, Snapshot)> {
        let counters = Counters::open(events, Scope::NextChild)?;
        let at = Instant::now();
        let counting = Self::new(counters, spawn()?, by_thread, true);
        let events = vec![Reading::default(); counting.counters.events.len()];
        let (usage, threads, runtime) = (Usage::default(), Default::default(), counting.runtime.totals());
        Ok((counting, Snapshot { at, events, usage, threads, runtime }))
    }

    fn new(counters: Counters, process: Process, by_thread: bool, is_launched: bool) -> Self {
        let runtime = Runtime::new(&process);
        let threads = Threads::new(process, if by_thread { counters.plans() } else { Vec::new() }, is_launched);
        Self { counters, threads, runtime, began: Instant::now(), next_look: Instant::now(), look_cost: Duration::ZERO }
    }

    /// Sleeps until `deadline` at most, and keeps up with the threads. A signal or a readable `wake` ends the sleep.
    pub fn wait(&mut self, deadline: Option<Instant>, wake: Option<BorrowedFd>) {
        let until = deadline.map_or(self.next_look, |deadline| deadline.min(self.next_look));
        let descriptors: Vec<_> = self.counters.descriptors().chain(wake).collect();
        host::wait(&descriptors, until.saturating_duration_since(Instant::now()));
        self.counters.drain();
        if Instant::now() >= self.next_look {
            self.look();
        }
    }

    fn look(&mut self) {
        let start = Instant::now();
        let processes = self.threads.look();
        self.runtime.look(&processes);
        // Often at first, for short commands, and never for more than a twentieth of the time.
        let pause = (self.began.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(250));
        // One slow look, such as the first at a JVM, says nothing of the next.
        let cost = std::mem::replace(&mut self.look_cost, start.elapsed()).min(start.elapsed());
        self.next_look = Instant::now() + pause.max(cost * 20);
    }

    /// The totals now.
    pub fn snapshot(&mut self) -> Snapshot {
        let (at, events) = (Instant::now(), self.counters.read());
        self.look();
        let (usage, threads) = (self.threads.usage(), self.threads.totals());
        Snapshot { at, events, usage, threads, runtime: self.runtime.totals() }
    }

    /// What happened between two snapshots.
    pub fn report(&self, from: &Snapshot, to: &Snapshot) -> Report {
        let elapsed = to.at - from.at;
        let usage = to.usage.since(from.usage);
        let events = self.counters.events.iter().zip(to.events.iter().zip(&from.events));
        // The kernel takes the counters from a program that gains privileges, and they then fall behind its clock.
        let counted = to.events.iter().map(|reading| reading.enabled).max().unwrap_or(0);
        let is_cut_off = self.threads.has_met_closed && counted < to.usage.cpu / 10 * 9;
        let cut_off = Source::Missing(Unavailable::Privileged);
        let counters: Vec<_> = events
            .map(|((event, source), readings)| match source {
                Source::Perf | Source::Switches if is_cut_off => ((event, &cut_off), readings),
                _ => ((event, source), readings),
            })
            .map(|((event, source), (to, from))| match source {
                Source::Perf | Source::Switches => Row::of_event(event, Count::of(to.since(*from))),
                Source::Missing(why) => Row::of_event(event, usage.count(event).ok_or_else(|| why.to_string())),
            })
            .collect();
        let threads: Vec<_> = to.threads.since(&from.threads).collect();
        let mut runtime = self.runtime.rows(&from.runtime, &to.runtime);
        runtime
            .push(Row::of_time(names::RUN_QUEUE_WAIT, usage.wait().ok_or("the kernel keeps no scheduler statistics")));
        let mut report = Report {
            elapsed,
            cpu_time: Duration::from_nanos(usage.cpu),
            busiest_thread: Duration::from_nanos(threads.iter().map(|thread| thread.busiest).max().unwrap_or(0)),
            cpu_quota: self.runtime.cpu_quota(),
            pools: self.pools(&threads, &counters),
            counters,
            runtime,
            notes: self.counters.notes(),
        };
        report.derive();
        report
    }

    fn pools(&self, shares: &[threads::Share], totals: &[Row]) -> Vec<Pool> {
        let mut by_name = BTreeMap::<_, threads::Share>::new();
        for share in shares {
            by_name.entry(jlume_model::names::pool(&share.name).into_owned()).or_default().add(share);
        }
        let pool = |(name, share): (String, threads::Share)| {
            let rows = self.counters.events.iter().enumerate().filter_map(|(index, (event, source))| {
                // `/proc` misses a thread's end and its own counters its start, so the larger count is the nearer.
                let own =
                    share.readings.get(index).filter(|_| *source == Source::Perf).map(|reading| Count::of(*reading));
                let counts =
                    share.usage.count(event).map(Ok).into_iter().chain(own).filter(|_| totals[index].count.is_ok());
                let count = counts.max_by_key(|count| count.as_ref().ok().map(|count| count.value))?;
                Some(Row::of_event(event, count))
            });
            Pool {
                name,
                threads: share.threads,
                cpu_time: Duration::from_nanos(share.usage.cpu),
                counters: rows.collect(),
            }
        };
        let mut pools: Vec<_> = by_name.into_iter().filter(|(_, share)| share.threads > 0).map(pool).collect();
        pools.sort_by_key(|pool| std::cmp::Reverse(pool.cpu_time));
        pools
    }
}
