//! perf.data, against what perf itself makes of it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use jlume_model::Weight;
use jlume_testkit::{Stacks, corpus, newest_jdk, run};

use crate::recording::let_run;
use crate::stacks::scenes;
use crate::{failure, jlume};

fn perf(folder: &Path, arguments: &str) -> Command {
    let mut perf = Command::new("perf");
    perf.current_dir(folder).args(arguments.split(' '));
    perf
}

fn stacks(file: &Path) -> Stacks {
    Stacks::parse(&run(jlume().arg("convert").arg(file).args(["--threads", "-o", "-"])))
}

/// The samples in each corpus file, as the `perf report --stats` of a version that reads it counts them.
fn counted_by_perf(file: &Path) -> Option<u64> {
    let output = perf(file.parent().unwrap(), "report --stats -f -i").arg(file).output().unwrap();
    let text = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    text.lines().find_map(|line| line.trim().strip_prefix("SAMPLE events:")?.split_whitespace().next()?.parse().ok())
}

#[test]
fn corpus_files_open_with_all_their_samples() {
    let Some(corpus) = corpus() else { return };
    let mut compared = 0;
    for file in corpus.join("perf-data").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let bytes = std::fs::read(&file).unwrap();
        let profile = jlume_capture::perf_data::read(&bytes).unwrap();
        let samples: u64 = profile.tables.iter().map(|table| table.total(Weight::Samples)).sum();
        assert!(samples > 0 && profile.provenance.notes.is_empty(), "{file:?}: {:?}", profile.provenance);
        if let Some(expected) = counted_by_perf(&file) {
            assert_eq!(samples, expected, "{file:?}");
            compared += 1;
        }
        // Damaged and cut copies give a result or an error.
        for seed in 1..12usize {
            let mut damaged = bytes[..bytes.len().min(30_000) - seed * 7].to_vec();
            let len = damaged.len();
            (0..8).for_each(|n| damaged[(seed * 2_654_435_761 * (n + 1)) % (len >> n)] ^= 0x81 << (n % 2));
            let _ = jlume_capture::perf_data::read(&damaged);
        }
    }
    assert!(compared >= 10, "{compared}");
}

#[test]
fn recordings_of_a_jvm_agree_with_perf_script() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["-XX:+PreserveFramePointer", "-XX:CompileCommand=dontinline,Scenes::spin"];
    let program = scenes(newest_jdk(), &flags, &["deep 20", "compress"]);
    let_run(program.pid(), 1.5);
    let pid = program.pid();
    for (name, how) in [("plain", "-g"), ("packed", "-g -z"), ("dwarf", "--call-graph dwarf,16384")] {
        run(&mut perf(
            folder.path(),
            &format!("record -q -N -e cpu-clock -F 499 -o {name} {how} -p {pid} -- sleep 0.7"),
        ));
    }
    let piped =
        perf(folder.path(), &format!("record -q -N -e cpu-clock -F 499 -g -o - -p {pid} -- sleep 0.7")).output();
    std::fs::write(folder.path().join("piped"), piped.unwrap().stdout).unwrap();
    run(jlume().args(["perf-map", &pid.to_string()]));
    let read = ["plain", "packed", "piped", "dwarf"].map(|name| {
        std::fs::write(
            folder.path().join("text"),
            run(&mut perf(folder.path(), &format!("script --no-inline -i {name}"))),
        )
        .unwrap();
        (name, stacks(&folder.path().join(name)), stacks(&folder.path().join("text")))
    });
    std::fs::remove_file(format!("/tmp/perf-{pid}.map")).unwrap();
    for (name, ours, theirs) in read {
        // Aliases, and functions without a symbol, are named differently.
        let by_java_frames = |stacks: &Stacks| {
            let mut sums = BTreeMap::<String, u64>::new();
            for (stack, weight) in &stacks.0 {
                let frames = stack
                    .split(';')
                    .enumerate()
                    .filter(|(depth, frame)| *depth == 0 || name != "dwarf" && frame.starts_with("Scenes."));
                *sums.entry(frames.map(|(_, frame)| frame).collect()).or_default() += weight;
            }
            sums
        };
        assert_eq!(by_java_frames(&ours), by_java_frames(&theirs), "{name}");
        assert!(ours.with("[deep]").percent("Scenes.deep;Scenes.spin") > 80.0, "{name}{ours}");
        assert!(
            name != "dwarf" || ours.with("[compress]").percent("Java_java_util_zip_Deflater_deflate") > 50.0,
            "{ours}"
        );
    }
}

#[test]
fn a_jitdump_names_generated_code() {
    let folder = tempfile::tempdir().unwrap();
    let program = jlume_testkit::compile_c("cc", "jitdump", &[], "jitdump");
    run(perf(folder.path(), "record -q -N -k mono -e cpu-clock -F 999 -o perf.data --").arg(program));
    let stacks = stacks(&folder.path().join("perf.data"));
    assert!(stacks.percent("shop.Cart.first") > 25.0 && stacks.percent("shop.Cart.second") > 25.0, "{stacks}");
}

#[test]
fn mappings_last_until_the_last_thread_ends() {
    let folder = tempfile::tempdir().unwrap();
    let program = jlume_testkit::native_program("cc", "outliving");
    run(perf(folder.path(), "record -q -N -e cpu-clock -F 999 -o perf.data --").arg(program).stdin(Stdio::null()));
    let stacks = stacks(&folder.path().join("perf.data"));
    assert!(stacks.with(";outlive").total() > 0, "{stacks}");
}

#[test]
fn the_head_of_a_folder_does_not_pass_for_an_empty_recording() {
    let folder = tempfile::tempdir().unwrap();
    run(&mut perf(folder.path(), "record -q -N -e cpu-clock --threads -o split -- true"));
    let messages = failure(jlume().arg("convert").arg(folder.path().join("split/data")).args(["-o", "-"]), 1);
    assert!(messages.contains("perf record --threads"), "{messages}");
}
