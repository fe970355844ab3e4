use std::fs;
use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Running, as_root, jdk, jdks, newest_jdk, run, wait_until};
use nix::sys::signal::Signal;

use super::{
    CONTAINER, NOBODY, by_attach, check, count, drive, holds_password, leftovers, list, numbered, only_child, place,
};
use crate::failure;

#[test]
fn every_command_works_on_every_jdk() {
    for jdk in jdks() {
        let mut jvm = numbered(jdk, &[], &[]);
        let pid = jvm.pid();
        drive(&mut jvm, &by_attach(pid));
        assert_eq!(leftovers(pid), [""; 0]);
        // A signal without the trigger file would have printed a thread dump.
        assert_eq!(jvm.rest(), "");
    }
}

/// JDK 8 is the one that turns root away.
#[test]
fn root_reaches_another_users_jvm_in_a_container() {
    if !as_root() {
        return;
    }
    for jdk in [&jdks()[0], newest_jdk()] {
        let mut jvm = numbered(jdk, &[&CONTAINER[..], &NOBODY].concat(), &[]);
        let pid = only_child(&jvm);
        let status = Process::open(pid).unwrap().status().unwrap();
        assert_eq!((status.euid, status.nspid.unwrap().pop()), (65534, Some(1)));
        drive(&mut jvm, &by_attach(pid));
        assert_eq!(leftovers(pid), [""; 0]);
        jvm.wait();
    }
}

#[test]
fn another_user_is_told_whose_process_it_is() {
    if !as_root() {
        return;
    }
    let jvm = numbered(newest_jdk(), &[], &[]);
    // The binary's own folder may be closed to that user.
    let mut command = Command::new(NOBODY[0]);
    command.args(&NOBODY[1..]).args(["/proc/self/fd/0", "jfr", "list", &jvm.pid().to_string()]);
    let error = failure(command.stdin(fs::File::open(env!("CARGO_BIN_EXE_jlume")).unwrap()), 1);
    assert!(error.contains("belongs to root"), "{error}");
}

#[test]
fn a_recording_is_fetched_although_its_container_has_ended() {
    if !as_root() {
        return;
    }
    let mut jvm = numbered(newest_jdk(), &CONTAINER, &[]);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out.jfr");
    let mut start = Running::start(by_attach(only_child(&jvm))("start").args(["-d", "1h", "-o"]).arg(&file));
    wait_until("it records", || list(&by_attach(only_child(&jvm))).iter().any(|it| it["state"] == "running"));
    place(&mut jvm, "7 1000 0");
    jvm.wait();
    assert!(start.wait().success());
    assert_eq!(count(&file, "shop.Order"), 7);
}

#[test]
fn a_jvm_that_cannot_answer_is_refused_and_unharmed() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let refusal = |mut jvm: Running, advice: &str, afterwards: fn(&Running)| {
            let error = failure(&mut by_attach(jvm.pid())("start"), 1);
            assert!(error.contains(advice), "JDK {}: {error}", jdk.version);
            afterwards(&jvm);
            assert_eq!(leftovers(jvm.pid()), [""; 0]);
            assert_eq!(jvm.rest(), "", "it got no SIGQUIT");
            assert!(jvm.wait().success());
        };
        // Under -Xrs a JVM opens its socket as it starts, so it only needs the signal once that has been cleaned away.
        let jvm = numbered(jdk, &[], &["-Xrs"]);
        wait_until("it has a socket", || by_attach(jvm.pid())("list").output().unwrap().status.success());
        fs::remove_file(format!("/tmp/.java_pid{}", jvm.pid())).unwrap();
        refusal(jvm, "-Xrs", |_| ());
        for counters in ["-XX:+UsePerfData", "-XX:-UsePerfData"] {
            refusal(numbered(jdk, &[], &["-XX:+DisableAttachMechanism", counters]), "DisableAttachMechanism", |_| ());
        }
        let jvm = numbered(jdk, &[], &[]);
        list(&by_attach(jvm.pid()));
        jvm.signal(Signal::SIGSTOP);
        wait_until("it is stopped", || Process::open(jvm.pid()).unwrap().stat().unwrap().state == 'T');
        refusal(jvm, "kill -CONT", |jvm| {
            jvm.signal(Signal::SIGCONT);
            assert!(list(&by_attach(jvm.pid())).is_empty());
        });
    }
}

#[test]
fn a_program_that_exits_on_sigquit_is_not_sent_one() {
    let mut shell =
        Running::ready(Command::new("sh").args(["-c", "trap 'exit 3' QUIT; echo ready; read line; exit 0"]));
    assert!(failure(&mut by_attach(shell.pid())("list"), 1).contains("not a HotSpot JVM"));
    assert!(shell.wait().success());
}

#[test]
fn other_recordings_are_left_alone_and_the_jvms_failure_is_ours() {
    let jdk = newest_jdk();
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let theirs = format!("-XX:StartFlightRecording=name=theirs,filename={}", path("theirs.jfr").display());
    let mut jvm = numbered(jdk, &[], &[&theirs]);
    let jfr = by_attach(jvm.pid());
    assert!(failure(jfr("stop").arg("--discard"), 1).contains("\"theirs\" (id 1)"));
    assert!(failure(jfr("dump").args(["--name", "mine"]), 1).contains("no recording \"mine\""));
    assert!(failure(jfr("start").args(["--name", "a\" filename=\"x"]), 1).contains("name has up to"));
    fs::write(path("bad.jfc"), "<configuration").unwrap();
    assert!(failure(jfr("start").arg("--settings").arg(path("bad.jfc")).args(["-d", "9s"]), 1).contains("parse"));
    run(jfr("dump").arg("--keep-secrets").arg("-o").arg(path("secret.jfr")));
    assert!(holds_password(&path("secret.jfr")));
    run(&mut jfr("start"));
    run(jfr("stop").arg("--discard"));
    assert!(check(jdk, jvm.pid()).contains("name=theirs") && list(&jfr).len() == 1);
    assert_eq!(leftovers(jvm.pid()), [""; 0]);
    // Stopping it by name still lets it write its own file.
    place(&mut jvm, "3 1000 0");
    run(jfr("stop").args(["--name", "theirs", "-o"]).arg(path("ours.jfr")));
    assert_eq!([count(&path("ours.jfr"), "shop.Order"), count(&path("theirs.jfr"), "shop.Order")], [3, 3]);
    jvm.wait();
}

#[test]
fn a_timed_recording_is_fetched_at_its_end_at_ctrl_c_or_later() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let mut jvm = numbered(jdk, &[], &[]);
        let jfr = by_attach(jvm.pid());
        let folder = tempfile::tempdir().unwrap();
        let (file, jfc) = (folder.path().join("out.jfr"), folder.path().join("own.jfc"));
        let settings = "\u{feff}<?xml version=\"1.0\"?>\r\n<configuration version=\"2.0\"><event name=\"jdk.OSInformation\">\
             <setting name=\"enabled\">true</setting><setting name=\"period\">beginChunk</setting></event></configuration>";
        fs::write(&jfc, settings).unwrap();
        run(jfr("start").args(["-d", "200ms", "--settings"]).arg(&jfc).arg("-o").arg(&file));
        assert_eq!(count(&file, "jdk.OSInformation"), 1);

        let mut start = Running::start(jfr("start").args(["-d", "1h", "-o"]).arg(&file));
        place(&mut jvm, "5 1000 0");
        start.signal(Signal::SIGINT);
        assert!(start.wait().success() && !holds_password(&file));
        assert_eq!(count(&file, "shop.Order"), 5);
        assert!(check(jdk, jvm.pid()).contains("No available recordings") && leftovers(jvm.pid()).is_empty());

        run(jfr("start").args(["-d", "1s"]));
        wait_until("it has ended", || list(&jfr).iter().any(|recording| recording["id"].is_null()));
        run(jfr("stop").arg("-o").arg(&file));
        assert_eq!(count(&file, "jdk.OSInformation"), 1);
        assert!(list(&jfr).is_empty() && leftovers(jvm.pid()).is_empty());
        jvm.wait();
    }
}

#[test]
fn a_stream_ends_with_its_jvm_and_misses_nothing() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let mut jvm = numbered(jdk, &[], &[]);
        let mut stream = Running::start(by_attach(jvm.pid())("stream").args(["--events", "shop.*"]));
        place(&mut jvm, "1 1000 0");
        stream.expect("shop.Order {");
        place(&mut jvm, "20 1000 0");
        jvm.wait();
        assert_eq!(stream.rest().matches("Numbered.place()").count(), 21);
        assert!(stream.wait().success());
    }
}

#[test]
fn methods_are_timed_where_the_jdk_can() {
    let (Some(old), Some(new)) = (jdk(21), jdk(25)) else { return };
    let jvm = numbered(old, &[], &[]);
    assert!(failure(by_attach(jvm.pid())("start").args(["--method-timing", "Numbered::place"]), 1).contains("JDK 25"));
    let mut jvm = numbered(new, &[], &[]);
    let jfr = by_attach(jvm.pid());
    let file = tempfile::NamedTempFile::with_suffix(".jfr").unwrap();
    run(jfr("start").args(["--method-timing", "Numbered::place", "--method-trace", "Numbered::place"]));
    place(&mut jvm, "12 1000 0");
    run(jfr("stop").arg("-o").arg(file.path()));
    assert_eq!([count(file.path(), "jdk.MethodTrace"), count(file.path(), "jdk.MethodTiming").min(1)], [12, 1]);
    jvm.wait();
}
