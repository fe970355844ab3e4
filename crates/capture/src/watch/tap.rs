//! A copy of the CPU sampler's samples, whichever sampler that is.

use std::cell::RefCell;
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use jlume_model::{FrameId, ThreadId};

use crate::Error;
use crate::recorder::Recorder;
use crate::source::Source;

pub(super) const CPU: &str = "cpu";

/// A stack's frames, outermost first. Unlike its id, they outlast the chunk that it was recorded in.
pub(super) type Frames = Rc<[FrameId]>;

#[derive(Clone)]
pub(super) struct CpuSample {
    pub tid: u32,
    pub thread: ThreadId,
    /// On the monotonic clock.
    pub time: Duration,
    pub frames: Frames,
}

pub(super) type CpuSamples = Rc<RefCell<Vec<CpuSample>>>;

/// A CPU sampler that also hands its samples on.
pub(super) struct Tap {
    sampler: Box<dyn Source>,
    outlet: Outlet,
}

struct Outlet {
    samples: CpuSamples,
    /// Whether the samples stay in the profile too.
    is_recorded: bool,
}

impl Tap {
    pub fn new(sampler: Box<dyn Source>, samples: CpuSamples, is_recorded: bool, recorder: &mut Recorder) -> Self {
        let outlet = Outlet { samples, is_recorded };
        outlet.take_from(rows(recorder), recorder);
        Self { sampler, outlet }
    }
}

fn rows(recorder: &Recorder) -> usize {
    recorder.profile.table(CPU).map_or(0, |table| table.samples.len())
}

impl Outlet {
    fn take_from(&self, first: usize, recorder: &mut Recorder) {
        let origin = recorder.timestamp(Duration::ZERO);
        let (symbols, tables) = (&recorder.profile.symbols, &mut recorder.profile.tables);
        let Some(place) = tables.iter().position(|table| table.event.name == CPU) else { return };
        let samples = tables[place].samples[first..].iter().filter_map(|sample| {
            let mut frames: Vec<_> = symbols.frames_of(sample.stack).collect();
            frames.reverse();
            let (thread, time) = (sample.thread?, sample.time?.since(origin));
            Some(CpuSample { tid: symbols[thread].os_id?, thread, time, frames: frames.into() })
        });
        self.samples.borrow_mut().extend(samples);
        // Flight Recorder may be filling the same table.
        match (self.is_recorded, first) {
            (true, _) => {}
            (false, 0) => drop(tables.remove(place)),
            (false, _) => tables[place].samples.truncate(first),
        }
    }
}

impl Source for Tap {
    fn due(&self) -> Instant {
        self.sampler.due()
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.sampler.descriptors()
    }

    fn collect(&mut self, recorder: &mut Recorder) -> Result<(), Error> {
        let first = rows(recorder);
        let result = self.sampler.collect(recorder);
        self.outlet.take_from(first, recorder);
        result
    }

    fn finish(self: Box<Self>, recorder: &mut Recorder) -> Result<(), Error> {
        let first = rows(recorder);
        let result = self.sampler.finish(recorder);
        self.outlet.take_from(first, recorder);
        result
    }
}
