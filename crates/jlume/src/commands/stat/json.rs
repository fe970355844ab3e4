//! The counts as JSON.

use std::time::Duration;

use jlume_capture::stat::{Pool, Report, Row};
use serde_json::{Value, json};

use super::Subject;

pub fn render(subject: &Subject, report: &Report, interval_end: Option<Duration>) -> String {
    let verdict = report.verdict();
    let pool = |pool: &Pool| json!({"name": pool.name, "threads": pool.threads, "cpu_seconds": pool.cpu_time.as_secs_f64(), "counters": rows(&pool.counters)});
    let object = json!({
        "target": subject.name,
        "pid": subject.process.pid(),
        "end_seconds": interval_end.unwrap_or(report.elapsed).as_secs_f64(),
        "elapsed_seconds": report.elapsed.as_secs_f64(),
        "cpus_used": report.cpu_time.div_duration_f64(report.elapsed),
        "cpu_quota": report.cpu_quota,
        "counters": rows(&report.counters),
        "runtime": rows(&report.runtime),
        "pools": report.pools.iter().map(pool).collect::<Value>(),
        "verdict": {"limit": verdict.limit, "summary": verdict.summary, "next": subject.next_command(&verdict)},
        "notes": report.notes,
    });
    if interval_end.is_some() { format!("{object}\n") } else { format!("{object:#}\n") }
}

fn rows(rows: &[Row]) -> Value {
    let row = |row: &Row| {
        let count = row.count.as_ref().ok();
        json!({
            "event": row.name,
            "value": count.map(|count| if row.is_time { json!(count.value as f64 / 1e6) } else { json!(count.value) }),
            "unit": if row.is_time { "msec" } else { "count" },
            "coverage": count.map(|count| count.coverage),
            "metric": row.metric.map(|metric| json!({"value": metric.value, "unit": metric.unit})),
            "unavailable": row.count.as_ref().err(),
        })
    };
    rows.iter().map(row).collect()
}
