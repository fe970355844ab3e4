//! Which of the events asked for come from Flight Recorder, and the settings that record them cheaply.

use std::time::Duration;

use jlume_control::recorder::Settings;
use jlume_model::{Event, Unit};
use jlume_unwind::hotspot;

use crate::{Error, Options, Sampler};

const ALL: [&str; 5] = ["cpu", "wall", "alloc", "lock", "leak"];

const STACK: (&str, &str) = ("stackTrace", "true");
const EVERY_SECOND: &[(&str, &str)] = &[("period", "1 s")];
/// A throttle would make the totals of waiting time wrong, and the threshold bounds the rate already.
const SLOW_IO: &[(&str, &str)] = &[STACK, ("threshold", "5 ms"), ("throttle", "off")];

/// What goes on beside the samples. Each costs next to nothing.
const CONTEXT: [(&str, &[(&str, &str)]); 18] = [
    ("jdk.JVMInformation", &[("period", "beginChunk")]),
    ("jdk.DataLoss", &[]),
    ("jdk.GarbageCollection", &[("threshold", "0 ms")]),
    ("jdk.GCPhasePause", &[("threshold", "0 ms")]),
    ("jdk.GCHeapSummary", &[]),
    ("jdk.SafepointBegin", &[("threshold", "1 ms")]),
    ("jdk.ExecuteVMOperation", &[("threshold", "0 ms")]),
    ("jdk.ContainerCPUThrottling", EVERY_SECOND),
    ("jdk.CPULoad", EVERY_SECOND),
    ("jdk.CompilerStatistics", EVERY_SECOND),
    ("jdk.ClassLoadingStatistics", EVERY_SECOND),
    ("jdk.ExceptionStatistics", EVERY_SECOND),
    ("jdk.JavaThreadStatistics", EVERY_SECOND),
    ("jdk.CodeCacheFull", &[]),
    ("jdk.DirectBufferStatistics", EVERY_SECOND),
    ("jdk.ResidentSetSize", EVERY_SECOND),
    ("jdk.ThreadAllocationStatistics", &[("period", "everyChunk")]),
    ("jdk.ActiveSetting", &[]),
];

/// What `all` adds: events with stacks that are rare unless something is wrong.
const TROUBLE: [(&str, &[(&str, &str)]); 12] = [
    ("jdk.FileRead", SLOW_IO),
    ("jdk.FileWrite", SLOW_IO),
    ("jdk.FileForce", &[STACK, ("threshold", "1 ms")]),
    ("jdk.SocketRead", SLOW_IO),
    ("jdk.SocketWrite", SLOW_IO),
    ("jdk.VirtualThreadPinned", &[STACK, ("threshold", "1 ms")]),
    ("jdk.SystemGC", &[STACK, ("threshold", "0 ms")]),
    ("jdk.ZAllocationStall", &[STACK, ("threshold", "0 ms")]),
    ("jdk.GCLocker", &[STACK, ("threshold", "10 ms")]),
    ("jdk.MetaspaceOOM", &[STACK]),
    ("jdk.Deoptimization", &[STACK]),
    ("jdk.ThreadStart", &[STACK]),
];

/// The part of a capture that Flight Recorder provides.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    /// The tables asked for by name. The capture fails without them.
    pub named: Vec<&'static str>,
    /// Whether `all` was asked for, which takes what it can get.
    pub is_all: bool,
    pub period: Duration,
    pub duration: Option<Duration>,
    pub extra: Settings,
}

impl Wanted {
    /// Splits `options` into what Flight Recorder is to provide, and what is sampled from outside.
    pub fn split(options: &Options) -> (Self, Options) {
        let has = |name: &str| options.events.iter().any(|event| event == name);
        let (is_all, is_sampler) = (has("all"), options.sampler == Some(Sampler::Jfr));
        let mut named: Vec<_> = ALL[2..].iter().copied().filter(|name| has(name)).collect();
        named.extend((is_sampler && (has("cpu") || is_all)).then_some("cpu"));
        let mut outside = options.clone();
        outside.events.extend(ALL[..2].iter().filter(|name| is_all && !has(name)).map(|name| name.to_string()));
        outside.events.retain(|event| event != "all" && !named.contains(&event.as_str()));
        outside.sampler.take_if(|_| is_sampler);
        let (period, extra) = (options.clock_rate().period(), options.flight_recorder.clone());
        (Self { named, is_all, period, duration: options.duration, extra }, outside)
    }

    /// Takes over CPU sampling if `failure` means that no sampler outside is allowed, and says whether it did.
    pub fn stand_in(&mut self, failure: &Error, outside: &Options) -> bool {
        let is_denied =
            matches!(failure, Error::Yama { .. } | Error::MayNotRead(_) | Error::PerfDenied(_) | Error::Traced { .. });
        let is_too_new = matches!(failure, Error::Jvm(hotspot::Error::TooNew(_)));
        let can_do_without = |event: &String| event == "cpu" || (self.is_all && event == "wall");
        let takes_over = (is_denied || is_too_new)
            && outside.sampler.is_none()
            && !outside.precise
            && outside.events.iter().all(can_do_without);
        self.named.extend(takes_over.then_some("cpu"));
        takes_over
    }

    /// Whether the capture is pointless without Flight Recorder.
    pub fn is_required(&self) -> bool {
        !self.named.is_empty() || self.extra.has_changes()
    }

    pub fn is_anything(&self) -> bool {
        self.is_required() || self.is_all
    }

    pub fn has(&self, table: &str) -> bool {
        self.named.contains(&table) || (self.is_all && ALL[2..].contains(&table))
    }

    /// Whether a table is to stay. The JVM's other recordings, and the application's own events, fill tables too.
    pub fn keeps(&self, table: &str) -> bool {
        match table {
            "jdk.NativeMethodSample" => false,
            _ if ALL.contains(&table) => self.has(table),
            _ => self.is_all || self.extra.has_changes(),
        }
    }

    /// The tables that exist even if they stay empty.
    pub fn tables(&self, java_version: u32) -> impl Iterator<Item = Event> {
        let leak_unit = if java_version < 21 { Unit::Count } else { Unit::Bytes };
        let units = [("cpu", Unit::Samples), ("alloc", Unit::Bytes), ("lock", Unit::Nanoseconds), ("leak", leak_unit)];
        units.into_iter().filter(|(name, _)| self.has(name)).map(|(name, unit)| Event::new(name, unit))
    }

    pub fn settings(&self, java_version: u32) -> Settings {
        let mut settings = Settings::default();
        let trouble = TROUBLE.iter().filter(|_| self.is_all);
        CONTEXT.iter().chain(trouble).for_each(|(event, values)| settings.enable(event, values));
        if self.has("cpu") && java_version >= 25 {
            settings.enable("jdk.CPUTimeSample", &[STACK, ("throttle", &format!("{} us", self.period.as_micros()))]);
            settings.enable("jdk.CPUTimeSamplesLost", &[]);
        } else if self.has("cpu") {
            settings.enable("jdk.ExecutionSample", &[("period", &format!("{} ms", self.period.as_millis().max(1)))]);
        }
        if self.has("alloc") && java_version >= 16 {
            settings.enable("jdk.ObjectAllocationSample", &[STACK, ("throttle", "500/s")]);
        } else if self.has("alloc") {
            settings.enable("jdk.ObjectAllocationInNewTLAB", &[STACK]);
            settings.enable("jdk.ObjectAllocationOutsideTLAB", &[STACK]);
        }
        if self.has("lock") {
            settings.enable("jdk.JavaMonitorEnter", &[STACK, ("threshold", "100 us")]);
            // Idle workers park too, once for each task.
            settings.enable("jdk.ThreadPark", &[STACK, ("threshold", "1 ms")]);
        }
        if self.has("leak") {
            // A search for the paths to the roots would stop the application for as long as a full collection.
            settings.enable("jdk.OldObjectSample", &[STACK, ("cutoff", "0 ns")]);
        }
        if self.is_all && java_version >= 25 {
            settings.extend(&exceptions());
        }
        settings.extend(&self.extra);
        settings
    }

    /// Settings to turn on only in short bursts. Before JDK 25 nothing limits the rate of exception events, and in a
    /// storm each would double its exception's cost.
    pub fn burst(&self, java_version: u32) -> Option<Settings> {
        (self.is_all && java_version < 25).then(exceptions)
    }

    /// What the tables leave out.
    pub fn notes(&self, java_version: u32) -> impl Iterator<Item = &'static str> {
        let notes = [
            (
                self.has("cpu"),
                "Flight Recorder sees only Java frames; JVM, native and kernel frames need --sampler perf.",
            ),
            (
                self.has("cpu") && java_version < 25,
                "Before JDK 25, Flight Recorder samples at most five threads in Java code at each tick, and drops \
                 stacks that it cannot walk without counting them, so its samples are only roughly CPU time.",
            ),
            (
                self.has("lock"),
                "Waits shorter than 0.1 ms for a monitor, or 1 ms for a java.util.concurrent lock, are not in the \
                 lock samples; -e wall sees waits of any length.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note)
    }
}

fn exceptions() -> Settings {
    let mut settings = Settings::default();
    settings.enable("jdk.JavaExceptionThrow", &[STACK, ("throttle", "100/s")]);
    settings
}
