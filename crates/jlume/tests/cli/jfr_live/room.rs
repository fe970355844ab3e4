//! A JVM shuts down if Flight Recorder finds its disk full.

use std::fs;
use std::process::Stdio;

use jlume_testkit::{Running, as_root, newest_jdk, run, wait_until};

use super::{CONTAINER, by_attach, count, list, numbered, only_child, place};
use crate::jlume;

/// A JVM whose `/tmp` holds 40 MiB, and its id.
fn cramped() -> (Running, u32) {
    let mut wrapper = CONTAINER;
    wrapper[6] = "mount -t tmpfs -o size=40m none /tmp && exec \"$@\"";
    let jvm = numbered(newest_jdk(), &wrapper, &[]);
    let pid = only_child(&jvm);
    (jvm, pid)
}

#[test]
fn recording_ends_when_the_disk_fills_and_what_it_has_is_kept() {
    if !as_root() {
        return;
    }
    let ((mut jvm, pid), folder) = (cramped(), tempfile::tempdir().unwrap());
    let (filler, file) = (format!("/proc/{pid}/root/tmp/filler"), folder.path().join("a.jfr"));
    for line in ["jfr start PID -d 10m -o a.jfr", "jfr stream PID --events Order", "record PID -e all -o a.jfr"] {
        let mut command = jlume();
        command.args(line.replace("PID", &pid.to_string()).split(' ')).current_dir(&folder);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        place(&mut jvm, "100 100000 0");
        fs::write(&filler, vec![1; 33 << 20]).unwrap();
        wait_until("the recording has ended", || list(&by_attach(pid)).is_empty());
        if line.starts_with("record") {
            jlume_linux::Process::open(child.id()).unwrap().signal(nix::sys::signal::Signal::SIGINT).unwrap();
        }
        let output = child.wait_with_output().unwrap();
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(messages.contains("make room there"), "{line}: {messages}");
        if line.starts_with("jfr start") {
            assert_eq!(count(&file, "shop.Order"), 100);
        } else if line.starts_with("record") {
            let profile = jlume_jfr::read_profile(&fs::read(&file).unwrap(), &Default::default()).unwrap();
            assert_eq!(profile.table("shop.Order").unwrap().samples.len(), 100);
        } else {
            assert_eq!(String::from_utf8_lossy(&output.stdout).matches("shop.Order {").count(), 100);
        }
        fs::remove_file(&filler).unwrap();
    }
}

#[test]
fn a_recording_that_nobody_watches_is_kept_to_a_part_of_a_small_disk() {
    if as_root() {
        let (_jvm, pid) = cramped();
        run(&mut by_attach(pid)("start"));
        let size = list(&by_attach(pid))[0]["max_size"].as_u64().unwrap();
        assert!((9 << 20..=10 << 20).contains(&size), "{size}");
    }
}
