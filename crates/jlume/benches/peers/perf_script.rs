//! Folding perf script text, beside inferno.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use jlume_testkit::{Program, cached, cargo_programs, measure, newest_jdk, run};

const SIZE: usize = 200_000_000;

pub fn suite() {
    println!(
        "perf samples javac for 15 s at 4 kHz, once with frame pointers and a symbol map and once with neither. Each \
         recording's text is repeated or cut to 200 MB, and folded from a file with default options; \
         inferno-collapse-perf 0.12.8 uses every core. Median of five runs.\n"
    );
    println!(
        "| Input | Samples | jlume | inferno | Speed-up | jlume memory | inferno memory |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let inferno = cargo_programs("inferno@0.12.8").join("inferno-collapse-perf");
    for (name, is_deep) in [("Whole Java stacks", true), ("Stacks cut at Java frames", false)] {
        let input = text(is_deep);
        let samples = fs::read_to_string(&input).unwrap().matches("\n\n").count();
        let ours = measure(
            Command::new(env!("CARGO_BIN_EXE_jlume")).arg("convert").arg(&input).args(["--threads", "-o", "-"]),
            5,
        );
        let theirs = measure(Command::new(&inferno).arg(&input), 5);
        let (our_time, their_time) = (ours.wall.as_secs_f64(), theirs.wall.as_secs_f64());
        println!(
            "| {name} | {samples} | {our_time:.3} s | {their_time:.3} s | {:.1}x | {:.0} MiB | {:.0} MiB |",
            their_time / our_time,
            ours.peak_mib,
            theirs.peak_mib
        );
    }
}

fn text(is_deep: bool) -> PathBuf {
    let folder = cached(&format!("perf-script-javac-{is_deep}"), |folder| {
        let text = record(folder, is_deep);
        let text = text.repeat(SIZE.div_ceil(text.len()));
        let end = text.as_bytes()[..SIZE].windows(2).rposition(|pair| pair == b"\n\n").unwrap() + 2;
        fs::write(folder.join("perf.txt"), &text[..end]).unwrap();
    });
    folder.join("perf.txt")
}

fn record(folder: &Path, is_deep: bool) -> String {
    let flags = ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"];
    let java = Program::Javac.command(newest_jdk(), if is_deep { &flags } else { &[] }, 15);
    let scratch = tempfile::tempdir_in(folder).unwrap();
    let perf = |arguments: &str| {
        let mut perf = Command::new("perf");
        perf.current_dir(&scratch).args(arguments.split(' '));
        perf
    };
    let mut record = perf("record -q -N -g -e cpu-clock -F 4000 -o perf.data --");
    run(record.arg(java.get_program()).args(java.get_args()));
    run(&mut perf("script -i perf.data"))
}
