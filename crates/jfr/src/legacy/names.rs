//! Today's names for the types and fields of format 0.9.

/// Built-in events whose name is not simply the last part of their path in camel case.
const EVENTS: &[(&str, &str)] = &[
    ("java/error_throw", "JavaErrorThrow"),
    ("java/exception_throw", "JavaExceptionThrow"),
    ("java/monitor_enter", "JavaMonitorEnter"),
    ("java/monitor_wait", "JavaMonitorWait"),
    ("java/object_alloc_in_new_TLA", "ObjectAllocationInNewTLAB"),
    ("java/object_alloc_in_new_TLAB", "ObjectAllocationInNewTLAB"),
    ("java/object_alloc_outside_TLA", "ObjectAllocationOutsideTLAB"),
    ("java/object_alloc_outside_TLAB", "ObjectAllocationOutsideTLAB"),
    ("java/statistics/class_loading", "ClassLoadingStatistics"),
    ("java/statistics/thread_allocation", "ThreadAllocationStatistics"),
    ("java/statistics/threads", "JavaThreadStatistics"),
    ("java/statistics/throwables", "ExceptionStatistics"),
    ("os/cpu_load", "CPULoad"),
    ("os/information", "OSInformation"),
    ("os/processor/context_switch_rate", "ThreadContextSwitchRate"),
    ("os/processor/cpu_information", "CPUInformation"),
    ("os/processor/cpu_load", "CPULoad"),
    ("os/processor/cpu_tsc", "CPUTimeStampCounter"),
    ("recordings/recording", "ActiveRecording"),
    ("recordings/recording_setting", "ActiveSetting"),
    ("vm/class/load", "ClassLoad"),
    ("vm/class/unload", "ClassUnload"),
    ("vm/code_cache/config", "CodeCacheConfiguration"),
    ("vm/code_cache/full", "CodeCacheFull"),
    ("vm/code_cache/stats", "CodeCacheStatistics"),
    ("vm/code_sweeper/config", "CodeSweeperConfiguration"),
    ("vm/code_sweeper/stats", "CodeSweeperStatistics"),
    ("vm/code_sweeper/sweep", "SweepCodeCache"),
    ("vm/compiler/config", "CompilerConfiguration"),
    ("vm/compiler/failure", "CompilationFailure"),
    ("vm/compiler/phase", "CompilerPhase"),
    ("vm/compiler/stats", "CompilerStatistics"),
    ("vm/flag/boolean", "BooleanFlag"),
    ("vm/flag/boolean_changed", "BooleanFlagChanged"),
    ("vm/flag/double", "DoubleFlag"),
    ("vm/flag/double_changed", "DoubleFlagChanged"),
    ("vm/flag/long", "LongFlag"),
    ("vm/flag/long_changed", "LongFlagChanged"),
    ("vm/flag/string", "StringFlag"),
    ("vm/flag/string_changed", "StringFlagChanged"),
    ("vm/flag/ulong", "UnsignedLongFlag"),
    ("vm/flag/ulong_changed", "UnsignedLongFlagChanged"),
    ("vm/gc/collector/parold_garbage_collection", "ParallelOldGarbageCollection"),
    ("vm/gc/configuration/gc", "GCConfiguration"),
    ("vm/gc/configuration/heap", "GCHeapConfiguration"),
    ("vm/gc/configuration/survivor", "GCSurvivorConfiguration"),
    ("vm/gc/configuration/tlab", "GCTLABConfiguration"),
    ("vm/gc/configuration/young_generation", "YoungGenerationConfiguration"),
    ("vm/gc/detailed/allocation_requiring_gc", "AllocationRequiringGC"),
    ("vm/gc/detailed/evacuation_info", "EvacuationInformation"),
    ("vm/gc/detailed/object_count_after_gc", "ObjectCountAfterGC"),
    ("vm/gc/heap/ps_summary", "PSHeapSummary"),
    ("vm/gc/heap/summary", "GCHeapSummary"),
    ("vm/gc/metaspace/allocation_failure", "MetaspaceAllocationFailure"),
    ("vm/gc/metaspace/chunk_free_list_summary", "MetaspaceChunkFreeListSummary"),
    ("vm/gc/metaspace/gc_threshold", "MetaspaceGCThreshold"),
    ("vm/gc/metaspace/out_of_memory", "MetaspaceOOM"),
    ("vm/gc/phases/pause", "GCPhasePause"),
    ("vm/gc/phases/pause_level_1", "GCPhasePauseLevel1"),
    ("vm/gc/phases/pause_level_2", "GCPhasePauseLevel2"),
    ("vm/gc/phases/pause_level_3", "GCPhasePauseLevel3"),
    ("vm/gc/reference/statistics", "GCReferenceStatistics"),
    ("vm/info", "JVMInformation"),
    ("vm/prof/execution_sampling_info", "ExecutionSampling"),
    ("vm/runtime/execute_vm_operation", "ExecuteVMOperation"),
];

/// The folders whose other events are known by the last part of their path alone.
const PLAIN_FOLDERS: [&str; 10] = [
    "java",
    "os",
    "os/memory",
    "vm",
    "vm/compiler",
    "vm/gc/collector",
    "vm/gc/detailed",
    "vm/gc/heap",
    "vm/prof",
    "vm/runtime",
];

/// By the type's new name and the field's old one.
const FIELDS: &[(&str, &str, &str)] = &[
    ("java.lang.Class", "loaderClass", "classLoader"),
    ("jdk.CPULoad", "system", "jvmSystem"),
    ("jdk.CPULoad", "total", "machineTotal"),
    ("jdk.CPULoad", "user", "jvmUser"),
    ("jdk.Compilation", "compileID", "compileId"),
    ("jdk.ExecutionSample", "stacktrace", "stackTrace"),
    ("jdk.ExecutionSample", "thread", "sampledThread"),
    ("jdk.JavaExceptionThrow", "class", "thrownClass"),
    ("jdk.JavaMonitorEnter", "class", "monitorClass"),
    ("jdk.JavaMonitorEnter", "klass", "monitorClass"),
    ("jdk.JavaMonitorEnter", "owner", "previousOwner"),
    ("jdk.JavaMonitorWait", "class", "monitorClass"),
    ("jdk.JavaMonitorWait", "klass", "monitorClass"),
    ("jdk.ObjectAllocationInNewTLAB", "class", "objectClass"),
    ("jdk.ObjectAllocationInNewTLAB", "tlaSize", "tlabSize"),
    ("jdk.ObjectAllocationOutsideTLAB", "class", "objectClass"),
    ("jdk.ObjectCount", "class", "objectClass"),
    ("jdk.ObjectCountAfterGC", "class", "objectClass"),
    ("jdk.ThreadPark", "class", "parkedClass"),
    ("jdk.ThreadPark", "klass", "parkedClass"),
    ("jdk.types.FrameType", "desc", "description"),
    ("jdk.types.Method", "class", "type"),
    ("jdk.types.Method", "signature", "descriptor"),
    ("jdk.types.StackFrame", "bci", "bytecodeIndex"),
    ("jdk.types.StackFrame", "line", "lineNumber"),
    ("jdk.types.Symbol", "utf8", "string"),
];

pub(super) fn event(path: &str, is_built_in: bool) -> String {
    if !is_built_in {
        return path.replace('/', ".");
    }
    let renamed = EVENTS.iter().find(|(old, _)| *old == path).map(|(_, new)| (*new).to_owned());
    let name = renamed.unwrap_or_else(|| {
        let plain = path.rsplit_once('/').filter(|(folder, _)| PLAIN_FOLDERS.contains(folder));
        plain.map_or(path, |(_, last)| last).split(['/', '_']).map(capitalised).collect()
    });
    format!("jdk.{name}")
}

pub(super) fn pool(name: &str) -> String {
    match name {
        "Class" | "Thread" => format!("java.lang.{name}"),
        "UTFConstant" => "jdk.types.Symbol".to_owned(),
        _ => format!("jdk.types.{name}"),
    }
}

pub(super) fn field<'a>(ty: &str, old: &'a str) -> &'a str {
    FIELDS.iter().find(|field| (field.0, field.1) == (ty, old)).map_or(old, |field| field.2)
}

pub(super) fn capitalised(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}
