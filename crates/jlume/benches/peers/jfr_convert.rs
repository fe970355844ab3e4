//! Flame graphs of Flight Recorder files, beside async-profiler's converter.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;

use jlume_testkit::{Cost, Load, converter_jar, large_recording, measure, newest_jdk};

pub fn suite() {
    println!(
        "The newest JDK records execution samples and every TLAB allocation of two programs: javac with whole stacks \
         (heavy in stacks), and a small service (heavy in events). Each tool turns the file into a flame graph of \
         allocated bytes; jlume's page also holds every other event, a timeline and findings. The peer is \
         async-profiler's converter 4.5 on the same JDK. Memory is the peak resident set. Median of three runs.\n"
    );
    println!("| Recording | Output | jlume | Converter | Speed-up | jlume memory | Converter memory | Share |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    for (load, megabytes) in [(Load::Stacks, 30), (Load::Events, 30), (Load::Stacks, 300), (Load::Events, 300)] {
        let input = large_recording(load, megabytes);
        // Collapsed text of deep, varied stacks is many times the size of the recording, and measures the disk.
        let endings: &[_] = if matches!(load, Load::Stacks) { &["html"] } else { &["html", "collapsed"] };
        for ending in endings {
            let output = folder.path().join(format!("graph.{ending}"));
            let ours = convert(&input, &output, 3);
            let mut java = newest_jdk().tool("java");
            java.arg("-jar").arg(converter_jar()).args(["--alloc", "--total"]).arg(&input).arg(&output);
            let theirs = measure(&java, 3);
            println!(
                "| {load:?}, {megabytes} MB | {ending} | {:.3} s | {:.3} s | {:.1}x | {:.0} MiB | {:.0} MiB | {:.0}% |",
                ours.wall.as_secs_f64(),
                theirs.wall.as_secs_f64(),
                theirs.wall.div_duration_f64(ours.wall),
                ours.peak_mib,
                theirs.peak_mib,
                100.0 * ours.peak_mib / theirs.peak_mib,
            );
        }
    }
    huge_files(folder.path());
}

fn huge_files(folder: &Path) {
    println!("\nTen copies of a 300 MB recording, end to end, as a page. One run.\n");
    println!("| Recording | Size | jlume | Memory |\n|---|--:|--:|--:|");
    let huge = folder.join("huge.jfr");
    for load in [Load::Stacks, Load::Events] {
        let mut file = File::create(&huge).unwrap();
        for _ in 0..10 {
            io::copy(&mut File::open(large_recording(load, 300)).unwrap(), &mut file).unwrap();
        }
        let cost = convert(&huge, &folder.join("huge.html"), 1);
        let gigabytes = fs::metadata(&huge).unwrap().len() as f64 / 1e9;
        println!("| {load:?} | {gigabytes:.1} GB | {:.1} s | {:.0} MiB |", cost.wall.as_secs_f64(), cost.peak_mib);
    }
}

fn convert(input: &Path, output: &Path, runs: usize) -> Cost {
    let mut jlume = Command::new(env!("CARGO_BIN_EXE_jlume"));
    measure(jlume.arg("convert").arg(input).args(["-e", "alloc", "-o"]).arg(output), runs)
}
