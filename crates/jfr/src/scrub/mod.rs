//! Rewrites a recording without its secrets, or without chosen events.
//!
//! The new file is made of nothing but the events that stay, the constants that they need, and the metadata. So what
//! goes leaves no bytes behind, and neither does anything that could not be decoded.

mod constants;
mod secrets;

use std::collections::BTreeMap;
use std::io::Write;

use hashbrown::HashMap;

use self::constants::Constants;
use self::secrets::Secret;
use crate::encode::Output;
use crate::pass::{Pass, PassError};
use crate::summary::undeclared;
use crate::{Chunk, Damage, Event, Header, Kind, Patterns, Record, Recording, Type};

/// What a [`Filter`] looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The name of an event's type.
    Events,
    /// The categories of its type.
    Categories,
    /// The Java name of its `eventThread`. An event without one never matches.
    Threads,
}

/// A test that an event must pass to stay.
#[derive(Clone, Debug)]
pub struct Filter {
    /// What it looks at.
    pub subject: Subject,
    /// What it looks for.
    pub patterns: Patterns,
    /// Whether the events that match stay, and not the others.
    pub include: bool,
}

impl Filter {
    /// Whether an event type matches, unless the filter is one of threads.
    fn matches_type(&self, ty: &Type) -> Option<bool> {
        match self.subject {
            Subject::Events => Some(self.patterns.matches_name(ty)),
            Subject::Categories => Some(self.patterns.matches_category(ty)),
            Subject::Threads => None,
        }
    }
}

/// What to remove. The default removes the secrets and nothing else.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// An event stays if it passes all of these.
    pub filters: Vec<Filter>,
    /// Whether environment variables, system properties and command lines stay.
    pub keep_secrets: bool,
}

/// What became of the events of one type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// How many there were.
    pub total: u64,
    /// How many went.
    pub removed: u64,
    /// How many stayed without their secret fields.
    pub redacted: u64,
}

/// What scrubbing did.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// By the name of each type that had events.
    pub types: BTreeMap<String, Outcome>,
    /// The filters of events or categories that matched no type at all, which is likely a slip.
    pub unmatched: Vec<Filter>,
    /// What was unreadable, and is thus not in the new file.
    pub damage: Vec<Damage>,
}

/// Writes the uncompressed recording in `bytes` without environment variables, system properties and the values on
/// any command line. Every chunk that it writes is whole, also if the one that it came from was cut or unfinished.
pub fn remove_secrets(bytes: &[u8], out: impl Write) -> Result<Report, PassError> {
    scrub(&Recording::open(bytes)?, &Options::default(), out)
}

/// Whether [`remove_secrets`] removes the events of a type, or some of their fields.
pub fn may_hold_secrets(ty: &Type) -> bool {
    secrets::of(ty).is_some()
}

/// Writes a recording without what `options` removes.
pub fn scrub(recording: &Recording, options: &Options, mut out: impl Write) -> Result<Report, PassError> {
    let mut report = Report { unmatched: options.filters.clone(), ..Report::default() };
    let mut pass = Pass::new(recording)?;
    let mut metadata = Vec::new();
    while let Some(chunk) = pass.next_chunk() {
        let event_types = chunk.metadata().types.iter().filter(|ty| ty.is_event());
        report.unmatched.retain(|filter| event_types.clone().all(|ty| filter.matches_type(ty) == Some(false)));
        // An unfinished chunk that has no metadata is read with that of the chunk before it.
        if let Some(record) = chunk.metadata_record() {
            metadata = chunk.bytes()[record.range()].to_vec();
        }
        let mut rewriter = Rewriter::new(&chunk, options);
        rewriter.events(&mut report.types);
        rewriter.finish(&metadata, &mut out)?;
        pass.damage.extend(chunk.damage());
    }
    Ok(Report { damage: pass.damage, ..report })
}

/// What happens to the events of one type in a chunk.
struct Plan {
    is_wanted: bool,
    secret_fields: &'static [&'static str],
    outcome: Outcome,
}

struct Rewriter<'c> {
    chunk: &'c Chunk<'c>,
    plans: Vec<Plan>,
    thread_filters: Vec<&'c Filter>,
    /// Whether each thread passes them, by its offset.
    threads: HashMap<Option<usize>, bool>,
    constants: Constants<'c>,
    /// The new chunk, after its header.
    body: Output,
}

impl<'c> Rewriter<'c> {
    fn new(chunk: &'c Chunk<'c>, options: &'c Options) -> Self {
        let plan = |ty: &Type| {
            let secret = secrets::of(ty).filter(|_| !options.keep_secrets);
            let passes = |filter: &Filter| filter.matches_type(ty).is_none_or(|matches| matches == filter.include);
            Plan {
                is_wanted: ty.is_event() && secret != Some(Secret::Event) && options.filters.iter().all(passes),
                secret_fields: if let Some(Secret::Fields(names)) = secret { names } else { &[] },
                outcome: Outcome::default(),
            }
        };
        Self {
            chunk,
            plans: chunk.metadata().types.iter().map(plan).collect(),
            thread_filters: options.filters.iter().filter(|filter| filter.subject == Subject::Threads).collect(),
            threads: HashMap::new(),
            constants: Constants::new(chunk),
            body: Output::default(),
        }
    }

    fn events(&mut self, outcomes: &mut BTreeMap<String, Outcome>) {
        let mut add = |name: String, outcome: Outcome| {
            let sum = outcomes.entry(name).or_default();
            sum.total += outcome.total;
            sum.removed += outcome.removed;
            sum.redacted += outcome.redacted;
        };
        for record in self.chunk.records().filter(|record| record.type_id > Record::CHECKPOINT) {
            let Some(event) = self.chunk.event(record) else {
                add(undeclared(record.type_id), Outcome { total: 1, removed: 1, redacted: 0 });
                continue;
            };
            let &Plan { is_wanted, secret_fields, .. } = &self.plans[event.ty().index];
            let stays = is_wanted && self.thread_passes(&event);
            let redacted = self.constants.all_or_none(|constants| match stays {
                false => None,
                true if secret_fields.is_empty() || secrets::is_default_flag(&event) => {
                    copy(&event, constants, &mut self.body)
                }
                true => redact(&event, secret_fields, constants, &mut self.body),
            });
            let outcome = &mut self.plans[event.ty().index].outcome;
            outcome.total += 1;
            outcome.removed += u64::from(redacted.is_none());
            outcome.redacted += u64::from(redacted == Some(true));
        }
        for (ty, plan) in self.chunk.metadata().types.iter().zip(&self.plans).filter(|(_, plan)| plan.outcome.total > 0)
        {
            add(ty.name.to_string(), plan.outcome);
        }
    }

    fn thread_passes(&mut self, event: &Event) -> bool {
        if self.thread_filters.is_empty() {
            return true;
        }
        let thread = event.get("eventThread");
        *self.threads.entry(thread.as_object().map(|thread| thread.offset())).or_insert_with(|| {
            let name = thread.get("javaName");
            let matches = |filter: &Filter| name.as_str().is_some_and(|name| filter.patterns.matches(name));
            self.thread_filters.iter().all(|filter| matches(filter) == filter.include)
        })
    }

    fn finish(mut self, metadata: &[u8], out: &mut impl Write) -> std::io::Result<()> {
        let mut header = Header { generation: 0, ..*self.chunk.header() };
        header.checkpoint_offset = (Header::SIZE + self.body.bytes.len()) as u64;
        self.constants.write(&mut self.body);
        header.metadata_offset = (Header::SIZE + self.body.bytes.len()) as u64;
        header.size = header.metadata_offset + metadata.len() as u64;
        [&header.to_bytes()[..], &self.body.bytes, metadata].iter().try_for_each(|part| out.write_all(part))
    }
}

/// Writes an event as it is, unless it is damaged. Like [`redact`] it returns whether anything changed.
fn copy(event: &Event, constants: &mut Constants, out: &mut Output) -> Option<bool> {
    let mut input = event.input;
    event.ty().fields.iter().try_for_each(|field| constants.keep_field(&mut input, field, 0))?;
    out.raw(&event.chunk.bytes()[event.record.range()]);
    Some(false)
}

/// Writes an event without the values of some fields, unless it is damaged or one of them is not a string.
fn redact(event: &Event, secret_fields: &[&str], constants: &mut Constants, out: &mut Output) -> Option<bool> {
    let (mut fields, mut input, mut is_changed) = (Output::default(), event.input, false);
    for field in &event.ty().fields {
        let start = input.position;
        if !secret_fields.contains(&&*field.name) {
            constants.keep_field(&mut input, field, 0)?;
            fields.raw(&event.chunk.bytes()[start..input.position]);
            continue;
        }
        if field.kind != Kind::String || field.is_array || field.is_pooled {
            return None;
        }
        let value = event.chunk.read_field(&mut input, field, 0)?;
        let kept = value.as_str().and_then(|text| match &*field.name {
            secrets::PROGRAM => text.split(char::is_whitespace).next(),
            _ => text.is_empty().then_some(text),
        });
        is_changed |= kept != value.as_str();
        fields.string(kept);
    }
    out.record(event.record.type_id, |out| _ = out.raw(&fields.bytes));
    Some(is_changed)
}
