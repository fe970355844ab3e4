//! What the terminal shows of a profile.

mod blocks;
mod waits;

use std::fmt::Write;

use jlume_analysis::Finding;
pub use jlume_analysis::{amount, grouped};
use jlume_model::names::printable;
use jlume_model::{HotFunction, Profile, Quality, SampleTable, Unit, Weight, hot_functions};

/// A longer name pushes its own line out, and no other.
pub const WIDEST_COLUMN: usize = 1000;

/// How many findings the terminal shows.
const FINDINGS: usize = 12;

/// The hottest methods, the line on quality and the notes. Names in it are safe to print.
pub fn text(profile: &Profile, table: &SampleTable, rows: usize) -> String {
    let mut text = match table.event.name.as_str() {
        "wall" => waits::table(profile, table, rows),
        "malloc" | "malloc-leak" => blocks::table(profile, table, rows),
        _ => hottest_table(profile, table, rows),
    };
    let _ = writeln!(text, "{}", printable(&quality(profile, table)));
    for note in &profile.provenance.notes {
        let _ = writeln!(text, "Note: {}", printable(note));
    }
    text
}

/// The methods with most weight of their own.
pub fn hottest(profile: &Profile, table: &SampleTable, rows: usize) -> Vec<HotFunction> {
    hot_functions(&profile.symbols, table).into_iter().filter(|row| row.self_weight > 0).take(rows).collect()
}

/// The same as a table, followed by an empty line.
pub fn hottest_table(profile: &Profile, table: &SampleTable, rows: usize) -> String {
    let rows = hottest(profile, table, rows);
    if rows.is_empty() {
        return String::new();
    }
    let (total, unit) = (table.total(Weight::Event), table.event.unit);
    let heading = match unit {
        Unit::Samples => "Samples",
        Unit::Count => "Count",
        Unit::Bytes => "Bytes",
        Unit::Nanoseconds => "Time",
        Unit::Ratio | Unit::Billionths => "Weight",
    };
    let amounts: Vec<_> = rows.iter().map(|row| amount(row.self_weight, unit)).collect();
    let width = amounts.iter().map(|amount| amount.chars().count()).fold(heading.len(), usize::max);
    let mut text = format!("  Self   Total  {heading:>width$}  Method\n");
    for (row, amount) in rows.iter().zip(amounts) {
        let (own, all) = (percent(row.self_weight, total), percent(row.total_weight, total));
        let _ = writeln!(text, "{own:>6}  {all:>6}  {amount:>width$}  {}", printable(&profile.symbols[row.name]));
    }
    text + "\n"
}

/// How many samples, of what and in what time.
pub fn extent(profile: &Profile, table: &SampleTable) -> String {
    let (provenance, event) = (&profile.provenance, &table.event);
    let samples = table.total(Weight::Samples);
    let total = amount(table.total(Weight::Event), event.unit);
    let name = if event.name == jlume_formats::UNNAMED_EVENT { String::new() } else { format!("{} ", event.name) };
    let mut line = format!("{} {name}sample{}", grouped(samples), if samples == 1 { "" } else { "s" });
    match event.unit {
        Unit::Samples => {}
        Unit::Billionths => line = format!("{total} {name}samples"),
        Unit::Count => line += &format!(" ({total} events)"),
        _ => line += &format!(" ({total})"),
    }
    if let Some(duration) = provenance.duration() {
        line += &format!(" in {}", amount(duration.as_nanos().try_into().unwrap_or(u64::MAX), Unit::Nanoseconds));
    }
    line
}

/// One line: how many samples, how many have whole stacks and why the rest have not, losses, and the sampler.
pub fn quality(profile: &Profile, table: &SampleTable) -> String {
    let (provenance, quality) = (&profile.provenance, Quality::new(&profile.symbols, table));
    let mut line = extent(profile, table);
    // A source that names no sampler need not mark broken stacks either, so a stack without a mark may not be whole.
    if quality.samples > 0 && provenance.sampler.is_some() {
        line += &format!(", {} whole stacks", percent(quality.whole(), quality.samples));
    }
    line += &reasons("incomplete", quality.incomplete.iter().map(|(reason, count)| (reason, *count)));
    line += &reasons("lost", provenance.losses.iter().map(|loss| (&loss.reason, loss.samples)));
    if let Some(sampler) = &provenance.sampler {
        line += &format!("; sampler: {sampler}");
    }
    line
}

fn reasons<'a>(what: &str, counts: impl Iterator<Item = (&'a String, u64)>) -> String {
    let parts: Vec<_> = counts.map(|(reason, count)| format!("{} {reason}", grouped(count))).collect();
    if parts.is_empty() { String::new() } else { format!("; {what}: {}", parts.join(", ")) }
}

/// A sentence that names the events beside the one that is shown, if there are any.
pub fn other_events(profile: &Profile, shown: &SampleTable) -> Option<String> {
    let others =
        profile.tables.iter().filter(|table| table.event.name != shown.event.name && !table.samples.is_empty());
    let others = others.map(|table| table.event.name.as_str()).collect::<Vec<_>>().join(", ");
    (!others.is_empty()).then(|| format!("Using the event {}; choose another with -e: {others}", shown.event.name))
}

/// A share with one decimal, which says `100%` only of the whole.
pub fn percent(part: u64, whole: u64) -> String {
    if part == whole {
        return "100%".to_owned();
    }
    format!("{:.1}%", (100.0 * part as f64 / whole as f64).min(99.9))
}

/// The most important findings, numbered and followed by an empty line. Names in it are safe to print.
pub fn findings(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return String::new();
    }
    let mut text = match findings.iter().filter(|finding| finding.alarm).count() {
        0 => "Findings: no alarms\n".to_owned(),
        1 => "Findings: 1 alarm, marked !\n".to_owned(),
        alarms => format!("Findings: {alarms} alarms, marked !\n"),
    };
    for (place, finding) in (1..).zip(findings.iter().take(FINDINGS)) {
        let mark = if finding.alarm { '!' } else { ' ' };
        let _ = writeln!(text, "{place:>3}. {mark} {}: {}", finding.kind.label(), printable(&finding.cost.text));
        let _ = writeln!(text, "       {}", printable(&finding.summary));
    }
    if findings.len() > FINDINGS {
        let _ = writeln!(text, "{} more in `jlume report --json`", findings.len() - FINDINGS);
    }
    text + "\n"
}
