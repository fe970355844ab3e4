//! The ticks that the kernel keeps from a user without privilege: all that land in kernel mode.
//!
//! A thread's time on a CPU, less its samples, says how many there were.
//! Where they belong comes from two kinds of evidence. A running
//! thread that has left Java code can be read from its anchor, which shows the calls that it spends time in. And a
//! thread with many page faults has those sampled, which needs no privilege.

mod account;
mod faults;
mod sites;
mod waking;

use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use jlume_linux::{Process, host};
use jlume_model::{FrameKind, Sample};
use jlume_unwind::End;
use jlume_unwind::hotspot::JavaThread;

use self::account::{Account, Evidence, Usage};
use self::faults::Faults;
use self::sites::{Site, Sites};
use self::waking::Waking;
use super::Ticks;
use super::schedule::{Change, Turn};
use super::tap::{CPU, CpuSample};
use crate::recorder::Recorder;
use crate::still::Still;
use crate::virtual_threads;

/// How often system times are read. Each window is paid out one window later, when its CPU samples have arrived.
const WINDOW: Duration = Duration::from_millis(250);
/// A thread that has run for less cannot have gained much system time, which has a resolution of 10 ms.
const LEAST_CPU_TIME: Duration = Duration::from_millis(5);
/// A thread whose CPU jlume has taken is only looked at once that has happened this often in a row, as on a single CPU.
const MAKING_WAY: u32 = 4;
/// A call may end while its stack is being copied. The thread is then mostly in the next one.
const ATTEMPTS: usize = 4;
/// Copies are walked once there are this many.
const BATCH: usize = 64;
/// After this many looks that found no thread running, only one look in `IDLE_STRIDE` is made.
const IDLE_LOOKS: u32 = 25;
const IDLE_STRIDE: u64 = 5;

struct Watched {
    pid: u32,
    first_seen: Duration,
    /// Its `JavaThread` or that it has none, once that has been looked up in this window.
    java: Option<Option<JavaThread>>,
    turn: Turn,
    /// When it took that turn, or when its CPU time was last counted.
    since: Duration,
    /// Its CPU time since it was last looked at, and since its system time was read.
    unseen: Duration,
    unread: Duration,
    /// How often it has made way for jlume since a look last found it running.
    made_way: u32,
    account: Account,
}

impl Watched {
    fn is_worth_a_look(&mut self, due: Duration, now: Duration, waking: &mut Waking) -> bool {
        let has_made_way = self.turn == Turn::Ready && waking.is_prompt(due, self.since, now);
        self.made_way = if self.turn == Turn::Running { 0 } else { self.made_way.saturating_add(has_made_way.into()) };
        self.turn == Turn::Running || has_made_way && self.made_way >= MAKING_WAY
    }

    fn count_until(&mut self, time: Duration) {
        if self.turn == Turn::Running {
            let used = time.saturating_sub(self.since);
            (self.unseen, self.unread) = (self.unseen + used, self.unread + used);
        }
        self.since = self.since.max(time);
    }
}

/// A stack that is still to be walked.
struct Copied {
    pid: u32,
    time: Duration,
    still: Still,
    /// The CPU time that it stands for, unless it is of a page fault.
    weight: Option<Duration>,
}

pub(super) struct KernelTime {
    ticks: Ticks,
    /// Whether the samples go in the profile too.
    is_recorded: bool,
    threads: HashMap<u32, Watched>,
    /// What each thread had used at the start, until the scheduler tells of it.
    first_usage: HashMap<u32, Usage>,
    /// The threads that have had a CPU since the last look.
    running: HashSet<u32>,
    copies: Vec<Copied>,
    sites: Sites,
    waking: Waking,
    faults: Faults,
    idle_looks: u32,
    window_end: Duration,
}

impl KernelTime {
    pub fn new(ticks: Ticks, is_recorded: bool, recorder: &Recorder) -> Self {
        let mut first_usage = HashMap::new();
        for process in recorder.running() {
            let threads = process.threads().unwrap_or_default().into_iter();
            first_usage.extend(threads.filter_map(|tid| Some((tid, usage(process, tid)?))));
        }
        let (threads, running, copies, sites, waking, faults, idle_looks) = Default::default();
        let window_end = ticks.start + WINDOW;
        Self {
            ticks,
            is_recorded,
            threads,
            first_usage,
            running,
            copies,
            sites,
            waking,
            faults,
            idle_looks,
            window_end,
        }
    }

    /// How many of the next looks it can do without.
    pub fn needless_looks(&self) -> u64 {
        if self.idle_looks > IDLE_LOOKS { IDLE_STRIDE - 1 } else { 0 }
    }

    pub fn change(&mut self, Change { pid, tid, time, turn }: Change) {
        let thread = self.threads.entry(tid).or_insert_with(|| {
            let (java, unseen, unread, made_way) = Default::default();
            let account = Account::new(self.first_usage.remove(&tid).unwrap_or_default());
            Watched { pid, first_seen: time, java, turn, since: time, unseen, unread, made_way, account }
        });
        thread.count_until(time);
        thread.turn = turn;
        if turn == Turn::Running {
            self.running.insert(tid);
        }
    }

    pub fn add_cpu_sample(&mut self, sample: &CpuSample, recorder: &Recorder) {
        if let Some(thread) = self.threads.get_mut(&sample.tid) {
            thread.account.add_cpu_sample(sample.clone(), Site::of(&sample.frames, &recorder.profile.symbols));
        }
    }

    /// Looks at the threads that were running at `due`, and returns the samples that are now known.
    pub fn look(&mut self, due: Duration, now: Duration, recorder: &mut Recorder) -> Vec<CpuSample> {
        self.idle_looks = self.idle_looks.saturating_add(1);
        self.running.retain(|&tid| {
            let Some(thread) = self.threads.get_mut(&tid) else { return false };
            if thread.is_worth_a_look(due, now, &mut self.waking) {
                thread.count_until(now);
                let (pid, weight) = (thread.pid, Some(std::mem::take(&mut thread.unseen)));
                self.copies.extend(copy(tid, thread, recorder).map(|still| Copied { pid, time: now, still, weight }));
                self.idle_looks = 0;
            }
            thread.turn == Turn::Running
        });
        for (time, still) in self.faults.take() {
            self.copies.extend(self.threads.get(&still.tid).map(|thread| Copied {
                pid: thread.pid,
                time,
                still,
                weight: None,
            }));
        }
        if self.copies.len() >= BATCH {
            self.walk(recorder);
        }
        if now < self.window_end {
            return Vec::new();
        }
        self.window_end = now + WINDOW;
        let samples = self.close_window(now, false, recorder);
        self.faults.aim(now);
        samples
    }

    pub fn finish(&mut self, now: Duration, recorder: &mut Recorder) -> Vec<CpuSample> {
        self.close_window(now, true, recorder)
    }

    fn walk(&mut self, recorder: &mut Recorder) {
        self.copies.sort_by_key(|copy| copy.pid);
        for copies in self.copies.chunk_by_mut(|a, b| a.pid == b.pid) {
            let Some(tracked) = recorder.processes.get_mut(&copies[0].pid) else { continue };
            let symbols = &mut recorder.profile.symbols;
            let walked = tracked.walk_stills(copies.iter_mut().map(|copy| &mut copy.still), symbols);
            for (Copied { time, still, weight, .. }, walked) in copies.iter().zip(walked) {
                let Some(watched) = self.threads.get_mut(&still.tid) else { continue };
                let mut thread = tracked.thread_on_stack(still.tid, *time, || Some(still.registers.sp()), symbols);
                if let Some(identity) = &still.rest.virtual_thread {
                    thread = virtual_threads::intern(identity, symbols[thread], symbols);
                }
                let sample = CpuSample {
                    tid: still.tid,
                    thread,
                    time: *time,
                    frames: walked.outermost_first(symbols).collect(),
                };
                match (Site::of(&sample.frames, symbols), weight) {
                    // The frames changed under the copy.
                    (_, Some(_)) if walked.end != End::Root => {}
                    (site, Some(weight)) => {
                        let periods = weight.div_duration_f64(self.ticks.period);
                        watched.account.add_call(Evidence { sample, site: site.unwrap_or_default(), periods });
                    }
                    (None, None) => watched.account.add_fault(sample),
                    // The anchor tells of that time already.
                    (Some(_), None) => {}
                }
            }
        }
        self.copies.clear();
    }

    fn close_window(&mut self, now: Duration, is_last: bool, recorder: &mut Recorder) -> Vec<CpuSample> {
        self.walk(recorder);
        let mut samples = Vec::new();
        self.threads.retain(|&tid, thread| {
            thread.count_until(now);
            thread.java = None;
            let has_ended = thread.turn == Turn::Ended;
            thread.account.pay(&mut self.sites, self.ticks.period, &mut samples);
            if thread.unread >= LEAST_CPU_TIME || (is_last || has_ended) && !thread.unread.is_zero() {
                let cpu_time = std::mem::take(&mut thread.unread);
                let process = recorder.processes.get(&thread.pid).and_then(|tracked| tracked.target.process());
                let usage = process.filter(|_| !has_ended).and_then(|process| usage(process, tid));
                if let Some(count) = thread.account.close_window(now, cpu_time, usage) {
                    self.faults.add(tid, count, now);
                }
            }
            if is_last {
                thread.account.pay(&mut self.sites, self.ticks.period, &mut samples);
            }
            let is_over = is_last || has_ended && !thread.account.has_closed_window();
            for _ in 0..thread.account.take_unexplained(is_over) {
                samples.extend(unexplained(tid, thread, now, recorder));
            }
            !is_over
        });
        samples.iter_mut().for_each(|sample| self.record(sample, recorder));
        samples
    }

    fn record(&self, sample: &mut CpuSample, recorder: &mut Recorder) {
        let kernel = recorder.profile.symbols.frame("[kernel]", FrameKind::Kernel);
        sample.frames = sample.frames.iter().copied().chain([kernel]).collect();
        let stack = recorder.stack(sample.tid, None, sample.frames.iter().copied());
        let row = Sample {
            thread: Some(sample.thread),
            time: Some(recorder.timestamp(sample.time)),
            ..Sample::new(stack, 1)
        };
        let table = recorder.profile.tables.iter_mut().find(|table| table.event.name == CPU);
        table.filter(|_| self.is_recorded).into_iter().for_each(|table| table.samples.push(row));
    }
}

fn usage(process: &Process, tid: u32) -> Option<Usage> {
    let stat = process.thread_stat(tid).ok()?;
    Some(Usage { system_time: host::ticks(stat.stime), faults: stat.minflt + stat.majflt })
}

/// The Java frames of a running thread, if it is outside Java code.
fn copy(tid: u32, thread: &mut Watched, recorder: &mut Recorder) -> Option<Still> {
    let tracked = recorder.processes.get_mut(&thread.pid)?;
    let java = (*thread.java.get_or_insert_with(|| tracked.java_thread(tid, thread.first_seen)))?;
    tracked.unwinder.hotspot(&tracked.target).ok()??.activity(java, &tracked.target)?.anchor?;
    (0..ATTEMPTS).find_map(|_| tracked.copy_from_anchor(tid, java, |_, _, _| Some(()))).map(|copy| copy.0)
}

/// A sample for system time that nothing has explained, under the frames that the thread has lately had all along.
fn unexplained(tid: u32, thread: &Watched, now: Duration, recorder: &mut Recorder) -> Option<CpuSample> {
    let symbols = &mut recorder.profile.symbols;
    let id = recorder.processes.get_mut(&thread.pid)?.thread(tid, now, symbols);
    let frames = thread
        .account
        .steady_frames(symbols)
        .unwrap_or_else(|| [symbols.incomplete("kernel time needs privilege")].into());
    Some(CpuSample { tid, thread: id, time: now, frames })
}
