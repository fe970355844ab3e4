//! Large Flight Recorder files for the benchmarks, and the peer that reads them.

use std::path::PathBuf;

use crate::cache::{cached, maven};

/// What fills a large recording. Both have execution samples and TLAB allocation events.
#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// The Java compiler on the sources of Commons Lang, with whole stacks: most bytes are stacks.
    Stacks,
    /// A small service with tiny allocation buffers: nearly all bytes are events, from few stacks.
    Events,
}

/// A recording of about this size, made by the newest JDK the first time it is asked for.
pub fn large_recording(load: Load, megabytes: u32) -> PathBuf {
    let (name, tlab) = match load {
        Load::Stacks => ("stacks", "-XX:TLABSize=4k"),
        Load::Events => ("events", "-XX:TLABSize=1k"),
    };
    let folder = cached(&format!("jfr-{name}-{megabytes}"), |folder| {
        let flags =
            "-Xmx1g -XX:+UseSerialGC -XX:-ResizeTLAB -XX:MinTLABSize=1k -XX:FlightRecorderOptions:stackdepth=2048";
        let flags: Vec<_> = flags.split(' ').chain([tlab]).collect();
        let mut java = crate::newest_jdk().workload("RecordingLoad", &flags);
        crate::run(java.args([name, &megabytes.to_string()]).arg(folder).arg(crate::programs::javac_sources()));
    });
    folder.join("recording.jfr")
}

/// async-profiler's converter.
pub fn converter_jar() -> PathBuf {
    maven("tools.profiler:jfr-converter:4.5")
}
