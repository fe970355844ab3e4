//! Wall-clock samples: one for every thread at every tick.
//!
//! A sleeping thread is read once, and costs nothing more until it has run. A thread that runs, or waits for a CPU,
//! takes the stack of its nearest CPU sample.

mod locks;
mod state;
mod timeline;

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::HashMap;
use jlume_linux::host;
use jlume_model::{Detail, Event, Sample, ThreadState, Unit};

use self::locks::{LockId, Locks};
use self::state::{Signs, States};
use self::timeline::{Doing, Sight, Spell, Timeline};
use super::Ticks;
use super::schedule::{Change, Turn};
use super::tap::CpuSample;
use crate::awaited::{Awaited, Lock};
use crate::recorder::Recorder;
use crate::still::{Still, Walked};
use crate::virtual_threads;

/// How often spells are written, which makes it the length of the longest row.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// The longest rows of a thread that has run since the last writing, and of one that holds or awaits a lock.
const ACTIVE_ROW: Duration = Duration::from_millis(250);
const LOCK_ROW: Duration = Duration::from_millis(100);
/// How long a tick waits for the CPU samples around it.
const SAMPLE_DELAY: Duration = Duration::from_secs(1);
/// Reading takes at most this share of a CPU, after a first burst. It pauses for the other sources after each slice.
const READING_SHARE: u32 = 10;
const READING_BURST: Duration = Duration::from_millis(500);
const READING_SLICE: Duration = Duration::from_millis(10);
/// Stacks that are walked together share the check of the JVM's code.
const BATCH: usize = 64;

struct Watched {
    pid: u32,
    first_seen: Duration,
    timeline: Timeline,
    is_queued: bool,
    has_run: bool,
    needs_second_look: bool,
    lock: Option<LockId>,
    /// Its time spent waiting for a CPU, as of its last reading.
    delay: Option<Duration>,
}

pub(super) struct Wall {
    event: Event,
    ticks: Ticks,
    threads: HashMap<u32, Watched>,
    /// The threads that have gone to sleep and are still to be read.
    queue: VecDeque<u32>,
    /// The threads that have got a CPU after a reading, with the time.
    woken: Vec<(u32, Duration)>,
    locks: Locks,
    states: States,
    /// The time at which the reading so far is paid for.
    paid_until: Duration,
    next_write: Duration,
}

impl Wall {
    pub fn new(ticks: Ticks, recorder: &mut Recorder) -> Self {
        let event = Event { period: Some(ticks.period), ..Event::new("wall", Unit::Samples) };
        recorder.profile.table_mut(&event);
        let (threads, queue, woken, locks, states, paid_until) = Default::default();
        Self {
            event,
            ticks,
            threads,
            queue,
            woken,
            locks,
            states,
            paid_until,
            next_write: ticks.start + WRITE_INTERVAL,
        }
    }

    pub fn change(&mut self, Change { pid, tid, time, turn }: Change) {
        let tick = self.ticks.before(time);
        let thread = self.threads.entry(tid).or_insert_with(|| Watched {
            pid,
            first_seen: time,
            timeline: Timeline::new(tick, turn),
            is_queued: false,
            has_run: false,
            needs_second_look: false,
            lock: None,
            delay: None,
        });
        if thread.timeline.current().is_some() && turn != Turn::Ended {
            self.woken.push((tid, time));
        }
        thread.timeline.change(tick, turn);
        (thread.pid, thread.has_run) = (pid, true);
        thread.lock.take().into_iter().for_each(|lock| self.locks.leave(lock, tid));
        if turn == Turn::Asleep && !std::mem::replace(&mut thread.is_queued, true) {
            self.queue.push_back(tid);
        }
    }

    pub fn add_cpu_samples(&mut self, samples: impl IntoIterator<Item = CpuSample>) {
        for sample in samples {
            if let Some(thread) = self.threads.get_mut(&sample.tid) {
                thread.timeline.add_sample(sample);
            }
        }
    }

    /// Reads what the ticks up to `now` need, and writes rows if that is due.
    pub fn look(&mut self, now: Duration, recorder: &mut Recorder) {
        self.paid_until = self.paid_until.max(now.saturating_sub(READING_BURST * READING_SHARE));
        if self.paid_until <= now {
            let start = host::own_thread_time();
            self.read(self.ticks.before(now), now + READING_SLICE, recorder);
            self.paid_until += (host::own_thread_time() - start) * READING_SHARE;
        } else if self
            .queue
            .iter()
            .any(|tid| self.threads.get(tid).is_some_and(|thread| thread.timeline.last_read().is_some()))
        {
            recorder.profile.provenance.note(
                "So many threads woke that jlume, which keeps to a tenth of a CPU, read each less often than it slept; \
                 a thread's waiting time is exact, and its split between places is coarser.",
            );
        }
        if now >= self.next_write {
            self.next_write = now + WRITE_INTERVAL;
            self.write(now, self.ticks.before(now.saturating_sub(SAMPLE_DELAY)), recorder);
        }
    }

    pub fn finish(&mut self, now: Duration, recorder: &mut Recorder) {
        self.read(self.ticks.before(now), Duration::MAX, recorder);
        self.write(now, u64::MAX, recorder);
    }

    fn read(&mut self, next_tick: u64, deadline: Duration, recorder: &mut Recorder) {
        self.find_delays(recorder);
        self.locks.update(recorder, |tid, holder| {
            let Some(Watched { timeline, .. }) = self.threads.get_mut(&tid) else { return };
            let Some(sight) = timeline.current().cloned() else { return };
            timeline.advance(next_tick.saturating_sub(1));
            timeline.read(Sight { detail: Detail { holder, ..sight.detail }, ..sight });
        });
        let mut left = self.queue.len();
        while left > 0 {
            let tids: Vec<_> = self.queue.drain(..left.min(BATCH)).collect();
            left -= tids.len();
            let mut copies: Vec<_> = tids.into_iter().filter_map(|tid| self.copy(tid, next_tick, recorder)).collect();
            copies.sort_by_key(|copy| copy.0);
            for copies in copies.chunk_by_mut(|a, b| a.0 == b.0) {
                let Some(tracked) = recorder.processes.get_mut(&copies[0].0) else { continue };
                let walked =
                    tracked.walk_stills(copies.iter_mut().map(|copy| &mut copy.1), &mut recorder.profile.symbols);
                for ((pid, still, awaited), walked) in copies.iter().zip(walked) {
                    self.record(*pid, still, awaited.as_ref(), &walked, recorder);
                }
            }
            if host::monotonic() > deadline {
                break;
            }
        }
    }

    /// The scheduler does not tell when a thread is woken, but it sums up how long each has then waited for a CPU.
    fn find_delays(&mut self, recorder: &Recorder) {
        for (tid, time) in self.woken.drain(..) {
            let Some(thread) = self.threads.get_mut(&tid) else { continue };
            if let Some((before, now)) = thread.delay.take().zip(delay(thread.pid, tid, recorder)) {
                let woken_at = time.saturating_sub(now.saturating_sub(before));
                thread.timeline.was_woken(self.ticks.before(woken_at)..self.ticks.before(time));
            }
        }
    }

    /// Copies a queued thread's stack if a tick needs it. One that may need it later goes back in the queue.
    fn copy(&mut self, tid: u32, next_tick: u64, recorder: &mut Recorder) -> Option<(u32, Still, Option<Awaited>)> {
        let thread = self.threads.get_mut(&tid)?;
        thread.timeline.advance(next_tick);
        let is_asleep = thread.timeline.turn == Turn::Asleep;
        let is_wanted = is_asleep && (thread.needs_second_look || thread.timeline.has_unread());
        let tracked = recorder.processes.get_mut(&thread.pid).filter(|_| is_wanted);
        let copy = tracked.and_then(|tracked| {
            let java = tracked.java_thread(tid, thread.first_seen);
            tracked.copy_sleeping(tid, java, Awaited::read)
        });
        thread.is_queued = is_asleep && copy.is_none();
        self.queue.extend(thread.is_queued.then_some(tid));
        copy.map(|(still, awaited)| (thread.pid, still, awaited))
    }

    fn record(&mut self, pid: u32, still: &Still, awaited: Option<&Awaited>, walked: &Walked, recorder: &mut Recorder) {
        let tid = still.tid;
        let (Some(tracked), Some(cause)) = (recorder.processes.get_mut(&pid), still.cause) else { return };
        let symbols = &mut recorder.profile.symbols;
        let mut thread = tracked.thread_on_stack(tid, host::monotonic(), || Some(still.registers.sp()), symbols);
        if let Some(identity) = &still.rest.virtual_thread {
            thread = virtual_threads::intern(identity, symbols[thread], symbols);
        }
        let signs = Signs {
            cause,
            is_in_jvm: matches!(tracked.unwinder.hotspot(&tracked.target), Ok(Some(_))),
            mode: still.activity.as_ref().map(|activity| activity.mode),
            status: awaited.map(|awaited| awaited.status),
        };
        let state = self.states.of(signs, &walked.frames, symbols);
        let awaited = awaited.filter(|_| !matches!(state, ThreadState::Idle | ThreadState::Sleeping));
        let object = awaited.and_then(|awaited| awaited.object.as_ref());
        let subject = object.map(|object| symbols.strings.intern(&object.label()));
        let frames = walked.outermost_first(symbols).collect();
        let lock = awaited.and_then(|awaited| {
            let address = if let Lock::Monitor(monitor) = awaited.lock? { monitor.0 } else { object?.address };
            Some(((pid, address), awaited.lock?, still.activity.as_ref()?.thread))
        });
        let holder = lock.and_then(|(id, lock, java)| self.locks.join(id, lock, (tid, java), recorder));
        if let Some(watched) = self.threads.get_mut(&tid) {
            watched.timeline.read(Sight { thread, frames, detail: Detail { subject, state: Some(state), holder } });
            (watched.lock, watched.delay) = (lock.map(|lock| lock.0), delay(pid, tid, recorder));
            watched.needs_second_look = walked.may_mend(watched.first_seen);
            if watched.needs_second_look && !std::mem::replace(&mut watched.is_queued, true) {
                self.queue.push_back(tid);
            }
        }
    }

    fn write(&mut self, now: Duration, settled: u64, recorder: &mut Recorder) {
        let (ticks, mut rows) = (self.ticks, Vec::new());
        self.threads.retain(|&tid, thread| {
            thread.timeline.advance(ticks.before(now));
            let longest = if std::mem::take(&mut thread.has_run) { ACTIVE_ROW } else { WRITE_INTERVAL * 2 };
            for Spell { ticks: spell, doing } in thread.timeline.take(settled, ticks) {
                let (sample, has_holder) = sample(doing, thread, tid, recorder);
                let longest = if has_holder || self.locks.holders.contains(&tid) { LOCK_ROW } else { longest };
                let most = ticks.before(ticks.start + longest);
                rows.extend(spell.clone().step_by(most as usize).map(|first| {
                    let (weight, time) = (most.min(spell.end - first), Some(recorder.timestamp(ticks.time(first))));
                    Sample { count: weight as u32, weight, time, ..sample }
                }));
            }
            if thread.timeline.is_over() {
                recorder.thread_ended(thread.pid, tid);
            }
            !thread.timeline.is_over()
        });
        self.locks.holders.clear();
        recorder.profile.table_mut(&self.event).samples.append(&mut rows);
    }
}

fn delay(pid: u32, tid: u32, recorder: &Recorder) -> Option<Duration> {
    Some(recorder.processes.get(&pid)?.target.process()?.turns(tid).ok()?.waiting)
}

/// One sample of what a thread was doing, and whether that was waiting for another.
fn sample(doing: Doing, watched: &Watched, tid: u32, recorder: &mut Recorder) -> (Sample, bool) {
    let (reason, state) = match doing {
        Doing::Seen(Sight { thread, frames, detail }) => {
            let stack = recorder.stack(tid, None, frames.iter().copied());
            let id = recorder.profile.symbols.details.intern(detail);
            return (
                Sample { thread: Some(thread), detail: Some(id), ..Sample::new(stack, 1) },
                detail.holder.is_some(),
            );
        }
        Doing::Active(state) => ("ran too briefly to sample", state),
        Doing::Unread => ("slept too briefly to read", ThreadState::Waiting),
    };
    let stack = recorder.stack(tid, Some(reason), std::iter::empty());
    let symbols = &mut recorder.profile.symbols;
    let named_now = || Some(recorder.processes.get_mut(&watched.pid)?.thread(tid, host::monotonic(), symbols));
    let thread = watched.timeline.last_read().map(|sight| sight.thread).or_else(named_now);
    let detail = symbols.details.intern(Detail { state: Some(state), ..Detail::default() });
    (Sample { thread, detail: Some(detail), ..Sample::new(stack, 1) }, false)
}
