//! Every command and library entry that looks at a running JVM, as the JVM grows.

use std::process::Command;
use std::time::Duration;

use jlume_testkit::{Running, as_root, newest_jdk, till};

use crate::growth::{Table, jlume, once, silently, time, with};

const THREADS: [f64; 3] = [20.0, 200.0, 2000.0];
const JVMS: [f64; 3] = [1.0, 2.0, 20.0];
/// What the commands that run for a time are given.
const DURATION: Duration = Duration::from_millis(500);

/// A job of jlume's and the peer's. `PID` is filled in.
const JOBS: &[(&str, &str)] = &[
    ("threads PID", "jstack PID"),
    ("doctor PID", ""),
    ("events PID", "perf list"),
    ("perf-map PID -o a.map", "jcmd PID Compiler.perfmap b.map"),
    ("record PID -d 500ms -o a.html", "perf record -q -N -g -e cpu-clock -F 99 -p PID -o a.data -- sleep 0.5"),
    ("record PID -d 500ms -e wall -o a.html", ""),
    ("record PID -d 500ms -e all -o a.html", ""),
    ("record PID -d 500ms --sampler ptrace -o a.html", ""),
    ("top PID -d 500ms", ""),
    ("stat PID -d 500ms", "perf stat -p PID -- sleep 0.5"),
    ("jfr stream PID -d 500ms", ""),
    ("jfr list PID", "jcmd PID JFR.check"),
];

/// Those that must come in this order, once.
const RECORDING: [(&str, &str); 3] = [
    ("jfr start PID", "jcmd PID JFR.start name=peer"),
    ("jfr dump PID -o a.jfr", "jcmd PID JFR.dump name=peer filename=b.jfr"),
    ("jfr stop PID -o a.jfr", "jcmd PID JFR.stop name=peer filename=b.jfr"),
];

pub fn suite() {
    println!(
        "A JVM has one busy thread among 20, 200 or 2,000; for `ps` there are 1, 2 or 20 JVMs. The fastest of three runs. \
         Where a command runs for half a second, that is taken off. Growth is the time for a thread or JVM of the \
         large input over that for the usual one.\n"
    );
    let (mut table, folder) = (Table::new(), tempfile::tempdir().unwrap());
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for threads in THREADS {
        let mut jvm = Running::ready(newest_jdk().workload("Scenes", &[]).current_dir(&folder));
        for scene in [&format!("idle {threads}"), "deep 50"] {
            jvm.send(scene);
            jvm.expect("started");
        }
        let pid = jvm.pid().to_string();
        let run = |command: fn(&str) -> Command, job: &str| {
            silently(command(&job.replace("PID", &pid)).current_dir(&folder));
        };
        let beyond = |job: &str, time: f64| time - if job.contains("500ms") { DURATION.as_secs_f64() } else { 0.0 };
        let mut own = Vec::from_iter(JOBS.iter().map(|(job, _)| beyond(job, time(|| run(jlume, job)))));
        own.extend(RECORDING.map(|(job, _)| once(|| run(jlume, job))));
        own.push(beyond("500ms", time(|| jlume::record(&pid, DURATION, &Default::default()).unwrap())));
        let of_peer = |(job, other): &(&str, &str)| (!other.is_empty()).then(|| beyond(job, time(|| run(peer, other))));
        let mut others = Vec::from_iter(JOBS.iter().map(of_peer));
        others.extend(RECORDING.map(|(_, job)| Some(once(|| run(peer, job)))));
        ours.push(own);
        theirs.push(others);
    }
    for (row, (job, other)) in JOBS.iter().chain(&RECORDING).chain(&[("jlume::record", "")]).enumerate() {
        let peer = other.split_once(' ').map(|(name, _)| (name, [0, 1, 2].map(|size| theirs[size][row].unwrap())));
        table.row(job, THREADS, [0, 1, 2].map(|size| ours[size][row]), peer);
    }
    if as_root() {
        let times = JVMS.map(|count| listing(count as usize));
        table.row("ps", JVMS, times.map(|it| it[0]), Some(("jps", times.map(|it| it[1]))));
    }
    table.check();
}

fn peer(words: &str) -> Command {
    let (name, arguments) = words.split_once(' ').unwrap();
    with(if name == "perf" { Command::new(name) } else { newest_jdk().tool(name) }, arguments)
}

/// The times of `ps` and of jps, in namespaces where there are only these JVMs.
fn listing(count: usize) -> [f64; 2] {
    let script = format!("mount -t tmpfs none /tmp; exec 3<&0; for i in $(seq {count}); do \"$@\" <&3 & done; wait");
    let (java, mut unshare) = (till(1).0, with(Command::new("unshare"), "-mpf --mount-proc --kill-child sh -c"));
    let mut jvms = Running::start(unshare.args([&script, "-"]).arg(java.get_program()).args(java.get_args()));
    (0..count).for_each(|_| drop(jvms.expect("ready")));
    let namespaces = format!("--mount=/proc/{0}/ns/mnt --pid=/proc/{0}/ns/pid_for_children", jvms.pid());
    [jlume("ps"), newest_jdk().tool("jps")].map(|command| {
        let mut inside = with(Command::new("nsenter"), &namespaces);
        inside.arg(command.get_program()).args(command.get_args());
        time(|| silently(&mut inside))
    })
}
