//! Which event types fill which table, and how they are weighed.

use jlume_model::{ThreadState, Unit};

/// How an event is weighed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weigh {
    /// As one tick of a timer, or as many as this field says if the type has it.
    Ticks(&'static str),
    /// As one occurrence.
    Once,
    Duration,
    /// By this field, times the float `weight` by which Datadog's profiler makes up for sampling.
    Bytes(&'static str),
    /// By its `weight` and `count`, as jlume stored them.
    Stored,
}

impl Weigh {
    pub fn unit(self) -> Unit {
        match self {
            Self::Ticks(_) | Self::Stored => Unit::Samples,
            Self::Once => Unit::Count,
            Self::Duration => Unit::Nanoseconds,
            Self::Bytes(_) => Unit::Bytes,
        }
    }
}

/// An event type that is more than "an event with a stack".
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub ty: &'static str,
    /// Empty for the type's own name.
    pub table: &'static str,
    pub weigh: Weigh,
    /// The field with the class or text that the event is about.
    pub subject: &'static str,
    pub state: Option<ThreadState>,
    /// The field with the moment that matters.
    pub time: &'static str,
    /// Types that measure the same thing better. If a chunk has events of one, this type's are left out.
    pub yields_to: &'static [&'static str],
    /// The events are collected under the type's name, and get the table's only if no other source has taken it.
    /// That is for writers which put chunks of their own beside the JDK's, for the same stretch of time.
    pub stands_aside: bool,
}

impl Source {
    pub const fn new(ty: &'static str, table: &'static str, weigh: Weigh, subject: &'static str) -> Self {
        Self { ty, table, weigh, subject, state: None, time: "startTime", yields_to: &[], stands_aside: false }
    }

    const fn wait(ty: &'static str, table: &'static str, subject: &'static str, state: ThreadState) -> Self {
        Self { state: Some(state), ..Self::new(ty, table, Weigh::Duration, subject) }
    }

    const fn leak(ty: &'static str, weigh: Weigh, subject: &'static str) -> Self {
        Self { time: "allocationTime", ..Self::new(ty, "leak", weigh, subject) }.aside()
    }

    const fn yields_to(self, yields_to: &'static [&'static str]) -> Self {
        Self { yields_to, ..self }
    }

    const fn aside(self) -> Self {
        Self { stands_aside: true, ..self }
    }
}

const IN_NEW_TLAB: &str = "jdk.ObjectAllocationInNewTLAB";
pub(super) const OUTSIDE_TLAB: &str = "jdk.ObjectAllocationOutsideTLAB";
pub(super) const ALLOCATION_SAMPLE: &str = "jdk.ObjectAllocationSample";
pub(super) const EXECUTION_SAMPLE: &str = "jdk.ExecutionSample";
pub(super) const EXCEPTION_THROW: &str = "jdk.JavaExceptionThrow";

pub(super) const SOURCES: [Source; 28] = [
    Source::new("jdk.CPUTimeSample", "cpu", Weigh::Ticks(""), ""),
    Source::new(EXECUTION_SAMPLE, "cpu", Weigh::Ticks(""), "").yields_to(&["jdk.CPUTimeSample"]),
    Source::new("datadog.ExecutionSample", "cpu", Weigh::Ticks("weight"), "").aside(),
    Source::new("jdk.NativeMethodSample", "", Weigh::Ticks(""), ""),
    Source::new("profiler.WallClockSample", "wall", Weigh::Ticks("samples"), ""),
    Source::new("datadog.MethodSample", "wall", Weigh::Ticks("weight"), "").aside(),
    // A new buffer stands for everything that the thread will allocate in it.
    Source::new(IN_NEW_TLAB, "alloc", Weigh::Bytes("tlabSize"), "objectClass"),
    Source::new(OUTSIDE_TLAB, "alloc", Weigh::Bytes("allocationSize"), "objectClass").yields_to(&[ALLOCATION_SAMPLE]),
    Source::new(ALLOCATION_SAMPLE, "alloc", Weigh::Bytes("weight"), "objectClass").yields_to(&[IN_NEW_TLAB]),
    Source::new("datadog.ObjectSample", "alloc", Weigh::Bytes("size"), "objectClass").aside(),
    Source::wait("jdk.JavaMonitorEnter", "lock", "monitorClass", ThreadState::Monitor),
    Source::wait("jdk.JavaMonitorWait", "lock", "monitorClass", ThreadState::Waiting),
    Source::wait("jdk.ThreadPark", "lock", "parkedClass", ThreadState::Parked),
    Source::wait("jdk.ThreadSleep", "lock", "", ThreadState::Sleeping),
    Source::leak("jdk.OldObjectSample", Weigh::Bytes("objectSize"), "object"),
    Source::leak("profiler.LiveObject", Weigh::Bytes("allocationSize"), "objectClass"),
    Source::new("datadog.HeapLiveObject", "leak", Weigh::Bytes("size"), "objectClass").aside(),
    Source::new("profiler.Malloc", "malloc", Weigh::Bytes("size"), ""),
    Source::new(EXCEPTION_THROW, "exceptions", Weigh::Once, "thrownClass"),
    Source::new("jdk.JavaErrorThrow", "exceptions", Weigh::Once, "thrownClass").yields_to(&[EXCEPTION_THROW]),
    Source::new("datadog.ExceptionSample", "exceptions", Weigh::Once, "type").aside(),
    Source::wait("jdk.FileRead", "file-io", "path", ThreadState::Io),
    Source::wait("jdk.FileWrite", "file-io", "path", ThreadState::Io),
    Source::wait("jdk.FileForce", "file-io", "path", ThreadState::Io),
    Source::wait("jdk.SocketRead", "socket-io", "host", ThreadState::Io),
    Source::wait("jdk.SocketWrite", "socket-io", "host", ThreadState::Io),
    Source::new("jdk.VirtualThreadPinned", "", Weigh::Duration, "pinnedReason"),
    Source::new(crate::stored::SAMPLE, "", Weigh::Stored, "subject"),
];
