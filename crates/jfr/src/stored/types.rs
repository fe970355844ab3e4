//! The types of a stored profile. async-profiler's converter reads the standard ones by position, so each has exactly
//! the fields that it expects; only classes, threads and the events that it skips have more.

use super::{COUNTER, GC_PAUSE, LOSS, NOTE, OPERATION, READING, RECORDING, SAMPLE, SPAN, TABLE, THROTTLING};
use crate::encode::{Content, FieldDeclaration, Schema, TypeDeclaration};

pub(super) const THREAD: &str = "java.lang.Thread";
pub(super) const CLASS: &str = "java.lang.Class";
pub(super) const SYMBOL: &str = "jdk.types.Symbol";
pub(super) const METHOD: &str = "jdk.types.Method";
pub(super) const STACK_TRACE: &str = "jdk.types.StackTrace";
pub(super) const FRAME_TYPE: &str = "jdk.types.FrameType";
pub(super) const THREAD_STATE: &str = "jdk.types.ThreadState";
pub(super) const OLD_OBJECT: &str = "jdk.types.OldObject";

pub(super) const EXECUTION_SAMPLE: &str = "jdk.ExecutionSample";
pub(super) const WALL_CLOCK_SAMPLE: &str = "profiler.WallClockSample";
pub(super) const ALLOCATION_SAMPLE: &str = "jdk.ObjectAllocationSample";
pub(super) const OLD_OBJECT_SAMPLE: &str = "jdk.OldObjectSample";
pub(super) const MALLOC: &str = "profiler.Malloc";
pub(super) const EXCEPTION_THROW: &str = "jdk.JavaExceptionThrow";
pub(super) const MONITOR_ENTER: &str = "jdk.JavaMonitorEnter";
pub(super) const MONITOR_WAIT: &str = "jdk.JavaMonitorWait";
pub(super) const THREAD_PARK: &str = "jdk.ThreadPark";
pub(super) const THREAD_SLEEP: &str = "jdk.ThreadSleep";

/// Each with its fields as `name:type`, where the type is one of `field`'s words.
const VALUES: [(&str, &str); 9] = [
    (
        THREAD,
        "osName:text osThreadId:long javaName:text javaThreadId:long group:group virtual:boolean pid:long process:symbol knownIds:int",
    ),
    ("jdk.types.ThreadGroup", "parent:group name:text"),
    (
        CLASS,
        "classLoader:loader name:symbol package:package modifiers:int hidden:boolean isJava:boolean library:symbol frameKind:symbol",
    ),
    ("jdk.types.ClassLoader", "type:class name:symbol"),
    ("jdk.types.Package", "name:symbol exported:boolean"),
    (METHOD, "type:class name:symbol descriptor:symbol modifiers:int hidden:boolean"),
    ("jdk.types.StackFrame", "method:method lineNumber:int bytecodeIndex:int type:frameType"),
    (STACK_TRACE, "truncated:boolean frames:frames"),
    (OLD_OBJECT, "address:address type:class description:text"),
];

const PROFILING: &str = "Java Virtual Machine/Profiling";
const APPLICATION: &str = "Java Application";
const JLUME: &str = "jlume";

/// Each with its label, its categories, and its fields after `startTime`.
const EVENTS: [(&str, &str, &str, &str); 21] = [
    (
        RECORDING,
        "Recording",
        JLUME,
        "version:int target:text pid:long host:text runtime:text sampler:text start:time end:time",
    ),
    (TABLE, "Sample Table", JLUME, "name:text unit:text period:nanos timed:boolean"),
    (COUNTER, "Counter", JLUME, "name:text unit:text"),
    (LOSS, "Lost Samples", JLUME, "reason:text samples:long"),
    (NOTE, "Note", JLUME, "text:text"),
    (READING, "Counter Reading", JLUME, "name:symbol value:double"),
    (
        SAMPLE,
        "Sample",
        JLUME,
        "eventThread:thread stackTrace:stack table:symbol count:long weight:long subject:symbol state:state previousOwner:thread timeless:boolean",
    ),
    (EXECUTION_SAMPLE, "Method Profiling Sample", PROFILING, "sampledThread:thread stackTrace:stack state:state"),
    (
        WALL_CLOCK_SAMPLE,
        "Wall Clock Sample",
        PROFILING,
        "sampledThread:thread stackTrace:stack state:state samples:int",
    ),
    (
        ALLOCATION_SAMPLE,
        "Object Allocation Sample",
        APPLICATION,
        "eventThread:thread stackTrace:stack objectClass:class weight:bytes",
    ),
    (
        OLD_OBJECT_SAMPLE,
        "Old Object Sample",
        PROFILING,
        "eventThread:thread stackTrace:stack allocationTime:time objectSize:bytes object:object",
    ),
    (MALLOC, "Native Allocation", PROFILING, "eventThread:thread stackTrace:stack address:address size:bytes"),
    (
        EXCEPTION_THROW,
        "Java Exception",
        APPLICATION,
        "eventThread:thread stackTrace:stack message:text thrownClass:class",
    ),
    (
        MONITOR_ENTER,
        "Java Monitor Blocked",
        APPLICATION,
        "duration:ticks eventThread:thread stackTrace:stack monitorClass:class previousOwner:thread address:address",
    ),
    (
        MONITOR_WAIT,
        "Java Monitor Wait",
        APPLICATION,
        "duration:ticks eventThread:thread stackTrace:stack monitorClass:class",
    ),
    (
        THREAD_PARK,
        "Java Thread Park",
        APPLICATION,
        "duration:ticks eventThread:thread stackTrace:stack parkedClass:class timeout:nanos until:epochMillis address:address",
    ),
    (THREAD_SLEEP, "Java Thread Sleep", APPLICATION, "duration:ticks eventThread:thread stackTrace:stack"),
    (
        GC_PAUSE,
        "GC Phase Pause",
        "Java Virtual Machine/GC/Phases",
        "duration:ticks eventThread:thread name:symbol description:symbol",
    ),
    (
        OPERATION,
        "VM Operation",
        "Java Virtual Machine/Runtime",
        "duration:ticks eventThread:thread operation:symbol description:symbol safepoint:boolean",
    ),
    (THROTTLING, "CPU Throttling", JLUME, "duration:ticks eventThread:thread name:symbol description:symbol"),
    (SPAN, "Span", JLUME, "duration:ticks eventThread:thread name:symbol description:symbol"),
];

pub(super) fn schema() -> Schema {
    let fields = |list: &'static str| list.split(' ').filter_map(|field| field.split_once(':')).map(field);
    // Ids 0 and 1 are those of metadata and checkpoints.
    let mut schema = Schema::new(2);
    for (name, field) in [(SYMBOL, "string"), (FRAME_TYPE, "description"), (THREAD_STATE, "name")] {
        schema.add(TypeDeclaration::simple(name, field));
    }
    for (name, list) in VALUES {
        schema.add(TypeDeclaration::new(name, fields(list)));
    }
    for (name, label, categories, list) in EVENTS {
        let categories = categories.split('/').map(str::to_owned).collect();
        schema.add(TypeDeclaration { categories, ..TypeDeclaration::event(name, label, fields(list)) });
    }
    schema
}

fn field((name, word): (&str, &str)) -> FieldDeclaration {
    let pooled = |ty| FieldDeclaration { is_pooled: true, ..FieldDeclaration::new(name, ty) };
    match word {
        "time" => FieldDeclaration::amount(name, Content::TIME),
        "ticks" => FieldDeclaration::amount(name, Content::TICKS),
        "nanos" => FieldDeclaration::amount(name, Content::NANOS),
        "epochMillis" => FieldDeclaration::amount(name, Content::EPOCH_MILLIS),
        "bytes" => FieldDeclaration::amount(name, Content::BYTES),
        "address" => FieldDeclaration::amount(name, Content::ADDRESS),
        "text" => FieldDeclaration::new(name, "java.lang.String"),
        "frames" => FieldDeclaration::new(name, "jdk.types.StackFrame[]"),
        "thread" => pooled(THREAD),
        "group" => pooled("jdk.types.ThreadGroup"),
        "class" => pooled(CLASS),
        "loader" => pooled("jdk.types.ClassLoader"),
        "package" => pooled("jdk.types.Package"),
        "symbol" => pooled(SYMBOL),
        "method" => pooled(METHOD),
        "stack" => pooled(STACK_TRACE),
        "frameType" => pooled(FRAME_TYPE),
        "state" => pooled(THREAD_STATE),
        "object" => pooled(OLD_OBJECT),
        primitive => FieldDeclaration::new(name, primitive),
    }
}
