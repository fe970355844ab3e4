use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use jlume_testkit::run;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{failure, jlume};

const COLLAPSED: &str = "main;load;parse 6\nmain;save 3\n[incomplete: cut];save 1\n";

/// Four samples of CPU time, ten seconds apart from 2026-03-01T12:00:00Z, and one of page faults.
fn perf_script() -> String {
    let sample = |second: u64, event, leaf| {
        format!("worker 7 {}.000000: 1000 {event}:\n\t1 {leaf} (/app)\n\t2 main (/app)\n\n", 1_772_366_400 + second)
    };
    let cpu = [(0, "a"), (10, "b"), (20, "c"), (30, "d")].map(|(second, leaf)| sample(second, "cpu-clock", leaf));
    cpu.concat() + &sample(5, "page-faults", "e")
}

/// A folder with `a.txt`, which is collapsed text, and `perf.txt`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.0.path().join("a.txt"), COLLAPSED).unwrap();
        fs::write(folder.0.path().join("perf.txt"), perf_script()).unwrap();
        folder
    }

    fn jlume(&self, arguments: &str) -> Command {
        let mut command = jlume();
        command.current_dir(&self.0).env("TZ", "CET-1").args(arguments.split(' '));
        command
    }

    fn shell(&self, script: &str) -> String {
        run(Command::new("bash").current_dir(&self.0).env("JLUME", jlume().get_program()).args(["-ec", script]))
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn leaves(&self, filters: &str) -> String {
        let text = run(&mut self.jlume(&format!("convert perf.txt -o - {filters}")));
        text.lines().map(|line| &line["main;".len()..][..1]).collect()
    }
}

#[test]
fn inputs_add_up_and_each_output_has_its_format() {
    let folder = Folder::new();
    run(&mut folder.jlume("convert a.txt a.txt -o b.folded -o b.SVG -o b.pb.gz"));
    let doubled = "[incomplete: cut];save 2\nmain;load;parse 12\nmain;save 6\n";
    assert_eq!(folder.text("b.folded"), doubled);
    assert!(folder.text("b.SVG").contains("parse (12 samples, 60.00%)"));
    assert_eq!(run(&mut folder.jlume("convert b.pb.gz -o -")), doubled);
}

#[test]
fn pipes_and_descriptors_work_on_both_sides() {
    let folder = Folder::new();
    let expected = run(&mut folder.jlume("convert a.txt -o -"));
    assert_eq!(
        folder.shell("gzip < a.txt | $JLUME convert - -o - --format pprof | $JLUME convert - -o /dev/stdout"),
        expected
    );
    assert_eq!(folder.shell("mkfifo f.folded; cat f.folded & $JLUME convert <(cat a.txt) -o f.folded; wait"), expected);
    folder.shell("echo kept > log; $JLUME convert - -o /dev/stdout < a.txt >> log");
    assert_eq!(folder.text("log"), format!("kept\n{expected}"));
}

#[test]
fn a_reader_that_leaves_does_not_cost_the_other_outputs() {
    let folder = Folder::new();
    let mut child =
        folder.jlume("convert - -o - -o b.folded").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(b"a 1\n").unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(folder.text("b.folded"), "a 1\n");
}

#[test]
fn outputs_are_checked_before_the_input_is_read() {
    let folder = Folder::new();
    assert!(failure(&mut folder.jlume("convert missing -o b.png"), 2).contains(".collapsed"));
    assert!(failure(&mut folder.jlume("convert missing -o no/b.svg"), 1).contains("there is no folder no"));
    assert!(failure(&mut folder.jlume("convert missing -o b.svg"), 1).contains("cannot read missing"));
    assert!(failure(&mut folder.jlume("convert a.txt"), 2).contains("--output"));
    assert!(failure(&mut folder.jlume("convert a.txt -o /dev/full"), 1).contains("No space left"));
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn an_existing_file_is_replaced_whole_or_not_at_all() {
    let folder = Folder::new();
    let (file, link) = (folder.0.path().join("old.svg"), folder.0.path().join("link.svg"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink("old.svg", &link).unwrap();
    failure(&mut folder.jlume("convert old.svg -o link.svg"), 1);
    folder.shell("trap '' XFSZ; ulimit -f 1; ! $JLUME convert a.txt -o link.svg");
    assert_eq!((folder.text("old.svg").as_str(), fs::read_dir(&folder.0).unwrap().count()), ("old", 4));
    run(&mut folder.jlume("convert a.txt -o link.svg"));
    assert!(link.is_symlink() && folder.text("old.svg").contains("<svg"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn one_event_is_written_and_the_others_are_named() {
    let folder = Folder::new();
    assert!(failure(&mut folder.jlume("convert perf.txt -o -"), 0).contains("choose another with -e: page-faults"));
    assert_eq!(folder.leaves("-e cpu-clock"), "abcd");
    assert_eq!(run(&mut folder.jlume("convert perf.txt -e page-faults -o -")), "main;e 1000\n");
    assert_eq!(
        run(&mut folder.jlume("convert perf.txt -e page-faults --weight samples --threads -o -")),
        "[worker];main;e 1\n"
    );
    assert!(failure(&mut folder.jlume("convert perf.txt -e alloc -o -"), 1).contains("cpu, page-faults"));
    assert!(failure(&mut folder.jlume("convert perf.txt a.txt -e page-faults -o -"), 1).contains("cannot be added"));
}

#[test]
fn filters_choose_samples() {
    let folder = Folder::new();
    for (filters, leaves) in [
        ("--from 10s --to 30", "bc"),
        ("--from -15s", "cd"),
        ("--from 13:00:05 --to 2026-03-01T12:00:25Z", "bc"),
        ("--from 9:30 --to 2026-03-01T13:00:15", "ab"),
        ("--include ^[ab]$ --include ^d --exclude ^a$", "bd"),
        ("--exclude worker", ""),
        ("--include ^e$", ""),
    ] {
        assert_eq!(folder.leaves(filters), leaves, "{filters}");
    }
    assert!(failure(&mut folder.jlume("convert perf.txt --from 1m -o -"), 1).contains("outside the recording"));
    assert!(failure(&mut folder.jlume("convert perf.txt --from 9 --to 3 -o -"), 2).contains("earlier"));
    assert!(failure(&mut folder.jlume("convert a.txt --from 1s -o -"), 1).contains("time of every sample"));
    failure(&mut folder.jlume("convert a.txt --include ( -o -"), 2);
}

#[test]
fn report_lists_the_hottest_methods() {
    let folder = Folder::new();
    let text = run(&mut folder.jlume("report a.txt"));
    assert!(text.contains(" 60.0%   60.0%        6  parse\n 40.0%   40.0%        4  save\n"), "{text}");
    assert!(text.contains("10 samples; incomplete: 1 cut\n"), "{text}");
    let report: Value = serde_json::from_str(&run(&mut folder.jlume("report a.txt --json"))).unwrap();
    assert!(report["findings"].is_array());
    assert_eq!(
        report["hot_methods"][0],
        json!({"name": "parse", "self": 6, "total": 6, "self_share": 0.6, "total_share": 0.6})
    );
    assert!(!folder.shell(r"printf 'a long enough name\033[2J 1\n' | $JLUME report -").contains('\x1b'));
}

#[test]
fn report_lists_waits_and_native_memory_by_who_asked() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let stacks = "shop.Zip.pack;java.util.zip.Deflater.init;deflateInit;malloc 5\n\
        org.apache.Log.flush;java.io.File.write;malloc 3\nstart_thread;Arena::grow;os::malloc;malloc 2\n";
    std::io::Write::write_all(&mut file, stacks.as_bytes()).unwrap();
    let sites = |event| {
        let text = run(jlume().arg("report").arg(file.path()).args(["-e", event]));
        let rows = text.lines().skip_while(|line| !line.starts_with(" Share")).skip(1).take(3);
        rows.map(|row| row.rsplit(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(sites("malloc"), ["shop.Zip.pack", "org.apache.Log.flush", "Arena::grow"]);
    assert_eq!(sites("wall")[..2], ["shop.Zip.pack", "org.apache.Log.flush"]);
}
