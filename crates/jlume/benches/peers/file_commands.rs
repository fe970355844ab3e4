//! Every command and library entry that reads or writes files, as its input grows.

use std::fs;
use std::io::sink;
use std::path::{Path, PathBuf};
use std::process::Command;

use jlume::analysis::{Diff, Ownership, findings};
use jlume::formats::{Format, WriteOptions, write};
use jlume::model::Profile;
use jlume_testkit::{Program, cached, cargo_programs, converter_jar, newest_jdk, run};

use crate::growth::{Table, jlume, silently, time, with};

/// The seconds for which H2 runs, and the bytes between its allocation events.
const RUNS: [(u32, &str); 3] = [(1, "1m"), (4, "8k"), (25, "8k")];

/// A job of jlume's, its input, and the peer's job. In `FILE` and `OUT` the names are filled in.
const JOBS: &[(&str, &str, &str)] = &[
    ("convert FILE -e alloc -o OUT.html", "jdk.jfr", "converter --alloc --total FILE OUT.html"),
    ("convert FILE -e alloc -o OUT.collapsed", "jdk.jfr", "converter --alloc --total FILE OUT.collapsed"),
    ("convert FILE -e alloc -o OUT.pb.gz", "jdk.jfr", "converter --alloc --total FILE OUT.pb.gz"),
    ("convert FILE -e alloc -o OUT.svg", "jdk.jfr", ""),
    ("convert FILE -o OUT.otlp", "jdk.jfr", ""),
    ("convert FILE -o OUT.jfr", "jdk.jfr", ""),
    ("convert FILE --include h2.*Select --exclude Update -o OUT.html", "jdk.jfr", ""),
    ("convert FILE -o OUT.html", "jlume.jfr", ""),
    ("convert FILE -o OUT.html", "h2.pb.gz", ""),
    ("convert FILE -o OUT.svg", "h2.collapsed", "inferno-flamegraph FILE"),
    ("convert FILE -o OUT.collapsed", "perf.txt", "inferno-collapse-perf FILE"),
    ("report FILE", "perf.data", "perf report --stdio --no-children -g none -i FILE"),
    ("report FILE", "jdk.jfr", ""),
    ("diff FILE FILE -e alloc -o OUT.html", "jdk.jfr", ""),
    ("jfr summary FILE", "jdk.jfr", "jfr summary FILE"),
    ("jfr metadata FILE", "jdk.jfr", "jfr metadata FILE"),
    ("jfr view allocation-by-site FILE", "jdk.jfr", "jfr view allocation-by-site FILE"),
    ("jfr print --events ExecutionSample FILE", "jdk.jfr", "jfr print --events ExecutionSample FILE"),
    ("jfr scrub FILE OUT.jfr", "jdk.jfr", "jfr scrub FILE OUT.jfr"),
];

pub fn suite() {
    let folders = RUNS.map(record);
    let megabytes = |name: &str| folders.each_ref().map(|it| it.join(name).metadata().unwrap().len() as f64 / 1e6);
    println!(
        "The JDK and perf record H2 for 1, 4 and 25 s, and jlume converts that to the other inputs. The fastest of \
         three runs, or one if it takes a second. Growth is the time for a byte of the large input, or for a sample \
         of a profile, over that for the usual one.\n"
    );
    for name in ["jdk.jfr", "jlume.jfr", "h2.pb.gz", "h2.collapsed", "perf.data", "perf.txt"] {
        println!("- {name}: {:.2?} MB", megabytes(name));
    }
    println!();
    let (mut table, out) = (Table::new(), tempfile::tempdir_in("/var/tmp").unwrap());
    for (job, input, peers_job) in JOBS {
        let times = |command: fn(&str) -> Command, words: &str| {
            folders.each_ref().map(|folder| {
                let words = words.replace("FILE", folder.join(input).to_str().unwrap());
                time(|| silently(command(&words).current_dir(&out)))
            })
        };
        let ours = times(jlume, job);
        let theirs = peers_job.split_once(' ').map(|(name, _)| (name, times(peer, peers_job)));
        table.row(&job.replace("FILE", input).replace("OUT", "a"), megabytes(input), ours, theirs);
    }
    library(&mut table, &folders.each_ref().map(|it| fs::read(it.join("jdk.jfr")).unwrap()));
    table.check();
}

fn peer(words: &str) -> Command {
    let (name, arguments) = words.split_once(' ').unwrap();
    let command = match name {
        "converter" => with(newest_jdk().tool("java"), &format!("-jar {}", converter_jar().display())),
        "jfr" => newest_jdk().tool(name),
        "perf" => Command::new(name),
        _ => Command::new(cargo_programs("inferno@0.12.8").join(name)),
    };
    with(command, arguments)
}

fn library(table: &mut Table, files: &[Vec<u8>; 3]) {
    let sizes = files.each_ref().map(|bytes| bytes.len() as f64);
    let read = |bytes: &Vec<u8>| jlume::read(bytes, &Default::default()).unwrap();
    let stream = |bytes: &Vec<u8>| jlume::read_stream(&mut &bytes[..], &Default::default()).unwrap();
    table.row("jlume::read", sizes, files.each_ref().map(|bytes| time(|| read(bytes))), None);
    table.row("jlume::read_stream", sizes, files.each_ref().map(|bytes| time(|| stream(bytes))), None);
    let profiles = files.each_ref().map(read);
    let sizes = profiles.each_ref().map(|it| it.tables.iter().map(|table| table.samples.len() as f64).sum());
    let mut row = |job: &str, run: &dyn Fn(&Profile)| {
        table.row(job, sizes, profiles.each_ref().map(|profile| time(|| run(profile))), None);
    };
    row("Profile::merge", &|profile| Profile::default().merge(profile));
    row("analysis::findings", &|profile| drop(findings(profile, &Ownership::infer(profile, &[]))));
    row("analysis::Diff::new", &|profile| {
        let side = (profile, profile.table("alloc").unwrap());
        Diff::new(side, side, None, &[]).unwrap();
    });
    for format in Format::ALL {
        let options =
            WriteOptions { event: (!format.keeps_all_events()).then(|| "alloc".into()), ..Default::default() };
        row(&format!("formats::write, {}", format.name()), &|it| write(it, format, &options, &mut sink()).unwrap());
    }
}

fn record((seconds, tlab): (u32, &str)) -> PathBuf {
    cached(&format!("h2-files-{seconds}-{tlab}"), |folder: &Path| {
        let recording = "-XX:StartFlightRecording:filename=jdk.jfr,settings=profile,maxsize=0,gc=all,\
                         jdk.ObjectAllocationInNewTLAB#enabled=true";
        let tlab = format!("-XX:TLABSize={tlab}");
        let flags = [recording, &tlab, "-XX:-ResizeTLAB", "-XX:+PreserveFramePointer"];
        let java = Program::H2.command(newest_jdk(), &flags, seconds);
        let mut perf = with(Command::new("perf"), "record -q -N -g -e cpu-clock -F 999 -o perf.data --");
        run(perf.current_dir(folder).arg(java.get_program()).args(java.get_args()));
        fs::write(folder.join("perf.txt"), run(Command::new("perf").arg("script").current_dir(folder))).unwrap();
        run(jlume("convert jdk.jfr -o jlume.jfr").current_dir(folder));
        run(jlume("convert jdk.jfr -e alloc --lines -o h2.pb.gz -o h2.collapsed").current_dir(folder));
    })
}
