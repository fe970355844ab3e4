//! `jlume threads`, with jstack as the judge.

use std::collections::BTreeMap;
use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Running, jdks, newest_jdk, run, wait_until};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::jlume;
use crate::wall::{virtual_programs, waits};

fn dump(program: &Running, flags: &[&str]) -> String {
    run(jlume().args(["threads", &program.pid().to_string()]).args(flags))
}

fn json(program: &Running) -> Value {
    serde_json::from_str(&dump(program, &["--json"])).unwrap()
}

fn thread<'a>(dump: &'a Value, name: &str) -> &'a Value {
    dump["threads"].as_array().unwrap().iter().find(|thread| thread["name"] == name).expect(name)
}

/// The state, frame and lock lines of each thread that has Java frames.
fn stacks(dump: &str) -> BTreeMap<&str, Vec<String>> {
    let is_jstacks = |line: &&str| {
        ["\tat ", "\t- ", "\t[", "   java.lang"].iter().any(|start| line.starts_with(start))
            && !["\t- held by", "\t- <"].iter().any(|start| line.starts_with(start))
    };
    let comparable = |line: &str| match line.split_once("$$Lambda") {
        // Before JDK 15 jstack adds a number of its own to a lambda's class.
        Some((start, rest)) => format!("{start}{}", &rest[rest.find('.').unwrap()..]),
        // JDK 11's jstack says this of every thread in `wait`.
        None => line.replace("waiting to re-lock in wait()", "locked"),
    };
    let threads = dump.split("Found one").next().unwrap().split("\n\"").filter(|thread| thread.contains("\tat "));
    threads
        .map(|thread| (thread.split('"').next().unwrap(), thread.lines().filter(is_jstacks).map(comparable).collect()))
        .collect()
}

fn stop(program: &Running) {
    program.signal(Signal::SIGSTOP);
    let process = Process::open(program.pid()).unwrap();
    let is_stopped = |tid| process.thread_stat(tid).is_ok_and(|stat| stat.state == 'T');
    wait_until("it has stopped", || process.threads().unwrap().into_iter().all(is_stopped));
}

#[test]
fn frames_and_locks_agree_with_jstack_also_once_the_jvm_is_stopped() {
    for jdk in jdks() {
        let program = waits(jdk, &[]);
        let theirs = run(jdk.tool("jstack").arg(program.pid().to_string()));
        let running = dump(&program, &[]);
        stop(&program);
        for ours in [running, dump(&program, &[])] {
            let (mut expected, mut found) = (stacks(&theirs), stacks(&ours));
            // jstack cannot name the object of a `wait` that is compiled, as the JDK's own threads' may be.
            expected.retain(|_, lines| !lines.iter().any(|line| line.contains("no object reference")));
            found.retain(|name, _| expected.contains_key(name));
            assert!(expected.len() >= 16);
            assert_eq!(found, expected, "JDK {}", jdk.version);
            assert!(ours.contains("\tin ObjectMonitor::") && ours.ends_with("Found 1 deadlock.\n"), "{ours}");
        }
        assert_eq!(Process::open(program.pid()).unwrap().stat().unwrap().state, 'T');
    }
}

#[test]
fn json_names_holders_and_the_deadlock_with_attach_disabled() {
    let program = waits(newest_jdk(), &["-XX:+DisableAttachMechanism", "-Xrs", "-XX:+UseZGC"]);
    let dump = json(&program);
    let name = |place: &Value| dump["threads"][place.as_u64().unwrap() as usize]["name"].as_str().unwrap();
    for (waiter, holder) in [("blocked", "monitor-holder"), ("blocked-by-busy", "busy"), ("writer", "read-holder")] {
        let frames = thread(&dump, waiter)["frames"].as_array().unwrap();
        let top = frames.iter().find(|frame| frame["kind"] != "native").unwrap();
        assert_eq!(name(&top["locks"][0]["holder"]), holder);
    }
    assert_eq!(thread(&dump, "write-holder")["synchronizers"].as_array().unwrap().len(), 1);
    let cycles = dump["deadlocks"].as_array().unwrap().iter();
    let cycles: Vec<Vec<_>> = cycles.map(|cycle| cycle.as_array().unwrap().iter().map(name).collect()).collect();
    assert_eq!(cycles, [["left", "right"]]);
}

#[test]
fn virtual_threads_have_whole_stacks_mounted_or_not() {
    for program in virtual_programs() {
        // A running thread is held only so long, which a busy machine can miss; a stopped one stays.
        let running = json(&program);
        stop(&program);
        let stopped = json(&program);
        for (dump, name, top) in [
            (&running, "blocking", "Virtual.block"),
            (&running, "holding", "Virtual.hold"),
            (&stopped, "spinning", "Virtual.spin"),
        ] {
            let thread = thread(dump, name);
            let methods: Vec<_> = thread["frames"].as_array().unwrap().iter().map(|frame| &frame["name"]).collect();
            assert!(thread["virtual"] == true && thread["incomplete"].is_null(), "{thread}");
            assert!(methods.iter().any(|method| *method == top), "{methods:?}");
            assert_eq!(methods.iter().filter(|method| **method == "Virtual.descend").count(), 200, "{methods:?}");
            assert_eq!(methods[methods.len() - 1], "jdk.internal.vm.Continuation.enter");
        }
        assert_eq!(thread(&running, "holding")["state"], "WAITING");
    }
}

#[test]
fn a_process_without_a_jvm_has_native_frames() {
    let program = Running::start(&mut Command::new("cat"));
    wait_until("it reads", || dump(&program, &[]).contains("read"));
    assert!(thread(&json(&program), "cat")["incomplete"].is_null());
}
