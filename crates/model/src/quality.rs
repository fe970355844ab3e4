//! How many of a table's stacks reached their root.

use std::collections::BTreeMap;

use crate::names;
use crate::samples::{SampleTable, Unit, Weight};
use crate::symbols::Symbols;

/// A table's samples, counted by how their stacks ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quality {
    /// All samples.
    pub samples: u64,
    /// Those whose stack is marked incomplete or is missing, by reason, most first.
    pub incomplete: Vec<(String, u64)>,
}

impl Quality {
    /// Counts the samples of `table`.
    pub fn new(symbols: &Symbols, table: &SampleTable) -> Self {
        // A row's count has 32 bits and its weight 64, so the weight is the better count where it is one.
        let weight = if table.event.unit == Unit::Samples { Weight::Event } else { Weight::Samples };
        let reasons: Vec<_> = symbols.frames.iter().map(|(id, _)| symbols.incomplete_reason(id)).collect();
        // In imported text the marker may follow a thread's name.
        let markers = symbols.fold_stacks(|parent, frame| parent.flatten().or(reasons[frame.index()].and(Some(frame))));
        let no_stack = names::NO_STACK[names::INCOMPLETE_PREFIX.len()..].trim_end_matches(']');
        let mut counts = BTreeMap::<&str, u64>::new();
        for sample in &table.samples {
            let reason = match sample.stack {
                Some(stack) => markers[stack.index()].and_then(|frame| reasons[frame.index()]),
                None => Some(no_stack),
            };
            if let Some(reason) = reason {
                let count = counts.entry(reason).or_default();
                *count = count.saturating_add(weight.of(sample));
            }
        }
        let mut incomplete: Vec<_> = counts.into_iter().map(|(reason, count)| (reason.to_owned(), count)).collect();
        incomplete.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Self { samples: table.total(weight), incomplete }
    }

    /// The samples that are not incomplete.
    pub fn whole(&self) -> u64 {
        self.incomplete.iter().fold(self.samples, |rest, (_, count)| rest.saturating_sub(*count))
    }
}
