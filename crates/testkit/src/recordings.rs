//! Large Flight Recorder files for the benchmarks, and the peer that reads them.

use std::path::PathBuf;

use crate::cache::{cached, maven};

/// What fills a large recording. Both have execution samples and TLAB allocation events.
#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// The Java compiler with whole stacks: most bytes are stacks, and most stacks occur once.
    Stacks,
    /// A small service with tiny allocation buffers: nearly all bytes are events, from few stacks.
    Events,
}

/// A recording of about this size, made by the newest JDK the first time it is asked for.
pub fn large_recording(load: Load, megabytes: u32) -> PathBuf {
    let (name, tlab) = match load {
        Load::Stacks => ("stacks", "-XX:TLABSize=16k"),
        Load::Events => ("events", "-XX:TLABSize=2k"),
    };
    let folder = cached(&format!("recording-{name}-{megabytes}"), |folder| {
        let flags =
            ["-Xmx512m", "-XX:+UseSerialGC", "-XX:-ResizeTLAB", tlab, "-XX:FlightRecorderOptions:stackdepth=2048"];
        let mut java = crate::newest_jdk().workload("RecordingLoad", &flags);
        crate::run(java.args([name, &megabytes.to_string()]).arg(folder).arg(crate::repository().join("workloads")));
    });
    folder.join("recording.jfr")
}

/// async-profiler's converter.
pub fn converter_jar() -> PathBuf {
    maven("tools.profiler:jfr-converter:4.1")
}
