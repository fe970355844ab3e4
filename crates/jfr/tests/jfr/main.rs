//! The reader, the conversion to profiles and the writer, against real JVMs and other parsers.

mod corpus;
mod damage;
mod profiles;
mod stored;
mod tool;

use std::collections::BTreeMap;
use std::path::PathBuf;

use jlume_jfr::{ReadOptions, read_profile};
use jlume_model::{CallTree, Labels, Profile, Sample, Symbols};

fn read(bytes: &[u8]) -> Profile {
    read_profile(bytes, &ReadOptions::default()).unwrap()
}

/// The names of a sample's frames, outermost first.
fn frames<'a>(symbols: &'a Symbols, sample: &Sample) -> Vec<&'a str> {
    let mut frames: Vec<_> = symbols.frames_of(sample.stack).map(|frame| symbols.name(frame)).collect();
    frames.reverse();
    frames
}

/// A table's weights by the name of the innermost frame.
fn self_weights(profile: &Profile, table: &str) -> BTreeMap<String, u64> {
    let tree = CallTree::new(&profile.symbols, profile.table(table).unwrap(), Labels::default());
    let mut weights = BTreeMap::new();
    for (id, node) in tree.nodes.iter().filter(|(id, _)| tree.self_weights[id.index()] > 0) {
        *weights.entry(tree.labels[node.label].to_owned()).or_default() += tree.self_weights[id.index()];
    }
    weights
}

/// An event as Mission Control's parser sees it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Seen {
    ty: String,
    end_nanos: i64,
    thread: String,
    /// Innermost first, as `METHOD:LINE`, joined by `;`.
    stack: String,
}

/// By file, the events that Mission Control's parser finds.
fn mission_control(files: &[PathBuf]) -> BTreeMap<PathBuf, Vec<Seen>> {
    let jdk = jlume_testkit::newest_jdk();
    let jars = ["org.openjdk.jmc:common:9.1.0", "org.openjdk.jmc:flightrecorder:9.1.0", "org.lz4:lz4-java:1.8.0"];
    let jars = jars.map(jlume_testkit::maven);
    let class_path = std::env::join_paths(jars.into_iter().chain([jdk.compile(&["MissionControlDump.java"])])).unwrap();
    let dump = jlume_testkit::run(jdk.tool("java").arg("-cp").arg(class_path).arg("MissionControlDump").args(files));
    let mut seen: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in dump.lines() {
        let [file, ty, end, thread, stack] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let event = Seen { ty: ty.into(), end_nanos: end.parse().unwrap(), thread: thread.into(), stack: stack.into() };
        seen.entry(file.into()).or_default().push(event);
    }
    seen
}
