//! The samples of one event.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::intern::Id;
use crate::symbols::{DetailId, StackId, ThreadId};
use crate::time::Timestamp;

/// What a weight or a counter's value counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Ticks of a timer, each standing for the event's period.
    Samples,
    /// Occurrences.
    Count,
    /// Bytes.
    Bytes,
    /// Nanoseconds.
    Nanoseconds,
    /// A share, where 1 is the whole. Only counters have it.
    Ratio,
    /// Billionths of a number whose unit is not known: how collapsed text with fractions keeps them.
    Billionths,
}

impl Unit {
    /// Every unit.
    pub const ALL: [Self; 6] =
        [Self::Samples, Self::Count, Self::Bytes, Self::Nanoseconds, Self::Ratio, Self::Billionths];

    /// The word for the unit in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Samples => "samples",
            Self::Count => "count",
            Self::Bytes => "bytes",
            Self::Nanoseconds => "nanoseconds",
            Self::Ratio => "ratio",
            Self::Billionths => "billionths",
        }
    }
}

/// What a table's samples are samples of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// What `-e` calls it: `cpu`, `wall`, `alloc`, `page-faults`, `com.shop.Checkout`.
    pub name: String,
    /// The unit of the weights.
    pub unit: Unit,
    /// The time that one sample stands for, where the unit is [`Unit::Samples`].
    pub period: Option<Duration>,
}

impl Event {
    /// An event with no known period.
    pub fn new(name: impl Into<String>, unit: Unit) -> Self {
        Self { name: name.into(), unit, period: None }
    }
}

/// One sample, or several equal ones added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    /// `None` if the source recorded no stack.
    pub stack: Option<StackId>,
    /// The thread it was taken on.
    pub thread: Option<ThreadId>,
    /// Its subject, state and lock holder.
    pub detail: Option<DetailId>,
    /// How many samples this row stands for.
    pub count: u32,
    /// Their total weight, in the event's unit.
    pub weight: u64,
    /// When it was taken, or when the wait that it measures began.
    pub time: Option<Timestamp>,
}

impl Sample {
    /// One sample with nothing but a stack and a weight.
    pub fn new(stack: Option<StackId>, weight: u64) -> Self {
        Self { stack, thread: None, detail: None, count: 1, weight, time: None }
    }
}

/// Which number of a sample to add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weight {
    /// The weight in the event's own unit.
    #[default]
    Event,
    /// The number of samples.
    Samples,
}

impl Weight {
    /// That number of `sample`.
    #[inline]
    pub fn of(self, sample: &Sample) -> u64 {
        match self {
            Self::Event => sample.weight,
            Self::Samples => sample.count.into(),
        }
    }
}

/// Every sample of one event, in no particular order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SampleTable {
    /// What was sampled.
    pub event: Event,
    /// The samples.
    pub samples: Vec<Sample>,
}

impl SampleTable {
    /// The sum over all samples.
    pub fn total(&self, weight: Weight) -> u64 {
        self.samples.iter().fold(0, |sum, sample| sum.saturating_add(weight.of(sample)))
    }

    /// Adds up samples that differ only in time, to bound memory. Times are rounded down to a multiple of
    /// `resolution`, or dropped if there is none.
    pub fn aggregate(&mut self, resolution: Option<Duration>) {
        let step = resolution.map(|step| u64::try_from(step.as_nanos()).unwrap_or(u64::MAX).max(1));
        let mut sums = Sums::default();
        for mut sample in std::mem::take(&mut self.samples) {
            sample.time = sample.time.zip(step).map(|(time, step)| Timestamp::from_nanos(time.nanos() / step * step));
            sums.add(&mut self.samples, sample);
        }
    }
}

/// An index over a growing list of samples, by which equal ones are added up as they arrive.
#[derive(Debug, Default)]
pub struct Sums {
    rows: HashTable<Id<Sample>>,
    hasher: RandomState,
}

impl Sums {
    /// Adds `sample` to the row that differs from it only in count and weight, or else appends it. `rows` must be the
    /// same list each time, and may only grow.
    #[inline]
    pub fn add(&mut self, rows: &mut Vec<Sample>, sample: Sample) {
        let key = |sample: &Sample| (sample.stack, sample.thread, sample.detail, sample.time);
        let hash = |sample: &Sample| {
            let number = |index: Option<usize>| index.map_or(0, |index| index as u64 + 1);
            let place = number(sample.stack.map(Id::index)) << 32 | number(sample.thread.map(Id::index));
            let rest = sample.time.map_or(0, Timestamp::nanos) ^ number(sample.detail.map(Id::index)).rotate_right(24);
            self.hasher.hash_one((place, rest))
        };
        let is_equal = |id: &Id<Sample>| key(&rows[id.index()]) == key(&sample);
        if let Some(id) = self.rows.find_mut(hash(&sample), is_equal) {
            let row = &mut rows[id.index()];
            if let Some(count) = row.count.checked_add(sample.count) {
                row.count = count;
                row.weight = row.weight.saturating_add(sample.weight);
                return;
            }
            *id = Id::from_index(rows.len());
        } else {
            self.rows.insert_unique(hash(&sample), Id::from_index(rows.len()), |id| hash(&rows[id.index()]));
        }
        rows.push(sample);
    }

    /// Adds no more to the rows from before `time`, which keeps it quick where samples come roughly in order.
    pub fn close_before(&mut self, rows: &[Sample], time: Timestamp) {
        self.rows.retain(|id| rows[id.index()].time.is_none_or(|then| then >= time));
    }
}
