//! `jlume jfr summary`, `print`, `metadata`, `view` and `scrub`, beside JDK 25's `jfr`.

mod corpus;
mod print;
mod scrub;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use jlume_testkit::{Jdk, run};

use crate::jlume;

/// A zone whose offset has minutes.
const ZONE: &str = "Asia/Kolkata";

/// What `workloads/EveryEvent.java` records on a JDK. It runs once for all tests.
fn recording(jdk: &Jdk) -> PathBuf {
    static MADE: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("every-event-{}.jfr", jdk.version));
    let mut made = MADE.lock().unwrap();
    if !made.contains(&jdk.version) {
        let flags = ["-Xmx64m", "-XX:+UseG1GC", "-XX:NativeMemoryTracking=summary", &format!("-Duser.timezone={ZONE}")];
        let record = || run(jdk.workload("EveryEvent", &flags).env_clear().env("SHOP", "open").arg(&path));
        assert!((0..10).map(|_| record()).any(|_| has_top_methods(&path)), "JDK {}", jdk.version);
        made.push(jdk.version);
    }
    path
}

/// JDK 8 leaves a few methods out of its chunks, and the JDK's tool fails if one is among the five that it prints.
fn has_top_methods(file: &Path) -> bool {
    let is_printable = |event: jlume_jfr::Event| {
        let methods = event.get("stackTrace").get("frames").items().map(|frame| frame.get("method"));
        methods.filter(|method| !method.get("hidden").is_true()).take(5).all(|method| method.as_object().is_some())
    };
    let bytes = std::fs::read(file).unwrap();
    jlume_jfr::Recording::open(&bytes).unwrap().chunks().all(|chunk| chunk.unwrap().events().all(is_printable))
}

fn ours(args: &[&str], file: &Path) -> String {
    run(jlume().arg("jfr").args(args).arg(file).env("TZ", ZONE))
}

/// The `jfr` tool of a JDK, set to start quickly.
fn tool(jdk: &Jdk) -> Command {
    let mut jfr = jdk.tool("jfr");
    jfr.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-J-Duser.language=en", "-J-Dstdout.encoding=UTF-8"]);
    jfr.arg(format!("-J-Duser.timezone={ZONE}"));
    jfr
}

fn theirs(jdk: &Jdk, args: &[&str], file: &Path) -> String {
    run(tool(jdk).args(args).arg(file))
}

/// Like `assert_eq!`, for texts too long to show.
#[track_caller]
fn assert_same<'t>(ours: impl IntoIterator<Item = &'t str>, theirs: impl IntoIterator<Item = &'t str>, what: &str) {
    let (ours, theirs): (Vec<_>, Vec<_>) = (ours.into_iter().collect(), theirs.into_iter().collect());
    let index = ours.iter().zip(&theirs).take_while(|(ours, theirs)| ours == theirs).count();
    assert_eq!(ours.get(index), theirs.get(index), "{what}, after {:#?}", &ours[index.saturating_sub(3)..index]);
}

/// The counts above zero in a summary.
fn counts(summary: &str) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for row in summary.lines().skip_while(|line| !line.starts_with("===")).skip(1) {
        let words: Vec<_> = row.split_whitespace().collect();
        let [name @ .., count, _] = &words[..] else { panic!("{row}") };
        *counts.entry(name.join(" ")).or_default() += count.parse::<u64>().unwrap();
    }
    counts.retain(|name, count| *count > 0 && !name.ends_with("jdk.Metadata") && !name.ends_with("jdk.Checkpoint"));
    counts
}

/// The events in the output of `print --json`.
fn json_events(json: &str) -> Vec<serde_json::Value> {
    let mut document: serde_json::Value = serde_json::from_str(json).unwrap();
    serde_json::from_value(document["recording"]["events"].take()).unwrap()
}
