//! What is taken to be equal in the two runs.

use hashbrown::HashMap;
use jlume_model::{Event, Symbols, Unit};
use serde::Serialize;

use super::noise::{Pair, Sum};
use super::run::Run;
use super::{DiffError, Side};
use crate::figures::seconds;

/// What is taken to be equal in the two runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// A second of each: right for a service under the same load.
    Second,
    /// The sum of all samples: right where the load or the machine differs.
    Share,
    /// The whole run: right for a job that does the same work to its end.
    Run,
}

/// A method that changed adds this to a basis's misfit, however large the change, so that one cannot outvote the rest.
const CHANGED: f64 = 9.0;
/// Methods with less of the weight have no vote.
const VOTING_SHARE: f64 = 0.002;

/// For each basis, what the first run's weights are multiplied by.
pub struct Scales {
    second: Option<f64>,
    share: f64,
    run: Option<f64>,
}

impl Scales {
    pub fn new(before: Side, after: Side, runs: &[Run; 2]) -> Result<Self, DiffError> {
        let (first, second) = (&before.1.event, &after.1.event);
        let is_vague = |event: &Event| matches!(event.unit, Unit::Samples | Unit::Billionths) && event.period.is_none();
        let run = match (seconds(first), seconds(second)) {
            (Some(first), Some(second)) => Some(first / second),
            _ if first.unit == second.unit => Some(1.0),
            _ if is_vague(first) || is_vague(second) => None,
            _ => return Err(DiffError::Units(first.unit, second.unit)),
        };
        let duration = |side: Side| side.0.provenance.duration().filter(|duration| !duration.is_zero());
        let longer = duration(after).zip(duration(before)).map(|(after, before)| after.div_duration_f64(before));
        let second = run.zip(longer).map(|(run, longer)| run * longer);
        Ok(Self { second, share: runs[1].total.weight / runs[0].total.weight, run })
    }

    pub fn rate_ratio(&self) -> Option<f64> {
        self.second.map(|second| self.share / second)
    }

    /// The basis that was asked for, or else the one under which the fewest methods changed.
    pub fn choose(&self, asked: Option<Basis>, symbols: &Symbols, runs: &[Run; 2]) -> Result<(Basis, f64), DiffError> {
        match asked {
            Some(Basis::Second) => Ok((Basis::Second, self.second.ok_or(DiffError::Basis("duration and unit"))?)),
            Some(Basis::Run) => Ok((Basis::Run, self.run.ok_or(DiffError::Basis("unit"))?)),
            Some(Basis::Share) => Ok((Basis::Share, self.share)),
            None => Ok(self.best_fit(symbols, runs)),
        }
    }

    fn best_fit(&self, symbols: &Symbols, runs: &[Run; 2]) -> (Basis, f64) {
        let voters = voters(symbols, runs);
        let misfit = |scale: f64| -> f64 {
            let pairs = voters.iter().map(|[before, after]| Pair::new([before, after], runs, Basis::Run, scale));
            pairs.map(|pair| pair.score().powi(2).min(CHANGED)).sum()
        };
        // Equal totals fit a method that is nearly all of both runs by construction, which is no evidence for them.
        let largest = voters.iter().map(|[before, _]| before.weight / runs[0].total.weight).fold(0.0, f64::max);
        let head_start = (CHANGED + 1.0) * largest * largest;
        let mut best = (Basis::Share, self.share, misfit(self.share));
        if let Some(scale) = self.second.filter(|scale| misfit(*scale) <= best.2 + head_start) {
            best = (Basis::Second, scale, misfit(scale));
        }
        match self.run.filter(|scale| misfit(*scale) + CHANGED / 2.0 < best.2) {
            Some(scale) => (Basis::Run, scale),
            None => (best.0, best.1),
        }
    }
}

/// The self weights of the methods that are large enough to tell a scale.
fn voters(symbols: &Symbols, runs: &[Run; 2]) -> Vec<[Sum; 2]> {
    let mut sums: HashMap<_, [Sum; 2]> = HashMap::new();
    for (side, run) in runs.iter().enumerate() {
        run.rows.iter().for_each(|row| sums.entry(symbols[row.stack].frame).or_default()[side].add(row));
    }
    let is_large = |sums: &[Sum; 2]| (0..2).all(|side| sums[side].weight >= VOTING_SHARE * runs[side].total.weight);
    sums.into_values().filter(is_large).collect()
}
