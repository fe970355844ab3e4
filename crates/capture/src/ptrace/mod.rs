//! The ptrace sampler, for where `perf_event_open` is denied.
//!
//! At each tick it stops the running threads that are owed a sample, one at a time. A thread is owed one for each
//! period of CPU time that it has used, so the weights add up to CPU time however seldom a thread is caught.

mod account;
mod followed;
mod look;

use std::hash::{BuildHasher, RandomState};
use std::process::Child;
use std::time::{Duration, Instant};

use jlume_linux::ptrace::{self, Tracer};
use jlume_linux::{Process, host};
use jlume_model::{Event, Sample, StackId, ThreadId, Unit};

use self::account::{Terms, periods};
use self::followed::Followed;
use crate::recorder::Recorder;
use crate::source::Source;
use crate::{Error, Options};

/// Each stop costs tens of microseconds, so a higher rate only makes the weights finer.
const SHORTEST_TICK: Duration = Duration::from_micros(500);
/// A thread has to get a CPU before it stops. After this long, those that are owed less wait for the next tick.
const LONGEST_TICK: Duration = Duration::from_millis(50);
/// Reading the threads' clocks takes at most one part in this many of the time.
const POLLING_SHARE: u32 = 8;
/// How often CPU time that has got no stack is added to the profile.
const SETTLING_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct PtraceSource {
    tracer: Tracer,
    event: Event,
    period: Duration,
    processes: Vec<Followed>,
    /// Whether they are a command and its descendants.
    is_launched: bool,
    /// The CPU time that they have used since sampling began, as far as that is known.
    used: Duration,
    /// The weight that has been recorded.
    recorded: u64,
    due: Instant,
    next_settling: Instant,
    random: RandomState,
}

impl PtraceSource {
    /// Samples a running process, without its children. `why` ends the sampler's name.
    pub fn attach(process: &Process, options: &Options, why: &str, recorder: &mut Recorder) -> Result<Self, Error> {
        if let Some(tracer) = ptrace::debugger(process) {
            return Err(Error::Traced { pid: process.pid(), tracer });
        }
        Ok(Self::new(vec![Followed::running(process.clone())], false, options, why, recorder))
    }

    /// Samples a child that has just been started, and its descendants.
    pub fn launched(child: &Child, options: &Options, why: &str, recorder: &mut Recorder) -> Self {
        let processes = Process::open(child.id()).map(Followed::newborn).into_iter().collect();
        Self::new(processes, true, options, why, recorder)
    }

    fn new(processes: Vec<Followed>, is_launched: bool, options: &Options, why: &str, recorder: &mut Recorder) -> Self {
        // A tick that waits for the end of a thread's turn finds it where it gives way, and not where it runs.
        host::wake_promptly();
        let period = options.rate.period();
        let event = Event { period: Some(period), ..Event::new("cpu", Unit::Samples) };
        recorder.profile.table_mut(&event);
        let provenance = &mut recorder.profile.provenance;
        provenance.sampler = Some(format!("ptrace, {why}"));
        provenance
            .note("The ptrace sampler shows a system call as one [kernel] frame, and no page faults or interrupts.");
        Self {
            tracer: Tracer::default(),
            event,
            period,
            processes,
            is_launched,
            used: Duration::ZERO,
            recorded: 0,
            due: Instant::now(),
            next_settling: Instant::now() + SETTLING_INTERVAL,
            random: RandomState::new(),
        }
    }

    /// Reads the clocks, and follows the processes that are born and end.
    fn poll(&mut self, recorder: &mut Recorder) {
        let mut born = Vec::new();
        for followed in &mut self.processes {
            let change = followed.poll(self.period, self.is_launched);
            born.extend(change.children);
            change.ended.into_iter().for_each(|tid| recorder.thread_ended(followed.pid(), tid));
        }
        self.used = self.used.max(self.processes.iter().map(Followed::used).sum());
        for ended in self.processes.extract_if(.., |followed| followed.has_ended()) {
            recorder.forget(ended.pid());
        }
        for process in born {
            if self.processes.iter().all(|followed| followed.pid() != process.pid()) {
                self.processes.push(Followed::newborn(process));
            }
        }
    }

    fn sample(&mut self, tick: Instant, recorder: &mut Recorder) -> Result<(), Error> {
        let deadline = Instant::now() + LONGEST_TICK;
        let of_process = |(index, followed): (usize, &Followed)| {
            followed.candidates().map(move |(tid, owed)| (owed, index, tid)).collect::<Vec<_>>()
        };
        let mut candidates: Vec<_> = self.processes.iter().enumerate().flat_map(of_process).collect();
        candidates.sort_unstable();
        while let Some((owed, index, tid)) = candidates.pop().filter(|_| Instant::now() < deadline) {
            let terms = Terms { period: self.period, has_advance: self.recorded <= periods(self.used, self.period) };
            if terms.weight(owed) == 0 {
                break;
            }
            match look::at(&mut self.processes[index], tid, tick, terms, &mut self.tracer, recorder) {
                Ok(looked) => {
                    looked.into_iter().for_each(|it| self.record(it.stack, Some(it.thread), it.weight, recorder))
                }
                // A process may gain other rights on the way, and then its CPU time stays without stacks.
                Err(_) if self.is_launched || self.recorded > 0 => {}
                Err(error) => return Err(Error::reading(self.processes[index].process(), error)),
            }
        }
        Ok(())
    }

    /// Records the CPU time that is not going to get a stack, under the reason.
    fn settle(&mut self, is_end: bool, recorder: &mut Recorder) {
        let period = self.period;
        let overdue = self.processes.iter_mut().flat_map(|followed| followed.take_overdue(period, is_end));
        for (pid, tid, weight, reason) in overdue.collect::<Vec<_>>() {
            let stack = recorder.stack(tid, Some(reason), std::iter::empty());
            let tracked = recorder.processes.get_mut(&pid);
            let thread = tracked.map(|tracked| tracked.thread(tid, host::monotonic(), &mut recorder.profile.symbols));
            self.record(stack, thread, weight, recorder);
        }
        // Threads may have been paid ahead. At the end that makes up for the little that others are still owed.
        let owed = if is_end { Duration::ZERO } else { self.processes.iter().map(|one| one.owed(period)).sum() };
        let weight = periods(self.used.saturating_sub(owed), period);
        if let Some(weight) = weight.checked_sub(self.recorded).filter(|weight| *weight >= account::LEAST_OVERDUE) {
            let stack = recorder.stack(0, Some("thread ran too briefly to be stopped"), std::iter::empty());
            self.record(stack, None, weight, recorder);
        }
    }

    fn record(&mut self, stack: Option<StackId>, thread: Option<ThreadId>, weight: u64, recorder: &mut Recorder) {
        let (time, count) = (Some(recorder.timestamp(host::monotonic())), weight.try_into().unwrap_or(u32::MAX));
        let sample = Sample { thread, time, count, ..Sample::new(stack, weight) };
        recorder.profile.table_mut(&self.event).samples.push(sample);
        self.recorded += weight;
    }
}

impl Source for PtraceSource {
    fn due(&self) -> Instant {
        self.due
    }

    fn collect(&mut self, recorder: &mut Recorder) -> Result<(), Error> {
        let (start, cpu_before) = (Instant::now(), host::own_thread_time());
        self.poll(recorder);
        let polling = host::own_thread_time() - cpu_before;
        self.sample(start, recorder)?;
        if start >= self.next_settling {
            self.next_settling = start + SETTLING_INTERVAL;
            self.settle(false, recorder);
        }
        // Uneven intervals keep the ticks out of step with the target's own timers.
        let jitter = 0.75 + 0.5 * (self.random.hash_one(start) % 1024) as f64 / 1024.0;
        let interval = self.period.max(SHORTEST_TICK).max(polling * POLLING_SHARE).mul_f64(jitter);
        self.due = (start + interval).max(Instant::now() + SHORTEST_TICK / 2);
        Ok(())
    }

    fn finish(mut self: Box<Self>, recorder: &mut Recorder) -> Result<(), Error> {
        self.settle(true, recorder);
        Ok(())
    }
}
