//! The viewer: one offline page that holds a profile and the program that shows it.
//!
//! The data is a JSON header followed by integer columns, deflated and embedded as its length and its text.
//! `viewer/src/data/` reads it. A page carries its own reader, so the layout has no version.

mod base91;
mod columns;
mod samples;
mod stacks;
mod texts;

use std::io::{self, Write};

use jlume_analysis::{Diff, Ownership, findings};
use jlume_model::{Profile, Provenance, Timestamp, names};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::{Caption, WriteOptions};
use columns::{Column, Columns};
use samples::Clock;
use stacks::Stacks;
use texts::Texts;

/// The page, built from `viewer/`.
const PAGE: &str = include_str!("page.html");
/// What stands for the data in [`PAGE`].
const PLACEHOLDER: &str = "@PROFILE@";

/// Writes the page with every event of `profile`, and its findings.
pub(crate) fn write(profile: &Profile, options: &WriteOptions, out: impl Write) -> io::Result<()> {
    let ownership = Ownership::infer(profile, &options.app);
    let event = options.table(profile).or(profile.main_table()).map(|table| &table.event.name);
    let group = options.labels.threads.then_some("thread");
    let conclusions = || json!({ "findings": findings(profile, &ownership), "event": event, "group": group });
    write_page(profile, &ownership, conclusions, out)
}

/// Writes the page that compares two runs.
pub(crate) fn write_diff(diff: &Diff, caption: &Caption, out: impl Write) -> io::Result<()> {
    let changed: Vec<_> = diff.changed.iter().map(|row| &row.method).collect();
    let Caption { title, summary } = caption;
    let diff_json = json!({
        "title": title, "summary": summary, "scale": diff.scale, "changes": diff.changes, "changed": changed,
    });
    write_page(&diff.profile, &diff.ownership, || json!({ "diff": diff_json }), out)
}

/// `conclusions` gives the header's fields that do not come from the profile itself.
fn write_page(
    profile: &Profile,
    ownership: &Ownership,
    conclusions: impl FnOnce() -> Value + Send,
    mut out: impl Write,
) -> io::Result<()> {
    let (conclusions, (mut header, columns)) = rayon::join(conclusions, || encode(profile, ownership));
    header["conclusions"] = conclusions;
    make_printable(&mut header);
    let (before, after) = PAGE.split_once(PLACEHOLDER).expect("the page has a place for the data");
    let packed = columns.pack(header)?;
    write!(out, "{before}{} ", packed.len())?;
    out.write_all(&base91::encode(&packed))?;
    out.write_all(after.as_bytes())
}

fn encode(profile: &Profile, ownership: &Ownership) -> (Value, Columns) {
    let clock = Clock::of(profile);
    let stacks = Stacks::new(profile);
    let texts = Texts::new(profile);
    let ((names, mut columns), tables) = rayon::join(
        || stacks.encode(&profile.symbols, ownership),
        || {
            let encode = |(index, table)| samples::encode(&format!("table{index}"), table, &stacks, &texts, clock);
            profile.tables.par_iter().enumerate().map(encode).collect::<Vec<_>>()
        },
    );
    tables.into_iter().for_each(|table| columns.append(table));
    columns.append(samples::encode_spans(profile, &texts, clock));
    let (texts, described) = texts.encode(&profile.symbols);
    columns.append(described);
    let events = profile.tables.iter().map(|table| {
        let period = table.event.period.map(|period| period.as_secs_f64());
        json!({ "name": table.event.name, "unit": table.event.unit, "period": period })
    });
    let header = json!({
        "about": about(&profile.provenance, ownership),
        "origin": seconds(clock.origin),
        "tick": clock.tick as f64 / 1e9,
        "events": events.collect::<Vec<_>>(),
        "names": names,
        "texts": texts,
    });
    (header, columns)
}

fn about(provenance: &Provenance, ownership: &Ownership) -> Value {
    json!({
        "target": provenance.target,
        "pid": provenance.pid,
        "host": provenance.host,
        "runtime": provenance.runtime,
        "sampler": provenance.sampler,
        "start": provenance.start.map(seconds),
        "end": provenance.end.map(seconds),
        "losses": provenance.losses,
        "notes": provenance.notes,
        "packages": ownership.packages(),
    })
}

fn seconds(time: Timestamp) -> f64 {
    time.nanos() as f64 / 1e9
}

/// Escapes the characters that would hide or reorder the text around a name.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let std::borrow::Cow::Owned(escaped) = names::printable(text) {
                *text = escaped;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => fields.values_mut().for_each(make_printable),
        _ => {}
    }
}
