//! Samples of a few chosen threads, beside whatever else samples the process.

use std::time::Duration;

use jlume_linux::host;
use jlume_linux::perf::{Attributes, Body, Record, Rings};
use jlume_unwind::Registers;

use super::events::Events;
use crate::still::Still;

const RING_BYTES: usize = 512 << 10;

pub(crate) struct Probe {
    /// Declared before the rings, so that it is dropped first.
    events: Option<Events>,
    rings: Rings,
}

impl Probe {
    /// A probe that samples no thread yet, if perf events are allowed and there is memory to lock.
    pub fn new(attributes: Attributes) -> Option<Self> {
        Some(Self { events: None, rings: Rings::for_events(&host::cpus().ok()?, RING_BYTES, &[attributes]).ok()? })
    }

    /// Samples these threads from now on, and no others. Only the fixed period may differ from that of [`Self::new`].
    pub fn aim(&mut self, attributes: Attributes, threads: impl Iterator<Item = u32>) {
        let mut events = Events::new(attributes, &self.rings);
        self.events = events.cover_threads(threads).ok().map(|()| events);
    }

    /// The samples since the last call, each with its time on the monotonic clock.
    pub fn take(&mut self) -> Vec<(Duration, Still)> {
        let batch = self.rings.batch();
        let samples = batch.records().filter_map(|Record { tid, time, body, .. }| {
            let Body::Sample(sample) = body else { return None };
            let registers = Registers::from_perf(sample.registers())?;
            Some((Duration::from_nanos(time), Still::interrupted(tid, registers, sample.stack)))
        });
        samples.collect()
    }
}
