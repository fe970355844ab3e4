use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Barrier;

use jlume_testkit::{Running, newest_jdk, run};
use serde_json::Value;
use tempfile::TempDir;

use crate::recording::{Recording, let_run};
use crate::{failure, jlume};

const BEFORE: &str = "a.Main.run;a.Main$$Lambda$14/0x0000000800c01000.run;a.Cart.sum 6000\n\
    a.Main.run;a.Page.draw 3000\na.Main.run;a.Tax.rate 1000\n";
/// Half as long again, with the taxes twice as slow.
const AFTER: &str = "a.Main.run;a.Main$$Lambda/0x00007f5c0c001234.run;a.Cart.sum 8182\n\
    a.Main.run;a.Page.draw 4091\na.Main.run;a.Tax.rate 2727\n";

fn inputs(before: &str, after: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("before"), before).unwrap();
    fs::write(folder.path().join("after"), after).unwrap();
    folder
}

fn diff(folder: &Path, arguments: &str) -> Command {
    let mut command = jlume();
    command.current_dir(folder).arg("diff").args(arguments.split(' '));
    command
}

fn json(folder: &Path, arguments: &str) -> Value {
    serde_json::from_str(&run(diff(folder, arguments).arg("--json"))).unwrap()
}

/// Records JVMs of which each is some percent slower than usual, for some seconds of its CPU time. They take turns on
/// one CPU, because a machine whose neighbours come and go really does slow some methods more than others.
fn record(folder: &Path, runs: [(&str, &str, f64); 3]) {
    // Memory that is touched for the first time would be a real difference between a short run and a long one.
    let heap = ["-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC"];
    let compiler = ["-Xbatch", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"];
    let java = newest_jdk().workload("Orders", &[&heap[..], &compiler].concat());
    let cpu = crate::split::allowed_cpus()[0].to_string();
    let warm = Barrier::new(runs.len());
    let record = |(file, slower, seconds): (&str, &str, f64)| {
        let mut pinned = Command::new("taskset");
        pinned.args(["--cpu-list", &cpu]).arg(java.get_program()).args(java.get_args()).arg(slower);
        let jvm = Running::ready(&mut pinned);
        warm.wait();
        let recording =
            Recording::start(jlume(), jvm.pid(), &["-F", "3989", "-o", folder.join(file).to_str().unwrap()]);
        let_run(jvm.pid(), seconds);
        recording.stop();
        jvm
    };
    std::thread::scope(|scope| runs.map(|run| scope.spawn(move || record(run))).map(|run| run.join().unwrap()));
}

#[test]
fn two_runs_of_a_program_do_not_differ_and_a_regression_of_five_percent_ranks_first() {
    let trial = || {
        let folder = tempfile::tempdir().unwrap();
        record(folder.path(), [("first.jfr", "0", 3.0), ("second.jfr", "0", 2.0), ("slower.jfr", "5", 3.0)]);
        let [same, slower] = ["second", "slower"].map(|other| json(folder.path(), &format!("first.jfr {other}.jfr")));
        let first = &slower["changes"][0];
        let is_found = first["method"] == "Orders.validate" && first["change"].as_f64().unwrap() > 2.0;
        if same["significant"] == 0 && is_found { Ok(()) } else { Err(format!("{same:#}\n{slower:#}")) }
    };
    // One comparison in a hundred is meant to be a false alarm, so two trials of three decide.
    match (trial(), trial()) {
        (Ok(()), Ok(())) => {}
        (Err(first), Err(second)) => panic!("{first}\n{second}"),
        _ => trial().unwrap_or_else(|third| panic!("{third}")),
    }
}

#[test]
fn the_table_puts_the_regression_first_whatever_the_lengths_and_the_lambdas_address() {
    let folder = inputs(BEFORE, AFTER);
    let text = run(&mut diff(folder.path(), "before after"));
    let first = text.lines().skip_while(|line| !line.ends_with("Method")).nth(1).unwrap();
    let words: Vec<_> = first.split_whitespace().collect();
    assert_eq!([words[0], words[2], words[3], words[5]], ["+8.2%", "10.0%", "18.2%", "a.Tax.rate"], "{text}");
    assert!(!text.contains("Lambda"), "{text}");
    assert_eq!(json(folder.path(), "before before")["significant"], 0);
}

#[test]
fn the_gate_fails_on_real_growth_above_its_limit_after_writing_everything() {
    let folder = inputs(BEFORE, AFTER);
    let message = failure(&mut diff(folder.path(), "before after --fail-above 5% -o out.html"), 1);
    assert!(message.contains("a.Tax.rate grew by 8.2%"), "{message}");
    assert!(folder.path().join("out.html").exists());
    assert_eq!(json(folder.path(), "before after --fail-above 9")["failed"], false);

    let few = inputs("m;a 6\nm;b 4\n", "m;a 4\nm;b 6\n");
    let output = diff(few.path(), "before after --fail-above 1").output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("record for longer"));
}

#[test]
fn collapsed_output_has_both_runs_on_one_scale() {
    let folder = inputs("m;a 100\nm;gone 100\n", "m;a 300\nm;new 100\n");
    assert_eq!(
        run(&mut diff(folder.path(), "before after -o - --by share")),
        "m;a 200 300\nm;gone 200 0\nm;new 0 100\n"
    );
    assert_eq!(run(&mut diff(folder.path(), "before after -o - --by run")), "m;a 100 300\nm;gone 100 0\nm;new 0 100\n");
}

#[test]
fn the_svg_names_real_changes_and_keeps_names_as_text() {
    let folder = inputs(&BEFORE.replace("rate", "<init>"), &AFTER.replace("rate", "<init>"));
    run(&mut diff(folder.path(), "before after -o out.svg"));
    let svg = fs::read_to_string(folder.path().join("out.svg")).unwrap();
    assert!(svg.contains("<title>a.Tax.&lt;init&gt; (+8.2%) (2,727 samples"), "{svg}");
    assert!(svg.contains("<title>a.Main.run (15,000 samples"));
}

#[test]
fn bytes_in_collapsed_text_are_not_taken_for_samples() {
    let profile = |heavy: usize| -> String {
        (0..30).map(|site| format!("m;site{site} {}\n", if site == heavy { 3 << 19 } else { 1 << 19 })).collect()
    };
    assert_eq!(json(inputs(&profile(1), &profile(2)).path(), "before after")["significant"], 0);
}

#[test]
fn what_cannot_be_compared_is_refused_with_the_reason() {
    let folder = inputs(BEFORE, AFTER);
    for (arguments, status, reason) in [
        ("before after -o out.jfr", 2, ".html, .svg, .collapsed"),
        ("before after --json -o -", 2, "standard output"),
        ("before after --fail-above=-1", 2, "percentage"),
        ("- -", 2, "standard input"),
        ("before missing", 1, "cannot read missing"),
        ("before after --by second", 1, "--by share"),
        ("before after --include nothing", 1, "no samples"),
    ] {
        let message = failure(&mut diff(folder.path(), arguments), status);
        assert!(message.contains(reason), "{arguments}: {message}");
    }
}
