//! How `record` starts, ends and fails.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use jlume_testkit::{Running, Stacks, as_root, newest_jdk, run};

use nix::sys::signal::Signal;

use crate::recording::{Recording, let_run, sample};
use crate::stacks::{play, scenes};
use crate::{failure, jlume};

pub const NOBODY: u32 = 65534;

/// `command` behind a shell that first runs `prelude`.
fn in_shell(prelude: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{prelude} && exec \"$@\""), "sh"]).arg(command.get_program()).args(command.get_args());
    shell
}

/// A copy of jlume that any user can run.
pub fn public_jlume(folder: &Path) -> Command {
    run(Command::new("install").args(["-m", "755", env!("CARGO_BIN_EXE_jlume")]).arg(folder));
    run(Command::new("chmod").arg("777").arg(folder));
    Command::new(folder.join("jlume"))
}

#[test]
fn a_command_is_followed_through_its_children_and_gives_its_status() {
    let folder = tempfile::tempdir().unwrap();
    let java = newest_jdk().workload("Pause", &[]);
    let mut record = jlume();
    record.current_dir(&folder).args(["record", "-F", "997", "-o", "a.collapsed", "-o", "a.svg", "-o", "a.html", "--"]);
    record.args(["sh", "-c", "(\"$@\" 5 0 1; true); exit 7", "sh"]).arg(java.get_program()).args(java.get_args());
    let messages = failure(&mut record, 7);
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let stacks = Stacks::parse(&read("a.collapsed"));
    assert!(
        stacks.percent("Pause.main;Pause.descend") > 20.0 && stacks.percent("Threads::create_vm") > 0.0,
        "{stacks}"
    );
    assert!(read("a.svg").contains("Pause.spin") && read("a.html").contains("<script"));
    assert!(messages.contains("whole stacks") && !messages.contains("compiled without"), "{messages}");
}

#[test]
fn a_command_gives_its_status_under_a_parent_that_ignores_its_children() {
    for command in [["record", "-o", "-"], ["stat", "-e", "task-clock"]] {
        let mut ignoring = Command::new("env");
        ignoring.arg("--ignore-signal=CHLD").arg(jlume().get_program()).args(command);
        failure(ignoring.args(["--", "sh", "-c", "exit 7"]), 7);
    }
}

#[test]
fn a_program_that_the_kernel_closes_to_its_user_does_not_pass_for_idle() {
    if !as_root() || jlume_linux::host::sysctl("fs/suid_dumpable") == Some(1) {
        return jlume_testkit::skip("it needs root, and a kernel that closes such programs");
    }
    let folder = tempfile::tempdir().unwrap();
    let public = public_jlume(folder.path());
    let (closed, counts) = (folder.path().join("sh"), folder.path().join("counts"));
    run(Command::new("install").args(["-m", "711", "/bin/sh"]).arg(&closed));
    let as_nobody = |arguments: &[&str], script: &str| {
        let mut command = Command::new(public.get_program());
        command
            .current_dir(&folder)
            .uid(NOBODY)
            .gid(NOBODY)
            .args(arguments)
            .arg("--")
            .arg(&closed)
            .args(["-c", script]);
        command
    };
    let messages = failure(&mut as_nobody(&["record", "-o", "-"], "exit 7"), 7);
    assert!(messages.contains("the kernel gives no samples of it"), "{messages}");

    let script = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; echo ready; read line";
    let mut stat = Running::ready(&mut as_nobody(&["stat", "-e", "task-clock,minor-faults", "-o", "counts"], script));
    stat.signal(Signal::SIGTERM);
    stat.wait();
    let counts = std::fs::read_to_string(counts).unwrap();
    assert!(counts.contains("msec task-clock") && counts.contains("does not count in a program"), "{counts}");
}

#[test]
fn without_outputs_it_leaves_a_recording_and_a_page() {
    let folder = tempfile::tempdir().unwrap();
    let program = scenes(newest_jdk(), &[], &["spin worker"]);
    run(jlume().current_dir(&folder).args(["record", &program.pid().to_string(), "-d", "1s"]));
    let mut files: Vec<_> =
        folder.path().read_dir().unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    files.sort();
    assert!(
        matches!(&files[..], [page, recording] if page.starts_with("Scenes-") && *recording == page.replace(".html", ".jfr"))
    );
    let stacks = Stacks::parse(&run(jlume().current_dir(&folder).args(["convert", &files[1], "-o", "-"])));
    assert!(stacks.percent("Scenes.spin") > 50.0, "{stacks}");
}

#[test]
fn the_targets_end_still_gives_the_profile() {
    let mut program = scenes(newest_jdk(), &[], &["spin worker"]);
    let recording = Recording::start(jlume(), program.pid(), &["-F", "997", "-d", "1h"]);
    let_run(program.pid(), 0.5);
    assert!(program.wait().success());
    let (stacks, _) = recording.wait();
    assert!(stacks.with("Scenes.spin").total() > 200, "{stacks}");
}

#[test]
fn a_target_is_found_by_part_of_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let (jdk, jar) = (newest_jdk(), format!("shop-{}.jar", std::process::id()));
    run(jdk
        .tool("jar")
        .current_dir(&folder)
        .args(["cfe", &jar, "Scenes", "-C"])
        .arg(jdk.compile(&["Scenes.java"]))
        .arg("."));
    let start = || Running::ready(jdk.tool("java").current_dir(&folder).args(["-jar", &jar]));
    let mut first = start();
    play(&mut first, "spin worker");
    let mut record = jlume();
    record.args(["record", &jar[1..], "-d", "500ms", "-o", "-"]);
    assert!(run(&mut record).contains("Scenes.spin"));
    let second = start();
    let error = failure(&mut record, 1);
    assert!(error.contains(&first.pid().to_string()) && error.contains(&second.pid().to_string()), "{error}");
}

#[test]
fn what_cannot_work_fails_before_sampling() {
    let mut program = scenes(newest_jdk(), &[], &[]);
    let pid = program.pid().to_string();
    let fails = |arguments: &[&str], status, cause: &str| {
        let error = failure(jlume().arg("record").args(arguments), status);
        assert!(error.contains(cause) && !error.contains("Sampling"), "{error}");
    };
    fails(&[&pid, "-o", "/no/such/folder/a.html"], 1, "/no/such/folder");
    fails(&[&pid, "-o", "-", "-e", "no-such-event"], 2, "no-such-event");
    fails(&[&pid, "-o", "-", "-F", "1000000"], 2, "-F");
    fails(&["-o", "-", "--", "/no/such/program"], 1, "/no/such/program");
    program.wait();
    fails(&[&pid, "-o", "-"], 1, &format!("there is no process {pid}"));
}

#[test]
fn another_users_process_is_refused_with_the_fix() {
    if as_root() {
        let folder = tempfile::tempdir().unwrap();
        let program = scenes(newest_jdk(), &[], &[]);
        let error =
            failure(public_jlume(folder.path()).uid(NOBODY).args(["record", &program.pid().to_string(), "-o", "-"]), 1);
        assert!(error.contains("belongs to root; run jlume as that user"), "{error}");
    }
}

#[test]
fn an_unknown_layout_is_refused_with_the_version() {
    let (folder, jdk) = (tempfile::tempdir().unwrap(), newest_jdk());
    let Ok(mut library) = std::fs::read(jdk.home.join("lib/server/libjvm.so")) else {
        return jlume_testkit::skip("it needs JDK 11 or later");
    };
    let field = b"_scopes_pcs_offset\0";
    let at = library.windows(field.len()).position(|window| window == field).unwrap();
    library[at + 1] = b'x';
    // A JVM finds its home by the path of its library.
    run(Command::new("cp").arg("-rs").arg(jdk.home.join("lib")).arg(jdk.home.join("conf")).arg(folder.path()));
    let server = folder.path().join("lib/server");
    std::fs::remove_file(server.join("libjvm.so")).unwrap();
    std::fs::write(server.join("libjvm.so"), library).unwrap();
    let program =
        scenes(jdk, &[&format!("-XXaltjvm={}", server.display()), &format!("-Djava.home={}", jdk.home.display())], &[]);
    let error = failure(jlume().args(["record", &program.pid().to_string(), "-o", "-", "--sampler", "perf"]), 1);
    assert!(error.contains(&format!("HotSpot {}", jdk.version)) && error.contains("_scopes_pcs_offset"), "{error}");
}

#[test]
fn precise_sets_the_flag_and_nothing_else_does() {
    let jdk = newest_jdk();
    let program = scenes(jdk, &["-XX:+UnlockDiagnosticVMOptions"], &["stream"]);
    let flag = || run(jdk.tool("jinfo").args(["-flag", "DebugNonSafepoints", &program.pid().to_string()]));
    let (_, messages) = sample(program.pid(), 0.3, &[]);
    assert!(messages.contains("--precise"), "{messages}");
    assert_eq!(flag().trim(), "-XX:-DebugNonSafepoints");
    sample(program.pid(), 0.1, &["--precise"]);
    assert_eq!(flag().trim(), "-XX:+DebugNonSafepoints");
}

#[test]
fn two_thousand_threads_fit_the_smallest_usual_limits() {
    if as_root() {
        let folder = tempfile::tempdir().unwrap();
        // A user of its own, because the locked-memory allowance is shared by all of a user's processes.
        let user = NOBODY - 2000;
        let mut program = Running::ready(newest_jdk().workload("Scenes", &["-Xss256k"]).uid(user).gid(user));
        play(&mut program, "idle 2000");
        play(&mut program, "spin the last of many threads");
        let mut limited = in_shell("ulimit -n 1024 && ulimit -l 64", &public_jlume(folder.path()));
        limited.uid(user).gid(user);
        let recording = Recording::start(limited, program.pid(), &["--threads"]);
        let_run(program.pid(), 1.0);
        let (stacks, messages) = recording.stop();
        assert!(stacks.with("[the last of many threads];java.lang.Thread.run").total() > 70, "{messages}{stacks}");
    }
}

#[test]
fn threads_shorter_than_the_period_get_their_share() {
    let program = scenes(newest_jdk(), &[], &["brief"]);
    let recording = Recording::start(jlume(), program.pid(), &[]);
    let_run(program.pid(), 3.0);
    let (stacks, messages) = recording.stop();
    assert!((200..350).contains(&stacks.total()) && stacks.percent("Scenes.spin") > 60.0, "{messages}{stacks}");
}

#[test]
fn low_memory_streams_whole_stacks_to_a_recording() {
    let folder = tempfile::tempdir().unwrap();
    let program = Running::ready(&mut jlume_testkit::Program::Javac.command(newest_jdk(), &[], 600));
    let mut record = jlume();
    record.current_dir(&folder).args(["record", &program.pid().to_string(), "--low-memory", "-d", "3s", "-o", "a.jfr"]);
    run(&mut record);
    let stacks = Stacks::parse(&run(jlume().current_dir(&folder).args(["convert", "a.jfr", "-o", "-"])));
    assert!(stacks.percent("CompileLoop.main") > 10.0 && stacks.percent("[incomplete") < 3.0, "{stacks}");
    assert!(failure(record.args(["-o", "a.html"]), 2).contains("only .jfr"));
}

#[test]
fn a_commands_output_stays_out_of_the_profile_and_its_survivors_are_followed() {
    let script = "echo Tests run: 500; timeout 3 sh -c 'while :; do :; done' >/dev/null 2>&1 &";
    let stacks =
        Stacks::parse(&run(jlume().args(["record", "-F", "997", "-d", "1s", "-o", "-", "--", "sh", "-c", script])));
    assert!(stacks.total() > 30 && stacks.with("Tests run").0.is_empty(), "{stacks}");
}

#[test]
fn samples_that_are_lost_at_the_very_end_are_counted() {
    let program = scenes(newest_jdk(), &[], &["spin worker"]);
    let recording = Recording::start(jlume(), program.pid(), &["-F", "4000"]);
    let recorder = jlume_linux::Process::open(recording.pid()).unwrap();
    recorder.signal(Signal::SIGSTOP).unwrap();
    let_run(program.pid(), 0.5);
    program.signal(Signal::SIGSTOP);
    recorder.signal(Signal::SIGCONT).unwrap();
    let (_, messages) = recording.stop();
    assert!(messages.contains("to a full ring buffer"), "{messages}");
}

#[test]
fn symbols_come_from_mini_debug_info_and_a_library_that_is_emptied_does_no_harm() {
    let folder = tempfile::tempdir().unwrap();
    let script = "cp $1 full.so && objcopy --only-keep-debug full.so mini && xz mini && strip -o lib.so full.so && \
        objcopy --add-section .gnu_debugdata=mini.xz lib.so";
    run(Command::new("sh")
        .current_dir(&folder)
        .args(["-c", script, "sh"])
        .arg(jlume_testkit::native_library("split", &[])));
    let library = folder.path().join("lib.so");
    let mut program = Running::ready(newest_jdk().workload("Split", &["-XX:+SuppressFatalErrorMessage"]).arg(&library));
    let recording = Recording::start(jlume(), program.pid(), &["-F", "997"]);
    program.send("0.5");
    program.expect("split");
    std::fs::write(&library, "").unwrap();
    let (stacks, _) = recording.stop();
    assert!(stacks.percent("Java_Split_spin;split_outer;split_inner") > 5.0, "{stacks}");
}
