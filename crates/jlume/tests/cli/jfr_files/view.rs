use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use jlume_testkit::{Jdk, corpus, jdk, run};

use super::{assert_same, counts, ours, recording, theirs};
use crate::jlume;

/// The views in which jlume means to differ. docs/jfr-files.md says how, and tests below check it.
const DIFFERENT: [&str; 7] = [
    "active-settings",
    "blocked-by-system-gc",
    "contention-by-address",
    "events-by-count",
    "events-by-name",
    "jdk-agents",
    "jvm-flags",
];

fn names_in(help: &str) -> Vec<String> {
    let groups = help.split("\n\n").filter_map(|paragraph| paragraph.split_once(" views:\n"));
    groups.flat_map(|(_, names)| names.split_whitespace()).map(String::from).collect()
}

fn names() -> Vec<String> {
    names_in(&run(jlume().args(["jfr", "view", "--help"])))
}

/// The cells of a table's rows, cut where its rule has gaps.
fn cells(rule: &str, rows: &[&str]) -> Vec<Vec<String>> {
    let cut = |row: &&str| {
        let mut chars = row.chars();
        rule.split(' ').map(|dashes| chars.by_ref().take(dashes.len() + 1).collect::<String>().trim().into()).collect()
    };
    rows.iter().map(cut).collect()
}

fn rows(table: &str) -> Vec<Vec<String>> {
    let lines: Vec<_> = table.lines().skip_while(|line| !line.starts_with('-')).collect();
    cells(lines[0], &lines[1..])
}

/// Checks that `all`, the JDK's output for every view, has this one. The JDK orders ties by chance.
fn assert_among(view: &str, all: &str, what: &str) {
    let lines: Vec<_> = view.lines().collect();
    let rule = lines.iter().position(|line| line.starts_with('-')).unwrap();
    let start = all.find(&lines[..=rule].join("\n")).unwrap_or_else(|| panic!("{what} has another head:{view}"));
    let theirs: Vec<_> = all[start..].lines().take(lines.len() + 1).collect();
    let (next, theirs) = (theirs.get(lines.len()).unwrap_or(&""), &theirs[..lines.len()]);
    assert!(next.is_empty() || next.starts_with("Can't find"), "{what} lacks the row {next}");
    if lines == theirs {
        return;
    }
    let mut tables = [&lines[..], theirs].map(|table| cells(lines[rule], &table[rule + 1..]));
    let is_sorted_by =
        |column: &usize| tables[0].iter().zip(&tables[1]).all(|(ours, theirs)| ours[*column] == theirs[*column]);
    let column =
        (0..tables[0][0].len()).rfind(is_sorted_by).unwrap_or_else(|| panic!("{what}:{view}\n{}", theirs.join("\n")));
    for table in &mut tables {
        // Of the rows that tie for the last place in a ranking, any may be shown.
        if let Some(last) = table.get(24).filter(|_| table.len() == 25).map(|row| row[column].clone()) {
            table.retain(|row| row[column] != last);
        }
        table.sort();
    }
    assert_eq!(tables[0], tables[1], "{what}");
}

/// Compares every view that has events and that the JDK can show. Returns their names.
fn compare_views(tool: &Jdk, file: &Path) -> Vec<String> {
    let all = theirs(tool, &["view", "all-views"], file);
    let mut compared = names();
    compared.retain(|name| {
        if DIFFERENT.contains(&name.as_str()) || all.contains(&format!("Missing event found for {name}\n")) {
            return false;
        }
        let (view, what) = (ours(&["view", name], file), format!("{name} of {}", file.display()));
        if view.starts_with("\nNo events found") {
            assert!(all.contains(&view), "{what} is empty");
            return false;
        }
        assert_among(&view, &all, &what);
        true
    });
    compared
}

#[test]
fn every_view_of_the_jdk_exists() {
    let Some(tool) = jdk(25) else { return };
    let theirs = names_in(&run(tool.tool("jfr").args(["help", "view"])));
    let ours = names();
    assert!(theirs.len() > 70);
    assert_eq!(theirs.iter().find(|name| !ours.contains(name)), None);
}

#[test]
fn views_equal_the_jdks() {
    let Some(tool) = jdk(25) else { return };
    let compared = compare_views(tool, &recording(tool));
    let wanted = "hot-methods cpu-time-hot-methods cpu-time-statistics allocation-by-class allocation-by-site \
                  allocation-by-thread contention-by-site contention-by-class contention-by-thread exception-by-type \
                  exception-by-site exception-by-message exception-count memory-leaks-by-class memory-leaks-by-site \
                  file-reads-by-path file-writes-by-path socket-reads-by-host socket-writes-by-host gc gc-pauses \
                  safepoints pinned-threads thread-cpu-load method-timing method-calls";
    assert_eq!(wanted.split(' ').find(|name| !compared.iter().any(|other| other == name)), None);
}

#[test]
fn views_of_public_recordings_equal_the_jdks() {
    let (Some(tool), Some(corpus)) = (jdk(25), corpus()) else { return };
    let (folder, contained) = (corpus.join("jfr"), tempfile::Builder::new().suffix(".jfr").tempfile().unwrap());
    let mut gunzip = Command::new("gzip");
    run(gunzip
        .arg("-dc")
        .arg(folder.join("grafana__object-allocation-sample.jfr.gz"))
        .stdout(contained.reopen().unwrap()));
    let files = [folder.join("jmc__jdk21.jfr"), folder.join("apquery__multi.jfr"), contained.path().into()];
    let compared: BTreeSet<_> = files.iter().flat_map(|file| compare_views(tool, file)).collect();
    assert_eq!(compared.iter().filter(|name| name.starts_with("container-")).count(), 5, "{compared:?}");
}

#[test]
fn event_types_and_flags_give_the_jdks_tables() {
    let Some(tool) = jdk(25) else { return };
    let file = recording(tool);
    let commands: [&[&str]; 6] = [
        &["view", "types"],
        &["view", "jdk.GCHeapSummary"],
        &["view", "--width", "250", "--truncate", "beginning", "Primitives"],
        &["view", "--width", "50", "--cell-height", "3", "GarbageCollection"],
        &["view", "--width", "44", "JVM-Information"],
        &["view", "--width", "7", "gc"],
    ];
    for args in commands {
        assert_same(ours(args, &file).split('\n'), theirs(tool, args, &file).split('\n'), &format!("{args:?}"));
    }
}

#[test]
fn views_that_differ_from_the_jdks_tell_the_truth() {
    let Some(jdk) = jdk(25) else { return };
    let file = recording(jdk);
    let view = |name| rows(&ours(&["view", "--width", "200", name], &file));
    let row = |name, first: &str| view(name).into_iter().find(|row| row[0] == first).unwrap();
    let stack: Vec<_> = view("blocked-by-system-gc").into_iter().map(|row| row[2].clone()).take(3).collect();
    assert_eq!(stack, ["java.lang.Runtime.gc()", "java.lang.System.gc()", "EveryEvent.work(Path)"]);
    assert_eq!(row("jvm-flags", "MaxMetaspaceSize")[1], "18,446,744,073,709,551,615");
    assert_eq!(row("events-by-name", "shop.Inherited")[1], "8");
    let by_count = view("events-by-count").into_iter().map(|row| row[1].replace(',', "").parse::<u64>().unwrap());
    assert_eq!(by_count.sum::<u64>(), counts(&ours(&["summary"], &file)).values().sum::<u64>());
    assert_eq!(row("active-settings", "File Read")[1..4], ["true", "0 ms", "true"]);
    let waiters = view("contention-by-address").into_iter().filter(|row| row[1] == "java.util.ArrayList");
    assert_eq!(waiters.map(|row| row[2].parse::<u64>().unwrap()).sum::<u64>(), 6);
    assert!(ours(&["view", "--verbose", "hot-methods"], &file).contains("Events: ExecutionSample, grouped by"));
}
