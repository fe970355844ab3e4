//! The JVM weighs an allocation sample by all that its thread allocated since the previous one. So the first sample
//! of a thread that is older than the recording carries the thread's whole past, and would dwarf all the others.

use hashbrown::{HashMap, HashSet};

use super::facts::is_named;
use super::layout::Layout;
use crate::{Chunk, Event, Type};

/// A first sample is believed up to this many times the mean of the later ones.
const BELIEVABLE: u64 = 10;

/// The allocation samples in a recording's first chunk that weigh their thread's past.
pub(super) struct FirstAllocations {
    /// Where their records start.
    starts: HashSet<usize>,
    mean_of_later: u64,
}

impl FirstAllocations {
    pub const NOTE: &str = "The JVM charged threads' first allocation samples with all that they allocated before the \
                            recording; those samples count as average ones.";

    pub fn find(chunk: &Chunk, ty: &Type) -> Option<Self> {
        let layout = Layout::new(chunk.metadata(), ty, ["startTime", "eventThread", "weight"]);
        let mut firsts = HashMap::new();
        let mut started = HashSet::new();
        let (mut total, mut count) = (0u128, 0);
        for event in chunk.events() {
            if event.ty().index == ty.index {
                let [time, thread, weight] = layout.read(&mut { event.input })?;
                let sample = (time, weight, event.record.start);
                firsts.entry(thread).and_modify(|first| *first = sample.min(*first)).or_insert(sample);
                (total, count) = (total + u128::from(weight), count + 1);
            } else if is_named(event.ty(), "jdk.ThreadStart") {
                started.extend(event.ty().position("thread").and_then(|position| event.raw(position)));
            }
        }
        firsts.retain(|thread, _| !started.contains(thread));
        let later = total - firsts.values().map(|(_, weight, _)| u128::from(*weight)).sum::<u128>();
        let mean_of_later = later.checked_div(count - firsts.len() as u128)? as u64;
        let heavy = firsts.into_values().filter(|(_, weight, _)| weight / BELIEVABLE > mean_of_later);
        Some(Self { starts: heavy.map(|(.., start)| start).collect(), mean_of_later })
            .filter(|it| !it.starts.is_empty())
    }

    /// The weight to give `event`, if its own is not to be believed.
    pub fn weight(&self, event: &Event) -> Option<u64> {
        self.starts.contains(&event.record.start).then_some(self.mean_of_later)
    }
}
