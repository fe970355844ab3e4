//! Wall-clock sampling and thread dumps of a JVM with many threads.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use jlume_linux::Process;
use jlume_testkit::{ASYNC_PROFILER, Jdk, Running, Stacks, measure, newest_jdk, run};

use crate::sampling::{Recorder, load, tell_peer};

const SECONDS: f64 = 8.0;

fn crowd(jdk: &Jdk) -> Running {
    let mut program = Running::ready(&mut jdk.workload("Scenes", &[]));
    program.send("dozing 2000");
    program.expect("started");
    sleep(Duration::from_secs(1));
    program
}

pub fn wall() {
    let jdk = newest_jdk();
    println!(
        "2,000 threads on JDK {} each wake every 5 s on average. Both profilers sample wall-clock time every 10 ms. CPU is \
         the share of one core over {SECONDS} s, from 2 s after the start, and the target's is what it uses beyond its CPU \
         without a profiler.\n",
        jdk.version
    );
    let program = crowd(jdk);
    let target = Process::open(program.pid()).expect("it runs");
    let alone = load(&target, SECONDS);

    let recorder = Recorder::start(program.pid(), &["-e", "wall", "-F", "100", "-o", "-"]);
    sleep(Duration::from_secs(2));
    let (ours, own) = std::thread::scope(|scope| {
        let ours = scope.spawn(|| load(&target, SECONDS) - alone);
        let own = recorder.load(SECONDS);
        (ours.join().expect("it measures"), own)
    });
    let (memory, samples) = (recorder.peak_mib(), recorder.stop().total());

    let file = tempfile::NamedTempFile::new().expect("a file can be made");
    tell_peer(jdk, program.pid(), "start,event=wall,interval=10ms");
    sleep(Duration::from_secs(2));
    let theirs = load(&target, SECONDS) - alone;
    tell_peer(jdk, program.pid(), &format!("stop,collapsed,file={}", file.path().display()));
    let their_samples = Stacks::parse(&std::fs::read_to_string(file.path()).expect("it is written")).total();

    println!("| | jlume | async-profiler {ASYNC_PROFILER} | Ratio |\n|---|--:|--:|--:|");
    for (name, ours) in [("CPU added to the target", ours), ("The same plus the profiler's own process", ours + own)] {
        println!("| {name} | {:.2}% | {:.2}% | {:.2} |", ours * 100.0, theirs * 100.0, ours / theirs);
    }
    println!("| Samples | {samples} | {their_samples} | |\n| jlume's peak memory | {memory:.0} MiB | | |");
}

pub fn threads() {
    let jdk = newest_jdk();
    println!("A dump of the same 2,000 threads on JDK {}. Median of seven runs.\n", jdk.version);
    let program = crowd(jdk);
    let pid = program.pid().to_string();
    let (mut jlume, mut jstack) = (Command::new(env!("CARGO_BIN_EXE_jlume")), jdk.tool("jstack"));
    jlume.args(["threads", &pid]);
    jstack.arg(&pid);
    for command in [&mut jlume, &mut jstack] {
        assert_eq!(run(command).matches("\n\"dozing-").count(), 2000);
    }
    let (ours, theirs) = (measure(&jlume, 7), measure(&jstack, 7));
    println!("| | jlume threads | jstack | Ratio |\n|---|--:|--:|--:|");
    println!("| Time | {:.0?} | {:.0?} | {:.2} |", ours.wall, theirs.wall, ours.wall.div_duration_f64(theirs.wall));
    println!(
        "| Peak memory | {:.0} MiB | {:.0} MiB | {:.2} |",
        ours.peak_mib,
        theirs.peak_mib,
        ours.peak_mib / theirs.peak_mib
    );
}
