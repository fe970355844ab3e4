//! Keeping part of a profile.

use regex::Regex;

use crate::profile::Profile;
use crate::samples::Sample;
use crate::symbols::Symbols;
use crate::time::Timestamp;

/// Which samples to keep. The default keeps all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The first moment to keep.
    pub from: Option<Timestamp>,
    /// The first moment to drop.
    pub to: Option<Timestamp>,
    /// If there are any, a sample needs a frame or a thread name that one of them matches.
    pub include: Vec<Regex>,
    /// A sample with a frame or a thread name that one of these matches is dropped.
    pub exclude: Vec<Regex>,
}

impl Filter {
    /// Whether a moment is inside the time range.
    pub fn covers(&self, time: Timestamp) -> bool {
        self.from.is_none_or(|from| time >= from) && self.to.is_none_or(|to| time < to)
    }

    /// Drops the rest of `profile`. Samples that have no time are inside every range.
    pub fn apply(&self, profile: &mut Profile) {
        let included = (!self.include.is_empty()).then(|| Matches::new(&self.include, &profile.symbols));
        let excluded = (!self.exclude.is_empty()).then(|| Matches::new(&self.exclude, &profile.symbols));
        for table in &mut profile.tables {
            table.samples.retain(|sample| {
                sample.time.is_none_or(|time| self.covers(time))
                    && included.as_ref().is_none_or(|matches| matches.sample(sample))
                    && !excluded.as_ref().is_some_and(|matches| matches.sample(sample))
            });
        }
        profile.spans.retain(|span| {
            self.from.is_none_or(|from| span.start.after(span.duration) >= from)
                && self.to.is_none_or(|to| span.start < to)
        });
        for counter in &mut profile.counters {
            counter.points.retain(|(time, _)| self.covers(*time));
        }
        let provenance = &mut profile.provenance;
        provenance.start = provenance.start.map(|start| self.from.map_or(start, |from| from.max(start)));
        provenance.end = provenance.end.map(|end| self.to.map_or(end, |to| to.min(end)));
    }
}

/// For each stack and thread, whether any pattern matches it.
struct Matches {
    stacks: Vec<bool>,
    threads: Vec<bool>,
}

impl Matches {
    fn new(patterns: &[Regex], symbols: &Symbols) -> Self {
        let matches = |name| patterns.iter().any(|pattern| pattern.is_match(&symbols[name]));
        let functions: Vec<bool> = symbols.functions.iter().map(|(_, function)| matches(function.name)).collect();
        Self {
            stacks: symbols
                .fold_stacks(|parent, frame| parent == Some(true) || functions[symbols[frame].function.index()]),
            threads: symbols.threads.iter().map(|(_, thread)| thread.name.is_some_and(matches)).collect(),
        }
    }

    fn sample(&self, sample: &Sample) -> bool {
        sample.stack.is_some_and(|id| self.stacks[id.index()])
            || sample.thread.is_some_and(|id| self.threads[id.index()])
    }
}
