//! The figures that follow from two counts.

use std::time::Duration;

use super::report::{Report, Row, names};

/// A derived figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    /// Its value.
    pub value: f64,
    /// What it is, in perf's words. It starts with `%` for a percentage.
    pub unit: &'static str,
}

/// A row, the row to divide it by, and what that gives.
const RATIOS: [(&str, &str, &str); 13] = [
    ("instructions", "cycles", "insn per cycle"),
    ("stalled-cycles-frontend", "cycles", "% frontend cycles idle"),
    ("stalled-cycles-backend", "cycles", "% backend cycles idle"),
    ("branch-misses", "branches", "% of all branches"),
    ("cache-misses", "cache-references", "% of all cache refs"),
    ("L1-dcache-load-misses", "L1-dcache-loads", "% of all L1-dcache accesses"),
    ("L1-icache-load-misses", "L1-icache-loads", "% of all L1-icache accesses"),
    ("LLC-load-misses", "LLC-loads", "% of all LL-cache accesses"),
    ("dTLB-load-misses", "dTLB-loads", "% of all dTLB cache accesses"),
    ("iTLB-load-misses", "iTLB-loads", "% of all iTLB cache accesses"),
    ("L1-dcache-prefetch-misses", "L1-dcache-prefetches", "% of all L1-dcache prefetches"),
    ("branch-load-misses", "branch-loads", "% of all branch loads"),
    (names::THROTTLED_PERIODS, names::PERIODS, "% of all periods"),
];

impl Report {
    /// Fills in each row's metric.
    pub(super) fn derive(&mut self) {
        // The counter also has the time of children and of threads' last moments.
        if let Some(nanos) = self.counters.iter().filter(|row| row.is_time).find_map(Row::value) {
            self.cpu_time = Duration::from_nanos(nanos as u64);
        }
        derive(&mut self.counters, self.elapsed, self.cpu_time);
        derive(&mut self.runtime, self.elapsed, self.cpu_time);
        self.pools.iter_mut().for_each(|pool| derive(&mut pool.counters, self.elapsed, pool.cpu_time));
    }

    /// The metric of a row, where it is one of those in [`RATIOS`].
    pub(super) fn ratio(&self, name: &str) -> Option<f64> {
        let rows = self.counters.iter().chain(&self.runtime).filter(|row| row.is(name));
        let is_ratio = |metric: &Metric| RATIOS.iter().any(|(.., unit)| *unit == metric.unit);
        rows.filter_map(|row| row.metric).find(is_ratio).map(|metric| metric.value)
    }
}

fn derive(rows: &mut [Row], elapsed: Duration, cpu_time: Duration) {
    for index in 0..rows.len() {
        rows[index].metric = metric(&rows[index], rows, elapsed, cpu_time).filter(|metric| metric.value.is_finite());
    }
}

fn metric(row: &Row, rows: &[Row], elapsed: Duration, cpu_time: Duration) -> Option<Metric> {
    let value = row.value()?;
    // A count of user mode is no part of a count of all modes.
    let modes = |row: &Row| row.event.as_ref().map(|event| ['u', 'k', 'h'].map(|mode| event.modifiers.contains(mode)));
    let ratio = RATIOS.iter().find(|(name, ..)| row.is(name)).and_then(|(_, divisor, unit)| {
        let divisor = rows.iter().find(|other| other.is(divisor) && modes(other) == modes(row))?.value()?;
        Some(Metric { value: value / divisor * if unit.starts_with('%') { 100.0 } else { 1.0 }, unit })
    });
    let (of_elapsed, of_cpu) = (value / elapsed.as_nanos() as f64, value / cpu_time.as_nanos() as f64);
    let (value, unit) = match row.event {
        _ if ratio.is_some() => return ratio,
        Some(_) if row.is_time => (of_elapsed, "CPUs utilized"),
        Some(_) if row.is("cycles") => (of_cpu, "GHz"),
        Some(_) => {
            let steps = [(1.0, "G/sec"), (1e3, "M/sec"), (1e6, "K/sec")].map(|(scale, unit)| (of_cpu * scale, unit));
            steps.into_iter().find(|(value, _)| *value >= 1.0).unwrap_or((of_cpu * 1e9, "/sec"))
        }
        None if row.is(names::RUN_QUEUE_WAIT) => (of_elapsed, "threads waiting for a CPU"),
        None if row.is_time => (of_elapsed * 100.0, "% of elapsed time"),
        None => return None,
    };
    Some(Metric { value, unit })
}

#[cfg(test)]
pub(super) mod tests {
    use jlume_linux::perf::NamedEvent;

    use super::*;
    use crate::stat::Count;

    /// The report of ten seconds with these counts.
    pub fn report(counts: &[(&str, u64)]) -> Report {
        let mut report = Report { elapsed: Duration::from_secs(10), ..Report::default() };
        for &(name, value) in counts {
            match NamedEvent::parse(name) {
                Ok(event) => report.counters.push(Row::of_event(&event, Ok(Count::exact(value)))),
                Err(_) if name.contains("periods") => report.runtime.push(Row::of_number(name, Ok(value))),
                Err(_) => report.runtime.push(Row::of_time(name, Ok(Duration::from_nanos(value)))),
            }
        }
        report.derive();
        report
    }

    #[test]
    fn known_readings_give_the_known_figures() {
        let rows = [
            ("task-clock", 12_500_000_000, "1.25 CPUs utilized"),
            ("cpu-cycles", 34_737_200_848, "2.78 GHz"),
            ("instructions", 81_315_387_195, "2.34 insn per cycle"),
            ("instructions:u", 25_000_000_000, "2.00 G/sec"),
            ("stalled-cycles-frontend", 8_684_300_212, "25.00 % frontend cycles idle"),
            ("stalled-cycles-backend", 3_473_720_085, "10.00 % backend cycles idle"),
            ("branches", 5_000_000_000, "400.00 M/sec"),
            ("branch-misses", 75_000_000, "1.50 % of all branches"),
            ("L1-dcache-loads", 50_000, "4.00 K/sec"),
            ("L1-dcache-load-misses", 2000, "4.00 % of all L1-dcache accesses"),
            ("LLC-loads", 500, "40.00 /sec"),
            ("LLC-load-misses", 100, "20.00 % of all LL-cache accesses"),
            ("dTLB-loads", 1000, "80.00 /sec"),
            ("dTLB-load-misses", 1, "0.10 % of all dTLB cache accesses"),
            ("iTLB-loads", 0, "0.00 /sec"),
            ("iTLB-load-misses", 0, ""),
        ];
        let report = report(&rows.map(|(name, value, _)| (name, value)));
        for (row, (name, _, expected)) in report.counters.iter().zip(rows) {
            let text = row.metric.map(|metric| format!("{:.2} {}", metric.value, metric.unit));
            assert_eq!(text.unwrap_or_default(), expected, "{name}");
        }
    }
}
