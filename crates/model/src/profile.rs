//! A whole profile: samples, what happened beside them, and where it came from.

use std::time::Duration;

use crate::intern::StringId;
use crate::samples::{Event, SampleTable, Unit, Weight};
use crate::symbols::{Symbols, ThreadId};
use crate::time::Timestamp;

/// Samples of any number of events over shared symbols.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// What the samples and spans refer to.
    pub symbols: Symbols,
    /// One table for each event name. Weights of different tables are never added up.
    pub tables: Vec<SampleTable>,
    /// Things that took time.
    pub spans: Vec<Span>,
    /// Values over time.
    pub counters: Vec<Counter>,
    /// Where it came from, and what it lacks.
    pub provenance: Provenance,
}

/// What a [`Span`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SpanKind {
    /// The collector had the application stopped.
    GcPause,
    /// The JVM had the application stopped for an operation.
    Safepoint,
    /// The cgroup's CPU quota had the process stopped.
    Throttling,
    /// An event that the application defined.
    Custom,
}

/// Something with a start and a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// What it is.
    pub kind: SpanKind,
    /// The pause, operation or custom event's name.
    pub name: StringId,
    /// Its cause, or a custom event's fields as text.
    pub description: Option<StringId>,
    /// The thread it happened on, if it concerns only one.
    pub thread: Option<ThreadId>,
    /// When it began.
    pub start: Timestamp,
    /// How long it took.
    pub duration: Duration,
}

/// One measured value over time.
#[derive(Clone, Debug, PartialEq)]
pub struct Counter {
    /// What is measured, such as `heap.used`.
    pub name: String,
    /// The unit of the values.
    pub unit: Unit,
    /// The readings.
    pub points: Vec<(Timestamp, f64)>,
}

/// Samples that were taken or due, and are not in the profile.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Loss {
    /// Why, as a phrase: `ring buffer full`.
    pub reason: String,
    /// How many.
    pub samples: u64,
}

/// Where a profile came from, and what it lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    /// The main class, jar or executable. Never its arguments, which may be secret.
    pub target: Option<String>,
    /// The target's process id.
    pub pid: Option<u32>,
    /// The machine's name.
    pub host: Option<String>,
    /// The JVM's name and version.
    pub runtime: Option<String>,
    /// What took the samples.
    pub sampler: Option<String>,
    /// When recording began.
    pub start: Option<Timestamp>,
    /// When it ended.
    pub end: Option<Timestamp>,
    /// Samples that are missing, by reason.
    pub losses: Vec<Loss>,
    /// Blind spots, each one sentence that says what is missing and how to get it.
    pub notes: Vec<String>,
}

impl Provenance {
    /// The time from start to end.
    pub fn duration(&self) -> Option<Duration> {
        Some(self.end?.since(self.start?))
    }

    /// Counts lost samples.
    pub fn lose(&mut self, reason: &str, samples: u64) {
        match self.losses.iter_mut().find(|loss| loss.reason == reason) {
            Some(loss) => loss.samples = loss.samples.saturating_add(samples),
            None if samples > 0 => self.losses.push(Loss { reason: reason.to_owned(), samples }),
            None => {}
        }
    }

    /// Records a blind spot, once.
    pub fn note(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        if !self.notes.contains(&sentence) {
            self.notes.push(sentence);
        }
    }
}

impl Profile {
    /// The table of the event with this name.
    pub fn table(&self, name: &str) -> Option<&SampleTable> {
        self.tables.iter().find(|table| table.event.name == name)
    }

    /// The table with this event's name, which is added if there is none.
    pub fn table_mut(&mut self, event: &Event) -> &mut SampleTable {
        let index = self.tables.iter().position(|table| table.event.name == event.name).unwrap_or_else(|| {
            self.tables.push(SampleTable { event: event.clone(), samples: Vec::new() });
            self.tables.len() - 1
        });
        &mut self.tables[index]
    }

    /// The table to show when the user names none: `cpu` if it has samples, or a native image's `execution`,
    /// otherwise the one with the most.
    pub fn main_table(&self) -> Option<&SampleTable> {
        let cpu =
            ["cpu", "execution"].iter().filter_map(|name| self.table(name)).find(|table| !table.samples.is_empty());
        cpu.or_else(|| self.tables.iter().rev().max_by_key(|table| table.total(Weight::Samples)))
    }

    /// The counter with this name, which is added if there is none.
    pub fn counter_mut(&mut self, name: &str, unit: Unit) -> &mut Counter {
        let index = self.counters.iter().position(|counter| counter.name == name).unwrap_or_else(|| {
            self.counters.push(Counter { name: name.to_owned(), unit, points: Vec::new() });
            self.counters.len() - 1
        });
        &mut self.counters[index]
    }

    /// Drops what was recorded, once it has been stored, so that a long recording has bounded memory. Stack ids end
    /// here; all other ids stay valid.
    pub fn clear_recorded(&mut self) {
        self.tables.iter_mut().for_each(|table| table.samples.clear());
        self.symbols.stacks.clear();
        self.spans.clear();
        self.counters.clear();
        self.provenance.losses.clear();
        self.provenance.start = self.provenance.end;
    }
}
