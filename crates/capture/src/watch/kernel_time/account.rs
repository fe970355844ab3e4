//! One thread's system time, and the stacks that it is paid out to.

use std::collections::VecDeque;
use std::time::Duration;

use jlume_model::{FrameId, Symbols};

use super::sites::{Site, Sites};
use crate::watch::tap::{CpuSample, Frames};

/// Few page faults take longer.
const SLOW_FAULT: Duration = Duration::from_micros(10);
/// This many in a window are worth sampling.
const MANY_FAULTS: u64 = 100;
/// Calls get at most this many times what the looks at them have shown.
const MOST_SCALE: f64 = 3.0;
/// A thread can lack samples for other reasons, so it gets at most this many times its system time. That time alone
/// would not do: it is an estimate from the kernel's own ticks.
const MOST_OF_SYSTEM_TIME: f64 = 1.25;
/// For this many windows, time that nothing explains waits for something that does.
const PATIENCE: u32 = 4;
/// Frames that this many CPU samples in a row share are taken to have been there in between.
const STEADY_SAMPLES: usize = 12;

/// What a thread has used since it started.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub system_time: Duration,
    pub faults: u64,
}

/// A look that found the thread in a call.
pub(super) struct Evidence {
    pub sample: CpuSample,
    pub site: Site,
    /// The CPU time that it stands for.
    pub periods: f64,
}

struct Window {
    end: Duration,
    cpu_time: Duration,
    calls: Vec<Evidence>,
    faults: Vec<CpuSample>,
    /// What was used in it, unless the thread has ended before that could be read.
    used: Option<Usage>,
}

pub(super) struct Account {
    read: Usage,
    calls: Vec<Evidence>,
    closed: Option<Window>,
    faults: Vec<CpuSample>,
    recent: VecDeque<CpuSample>,
    /// The time and site of each CPU sample whose window has not been paid out.
    uncounted: Vec<(Duration, Option<Site>)>,
    /// In the windows that have: the periods without a sample, and those of system time.
    unsampled: f64,
    system_time: f64,
    /// The periods that have not been paid out, and for how many windows a whole one has not.
    debt: f64,
    windows_in_debt: u32,
    /// The part of a sample that has been paid out, and has not added up to one yet.
    fraction: f64,
}

impl Account {
    pub fn new(read: Usage) -> Self {
        let (calls, closed, faults, recent, uncounted, unsampled, system_time, debt, windows_in_debt) =
            Default::default();
        Self {
            read,
            calls,
            closed,
            faults,
            recent,
            uncounted,
            unsampled,
            system_time,
            debt,
            windows_in_debt,
            fraction: 0.5,
        }
    }

    pub fn add_call(&mut self, evidence: Evidence) {
        self.calls.push(evidence);
    }

    pub fn add_fault(&mut self, sample: CpuSample) {
        self.faults.push(sample);
    }

    pub fn add_cpu_sample(&mut self, sample: CpuSample, site: Option<Site>) {
        self.uncounted.push((sample.time, site));
        self.recent.truncate(STEADY_SAMPLES - 1);
        self.recent.push_front(sample);
    }

    /// Ends a window at which the thread has this usage, and returns its page faults if they may have cost much of it.
    pub fn close_window(&mut self, end: Duration, cpu_time: Duration, usage: Option<Usage>) -> Option<u64> {
        let used = usage.map(|usage| {
            let before = std::mem::replace(&mut self.read, usage);
            let system_time = usage.system_time.saturating_sub(before.system_time);
            Usage { system_time, faults: usage.faults.saturating_sub(before.faults) }
        });
        let (calls, faults) = (std::mem::take(&mut self.calls), std::mem::take(&mut self.faults));
        self.closed = Some(Window { end, cpu_time, calls, faults, used });
        used.filter(|used| used.faults >= MANY_FAULTS && !used.system_time.is_zero()).map(|used| used.faults)
    }

    pub fn has_closed_window(&self) -> bool {
        self.closed.is_some()
    }

    /// The ticks that the kernel has dropped in the windows that are paid out.
    fn dropped(&self) -> f64 {
        self.unsampled.min(self.system_time * MOST_OF_SYSTEM_TIME)
    }

    /// Shares out the closed window's dropped ticks between its calls and the page faults.
    pub fn pay(&mut self, sites: &mut Sites, period: Duration, samples: &mut Vec<CpuSample>) {
        let Some(Window { end, cpu_time, calls, faults, used }) = self.closed.take() else { return };
        let dropped_before = self.dropped();
        self.unsampled += cpu_time.div_duration_f64(period);
        for (_, site) in self.uncounted.extract_if(.., |(time, _)| *time <= end) {
            self.unsampled -= 1.0;
            site.into_iter().for_each(|site| sites.sampled(site));
        }
        calls.iter().for_each(|call| sites.seen(call.site, call.periods));
        let in_kernel = |call: &Evidence| call.periods * sites.kernel_share(call.site);
        let in_calls: f64 = calls.iter().map(in_kernel).sum();
        self.system_time += used.map_or(in_calls, |used| used.system_time.div_duration_f64(period));
        self.debt += self.dropped() - dropped_before;
        // Faults are sampled only after a window has had many, so the next one stands in for that.
        let faults = if faults.is_empty() { &self.faults } else { &faults };
        let fault_count = used.filter(|_| !faults.is_empty()).map_or(0, |used| used.faults);
        let likely_faults = (self.debt - in_calls).clamp(0.0, fault_count as f64 * SLOW_FAULT.div_duration_f64(period));
        let to_calls = (self.debt - likely_faults).clamp(0.0, in_calls * MOST_SCALE);
        let to_faults = if fault_count >= MANY_FAULTS { (self.debt - to_calls).max(0.0) } else { likely_faults };
        self.debt -= to_calls + to_faults;
        let paid_calls =
            calls.iter().filter(|_| to_calls > 0.0).map(|call| (&call.sample, in_kernel(call) * to_calls / in_calls));
        for (sample, periods) in paid_calls.chain(faults.iter().map(|fault| (fault, to_faults / faults.len() as f64))) {
            self.fraction += periods;
            samples.extend(std::iter::repeat_n(sample, self.fraction as usize).cloned());
            self.fraction = self.fraction.fract();
        }
    }

    /// The samples that have waited long enough for an explanation. Call it once for each window.
    pub fn take_unexplained(&mut self, is_last: bool) -> usize {
        self.windows_in_debt = if self.debt < 1.0 { 0 } else { self.windows_in_debt + 1 };
        if self.windows_in_debt < PATIENCE && !is_last {
            return 0;
        }
        let whole = self.debt as usize;
        (self.debt, self.windows_in_debt) = (self.debt - whole as f64, 0);
        whole
    }

    /// The outer frames that the latest whole CPU samples share.
    pub fn steady_frames(&self, symbols: &Symbols) -> Option<Frames> {
        let is_whole = |frames: &&Frames| frames.first().is_some_and(|root| symbols.incomplete_reason(*root).is_none());
        let is_same = |(a, b): &(&FrameId, &FrameId)| symbols[**a].function == symbols[**b].function;
        let stacks = self.recent.iter().map(|sample| &sample.frames).filter(is_whole).map(|frames| &frames[..]);
        let shared = stacks.reduce(|shared, frames| &shared[..shared.iter().zip(frames).take_while(is_same).count()]);
        shared.filter(|shared| !shared.is_empty()).map(Frames::from)
    }
}
