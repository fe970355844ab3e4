//! What each thread has used, by `/proc` and by counters of its own.

use std::collections::BTreeMap;
use std::time::Duration;

use hashbrown::HashMap;
use jlume_linux::perf::{EventSet, NamedEvent, Reading, Subject};
use jlume_linux::thread::Turns;
use jlume_linux::{Process, host};
use jlume_model::names;

use super::counters::{Plan, open_on};
use super::java_names::JavaNames;
use super::report::{Count, is};

/// What `/proc` knows of a thread or a process. Times are in nanoseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub cpu: u64,
    faults: u64,
    /// The time spent ready to run and the number of turns on a CPU, if the kernel keeps them.
    scheduling: Option<[u64; 2]>,
}

impl Usage {
    fn of_thread(turns: Turns, faults: u64) -> Self {
        let scheduling = (turns.count > 0).then_some([turns.waiting.as_nanos() as u64, turns.count]);
        Self { cpu: turns.running.as_nanos() as u64, faults, scheduling }
    }

    /// With its ended threads, and the children that it has waited for.
    fn of_process(process: &Process) -> Option<Self> {
        let stat = process.stat().ok()?;
        let own = process.cpu_time().unwrap_or(host::ticks(stat.utime + stat.stime));
        let cpu = (own + host::ticks((stat.cutime + stat.cstime).cast_unsigned())).as_nanos() as u64;
        Some(Self { cpu, faults: stat.minflt + stat.majflt + stat.cminflt + stat.cmajflt, scheduling: None })
    }

    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        let ([wait, turns], [other_wait, other_turns]) =
            (self.scheduling.unwrap_or_default(), other.scheduling.unwrap_or_default());
        let scheduling =
            self.scheduling.or(other.scheduling).map(|_| [with(wait, other_wait), with(turns, other_turns)]);
        Self { cpu: with(self.cpu, other.cpu), faults: with(self.faults, other.faults), scheduling }
    }

    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    pub fn wait(self) -> Option<Duration> {
        self.scheduling.map(|[wait, _]| Duration::from_nanos(wait))
    }

    /// Its count of `event`, if that is one that `/proc` has.
    pub fn count(self, event: &NamedEvent) -> Option<Count> {
        let value = match event {
            _ if event.is_clock() => self.cpu,
            // A user without privilege gets `:u`, which differs only by faults inside system calls.
            _ if is(event, "page-faults") && !event.modifiers.contains('k') => self.faults,
            _ if is(event, "context-switches") && !event.has_modes() => self.scheduling?[1],
            _ => return None,
        };
        Some(Count::exact(value))
    }
}

/// What one thread, or several added up, used.
#[derive(Clone, Default)]
pub(super) struct Share {
    pub name: String,
    pub threads: u64,
    pub usage: Usage,
    /// By event, where threads have counters of their own.
    pub readings: Vec<Reading>,
    /// The CPU time of the one that used most.
    pub busiest: u64,
}

impl Share {
    pub fn add(&mut self, other: &Self) {
        self.threads += other.threads;
        self.usage = self.usage.combine(other.usage, u64::saturating_add);
        self.busiest = self.busiest.max(other.busiest);
        self.readings.resize(self.readings.len().max(other.readings.len()), Reading::default());
        self.readings.iter_mut().zip(&other.readings).for_each(|(ours, theirs)| *ours = *ours + *theirs);
    }
}

/// A thread's id and start time, as an id may be used again.
type Key = (u32, u64);

#[derive(Clone)]
struct Entry {
    share: Share,
    is_live: bool,
    /// Whether a snapshot has it, which later ones must be comparable with.
    is_reported: bool,
}

/// What each thread that has been seen has used since it was born.
#[derive(Clone, Default)]
pub(super) struct Totals {
    threads: HashMap<Key, Entry>,
    /// By pool, the threads that were born and ended between two snapshots, which need no entry each.
    passing: BTreeMap<String, Share>,
}

impl Totals {
    /// What each thread used after `earlier`, leaving out those that had ended by then.
    pub fn since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = Share> + 'a {
        let since = |share: &Share, before: Option<&Share>| {
            let usage = share.usage.since(before.map(|before| before.usage).unwrap_or_default());
            let reading =
                |index: usize| before.and_then(|before| before.readings.get(index)).copied().unwrap_or_default();
            let readings = share.readings.iter().enumerate().map(|(index, now)| now.since(reading(index))).collect();
            Share { usage, readings, busiest: usage.cpu, ..share.clone() }
        };
        let threads = self.threads.iter().filter_map(move |(key, entry)| match earlier.threads.get(key) {
            Some(before) if !before.is_live => None,
            before => Some(since(&entry.share, before.map(|before| &before.share))),
        });
        let passing = self.passing.iter().map(move |(pool, share)| {
            let before = earlier.passing.get(pool);
            let threads = share.threads - before.map_or(0, |before| before.threads);
            Share { threads, busiest: if threads > 0 { share.busiest } else { 0 }, ..since(share, before) }
        });
        threads.chain(passing)
    }
}

/// What a look has found of a thread.
#[derive(Clone)]
struct Found {
    key: Key,
    name: String,
    usage: Usage,
}

pub(super) struct Threads {
    root: Process,
    with_descendants: bool,
    /// Whether one of a command's processes has been closed to this user.
    pub has_met_closed: bool,
    totals: Totals,
    names: JavaNames,
    /// The Java threads that slept at the last look. Until one has had another turn, nothing else need be read of it.
    sleepers: HashMap<u32, (Turns, Found)>,
    /// The highest totals that the processes have shown, ended threads included.
    whole: Usage,
    plans: Vec<Plan>,
    set: EventSet,
    /// The thread and the plan of each event in `set`.
    opened: Vec<(Key, Plan)>,
}

impl Threads {
    pub fn new(root: Process, plans: Vec<Plan>, with_descendants: bool) -> Self {
        let (has_met_closed, totals, names, sleepers, whole, opened) = Default::default();
        Self {
            root,
            with_descendants,
            has_met_closed,
            totals,
            names,
            sleepers,
            whole,
            plans,
            set: EventSet::new([]),
            opened,
        }
    }

    /// Brings every thread's figures up to date, and returns the processes that they belong to.
    pub fn look(&mut self) -> Vec<Process> {
        let mut processes = vec![self.root.clone()];
        let mut live = HashMap::new();
        let mut whole = Usage::default();
        let mut sleepers = std::mem::take(&mut self.sleepers);
        let mut next = 0;
        while let Some(process) = processes.get(next).cloned() {
            next += 1;
            whole = whole.combine(Usage::of_process(&process).unwrap_or_default(), u64::saturating_add);
            self.has_met_closed |= self.with_descendants && is_closed(&process);
            self.names.meet(&process);
            for tid in process.threads().unwrap_or_default() {
                let Some(Found { key, name, usage }) = self.find(&process, tid, sleepers.remove(&tid)) else {
                    continue;
                };
                live.insert(key, (name, usage));
                if self.with_descendants {
                    processes.extend(process.children(tid));
                }
            }
        }
        self.whole = self.whole.combine(whole, u64::max);
        self.names.keep(&processes);
        self.update(live);
        processes
    }

    fn find(&mut self, process: &Process, tid: u32, before: Option<(Turns, Found)>) -> Option<Found> {
        let turns = process.turns(tid).ok()?;
        let (found, is_sleeper) = match before {
            Some((earlier, found)) if earlier == turns => (found, true),
            _ => {
                let is_fresh = !self.names.is_cached(process.pid(), tid);
                let (stat, java_name) = (process.thread_stat(tid).ok()?, self.names.of(process.pid(), tid));
                let is_sleeper = stat.state == 'S' && turns.count > 0 && java_name.is_some() && is_fresh;
                let usage = Usage::of_thread(turns, stat.minflt + stat.majflt);
                (Found { key: (tid, stat.starttime), name: java_name.unwrap_or(stat.comm), usage }, is_sleeper)
            }
        };
        self.sleepers.extend(is_sleeper.then(|| (tid, (turns, found.clone()))));
        Some(found)
    }

    fn update(&mut self, live: HashMap<Key, (String, Usage)>) {
        let born: Vec<_> = live.keys().filter(|key| !self.totals.threads.contains_key(*key)).copied().collect();
        let mut readings = HashMap::<Key, Vec<Reading>>::new();
        for ((key, plan), reading) in self.opened.iter().zip(self.set.map(|event| event.read().unwrap_or_default())) {
            plan.add(reading, readings.entry(*key).or_default());
        }
        self.set.retain(self.opened.iter().map(|(key, _)| live.contains_key(key)).collect());
        self.opened.retain(|(key, _)| live.contains_key(key));
        self.open(&born);
        let Totals { threads, passing } = &mut self.totals;
        threads.retain(|key, entry| {
            entry.is_live = live.contains_key(key);
            if let Some(readings) = readings.remove(key) {
                entry.share.readings = readings;
            }
            if !entry.is_live && !entry.is_reported {
                let name = names::pool(&entry.share.name).into_owned();
                passing.entry(name.clone()).or_insert(Share { name, ..Share::default() }).add(&entry.share);
            }
            entry.is_live || entry.is_reported
        });
        for (key, (name, usage)) in live {
            let new = Entry { share: Share { threads: 1, ..Share::default() }, is_live: true, is_reported: false };
            let share = &mut threads.entry(key).or_insert(new).share;
            (share.name, share.usage, share.busiest) = (name, usage.combine(share.usage, u64::max), usage.cpu);
        }
    }

    fn open(&mut self, threads: &[Key]) {
        let subjects: Vec<_> = threads.iter().map(|(tid, _)| Subject::Thread(*tid)).collect();
        let requests: Vec<_> = self.plans.iter().map(|plan| plan.request).collect();
        match open_on(&mut self.set, &subjects, &requests) {
            Ok(opened) => {
                self.opened.extend(opened.into_iter().map(|(thread, plan)| (threads[thread], self.plans[plan])))
            }
            // These threads go without, and the set is cut back to the events that are accounted for.
            Err(_) => self.set.retain(
                (0..self.opened.len() + threads.len() * requests.len()).map(|at| at < self.opened.len()).collect(),
            ),
        }
    }

    /// The totals of everything. The processes' own and the sum of their threads each miss something, and never add.
    pub fn usage(&self) -> Usage {
        let shares = self.totals.threads.values().map(|entry| &entry.share).chain(self.totals.passing.values());
        shares
            .fold(Usage::default(), |sum, share| sum.combine(share.usage, u64::saturating_add))
            .combine(self.whole, u64::max)
    }

    pub fn totals(&mut self) -> Totals {
        self.totals.threads.values_mut().for_each(|entry| entry.is_reported = true);
        self.totals.clone()
    }
}

fn is_closed(process: &Process) -> bool {
    process.executable().is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied) && process.is_alive()
}
