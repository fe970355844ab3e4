//! The views. Their names, titles and headings are those that scripts know from the JDK, its misspellings included.

use super::definition::{Column, View};
use super::fold::Fold;

const TIME: &str = "startTime";
const DURATION: &str = "duration";
const THREAD: &str = "eventThread";
const STACK: &str = "stackTrace";
const RUNNING: &str = "stackTrace.@top";
const APPLICATION: &str = "stackTrace.@application";
const KIND: &str = "@label";

/// The rows of a ranking.
const TOP: usize = 25;

/// The views under the heading of each group.
pub(super) fn groups() -> [(&'static str, Vec<View>); 3] {
    [
        ("Java virtual machine views", [collector(), pauses(), compiler(), runtime()].concat()),
        ("Environment views", [host(), settings()].concat()),
        ("Application views", [execution(), memory(), waiting(), threads()].concat()),
    ]
}

/// A key, a field of the one event in a row, or of the last event of many.
fn value(heading: &str, path: &str) -> Column {
    Column::new(heading, Fold::Last, path)
}

/// A [`value`] under its field's own label.
fn field(path: &str) -> Column {
    value("", path)
}

fn fields(paths: &str) -> impl Iterator<Item = Column> {
    paths.split(' ').map(field)
}

fn count(heading: &str) -> Column {
    Column::new(heading, Fold::Count, TIME)
}

fn first(heading: &str, path: &str) -> Column {
    Column::new(heading, Fold::First, path)
}

fn change(heading: &str, path: &str) -> Column {
    Column::new(heading, Fold::Change, path)
}

fn sum(heading: &str, path: &str) -> Column {
    Column::new(heading, Fold::Sum, path)
}

fn mean(heading: &str, path: &str) -> Column {
    Column::new(heading, Fold::Mean, path)
}

fn least(heading: &str, path: &str) -> Column {
    Column::new(heading, Fold::Least, path)
}

fn most(heading: &str, path: &str) -> Column {
    Column::new(heading, Fold::Most, path)
}

fn percentile(heading: &str, share: f64) -> Column {
    Column::new(heading, Fold::Quantile(share), DURATION)
}

fn phase_times() -> [Column; 5] {
    let total = sum("Total", DURATION).falling();
    [mean("Average", DURATION), percentile("P95", 0.95), most("Longest", DURATION), count("Count"), total]
}

fn collector() -> Vec<View> {
    const GC: &[&str] = &["GarbageCollection", "GCHeapSummary", "YoungGarbageCollection", "OldGarbageCollection"];
    let references = |heading, kind| value(heading, "count").when("type", kind);
    vec![
        View::table("gc", "Garbage Collections", GC).by(&["gcId"]).show([
            value("Start", TIME).of(&GC[..1]).rising(),
            field("gcId"),
            value("Type", KIND).of(&GC[2..]).or("Unknown"),
            value("Heap Before GC", "heapUsed").when("when", "Before GC"),
            value("Heap After GC", "heapUsed").when("when", "After GC"),
            value("Longest Pause", "longestPause"),
        ]),
        View::table("gc-references", "GC References", &["GCReferenceStatistics"]).by(&["gcId"]).show([
            value("Time", TIME),
            field("gcId").rising(),
            references("Soft Ref.", "Soft reference"),
            references("Weak Ref.", "Weak reference"),
            references("Phantom Ref.", "Phantom reference"),
            references("Final Ref.", "Final reference"),
            sum("Total Count", "count"),
        ]),
        View::table("gc-allocation-trigger", "GC Allocation Trigger", &["AllocationRequiringGC"])
            .by(&[APPLICATION])
            .show([
                value("Trigger Method (Non-JDK)", APPLICATION),
                count("Count"),
                sum("Total Requested", "size").rising(),
            ]),
        View::form("gc-cpu-time", "GC CPU Time", &["GCCPUTime"]).show([
            sum("GC User Time", "userTime"),
            sum("GC System Time", "systemTime"),
            sum("GC Wall Clock Time", "realTime"),
            change("Total Time", TIME),
            count("GC Count"),
        ]),
        View::form("gc-configuration", "GC Configuration", &["GCConfiguration"]).show([
            value("Young GC", "youngCollector"),
            value("Old GC", "oldCollector"),
            value("Parallel GC Threads", "parallelGCThreads"),
            value("Concurrent GC Threads", "concurrentGCThreads"),
            value("Dynamic GC Threads", "usesDynamicGCThreads"),
            value("Concurrent Explicit GC", "isExplicitGCConcurrent"),
            value("Disable Explicit GC", "isExplicitGCDisabled"),
            value("Pause Target", "pauseTarget"),
            value("GC Time Ratio", "gcTimeRatio"),
        ]),
        View::form("heap-configuration", "Heap Configuration", &["GCHeapConfiguration"])
            .show(fields("initialSize minSize maxSize usesCompressedOops compressedOopsMode")),
    ]
}

fn pauses() -> Vec<View> {
    const PHASES: &[&str] =
        &["GCPhasePause", "GCPhasePauseLevel1", "GCPhasePauseLevel2", "GCPhasePauseLevel3", "GCPhasePauseLevel4"];
    const SAFEPOINT: &[&str] = &["SafepointBegin", "SafepointEnd", "SafepointStateSynchronization"];
    let phases = |view: View| view.by(&["name"]).show([value("Name", "name")]).show(phase_times());
    vec![
        View::form("gc-pauses", "GC Pauses", &PHASES[..1]).show([
            sum("Total Pause Time", DURATION),
            count("Number of Pauses"),
            least("Minimum Pause Time", DURATION),
            percentile("Median Pause Time", 0.5),
            mean("Average Pause Time", DURATION),
            percentile("P90 Pause Time", 0.9),
            percentile("P95 Pause Time", 0.95),
            percentile("P99 Pause Time", 0.99),
            percentile("P99.9% Pause Time", 0.999),
            most("Maximum Pause Time", DURATION),
        ]),
        phases(View::table("gc-pause-phases", "GC Pause Phases", PHASES).show([value("Type", KIND).rising()])),
        phases(View::table("gc-parallel-phases", "Parallel GC Phases", &["GCPhaseParallel"])),
        phases(View::table(
            "gc-concurrent-phases",
            "Concurrent GC Phases",
            &["GCPhaseConcurrent", "GCPhaseConcurrentLevel1"],
        )),
        View::table("blocked-by-system-gc", "Blocked by System.gc()", &["SystemGC"])
            .when("invokedConcurrent", "false")
            .show([field(TIME), field(DURATION).falling(), field(STACK).lines(10)])
            .top(TOP),
        View::table("safepoints", "Safepoints", SAFEPOINT).by(&["safepointId"]).show([
            value("Start Time", TIME).of(&SAFEPOINT[..1]).rising(),
            change("Duration", TIME).of(&SAFEPOINT[..2]),
            value("State Syncronization", DURATION).of(&SAFEPOINT[2..]),
            value("JNI Critical Threads", "jniCriticalThreadCount"),
            value("Total Threads", "totalThreadCount"),
        ]),
        View::table("vm-operations", "VM Operations", &["ExecuteVMOperation"]).by(&["operation"]).show([
            value("VM Operation", "operation"),
            mean("Average Duration", DURATION),
            most("Longest Duration", DURATION),
            count("Count"),
            sum("Total Duration", DURATION).falling(),
        ]),
    ]
}

fn compiler() -> Vec<View> {
    vec![
        View::form("compiler-configuration", "Compiler Configuration", &["CompilerConfiguration"])
            .show(fields("threadCount dynamicCompilerThreadCount tieredCompilation")),
        View::form("compiler-statistics", "Compiler Statistics", &["CompilerStatistics"])
            .show(fields("compileCount peakTimeSpent totalTimeSpent bailoutCount osrCompileCount standardCompileCount"))
            .show(fields("osrBytesCompiled standardBytesCompiled nmethodsSize nmethodCodeSize")),
        View::table("compiler-phases", "Concurrent Compiler Phases", &["CompilerPhase"])
            .by(&["phase"])
            .show([value("Level", "phaseLevel").rising(), value("Phase", "phase")])
            .show(phase_times()),
        View::table("longest-compilations", "Longest Compilations", &["Compilation"])
            .show([field(TIME), field(DURATION).falling()])
            .show(fields("method compileLevel succeded"))
            .top(TOP),
        View::table("deoptimizations-by-reason", "Deoptimization by Reason", &["Deoptimization"])
            .by(&["reason"])
            .show([field("reason"), count("Count").stretched().falling()]),
        View::table("deoptimizations-by-site", "Deoptimization by Site", &["Deoptimization"])
            .by(&["method"])
            .show(fields("method lineNumber bci"))
            .show([count("Count").stretched().falling()]),
    ]
}

fn runtime() -> Vec<View> {
    let native_memory = |name, title, path| {
        View::table(name, title, &["NativeMemoryUsage"]).by(&["type"]).show([
            value("Memory Type", "type"),
            first("First Observed", path),
            mean("Average", path),
            value("Last Observed", path),
            most("Maximum", path).falling(),
        ])
    };
    let buffers = |side: &str, minimum: &str, events, path| {
        let folds = [(Fold::Count, "Count"), (Fold::Mean, "Average Size"), (Fold::Most, "Maximum Size")];
        let [count, mean, most] = folds.map(|(fold, what)| Column::new(&format!("{side} TLAB {what}"), fold, path));
        [count, least(minimum, path), mean, most, sum(&format!("{side} TLAB Total Allocation"), path)]
            .map(|column| column.of(events))
    };
    const TLAB: &[&str] = &["ObjectAllocationInNewTLAB", "ObjectAllocationOutsideTLAB"];
    vec![
        native_memory("native-memory-committed", "Native Memory Committed", "committed"),
        native_memory("native-memory-reserved", "Native Memory Reserved", "reserved"),
        View::form("tlabs", "Thread Local Allocation Buffers", TLAB)
            .show(buffers("Inside", "Inside TLAB Minimum Size", &TLAB[..1], "tlabSize"))
            .show(buffers("Outside", "OutSide TLAB Minimum Size", &TLAB[1..], "allocationSize")),
        View::table("class-modifications", "Class Modifications", &["RetransformClasses", "RedefineClasses"])
            .by(&["redefinitionId"])
            .show([value("Time", DURATION).falling(), value("Requested By", APPLICATION)])
            .show([value("Operation", KIND), value("Classes", "classCount")]),
        View::table("jdk-agents", "JDK Agents", &["JavaAgent", "NativeAgent"]).by(&["name", "options"]).show([
            value("Time", "initializationTime").rising(),
            value("Initialization", "initializationDuration"),
            value("Name", "name").lines(10).keep_end(),
            value("Options", "options").lines(10),
        ]),
        View::form("jvm-information", "JVM Information", &["JVMInformation"]).show([
            value("PID", "pid"),
            value("VM Start", "jvmStartTime"),
            value("Name", "jvmName"),
            value("Version", "jvmVersion"),
            value("VM Arguments", "jvmArguments"),
            value("Program Arguments", "javaArguments"),
        ]),
    ]
}

fn host() -> Vec<View> {
    let load = |(who, path): (&str, &str)| {
        let folds = [(Fold::Least, "Minimum"), (Fold::Mean, "Average"), (Fold::Most, "Maximum")];
        folds.map(|(fold, what)| Column::new(&format!("{who} ({what})"), fold, path))
    };
    let loads = [("JVM User", "jvmUser"), ("JVM System", "jvmSystem"), ("Machine Total", "machineTotal")];
    const SYSTEM: &[&str] = &["CPUInformation", "PhysicalMemory", "OSInformation", "VirtualizationInformation"];
    vec![
        View::form("container-configuration", "Container Configuration", &["ContainerConfiguration"])
            .show(fields("containerType cpuSlicePeriod cpuQuota cpuShares effectiveCpuCount"))
            .show(fields("memorySoftLimit memoryLimit swapMemoryLimit hostTotalMemory")),
        View::form("container-cpu-usage", "Container CPU Usage", &["ContainerCPUUsage"])
            .show(fields("cpuTime cpuUserTime cpuSystemTime")),
        View::form("container-cpu-throttling", "Container CPU Throttling", &["ContainerCPUThrottling"])
            .show(fields("cpuElapsedSlices cpuThrottledSlices cpuThrottledTime")),
        View::form("container-memory-usage", "Container Memory Usage", &["ContainerMemoryUsage"])
            .show(fields("memoryFailCount memoryUsage swapMemoryUsage")),
        View::form("container-io-usage", "Container I/O Usage", &["ContainerIOUsage"])
            .show(fields("serviceRequests dataTransferred")),
        View::form("cpu-information", "CPU Information", &SYSTEM[..1])
            .show(fields("cpu sockets cores hwThreads description")),
        View::form("cpu-load", "CPU Load Statistics", &["CPULoad"]).show(loads.into_iter().flat_map(load)),
        View::table("cpu-load-samples", "CPU Load", &["CPULoad"])
            .show([field(TIME).rising()])
            .show(loads.map(|(_, path)| field(path))),
        View::form("cpu-tsc", "CPU Time Stamp Counter", &["CPUTimeStampCounter"])
            .show(fields("fastTimeAutoEnabled fastTimeEnabled fastTimeFrequency osFrequency")),
        View::table("network-utilization", "Network Utilization", &["NetworkUtilization"])
            .by(&["networkInterface"])
            .show([
                field("networkInterface"),
                mean("Avg. Read Rate", "readRate"),
                most("Max. Read Rate", "readRate"),
                mean("Avg. Write Rate", "writeRate"),
                most("Max. Write Rate", "writeRate").rising(),
            ]),
        View::form("system-information", "System Information", SYSTEM).show([
            value("Total Physical Memory Size", "totalSize"),
            value("OS Version", "osVersion"),
            value("Virtualization", "name"),
            value("CPU Type", "cpu"),
            value("Number of Cores", "cores"),
            value("Number of Hardware Threads", "hwThreads"),
            value("Number of Sockets", "sockets"),
            value("CPU Description", "description"),
        ]),
        View::table("system-processes", "System Processes", &["SystemProcess"]).by(&["pid"]).show([
            first("First Observed", TIME),
            value("Last Observed", TIME),
            value("PID", "pid"),
            first("Command Line", "commandLine").keep_end().rising(),
        ]),
    ]
}

fn settings() -> Vec<View> {
    const FLAGS: &[&str] =
        &["IntFlag", "UnsignedIntFlag", "LongFlag", "UnsignedLongFlag", "BooleanFlag", "DoubleFlag", "StringFlag"];
    let setting = |(heading, name)| value(heading, "value").when("name", name).or(" ");
    let pairs = |view: View, lines| view.by(&["key"]).show([field("key").rising(), field("value").lines(lines)]);
    vec![
        View::table("active-recordings", "Active Recordings", &["ActiveRecording"]).by(&["id"]).show([
            value("Start", "recordingStart"),
            value("Duration", "recordingDuration"),
            value("Name", "name"),
            value("Destination", "destination").lines(5),
            value("Max Age", "maxAge"),
            value("Max Size", "maxSize").rising(),
        ]),
        View::table("active-settings", "Active Settings", &["ActiveSetting"])
            .by(&["id.@type"])
            .show([field("id.@type").rising()])
            .show([("Enabled", "enabled"), ("Threshold", "threshold"), ("Stack Trace", "stackTrace")].map(setting))
            .show([("Period", "period"), ("Cutoff", "cutoff"), ("Throttle", "throttle")].map(setting)),
        View::table("events-by-count", "Event Types by Count", &[])
            .by(&[KIND])
            .show([field(KIND), count("Count").falling()]),
        View::table("events-by-name", "Event Types by Name", &[])
            .by(&[KIND])
            .show([field(KIND).rising(), count("Count")]),
        View::form("recording", "Recording Information", &[]).show([
            count("Event Count"),
            first("First Recorded Event", TIME),
            value("Last Recorded Event", TIME),
            change("Length of Recorded Events", TIME),
            value("Dump Reason", "reason").of(&["Shutdown"]),
        ]),
        pairs(View::table("environment-variables", "Environment Variables", &["InitialEnvironmentVariable"]), 20),
        pairs(View::table("system-properties", "System Properties at Startup", &["InitialSystemProperty"]), 25),
        View::table("jvm-flags", "Command Line Flags", FLAGS)
            .by(&["name"])
            .show([field("name").rising(), field("value").left()]),
        View::table("native-libraries", "Native Libraries", &["NativeLibrary"])
            .by(&["name"])
            .show([field("name").lines(2).rising()])
            .show(fields("baseAddress topAddress")),
        View::table(
            "native-library-failures",
            "Native Library Load/Unload Failures",
            &["NativeLibraryUnload", "NativeLibraryLoad"],
        )
        .when("success", "false")
        .show([value("Operation", KIND).rising(), value("Library", "name").keep_end()])
        .show([value("Error Message", "errorMessage").lines(10)]),
    ]
}

fn execution() -> Vec<View> {
    const CPU_TIME: &[&str] = &["CPUTimeSample", "CPUTimeSamplesLost"];
    let samples = |view: View| view.by(&[RUNNING]).show([field(RUNNING), count("Samples").falling()]);
    let hottest = |view| samples(view).show([count("Percent").share()]).top(TOP);
    let thrown = |name, title, heading, keys: &'static [&'static str]| {
        View::table(name, title, &["JavaErrorThrow", "JavaExceptionThrow"]).by(keys).show([value(heading, keys[0])])
    };
    let timing = |heading, path| value(heading, path).decimals(6);
    vec![
        hottest(View::table("hot-methods", "Java Methods that Execute the Most", &["ExecutionSample"])),
        hottest(View::table(
            "cpu-time-hot-methods",
            "Java Methods that Execute the Most from CPU Time Sampler",
            &CPU_TIME[..1],
        )),
        samples(View::table("native-methods", "Waiting or Executing Native Methods", &["NativeMethodSample"])),
        View::form("cpu-time-statistics", "CPU Time Sample Statistics", CPU_TIME).show([
            count("Successful Samples").when("failed", "false"),
            count("Failed Samples").when("failed", "true"),
            count("Biased Samples").when("biased", "true"),
            count("Total Samples").of(&CPU_TIME[..1]),
            sum("Lost Samples", "lostSamples"),
        ]),
        View::table("method-timing", "Method Timing", &["MethodTiming"]).by(&["method"]).latest_batch().show([
            value("Timed Method", "method"),
            value("Invocations", "invocations"),
            timing("Minimum Time", "minimum"),
            timing("Average Time", "average").falling(),
            timing("Maximum Time", "maximum"),
        ]),
        View::table("method-calls", "Method Calls", &["MethodTrace"]).by(&["method", RUNNING]).show([
            value("Traced Method", "method"),
            value("Caller", RUNNING),
            count("Invocations").falling(),
        ]),
        View::table("deprecated-methods-for-removal", "Deprecated Methods for Removal", &["DeprecatedInvocation"])
            .when("forRemoval", "true")
            .by(&["method"])
            .show([value("Deprecated Method", "method").keep_end().rising()])
            .show([Column::new("Called from Class", Fold::Set, "stackTrace.@top.type").lines(10_000).keep_end()]),
        View::form("exception-count", "Exception Statistics", &["ExceptionStatistics"])
            .show([change("Exceptions Thrown", "throwables")]),
        thrown("exception-by-type", "Exceptions by Type", "Class", &["thrownClass"])
            .show([count("Count").stretched().falling()]),
        thrown("exception-by-message", "Exceptions by Message", "Message", &["message"])
            .show([count("Count").stretched().falling()]),
        thrown("exception-by-site", "Exceptions by Site", "Method", &["stackTrace.@maker"])
            .show([count("Count").falling()]),
    ]
}

fn memory() -> Vec<View> {
    let allocation = |name, title, heading, keys: &'static [&'static str]| {
        let pressure = sum("Allocation Pressure", "weight").share().falling();
        View::table(name, title, &["ObjectAllocationSample"])
            .by(keys)
            .show([value(heading, keys[0]), pressure])
            .top(TOP)
    };
    let leaks = |name, title, heading, keys: &'static [&'static str]| {
        View::table(name, title, &["OldObjectSample"]).by(keys).latest_batch().show([
            value("Alloc. Time", "allocationTime").rising(),
            value(heading, keys[0]),
            value("Object Age", "objectAge"),
            value("Heap Usage", "lastKnownHeapUsage"),
        ])
    };
    vec![
        allocation("allocation-by-class", "Allocation by Class", "Object Type", &["objectClass"]),
        allocation("allocation-by-thread", "Allocation by Thread", "Thread", &[THREAD]),
        allocation("allocation-by-site", "Allocation by Site", "Method", &[RUNNING]),
        leaks("memory-leaks-by-class", "Memory Leak Candidates by Class", "Object Class", &["object.type"]),
        leaks("memory-leaks-by-site", "Memory Leak Candidates by Site", "Application Method", &[APPLICATION]),
        View::table("object-statistics", "Objects Occupying More than 1%", &["ObjectCountAfterGC", "ObjectCount"])
            .by(&["objectClass"])
            .latest_batch()
            .show([value("Class", "objectClass"), value("Count", "count")])
            .show([value("Heap Space", "totalSize").falling(), change("Increase", "totalSize")]),
        View::table("finalizers", "Finalizers", &["FinalizerStatistics"])
            .by(&["finalizableClass"])
            .latest_batch()
            .show([field("finalizableClass"), field("objects").falling(), field("totalFinalizersRun")]),
        View::table("class-loaders", "Class Loaders", &["ClassLoaderStatistics"])
            .by(&["classLoader", "classLoaderData"])
            .show([
                field("classLoader").or("null-bootstrap"),
                field("hiddenClassCount"),
                field("classCount").falling(),
            ]),
        View::table("longest-class-loading", "Longest Class Loading", &["ClassLoad"])
            .show([value("Time", TIME), value("Loaded Class", "loadedClass"), value("Load Time", DURATION).falling()])
            .top(TOP),
        View::table("modules", "Modules", &["ModuleRequire"])
            .by(&["source.name"])
            .show([field("source.name").rising()]),
    ]
}

fn waiting() -> Vec<View> {
    const WAITS: &[&str] = &[
        "JavaMonitorWait",
        "JavaMonitorEnter",
        "ThreadPark",
        "ThreadSleep",
        "SocketRead",
        "SocketWrite",
        "FileRead",
        "FileWrite",
    ];
    let contention = |name, title, keys| View::table(name, title, &["JavaMonitorEnter"]).by(keys);
    let waits =
        |average| [count("Count"), mean(average, DURATION), percentile("P90", 0.9), most("Max.", DURATION).falling()];
    let reads = || [count("Reads"), sum("Total Read", "bytesRead").falling()];
    let writes = || [count("Writes"), sum("Total Written", "bytesWritten").falling()];
    let files = |view: View| view.by(&["path"]).show([value("Path", "path").lines(5)]);
    let sockets = |view: View| view.by(&["host"]).show([value("Host", "host").lines(2)]);
    vec![
        contention("contention-by-thread", "Contention by Thread", &[THREAD])
            .show([value("Thread", THREAD)])
            .show(waits("Avg")),
        contention("contention-by-class", "Contention by Lock Class", &["monitorClass"])
            .show([value("Lock Class", "monitorClass")])
            .show(waits("Avg.")),
        contention("contention-by-site", "Contention by Site", &[STACK]).show([
            value("StackTrace", STACK),
            count("Count"),
            mean("Avg.", DURATION),
            most("Max.", DURATION).falling(),
        ]),
        contention("contention-by-address", "Contention by Monitor Address", &["address", "monitorClass"])
            .show([value("Monitor Address", "address"), value("Class", "monitorClass")])
            .show([Column::new("Threads", Fold::Distinct, THREAD), most("Max Duration", DURATION).falling()]),
        View::table("monitor-inflation", "Monitor Inflation", &["JavaMonitorInflate"])
            .by(&[STACK, "monitorClass"])
            .show([field(STACK), field("monitorClass"), count("Count"), sum("Total Duration", DURATION).falling()]),
        View::table("latencies-by-type", "Latencies by Type", WAITS)
            .by(&[KIND])
            .show([field(KIND), count("Count"), mean("Average", DURATION), percentile("P 99", 0.99)])
            .show([most("Longest", DURATION), sum("Total", DURATION).falling()]),
        files(View::table("file-reads-by-path", "File Reads by Path", &["FileRead"])).show(reads()),
        files(View::table("file-writes-by-path", "File Writes by Path", &["FileWrite"])).show(writes()),
        sockets(View::table("socket-reads-by-host", "Socket Reads by Host", &["SocketRead"])).show(reads()),
        sockets(View::table("socket-writes-by-host", "Socket Writes by Host", &["SocketWrite"])).show(writes()),
    ]
}

fn threads() -> Vec<View> {
    const LIFE: &[&str] = &["ThreadStart", "ThreadEnd"];
    vec![
        View::table("pinned-threads", "Pinned Virtual Threads", &["VirtualThreadPinned"])
            .by(&[APPLICATION])
            .show([field(APPLICATION), count("Pinned Count"), most("Longest Pinning", DURATION)])
            .show([sum("Total Time Pinned", DURATION).falling()]),
        View::table("thread-count", "Java Thread Statistics", &["JavaThreadStatistics"])
            .show([field(TIME).rising()])
            .show(fields("activeCount daemonCount accumulatedCount peakCount")),
        View::table("thread-allocation", "Thread Allocation Statistics", &["ThreadAllocationStatistics"])
            .by(&["thread"])
            .show([value("Thread", "thread"), value("Allocated", "allocated").falling()])
            .show([value("Percentage", "allocated").share()]),
        View::table("thread-cpu-load", "Thread CPU Load", &["ThreadCPULoad"]).by(&[THREAD]).show([
            value("Thread", THREAD),
            value("System", "system"),
            value("User", "user").falling(),
        ]),
        View::table("thread-start", "Platform Thread Start by Method", LIFE).by(&[THREAD]).show([
            value("Start Time", TIME).of(&LIFE[..1]),
            value("Stack Trace", STACK).of(&LIFE[..1]),
            value("Thread", THREAD),
            change("Duration", TIME).falling(),
        ]),
    ]
}
