//! A program that measures its own CPU split is the judge of every sampler.

use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Jdk, Running, Stacks, as_root, jdks, native_library};

use crate::jlume;
use crate::record::{NOBODY, public_jlume};
use crate::recording::Recording;

/// The command for workloads/Split.java, with a JNI library that has no frame pointers. A loop that never calls out
/// leaves no evidence of where it was inlined from, so the phases themselves stay methods of their own.
pub fn program(jdk: &Jdk) -> Command {
    let phases = ["inlined", "recursive", "megamorphic"];
    program_with(
        jdk,
        &phases.map(|phase| format!("-XX:CompileCommand=dontinline,Split::{phase}")).each_ref().map(String::as_str),
    )
}

fn program_with(jdk: &Jdk, flags: &[&str]) -> Command {
    let interpreted = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Split::interpret"];
    let flags = [flags, if jdk.version >= 22 { &["--enable-native-access=ALL-UNNAMED"] } else { &[] }].concat();
    let mut java = jdk.workload("Split", &[&interpreted, &flags[..]].concat());
    java.arg(native_library("split", &["-fomit-frame-pointer"]));
    java
}

/// Has the program use `seconds` of CPU under `recording`, and checks that each phase is within `points` of the
/// program's own measurement. Returns the stacks of the phases, and jlume's messages.
pub fn check(program: &mut Running, recording: Recording, seconds: f64, points: f64) -> (Stacks, String) {
    program.send(&(seconds * crate::recording::slowdown()).to_string());
    let truth = program.expect("split");
    let (stacks, messages) = recording.stop();
    let stacks = stacks.with("Split.rotate");
    for (phase, percent) in truth.split(' ').map(|pair| pair.split_once('=').unwrap()) {
        let (expected, found) = (percent.parse::<f64>().unwrap(), stacks.percent(&format!("Split.run;Split.{phase}")));
        assert!((found - expected).abs() <= points, "{phase} has {found:.1}%, not {expected}%\n{messages}{stacks}");
    }
    (stacks, messages)
}

#[test]
fn perf_finds_the_split_within_two_points() {
    for jdk in jdks() {
        let mut program = Running::ready(&mut program(jdk));
        let recording = Recording::start(jlume(), program.pid(), &["-F", "997"]);
        let (stacks, messages) = check(&mut program, recording, 2.0, 2.0);
        assert!(stacks.percent("[incomplete") < 1.0, "JDK {}: {}", jdk.version, stacks.with("[incomplete"));
        assert!(
            stacks.with("Split.jni").percent("Split.spin;Java_Split_spin;split_outer;split_inner") > 95.0,
            "{stacks}"
        );
        assert!(stacks.with("Split.recursive").percent(&["Split.descend"; 301].join(";")) > 30.0, "{stacks}");
        assert!(stacks.with("Split.megamorphic").percent("Split$Circle.area") > 1.0, "{stacks}");
        if !messages.contains("Kernel frames are missing") {
            assert!(stacks.with("Split.syscall").percent(";vfs_read;") > 5.0, "{stacks}");
        }
    }
}

#[test]
fn with_the_flag_the_split_holds_for_phases_that_are_inlined_themselves() {
    for jdk in jdks() {
        let mut program = Running::ready(&mut program_with(jdk, &crate::stacks::PRECISE));
        let recording = Recording::start(jlume(), program.pid(), &["-F", "997"]);
        check(&mut program, recording, 1.5, 2.0);
    }
}

/// `command` for a user without privilege. It goes before other tests, since jlume has to look while the program runs.
fn unprivileged(command: &Command, cpus: &[u32]) -> Command {
    let mut wrapped = Command::new("taskset");
    wrapped.args([
        "--cpu-list",
        &cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(","),
        "nice",
        "-n",
        "-15",
        "setpriv",
        "--clear-groups",
        &format!("--reuid={NOBODY}"),
        &format!("--regid={NOBODY}"),
    ]);
    wrapped.arg(command.get_program()).args(command.get_args());
    wrapped
}

pub fn allowed_cpus() -> Vec<u32> {
    let ranges = Process::open(std::process::id()).unwrap().status().unwrap().cpus_allowed_list.unwrap();
    ranges.into_iter().flat_map(|(first, last)| first..=last).collect()
}

fn check_unprivileged(program: &Command, cpus: &[u32], seconds: f64) -> Stacks {
    let folder = tempfile::tempdir().unwrap();
    let mut program = Running::ready(&mut unprivileged(program, cpus));
    let jlume = unprivileged(&public_jlume(folder.path()), cpus);
    let recording = Recording::start(jlume, program.pid(), &["-F", "997", "--sampler", "perf"]);
    let (stacks, _) = check(&mut program, recording, seconds, 3.0);
    let expected = seconds * crate::recording::slowdown() * 997.0;
    assert!((stacks.total() as f64 / expected - 1.0).abs() < 0.1, "{} samples, not {expected}", stacks.total());
    stacks
}

#[test]
fn without_privilege_time_in_system_calls_goes_to_their_callers() {
    if as_root() {
        let all = allowed_cpus();
        // On one CPU each look takes the program's own.
        for (jdk, cpus) in jdks().iter().skip(2).zip([&all[..], &all[..1]].into_iter().cycle()) {
            let stacks = check_unprivileged(&program(jdk), cpus, 2.5);
            assert!(stacks.with("Split.syscall").percent("readBytes;") > 70.0, "{stacks}");
            assert!(stacks.with("Split.jni").percent("[kernel]") < 10.0, "{stacks}");
        }
    }
}

#[test]
fn without_privilege_the_split_holds_between_calls_of_all_lengths_and_page_faults() {
    if as_root() {
        let flags = ["-Dkernel=true", "-XX:CompileCommand=dontinline,Split::touch"];
        check_unprivileged(&program_with(&jdks()[0], &flags), &allowed_cpus(), 6.0);
    }
}
