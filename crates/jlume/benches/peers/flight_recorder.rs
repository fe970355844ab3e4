//! Driving Flight Recorder, beside jcmd.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

use jlume_linux::Process;
use jlume_testkit::{Jdk, Running, jdks, newest_jdk, run};

const RATE: u64 = 200_000;

pub fn suite() {
    println!(
        "`jlume jfr list` and the same JDK's `jcmd JFR.check` ask a JVM that has one recording. Median of 21 runs.\n\n\
         | JDK | jlume | jcmd | Speed-up |\n|---|--:|--:|--:|"
    );
    jdks().iter().for_each(list);
    println!(
        "\nA thread commits {RATE} custom events a second, each with a stack. `jlume jfr stream` prints \
         them into a pipe, and the benchmark counts them. The lag is from the last commit to the last event printed; \
         a JVM flushes once a second. The long run spans the handover from one of jlume's recordings to the next.\n\n\
         | JDK | Output | Events a second | Received | Lag | jlume's share of one CPU | Printed |\n|---|---|--:|--:|--:|--:|--:|"
    );
    stream(newest_jdk(), "text", &[], b"shop.Order {", 10);
    stream(newest_jdk(), "JSON", &["--json"], b"\n", 45);
    stream(&jdks()[0], "JSON", &["--json"], b"\n", 10);
}

fn jfr(subcommand: &str, jvm: &Running) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jlume"));
    command.args(["jfr", subcommand, &jvm.pid().to_string()]);
    command
}

/// Without GNU time around it, which would take as long as jlume does.
fn median_millis(command: &mut Command) -> f64 {
    let mut once = || {
        let start = Instant::now();
        run(command);
        start.elapsed().as_secs_f64() * 1e3
    };
    let mut times: Vec<_> = (0..21).map(|_| once()).collect();
    times.sort_by(f64::total_cmp);
    times[10]
}

fn list(jdk: &Jdk) {
    let mut jvm = Running::ready(&mut jdk.workload("Numbered", &[]));
    run(&mut jfr("start", &jvm));
    let theirs = median_millis(jdk.tool("jcmd").arg(jvm.pid().to_string()).arg("JFR.check"));
    let ours = median_millis(&mut jfr("list", &jvm));
    println!("| {} | {ours:.1} ms | {theirs:.0} ms | {:.0}x |", jdk.version, theirs / ours);
    jvm.wait();
}

/// `mark` is in the output once for each event.
fn stream(jdk: &Jdk, format: &str, flags: &[&str], mark: &[u8], length: u64) {
    let total = RATE * length;
    let mut jvm = Running::ready(&mut jdk.workload("Numbered", &[]));
    let mut command = jfr("stream", &jvm);
    // The deadline only ends a run that has lost events.
    command.args(["--events", "shop.Order", "-d", &(length + 15).to_string()]).args(flags);
    let mut jlume = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut output = jlume.stdout.take().unwrap();
    jvm.send(&format!("{total} {RATE} 0"));
    let ((seconds, committed), (events, bytes, printed)) = std::thread::scope(|scope| {
        let counter = scope.spawn(|| count(&mut output, mark, total));
        ((jvm.expect("done").parse::<f64>().unwrap(), Instant::now()), counter.join().unwrap())
    });
    let cpu = Process::open(jlume.id()).unwrap().cpu_time().unwrap().as_secs_f64();
    jvm.wait();
    assert!(jlume.wait().unwrap().success());
    println!(
        "| {} | {format} | {:.0} | {events} of {total} | {:.1} s | {:.0}% | {:.0} MB/s |",
        jdk.version,
        total as f64 / seconds,
        (printed - committed).as_secs_f64(),
        100.0 * cpu / seconds,
        bytes as f64 / 1e6 / seconds,
    );
}

/// The events and bytes read, and when the last came.
fn count(output: &mut impl Read, mark: &[u8], total: u64) -> (u64, usize, Instant) {
    let (mut buffer, mut kept) = (vec![0; 1 << 20], 0);
    let (mut events, mut bytes) = (0, 0);
    while events < total {
        let Ok(length @ 1..) = output.read(&mut buffer[kept..]) else { break };
        let filled = kept + length;
        events += memchr::memmem::find_iter(&buffer[..filled], mark).count() as u64;
        bytes += length;
        // A mark may lie across two reads.
        kept = filled.min(mark.len() - 1);
        buffer.copy_within(filled - kept..filled, 0);
    }
    (events, bytes, Instant::now())
}
