//! `jfr summary`, `view`, `print` and `scrub`, beside the JDK's tool.

use std::process::Command;

use jlume_testkit::{Load, large_recording, measure, newest_jdk};

pub fn suite() {
    let jdk = newest_jdk();
    println!(
        "The same arguments go to `jlume jfr` and to JDK {}'s `jfr`, with the output discarded. One recording of each \
         size is mostly stacks (javac), and one mostly events (a service with tiny allocation buffers). Median of five \
         runs, or for the JDK of three, and of one where it takes seconds.\n",
        jdk.version
    );
    println!(
        "| Command | Recording | jlume | JDK | Speed-up | jlume memory | JDK memory |\n|---|---|--:|--:|--:|--:|--:|"
    );
    let folder = tempfile::tempdir().unwrap();
    let commands: [(&str, &[u32]); 4] = [
        ("summary", &[30, 300]),
        ("view hot-methods", &[30, 300]),
        ("print --events ExecutionSample", &[30]),
        ("scrub", &[30]),
    ];
    for (arguments, sizes) in commands {
        for (&megabytes, load) in sizes.iter().flat_map(|size| [(size, Load::Stacks), (size, Load::Events)]) {
            let file = large_recording(load, megabytes);
            let cost = |command: &mut Command, runs| {
                let output = (arguments == "scrub").then(|| folder.path().join("scrubbed.jfr"));
                measure(command.args(arguments.split(' ')).arg(&file).args(output), runs)
            };
            let ours = cost(Command::new(env!("CARGO_BIN_EXE_jlume")).arg("jfr"), 5);
            let is_quick = arguments == "summary" || arguments.starts_with("view") && megabytes < 100;
            let theirs = cost(&mut jdk.tool("jfr"), if is_quick { 3 } else { 1 });
            let (our_time, their_time) = (ours.wall.as_secs_f64(), theirs.wall.as_secs_f64());
            println!(
                "| `{arguments}` | {load:?}, {} MB | {our_time:.3} s | {their_time:.2} s | {:.0}x | {:.0} MiB | {:.0} MiB |",
                file.metadata().unwrap().len() / 1_000_000,
                their_time / our_time,
                ours.peak_mib,
                theirs.peak_mib
            );
        }
    }
}
