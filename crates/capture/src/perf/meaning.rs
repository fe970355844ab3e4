//! What the ticks of a perf source stand for.

use jlume_linux::perf::{self, Attributes};
use jlume_model::Sample;

use super::drain::Tally;
use crate::recorder::Recorder;

/// One tick of an event.
pub(super) struct Tick<'a> {
    /// Which of the source's events it is of.
    pub kind: usize,
    pub tid: u32,
    /// Nanoseconds on the monotonic clock.
    pub time: u64,
    pub sample: perf::Sample<'a>,
}

pub(super) trait Meaning: Send {
    /// The weight of the sample that a tick stands for, or `None` if its stack is not wanted.
    fn weigh(&mut self, tick: &Tick<'_>) -> Option<u64>;

    /// Adds that sample to the profile.
    fn record(&mut self, tick: &Tick<'_>, sample: Sample, recorder: &mut Recorder);

    /// Takes in what a drain found. Returns the events that are to replace the present ones, if any.
    fn adapt(&mut self, _: Tally, _: &Recorder) -> Option<Vec<Attributes>> {
        None
    }

    /// Takes in that some ticks up to now are missing.
    fn missed(&mut self) {}

    /// How many ticks there are to each sample.
    fn ticks_per_sample(&self) -> u64 {
        1
    }

    /// Adds what is only known at the end.
    fn finish(&mut self, _: &mut Recorder) {}
}
