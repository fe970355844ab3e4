//! Public recordings from many writers.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use jlume_testkit::{corpus, jdk, run};

use super::print::assert_same_text;
use super::{counts, ours};
use crate::jlume;

fn recordings(corpus: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(corpus.join("jfr")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.is_file()).collect();
    assert!(files.len() >= 40);
    files
}

/// How many events of each type `print` shows. It must warn of nothing.
fn printed(file: &Path) -> BTreeMap<String, u64> {
    let mut print = jlume();
    print.args(["jfr", "print", "--stack-depth", "2"]).arg(file).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut print, mut counts, mut follows_event) = (print.spawn().unwrap(), BTreeMap::new(), true);
    let mut previous = String::new();
    for line in BufReader::new(print.stdout.take().unwrap()).lines().map(Result::unwrap) {
        if let Some(name) = line.strip_suffix(" {").filter(|_| follows_event) {
            *counts.entry(name.to_owned()).or_default() += 1;
        }
        follows_event = line.is_empty() && previous == "}";
        previous = line;
    }
    let output = print.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}: {output:?}", file.display());
    counts
}

#[test]
fn every_recording_prints_and_its_counts_equal_the_jdks() {
    let Some(corpus) = corpus() else { return };
    let expected = fs::read(corpus.join("jfr-event-counts.json")).unwrap();
    let mut expected: BTreeMap<String, BTreeMap<String, u64>> = serde_json::from_slice(&expected).unwrap();
    for file in recordings(&corpus) {
        let name = file.file_name().unwrap().to_str().unwrap();
        let output = jlume().args(["jfr", "summary"]).arg(&file).output().unwrap();
        let mut counts = counts(str::from_utf8(&output.stdout).unwrap());
        if let Some(mut expected) = expected.remove(name) {
            expected.retain(|name, _| !name.ends_with("jdk.Metadata") && !name.ends_with("jdk.Checkpoint"));
            assert_eq!(counts, expected, "{name}");
        }
        for warning in str::from_utf8(&output.stderr).unwrap().lines() {
            let words: Vec<_> = warning.split([' ', ',']).collect();
            let ["warning:", "the", "row", listed, "includes", count, "of", real, ..] = words[..] else {
                panic!("{warning}")
            };
            *counts.get_mut(listed).unwrap() -= count.parse::<u64>().unwrap();
            *counts.entry(real.into()).or_default() += count.parse::<u64>().unwrap();
        }
        counts.retain(|_, count| *count > 0);
        assert_eq!(printed(&file), counts, "{name}");
    }
    assert_eq!(expected.keys().next(), None);
}

#[test]
fn every_recording_has_views_and_can_be_scrubbed() {
    let Some(corpus) = corpus() else { return };
    let clean = tempfile::NamedTempFile::new().unwrap();
    for file in recordings(&corpus).into_iter().filter(|file| file.metadata().unwrap().len() < 1 << 20) {
        assert!(ours(&["view", "all-views"], &file).contains("Event Types by Count"), "{}", file.display());
        run(jlume().args(["jfr", "scrub"]).arg(&file).arg(clean.path()));
        let secrets = ours(&["print", "--events", "*Environment*,*Propert*,*Process,Processes"], clean.path());
        assert_eq!(secrets, "", "{}", file.display());
    }
}

#[test]
fn other_writers_print_as_in_the_jdk() {
    let (Some(tool), Some(corpus)) = (jdk(25), corpus()) else { return };
    for file in ["jfrs__profiler-multichunk.jfr", "native-image-23.0.jfr", "moditect__data-types.jfr"] {
        assert_same_text(tool, &["print"], &corpus.join("jfr").join(file));
    }
}
