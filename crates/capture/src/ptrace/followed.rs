//! The CPU clocks of one process's threads.
//!
//! Most threads of a large process are idle, so only those that have run lately are read at each tick. The process's
//! own clock shows when others have run too, and then all are read.

use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use jlume_linux::thread::{Turns, TurnsProbe};
use jlume_linux::{Process, host};

use super::account::Account;
use super::look::Place;

/// In a process with no more threads than this, all are read at each tick.
const FEW_THREADS: usize = 64;
/// In others a thread is, for this long after it has run.
const LATELY: Duration = Duration::from_secs(10);
/// How many clocks are kept open, well within the usual limit of 1,024 descriptors.
const MOST_OPEN: usize = 256;
/// Reading all threads takes at most one part in this many of the time.
const SWEEPING_SHARE: u32 = 25;

pub(super) struct Followed {
    process: Process,
    pub threads: HashMap<u32, Watched>,
    /// Where its program's code and first stack are, which `exec` changes.
    pub program: Option<(u64, u64)>,
    /// The reading of its clock when sampling began.
    first_cpu: Duration,
    cpu: Duration,
    /// The CPU time of the children that it has waited for.
    children_cpu: Duration,
    /// Its CPU time that has been traced to threads, or found to be that of ended ones.
    pub explained: Duration,
    /// The newest process id on the machine at the last sweep, if there has been one.
    newest_pid: Option<u32>,
    next_sweep: Instant,
    has_ended: bool,
}

pub(super) struct Watched {
    pub account: Account,
    /// Whether it has run since the tick before, or was running then.
    pub is_active: bool,
    /// When it was last seen in a write that a stop would cut short.
    pub last_write: Option<Instant>,
    /// Why it was last left alone although it was running.
    pub excuse: Option<&'static str>,
    /// Whether it has been seen running a virtual thread.
    pub is_carrier: bool,
    /// On the monotonic clock.
    pub first_seen: Duration,
    /// Where its last sample was.
    pub place: Option<Place>,
    /// How often jlume has stopped it.
    pub stops: u64,
    /// How often it had slept of its own accord, when that was last asked.
    sleeps: Option<u64>,
    time: Turns,
    clock: Option<TurnsProbe>,
    last_run: Option<Instant>,
}

/// What a poll has found.
#[derive(Default)]
pub(super) struct Change {
    pub ended: Vec<u32>,
    pub children: Vec<Process>,
}

impl Watched {
    fn new(time: Turns) -> Self {
        let (is_active, last_write, excuse, is_carrier, stops, sleeps, clock, last_run) = Default::default();
        Self {
            account: Account::default(),
            is_active,
            last_write,
            excuse,
            is_carrier,
            first_seen: host::monotonic(),
            place: None,
            stops,
            sleeps,
            time,
            clock,
            last_run,
        }
    }

    /// Returns the CPU time that is new; `None` if the thread has ended.
    pub fn read(&mut self, process: &Process, tid: u32, now: Instant) -> Option<Duration> {
        let time = self.clock.as_ref().and_then(TurnsProbe::read).or_else(|| process.turns(tid).ok())?;
        let new = time.running.saturating_sub(self.time.running);
        if time.count != self.time.count || time.running > self.time.running {
            (self.is_active, self.last_run) = (true, Some(now));
        }
        self.time = time;
        self.account.add(new);
        Some(new)
    }

    /// Whether it has not slept since this was last asked.
    pub fn has_stayed_awake(&mut self, process: &Process, tid: u32) -> bool {
        let sleeps = process.sleeps(tid).and_then(|sleeps| sleeps.checked_sub(self.stops));
        std::mem::replace(&mut self.sleeps, sleeps) == sleeps && sleeps.is_some()
    }

    fn has_run_lately(&self, now: Instant) -> bool {
        self.last_run.is_some_and(|then| now - then < LATELY)
    }
}

impl Followed {
    /// A process whose CPU time counts from now on.
    pub fn running(process: Process) -> Self {
        let watch = |tid| Some((tid, Watched::new(process.turns(tid).ok()?)));
        let threads = process.threads().unwrap_or_default().into_iter().filter_map(watch).collect();
        let cpu = process.cpu_time().unwrap_or_default();
        Self { threads, first_cpu: cpu, cpu, explained: cpu, ..Self::newborn(process) }
    }

    /// A process whose CPU time counts from its birth.
    pub fn newborn(process: Process) -> Self {
        let (threads, program, [first_cpu, cpu, children_cpu, explained], newest_pid, has_ended) = Default::default();
        let next_sweep = Instant::now();
        Self { process, threads, program, first_cpu, cpu, children_cpu, explained, newest_pid, next_sweep, has_ended }
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// Whether it has ended and been waited for, which passes its CPU time on to its parent.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The CPU time that it and the children that it has waited for have used since sampling began.
    pub fn used(&self) -> Duration {
        if self.has_ended { Duration::ZERO } else { self.cpu - self.first_cpu + self.children_cpu }
    }

    /// The most of that which its threads may still get stacks for.
    pub fn owed(&self, period: Duration) -> Duration {
        let known: Duration = self.threads.values().filter_map(|thread| thread.account.owed()).sum();
        known + self.cpu.saturating_sub(self.explained) + period
    }

    /// The threads that may be running and are owed a sample, each with how much.
    pub fn candidates(&self) -> impl Iterator<Item = (u32, Duration)> {
        let active = self.threads.iter().filter(|(_, thread)| thread.is_active);
        active.filter_map(|(tid, thread)| Some((*tid, thread.account.owed()?)))
    }

    /// The process, thread, weight and reason of what is given up on.
    pub fn take_overdue(&mut self, period: Duration, is_end: bool) -> Vec<(u32, u32, u64, &'static str)> {
        let overdue = self.threads.iter_mut().filter_map(|(tid, thread)| {
            let weight = thread.account.take_overdue(period, is_end)?;
            Some((self.process.pid(), *tid, weight, thread.excuse.unwrap_or("thread not caught running")))
        });
        overdue.collect()
    }

    /// Brings the threads' accounts up to date.
    pub fn poll(&mut self, period: Duration, with_children: bool) -> Change {
        let (now, mut change) = (Instant::now(), Change::default());
        // The clock goes by the id, which is another's once the process's own folder is empty.
        let cpu = self.process.cpu_time().ok().filter(|_| self.process.proc_file("stat").is_ok());
        (self.cpu, self.has_ended) = (self.cpu.max(cpu.unwrap_or_default()), cpu.is_none());
        let are_few = self.threads.len() <= FEW_THREADS;
        self.read(now, |thread| are_few || thread.has_run_lately(now), &mut change);
        let is_unexplained = self.cpu.saturating_sub(self.explained) >= period / 2;
        let may_have_new = || (are_few || with_children) && self.newest_pid != host::newest_pid();
        if now >= self.next_sweep && (is_unexplained || may_have_new()) {
            let cpu_before = host::own_thread_time();
            self.sweep(now, with_children, &mut change);
            self.next_sweep = now + (host::own_thread_time() - cpu_before) * SWEEPING_SHARE;
        }
        change
    }

    fn read(&mut self, now: Instant, is_wanted: impl Fn(&Watched) -> bool, change: &mut Change) {
        let ended = self.threads.extract_if(|tid, thread| {
            is_wanted(thread) && thread.read(&self.process, *tid, now).map(|new| self.explained += new).is_none()
        });
        change.ended.extend(ended.map(|(tid, _)| tid));
    }

    /// Finds new threads and children, and reads every clock.
    fn sweep(&mut self, now: Instant, with_children: bool, change: &mut Change) {
        self.newest_pid = host::newest_pid();
        let tids: HashSet<_> = self.process.threads().unwrap_or_default().into_iter().collect();
        for &tid in &tids {
            self.threads.entry(tid).or_insert_with(|| Watched { is_active: true, ..Watched::new(Default::default()) });
            if with_children {
                change.children.extend(self.process.children(tid));
            }
        }
        self.read(now, |thread| thread.last_run != Some(now), change);
        self.explained = self.cpu;
        if let Some(stat) = with_children.then(|| self.process.stat().ok()).flatten() {
            self.children_cpu = host::ticks((stat.cutime + stat.cstime).cast_unsigned());
        }
        let (are_few, mut room) = (self.threads.len() <= FEW_THREADS, 0..MOST_OPEN);
        for (tid, thread) in &mut self.threads {
            let is_kept = (are_few || thread.has_run_lately(now)) && room.next().is_some();
            thread.clock =
                is_kept.then(|| thread.clock.take().or_else(|| self.process.turns_probe(*tid).ok())).flatten();
        }
    }
}
