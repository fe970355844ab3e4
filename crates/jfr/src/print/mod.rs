//! Events and types as text, JSON and XML, in the layout of the JDK's `jfr` tool.

mod declarations;
mod json;
mod printer;
mod text;
mod xml;

use std::collections::BTreeMap;
use std::io::Write;

pub use declarations::declarations;
pub use printer::{Format, Printer};

use crate::pass::{Pass, PassError};
use crate::{Chunk, Damage, Event, Recording, TypeFilter};

/// What to print, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// The format.
    pub format: Format,
    /// The types of event to show.
    pub filter: TypeFilter,
    /// How many frames of each stack to show.
    pub stack_depth: usize,
}

/// Writes a recording's events in the order in which they ended. Returns what was lost from it.
pub fn events(recording: &Recording, options: &Options, out: impl Write) -> Result<Vec<Damage>, PassError> {
    let mut pass = Pass::new(recording)?;
    let (start, end) = match options.format {
        Format::Json => (json::START, json::END),
        Format::Xml => (xml::START, xml::END),
        Format::Text | Format::Exact | Format::JsonLines => ("", ""),
    };
    let mut timeline = Timeline { options, out, marks: Vec::new(), contexts: BTreeMap::new(), separator: "" };
    timeline.out.write_all(start.as_bytes())?;
    // An event may end before the last of the chunk before it, or be its context, so text looks one chunk ahead.
    let mut older: Option<Chunk> = None;
    loop {
        let mut newer = pass.next_chunk();
        if let (Some(newer), Some(older)) = (&mut newer, &older) {
            newer.continue_clock(older.header());
        }
        if let Some(newer) = newer.as_ref().filter(|_| timeline.is_text()) {
            timeline.mark(newer);
        }
        if let Some(older) = &older {
            if !timeline.is_text() {
                timeline.mark(older);
            }
            timeline.print_through(older, newer.as_ref())?;
            pass.damage.extend(older.damage());
        }
        older = newer;
        if older.is_none() {
            timeline.out.write_all(end.as_bytes())?;
            return Ok(pass.damage);
        }
    }
}

/// What happens to an event at a moment. At one moment they happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    OpenContext,
    Print,
    PrintAlone,
    CloseContext,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    time: i64,
    step: Step,
    /// Where the event is in the file: the offset of its chunk, and its own in that.
    place: (usize, usize),
}

struct Timeline<'o, W> {
    options: &'o Options,
    out: W,
    marks: Vec<Mark>,
    /// The lines of each open context, by its thread, start and place.
    contexts: BTreeMap<(u64, i64, (usize, usize)), String>,
    separator: &'static str,
}

impl<W: Write> Timeline<'_, W> {
    fn is_text(&self) -> bool {
        matches!(self.options.format, Format::Text | Format::Exact)
    }

    fn mark(&mut self, chunk: &Chunk) {
        let is_text = self.is_text();
        let types = chunk.metadata().types.iter();
        let roles: Vec<_> = types
            .map(|ty| (self.options.filter.takes(ty), is_text && ty.fields.iter().any(text::is_contextual)))
            .collect();
        for event in chunk.events_of(|ty| roles[ty.index] != (false, false)) {
            let (is_shown, is_context) = roles[event.ty().index];
            // Ticks are finer, but only those of one chunk can be compared.
            let end = if is_text { chunk.header().epoch_nanos(event.end_ticks()) } else { event.end_ticks() };
            let mut mark =
                |time, step| self.marks.push(Mark { time, step, place: (chunk.offset(), event.record.start) });
            if is_shown {
                mark(end, if is_context { Step::PrintAlone } else { Step::Print });
            }
            if let Some(start) = event.start_nanos().filter(|start| is_context && *start <= end) {
                mark(start, Step::OpenContext);
                mark(end, Step::CloseContext);
            }
        }
        self.marks.sort();
    }

    /// Takes every step up to the last of `older`.
    fn print_through<'c>(&mut self, older: &'c Chunk<'c>, newer: Option<&'c Chunk<'c>>) -> Result<(), PassError> {
        let Options { format, stack_depth, .. } = *self.options;
        let mut printers = [older, newer.unwrap_or(older)].map(|chunk| Printer::new(chunk, format, stack_depth));
        let due = self.marks.iter().rposition(|mark| mark.place.0 == older.offset()).map_or(0, |last| last + 1);
        let later = self.marks.split_off(due);
        for mark in std::mem::replace(&mut self.marks, later) {
            let printer = &mut printers[usize::from(mark.place.0 != older.offset())];
            if let Some(event) = printer.chunk.events_from(mark.place.1).next() {
                self.step(mark, &event, printer)?;
            }
        }
        Ok(())
    }

    fn step<'c>(&mut self, mark: Mark, event: &Event<'c>, printer: &mut Printer<'c>) -> Result<(), PassError> {
        let thread = || event.raw(event.ty().position("eventThread")?);
        let key = || Some((thread()?, event.start_nanos()?, mark.place));
        match mark.step {
            Step::OpenContext => self.contexts.extend(key().zip(Some(printer.context(event)?.to_owned()))),
            Step::CloseContext => drop(key().and_then(|key| self.contexts.remove(&key))),
            Step::Print | Step::PrintAlone => {
                let mut context = String::new();
                if let Some(thread) = (mark.step == Step::Print && !self.contexts.is_empty()).then(thread).flatten() {
                    let open = self.contexts.range((thread, i64::MIN, (0, 0))..);
                    context.extend(open.take_while(|(key, _)| key.0 == thread).map(|(_, lines)| lines.as_str()));
                }
                let text = printer.event_in(event, &context)?;
                self.out.write_all(self.separator.as_bytes())?;
                self.out.write_all(text.as_bytes())?;
                self.separator = if self.options.format == Format::Json { ", " } else { "" };
            }
        }
        Ok(())
    }
}
