//! `record` on events other than time, on many processes, and the map for perf.

use std::process::Command;

use jlume_testkit::{
    Running, Stacks, as_root, in_pid_namespace, jdks, native_program, newest_jdk, run, skip, skip_for_hardware,
};
use nix::sys::signal::Signal;

use crate::recording::{Recording, let_run};
use crate::stacks::{PRECISE, scenes};
use crate::{failure, jlume};

const ROUNDS: u64 = 100;

/// Records that many rounds of workloads/Native.java, and gives the stacks of each event asked for.
fn rounds(arguments: &[&str]) -> impl Fn(&str) -> Stacks + use<> {
    let mut program = Running::ready(&mut jdks()[jdks().len() / 2].workload("Native", &[]));
    program.send("2");
    program.expect("done");
    record_work(program, arguments)
}

/// The same for any program that works on a line of input and then prints `done`.
fn record_work(mut program: Running, arguments: &[&str]) -> impl Fn(&str) -> Stacks + use<> {
    let file = tempfile::Builder::new().suffix(".jfr").tempfile().unwrap();
    let recording =
        Recording::start(jlume(), program.pid(), &[arguments, &["-o", file.path().to_str().unwrap()]].concat());
    program.send(&ROUNDS.to_string());
    program.expect("done");
    recording.stop();
    move |event| Stacks::parse(&run(jlume().arg("convert").arg(file.path()).args(["-e", event, "-o", "-"])))
}

#[test]
fn several_events_are_counted_at_their_sites() {
    if as_root() {
        let stacks = rounds(&["-e", "page-faults,context-switches", "-e", "cpu", "-c", "20"]);
        let faults = stacks("page-faults");
        let planted = faults.with("Native.main;Native.touchPages").total();
        assert!(planted.abs_diff(ROUNDS * 256) < ROUNDS * 20 && planted * 10 > faults.total() * 7, "{planted}{faults}");
        assert!(stacks("context-switches").with("Native.main;java.lang.Thread.sleep").total() >= 20);
    }
}

#[test]
fn a_frequency_still_weighs_by_count() {
    let faults = rounds(&["-e", "page-faults", "-F", "999"])("page-faults");
    assert!(faults.with("Native.touchPages").total().abs_diff(ROUNDS * 256) < ROUNDS * 80, "{faults}");
}

#[test]
fn a_tracepoint_that_counts_nanoseconds_is_weighed_by_them() {
    if !as_root() {
        return;
    }
    let program = Running::ready(&mut Command::new(native_program("cc", "outliving")));
    let stacks = record_work(program, &["-e", "sched:sched_stat_runtime,page-faults"])("sched:sched_stat_runtime");
    // One tick's worth is far more than the kernel would ever give as samples of one nanosecond each.
    assert!(stacks.total() > 500_000, "{stacks}");
}

#[test]
fn the_site_that_leaks_native_memory_ranks_first() {
    if as_root() {
        let stacks = rounds(&["-e", "malloc"]);
        let (allocated, leaked) = (stacks("malloc"), stacks("malloc-leak"));
        let is_about = |found: u64, each: u64| found.abs_diff(ROUNDS * each) <= ROUNDS * each / 10;
        assert!(is_about(allocated.with("Native.main;Native.borrow").total(), 50_000), "{allocated}");
        assert!(is_about(leaked.with("Native.main;Native.leak").total(), 10_000), "{leaked}");
        assert!(leaked.with("Native.borrow").total() < 20_000, "{leaked}");
        assert!(leaked.0.iter().max_by_key(|row| row.1).unwrap().0.contains("Native.leak"), "{leaked}");
    }
}

#[test]
fn a_block_whose_free_was_lost_is_not_called_a_leak() {
    if as_root() {
        let mut program = Running::ready(&mut Command::new(native_program("cc", "blocks")));
        let file = tempfile::Builder::new().suffix(".jfr").tempfile().unwrap();
        let recording =
            Recording::start(jlume(), program.pid(), &["-e", "malloc", "-o", file.path().to_str().unwrap()]);
        let mut order = |line| {
            program.send(line);
            program.expect("done");
        };
        let jlume_process = jlume_linux::Process::open(recording.pid()).unwrap();
        order("keep");
        jlume_process.signal(Signal::SIGSTOP).unwrap();
        jlume_testkit::wait_until("jlume has stopped", || jlume_process.stat().unwrap().state == 'T');
        ["flood", "release"].into_iter().for_each(order);
        jlume_process.signal(Signal::SIGCONT).unwrap();
        assert!(recording.stop().1.contains("full ring buffer"));
        let leaked = run(jlume().arg("convert").arg(file.path()).args(["-e", "malloc-leak", "-o", "-"]));
        let certain = Stacks::parse(&leaked).filter(|stack| !stack.starts_with("[incomplete: its free may have been"));
        assert_eq!(certain.with("keep").total(), 0, "{leaked}");
    }
}

#[test]
fn cpu_samples_are_walked_out_of_the_probes() {
    if as_root() {
        let mut program = Running::ready(&mut Command::new(native_program("cc", "blocks")));
        let recording = Recording::start(jlume(), program.pid(), &["-e", "cpu,malloc", "-F", "997"]);
        let process = jlume_linux::Process::open(program.pid()).unwrap();
        while process.cpu_time().unwrap().as_millis() < 500 {
            program.send("flood");
            program.expect("done");
        }
        let stacks = recording.stop().0;
        assert!(stacks.percent(";main;") > 95.0 && stacks.percent("[uprobes]") > 0.0, "{stacks}");
    }
}

#[test]
fn aligned_blocks_are_counted_and_followed() {
    if as_root() {
        let program = Running::ready(&mut Command::new(native_program("cc", "aligned")));
        let stacks = record_work(program, &["-e", "malloc"]);
        for (event, bytes) in [("malloc", [1500, 2048, 3000]), ("malloc-leak", [1000, 2048, 3000])] {
            let stacks = stacks(event);
            let found = ["by_posix_memalign", "by_aligned_alloc", "by_memalign"].map(|site| stacks.with(site).total());
            assert_eq!(found, bytes, "{stacks}");
        }
    }
}

#[test]
fn loads_and_stores_are_sampled_or_page_faults_are_offered() {
    let program = scenes(newest_jdk(), &[], &["allocate worker"]);
    let output =
        jlume().args(["record", &program.pid().to_string(), "-e", "mem", "-d", "1s", "-o", "-"]).output().unwrap();
    let (stacks, messages) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        if output.status.success() { stacks.contains("Scenes.allocate") } else { messages.contains("-e page-faults") },
        "{messages}"
    );
}

#[test]
fn every_process_of_a_pid_namespace_is_grouped_with_its_java_frames() {
    if as_root() {
        let java = newest_jdk().workload("Pause", &[]);
        let script =
            "jlume=$1; shift; \"$@\" 3 0 600 & sh -c 'while :; do :; done' & exec $jlume record -a -F 499 -d 4s -o -";
        let mut namespace = in_pid_namespace();
        namespace.args(["sh", "-c", script, "sh"]).arg(jlume().get_program());
        let stacks = Stacks::parse(&run(namespace.arg(java.get_program()).args(java.get_args())));
        assert!(
            stacks.with("[Pause 4];Pause.main;Pause.descend").total() > 20 && stacks.with("[sh ").total() > 20,
            "{stacks}"
        );
    }
}

#[test]
fn a_cgroup_has_its_own_processes_and_no_others() {
    let hierarchy = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"]
        .into_iter()
        .find(|root| std::fs::exists(format!("{root}/cgroup.controllers")).unwrap());
    let Some(hierarchy) = hierarchy.filter(|_| as_root()) else { return skip("it needs root and cgroup v2") };
    let cgroup = format!("{hierarchy}/jlume-test-{}", std::process::id());
    std::fs::create_dir(&cgroup).unwrap();
    let (inside, outside) = (scenes(newest_jdk(), &[], &["spin inside"]), scenes(newest_jdk(), &[], &["spin outside"]));
    std::fs::write(format!("{cgroup}/cgroup.procs"), inside.pid().to_string()).unwrap();
    let stacks = run(jlume().args(["record", "--cgroup", &cgroup, "-F", "499", "-d", "1s", "--threads", "-o", "-"]));
    let group = format!("[Scenes {}];", inside.pid());
    drop((inside, outside));
    std::fs::remove_dir(&cgroup).unwrap();
    let stacks = Stacks::parse(&stacks);
    assert!(stacks.percent(&group) == 100.0 && stacks.percent("[inside];java.lang.Thread.run") > 50.0, "{stacks}");
    assert!(failure(jlume().args(["record", "--cgroup", "/etc", "-o", "-"]), 1).contains("not a cgroup"));
}

#[test]
fn a_cgroup_that_cannot_be_sampled_is_refused() {
    // Only the first version of cgroups has such hierarchies.
    let cgroup = format!("/sys/fs/cgroup/cpuacct/jlume-test-{}", std::process::id());
    if as_root() && std::fs::exists("/sys/fs/cgroup/cpuacct/cgroup.procs").unwrap() {
        std::fs::create_dir(&cgroup).unwrap();
        let output = jlume().args(["record", "--cgroup", &cgroup, "-d", "1s", "-o", "-"]).output().unwrap();
        std::fs::remove_dir(&cgroup).unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("perf_event controller"), "{output:?}");
    } else {
        skip_for_hardware("it needs root and cgroup v1");
    }
}

#[test]
fn perf_names_java_methods_with_the_map() {
    let folder = tempfile::tempdir().unwrap();
    let program = scenes(newest_jdk(), &PRECISE, &["stream"]);
    let pid = program.pid().to_string();
    let_run(program.pid(), 2.0);
    let perf = |arguments: &[&str]| run(Command::new("perf").current_dir(&folder).args(arguments));
    perf(&[
        "record",
        "-q",
        "--no-buildid",
        "-o",
        "perf.data",
        "-e",
        "cpu-clock:u",
        "-F",
        "999",
        "-p",
        &pid,
        "--",
        "sleep",
        "1",
    ]);
    run(jlume().args(["perf-map", &pid, "--unfold"]));
    let report = perf(&["report", "-i", "perf.data", "--stdio", "--sort", "symbol", "-q"]);
    std::fs::remove_file(format!("/tmp/perf-{pid}.map")).unwrap();
    assert!(report.lines().next().unwrap().contains("Scenes.hotLoop"), "{report}");
    for jdk in jdks() {
        let program = scenes(jdk, &[], &["stream"]);
        let_run(program.pid(), 0.3);
        let map = run(jlume().args(["perf-map", &program.pid().to_string(), "-o", "-"]));
        assert!(map.contains(" Scenes.hotLoop\n") && map.contains(" Interpreter\n") && !map.contains("->"), "{map}");
    }
}
