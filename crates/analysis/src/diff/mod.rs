//! What changed between two runs, and whether it is more than noise.

mod basis;
mod changes;
mod inlining;
mod methods;
mod noise;
mod normalise;
mod run;
#[cfg(test)]
mod tests;

use jlume_model::{Event, Profile, Sample, SampleTable, StackId, Unit};
use serde::Serialize;

use crate::Ownership;
pub use basis::Basis;
use normalise::Normaliser;
use run::Run;

/// One side of a diff.
pub type Side<'a> = (&'a Profile, &'a SampleTable);

/// Why two runs cannot be compared.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DiffError {
    /// A run has nothing to compare.
    #[error("the {0} profile has no samples to compare")]
    Empty(&'static str),
    /// The weights mean different things.
    #[error("the first profile counts {} and the second {}; choose one event with -e", .0.name(), .1.name())]
    Units(Unit, Unit),
    /// The basis that was asked for needs what a run lacks.
    #[error("these profiles do not both give their {0}; compare them with --by share")]
    Basis(&'static str),
}

/// Which of a method's weights a [`Change`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Measure {
    /// The samples in which it is the innermost frame.
    #[serde(rename = "self")]
    Own,
    /// The samples in which it is any frame.
    #[serde(rename = "total")]
    Total,
}

/// One method in both runs. The figures are in percent of the first run's total.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// Its normalised name.
    pub method: String,
    /// Which of its weights is compared.
    pub measure: Measure,
    /// That weight in the first run.
    pub before: f64,
    /// That weight in the second.
    pub after: f64,
    /// The second less the first.
    pub change: f64,
    /// How large a change must be to be significant.
    pub noise: f64,
    /// Whether it is larger.
    pub significant: bool,
    /// The caller that most of the change is below: the nearest application method, or else the direct caller.
    pub caller: Option<String>,
}

/// Two runs compared.
#[derive(Debug)]
pub struct Diff {
    /// The normalised stacks, with one frame for each name. Its two tables are the runs as they were sampled, and
    /// have one row for each stack of either run, in the same order.
    pub profile: Profile,
    /// The owners of the methods in `profile`.
    pub ownership: Ownership,
    /// What is taken to be equal in the two runs.
    pub basis: Basis,
    /// What the first run's weights are multiplied by to match the second's.
    pub scale: f64,
    /// The second run's weight per second over the first's, where both are known.
    pub rate_ratio: Option<f64>,
    /// The changes, significant and large ones first. A method is left out if a callee's change says the same.
    pub changes: Vec<Change>,
    /// Every method that changed significantly, callers included, by falling growth.
    pub changed: Vec<Change>,
}

impl Diff {
    /// Compares two runs. Without a `basis`, the one that explains them with the least change is used. `app` is as
    /// for [`Ownership::infer`].
    pub fn new(before: Side, after: Side, basis: Option<Basis>, app: &[String]) -> Result<Self, DiffError> {
        let mut profile = Profile { provenance: after.0.provenance.clone(), ..Profile::default() };
        let runs = [before, after].map(|side| Run::new(side, Normaliser::new(&side.0.symbols, &mut profile.symbols)));
        for (run, which) in runs.iter().zip(["first", "second"]) {
            if run.total.weight == 0.0 {
                return Err(DiffError::Empty(which));
            }
        }
        let scales = basis::Scales::new(before, after, &runs)?;
        let (basis, scale) = scales.choose(basis, &profile.symbols, &runs)?;
        profile.tables = tables(&runs, [&before.1.event, &after.1.event], profile.symbols.stacks.len());
        profile.provenance.notes = notes([before, after], &runs);
        [before, after].iter().flat_map(|side| &side.0.provenance.notes).for_each(|note| profile.provenance.note(note));
        let ownership = Ownership::infer(&profile, app);
        let (changes, changed) = changes::find(&profile, &ownership, &runs, basis, scale);
        Ok(Self { profile, ownership, basis, scale, rate_ratio: scales.rate_ratio(), changes, changed })
    }

    /// The first method in [`Self::changes`], or failing that any, that grew significantly by more than `percent`.
    pub fn growth_above(&self, percent: f64) -> Option<&Change> {
        self.changes.iter().chain(&self.changed).find(|row| row.significant && row.change > percent)
    }

    /// A method that seems to have grown by more than `percent`, though the samples cannot tell that from noise.
    pub fn doubt_above(&self, percent: f64) -> Option<&Change> {
        self.changes.iter().find(|row| !row.significant && row.change > percent)
    }
}

fn tables(runs: &[Run; 2], events: [&Event; 2], stacks: usize) -> Vec<SampleTable> {
    let mut weights = vec![[0u64; 2]; stacks];
    for (side, run) in runs.iter().enumerate() {
        for row in &run.rows {
            let sum = &mut weights[row.stack.index()][side];
            *sum = sum.saturating_add(row.weight);
        }
    }
    let table = |side: usize| {
        let used = weights.iter().enumerate().filter(|(_, pair)| **pair != [0, 0]);
        let samples = used.map(|(index, pair)| Sample::new(Some(StackId::from_index(index)), pair[side]));
        SampleTable { event: events[side].clone(), samples: samples.collect() }
    };
    vec![table(0), table(1)]
}

/// What limits the comparison.
fn notes(sides: [Side; 2], runs: &[Run; 2]) -> Vec<String> {
    let mut notes = Vec::new();
    for (((profile, table), run), which) in sides.into_iter().zip(runs).zip(["first", "second"]) {
        let lost: f64 = profile.provenance.losses.iter().map(|loss| loss.samples as f64).sum();
        if lost > 0.01 * table.total(jlume_model::Weight::Samples) as f64 {
            notes.push(format!("The {which} run lost {lost} samples, so its weights are too low."));
        }
        if let Some(quantum) = run.quantum {
            notes.push(format!(
                "The {which} run's numbers are not sample counts; a sample is taken to weigh {quantum}."
            ));
        }
    }
    if let [Some(before), Some(after)] = sides.map(|(profile, _)| profile.provenance.sampler.as_ref())
        && before != after
    {
        notes.push(format!("The samplers differ ({before}, {after}), and so may the frames that they see."));
    }
    notes
}
