//! `record -e wall`, on a program whose threads wait in known ways.

use std::process::Command;

use jlume_formats::ReadOptions;
use jlume_model::{Detail, Profile, Sample, ThreadState};
use jlume_testkit::{Jdk, Running, jdks, newest_jdk, without_perf};

use crate::jlume;
use crate::recording::{Recording, let_run};

/// workloads/Waits.java, with its locking methods compiled.
pub fn waits(jdk: &Jdk, flags: &[&str]) -> Running {
    let compiled = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Waits::stay*"];
    Running::ready(&mut jdk.workload("Waits", &[&compiled, flags].concat()))
}

/// workloads/Virtual.java on each JDK that has virtual threads: with compiled frames that the collector has
/// rewritten, and with interpreted ones.
pub fn virtual_programs() -> impl Iterator<Item = Running> {
    jdks().iter().filter(|jdk| jdk.version >= 21).flat_map(|jdk| {
        [("-Xbatch", &["collect"][..]), ("-Xint", &[])].into_iter().map(|(mode, arguments)| {
            let flags = [mode, "-Djdk.virtualThreadScheduler.parallelism=2"];
            Running::ready(jdk.workload("Virtual", &flags).args(arguments))
        })
    })
}

/// Records for as long as it takes the program to use some CPU time, and reads the stored file.
fn record(jlume: Command, program: &Running, events: &str) -> Profile {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.jfr");
    let recording = Recording::start(jlume, program.pid(), &["-e", events, "-F", "499", "-o", file.to_str().unwrap()]);
    let_run(program.pid(), 0.3);
    recording.stop();
    jlume_formats::read(&std::fs::read(file).unwrap(), &ReadOptions::default()).unwrap()
}

fn rows<'a>(profile: &'a Profile, thread: &str) -> Vec<&'a Sample> {
    let symbols = &profile.symbols;
    let is_its = |row: &&Sample| symbols[row.thread.unwrap()].name.is_some_and(|name| &symbols[name] == thread);
    let rows: Vec<_> = profile.table("wall").unwrap().samples.iter().filter(is_its).collect();
    assert!(!rows.is_empty(), "{thread} has no samples");
    rows
}

/// The row that has most of a thread's weight, with its detail.
fn heaviest<'a>(profile: &'a Profile, thread: &str) -> (&'a Sample, Detail) {
    let rows = rows(profile, thread);
    let weight = |row: &&&Sample| -> u64 {
        rows.iter().filter(|other| (other.stack, other.detail) == (row.stack, row.detail)).map(|row| row.weight).sum()
    };
    let row = *rows.iter().max_by_key(weight).unwrap();
    (row, profile.symbols[row.detail.unwrap()])
}

fn methods<'a>(profile: &'a Profile, row: &Sample) -> Vec<&'a str> {
    profile.symbols.frames_of(row.stack).map(|frame| profile.symbols.name(frame)).collect()
}

fn check_waits(profile: &Profile) {
    use ThreadState::*;
    let symbols = &profile.symbols;
    let weight = |thread| rows(profile, thread).iter().map(|row| row.weight).sum::<u64>() as f64;
    let period = profile.table("wall").unwrap().event.period.unwrap();
    assert!(weight("sleeper") <= profile.provenance.duration().unwrap().div_duration_f64(period) * 1.2 + 10.0);
    let states: [(_, &[_], _); 8] = [
        ("busy", &[Running, Runnable], "Waits.stayBusy"),
        ("sleeper", &[Sleeping], "Waits.stayAsleep"),
        ("parker", &[Parked], "java.util.concurrent.locks.LockSupport.park"),
        ("blocked", &[Monitor], "Waits.enter"),
        ("waiter", &[Waiting], "java.lang.Object.wait"),
        ("piped", &[Io], "Waits.readPipe"),
        ("pooled", &[Idle], "java.util.concurrent.ThreadPoolExecutor.getTask"),
        ("Finalizer", &[Idle], "java.lang.ref.Finalizer$FinalizerThread.run"),
    ];
    for (thread, states, method) in states {
        assert!((weight(thread) / weight("sleeper") - 1.0).abs() <= 0.05, "{thread} has {}", weight(thread));
        let (row, detail) = heaviest(profile, thread);
        assert!(states.contains(&detail.state.unwrap()), "{thread} is {:?}", detail.state);
        assert!(methods(profile, row).contains(&method), "{thread}: {:?}", methods(profile, row));
    }
    let read_write = "java.util.concurrent.locks.ReentrantReadWriteLock$NonfairSync";
    for (waiter, lock, holder, method) in [
        ("blocked", "Waits$Ledger", "monitor-holder", "Waits.slowWithLedger"),
        ("blocked-by-busy", "Waits.class", "busy", "Waits.busyWithClass"),
        ("writer", read_write, "read-holder", "Waits.slowWithLock"),
        ("reader", read_write, "write-holder", "Waits.slowWithLock"),
    ] {
        let (row, detail) = heaviest(profile, waiter);
        assert_eq!(detail.subject.map(|subject| &symbols[subject]), Some(lock));
        let is_then = |other: &&Sample| {
            let start = other.time.unwrap();
            other.thread == detail.holder
                && (start..start.after(period * other.count + period / 2))
                    .contains(&row.time.unwrap().after(period / 4))
        };
        let then = rows(profile, holder)
            .into_iter()
            .find(is_then)
            .unwrap_or_else(|| panic!("{holder} does not hold {waiter}'s lock"));
        assert!(methods(profile, then).contains(&method), "{holder}: {:?}", methods(profile, then));
    }
}

#[test]
fn every_thread_weighs_the_same_and_slow_holders_are_named() {
    for (jdk, events) in jdks().iter().zip(["wall", "cpu,wall"].iter().cycle()) {
        let profile = record(jlume(), &waits(jdk, &[]), events);
        assert_eq!(profile.table("cpu").is_some(), events.contains("cpu"));
        check_waits(&profile);
    }
}

#[test]
fn the_same_holds_where_perf_events_are_denied() {
    let mut denied = Command::new(without_perf());
    denied.arg(jlume().get_program());
    check_waits(&record(denied, &waits(newest_jdk(), &[]), "wall"));
}

#[test]
fn a_launched_program_is_followed_from_its_start() {
    let java = newest_jdk().workload("Waits", &[]);
    let mut record = jlume();
    let file = tempfile::NamedTempFile::with_suffix(".collapsed").unwrap();
    record.args(["record", "-e", "wall", "--threads", "-o"]).arg(file.path());
    record.arg("--").arg(java.get_program()).args(java.get_args());
    let mut program = Running::ready(&mut record);
    let_run(program.pid(), 0.05);
    program.send("");
    program.rest();
    program.wait();
    let stacks = jlume_testkit::Stacks::parse(&std::fs::read_to_string(file.path()).unwrap());
    assert!(stacks.with("[sleeper]").percent("Waits.stayAsleep") > 50.0, "{stacks}");
    assert!(stacks.with("[main]").percent("Waits.main") > 10.0, "{stacks}");
    assert!(stacks.percent("[incomplete: bad frame]") < 2.0, "{stacks}");
}

#[test]
fn mounted_virtual_threads_are_named_and_a_blocked_one_has_its_heap_frames() {
    for program in virtual_programs() {
        let profile = record(jlume(), &program, "wall");
        let (row, _) = heaviest(&profile, "blocking");
        let methods = methods(&profile, row);
        assert!(profile.symbols[row.thread.unwrap()].is_virtual);
        assert_eq!(methods.iter().filter(|method| **method == "Virtual.descend").count(), 200, "{methods:?}");
        assert_eq!(methods.last(), Some(&"java.util.concurrent.ForkJoinWorkerThread.run"));
        assert!(self::methods(&profile, heaviest(&profile, "spinning").0).contains(&"Virtual.spin"));
        let holder = profile.symbols[heaviest(&profile, "helper").1.holder.unwrap()];
        assert_eq!(holder.name.map(|name| &profile.symbols[name]), Some("holding"));
    }
}
