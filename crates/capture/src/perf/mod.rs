//! The perf sampler: the kernel copies a thread's registers and stack at each tick, and jlume walks the copy.

mod clock;
mod counted;
mod drain;
pub mod events;
mod malloc;
mod meaning;
mod oversampling;
pub mod probe;
pub mod threads;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use jlume_linux::perf::{Attributes, Rings, STACK_COPY, Subject};
use jlume_linux::{Process, host};

use self::drain::{Drain, Tally};
use self::events::Events;
use self::meaning::Meaning;
use crate::options::is_counted;
use crate::recorder::Recorder;
use crate::source::Source;
use crate::{Error, Options};

/// Waking up costs more than walking a stack, so the rings are drained seldom. But code and threads that come and go
/// must be read before they are gone, so they are drained often while that happens.
const DRAIN_INTERVALS: std::ops::Range<Duration> = Duration::from_millis(10)..Duration::from_millis(200);

const MOST_LOOKS_FOR_CHILDREN: usize = 4;

/// A ring is to hold this much of a busy CPU's time.
const RING_TIME: Duration = Duration::from_millis(700);
/// The memory of all rings together, unless that leaves less than the least for each.
const MOST_RING_BYTES: usize = 32 << 20;
/// What every user may lock for each CPU.
const LEAST_RING_BYTES: usize = 512 << 10;

/// Whose execution is sampled.
pub(crate) enum Scope {
    /// A running process, without its children.
    Process(Process),
    /// A process that is still to be started, and all its descendants.
    Descendants,
    /// Every process, or those of the cgroup whose folder this is.
    Cpus(Option<Arc<File>>),
}

impl Scope {
    /// Makes an event reach all that the scope holds.
    fn extend(&self, attributes: Attributes) -> Attributes {
        let threads_only = Attributes::switches().inherited().threads_only();
        match self {
            Self::Process(_) if threads_only.probe().is_ok() => attributes.inherited().threads_only(),
            Self::Process(_) | Self::Descendants => attributes.inherited(),
            Self::Cpus(_) => attributes.without_idle(),
        }
    }
}

/// The events of one source, and what they mean.
struct Plan {
    /// The first also reports new code and threads.
    kinds: Vec<Attributes>,
    /// The time between the ticks of a busy thread.
    spacing: Duration,
    meaning: Box<dyn Meaning>,
}

pub(crate) struct PerfSource {
    /// Declared before the rings and the meaning, which it refers to, so that it is dropped first.
    events: Events,
    rings: Rings,
    meaning: Box<dyn Meaning>,
    drain: Drain,
    interval: Duration,
    due: Instant,
    code_changes: u64,
    /// The records of the present events that are known to be lost.
    lost: u64,
}

impl PerfSource {
    /// Samples the CPU time of a running process, without its children.
    pub fn attach(process: &Process, options: &Options, recorder: &mut Recorder) -> Result<Self, Error> {
        Self::cpu(&Scope::Process(process.clone()), options, recorder)
    }

    /// Samples the CPU time of the process that `spawn` starts, and of all its descendants.
    pub fn launch(
        options: &Options,
        recorder: &mut Recorder,
        spawn: impl FnOnce() -> Result<Child, Error> + Send,
    ) -> Result<(Self, Child), Error> {
        let mut source = Self::cpu(&Scope::Descendants, options, recorder)?;
        source.events.spawn(spawn).map(|child| (source, child))
    }

    /// Samples CPU time.
    pub fn cpu(scope: &Scope, options: &Options, recorder: &mut Recorder) -> Result<Self, Error> {
        let source = Self::new(clock::plan(options.rate.period(), scope, recorder)?, scope, recorder)?;
        recorder.profile.provenance.sampler = Some("perf".to_owned());
        Ok(source)
    }

    /// Samples the events that the kernel counts, if `options` has any.
    pub fn counted(scope: &Scope, options: &Options, recorder: &mut Recorder) -> Result<Option<Self>, Error> {
        let names: Vec<_> = options.events.iter().map(String::as_str).filter(|name| is_counted(name)).collect();
        let start = || Self::new(counted::plan(&names, options.rate, scope, recorder)?, scope, recorder);
        (!names.is_empty()).then(start).transpose()
    }

    /// Follows the native allocations of a running process.
    pub fn malloc(process: &Process, recorder: &mut Recorder) -> Result<Self, Error> {
        let scope = Scope::Process(process.clone());
        Self::new(malloc::plan(process, &scope, recorder)?, &scope, recorder)
    }

    /// The events, which for [`Scope::Descendants`] are to start the process.
    pub fn events(&mut self) -> &mut Events {
        &mut self.events
    }

    fn new(Plan { kinds, spacing, meaning }: Plan, scope: &Scope, recorder: &mut Recorder) -> Result<Self, Error> {
        if kinds.iter().any(Attributes::includes_kernel) {
            recorder.kernel.prepare();
        }
        let cpus = host::cpus().map_err(Error::Perf)?;
        let size = if recorder.modules.is_frugal { LEAST_RING_BYTES } else { ring_size(spacing, cpus.len()) };
        let rings = rings(&cpus, size, &kinds, recorder.misses_kernel_time).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Error::LockedMemory,
            _ => Error::Perf(error),
        })?;
        let cgroup = if let Scope::Cpus(cgroup) = scope { cgroup.as_deref().map(File::as_raw_fd) } else { None };
        let mut events = Events::of_kinds(kinds, &rings, cgroup);
        match scope {
            Scope::Process(process) => {
                events.cover(vec![process.clone()])?;
                // From here on the events report new code.
                let tracked = recorder.track(process.pid());
                tracked.target.map_code(&mut tracked.unwinder).map_err(|error| Error::reading(process, error))?;
            }
            // Nothing is running yet, so waiting costs no sample.
            Scope::Descendants => recorder.kernel.wait(),
            Scope::Cpus(_) => events.cover_cpus(cgroup.map_or(Subject::Everyone, Subject::Cgroup))?,
        }
        recorder.profile.provenance.sampler.get_or_insert_with(|| "perf".to_owned());
        let (drain, interval) = (Drain::new(scope), DRAIN_INTERVALS.start);
        Ok(Self { events, rings, meaning, drain, interval, due: Instant::now(), code_changes: 0, lost: 0 })
    }

    fn drain(&mut self, recorder: &mut Recorder) -> Tally {
        let tally = self.drain.run(&self.rings.batch(), &self.events, &mut *self.meaning, recorder);
        self.lose(tally.lost, recorder);
        tally
    }

    fn lose(&mut self, records: u64, recorder: &mut Recorder) {
        self.lost += records;
        if records > 0 {
            self.meaning.missed();
        }
        recorder.profile.provenance.lose("to a full ring buffer", records.div_ceil(self.meaning.ticks_per_sample()));
    }

    /// Replaces the events with these.
    fn reopen(&mut self, kinds: Vec<Attributes>, recorder: &mut Recorder) -> Result<(), Error> {
        let mut events = Events::of_kinds(kinds, &self.rings, None);
        events.skips_denied = true;
        let mut covered: HashSet<_> = recorder.running().map(Process::pid).collect();
        events.cover(recorder.running().cloned().collect())?;
        // Only the old events tell of a process that was forked before its parent had the new ones.
        for _ in 0..MOST_LOOKS_FOR_CHILDREN {
            self.drain(recorder);
            let new: Vec<_> = recorder.running().filter(|process| covered.insert(process.pid())).cloned().collect();
            if new.is_empty() {
                break;
            }
            events.cover_too(new)?;
        }
        (self.events, self.lost) = (events, 0);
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

/// Rings of up to `size` bytes. Larger ones than the least leave as much again of the allowance, if others need it.
fn rings(cpus: &[u32], size: usize, kinds: &[Attributes], leaves_room: bool) -> io::Result<Rings> {
    let rings = Rings::for_events(cpus, size, kinds)?;
    let has_room = || Rings::new(cpus, LEAST_RING_BYTES).is_ok_and(|spare| spare.size() == LEAST_RING_BYTES);
    if !leaves_room || rings.size() <= LEAST_RING_BYTES || has_room() {
        return Ok(rings);
    }
    let half = rings.size() / 2;
    drop(rings);
    Rings::for_events(cpus, half, kinds)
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
        let tally = self.drain(recorder);
        if let Some(kinds) = self.meaning.adapt(tally, recorder) {
            self.reopen(kinds, recorder)?;
        }
        self.pace(tally, recorder);
        Ok(())
    }

    fn finish(mut self: Box<Self>, recorder: &mut Recorder) -> Result<(), Error> {
        self.drain(recorder);
        // The kernel tells of a loss ahead of its next record, which may never come.
        self.lose(self.events.losses().saturating_sub(self.lost), recorder);
        self.meaning.finish(recorder);
        Ok(())
    }
}
