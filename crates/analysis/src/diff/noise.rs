//! How far two runs of one program differ by chance.
//!
//! The variance of a method's weight is that of counting independent samples, multiplied by as much as either run
//! exceeds it from one slice of its time to the next, as work that comes in bursts does. No run shows how the next one
//! will be compiled and laid out, so a fixed allowance for that is added.

use super::Basis;
use super::run::{Row, Run};

/// The slices that a run's time is cut into.
pub const BLOCKS: usize = 32;
/// The largest steps between slices are changes of phase and no noise. This many are left out.
const TRIMMED: usize = 3;
/// The mean of the smallest 28 of 31 squared normal variables of variance 1.
const TRIMMED_MEAN: f64 = 0.66;
/// A dispersion that independent samples seldom show.
const BURSTY: f64 = 2.0;
/// The square of how much wider Student's t is than the normal distribution, for these slices and critical scores.
const UNCERTAINTY: f64 = 1.4;
/// The standard deviation between two runs of one program, as a part of a method's weight.
pub const BETWEEN_RUNS: f64 = 0.05;
/// And as a part of the whole, for what the machine does to either run.
const BACKGROUND: f64 = 0.003;
/// The score from which a change that is not significant is still traced to its cause.
pub const SUGGESTIVE: f64 = 2.0;
/// The chance that two runs of one program have any significant change at all.
const FALSE_ALARMS: f64 = 0.01;

#[derive(Clone, Default)]
pub struct Sum {
    pub weight: f64,
    variance: f64,
    blocks: [f32; BLOCKS],
}

impl Sum {
    #[inline]
    pub fn add(&mut self, row: &Row) {
        self.weight += row.weight as f64;
        self.variance += row.variance;
        self.blocks[row.block] += row.weight as f32;
    }

    /// The variance of this part of `run` less `share` of the whole run, if its samples are independent.
    fn counting_variance(&self, run: &Run, share: f64) -> f64 {
        (1.0 - share).powi(2) * self.variance + share.powi(2) * (run.total.variance - self.variance)
    }

    /// How many times that variance the run's slices show, and at least 1.
    fn dispersion(&self, run: &Run, share: f64) -> f64 {
        let counting = self.counting_variance(run, share);
        if !run.is_timed || counting <= 0.0 {
            return 1.0;
        }
        let level = |block: usize| f64::from(self.blocks[block]) - share * f64::from(run.total.blocks[block]);
        let mut steps: [f64; BLOCKS - 1] = std::array::from_fn(|block| (level(block + 1) - level(block)).powi(2));
        steps.sort_unstable_by(f64::total_cmp);
        let kept = &steps[..steps.len() - TRIMMED];
        let of_one_block = kept.iter().sum::<f64>() / kept.len() as f64 / TRIMMED_MEAN / 2.0;
        // An estimate from so few slices is itself uncertain, which only matters once it shows more than counting does.
        let dispersion = of_one_block * BLOCKS as f64 / counting;
        (dispersion * if dispersion > BURSTY { UNCERTAINTY } else { 1.0 }).max(1.0)
    }
}

/// A weight in both runs, on the second run's scale.
#[derive(Clone, Copy)]
pub struct Pair {
    pub before: f64,
    pub after: f64,
    /// The standard deviation of their difference.
    pub deviation: f64,
}

impl Pair {
    pub fn new(sums: [&Sum; 2], runs: &[Run; 2], basis: Basis, scale: f64) -> Self {
        let (before, after) = (sums[0].weight * scale, sums[1].weight);
        // Where the totals are made equal, a method that is most of both cannot move far.
        let share = |side: usize| if basis == Basis::Share { sums[side].weight / runs[side].total.weight } else { 0.0 };
        let variance = |side: usize| sums[side].counting_variance(&runs[side], share(side));
        let dispersion = |side: usize| sums[side].dispersion(&runs[side], share(side));
        let sampled = variance(0) * scale * scale + variance(1);
        // A run with few samples that has none of a method says little, though its own counts show no variance.
        let sample_weights =
            runs[0].total.variance / runs[0].total.weight * scale + runs[1].total.variance / runs[1].total.weight;
        let pooled = (sums[0].weight + sums[1].weight) / (1.0 / scale + 1.0);
        let free = 1.0 - (share(0) + share(1)) / 2.0;
        let if_equal = pooled * sample_weights * free;
        let between_runs = (BETWEEN_RUNS * before.min(after) * free).hypot(BACKGROUND * runs[0].total.weight * scale);
        Self {
            before,
            after,
            deviation: (sampled.max(if_equal) * dispersion(0).max(dispersion(1)) + between_runs.powi(2)).sqrt(),
        }
    }

    pub fn change(self) -> f64 {
        self.after - self.before
    }

    /// The size of the change in standard deviations.
    pub fn score(self) -> f64 {
        if self.deviation > 0.0 { self.change().abs() / self.deviation } else { 0.0 }
    }
}

/// The score that one of `tests` normal variables exceeds only with the chance [`FALSE_ALARMS`] (Bonferroni).
pub fn critical_score(tests: usize) -> f64 {
    // Both tails beyond z hold a little less than 2 φ(z) / z.
    let odds = 2.0 * tests.max(1) as f64 / FALSE_ALARMS / std::f64::consts::TAU.sqrt();
    (0..8).fold(3.0, |score, _| (2.0 * (odds / score).ln()).sqrt())
}
