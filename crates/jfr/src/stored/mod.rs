//! jlume's stored format: a whole profile as Flight Recorder chunks. docs/jfr-format.md specifies it.

mod constants;
mod types;
mod writer;

use std::time::Duration;

use jlume_model::{Event, FrameKind, Profile, Provenance, SpanKind, ThreadState, Timestamp, Unit};
pub use writer::{Writer, write_profile};

use crate::{Chunk, Error, Type};

/// Raised only by a change that an older reader would misread. New types and fields need none.
const VERSION: u64 = 1;

/// The most notes, reasons for losses and counters of a profile, each of which is found by a search.
const MAX_LISTED: usize = 10_000;

const RECORDING: &str = "jlume.Recording";
const TABLE: &str = "jlume.Table";
const COUNTER: &str = "jlume.Counter";
const LOSS: &str = "jlume.Loss";
const NOTE: &str = "jlume.Note";
pub(crate) const SAMPLE: &str = "jlume.Sample";
pub(crate) const READING: &str = "jlume.Reading";

const GC_PAUSE: &str = "jdk.GCPhasePause";
const OPERATION: &str = "jdk.ExecuteVMOperation";
const THROTTLING: &str = "jlume.Throttling";
const SPAN: &str = "jlume.Span";
pub(crate) const SPANS: [&str; 4] = [GC_PAUSE, OPERATION, THROTTLING, SPAN];

// The bits of a thread's `knownIds`.
pub(crate) const HAS_OS_ID: u64 = 1;
pub(crate) const HAS_JAVA_ID: u64 = 2;
pub(crate) const HAS_PID: u64 = 4;

/// The key of the symbol that stands in for a missing descriptor, which other readers cannot do without.
pub(crate) const NO_DESCRIPTOR: u64 = 1;

/// What Flight Recorder puts in a `long` that has no value.
const ABSENT: u64 = i64::MIN.cast_unsigned();

/// Each kind with its name and the key of its frame type. The first seven are the frame types, as async-profiler
/// numbers them; the others borrow one, and their class names the true kind.
const FRAME_KINDS: [(FrameKind, &str, u64); 11] = [
    (FrameKind::Interpreted, "Interpreted", 0),
    (FrameKind::Compiled, "JIT compiled", 1),
    (FrameKind::Inlined, "Inlined", 2),
    (FrameKind::Native, "Native", 3),
    (FrameKind::Vm, "C++", 4),
    (FrameKind::Kernel, "Kernel", 5),
    (FrameKind::C1, "C1 compiled", 6),
    (FrameKind::NativeMethod, "Native method", 1),
    (FrameKind::Stub, "Stub", 3),
    (FrameKind::Marker, "Marker", 3),
    (FrameKind::Unknown, "Unknown", 3),
];
const FRAME_TYPES: usize = 7;

/// Thread states by key. Key 0 is a sample that has none.
const STATES: [Option<ThreadState>; 9] = [
    None,
    Some(ThreadState::Running),
    Some(ThreadState::Runnable),
    Some(ThreadState::Monitor),
    Some(ThreadState::Waiting),
    Some(ThreadState::Parked),
    Some(ThreadState::Sleeping),
    Some(ThreadState::Io),
    Some(ThreadState::Idle),
];
/// Added to the key of a CPU sample's state. All those are named `STATE_DEFAULT`, by which async-profiler's converter
/// tells CPU time from wall-clock time.
const CPU_STATES: u64 = 32;

pub(crate) fn frame_kind(name: &str) -> Option<FrameKind> {
    FRAME_KINDS.iter().find(|(_, known, _)| *known == name).map(|(kind, ..)| *kind)
}

pub(crate) fn state_of_key(key: u64) -> Option<ThreadState> {
    *STATES.get((key % CPU_STATES) as usize)?
}

/// A stored span's kind, and the field with its name.
pub(crate) fn span_kind(event: &crate::Event) -> Option<(SpanKind, &'static str)> {
    Some(match &*event.ty().name {
        GC_PAUSE => (SpanKind::GcPause, "name"),
        OPERATION => (SpanKind::Safepoint, "operation"),
        THROTTLING => (SpanKind::Throttling, "name"),
        SPAN => (SpanKind::Custom, "name"),
        _ => return None,
    })
}

/// Whether jlume wrote the chunk.
pub(crate) fn is_stored(chunk: &Chunk) -> bool {
    chunk.metadata().by_name(RECORDING).is_some()
}

/// Whether [`read_declarations`] needs the events of this type.
pub(crate) fn is_declaration(ty: &Type) -> bool {
    [RECORDING, TABLE, COUNTER, LOSS, NOTE].contains(&&*ty.name)
}

/// A table of a stored profile.
pub(crate) struct Declared {
    pub event: Event,
    /// If not, its events have the start of the chunk in place of a time.
    pub is_timed: bool,
}

/// Adds a chunk's provenance and counters to `profile`, and returns its tables.
pub(crate) fn read_declarations(
    chunk: &Chunk,
    events: &[crate::Event],
    profile: &mut Profile,
) -> Result<Vec<Declared>, Error> {
    let (mut tables, mut provenance) = (Vec::new(), Provenance::default());
    for event in events {
        let listed = |it: &Provenance| it.notes.len() + it.losses.len();
        if listed(&provenance).max(listed(&profile.provenance)) + profile.counters.len() > MAX_LISTED {
            return Err(Error::Malformed {
                offset: chunk.offset(),
                what: "it has over 10,000 notes, losses and counters",
            });
        }
        let text = |field| event.get(field).into_str().map(String::from);
        let number = |field| event.get(field).as_i64().map(i64::cast_unsigned);
        let present = |field| number(field).filter(|number| *number != ABSENT);
        let time = |field| present(field).map(|ticks| timestamp(chunk.header().epoch_nanos(ticks.cast_signed())));
        let unit = || Unit::ALL.into_iter().find(|unit| event.get("unit").as_str() == Some(unit.name()));
        match &*event.ty().name {
            RECORDING => {
                if let Some(version) = number("version").filter(|version| *version > VERSION) {
                    return Err(Error::StoredVersion(version));
                }
                (provenance.target, provenance.host) = (text("target"), text("host"));
                (provenance.runtime, provenance.sampler) = (text("runtime"), text("sampler"));
                (provenance.start, provenance.end) = (time("start"), time("end"));
                provenance.pid = present("pid").and_then(|pid| pid.try_into().ok());
            }
            TABLE => tables.extend(text("name").zip(unit()).map(|(name, unit)| Declared {
                event: Event { name, unit, period: present("period").map(Duration::from_nanos) },
                is_timed: event.get("timed").is_true(),
            })),
            COUNTER => _ = text("name").zip(unit()).map(|(name, unit)| profile.counter_mut(&name, unit)),
            LOSS => provenance.lose(&text("reason").unwrap_or_default(), number("samples").unwrap_or(0)),
            NOTE => text("text").into_iter().for_each(|text| provenance.note(text)),
            _ => {}
        }
    }
    profile.provenance.merge(&provenance);
    Ok(tables)
}

/// Nanoseconds since the epoch as the model keeps them. Stored profiles use all 64 bits.
pub(crate) fn timestamp(epoch_nanos: i64) -> Timestamp {
    Timestamp::from_nanos(epoch_nanos.cast_unsigned())
}
