//! The ptrace sampler, and what no sampler may do to its target.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use jlume_linux::Process;
use jlume_testkit::{Image, Running, Stacks, jdk, jdks, native_program, newest_jdk, run, wait_until, without_perf};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::recording::{Recording, kill_recording, let_run, sample};
use crate::stacks::{play, scenes};
use crate::{failure, jlume, split};

const PTRACE: [&str; 2] = ["--sampler", "ptrace"];

/// `command` under a seccomp filter that denies `perf_event_open`.
pub fn filtered(command: &Command) -> Command {
    let mut filtered = Command::new(without_perf());
    filtered.arg(command.get_program()).args(command.get_args());
    filtered
}

fn fragile() -> Running {
    Running::ready(&mut Command::new(native_program("cc", "fragile")))
}

/// The program answers only when each of its threads has made progress.
fn assert_unharmed(program: &mut Running) {
    program.send("");
    assert_eq!(program.expect("faults"), "0");
}

fn states(process: &Process) -> String {
    process.threads().unwrap().into_iter().filter_map(|tid| Some(process.thread_stat(tid).ok()?.state)).collect()
}

/// A seeded wait of up to three milliseconds.
fn pause(round: u64) {
    std::thread::sleep(Duration::from_micros((round.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % 3000));
}

#[test]
fn under_a_seccomp_filter_it_takes_over_and_finds_the_split_within_three_points() {
    for jdk in jdks() {
        let mut program = Running::ready(&mut split::program(jdk));
        let recording = Recording::start(filtered(&jlume()), program.pid(), &["-F", "997"]);
        let (stacks, messages) = split::check(&mut program, recording, 6.0, 3.0);
        assert!(messages.contains("sampler: ptrace, because perf_event_open is denied: a seccomp"), "{messages}");
        assert!((5700..6300).contains(&stacks.total()), "{} samples for 6 s of CPU\n{messages}", stacks.total());
        assert!(stacks.with("Split.jni").percent("Split.spin;Java_Split_spin;split_outer") > 80.0, "{stacks}");
        assert!(stacks.with("Split.syscall").percent(";[kernel]") > 5.0, "{stacks}");
    }
}

#[test]
fn a_stack_of_three_thousand_frames_is_whole() {
    for jdk in jdks() {
        let program = scenes(jdk, &["-Xint"], &["deep 3000"]);
        let (stacks, messages) = sample(program.pid(), 0.3, &[&PTRACE[..], &["--threads"]].concat());
        let whole = format!(";{};Scenes.spin", ["Scenes.deep"; 3001].join(";"));
        let rooted = stacks.with("[deep];java.lang.Thread.run;");
        assert_eq!(rooted.with("Scenes.deep").total(), stacks.with("Scenes.deep").total(), "{messages}{stacks}");
        assert_eq!(rooted.with(&whole).total(), rooted.with("Scenes.spin").total(), "{messages}{stacks}");
        assert!(rooted.with(&whole).total() > 50, "JDK {}: {messages}{stacks}", jdk.version);
    }
}

#[test]
fn a_virtual_threads_stack_is_whole() {
    for jdk in [21, 25].into_iter().filter_map(jdk) {
        let program = scenes(jdk, &[], &["virtual"]);
        let stacks = sample(program.pid(), 0.5, &PTRACE).0.with("Scenes.spin");
        assert!(stacks.percent(&["Scenes.yielding"; 61].join(";")) > 50.0, "JDK {}: {stacks}", jdk.version);
    }
}

#[test]
fn new_threads_and_libraries_are_found_among_many_idle_threads() {
    let mut program = scenes(newest_jdk(), &["-Xss256k"], &["idle 500"]);
    let recording = Recording::start(jlume(), program.pid(), &[&PTRACE[..], &["--threads"]].concat());
    play(&mut program, "compress");
    let_run(program.pid(), 1.0);
    let (stacks, messages) = recording.stop();
    let stacks = stacks.with("[compress];java.lang.Thread.run");
    assert!(stacks.total() > 50 && stacks.percent("Java_java_util_zip_Deflater_") > 50.0, "{messages}{stacks}");
}

#[test]
fn the_time_of_threads_shorter_than_the_period_is_all_there() {
    let program = scenes(newest_jdk(), &[], &["brief"]);
    let process = Process::open(program.pid()).unwrap();
    let recording = Recording::start(jlume(), program.pid(), &PTRACE);
    let before = process.cpu_time().unwrap();
    let_run(program.pid(), 1.0);
    program.signal(Signal::SIGSTOP);
    let expected = (process.cpu_time().unwrap() - before).as_secs_f64() * 99.0;
    let (stacks, messages) = recording.stop();
    let ratio = stacks.total() as f64 / expected;
    assert!((0.85..1.3).contains(&ratio) && stacks.percent("Scenes.spin") > 0.0, "{expected}: {messages}{stacks}");
}

#[test]
fn a_command_is_followed_through_its_children_and_gives_its_status() {
    let java = newest_jdk().workload("Pause", &[]);
    let folder = tempfile::tempdir().unwrap();
    let mut record = filtered(&jlume());
    record.current_dir(&folder).args(["record", "-F", "997", "-o", "a.collapsed", "--"]);
    record.args(["sh", "-c", "(\"$@\" 5 0 1; true); exit 7", "sh"]).arg(java.get_program()).args(java.get_args());
    let messages = failure(&mut record, 7);
    let stacks = Stacks::parse(&std::fs::read_to_string(folder.path().join("a.collapsed")).unwrap());
    assert!(messages.contains("sampler: ptrace") && stacks.percent("Pause.main;Pause.descend") > 20.0, "{stacks}");
}

#[test]
fn a_native_image_has_its_java_frames() {
    let program = Image::start(&mut Image::CE_25_0.workload(20));
    let (stacks, messages) = sample(program.pid(), 0.5, &PTRACE);
    assert!(stacks.percent("com.google.javascript") > 10.0, "{messages}{stacks}");
    assert!(stacks.percent("[incomplete") < 10.0, "{messages}{stacks}");
}

#[test]
fn blocking_calls_run_their_course_and_keep_their_samples() {
    let mut program = Running::ready(&mut newest_jdk().workload("Writes", &[]));
    let (stacks, messages) = sample(program.pid(), 1.0, &[&PTRACE[..], &["--threads"]].concat());
    assert_unharmed(&mut program);
    assert!(stacks.with("[writer]").percent("Writes.write;") > 50.0, "{messages}{stacks}");
}

#[test]
fn a_job_control_stop_is_kept() {
    let program = scenes(newest_jdk(), &[], &["spin worker"]);
    let process = Process::open(program.pid()).unwrap();
    let recording = Recording::start(jlume(), program.pid(), &[&PTRACE[..], &["-F", "2000"]].concat());
    let is_stopped = || states(&process).chars().all(|state| state == 'T');
    for round in 0..30 {
        program.signal(Signal::SIGCONT);
        wait_until("it runs", || !states(&process).contains('T'));
        pause(round);
        program.signal(Signal::SIGSTOP);
        wait_until("it is stopped", is_stopped);
    }
    recording.stop();
    wait_until("it is still stopped", is_stopped);
}

#[test]
fn suspending_jlume_holds_up_no_thread() {
    let mut program = fragile();
    let mut job = jlume();
    job.process_group(0);
    let recording = Recording::start(job, program.pid(), &[&PTRACE[..], &["-F", "2000"]].concat());
    let (group, jlume) = (Pid::from_raw(recording.pid().cast_signed()), Process::open(recording.pid()).unwrap());
    for round in 0..50 {
        pause(round);
        killpg(group, Signal::SIGSTOP).unwrap();
        wait_until("jlume is stopped", || states(&jlume).chars().all(|state| state == 'T'));
        assert_unharmed(&mut program);
        killpg(group, Signal::SIGCONT).unwrap();
    }
    assert!(recording.stop().0.total() > 0);
}

/// Most kills come while jlume samples, and every tenth while it starts.
fn kill_at_random_moments(sampler: &str, program: &mut Running, rounds: u64) {
    let arguments = ["--sampler", sampler, "-F", "2000"];
    for round in 0..rounds {
        kill_recording(program.pid(), &arguments, round % 10 != 0, || pause(round));
    }
    assert_unharmed(program);
    let process = Process::open(program.pid()).unwrap();
    let is_traced =
        |tid| !process.proc_text(&format!("task/{tid}/status")).is_ok_and(|text| text.contains("TracerPid:\t0\n"));
    wait_until("no thread is traced", || !process.threads().unwrap().into_iter().any(is_traced));
    assert!(!states(&process).contains(['t', 'T']));
}

#[test]
fn two_hundred_kills_under_ptrace_do_no_harm() {
    kill_at_random_moments("ptrace", &mut fragile(), 160);
    kill_at_random_moments("ptrace", &mut Running::ready(&mut newest_jdk().workload("Writes", &[])), 40);
}

#[test]
fn two_hundred_kills_under_perf_do_no_harm() {
    kill_at_random_moments("perf", &mut fragile(), 160);
    kill_at_random_moments("perf", &mut Running::ready(&mut newest_jdk().workload("Writes", &[])), 40);
}

#[test]
fn a_process_under_a_debugger_is_refused_with_the_cause() {
    let program = fragile();
    let pid = program.pid().to_string();
    nix::sys::ptrace::seize(Pid::from_raw(program.pid().cast_signed()), nix::sys::ptrace::Options::empty()).unwrap();
    let error = failure(jlume().args(["record", &pid, "-o", "-"]).args(PTRACE), 1);
    assert!(error.contains("is being traced by process"), "{error}");
    assert!(run(jlume().args(["doctor", &pid])).contains("thread stops"));
}
