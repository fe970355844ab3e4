//! perf.data to a flame graph, beside perf and inferno.

use std::process::Command;

use jlume_testkit::{Program, cargo_programs, measure, newest_jdk, run};

pub fn suite() {
    let folder = tempfile::tempdir().expect("a folder can be made");
    let flags = ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"];
    let java = Program::Javac.command(newest_jdk(), &flags, 8);
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.current_dir(&folder).args(["-c", script, "sh"]);
        shell
    };
    let record = "perf record -q -N -g -e cpu-clock -F 4000 -o perf.data -- \"$@\"";
    run(shell(record).arg(java.get_program()).args(java.get_args()));
    let pids = run(&mut shell("perf script -i perf.data -F pid"));
    println!(
        "perf samples javac with frame pointers and a symbol map: {} samples. Median of five runs. The pipeline's memory \
         is that of its largest process.\n",
        pids.lines().count()
    );
    let ours = measure(
        Command::new(env!("CARGO_BIN_EXE_jlume")).current_dir(&folder).args(["convert", "perf.data", "-o", "a.svg"]),
        5,
    );
    let pipeline = "perf script -i perf.data | $1/inferno-collapse-perf | $1/inferno-flamegraph > b.svg";
    let theirs = measure(shell(pipeline).arg(cargo_programs("inferno@0.12.8")), 5);
    let _ = std::fs::remove_file(format!("/tmp/perf-{}.map", pids.lines().next().unwrap_or_default().trim()));
    println!("| perf.data to SVG | Time | Memory |\n|---|--:|--:|");
    println!("| jlume | {:.3} s | {:.0} MiB |", ours.wall.as_secs_f64(), ours.peak_mib);
    println!("| perf script and inferno | {:.3} s | {:.0} MiB |", theirs.wall.as_secs_f64(), theirs.peak_mib);
    println!("| Speed-up | {:.1}x | |", theirs.wall.div_duration_f64(ours.wall));
}
