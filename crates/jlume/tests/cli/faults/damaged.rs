//! Files of every format, with bytes changed, dropped, repeated or cut off.

use std::path::Path;
use std::process::Command;

use jlume_testkit::{is_installed, newest_jdk, repository, run};

use super::bombs::gzip;
use super::target::Target;
use super::{Dice, Trial, capped, rounds};

const FORMATS: [&str; 6] = ["html", "svg", "jfr", "collapsed", "pprof", "otlp"];
const JFR: [&str; 7] = [
    "jfr summary FILE",
    "jfr print FILE",
    "jfr print --json --events Execution*,GC* FILE",
    "jfr metadata FILE",
    "jfr view all-views FILE",
    "jfr view all-events FILE",
    "jfr scrub FILE -",
];

fn damage(mut bytes: Vec<u8>, dice: &mut Dice) -> Vec<u8> {
    for _ in 0..1 << dice.below(4) {
        // Headers follow the first bytes, without which a file is not recognised at all.
        let reach = if dice.below(8) == 0 { bytes.len().min(200) } else { bytes.len() };
        let start = 8 + dice.below(reach.max(1));
        let part = start..bytes.len().min(start + (1 << dice.below(12)));
        match dice.below(16) {
            _ if part.is_empty() => break,
            0 => bytes.truncate(start.max(bytes.len() / 2)),
            1 => drop(bytes.drain(part)),
            2 => drop(bytes.splice(start..start, bytes[part].to_vec())),
            3 => bytes[part].fill(0),
            4 => bytes[part].iter_mut().take(8).for_each(|byte| *byte = 0xff),
            _ => bytes[start] ^= 1 << dice.below(8),
        }
    }
    bytes
}

/// An lz4 frame that holds its blocks as they are.
fn lz4(bytes: &[u8]) -> Vec<u8> {
    let blocks = bytes.chunks(1 << 16).map(|block| [&(block.len() as u32 | 1 << 31).to_le_bytes(), block].concat());
    [&b"\x04\x22\x4d\x18\x60\x40\x82"[..], &blocks.collect::<Vec<_>>().concat(), &[0; 4]].concat()
}

const PUBLIC: [(&str, &str); 4] = [
    ("image.jfr", "jfr/native-image-23.0.jfr"),
    ("perf.data", "perf-data/quipper__with-callchain.perf.data"),
    ("zstd.data", "perf-data/lpd__sleep.compressed2.data"),
    ("perf.txt", "perf-script/flamegraph__perf-java-stacks-01.txt"),
];

/// Makes a sound file of each kind, and returns their names.
fn originals(folder: &Path) -> Vec<&'static str> {
    let jlume = |line: &str| run(crate::jlume().current_dir(folder).args(line.split(' ')));
    let old = std::fs::read(repository().join("crates/jfr/tests/fixtures/version-1.jfr")).unwrap();
    std::fs::write(folder.join("stored.jfr.gz"), gzip(&old)).unwrap();
    std::fs::write(folder.join("stored.jfr.lz4"), lz4(&old)).unwrap();
    std::fs::write(folder.join("stored.jfr"), old).unwrap();
    jlume("convert stored.jfr -o stacks.collapsed -o stacks.pb.gz");
    run(Command::new("gzip").current_dir(folder).args(["-dk", "stacks.pb.gz"]));
    let mut names =
        vec!["stored.jfr", "stored.jfr.gz", "stored.jfr.lz4", "stacks.collapsed", "stacks.pb", "stacks.pb.gz"];
    // A seed repeats a run only on files that are always the same, so new recordings are for the long run.
    if !super::is_long_run() {
        for (name, source) in PUBLIC {
            let Some(corpus) = jlume_testkit::corpus() else { break };
            std::fs::copy(corpus.join(source), folder.join(name)).unwrap();
            names.push(name);
        }
        return names;
    }
    let target = Target::start(0, &[]);
    let pid = target.program.pid();
    jlume(&format!("jfr start {pid} --settings profile -d 300ms -o jvm.jfr"));
    run(newest_jdk().tool("jar").current_dir(folder).args(["cMf", "jvm.jfr.zip", "jvm.jfr"]));
    names.extend(["jvm.jfr", "jvm.jfr.zip"]);
    if is_installed("perf") {
        let record = |options: &str| format!("perf record -qN -e cpu-clock -F 499 -p {pid} {options} -- sleep 0.2");
        let (plain, copies) = (record("-g -o perf.data"), record("--call-graph dwarf -z -o zstd.data"));
        let script = format!("{plain} & {copies}; wait; perf script -i perf.data >perf.txt");
        run(Command::new("sh").current_dir(folder).args(["-c", &script]));
        names.extend(["perf.data", "zstd.data", "perf.txt"]);
    }
    names
}

#[test]
fn every_format_gives_a_result_or_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let names = originals(folder.path());
    let chunks = folder.path().join("chunks");
    std::fs::create_dir(&chunks).unwrap();
    std::fs::copy(folder.path().join("stored.jfr"), chunks.join("whole.jfr")).unwrap();
    for (_, mut dice) in rounds(2) {
        for name in &names {
            let bytes = damage(std::fs::read(folder.path().join(name)).unwrap(), &mut dice);
            let file = format!("chunks/damaged-{name}");
            std::fs::write(folder.path().join(&file), bytes).unwrap();
            let convert = format!("convert FILE -o - --format {}", dice.pick(&FORMATS));
            let mut lines = vec![convert, "report FILE".to_owned(), format!("diff {name} FILE")];
            lines.extend(name.contains(".jfr").then(|| dice.pick(&JFR).to_string()));
            let input = if name.ends_with(".jfr") && dice.below(3) == 0 { "chunks" } else { &file };
            for line in lines {
                Trial::start(capped(&[], line.replace("FILE", input).split(' ')).current_dir(&folder)).verdict();
            }
            std::fs::remove_file(folder.path().join(&file)).unwrap();
        }
    }
}

#[test]
fn damaged_settings_do_the_jvm_no_harm() {
    let mut target = Target::start(0, &[]);
    let event = r#"<event name="jdk.CPULoad"><setting name="enabled">true</setting><setting name="period">1 s</setting></event>"#;
    let settings = format!(r#"<?xml version="1.0"?><configuration version="2.0">{}</configuration>"#, event.repeat(9));
    for (_, mut dice) in rounds(2) {
        std::fs::write(target.folder.path().join("a.jfc"), damage(settings.clone().into(), &mut dice)).unwrap();
        Trial::start(&mut target.command(&[], "jfr start PID --settings a.jfc -d TIME -o a.jfr", "10ms")).verdict();
    }
    target.program.send("alive");
    target.program.expect("alive");
    assert_eq!(run(&mut target.command(&[], "jfr list PID --json", "")), "[]\n");
}
