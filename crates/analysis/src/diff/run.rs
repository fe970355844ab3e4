//! One run's samples, on the shared stacks.

use jlume_model::{DetailId, SampleTable, StackId, ThreadState, Timestamp, Unit};

use super::Side;
use super::noise::{BLOCKS, Sum};
use super::normalise::Normaliser;

pub struct Row {
    pub stack: StackId,
    pub weight: u64,
    /// What the row adds to the variance of a sum: the squares of the weights of its samples.
    pub variance: f64,
    /// Which slice of the run's time it is from.
    pub block: usize,
}

pub struct Run {
    /// In the order of their stacks.
    pub rows: Vec<Row>,
    pub total: Sum,
    /// Whether the blocks are known.
    pub is_timed: bool,
    /// The weight of one sample, where that had to be guessed.
    pub quantum: Option<u64>,
}

impl Run {
    /// Threads that wait for work are left out: more of them is no regression.
    pub fn new((profile, table): Side, mut normaliser: Normaliser) -> Self {
        let is_idle = |detail: DetailId| profile.symbols[detail].state == Some(ThreadState::Idle);
        let samples = || table.samples.iter().filter(|sample| !sample.detail.is_some_and(is_idle));
        let times = || samples().filter_map(|sample| sample.time);
        let extent = times().min().zip(times().max()).filter(|(first, last)| first < last);
        let extent = extent.filter(|_| samples().all(|sample| sample.time.is_some()));
        let block = |time: Timestamp, (first, last): (Timestamp, Timestamp)| {
            ((time.since(first).div_duration_f64(last.since(first)) * BLOCKS as f64) as usize).min(BLOCKS - 1)
        };
        let quantum = quantum(table);
        let rows = samples().map(|sample| {
            let weight = sample.weight as f64;
            let each = quantum.map_or(weight / f64::from(sample.count.max(1)), |quantum| quantum as f64);
            Row {
                stack: normaliser.stack(sample.stack),
                weight: sample.weight,
                variance: weight * each,
                block: sample.time.zip(extent).map_or(0, |(time, extent)| block(time, extent)),
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable_by_key(|row| (row.stack, row.block));
        rows.dedup_by(|row, kept| {
            let is_same = (row.stack, row.block) == (kept.stack, kept.block);
            if is_same {
                kept.weight = kept.weight.saturating_add(row.weight);
                kept.variance += row.variance;
            }
            is_same
        });
        let mut total = Sum::default();
        rows.iter().for_each(|row| total.add(row));
        Self { rows, total, is_timed: extent.is_some(), quantum }
    }

    /// Each stack with its rows.
    pub fn stacks(&self) -> impl Iterator<Item = (StackId, &[Row])> {
        self.rows.chunk_by(|a, b| a.stack == b.stack).map(|rows| (rows[0].stack, rows))
    }
}

/// Collapsed text does not say what its numbers are. Many stacks of a real profile were sampled only once, so where
/// the lightest quarter are still heavy, the numbers are bytes or nanoseconds, and those stacks show one sample.
fn quantum(table: &SampleTable) -> Option<u64> {
    let is_bare = table.event.unit == Unit::Samples && table.event.period.is_none();
    if !is_bare || table.samples.len() < 20 {
        return None;
    }
    let mut weights: Vec<_> = table.samples.iter().map(|sample| sample.weight).collect();
    let (_, quartile, _) = weights.select_nth_unstable(table.samples.len() / 4);
    (*quartile >= 10_000).then_some(*quartile)
}
