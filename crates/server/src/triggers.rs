//! Noticing trouble from counters that cost the target nothing to read.

use std::time::{Duration, Instant};

use jlume_control::hsperf::{Figures, PerfData};
use jlume_linux::Process;

use crate::config::Triggers;

/// What was last seen of one target.
#[derive(Default)]
pub(crate) struct Alarm {
    counters: Option<PerfData>,
    figures: Option<Figures>,
    cpu: Option<(Instant, Duration)>,
    busy_since: Option<Instant>,
    stopped_since: Option<Instant>,
}

impl Alarm {
    /// What has gone wrong since the last call, if anything.
    pub fn check(&mut self, process: &Process, limits: &Triggers) -> Option<String> {
        [self.cpu(process, limits), self.stop(process, limits), self.pause(process, limits)]
            .into_iter()
            .flatten()
            .next()
    }

    fn cpu(&mut self, process: &Process, limits: &Triggers) -> Option<String> {
        let (limit, now, used) = (limits.cpu?, Instant::now(), process.cpu_time().ok()?);
        let (then, before) = self.cpu.replace((now, used))?;
        let cores = used.saturating_sub(before).div_duration_f64(now - then);
        self.busy_since = (cores >= limit).then(|| self.busy_since.unwrap_or(then));
        let busy = now - self.busy_since?;
        (busy >= limits.cpu_for.0).then(|| format!("cpu: over {limit} cores for {busy:.0?}"))
    }

    /// A signal or a debugger holds the process.
    fn stop(&mut self, process: &Process, limits: &Triggers) -> Option<String> {
        let (limit, is_stopped) = (limits.stall?.0, matches!(process.stat().ok()?.state, 'T' | 't'));
        self.stopped_since = is_stopped.then(|| self.stopped_since.unwrap_or_else(Instant::now));
        let stopped = self.stopped_since?.elapsed();
        (stopped >= limit).then(|| format!("stall: the process has been stopped for {stopped:.1?}"))
    }

    /// The JVM held the application.
    fn pause(&mut self, process: &Process, limits: &Triggers) -> Option<String> {
        limits.gc_pause.or(limits.stall)?;
        if self.counters.is_none() {
            self.counters = PerfData::open(process).ok();
        }
        let now = self.counters.as_ref()?.read().ok()?.figures();
        let before = self.figures.replace(now.clone())?;
        // The JVM counts a collection when it begins and its time when it ends.
        let pauses = now.collectors.iter().zip(&before.collectors).map(|(now, before)| {
            now.time.saturating_sub(before.time).div_f64(now.count.saturating_sub(before.count).max(1) as f64)
        });
        let pause = pauses.max().filter(|pause| limits.gc_pause.is_some_and(|limit| *pause >= limit.0));
        pause.map(|pause| format!("gc_pause: a collection took {pause:.1?}")).or_else(|| {
            let held = now.safepoint_time?.saturating_sub(before.safepoint_time?);
            (held >= limits.stall?.0).then(|| format!("stall: safepoints held the application for {held:.1?}"))
        })
    }
}
