//! `jlume doctor`.

use std::os::unix::process::CommandExt;
use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Image, as_root, newest_jdk, run};
use serde_json::Value;

use crate::jlume;
use crate::ptrace::filtered;
use crate::record::{NOBODY, public_jlume};
use crate::stacks::scenes;

fn report(mut jlume: Command, pid: u32) -> Value {
    let output = jlume.args(["doctor", "--json", &pid.to_string()]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.success(), !report["sampler"].is_null());
    report
}

/// Checks that a capability has this status, and says or recommends `text`.
fn assert_says(report: &Value, name: &str, status: &str, text: &str) {
    let mut checks = ["machine", "target"].iter().flat_map(|part| report[part].as_array().unwrap());
    let check = checks.find(|check| check["name"] == name).unwrap_or_else(|| panic!("no {name} in {report:#}"));
    assert!(check["status"] == status && check.to_string().contains(text), "{check:#}");
}

#[test]
fn it_examines_a_jvm_without_touching_it() {
    let program = scenes(newest_jdk(), &[], &[]);
    let report = report(jlume(), program.pid());
    assert_eq!(report["sampler"], "perf");
    assert_says(&report, "Java frames", "ok", &format!("HotSpot {}", newest_jdk().version));
    assert_says(&report, "inlined frames", "limited", "-XX:+DebugNonSafepoints");
    assert_says(&report, "attach", "ok", "");
    let process = Process::open(program.pid()).unwrap();
    let is_listener = |tid| process.thread_name(tid).is_ok_and(|name| name == "Attach Listener");
    assert!(!process.threads().unwrap().into_iter().any(is_listener));
}

#[test]
fn it_gives_the_cause_and_the_fix_of_what_is_missing() {
    let program = scenes(newest_jdk(), &["-XX:+DisableAttachMechanism", "-XX:-UsePerfData"], &[]);
    let report = report(filtered(&jlume()), program.pid());
    assert_eq!(report["sampler"], "ptrace");
    assert_says(&report, "perf sampler", "missing", "seccomp");
    assert_says(&report, "attach", "missing", "-XX:+DisableAttachMechanism");
    assert_says(&report, "GC and heap figures", "missing", "-XX:-UsePerfData");
    let text = run(filtered(&jlume()).arg("doctor"));
    assert!(text.contains("--cap-add PERFMON") && text.ends_with("will use the ptrace sampler.\n"), "{text}");
}

#[test]
fn another_users_process_has_no_sampler() {
    if as_root() {
        let (folder, program) = (tempfile::tempdir().unwrap(), scenes(newest_jdk(), &[], &[]));
        let mut unprivileged = public_jlume(folder.path());
        unprivileged.uid(NOBODY);
        let report = report(unprivileged, program.pid());
        assert!(report["sampler"].is_null());
        assert_says(&report, "memory", "missing", "belongs to root");
    }
}

#[test]
fn it_reads_a_native_images_tables() {
    let program = Image::start(&mut Command::new(Image::CE_25_0.file()));
    // What a killed JVM with the same id would have left.
    let stale = format!("/tmp/.java_pid{}", program.pid());
    drop(std::os::unix::net::UnixListener::bind(&stale));
    let report = report(jlume(), program.pid());
    std::fs::remove_file(stale).unwrap();
    assert_says(&report, "Java frames", "ok", "native image compiler (GraalVM CE 25");
    assert_says(&report, "attach", "missing", "--enable-monitoring");
}
