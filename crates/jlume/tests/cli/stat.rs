use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use jlume_testkit::{Running, as_root, jdks, newest_jdk, run, skip, skip_for_hardware, without_perf};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::record::{NOBODY, public_jlume};
use crate::{failure, jlume};

/// The values of `perf stat -x,` or of `jlume stat -x,`, by event.
fn values(csv: &str) -> HashMap<String, f64> {
    let rows = csv.lines().map(|line| line.split(',').collect::<Vec<_>>()).filter(|row| row.len() == 7);
    rows.filter_map(|row| Some((row[2].trim_end_matches(":u").to_owned(), row[0].parse().ok()?))).collect()
}

/// What perf, and each of `counters`, counts while `Pools` works once. All are attached while it is stopped.
fn count_together(mut java: Running, folder: &Path, counters: &[(&[&Path], Option<u32>)]) -> Vec<HashMap<String, f64>> {
    let (pid, files) = (java.pid().to_string(), (0..=counters.len()).map(|index| folder.join(index.to_string())));
    let files: Vec<_> = files.collect();
    // A stopped JVM counts nothing, however early or late each tool looks.
    java.suspend();
    let mut perf = Command::new("perf");
    perf.args(["stat", "-x,", "-d", "-p", &pid, "-o"]).arg(&files[0]).args(["--", "sh", "-c", "echo ready; exec cat"]);
    let mut perf = Running::ready(&mut perf);
    let start = |((program, user), file): (&(&[&Path], Option<u32>), &PathBuf)| {
        let mut stat = Command::new("sh");
        stat.args(["-c", "exec \"$@\" 2>&1", "sh"])
            .args(*program)
            .args(["stat", &pid, "-d", "1h", "-x,", "-o"])
            .arg(file);
        user.iter().for_each(|user| _ = stat.uid(*user).gid(*user));
        let mut stat = Running::start(&mut stat);
        stat.expect("Counting");
        stat
    };
    let mut stats: Vec<_> = counters.iter().zip(&files[1..]).map(start).collect();
    java.signal(Signal::SIGCONT);
    java.send("");
    java.expect("done");
    java.suspend();
    perf.wait();
    stats.iter().for_each(|stat| stat.signal(Signal::SIGINT));
    stats.iter_mut().for_each(|stat| assert!(stat.wait().success()));
    files.iter().map(|file| values(&fs::read_to_string(file).unwrap())).collect()
}

fn assert_agree(ours: &HashMap<String, f64>, perf: &HashMap<String, f64>, events: &[&str]) {
    for event in events {
        assert!((ours[*event] - perf[*event]).abs() <= 0.05 * perf[*event], "{event}: {ours:?} and {perf:?}");
    }
}

/// Without a periodic task or counters to sample, an idle JVM is nearly silent.
fn quiet_pools() -> Command {
    newest_jdk().workload("Pools", &["-XX:-UsePerfData", "-XX:+UseSerialGC"])
}

#[test]
fn counts_agree_with_perf_whatever_the_privilege() {
    if !as_root() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let program = PathBuf::from(public_jlume(folder.path()).get_program());
    let java = Running::ready(quiet_pools().uid(NOBODY).gid(NOBODY).current_dir(&folder));
    let users = [(&[&*program][..], None), (&[&*program], Some(NOBODY)), (&[&without_perf(), &program], None)];
    let [perf, root, user, denied] = &count_together(java, folder.path(), &users)[..] else { unreachable!() };
    assert!(perf["context-switches"] > 2000.0 && perf["page-faults"] > 15_000.0, "{perf:?}");
    let all = ["task-clock", "context-switches", "cpu-migrations", "page-faults"];
    assert_agree(root, perf, &all);
    assert_agree(user, perf, &["task-clock", "context-switches", "page-faults"]);
    // The records of switches do not show every move, as jlume says.
    let moves = perf["cpu-migrations"];
    assert!((moves / 2.0 - 10.0..=moves).contains(&user["cpu-migrations"]), "{user:?} and {perf:?}");
    assert_agree(denied, perf, &["page-faults"]);
    // /proc leaves out the time that a hypervisor takes, and perf's clock does not.
    assert!((0.5..1.1).contains(&(denied["task-clock"] / perf["task-clock"])), "{denied:?} and {perf:?}");
    if perf.contains_key("instructions") {
        assert_agree(root, perf, &["instructions", "branches"]);
    } else {
        assert!(!root.contains_key("instructions"));
        skip_for_hardware("there is no PMU");
    }
}

fn row<'a>(rows: &'a Value, key: &str, name: &str) -> &'a Value {
    let found = rows.as_array().unwrap().iter().find(|row| row[key] == name);
    found.unwrap_or_else(|| panic!("no {name} in {rows:#}"))
}

fn number(rows: &Value, event: &str) -> f64 {
    row(rows, "event", event)["value"].as_f64().unwrap()
}

#[test]
fn a_wrapped_command_has_its_pools_and_its_jvm_s_figures() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let (java, file) = (jdk.workload("Pools", &["-XX:+UseSerialGC"]), tempfile::NamedTempFile::new().unwrap());
        let mut stat = jlume();
        stat.args(["stat", "--json", "--pools", "-I", "50ms", "-o"]).arg(file.path());
        stat.args(["--", "sh", "-c", "\"$@\"; exit 7", "sh"]).arg(java.get_program()).args(java.get_args());
        let mut stat = stat.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        stat.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert_eq!(stat.wait().unwrap().code(), Some(7));

        let text = fs::read_to_string(&file).unwrap();
        let intervals: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let of_jvm =
            |name| intervals.iter().filter_map(|at| row(&at["runtime"], "event", name)["value"].as_f64()).sum::<f64>();
        assert!(of_jvm("jvm-gc-pauses") >= 5.0 && of_jvm("jvm-gc-time") > 0.0, "{text}");
        assert!(of_jvm("jvm-safepoints") >= 5.0 && of_jvm("jvm-jit-compilations") > 0.0, "{text}");
        let of_pool = |name: &str, event| {
            let pools = intervals.iter().flat_map(|interval| interval["pools"].as_array().unwrap());
            pools.filter(|pool| pool["name"] == name).map(|pool| number(&pool["counters"], event)).sum::<f64>()
        };
        let (computing, napping) = ("checkout-service-compute-*", "checkout-service-nap-*");
        assert!(of_pool(computing, "task-clock") > 2.0 * of_pool(napping, "task-clock"), "{}: {text}", jdk.version);
        assert!(of_pool(napping, "context-switches") > 300.0, "{}: {text}", jdk.version);
    }
}

#[test]
fn an_idle_jvm_is_said_to_wait() {
    let java = Running::ready(&mut quiet_pools());
    let pid = java.pid().to_string();
    java.signal(Signal::SIGSTOP);
    let text = run(jlume().args(["stat", &pid, "-d", "200ms"]));
    assert!(text.contains("Verdict: The CPU is not the limit"), "{text}");
    assert!(text.ends_with(&format!("Next: jlume record -e wall -o wall.html -d 30s {pid}\n")), "{text}");
    assert!(
        text.lines().any(|line| line.contains("unavailable      jvm-gc-time") && line.contains("UsePerfData")),
        "{text}"
    );

    let csv = run(jlume().args(["stat", &pid, "-d", "100ms", "-I", "100ms", "-x", ";", "-e", "task-clock,faults"]));
    let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(';').collect()).collect();
    assert!(
        matches!(&rows[..], [clock, faults] if clock[2..4] == ["msec", "task-clock"] && faults.len() == 8),
        "{csv}"
    );
}

#[test]
fn a_cpu_quota_is_found_to_be_the_limit() {
    let name = format!("jlume-stat-{}", std::process::id());
    let versions = [("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"), ("/sys/fs/cgroup", "cpu.max")];
    let limited = versions.into_iter().find_map(|(root, limit)| {
        let folder = Path::new(root).join(&name);
        fs::create_dir(&folder).ok()?;
        let is_limited = folder.join(limit).exists() && fs::write(folder.join(limit), "1000").is_ok();
        is_limited.then(|| folder.clone()).or_else(|| fs::remove_dir(&folder).ok().and(None))
    });
    let Some(folder) = limited else { return skip("no cgroup with a CPU quota can be made") };
    let script = "echo $$ > $0/cgroup.procs; echo ready; while :; do :; done";
    let busy = Running::ready(Command::new("sh").args(["-c", script]).arg(&folder));
    let output = jlume().args(["stat", &busy.pid().to_string(), "-d", "1s", "--json"]).output();
    drop(busy);
    fs::remove_dir(&folder).unwrap();
    let report: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    assert_eq!((report["verdict"]["limit"].as_str(), report["cpu_quota"].as_f64()), (Some("cpu-quota"), Some(0.01)));
    assert!(number(&report["runtime"], "cgroup-throttled-time") > 0.0);
}

#[test]
fn mistakes_are_named() {
    assert!(failure(jlume().args(["stat", "-e", "cylces", "--", "true"]), 2).contains("jlume events"));
    assert!(failure(jlume().args(["stat", "--", "/no/such/program"]), 1).contains("cannot run /no/such/program"));
    assert!(failure(jlume().args(["stat", "4194305"]), 1).contains("no process"));
    if as_root() {
        let (folder, other) = (tempfile::tempdir().unwrap(), Running::start(&mut Command::new("cat")));
        for command in ["stat", "events"] {
            let error = failure(public_jlume(folder.path()).uid(NOBODY).args([command, &other.pid().to_string()]), 1);
            assert!(error.contains("belongs to root"), "{error}");
        }
    }
}

#[test]
fn root_needs_no_mounted_tracefs() {
    if as_root() {
        let script = r#"mount -t tmpfs none /sys/kernel && exec "$0" stat -x, -e sched:sched_switch -- sleep 0.01"#;
        let output = Command::new("unshare").args(["--mount", "sh", "-c", script]).arg(jlume().get_program()).output();
        let text = output.map(|output| String::from_utf8([output.stdout, output.stderr].concat())).unwrap().unwrap();
        let count = text.lines().find_map(|line| line.split_once(",,sched:sched_switch,")).expect(&text).0;
        assert!(count.parse::<u64>().is_ok_and(|count| count >= 1), "{text}");
    }
}

#[test]
fn events_are_available_where_perf_can_count_them() {
    if !as_root() {
        return;
    }
    let listed: Value = serde_json::from_str(&run(jlume().args(["events", "--json"]))).unwrap();
    let events = listed["events"].as_array().unwrap().iter();
    let events = events.filter(|event| event["group"] != "tracepoint" || event["name"] == "sched:sched_switch");
    // Many events of other PMUs can be counted for the whole machine only, which perf then does by itself.
    let events: Vec<_> = events.filter(|event| event["group"] != "pmu").collect();
    let names: Vec<_> = events.iter().map(|event| event["name"].as_str().unwrap()).collect();
    assert!(names.contains(&"sched:sched_switch") && names.contains(&"LLC-load-misses"));
    let perf = failure(Command::new("perf").args(["stat", "-x,", "-e", &names.join(","), "true"]), 0);
    for (event, name) in events.iter().zip(names) {
        assert_eq!(event["unavailable"].is_string(), perf.contains(&format!("<not supported>,,{name},")), "{name}");
    }
    assert!(run(jlume().arg("events")).contains("\n  page-faults                        available\n"));
}
