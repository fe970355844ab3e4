//! The counts for people.

use std::fmt::Write;
use std::time::Duration;

use jlume_capture::stat::{Pool, Report, Row};
use jlume_model::names::printable;

use super::Subject;
use crate::summary::{WIDEST_COLUMN, grouped};

const MOST_POOLS: usize = 10;

pub fn whole(subject: &Subject, report: &Report) -> String {
    let (name, pid) = (printable(&subject.name), subject.process.pid());
    let mut text = format!("\nCounters of {name} (pid {pid}) over {:.3} s\n", report.elapsed.as_secs_f64());
    for rows in [&report.counters, &report.runtime] {
        text.push('\n');
        for (index, row) in rows.iter().enumerate() {
            let repeats = index.checked_sub(1).is_some_and(|before| rows[before].count == row.count);
            let _ = writeln!(text, "{}", line(row, repeats));
        }
    }
    text += &pools(report);
    text.push('\n');
    for note in &report.notes {
        let _ = writeln!(text, "Note: {note}");
    }
    let verdict = report.verdict();
    text + &format!("Verdict: {}\nNext: {}\n", verdict.summary, subject.next_command(&verdict))
}

/// Rows without a count are left to the summary that follows the last interval.
pub fn interval(report: &Report, end: Duration) -> String {
    let rows = report.counters.iter().chain(&report.runtime).filter(|row| row.count.is_ok());
    rows.map(|row| format!("{:>10.3}{}\n", end.as_secs_f64(), line(row, false))).collect::<String>() + "\n"
}

fn value(row: &Row) -> String {
    match &row.count {
        Ok(count) if row.is_time => format!("{}.{:02}", grouped(count.value / 1_000_000), count.value / 10_000 % 100),
        Ok(count) => grouped(count.value),
        Err(_) => "unavailable".to_owned(),
    }
}

/// A reason is given once for a run of rows that have it.
fn line(row: &Row, repeats_reason: bool) -> String {
    let unit = if row.is_time && row.count.is_ok() { "msec" } else { "" };
    let mut line = format!("{:>18} {unit:4} {:26}", value(row), printable(&row.name));
    let _ = match (&row.count, row.metric) {
        (Err(why), _) if !repeats_reason => write!(line, " # {why}"),
        (_, Some(metric)) if metric.unit.starts_with('%') => write!(line, " # {:>7.2}{}", metric.value, metric.unit),
        (_, Some(metric)) => write!(line, " # {:>7.2} {}", metric.value, metric.unit),
        _ => Ok(()),
    };
    if let Some(count) = row.count.as_ref().ok().filter(|count| count.coverage < 0.9995) {
        let _ = write!(line, "  (scaled from {:.1}% of the time)", 100.0 * count.coverage);
    }
    line.trim_end().to_owned()
}

fn pools(report: &Report) -> String {
    let cpus = |time: Duration| format!("{:.3}", time.div_duration_f64(report.elapsed));
    let events = |pool: &'_ Pool| pool.counters.iter().filter(|row| !row.is_time).cloned().collect::<Vec<_>>();
    let Some(widest) = report.pools.iter().map(events).max_by_key(Vec::len) else { return String::new() };
    let headings = ["Thread pool", "Threads", "CPUs"].into_iter().chain(widest.iter().map(|row| row.name.as_str()));
    let mut table: Vec<Vec<String>> = vec![headings.map(str::to_owned).collect()];
    let has_ipc = widest.iter().any(is_ipc);
    table[0].extend(has_ipc.then(|| "IPC".to_owned()));
    for pool in report.pools.iter().take(MOST_POOLS) {
        let cell =
            |column: &Row| pool.counters.iter().find(|row| row.name == column.name).map_or("-".to_owned(), value);
        let mut cells = vec![printable(&pool.name).into_owned(), grouped(pool.threads), cpus(pool.cpu_time)];
        cells.extend(widest.iter().map(cell));
        cells.extend(
            pool.counters
                .iter()
                .find(|row| is_ipc(row))
                .and_then(|row| row.metric)
                .map(|ipc| format!("{:.2}", ipc.value)),
        );
        table.push(cells);
    }
    let listed: Duration = report.pools.iter().take(MOST_POOLS).map(|pool| pool.cpu_time).sum();
    let rest = report.cpu_time.saturating_sub(listed);
    if report.pools.len() > MOST_POOLS || rest > report.cpu_time / 50 {
        table.push(vec!["(other and short-lived)".to_owned(), String::new(), cpus(rest)]);
    }
    let width = |column: usize| table.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let cell = |(column, text): (usize, &String)| match width(column).unwrap_or(0).min(WIDEST_COLUMN) {
        width if column == 0 => format!("  {text:width$}"),
        width => format!("  {text:>width$}"),
    };
    table.iter().fold("\n".to_owned(), |text, row| text + &row.iter().enumerate().map(cell).collect::<String>() + "\n")
}

fn is_ipc(row: &Row) -> bool {
    row.metric.is_some_and(|metric| metric.unit == "insn per cycle")
}
