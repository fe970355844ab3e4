use std::fs;
use std::path::Path;

use jlume_jfr::Recording;
use jlume_testkit::{as_root, in_pid_namespace, jdk, jdks, newest_jdk, run};

use super::{assert_same, counts, json_events, ours, recording, theirs, tool};
use crate::{failure, jlume};

/// The types whose events go, or lose some values.
const SECRET_TYPES: &str = "Initial*,SystemProcess,JVMInformation,StringFlag*,ProcessStart,*Agent,SecurityProperty*";

fn has(file: &Path, text: &str) -> bool {
    fs::read(file).unwrap().windows(text.len()).any(|window| window == text.as_bytes())
}

fn scrub(args: &[&str], input: &Path, output: &Path) -> String {
    run(jlume().args(["jfr", "scrub"]).args(args).arg(input).arg(output))
}

#[test]
fn no_byte_of_a_secret_is_left_and_the_jdk_opens_the_file() {
    // The JVM lists every process that it can see, so it gets a PID namespace of its own.
    if !as_root() {
        return;
    }
    for jdk in jdks() {
        let folder = tempfile::tempdir().unwrap();
        let [raw, clean] = ["app.jfr", "app-scrubbed.jfr"].map(|name| folder.path().join(name));
        let agent = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,onuncaught=y,launch=hunter2-agent";
        let java = jdk.workload("Secretive", &["-Ddb.password=hunter2-property", "-XX:OnError=hunter2-flag", agent]);
        let mut alone = in_pid_namespace();
        alone.args(["unshare", "--net", "env", "-i", "PATH=/usr/bin:/bin", "KEY=hunter2-variable"]);
        run(alone.arg(java.get_program()).args(java.get_args()).arg(&raw).arg("hunter2-argument"));
        for kind in ["property", "flag", "agent", "variable", "argument", "child"] {
            assert!(has(&raw, &format!("hunter2-{kind}")), "JDK {} does not record the {kind}", jdk.version);
        }

        let report = run(jlume().args(["jfr", "scrub"]).arg(&raw));
        assert!(report.contains(clean.to_str().unwrap()) && report.contains("\njdk.SystemProcess "), "{report}");
        assert!(!has(&clean, "hunter2"), "JDK {}", jdk.version);
        let text = run(jdk.tool("jfr").arg("print").arg(&clean));
        assert!(text.contains("javaArguments = \"Secretive\"") && text.contains("jvmArguments = N/A"));
        assert!(text.contains("note = \"long enough to be kept in the string pool\""), "JDK {}", jdk.version);

        scrub(&["--keep-secrets"], &raw, &clean);
        assert_eq!(ours(&["print"], &clean), ours(&["print"], &raw));
    }
}

#[test]
fn everything_else_stays_as_it_was() {
    let Some(tool) = jdk(25) else { return };
    let (file, folder) = (recording(tool), tempfile::tempdir().unwrap());
    let clean = folder.path().join("clean.jfr");
    scrub(&[], &file, &clean);
    let secret: jlume_jfr::Patterns = SECRET_TYPES.parse().unwrap();
    let texts = [ours(&["print", "--json"], &file), theirs(tool, &["print", "--json"], &clean)];
    let [before, after] = texts.each_ref().map(|text| {
        let events = text.split("\n      \"type\": \"").skip(1);
        events.filter(|event| !secret.matches(event.split('"').next().unwrap().trim_start_matches("jdk.")))
    });
    assert_same(after, before, "the events that stay");
}

#[test]
fn filters_keep_what_the_jdks_keep() {
    let Some(jdk) = jdk(25) else { return };
    let (file, folder) = (recording(jdk), tempfile::tempdir().unwrap());
    let output = folder.path().join("out.jfr");
    let cases: [&[&str]; 3] = [
        &["--include-events", "shop.*,jdk.Java*", "--exclude-events", "Units", "--exclude-threads", "waiter-*"],
        &["--include-categories", "JVM,Shop Floor", "--exclude-categories", "GC", "--include-threads", "main"],
        &["--exclude-events", "Nothing", "--exclude-events", "Primitives,Inherited"],
    ];
    for filters in cases {
        let their_report = run(tool(jdk).arg("scrub").args(filters).arg(&file).arg(&output));
        let expected = counts(&ours(&["summary"], &output));
        let report = scrub(&[filters, &["--keep-secrets"]].concat(), &file, &output);
        assert_same(report.lines(), their_report.lines().filter(|line| !line.starts_with("Warning")), "the report");
        assert_eq!(counts(&theirs(jdk, &["summary"], &output)), expected);
    }
    let pooled = "long enough to be kept in the string pool";
    assert!(has(&file, pooled) && !has(&output, pooled));
}

#[test]
fn a_filter_that_matches_no_type_is_a_warning() {
    let mut scrub = jlume();
    let output = scrub.args(["jfr", "scrub", "--exclude-events", "Passwrd"]).arg(recording(newest_jdk())).arg("-");
    let output = output.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("no event type matches the filter Passwrd"));
    assert!(output.status.success() && Recording::open(&output.stdout).unwrap().damage().is_empty());
}

#[test]
fn a_cut_file_becomes_one_that_the_jdk_opens() {
    let jdk = newest_jdk();
    let (bytes, folder) = (fs::read(recording(jdk)).unwrap(), tempfile::tempdir().unwrap());
    let [cut, clean] = ["cut.jfr", "clean.jfr"].map(|name| folder.path().join(name));
    fs::write(&cut, &bytes[..bytes.len() - 3000]).unwrap();
    scrub(&[], &cut, &clean);
    let printed = json_events(&theirs(jdk, &["print", "--json", "--events", "Units"], &clean));
    assert_eq!(printed.len() as u64, counts(&ours(&["summary"], &cut))["shop.Units"]);
}

#[test]
fn a_failure_leaves_the_input_and_the_output_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.jfr", "out.jfr"].map(|name| folder.path().join(name));
    fs::write(&input, "not a recording").unwrap();
    fs::write(&output, "precious").unwrap();
    assert!(failure(jlume().args(["jfr", "scrub"]).arg(&input).arg(&output), 1).contains("not a Flight Recorder"));
    assert!(failure(jlume().args(["jfr", "scrub"]).arg(&output).arg(&output), 2).contains("the input itself"));
    assert_eq!(fs::read_to_string(&output).unwrap(), "precious");
}
