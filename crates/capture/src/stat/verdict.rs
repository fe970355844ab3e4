//! What limits a process, as far as its counters can tell.

use super::report::{Report, Row, names};

/// What limits a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    /// Its cgroup's CPU quota.
    CpuQuota,
    /// Pauses of the garbage collector.
    Gc,
    /// Pauses of the JVM for other reasons.
    Safepoints,
    /// Its threads wait for a free CPU.
    CpuContention,
    /// Its threads wait for something other than a CPU.
    Waiting,
    /// The JIT compiler.
    WarmUp,
    /// Fetching and decoding instructions.
    FrontEnd,
    /// Mispredicted branches.
    Branches,
    /// Waiting for data or for execution units.
    BackEnd,
    /// The number of instructions.
    Instructions,
    /// The CPU, in a way that the counters at hand do not tell.
    Cpu,
}

/// What limits a process, why that is so, and what to sample next.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// The limit.
    pub limit: Limit,
    /// One sentence with the evidence.
    pub summary: String,
    /// The event for `record -e`.
    pub event: &'static str,
}

impl Report {
    /// The first limit that the counts show, from those that stop the whole process to those inside the processor.
    pub fn verdict(&self) -> Verdict {
        let (limit, event, summary) = self.outside_limit().unwrap_or_else(|| self.processor_limit());
        Verdict { limit, summary, event }
    }

    fn value(&self, name: &str) -> Option<f64> {
        self.counters.iter().chain(&self.runtime).filter(|row| row.is(name)).find_map(Row::value)
    }

    fn outside_limit(&self) -> Option<(Limit, &'static str, String)> {
        let share = |name| self.value(name).unwrap_or(0.0) / self.elapsed.as_nanos() as f64;
        let cpus = self.cpu_time.div_duration_f64(self.elapsed);
        let (gc, stopped) = (100.0 * share(names::GC_TIME), 100.0 * share(names::SAFEPOINT_TIME));
        let (jit, queued) = (share(names::JIT_TIME), share(names::RUN_QUEUE_WAIT));
        let throttled = self.ratio(names::THROTTLED_PERIODS).unwrap_or(0.0);
        Some(if throttled >= 10.0 {
            let quota = self.cpu_quota.map_or(String::new(), |cpus| format!(" of {cpus:.2} CPUs"));
            (
                Limit::CpuQuota,
                "cpu",
                format!("The cgroup's quota{quota} is the limit: it ran out in {throttled:.0}% of periods."),
            )
        } else if gc >= 10.0 {
            (Limit::Gc, "alloc", format!("Garbage collection is the limit: it took {gc:.0}% of the time."))
        } else if stopped - gc >= 10.0 {
            (
                Limit::Safepoints,
                "all",
                format!("Safepoints are the limit: the JVM was stopped {stopped:.0}% of the time."),
            )
        } else if queued >= 0.25 && queued >= cpus / 2.0 {
            let summary =
                format!("Free CPUs are the limit: it used {cpus:.2}, while {queued:.2} threads waited for one.");
            (Limit::CpuContention, "cpu", summary)
        } else if cpus < 0.5 {
            (Limit::Waiting, "wall", format!("The CPU is not the limit: it used {cpus:.2} CPUs, and otherwise waited."))
        } else if jit >= cpus / 3.0 {
            let percent = (100.0 * jit / cpus).min(100.0);
            (
                Limit::WarmUp,
                "cpu",
                format!("The JVM is warming up: compiling took about {percent:.0}% of its CPU time."),
            )
        } else {
            return None;
        })
    }

    fn processor_limit(&self) -> (Limit, &'static str, String) {
        let ratio = |name| self.ratio(name).unwrap_or(0.0);
        let (front, back) = (ratio("stalled-cycles-frontend"), ratio("stalled-cycles-backend"));
        let missed = ratio("branch-misses");
        let Some(ipc) = self.ratio("instructions") else {
            let cpus = self.cpu_time.div_duration_f64(self.elapsed);
            let busiest = (100.0 * self.busiest_thread.div_duration_f64(self.elapsed)).min(100.0);
            let state = if busiest >= 85.0 { "The CPU is the limit" } else { "It is busy" };
            let summary = format!(
                "{state}: it used {cpus:.2} CPUs, and its busiest thread ran {busiest:.0}% of the time. Without counts \
                 of cycles and instructions, stalls cannot be told from work."
            );
            return (Limit::Cpu, "cpu", summary);
        };
        let (limit, event, reason) = if missed >= 5.0 {
            (Limit::Branches, "branch-misses", format!("Branches are the limit: {missed:.1}% are mispredicted"))
        } else if front >= 30.0 && front > back {
            let event = if self.value("L1-icache-load-misses").is_some() {
                "L1-icache-load-misses"
            } else {
                "stalled-cycles-frontend"
            };
            (Limit::FrontEnd, event, format!("The front end is the limit: {front:.0}% of cycles wait for instructions"))
        } else if back >= 40.0 {
            (Limit::BackEnd, "cache-misses", format!("The back end is the limit: {back:.0}% of cycles stall there"))
        } else if ipc < 1.0 {
            (Limit::BackEnd, "cache-misses", "Stalls are the limit, most often for memory".to_owned())
        } else {
            (Limit::Instructions, "cpu", "The amount of work is the limit: the processor runs well".to_owned())
        };
        (limit, event, format!("{reason}, at {ipc:.2} instructions per cycle."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stat::derived::tests::report;

    #[test]
    fn each_limit_is_told_from_the_others() {
        const SECOND: u64 = 1_000_000_000;
        let healthy = [("task-clock", 10 * SECOND), ("cycles", 100), ("instructions", 234), ("branches", 100)];
        for (changes, limit, event) in [
            (&[][..], Limit::Instructions, "cpu"),
            (&[("task-clock", SECOND)], Limit::Waiting, "wall"),
            (&[("task-clock", SECOND), (names::PERIODS, 100), (names::THROTTLED_PERIODS, 60)], Limit::CpuQuota, "cpu"),
            (&[(names::GC_TIME, 3 * SECOND), (names::SAFEPOINT_TIME, 3 * SECOND)], Limit::Gc, "alloc"),
            (&[(names::SAFEPOINT_TIME, 3 * SECOND)], Limit::Safepoints, "all"),
            (&[("task-clock", 3 * SECOND), (names::RUN_QUEUE_WAIT, 7 * SECOND)], Limit::CpuContention, "cpu"),
            (&[(names::JIT_TIME, 6 * SECOND)], Limit::WarmUp, "cpu"),
            (&[("branch-misses", 9)], Limit::Branches, "branch-misses"),
            (&[("stalled-cycles-frontend", 50)], Limit::FrontEnd, "stalled-cycles-frontend"),
            (&[("stalled-cycles-frontend", 35), ("stalled-cycles-backend", 60)], Limit::BackEnd, "cache-misses"),
            (&[("instructions", 40)], Limit::BackEnd, "cache-misses"),
        ] {
            let verdict = report(&[changes, &healthy].concat()).verdict();
            assert_eq!((verdict.limit, verdict.event), (limit, event), "{}", verdict.summary);
        }
        assert_eq!(report(&healthy[..1]).verdict().limit, Limit::Cpu);
    }
}
