//! The commands that drive Flight Recorder in a running JVM, checked with the JDK's own tools.

mod attach;
mod jmx;
mod record;
mod room;

use std::fs;
use std::path::Path;
use std::process::Command;

use jlume_testkit::{Jdk, Running, newest_jdk, run};
use nix::sys::signal::Signal;

use crate::jlume;

const PASSWORD: &str = "planted-hunter2";

const CONTAINER: [&str; 8] =
    ["unshare", "-mpf", "--mount-proc", "--kill-child", "sh", "-c", "mount -t tmpfs none /tmp && exec \"$@\"", "-"];
const NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

fn only_child(parent: &Running) -> u32 {
    fs::read_to_string(format!("/proc/{0}/task/{0}/children", parent.pid())).unwrap().trim().parse().unwrap()
}

/// The `Numbered` workload, with a password wherever a JVM can be given one. `wrapper` is the command that runs it.
fn numbered(jdk: &Jdk, wrapper: &[&str], flags: &[&str]) -> Running {
    let property = format!("-Ddb.password={PASSWORD}");
    start(jdk.workload("Numbered", &[&["-XX:TieredStopAtLevel=1", &property], flags].concat()), wrapper)
}

fn start(java: Command, wrapper: &[&str]) -> Running {
    let mut command = Command::new("env");
    command.args(wrapper).arg(java.get_program()).args(java.get_args()).arg(PASSWORD).env("DB_PASSWORD", PASSWORD);
    Running::ready(command.current_dir("/"))
}

/// What jcmd says of the JVM's recordings.
fn check(jdk: &Jdk, pid: u32) -> String {
    run(jdk.tool("jcmd").arg(pid.to_string()).arg("JFR.check"))
}

/// The files of jlume's that are in the JVM's `/tmp`.
fn leftovers(pid: u32) -> Vec<String> {
    let process = jlume_linux::Process::open(pid).unwrap();
    let (inner, born) = (process.inner_thread_id(pid).unwrap(), process.stat().unwrap().starttime);
    let names = fs::read_dir(format!("/proc/{pid}/root/tmp")).unwrap().flatten().map(|entry| entry.file_name());
    let is_ours =
        |name: &String| name.starts_with(&format!(".jlume-{inner}-{born}-")) || *name == format!(".attach_pid{inner}");
    names.filter_map(|name| name.into_string().ok()).filter(is_ours).collect()
}

fn holds_password(file: &Path) -> bool {
    fs::read(file).unwrap().windows(PASSWORD.len()).any(|bytes| bytes == PASSWORD.as_bytes())
}

/// How many events of a type the JDK finds in a file.
fn count(file: &Path, event: &str) -> u64 {
    let summary = run(newest_jdk().tool("jfr").args(["-J-XX:TieredStopAtLevel=1", "summary"]).arg(file));
    let mut rows = summary.lines().map(str::split_whitespace);
    rows.find_map(|mut row| row.next().filter(|name| *name == event).and(row.next()?.parse().ok())).unwrap_or(0)
}

/// Makes `jlume jfr SUBCOMMAND` for one JVM.
type Jfr<'a> = &'a dyn Fn(&str) -> Command;

fn by_attach(pid: u32) -> impl Fn(&str) -> Command {
    move |subcommand| {
        let mut command = jlume();
        command.args(["jfr", subcommand, &pid.to_string()]);
        command
    }
}

fn list(jfr: Jfr) -> Vec<serde_json::Value> {
    serde_json::from_str(&run(jfr("list").arg("--json"))).unwrap()
}

fn place(jvm: &mut Running, order: &str) {
    jvm.send(order);
    jvm.expect("done");
}

/// Runs every command on a JVM that has just started.
fn drive(jvm: &mut Running, jfr: Jfr) {
    const STREAMED: u64 = 6000;
    assert!(list(jfr).is_empty());
    let mut stream =
        Running::start(jfr("stream").args(["--json", "-d", "2m", "--events", "Order,*Environment*,JVMInformation"]));
    jvm.send(&format!("{STREAMED} 5000 4"));
    let expect_orders = |stream: &mut Running, numbers: std::ops::Range<u64>| {
        let next = |_| {
            let event: serde_json::Value = serde_json::from_str(&stream.expect("")).unwrap();
            assert_eq!(event["values"]["stackTrace"]["frames"][0]["method"]["name"], "place", "{event}");
            event["values"]["number"].as_u64().unwrap()
        };
        let mut received: Vec<_> = numbers.clone().map(next).collect();
        received.sort_unstable();
        assert_eq!(received.into_iter().zip(numbers).find(|(received, sent)| received != sent), None);
    };
    expect_orders(&mut stream, 0..STREAMED);
    jvm.expect("done");
    // These are not flushed yet when the signal comes.
    place(jvm, "10 100000 0");
    stream.signal(Signal::SIGINT);
    expect_orders(&mut stream, STREAMED..STREAMED + 10);
    assert_eq!(stream.rest(), "");
    assert!(stream.wait().success() && list(jfr).is_empty());

    let folder = tempfile::tempdir().unwrap();
    let limits = ["--max-age", "90s", "--max-size", "64M"];
    run(jfr("start").args(["--settings", "profile", "--set", "jdk.CPUInformation#enabled=false"]).args(limits));
    let listed = &list(jfr)[0];
    assert_eq!((&listed["name"], &listed["state"]), (&"jlume".into(), &"running".into()));
    assert_eq!((&listed["max_age"], &listed["max_size"]), (&90.into(), &(64 << 20).into()));
    place(jvm, "100 100000 0");
    let dump = folder.path().join("dump.jfr");
    run(jfr("dump").arg("-o").arg(&dump));
    assert_eq!(count(&dump, "shop.Order"), 100);
    fs::remove_file(dump).unwrap();
    place(jvm, "50 100000 0");
    run(jfr("stop").current_dir(&folder));
    let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let name = file.file_name().unwrap().to_str().unwrap();
    assert!(name.starts_with(&format!("Numbered-{}-2", jlume_linux::host::name().unwrap())), "{name}");
    assert_eq!(count(&file, "shop.Order"), 150);
    let bytes = fs::read(&file).unwrap();
    let chunk = jlume_jfr::Recording::open(&bytes).unwrap().chunk(0).unwrap();
    let has = |name: &str| chunk.events().any(|event| &*event.ty().name == name);
    assert!(has("jdk.OSInformation") && !has("jdk.CPUInformation"));
    assert!(!holds_password(&file) && list(jfr).is_empty());
}
