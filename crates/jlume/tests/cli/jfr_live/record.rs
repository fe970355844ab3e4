//! `jlume record` with the events that come from Flight Recorder.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jlume_capture::Live;
use jlume_linux::Process;
use jlume_model::{Profile, SpanKind};
use jlume_testkit::{Jdk, Running, Stacks, as_root, jdks, newest_jdk, run, wait_until, without};
use jlume_unwind::{Modules, Unwinder};
use nix::sys::signal::Signal;

use super::{CONTAINER, NOBODY, by_attach, check, holds_password, leftovers, list, numbered, only_child, place, start};
use crate::recording::{Recording, kill_recording, let_run};
use crate::{failure, jlume};

fn planted(jdk: &Jdk, wrapper: &[&str], flags: &[&str]) -> Running {
    let mut java = jdk.workload("Planted", &[&["-Xmx256m"], flags].concat());
    java.arg("past");
    start(java, wrapper)
}

fn play(jvm: &mut Running, scene: &str) -> f64 {
    jvm.send(scene);
    jvm.expect("done").parse().unwrap()
}

fn stacks(file: &Path, event: &str) -> Stacks {
    Stacks::parse(&run(jlume().arg("convert").arg(file).args(["-e", event, "--threads", "-o", "-"])))
}

fn profile(file: &Path) -> Profile {
    jlume_jfr::read_profile(&std::fs::read(file).unwrap(), &Default::default()).unwrap()
}

fn assert_near(stacks: &Stacks, allocated: f64, context: &str) {
    let recorded = stacks.with("[main]").total() as f64;
    assert!((recorded / allocated - 1.0).abs() < 0.1, "{context}: {recorded} bytes, and the JVM counts {allocated}");
}

#[test]
fn all_finds_the_planted_sites_on_every_jdk() {
    for jdk in jdks() {
        let context = format!("JDK {}", jdk.version);
        let mut jvm = planted(jdk, &[], &["-XX:+UseG1GC"]);
        let folder = tempfile::tempdir().unwrap();
        let (file, page) = (folder.path().join("all.jfr"), folder.path().join("all.html"));
        let outputs = ["-o", file.to_str().unwrap(), "-o", page.to_str().unwrap()];
        let recording = Recording::start(jlume(), jvm.pid(), &[&["-e", "all"], &outputs[..]].concat());
        let allocated = play(&mut jvm, "memory") + play(&mut jvm, "waits");
        let (cpu, _) = recording.stop();
        assert!(cpu.with("Planted.play").total() > 0 && stacks(&file, "wall").with("holdLedger").total() > 0);

        let (alloc, lock, leak) = (stacks(&file, "alloc"), stacks(&file, "lock"), stacks(&file, "leak"));
        assert_near(&alloc, allocated, &context);
        assert!(alloc.percent("Planted.churn") > 50.0 && alloc.percent("Planted.trickle") > 10.0, "{context}");
        assert!(lock.percent("holdLedger") > lock.percent("holdJournal"), "{context}");
        assert!(lock.percent("holdJournal") > 0.0 && lock.with("LinkedBlockingQueue").total() == 0, "{context}");
        assert!(leak.percent("Planted.leak") > 50.0, "{context}");
        assert!(stacks(&file, "socket-io").percent("readSlowly") > 99.0, "{context}");
        assert!(stacks(&file, "exceptions").with("Planted.reject").total() > 0, "{context}");

        let profile = profile(&file);
        let (begin, end) = (profile.provenance.start.unwrap(), profile.provenance.end.unwrap());
        let span = |kind| profile.spans.iter().find(|span| span.kind == kind && span.start > begin).unwrap();
        assert!([SpanKind::GcPause, SpanKind::Safepoint].map(span).iter().all(|span| span.start < end), "{context}");
        // On one clock and one thread, the samples from outside show what the application's event was doing.
        let checkout = span(SpanKind::Custom);
        assert_eq!(&profile.symbols.strings[checkout.description.unwrap()], "customer=alice");
        let waits = profile.table("wall").unwrap().samples.iter().filter(|sample| sample.thread == checkout.thread);
        // A single sample may be of a running thread, which borrows the stack of its nearest CPU sample.
        let mut reads = waits.filter(|sample| sample.count > 1).filter(|sample| {
            profile.symbols.frames_of(sample.stack).any(|frame| profile.symbols.name(frame) == "Planted.readSlowly")
        });
        let read = reads.next_back().unwrap().time.unwrap();
        assert!(checkout.start < read && read < checkout.start.after(checkout.duration), "{context}");

        assert!(!holds_password(&file) && !holds_password(&page));
        assert!(list(&by_attach(jvm.pid())).is_empty() && leftovers(jvm.pid()).is_empty());
        assert_eq!(jvm.rest(), "");
    }
}

/// Under the parallel collector, JDK 8's C1 code takes new buffers without an event.
#[test]
fn bytes_that_the_jvm_did_not_sample_are_counted_and_marked() {
    let jdk = &jdks()[0];
    let mut jvm = planted(jdk, &[], &["-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1"]);
    let recording = Recording::start(jlume(), jvm.pid(), &["-e", "alloc", "--threads"]);
    let allocated = play(&mut jvm, "memory");
    let (alloc, _) = recording.stop();
    assert_near(&alloc, allocated, "C1");
    assert!(jdk.version > 8 || alloc.percent("[incomplete: not sampled by the JVM]") > 10.0);
    jvm.wait();
}

#[test]
fn a_containers_threads_have_this_hosts_ids_and_its_end_loses_nothing() {
    if !as_root() {
        return;
    }
    let mut jvm = planted(newest_jdk(), &[&CONTAINER[..], &NOBODY].concat(), &[]);
    let pid = only_child(&jvm);
    let threads = jlume_linux::Process::open(pid).unwrap().threads().unwrap();
    let file = tempfile::NamedTempFile::with_suffix(".jfr").unwrap();
    let recording = Recording::start(jlume(), pid, &["-e", "alloc", "--threads", "-o", file.path().to_str().unwrap()]);
    let allocated = play(&mut jvm, "memory");
    jvm.wait();
    assert_near(&recording.wait().0, allocated, "a container");
    let profile = profile(file.path());
    let mut sampled =
        profile.table("alloc").unwrap().samples.iter().map(|sample| profile.symbols[sample.thread.unwrap()]);
    let main = sampled.find(|thread| &profile.symbols.strings[thread.name.unwrap()] == "main").unwrap();
    assert!(threads.contains(&main.os_id.unwrap()) && main.pid == Some(pid));
}

#[test]
fn a_launched_jvm_is_recorded_and_prints_nothing_new() {
    let file = tempfile::NamedTempFile::with_suffix(".jfr").unwrap();
    let record = || {
        let mut record = jlume();
        record.args(["record", "-e", "alloc", "-o"]).arg(file.path()).arg("--");
        record
    };
    let java = newest_jdk().workload("Planted", &["-Xmx256m"]);
    if newest_jdk().version >= 17 {
        let output = run(record().arg(java.get_program()).args(java.get_args()).arg("memory"));
        let allocated = output.strip_prefix("done ").and_then(|rest| rest.strip_suffix("\nready\n")).expect(&output);
        assert_near(&stacks(file.path(), "alloc").with("Planted.play"), allocated.parse().unwrap(), "from the start");
    }
    // Behind a script, the JVM has to be found and attached to.
    let script = ["sh", "-c", "\"$@\"; exit 0", "-"];
    let mut jlume = Running::ready(record().args(script).arg(java.get_program()).args(java.get_args()));
    wait_until("it records", || {
        let children = |pid: u32| std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        let jvm = children(only_child(&jlume)).trim().parse().unwrap();
        !leftovers(jvm).is_empty() && list(&by_attach(jvm)).iter().any(|recording| recording["state"] == "running")
    });
    let allocated = play(&mut jlume, "memory");
    assert!(jlume.wait().success());
    assert_near(&stacks(file.path(), "alloc"), allocated, "behind a script");
}

#[test]
fn after_sigkill_the_recording_ends_by_itself_and_the_next_run_removes_its_file() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let mut jvm = numbered(jdk, &[], &[]);
        let jfr = by_attach(jvm.pid());
        let recording = Recording::start(jlume(), jvm.pid(), &["-e", "alloc", "-d", "1s"]);
        drop(recording);
        wait_until("it has ended", || list(&jfr).iter().all(|recording| recording["id"].is_null()));
        assert!(check(jdk, jvm.pid()).contains("No available recordings"));

        // Without -d there is still a deadline, which a living jlume keeps ahead of.
        let recording = Recording::start(jlume(), jvm.pid(), &["-e", "alloc"]);
        let listed = list(&jfr);
        assert_eq!((listed.len(), &listed[0]["duration"]), (1, &60.into()));
        recording.stop();
        assert!(list(&jfr).is_empty() && leftovers(jvm.pid()).is_empty());
        assert_eq!(jvm.rest(), "");
    }
}

#[test]
fn two_hundred_kills_under_the_jfr_sampler_do_no_harm() {
    let mut jvm = numbered(newest_jdk(), &[], &[]);
    let arguments = ["--sampler", "jfr", "-d", "1s"];
    for round in 0..200 {
        // Nearly all that it asks of the JVM is asked while it starts.
        let pause = || std::thread::sleep(Duration::from_millis(round * 37 % 100));
        kill_recording(jvm.pid(), &arguments, round % 10 == 9, pause);
    }
    wait_until("all have ended", || check(newest_jdk(), jvm.pid()).contains("No available recordings"));
    wait_until("a later run has removed their files", || {
        Recording::start(jlume(), jvm.pid(), &arguments[..2]).stop();
        leftovers(jvm.pid()).is_empty()
    });
    assert_eq!(jvm.rest(), "");
}

#[test]
fn without_flight_recorder_all_records_the_rest_and_alloc_fails() {
    let mut jvm = planted(newest_jdk(), &[], &["-XX:+DisableAttachMechanism"]);
    let error = failure(jlume().args(["record", &jvm.pid().to_string(), "-e", "alloc", "-o", "-"]), 1);
    assert!(error.contains("DisableAttachMechanism"), "{error}");
    let recording = Recording::start(jlume(), jvm.pid(), &["-e", "all", "-F", "997"]);
    play(&mut jvm, "memory");
    let (cpu, messages) = recording.stop();
    assert!(cpu.with("Planted.churn").total() > 0 && messages.contains("Flight Recorder is unavailable"), "{messages}");
}

#[test]
fn a_release_that_is_too_new_is_not_read_but_left_to_flight_recorder() {
    let mut jvm = planted(newest_jdk(), &[], &[]);
    let (process, pid) = (Process::open(jvm.pid()).unwrap(), jvm.pid().to_string());
    let (target, mut unwinder) = (Live::new(process.clone()), Unwinder::new(Modules::default()));
    target.map_code(&mut unwinder).unwrap();
    let structs = &unwinder.hotspot(&target).unwrap().unwrap().structs;
    let release = structs.field(&["Abstract_VM_Version::_vm_major_version"]).unwrap();
    process.write(release.offset, &99_u32.to_ne_bytes()).unwrap();

    assert!(failure(jlume().args(["threads", &pid]), 1).contains("is newer than JDK"));
    assert!(run(jlume().args(["doctor", &pid])).contains("will use the jfr sampler"));
    let recording = Recording::start(jlume(), jvm.pid(), &[]);
    jvm.send("deep");
    let_run(jvm.pid(), 0.7);
    let (cpu, messages) = recording.stop();
    assert!(cpu.with("Planted.main").total() > 0 && messages.contains("is newer than JDK"), "{messages}");
}

#[test]
fn the_jfr_sampler_sees_deep_stacks_when_asked_for_or_when_nothing_else_is_allowed() {
    let mut denied = Command::new(without("process_vm_readv"));
    denied.arg(env!("CARGO_BIN_EXE_jlume"));
    for (jdk, jlume, arguments) in [(&jdks()[0], jlume(), &["--sampler", "jfr"][..]), (newest_jdk(), denied, &[])] {
        // JDK 8's sampler may drop nearly all stacks in a loop that has just been compiled.
        let mut jvm = planted(jdk, &[], if jdk.version == 8 { &["-Xint"] } else { &[] });
        let recording = Recording::start(jlume, jvm.pid(), arguments);
        jvm.send("deep");
        let_run(jvm.pid(), 0.7);
        let (cpu, messages) = recording.stop();
        let whole = cpu.filter(|stack| stack.starts_with("Planted.main") && stack.matches("descend").count() > 500);
        assert!(whole.total() > 10 && whole.total() * 2 > cpu.total(), "JDK {}: {messages}", jdk.version);
        assert_eq!(messages.contains("Flight Recorder took the CPU samples"), arguments.is_empty(), "{messages}");
        assert_eq!(messages.contains("only roughly CPU time"), jdk.version < 25, "{messages}");
        jvm.signal(Signal::SIGTERM);
        jvm.wait();
    }
}

#[test]
fn method_timings_become_a_table() {
    let Some(jdk) = jlume_testkit::jdk(25) else { return };
    let mut jvm = numbered(jdk, &[], &[]);
    let file = tempfile::NamedTempFile::with_suffix(".jfr").unwrap();
    let arguments = ["--method-timing", "Numbered::place", "-o", file.path().to_str().unwrap()];
    let recording = Recording::start(jlume(), jvm.pid(), &arguments);
    place(&mut jvm, "25 1000 0");
    recording.stop();
    let calls =
        run(jlume().arg("convert").arg(file.path()).args(["-e", "jdk.MethodTiming", "--weight", "samples", "-o", "-"]));
    assert_eq!(calls, "Numbered.place 25\n");
    jvm.wait();
}
