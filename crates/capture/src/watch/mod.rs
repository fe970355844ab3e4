//! What a CPU sampler cannot see, found by watching the scheduler: threads that wait, and without
//! privilege the time in the kernel.
//!
//! No thread is signalled or stopped. At each tick the scheduler's changes say which threads need a new look.

mod kernel_time;
mod schedule;
mod tap;
mod wall;

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use jlume_linux::host;

use self::kernel_time::KernelTime;
use self::schedule::Schedule;
use self::tap::{CpuSamples, Tap};
use self::wall::Wall;
use crate::recorder::Recorder;
use crate::source::Source;
use crate::{Error, Options};

/// At higher rates one look serves several ticks.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

/// Equally spaced moments on the monotonic clock, numbered from zero.
#[derive(Clone, Copy)]
struct Ticks {
    start: Duration,
    period: Duration,
}

impl Ticks {
    /// How many lie before `time`, which is the number of the next.
    fn before(self, time: Duration) -> u64 {
        (time.saturating_sub(self.start).as_nanos() as u64).div_ceil(self.period.as_nanos() as u64)
    }

    fn time(self, tick: u64) -> Duration {
        self.start + Duration::from_nanos(self.period.as_nanos() as u64 * tick)
    }
}

/// The sources of the events in `options`, given the CPU sampler that has just started.
pub(crate) fn around(sampler: Box<dyn Source>, options: &Options, recorder: &mut Recorder) -> Vec<Box<dyn Source>> {
    if !options.has("wall") && !recorder.misses_kernel_time {
        return vec![sampler];
    }
    host::wake_promptly();
    let ticks = Ticks { start: host::monotonic(), period: options.rate.period() };
    let start = Instant::now();
    let samples = CpuSamples::default();
    let tap = Tap::new(sampler, samples.clone(), options.has("cpu"), recorder);
    let watch = Watch {
        schedule: Schedule::new(ticks.start, recorder),
        wall: options.has("wall").then(|| Wall::new(ticks, recorder)),
        kernel_time: recorder.misses_kernel_time.then(|| KernelTime::new(ticks, options.has("cpu"), recorder)),
        samples,
        looks: Ticks { period: ticks.period.max(SHORTEST_INTERVAL), ..ticks },
        next_look: 0,
        start,
    };
    vec![Box::new(tap), Box::new(watch)]
}

struct Watch {
    schedule: Schedule,
    wall: Option<Wall>,
    kernel_time: Option<KernelTime>,
    samples: CpuSamples,
    looks: Ticks,
    next_look: u64,
    /// The first look, on the capture loop's clock.
    start: Instant,
}

impl Watch {
    /// Takes in the scheduler's changes and the CPU samples, and returns the time up to which the changes are known.
    fn catch_up(&mut self, recorder: &mut Recorder) -> Duration {
        let now = host::monotonic();
        let last_look = self.looks.time(self.looks.before(now).saturating_sub(1));
        for change in self.schedule.changes(last_look, recorder) {
            self.wall.iter_mut().for_each(|wall| wall.change(change));
            self.kernel_time.iter_mut().for_each(|kernel_time| kernel_time.change(change));
        }
        for sample in self.samples.take() {
            self.kernel_time.iter_mut().for_each(|kernel_time| kernel_time.add_cpu_sample(&sample, recorder));
            self.wall.iter_mut().for_each(|wall| wall.add_cpu_samples([sample.clone()]));
        }
        now
    }
}

impl Source for Watch {
    fn due(&self) -> Instant {
        self.start + (self.looks.time(self.next_look) - self.looks.start)
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.schedule.descriptors()
    }

    fn collect(&mut self, recorder: &mut Recorder) -> Result<(), Error> {
        let (now, due) = (self.catch_up(recorder), self.looks.time(self.next_look));
        if now < due {
            return Ok(());
        }
        let in_kernel = self.kernel_time.as_mut().map(|kernel_time| kernel_time.look(due, now, recorder));
        self.next_look = self.looks.before(now);
        match &mut self.wall {
            Some(wall) => {
                wall.add_cpu_samples(in_kernel.into_iter().flatten());
                wall.look(now, recorder);
            }
            None => self.next_look += self.kernel_time.as_ref().map_or(0, KernelTime::needless_looks),
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, recorder: &mut Recorder) -> Result<(), Error> {
        let now = self.catch_up(recorder);
        let in_kernel = self.kernel_time.as_mut().map(|kernel_time| kernel_time.finish(now, recorder));
        if let Some(wall) = &mut self.wall {
            wall.add_cpu_samples(in_kernel.into_iter().flatten());
            wall.finish(now, recorder);
        }
        Ok(())
    }
}
