//! The perf sampler: the kernel copies a thread's registers and stack at each tick, and jlume walks the copy.

mod drain;
pub mod events;
mod oversampling;
pub mod threads;

use std::io;
use std::os::fd::BorrowedFd;
use std::process::Child;
use std::time::{Duration, Instant};

use jlume_linux::perf::{Attributes, EventCode, Rings, STACK_COPY, Subject};
use jlume_linux::{Process, host};
use jlume_model::{Event, Unit};

use self::drain::{Drain, Tally};
use self::events::Events;
use self::oversampling::Oversampling;
use crate::recorder::Recorder;
use crate::source::Source;
use crate::{Error, Options};

/// Waking up costs more than walking a stack, so the rings are drained seldom. But code and threads that come and go
/// must be read before they are gone, so they are drained often while that happens.
const DRAIN_INTERVALS: std::ops::Range<Duration> = Duration::from_millis(10)..Duration::from_millis(200);

/// A ring is to hold this much of a busy CPU's time.
const RING_TIME: Duration = Duration::from_millis(700);
/// The memory of all rings together, unless that leaves less than the least for each.
const MOST_RING_BYTES: usize = 32 << 20;
/// What every user may lock for each CPU.
const LEAST_RING_BYTES: usize = 512 << 10;

pub(crate) struct PerfSource {
    /// Declared before the rings, so that it is dropped first.
    events: Events,
    rings: Rings,
    attributes: Attributes,
    oversampling: Oversampling,
    drain: Drain,
    interval: Duration,
    due: Instant,
    code_changes: u64,
}

impl PerfSource {
    /// Samples a running process, without its children.
    pub fn attach(process: &Process, options: &Options, recorder: &mut Recorder) -> Result<Self, Error> {
        let mut source = Self::new(options, Some(process.pid()), recorder)?;
        source.events.cover(vec![process.clone()])?;
        // From here on the events report new code.
        let tracked = recorder.track(process.pid());
        tracked.target.map_code(&mut tracked.unwinder).map_err(|error| Error::reading(process, error))?;
        source.due = Instant::now();
        Ok(source)
    }

    /// Samples the process that `spawn` starts, and all its descendants.
    pub fn launch(
        options: &Options,
        recorder: &mut Recorder,
        spawn: impl FnOnce() -> Result<Child, Error> + Send,
    ) -> Result<(Self, Child), Error> {
        let mut source = Self::new(options, None, recorder)?;
        let events = &mut source.events;
        // The events are those of a thread that does nothing else, so no other child of jlume inherits them.
        let child = std::thread::scope(|scope| {
            scope.spawn(|| events.cover_children(Subject::this_thread()).and_then(|()| spawn())).join()
        });
        Ok((source, child.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    }

    fn new(options: &Options, only: Option<u32>, recorder: &mut Recorder) -> Result<Self, Error> {
        let period = options.rate.period();
        let mut attributes =
            Attributes::new(EventCode::CPU_CLOCK).sampling(period.as_nanos() as u64).tracking().inherited();
        if attributes.probe().is_ok() {
            recorder.kernel.prepare();
        } else {
            attributes = attributes.user_only();
            attributes.probe().map_err(Error::opening_event)?;
            recorder.profile.provenance.note(
                "Kernel frames are missing; they need root, the capability PERFMON or `sudo sysctl kernel.perf_event_paranoid=1`.",
            );
        }
        if only.is_some() && attributes.threads_only().probe().is_ok() {
            attributes = attributes.threads_only();
        }
        let cpus = host::cpus().map_err(Error::Perf)?;
        let rings = Rings::new(&cpus, ring_size(period, cpus.len())).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Error::LockedMemory,
            _ => Error::Perf(error),
        })?;
        let event = Event { period: Some(period), ..Event::new("cpu", Unit::Samples) };
        recorder.profile.table_mut(&event);
        recorder.profile.provenance.sampler = Some("perf".to_owned());
        Ok(Self {
            events: Events::new(attributes, &rings),
            rings,
            attributes,
            oversampling: Oversampling::new(period),
            drain: Drain::new(event, only),
            interval: DRAIN_INTERVALS.start,
            due: Instant::now() + DRAIN_INTERVALS.start,
            code_changes: 0,
        })
    }

    /// Replaces the events with ones whose timer has the present period.
    fn retime(&mut self, recorder: &mut Recorder) -> Result<(), Error> {
        let mut events = Events::new(self.attributes.sampling(self.oversampling.tick().as_nanos() as u64), &self.rings);
        events.cover(recorder.running().cloned().collect())?;
        self.events = events;
        // The old events' last ticks are still in the rings, and must not claim their threads.
        self.drain.run(&self.rings.batch(), recorder, |time| self.oversampling.keeps(time));
        self.drain.forget_events();
        Ok(())
    }

    fn pace(&mut self, tally: Tally, recorder: &mut Recorder) {
        let code_changes = recorder.processes.values().map(|tracked| tracked.unwinder.code_changes()).sum();
        let is_changing =
            std::mem::replace(&mut self.code_changes, code_changes) != code_changes || tally.threads_born > 0;
        let interval = if is_changing { self.interval / 2 } else { self.interval + self.interval / 2 };
        self.interval = interval.clamp(DRAIN_INTERVALS.start, DRAIN_INTERVALS.end);
        self.due = Instant::now() + if self.events.is_complete() { self.interval } else { Duration::ZERO };
    }
}

fn ring_size(period: Duration, cpus: usize) -> usize {
    let wanted = (RING_TIME.div_duration_f64(period) as usize).saturating_mul(STACK_COPY as usize);
    let size = wanted.min(MOST_RING_BYTES / cpus.max(1)).max(LEAST_RING_BYTES);
    1 << size.ilog2()
}

impl Source for PerfSource {
    fn due(&self) -> Instant {
        self.due
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.rings.descriptors().collect()
    }

    fn collect(&mut self, recorder: &mut Recorder) -> Result<(), Error> {
        self.events.cover_more()?;
        let tally = self.drain.run(&self.rings.batch(), recorder, |time| self.oversampling.keeps(time));
        if self.oversampling.adapt(tally, || recorder.running().filter_map(|process| process.cpu_time().ok()).sum()) {
            self.retime(recorder)?;
        }
        self.pace(tally, recorder);
        Ok(())
    }

    fn finish(mut self: Box<Self>, recorder: &mut Recorder) -> Result<(), Error> {
        self.drain.run(&self.rings.batch(), recorder, |time| self.oversampling.keeps(time));
        Ok(())
    }
}
