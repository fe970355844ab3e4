//! What to capture.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use jlume_control::recorder::Settings;

/// How often to sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// This many times a second, on each thread.
    Hertz(NonZeroU32),
    /// Once in this many events, which for a clock are nanoseconds.
    Count(NonZeroU64),
}

impl Rate {
    /// The highest rate. Each sample stops its thread for tens of microseconds.
    pub const MOST_HERTZ: u32 = 20_000;

    pub(crate) fn is_too_fast(self) -> bool {
        self.period() < Duration::from_secs(1) / Self::MOST_HERTZ
    }

    /// The time between samples of a clock.
    pub fn period(self) -> Duration {
        match self {
            Self::Hertz(hertz) => Duration::from_secs(1) / hertz.get(),
            Self::Count(nanos) => Duration::from_nanos(nanos.get()),
        }
    }
}

impl Default for Rate {
    /// 99 Hz, which does not keep step with timers that fire at round intervals.
    fn default() -> Self {
        Self::Hertz(NonZeroU32::new(99).expect("99 is not zero"))
    }
}

/// Whether `name` is an event that the kernel counts.
pub(crate) fn is_counted(name: &str) -> bool {
    !["cpu", "wall", "alloc", "lock", "leak", "malloc", "all"].contains(&name)
}

/// What takes CPU samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampler {
    /// The kernel, through `perf_event_open`.
    Perf,
    /// jlume, by stopping each running thread for a moment.
    Ptrace,
    /// The JVM itself, through Flight Recorder.
    Jfr,
}

impl std::str::FromStr for Sampler {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "perf" => Ok(Self::Perf),
            "ptrace" => Ok(Self::Ptrace),
            "jfr" => Ok(Self::Jfr),
            _ => Err("the sampler is perf, ptrace or jfr".to_owned()),
        }
    }
}

/// What to capture. The default is CPU time at 99 Hz, changing nothing in the target.
#[derive(Clone, Debug)]
pub struct Options {
    /// The events, by the names that `-e` takes.
    pub events: Vec<String>,
    /// How often to sample.
    pub rate: Rate,
    /// The sampler, or `None` for the best that works here.
    pub sampler: Option<Sampler>,
    /// Turn on DebugNonSafepoints in a running JVM. This writes one byte to it.
    pub precise: bool,
    /// Leave `JAVA_TOOL_OPTIONS` out of a launched command's environment.
    pub keeps_environment: bool,
    /// Send a launched command's standard output to standard error, because the profile goes there.
    pub needs_standard_output: bool,
    /// Keep buffers and caches small, at the cost of more CPU time.
    pub low_memory: bool,
    /// How long the capture is to last, if that is known. Should jlume be killed, a recording in the JVM ends then.
    pub duration: Option<Duration>,
    /// Changes to the settings of Flight Recorder.
    pub flight_recorder: Settings,
}

impl Options {
    pub(crate) fn has(&self, event: &str) -> bool {
        self.events.iter().any(|name| name == event)
    }

    /// The options for `cpu` and `wall`, if either is wanted. Beside other events, a count is meant for those.
    pub(crate) fn for_clocks(&self) -> Option<Self> {
        (self.has("cpu") || self.has("wall")).then(|| Self { rate: self.clock_rate(), ..self.clone() })
    }

    pub(crate) fn clock_rate(&self) -> Rate {
        let is_for_others = matches!(self.rate, Rate::Count(_)) && self.events.iter().any(|event| is_counted(event));
        if is_for_others { Rate::default() } else { self.rate }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            events: vec!["cpu".to_owned()],
            rate: Rate::default(),
            sampler: None,
            precise: false,
            low_memory: false,
            keeps_environment: false,
            needs_standard_output: false,
            duration: None,
            flight_recorder: Settings::default(),
        }
    }
}
