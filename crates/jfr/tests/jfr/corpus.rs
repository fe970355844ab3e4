//! Public recordings from many writers.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use jlume_jfr::{Event, ReadOptions, Recording, Times, Value, read_profile};
use jlume_model::Weight;

use crate::{Seen, mission_control, read, self_weights, stored};

/// A file's bytes, unpacked.
pub fn unpacked(path: &Path) -> Vec<u8> {
    let bytes = std::fs::read(path).unwrap();
    let mut plain = Vec::new();
    match bytes[..2] {
        [0x1f, 0x8b] => flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut plain),
        [0x04, 0x22] => lz4_flex::frame::FrameDecoder::new(&bytes[..]).read_to_end(&mut plain),
        [b'P', b'K'] => zip::ZipArchive::new(Cursor::new(&bytes)).unwrap().by_index(0).unwrap().read_to_end(&mut plain),
        _ => return bytes,
    }
    .unwrap();
    plain
}

/// The number of events of each type in a file that must have no damage. Every field must be there.
///
/// Like the JDK's `jfr summary` it names a type id after the first chunk that has it, even where chunks disagree.
fn counts_by_first_name(bytes: &[u8]) -> BTreeMap<String, u64> {
    let mut by_id = BTreeMap::new();
    let recording = Recording::open(bytes).unwrap();
    for chunk in recording.chunks().map(Result::unwrap) {
        for ty in chunk.metadata().types.iter().filter(|ty| ty.is_event()) {
            by_id.entry(ty.id).or_insert((ty.name.to_string(), 0));
        }
        for record in chunk.records() {
            by_id.entry(record.type_id).and_modify(|(_, count)| *count += 1);
        }
        for event in chunk.events().step_by(7) {
            assert_eq!(event.fields().count(), event.ty().fields.len(), "{event:?}");
        }
        assert_eq!((recording.damage(), chunk.damage()), (&[][..], vec![]));
    }
    let mut counts = BTreeMap::new();
    for (name, count) in by_id.into_values().filter(|(_, count)| *count > 0) {
        *counts.entry(name).or_default() += count;
    }
    counts
}

#[test]
fn counts_equal_the_jdks() {
    let Some(corpus) = jlume_testkit::corpus() else { return };
    let expected = std::fs::read(corpus.join("jfr-event-counts.json")).unwrap();
    let expected: BTreeMap<String, BTreeMap<String, u64>> = serde_json::from_slice(&expected).unwrap();
    assert!(expected.len() > 30);
    for (file, mut expected) in expected {
        expected.retain(|name, _| !name.ends_with("jdk.Metadata") && !name.ends_with("jdk.Checkpoint"));
        assert_eq!(counts_by_first_name(&unpacked(&corpus.join("jfr").join(&file))), expected, "{file}");
    }
}

fn recordings() -> Vec<PathBuf> {
    let files = jlume_testkit::corpus().into_iter().flat_map(|corpus| corpus.join("jfr").read_dir().unwrap());
    files.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect()
}

#[test]
fn every_recording_becomes_a_profile_that_is_stored_whole() {
    for path in recordings() {
        let profile = read(&unpacked(&path));
        assert_eq!(profile.provenance.losses, [], "{path:?}");
        assert!(profile.provenance.start.is_some(), "{path:?}");
        let copy = read(&stored::bytes(&profile));
        assert_eq!(copy.provenance, profile.provenance, "{path:?}");
        assert_eq!(copy.symbols.frames.len(), {
            let mut used = jlume_model::Profile::default();
            used.merge(&profile);
            used.symbols.frames.len()
        });
        for table in &profile.tables {
            assert_eq!(self_weights(&copy, &table.event.name), self_weights(&profile, &table.event.name), "{path:?}");
        }
    }
}

fn as_mission_control_prints(event: &Event) -> Seen {
    let thread = ["eventThread", "sampledThread", "thread"].into_iter().find(|name| event.ty().field(name).is_some());
    let thread = event.get(thread.unwrap_or_default());
    // It hides the frames of the old recorder's inner packages.
    let is_shown = |frame: &Value| {
        let class = frame.get("method").get("type").get("name");
        !class.as_str().and_then(|name| name.strip_prefix("oracle/jrockit/jfr/")).is_some_and(|rest| rest.contains('/'))
    };
    let frames = event.get("stackTrace").get("frames").items().filter(is_shown).map(|frame| {
        let line = frame.get("lineNumber").as_i64().unwrap();
        format!("{}:{line}", frame.get("method").get("name").as_str().unwrap_or("null"))
    });
    Seen {
        ty: event.ty().name.to_string(),
        end_nanos: event.start_nanos().unwrap() + event.duration_nanos().unwrap_or(0),
        thread: thread.get("osName").as_str().unwrap_or_default().to_owned(),
        stack: frames.collect::<Vec<_>>().join(";"),
    }
}

#[test]
fn the_oldest_format_agrees_with_mission_control() {
    let is_old = |path: &PathBuf| Recording::open(&unpacked(path)).unwrap().version() == (0, 9);
    let files: Vec<_> = recordings().into_iter().filter(is_old).collect();
    if files.is_empty() {
        return;
    }
    let seen = mission_control(&files);
    assert_eq!(seen.len(), 7);
    for (path, mut theirs) in seen {
        let bytes = unpacked(&path);
        let list =
            |chunk: &jlume_jfr::Chunk| chunk.events().map(|it| as_mission_control_prints(&it)).collect::<Vec<_>>();
        let (chunks, damage) = Recording::open(&bytes).unwrap().map_chunks(list).unwrap();
        assert_eq!(damage, []);
        let mut ours: Vec<_> = chunks.into_iter().flatten().collect();
        // Mission Control makes several events of each of these, one for each setting.
        for events in [&mut ours, &mut theirs] {
            events.retain(|event| event.ty != "jdk.ActiveSetting");
            events.sort();
        }
        assert_eq!(ours.len(), theirs.len(), "{path:?}");
        // It gives JRockit's events no names of today, so only their order in time can pair them.
        if theirs.iter().all(|event| event.ty.starts_with("http://")) {
            for events in [&mut ours, &mut theirs] {
                events.sort_by_key(|event| (event.end_nanos, event.stack.clone()));
            }
            for (ours, theirs) in ours.iter_mut().zip(&theirs) {
                ours.ty.clone_from(&theirs.ty);
                // Nor does it know which of a sample's own fields are its thread and stack.
                ours.thread.retain(|_| !theirs.thread.is_empty());
                ours.stack.retain(|_| !theirs.ty.ends_with("/execution_sample"));
            }
        }
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            assert!(ours.end_nanos.abs_diff(theirs.end_nanos) <= 2, "{path:?}: {ours:?} {theirs:?}");
            assert_eq!(Seen { end_nanos: theirs.end_nanos, ..ours }, theirs, "{path:?}");
        }
    }
}

#[test]
fn weights_equal_those_of_pyroscopes_parser() {
    let Some(corpus) = jlume_testkit::corpus() else { return };
    for (file, table, expected) in [
        ("nativemem", "malloc", &["0_memory_malloc_objects__count+malloc_bytes__bytes"][..]),
        (
            "goland-multichunk",
            "alloc",
            &[
                "1_memory_alloc_in_new_tlab_objects__count+alloc_in_new_tlab_bytes__bytes",
                "2_memory_alloc_outside_tlab_objects__count+alloc_outside_tlab_bytes__bytes",
            ],
        ),
    ] {
        let (mut samples, mut weight) = (0, 0);
        for part in expected {
            let text = unpacked(&corpus.join(format!("jfr/expected/grafana__{file}_{part}_expected_collapsed.txt.gz")));
            for line in String::from_utf8(text).unwrap().lines() {
                let numbers = line.rsplit_once('[').unwrap().1.trim_end_matches(']').split_once(' ').unwrap();
                samples += numbers.0.parse::<u64>().unwrap();
                weight += numbers.1.parse::<u64>().unwrap();
            }
        }
        let profile = read(&unpacked(&corpus.join(format!("jfr/grafana__{file}.jfr.gz"))));
        let table = profile.table(table).unwrap();
        assert_eq!((table.total(Weight::Samples), table.total(Weight::Event)), (samples, weight), "{file}");
    }
}

#[test]
fn what_each_writer_sampled_is_called_what_it_is() {
    let Some(corpus) = jlume_testkit::corpus() else { return };
    let profile = |file: &str| read(&unpacked(&corpus.join("jfr").join(file)));
    let samples = |profile: &jlume_model::Profile, table| profile.table(table).map(|it| it.total(Weight::Samples));

    let counter = profile("apquery__branch-misses.jfr");
    assert_eq!((samples(&counter, "cpu"), samples(&counter, "branch-misses")), (None, Some(10_118)));
    // Only the first of its chunks says that the samples are of wall-clock time.
    let wall = profile("jfrs__profiler-multichunk.jfr");
    assert_eq!((samples(&wall, "cpu"), samples(&wall, "wall")), (None, Some(8888)));
    // The JDK and Datadog's profiler both sampled the same minute.
    let twice = profile("grafana__event-with-type-zero.jfr.gz");
    assert_eq!((samples(&twice, "cpu"), samples(&twice, "datadog.ExecutionSample")), (Some(996), Some(1512)));
    assert_eq!(samples(&profile("jafar__tck-test.jfr"), "cpu"), Some(14_202));

    let image = profile("native-image-23.0.jfr");
    assert_eq!((samples(&image, "cpu"), samples(&image, "execution")), (None, Some(752)));
    assert_eq!(image.main_table().unwrap().event.name, "execution");
    let innermost = self_weights(&image, "execution");
    assert!(!innermost.keys().any(|name| name.contains("ThreadingSupportImpl") || name.contains(".Safepoint.")));
}

#[test]
fn stacks_that_share_their_callers_equal_those_decoded_one_by_one() {
    for path in recordings() {
        let bytes = unpacked(&path);
        let ty = "jdk.ObjectAllocationInNewTLAB";
        let mut expected = BTreeMap::new();
        for chunk in Recording::open(&bytes).unwrap().chunks().map(Result::unwrap) {
            for event in chunk.events().filter(|event| &*event.ty().name == ty) {
                let lines = event.get("stackTrace").get("frames").items().map(|frame| frame.get("lineNumber"));
                let lines: Vec<_> = lines.map(|line| line.as_i64().unwrap().max(0) as u32).collect();
                *expected.entry(lines).or_insert(0) += event.get("tlabSize").as_i64().unwrap() as u64;
            }
        }
        let options = ReadOptions { event: Some(ty), times: Times::Dropped, ..ReadOptions::default() };
        let profile = read_profile(&bytes, &options).unwrap();
        let mut found = BTreeMap::new();
        for sample in profile.tables.iter().flat_map(|table| &table.samples).filter(|_| !expected.is_empty()) {
            let frames = profile.symbols.frames_of(sample.stack);
            let frames = frames.filter(|frame| !profile.symbols.name(*frame).starts_with("[incomplete: cut"));
            let lines: Vec<_> = frames.map(|frame| profile.symbols[frame].line.map_or(0, u32::from)).collect();
            *found.entry(lines).or_insert(0) += sample.weight;
        }
        assert!(found == expected, "{path:?}");
    }
}
