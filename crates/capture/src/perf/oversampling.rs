//! Sampling threads that end before their first tick.
//!
//! Each new thread starts a whole period, so at 99 Hz one that runs for 2 ms is never sampled. While such threads hide
//! a real share of the CPU time, the timer runs some times faster and only one tick in that many is kept.

use std::time::{Duration, Instant};

use super::drain::Tally;

const STEP: u32 = 4;
/// The timer is never made faster than this.
const SHORTEST_PERIOD: Duration = Duration::from_micros(500);
/// The share of the CPU time that may go unsampled.
const TOLERANCE: f64 = 0.04;
/// Fewer ended threads are no pattern.
const FEWEST_THREADS: u32 = 10;
/// How long the faster timer must have been needless before it slows down again.
const WINDOW: Duration = Duration::from_secs(10);

pub(super) struct Oversampling {
    /// The time that one kept sample stands for.
    period: Duration,
    pub factor: u32,
    /// The place of the next tick in its group of `factor`, and the place of the one to keep.
    place: u32,
    chosen: u32,
    window: Window,
}

struct Window {
    start: Instant,
    /// The CPU time at the start.
    cpu: Option<Duration>,
    samples: u32,
    threads_ended: u32,
}

impl Window {
    fn new(cpu: Option<Duration>) -> Self {
        Self { start: Instant::now(), cpu, samples: 0, threads_ended: 0 }
    }
}

impl Oversampling {
    pub fn new(period: Duration) -> Self {
        Self { period, factor: 1, place: 0, chosen: 0, window: Window::new(None) }
    }

    /// The period of the timer.
    pub fn tick(&self) -> Duration {
        self.period / self.factor
    }

    /// Whether to keep the tick taken at `time`, whose last digits pick one of each group at random.
    pub fn keeps(&mut self, time: u64) -> bool {
        if self.place == 0 {
            self.chosen = (time % 1009) as u32 % self.factor;
        }
        let is_kept = self.place == self.chosen;
        self.place = (self.place + 1) % self.factor;
        is_kept
    }

    /// Takes in what a drain found, and says whether the timer's period has changed.
    pub fn adapt(&mut self, tally: Tally, cpu_time: impl Fn() -> Duration) -> bool {
        let window = &mut self.window;
        let Some(cpu_before) = window.cpu else {
            *window = Window::new((tally.threads_ended > 0).then(cpu_time));
            return false;
        };
        window.samples += (tally.samples + tally.lost / u64::from(self.factor)) as u32;
        window.threads_ended += tally.threads_ended as u32;
        let is_over = window.start.elapsed() >= WINDOW;
        if !is_over && (window.threads_ended < FEWEST_THREADS || tally.threads_ended == 0) {
            return false;
        }
        let (cpu_now, samples, ended) = (cpu_time(), window.samples, window.threads_ended);
        let (cpu, tick) = (cpu_now.saturating_sub(cpu_before), self.tick());
        // An ended thread loses half a tick on average, and none can lose more than is missing.
        let missing = cpu.saturating_sub(self.period * (samples + 1)).min(tick * ended / 2);
        let before = self.factor;
        if ended >= FEWEST_THREADS && missing > cpu.mul_f64(TOLERANCE) && tick / STEP >= SHORTEST_PERIOD {
            self.factor *= STEP;
        } else if is_over && tick * STEP * ended < cpu.mul_f64(TOLERANCE) {
            self.factor = (self.factor / STEP).max(1);
        }
        if is_over || self.factor != before {
            (self.window, self.place) = (Window::new(Some(cpu_now)), 0);
        }
        self.factor != before
    }
}
