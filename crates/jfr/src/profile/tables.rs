//! Sample tables while they are filled, with their memory kept in bounds.

use std::ops::{Index, IndexMut};
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use jlume_model::{Event, Provenance, Sample, SampleTable, Sums, Timestamp, Unit};

use super::{ReadOptions, Times};
use crate::Recording;

/// A bounded table has exact times up to this many rows. Each time that the rows double, its times get four times as
/// coarse, from a thousandth of the recording to a sixteenth.
const EXACT_ROWS: usize = 1_200_000;
const MOST_STEPS: u64 = 1024;
const FEWEST_STEPS: u64 = 16;
/// Allocations come in far greater numbers and their moments matter less, so their limits are this many times lower.
const ALLOCATION_DIVISOR: usize = 4;

/// The samples that a table would add up if they differed only in time and weight. By default, none.
#[derive(Clone, Copy, Default)]
pub(super) struct Bucket {
    start: u64,
    length: u64,
    max_weight: u64,
}

impl Bucket {
    #[inline(always)]
    pub fn takes(&self, time: Timestamp, weight: u64) -> bool {
        time.nanos().wrapping_sub(self.start) < self.length && weight <= self.max_weight
    }
}

pub(super) type TableIndex = usize;

/// The mean period of samples, which keeps their total time right where the rate changed.
#[derive(Clone, Copy, Default)]
struct MeanPeriod {
    nanos: u128,
    samples: u64,
    is_unknown: bool,
}

pub(super) struct Table {
    /// Its period is that of the samples which are arriving.
    event: Event,
    /// The name that it takes in the end, unless another table has it.
    claim: Option<&'static str>,
    /// A type of which nothing is known but that it has a stack. If all its durations are 0, it is counted instead.
    is_generic: bool,
    /// It stays even if it has no rows: it was stored so, or they are outside the time range.
    is_kept: bool,
    rows: Vec<Sample>,
    /// For a table of live objects, each row's allocation time in ticks.
    objects: Vec<u64>,
    sums: Sums,
    times: Times,
    /// The recording's start and length in nanoseconds.
    extent: (u64, u64),
    /// How often the times were made coarser.
    level: u32,
    /// The nanoseconds to which times are rounded, or 0.
    step: u64,
    /// The start of the step before which rows were last closed.
    closed_until: u64,
    mean_period: MeanPeriod,
    /// How many samples came since the period was last set.
    unaccounted: u64,
}

impl Table {
    #[inline]
    pub fn add(&mut self, sample: Sample) {
        self.unaccounted += u64::from(sample.count);
        self.insert(sample);
    }

    /// Adds an object that every dump of a recording reports anew, for as long as it lives.
    pub fn add_object(&mut self, sample: Sample, allocation_ticks: u64) {
        self.rows.push(sample);
        self.objects.push(allocation_ticks);
    }

    /// Sets the period of the samples that follow.
    #[inline]
    pub fn set_period(&mut self, period: Option<Duration>) {
        let samples = std::mem::take(&mut self.unaccounted);
        let nanos = self.event.period.unwrap_or_default().as_nanos().saturating_mul(samples.into());
        self.mean_period.add(MeanPeriod { nanos, samples, is_unknown: samples > 0 && self.event.period.is_none() });
        self.event.period = period;
    }

    #[inline]
    fn insert(&mut self, sample: Sample) {
        match self.times {
            Times::Dropped => self.sums.add(&mut self.rows, Sample { time: None, ..sample }),
            Times::Exact => self.rows.push(sample),
            Times::Bounded => {
                self.insert_rounded(sample);
                self.keep_in_bounds();
            }
        }
    }

    #[inline]
    fn keep_in_bounds(&mut self) {
        if self.rows.len() > EXACT_ROWS << self.level && self.steps(self.level + 1) >= FEWEST_STEPS {
            self.coarsen(self.level + 1);
        }
    }

    /// Adds the rows of a table of this level or a lower one.
    fn append(&mut self, rows: impl Iterator<Item = Sample>, level: u32) {
        // Rows that are already rounded, and later than all here, have nothing to be added to.
        let latest = self.rows.iter().filter_map(|row| row.time).max();
        for row in rows {
            if level > 0 && level == self.level && row.time > latest {
                self.rows.push(row);
                self.keep_in_bounds();
            } else {
                self.insert(row);
            }
        }
    }

    /// What a sample at this time is added up with.
    #[inline]
    pub fn bucket(&self, time: Timestamp) -> Bucket {
        if self.times == Times::Dropped {
            return Bucket { start: 0, length: u64::MAX, max_weight: u64::MAX };
        }
        let Some(offset) = time.nanos().saturating_sub(self.extent.0).checked_rem(self.step) else {
            return Bucket::default();
        };
        // A wait that is longer than a step keeps its start, because stalls are found by it.
        let max_weight = if self.event.unit == Unit::Nanoseconds { self.step } else { u64::MAX };
        Bucket { start: time.nanos() - offset, length: self.step, max_weight }
    }

    #[inline]
    fn insert_rounded(&mut self, sample: Sample) {
        match sample.time.map(|time| self.bucket(time)) {
            _ if self.step == 0 => self.rows.push(sample),
            Some(bucket) if sample.count == 1 && sample.weight > bucket.max_weight => self.rows.push(sample),
            bucket => self
                .sums
                .add(&mut self.rows, Sample { time: bucket.map(|it| Timestamp::from_nanos(it.start)), ..sample }),
        }
    }

    fn divisor(&self) -> usize {
        if self.event.unit == Unit::Bytes { ALLOCATION_DIVISOR } else { 1 }
    }

    /// Into how many steps the recording is divided at a level from 1 up.
    fn steps(&self, level: u32) -> u64 {
        (MOST_STEPS / self.divisor() as u64) >> (2 * (level - 1))
    }

    #[cold]
    fn coarsen(&mut self, level: u32) {
        self.level = level;
        self.step = (self.extent.1 / self.steps(level)).max(1_000_000);
        self.sums = Sums::default();
        std::mem::take(&mut self.rows).into_iter().for_each(|sample| self.insert_rounded(sample));
    }

    fn finish(mut self, provenance: &mut Provenance) -> SampleTable {
        let last_period = self.event.period;
        self.set_period(None);
        self.event.period = if self.mean_period.samples == 0 { last_period } else { self.mean_period.get() };
        let mut table = SampleTable { event: self.event, samples: self.rows };
        if !self.objects.is_empty() {
            let (mut seen, mut ticks) = (HashSet::new(), self.objects.into_iter());
            table.samples.retain(|row| ticks.next().is_none_or(|ticks| seen.insert((ticks, row.weight))));
            if self.times == Times::Dropped {
                table.aggregate(None);
            }
        }
        if self.is_generic && table.samples.iter().all(|sample| sample.weight == 0) {
            table.event.unit = Unit::Count;
            table.samples.iter_mut().for_each(|sample| sample.weight = sample.count.into());
        }
        if self.step > 0 && table.samples.iter().any(|sample| sample.time.is_some()) {
            provenance.note(format!(
                "To bound memory, the times of {} samples are rounded to {:.0?}; a part chosen with --from and --to \
                 has finer ones.",
                table.event.name,
                Duration::from_nanos(self.step),
            ));
        }
        table
    }
}

impl MeanPeriod {
    #[inline]
    fn add(&mut self, other: Self) {
        self.nanos = self.nanos.saturating_add(other.nanos);
        self.samples = self.samples.saturating_add(other.samples);
        self.is_unknown |= other.is_unknown;
    }

    fn get(self) -> Option<Duration> {
        let nanos = self.nanos.checked_div(self.samples.into()).filter(|_| !self.is_unknown)?;
        Some(Duration::from_nanos(nanos.try_into().ok()?))
    }
}

/// All tables of a profile.
pub(super) struct Tables {
    tables: Vec<Table>,
    indexes: HashMap<(String, Unit), TableIndex>,
    times: Times,
    has_range: bool,
    recording_bytes: usize,
    extent: (u64, u64),
}

impl Tables {
    pub fn new(options: &ReadOptions, recording: &Recording) -> Self {
        let recorded = recording.time_range().unwrap_or_default();
        let start = options.from.map_or(0, Timestamp::nanos).max(recorded.start.cast_unsigned());
        let end = options.to.map_or(u64::MAX, Timestamp::nanos).min(recorded.end.cast_unsigned());
        Self {
            tables: Vec::new(),
            indexes: HashMap::new(),
            times: options.times,
            has_range: options.from.is_some() || options.to.is_some(),
            recording_bytes: recording.raw_chunks().map(<[u8]>::len).sum(),
            extent: (start, end.saturating_sub(start)),
        }
    }

    /// Rounds a table's times from the start, if one chunk shows that the whole recording has far too many samples.
    pub fn expect(&mut self, index: TableIndex, samples: u64, chunk_bytes: usize) {
        let table = &mut self.tables[index];
        let limit = (EXACT_ROWS / table.divisor()) as u64;
        // A small chunk says too little about the others.
        let chunks = if samples > limit / 4 { self.recording_bytes / chunk_bytes } else { 1 };
        let is_too_many = samples.saturating_mul(chunks.max(1) as u64) > limit;
        if is_too_many
            && self.times == Times::Bounded
            && !self.has_range
            && table.level == 0
            && table.claim != Some("leak")
        {
            table.coarsen(1);
        }
    }

    /// The table for samples of `event`, whose period holds for those that follow.
    pub fn open(&mut self, event: Event, claim: Option<&'static str>, is_generic: bool) -> TableIndex {
        let index = *self.indexes.entry((event.name.clone(), event.unit)).or_insert(self.tables.len());
        match self.tables.get_mut(index) {
            Some(table) => table.set_period(event.period),
            None => self.tables.push(Table {
                event,
                claim,
                is_generic,
                is_kept: self.has_range,
                rows: Vec::new(),
                objects: Vec::new(),
                sums: Sums::default(),
                times: self.times,
                extent: self.extent,
                level: 0,
                step: 0,
                closed_until: 0,
                mean_period: MeanPeriod::default(),
                unaccounted: 0,
            }),
        }
        index
    }

    /// Tells that the samples which follow are mostly from `start` on.
    pub fn begin_chunk(&mut self, start: Timestamp) {
        for table in self.tables.iter_mut().filter(|table| table.step > 0) {
            let step = table.bucket(start).start;
            // Files that are joined may cover the same time again, and then all rows stay open.
            if step > table.closed_until {
                table.closed_until = step;
                table.sums.close_before(&table.rows, Timestamp::from_nanos(step));
            }
        }
    }

    pub fn count(&self) -> usize {
        self.tables.len()
    }

    /// Opens a table of a stored profile, which exists even if it gets no samples.
    pub fn declare(&mut self, event: &Event) -> TableIndex {
        let index = self.open(event.clone(), None, false);
        self.tables[index].is_kept = true;
        index
    }

    pub fn merge(&mut self, later: Self, mut import: impl FnMut(&Sample) -> Sample) {
        for mut theirs in later.tables {
            let index = self.open(theirs.event.clone(), theirs.claim, theirs.is_generic);
            let ours = &mut self.tables[index];
            theirs.set_period(None);
            ours.mean_period.add(theirs.mean_period);
            ours.is_kept |= theirs.is_kept;
            if theirs.level > ours.level {
                ours.coarsen(theirs.level);
            }
            let rows = theirs.rows.iter().map(&mut import);
            if theirs.objects.is_empty() {
                ours.append(rows, theirs.level);
            } else {
                rows.zip(theirs.objects).for_each(|(row, ticks)| ours.add_object(row, ticks));
            }
        }
    }

    /// The tables, each under a name of its own.
    pub fn finish(mut self, wanted: Option<&str>, provenance: &mut Provenance) -> Vec<SampleTable> {
        self.tables.retain(|table| table.is_kept || !table.rows.is_empty());
        let mut taken: HashSet<String> = self.tables.iter().map(|table| table.event.name.clone()).collect();
        for table in &mut self.tables {
            if let Some(name) = table.claim.filter(|name| taken.insert((*name).to_owned())) {
                table.event.name = name.to_owned();
            }
        }
        self.tables.retain(|table| wanted.is_none_or(|name| name == table.event.name));
        let mut tables: Vec<_> = self.tables.into_iter().map(|table| table.finish(provenance)).collect();
        taken.clear();
        for SampleTable { event, .. } in &mut tables {
            if !taken.insert(event.name.clone()) {
                event.name = format!("{}-{}", event.name, event.unit.name());
            }
        }
        tables
    }
}

impl Index<TableIndex> for Tables {
    type Output = Table;

    fn index(&self, index: TableIndex) -> &Table {
        &self.tables[index]
    }
}

impl IndexMut<TableIndex> for Tables {
    #[inline]
    fn index_mut(&mut self, index: TableIndex) -> &mut Table {
        &mut self.tables[index]
    }
}
