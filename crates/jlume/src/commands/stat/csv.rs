//! The columns of `perf stat -x`.

use std::time::Duration;

use jlume_capture::stat::{Count, Report, Row};
use jlume_model::names::printable;

use super::Args;

/// As in perf, an interval's end and a pool's name, where there are such, come before the value.
pub fn render(report: &Report, interval_end: Option<Duration>, separator: &str, args: &Args) -> String {
    let separator = if separator == "\\t" { "\t" } else { separator };
    let runtime = report.runtime.iter().filter(|_| args.events.is_empty());
    let totals = report.counters.iter().chain(runtime).map(|row| (args.pools.then_some("all"), row));
    let pools = report.pools.iter().filter(|_| args.pools);
    let pools = pools.flat_map(|pool| pool.counters.iter().map(|row| (Some(pool.name.as_str()), row)));
    let line = |(pool, row): (Option<&str>, &Row)| {
        let time = interval_end.map(|end| format!("{:.9}", end.as_secs_f64()));
        let pool = pool
            .map(|name| printable(name).replace([separator, "\""].map(|text| text.chars().next().unwrap_or('"')), "_"));
        time.into_iter().chain(pool).chain(columns(row, report)).collect::<Vec<_>>().join(separator) + "\n"
    };
    totals.chain(pools).map(line).collect()
}

/// Value, unit, event, nanoseconds counted, percentage of the time counted, derived figure, and its unit.
fn columns(row: &Row, report: &Report) -> [String; 7] {
    let (value, running, coverage) = match &row.count {
        Ok(count) => {
            let value = if row.is_time { format!("{:.2}", count.value as f64 / 1e6) } else { count.value.to_string() };
            (value, count.running.unwrap_or(report.cpu_time), count.coverage)
        }
        Err(why) if why == Count::NEVER_RAN => ("<not counted>".to_owned(), Duration::ZERO, 0.0),
        Err(_) => ("<not supported>".to_owned(), Duration::ZERO, 1.0),
    };
    let metric_unit = row.metric.map_or(if row.count.is_ok() { "" } else { "unavailable" }, |metric| metric.unit);
    [
        value,
        if row.is_time { "msec" } else { "" }.to_owned(),
        row.name.clone(),
        running.as_nanos().to_string(),
        format!("{:.2}", 100.0 * coverage),
        row.metric.map_or(String::new(), |metric| format!("{:.3}", metric.value)),
        metric_unit.trim_start_matches("% ").to_owned(),
    ]
}
