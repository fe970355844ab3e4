//! One thing that is wrong, as `report`, its JSON and the page show it.

use jlume_model::{ThreadState, Timestamp};
use serde::{Serialize, Serializer};

/// One thing that is wrong, or that costs the most.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// What sort of problem it is.
    pub kind: FindingKind,
    /// One sentence.
    pub summary: String,
    /// The name of the frame to blame: the application's own wherever there is one.
    pub culprit: Option<String>,
    /// What it costs.
    pub cost: Cost,
    /// Whether it is a fault. A healthy program has hot code too, and that is no alarm.
    pub alarm: bool,
    /// The kinds of the findings that had the same cause, and were merged into this one.
    pub also: Vec<FindingKind>,
    /// The samples that show it.
    pub evidence: Evidence,
}

/// What sort of problem a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// Java code that uses much of the CPU.
    HotCode,
    /// CPU time in the kernel.
    Kernel,
    /// CPU time in native code.
    Native,
    /// Code that allocates much.
    Allocation,
    /// A contended lock.
    Lock,
    /// Slow blocking calls.
    Blocking,
    /// Objects that survive and grow in number.
    Leak,
    /// Stretches of time without progress. The page marks its [`Evidence::ranges`] on the timeline.
    Stall,
    /// Much time in the garbage collector.
    GcPressure,
    /// Much time in the JIT compilers.
    JitPressure,
    /// Exceptions thrown at a high rate.
    Exceptions,
    /// Virtual threads that block their carriers.
    Pinning,
    /// A pool with no free member.
    PoolExhaustion,
}

impl FindingKind {
    /// A few words for it, as they stand inside a sentence.
    pub fn label(self) -> &'static str {
        match self {
            Self::HotCode => "hot code",
            Self::Kernel => "kernel time",
            Self::Native => "native code",
            Self::Allocation => "allocation",
            Self::Lock => "contended lock",
            Self::Blocking => "blocking calls",
            Self::Leak => "leak",
            Self::Stall => "stall",
            Self::GcPressure => "GC pressure",
            Self::JitPressure => "JIT pressure",
            Self::Exceptions => "exceptions",
            Self::Pinning => "pinned virtual threads",
            Self::PoolExhaustion => "pool exhaustion",
        }
    }
}

/// What a [`Finding`] costs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cost {
    /// From 0 to 1, comparable across kinds.
    pub share: f64,
    /// A few words with the figure and its unit: `38% of CPU`, `1.2 GiB/s`.
    pub text: String,
}

/// The samples behind a [`Finding`], which a click in the page opens. What is left empty is not narrowed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Evidence {
    /// The name of the sample table.
    pub event: Option<String>,
    /// The name of the frame to show, with its callers and callees.
    pub frame: Option<String>,
    /// The class allocated, locked or thrown, or the file or host.
    pub subject: Option<String>,
    /// Names of threads or of pools, as `Symbols::thread_name` and `names::pool` spell them.
    pub threads: Vec<String>,
    /// What the threads were doing.
    #[serde(serialize_with = "state_name")]
    pub state: Option<ThreadState>,
    /// When it happened. A click selects the longest.
    pub ranges: Vec<TimeRange>,
}

/// A stretch of time. JSON has both ends in seconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct TimeRange {
    /// Its first moment.
    #[serde(serialize_with = "epoch_seconds")]
    pub from: Timestamp,
    /// The first moment after it.
    #[serde(serialize_with = "epoch_seconds")]
    pub to: Timestamp,
}

fn state_name<S: Serializer>(state: &Option<ThreadState>, serializer: S) -> Result<S::Ok, S::Error> {
    state.map(ThreadState::name).serialize(serializer)
}

fn epoch_seconds<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64((time.nanos() / 1000) as f64 / 1e6)
}
