use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use jlume_jfr::Recording;
use jlume_jfr::print::{Format, Printer};
use jlume_testkit::{Jdk, jdk, jdks, newest_jdk, run};

use super::{assert_same, counts, json_events, ours, recording, theirs};
use crate::{failure, jlume};

fn assert_same_bytes(tool: &Jdk, args: &[&str], file: &Path) -> String {
    let text = ours(args, file);
    assert_same(text.split('\n'), theirs(tool, args, file).split('\n'), &format!("{args:?} {}", file.display()));
    text
}

/// The JDK prints events that end at one moment in no set order, so the events are compared sorted, and the order
/// through those that end alone.
pub fn assert_same_text(tool: &Jdk, args: &[&str], file: &Path) -> String {
    let texts = [ours(args, file), theirs(tool, args, file)];
    let [ours, theirs] = texts.each_ref().map(|text| text.split_inclusive("\n}\n\n").collect::<Vec<_>>());
    let what = format!("{args:?} {}", file.display());
    let is_custom = |event: &&str| event.starts_with("shop.") || event.starts_with("jdk.GarbageCollection ");
    assert_same(ours.iter().copied().filter(is_custom), theirs.iter().copied().filter(is_custom), &what);
    let [ours, theirs] = [ours, theirs].map(|mut events| {
        events.sort_unstable();
        events
    });
    assert_same(ours, theirs, &what);
    texts[0].clone()
}

/// A JDK's recording. Older JDKs leave some constants out of later chunks, and the JDK's tool borrows them from
/// earlier ones, so each chunk of theirs becomes a file in `folder`.
fn comparable(jdk: &Jdk, folder: &Path) -> Vec<std::path::PathBuf> {
    if jdk.version >= 25 {
        return vec![recording(jdk)];
    }
    let bytes = fs::read(recording(jdk)).unwrap();
    let write = |(index, chunk)| {
        let file = folder.join(format!("{index}.jfr"));
        fs::write(&file, chunk).map(|()| file).unwrap()
    };
    Recording::open(&bytes).unwrap().raw_chunks().enumerate().map(write).collect()
}

#[test]
fn json_equals_the_jdks_to_the_byte_on_every_jdk() {
    let Some(tool) = jdk(25) else { return };
    for jdk in jdks() {
        let folder = tempfile::tempdir().unwrap();
        let files = comparable(jdk, folder.path());
        let json: String = files.iter().map(|file| assert_same_bytes(tool, &["print", "--json"], file)).collect();
        for custom in ["shop.Primitives", "shop.Units", "shop.Inherited", "shop.Order", "EveryEvent$Bare"] {
            assert!(json.contains(&format!("\"type\": \"{custom}\"")), "JDK {} has no {custom}", jdk.version);
        }
    }
}

#[test]
fn text_equals_the_jdks_on_every_jdk() {
    let Some(tool) = jdk(25) else { return };
    for jdk in jdks() {
        let folder = tempfile::tempdir().unwrap();
        let text: String =
            comparable(jdk, folder.path()).iter().map(|file| assert_same_text(tool, &["print"], file)).collect();
        assert_eq!(text.contains("  Context: Order.id = \"order-17\"\n"), jdk.version >= 25);
    }
}

#[test]
fn every_flag_gives_the_jdks_output() {
    let Some(tool) = jdk(25) else { return };
    let file = recording(tool);
    assert_same_text(tool, &["print", "--exact", "--stack-depth", "64"], &file);
    let text = assert_same_text(tool, &["print", "--events", "Prim?tives, jdk.CPU*", "--stack-depth", "0"], &file);
    assert!(text.contains("shop.Primitives {") && !text.contains("shop.Units"));
    let text = assert_same_text(tool, &["print", "--categories", "SF,Coll*", "--events", "Units,*Collection"], &file);
    assert!(text.contains("shop.Units {") && !text.contains("shop.Primitives"));
    assert_same_bytes(tool, &["print", "--xml", "--stack-depth", "2"], &file);
    assert_same_bytes(tool, &["print", "--json", "--events", "Nothing"], &file);
    assert_same_bytes(tool, &["summary"], &file);
    assert!(assert_same_bytes(tool, &["metadata"], &file).contains("teams={\"cart\", \"till\"}"));
    assert_same_bytes(tool, &["metadata", "--categories", "Shop*", "--events", "Primitives"], &file);
}

#[test]
fn one_event_at_a_time_gives_the_same_json_on_one_line() {
    let file = recording(newest_jdk());
    let (bytes, mut lines) = (fs::read(&file).unwrap(), String::new());
    for chunk in Recording::open(&bytes).unwrap().chunks().map(Result::unwrap) {
        let mut printer = Printer::new(&chunk, Format::JsonLines, 5);
        for event in chunk.events().filter(|event| &*event.ty().name == "shop.Order") {
            lines += printer.event(&event).unwrap();
        }
    }
    let events: Vec<serde_json::Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(events.len(), 1);
    assert_eq!(events, json_events(&ours(&["print", "--json", "--events", "Order"], &file)));
}

#[test]
fn names_cannot_command_a_terminal_or_break_xml() {
    let mut bytes = fs::read(recording(newest_jdk())).unwrap();
    for (old, new) in [("till closed", "till\x1b[2Jsed"), ("compute", "com\x1b\n&e"), ("shop.Units", "shop.U\x07its")] {
        let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old.as_bytes())).collect();
        assert!(!places.is_empty(), "{old}");
        places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let commands: [&[&str]; 6] =
        [&["print"], &["print", "--xml"], &["print", "--json"], &["summary"], &["metadata"], &["view", "all-views"]];
    for args in commands {
        let text = ours(args, file.path());
        assert!(text.contains("\\u") && !text.contains(['\x1b', '\x07']), "{args:?}");
    }
}

#[test]
fn a_folder_a_pipe_and_a_compressed_file_read_like_the_file() {
    let file = recording(newest_jdk());
    let (bytes, folder) = (fs::read(&file).unwrap(), tempfile::tempdir().unwrap());
    for (index, range) in Recording::open(&bytes).unwrap().chunk_ranges().iter().enumerate() {
        fs::write(folder.path().join(format!("{index}.jfr")), &bytes[range.clone()]).unwrap();
    }
    let summary = ours(&["summary"], &file);
    assert_eq!(ours(&["summary"], folder.path()), summary);
    let mut gzip = std::process::Command::new("gzip").arg("-c").arg(&file).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(run(jlume().args(["jfr", "summary", "-"]).stdin(gzip.stdout.take().unwrap())), summary);
    assert!(gzip.wait().unwrap().success());
}

#[test]
fn a_cut_file_prints_what_is_left_and_says_so() {
    let file = recording(newest_jdk());
    let (bytes, cut) = (fs::read(&file).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let second_chunk = Recording::open(&bytes).unwrap().chunk_ranges()[1].start;
    fs::write(&cut, &bytes[..second_chunk + 200]).unwrap();
    let output = jlume().args(["jfr", "print", "--json", "--events", "Units"]).arg(cut.path()).output().unwrap();
    let printed = json_events(str::from_utf8(&output.stdout).unwrap()).len() as u64;
    assert_eq!(2 * printed, counts(&ours(&["summary"], &file))["shop.Units"]);
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("is cut short"));
}

#[test]
fn a_reader_that_leaves_is_no_failure() {
    let mut print = jlume();
    print.args(["jfr", "print"]).arg(recording(newest_jdk())).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut print = print.spawn().unwrap();
    print.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = print.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn wrong_input_and_usage_are_explained() {
    let manifest = jlume_testkit::repository().join("Cargo.toml");
    let error = failure(jlume().args(["jfr", "summary"]).arg(&manifest), 1);
    assert!(error.contains("Cargo.toml") && error.contains("not a Flight Recorder file"), "{error}");
    assert!(failure(jlume().args(["jfr", "print", "--json", "--xml", "x.jfr"]), 2).contains("--xml"));
    let error = failure(jlume().args(["jfr", "view", "hot-method"]).arg(recording(newest_jdk())), 1);
    assert!(error.contains("hot-method;") && error.contains("view types"), "{error}");
}
