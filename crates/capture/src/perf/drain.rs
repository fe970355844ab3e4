//! Turns the records in the rings into samples, and follows the processes and threads that they tell of.

use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use jlume_linux::Process;
use jlume_linux::perf::{self, Batch, Body, Record, STACK_COPY};
use jlume_model::{Sample, StringId, Thread, ThreadId};
use jlume_unwind::{End, Registers, Snapshot, StackCopy, Unwinder};

use super::Scope;
use super::events::Events;
use super::meaning::{Meaning, Tick};
use crate::discovery;
use crate::live::region;
use crate::recorder::Recorder;
use crate::tracked::Tracked;
use crate::virtual_threads;

/// The kernel shortens the copy by the size of the rest of the record.
const FULL_COPY: usize = STACK_COPY as usize - 2048;

/// The id of a thread that is still on a CPU when its own has been given up.
const RELEASED: u32 = u32::MAX;

const PRIVILEGED: &str = "A program that is setuid, has file capabilities or is unreadable was started, and the kernel \
    gives no samples of it or its children; put `sudo` before jlume.";

/// What one drain found.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub samples: u64,
    pub lost: u64,
    pub threads_born: u64,
    pub threads_ended: u64,
}

/// A sample that is still to be walked.
struct Pending<'a> {
    pid: u32,
    thread: ThreadId,
    weight: u64,
    tick: Tick<'a>,
}

type CpuAndKind = (u32, usize);

pub(super) struct Drain {
    /// The only process to follow, if its children are not wanted.
    only: Option<u32>,
    /// Where stacks are grouped by process: the label of each.
    labels: Option<HashMap<u32, StringId>>,
    /// For each thread, the event that samples it on each CPU, by kind. One that was born while events were being
    /// opened may have a second, inherited one.
    owners: HashMap<u32, Vec<(CpuAndKind, u64)>>,
    /// Processes that have begun an `exec`, and have not yet mapped the program.
    loading: HashSet<u32>,
    /// Processes whose first thread has ended.
    ending: Vec<u32>,
    dead: Vec<u32>,
}

impl Drain {
    pub fn new(scope: &Scope) -> Self {
        let only = if let Scope::Process(process) = scope { Some(process.pid()) } else { None };
        let labels = matches!(scope, Scope::Cpus(_)).then(HashMap::new);
        Self { only, labels, owners: HashMap::new(), loading: HashSet::new(), ending: Vec::new(), dead: Vec::new() }
    }

    /// Forgets which events sample which threads, when they have been replaced.
    pub fn forget_events(&mut self) {
        self.owners.clear();
    }

    pub fn run(
        &mut self,
        batch: &Batch<'_>,
        events: &Events,
        meaning: &mut dyn Meaning,
        recorder: &mut Recorder,
    ) -> Tally {
        let mut tally = Tally::default();
        let mut pending = Vec::new();
        let mut ended = Vec::new();
        for Record { pid, tid, time, body } in batch.records_with(|id| events.has_period(id)) {
            match body {
                Body::Lost(records) => {
                    tally.lost += records;
                    self.loading.clear();
                }
                Body::Throttled => recorder.profile.provenance.note(
                    "The kernel paused sampling at times, because the rate is above kernel.perf_event_max_sample_rate; lower -F.",
                ),
                // Outside jlume's PID namespace every process has the id 0.
                _ if pid == 0 || self.only.is_some_and(|only| only != pid) => {}
                Body::Sample(sample) => {
                    let tick = events.kind(sample.event_id).map(|kind| Tick { kind, tid, time, sample });
                    if let Some(tick) = tick.filter(|tick| self.is_owner(tick))
                        && let Some(weight) = meaning.weigh(&tick)
                    {
                        pending.push(Pending { pid, thread: self.thread(pid, &tick, recorder), weight, tick });
                        tally.samples += 1;
                    }
                }
                Body::Mapped(mapping) => {
                    self.loading.remove(&pid);
                    // Anonymous code is the JIT's, and replaces nothing that a sample may need.
                    if mapping.inode != 0 {
                        walk(&mut pending, meaning, recorder);
                    }
                    recorder.track(pid).unwinder.map(region(mapping));
                }
                Body::Named(name, is_exec) => {
                    if is_exec {
                        walk(&mut pending, meaning, recorder);
                        recorder.forget(pid);
                        self.labels.iter_mut().for_each(|labels| _ = labels.remove(&pid));
                        self.loading.insert(pid);
                        recorder.processes.insert(pid, Tracked::new(pid, Unwinder::new(recorder.modules.clone())));
                    }
                    recorder.track(pid).names.renamed(tid, name);
                }
                Body::Born(parent_pid, parent_tid) => {
                    let parent = recorder.processes.get(&parent_pid);
                    let name = parent.and_then(|parent| parent.names.short_name(parent_tid));
                    if let Some(unwinder) = parent.filter(|_| parent_pid != pid).map(|parent| parent.unwinder.fork()) {
                        walk(&mut pending, meaning, recorder);
                        recorder.processes.insert(pid, Tracked::new(pid, unwinder));
                    }
                    recorder.track(pid).names.born(tid, name);
                    tally.threads_born += 1;
                }
                Body::Ended => {
                    // The kernel reports it so when it takes a thread's events away. Those of a CPU go on.
                    if pid == tid && self.loading.remove(&pid) && self.labels.is_none() {
                        recorder.profile.provenance.note(PRIVILEGED);
                    }
                    ended.push((pid, tid));
                }
                Body::SwitchedIn(_) | Body::SwitchedOut(_) => {}
            }
        }
        walk(&mut pending, meaning, recorder);
        tally.threads_ended = ended.len() as u64;
        self.forget_ended(ended, recorder);
        if tally.lost > 0 {
            // Some of them may have told of new code.
            recorder.processes.values_mut().for_each(|tracked| drop(tracked.target.map_code(&mut tracked.unwinder)));
        }
        tally
    }

    fn is_owner(&mut self, tick: &Tick<'_>) -> bool {
        let (owners, place) = (self.owners.entry(tick.tid).or_default(), (tick.sample.cpu, tick.kind));
        let owner = owners.iter().find(|owner| owner.0 == place).map(|owner| owner.1);
        if owner.is_none() {
            owners.push((place, tick.sample.event_id));
        }
        owner.is_none_or(|owner| owner == tick.sample.event_id)
    }

    fn thread(&mut self, pid: u32, tick: &Tick<'_>, recorder: &mut Recorder) -> ThreadId {
        recorder.track(pid);
        let (tracked, symbols) =
            (recorder.processes.get_mut(&pid).expect("it is tracked"), &mut recorder.profile.symbols);
        let sp = || snapshot(&tick.sample).map(|snapshot| snapshot.stack.base);
        let thread = tracked.thread_on_stack(tick.tid, Duration::from_nanos(tick.time), sp, symbols);
        let Some(labels) = &mut self.labels else { return thread };
        let label = *labels.entry(pid).or_insert_with(|| {
            if pid == RELEASED {
                return symbols.strings.intern("[processes that have ended]");
            }
            let process = tracked.target.process();
            let name = process.and_then(discovery::name).or_else(|| process?.thread_name(pid).ok());
            let name = name.or_else(|| tracked.names.short_name(pid)).unwrap_or_else(|| "process".to_owned());
            symbols.strings.intern(&format!("[{name} {pid}]"))
        });
        symbols.threads.intern(Thread { process: Some(label), ..symbols[thread] })
    }

    fn forget_ended(&mut self, threads: Vec<(u32, u32)>, recorder: &mut Recorder) {
        // The last samples of a process may follow the batch in which it is found dead.
        for pid in self.dead.drain(..) {
            recorder.forget(pid);
            self.labels.iter_mut().for_each(|labels| _ = labels.remove(&pid));
        }
        for (pid, tid) in threads {
            self.owners.remove(&tid);
            recorder.thread_ended(pid, tid);
            self.ending.extend((pid == tid).then_some(pid));
        }
        let is_dead = |pid: &mut u32| {
            !recorder.processes.get(pid).and_then(|tracked| tracked.target.process()).is_some_and(Process::is_alive)
        };
        self.dead.extend(self.ending.extract_if(.., is_dead));
    }
}

/// Walks the pending samples, a process at a time, and adds them to the profile.
fn walk(pending: &mut Vec<Pending<'_>>, meaning: &mut dyn Meaning, recorder: &mut Recorder) {
    pending.sort_by_key(|pending| pending.pid);
    let mut kernel_frames = Vec::new();
    for samples in pending.chunk_by(|a, b| a.pid == b.pid) {
        let Some(tracked) = recorder.processes.get_mut(&samples[0].pid) else { continue };
        let snapshots: Vec<_> = samples.iter().map(|pending| snapshot(&pending.tick.sample)).collect();
        let walkable: Vec<_> = snapshots.iter().flatten().copied().collect();
        let walks = tracked.unwinder.walk(&walkable, &tracked.target, &mut recorder.profile.symbols);
        let times = samples
            .iter()
            .zip(&snapshots)
            .filter_map(|(pending, snapshot)| snapshot.and(Some(Duration::from_nanos(pending.tick.time))));
        let mut virtual_threads = tracked.virtual_threads(&walks.found, times).into_iter();
        let mut walks = walks.iter();
        for (Pending { thread, weight, tick, .. }, snapshot) in samples.iter().zip(snapshots) {
            let Tick { tid, time, sample, .. } = tick;
            // A thread that is being born or torn down has no user-mode state, and its kernel stack is whole.
            let (frames, end) = snapshot.and_then(|_| walks.next()).unwrap_or((&[], End::Root));
            let reason = match end {
                End::CopyExhausted if sample.stack.len() >= FULL_COPY => Some("stack deeper than 64 KiB"),
                end => end.reason(),
            };
            kernel_frames.clear();
            recorder.kernel.extend(sample.kernel_addresses(), &mut kernel_frames, &mut recorder.profile.symbols);
            let stack = recorder.stack(*tid, reason, kernel_frames.iter().chain(frames).rev().copied());
            let symbols = &mut recorder.profile.symbols;
            let mounted = snapshot.and_then(|_| virtual_threads.next()?);
            let thread =
                mounted.map_or(*thread, |mounted| virtual_threads::intern(&mounted, symbols[*thread], symbols));
            let sample = Sample {
                thread: Some(thread),
                time: Some(recorder.timestamp(Duration::from_nanos(*time))),
                ..Sample::new(stack, *weight)
            };
            meaning.record(tick, sample, recorder);
        }
    }
    pending.clear();
}

pub(super) fn snapshot<'a>(sample: &perf::Sample<'a>) -> Option<Snapshot<'a>> {
    let registers = Registers::from_perf(sample.registers())?;
    Some(Snapshot::interrupted(registers, StackCopy { base: registers.sp(), bytes: sample.stack }))
}
