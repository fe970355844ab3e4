//! A long recording of everything, of a service that never settles.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use jlume::model::{Quality, Weight};
use jlume_linux::Process;
use jlume_testkit::{Running, newest_jdk};

const EVENTS: &str = "all,malloc,page-faults,context-switches";
const TABLES: [&str; 7] = ["cpu", "wall", "alloc", "lock", "malloc", "page-faults", "context-switches"];
const LEAST_WHOLE: f64 = 99.8;
/// How much more the peak of the last third may be than that of the second.
const MOST_GROWTH: f64 = 1.1;

pub fn suite() {
    let seconds = crate::seconds(1800);
    println!(
        "workloads/Soak.java starts a thread for each request and loads five classes a second, with a code cache of \
         8 MiB, on JDK {}. `jlume record -F 1000 -e {EVENTS}` writes a recording of it for {seconds} s, under both \
         collectors at once.\n",
        newest_jdk().version
    );
    let runs = std::thread::scope(|scope| {
        ["G1GC", "ZGC"].map(|collector| scope.spawn(move || soak(collector, seconds))).map(|run| run.join())
    });
    println!(
        "| Collector | Requests | Peak memory in each sixth, MiB | File | Whole stacks | Lost |\n|---|--:|---|--:|---|--:|"
    );
    let runs = runs.map(|run| run.expect("the service and jlume ran to the end"));
    runs.iter().for_each(|run| println!("{}", run.row));
    let faults: Vec<_> = runs.iter().flat_map(|run| &run.faults).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

struct Run {
    row: String,
    faults: Vec<String>,
}

fn soak(collector: &str, seconds: u64) -> Run {
    let flags = [&format!("-XX:+Use{collector}"), "-Xmx256m", "-XX:ReservedCodeCacheSize=8m"];
    let mut service = Running::ready(&mut newest_jdk().workload("Soak", &flags));
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    let [file, log] = ["soak.jfr", "log"].map(|name| folder.path().join(name));
    let mut record = Command::new(env!("CARGO_BIN_EXE_jlume"));
    record.args(["record", &service.pid().to_string(), "-F", "1000", "-e", EVENTS, "-d", &format!("{seconds}s"), "-o"]);
    let mut jlume = Running::start(record.arg(&file).stderr(File::create(&log).unwrap()));
    let process = Process::open(jlume.pid()).unwrap();
    let mut served = 0;
    let peaks = [(); 6].map(|()| {
        let read = |_| {
            std::thread::sleep(Duration::from_secs(1));
            process.status().ok().and_then(|status| status.vmrss).expect("jlume runs") / 1024
        };
        let peak = (1..seconds / 6).map(read).max().expect("a sixth is some seconds");
        service.send("");
        let before = std::mem::replace(&mut served, service.expect("served").parse().unwrap());
        assert!(served > before, "the service has stopped answering");
        peak
    });
    assert!(jlume.wait().success(), "{}", fs::read_to_string(&log).unwrap());
    assert!(service.wait().success());

    let mut faults = Vec::new();
    if peaks[4].max(peaks[5]) as f64 > MOST_GROWTH * peaks[2].max(peaks[3]) as f64 {
        faults.push(format!("{collector}: memory grows"));
    }
    let bytes = fs::read(&file).unwrap();
    let profile = jlume::read(&bytes, &Default::default()).unwrap();
    let quality = |event| Quality::new(&profile.symbols, profile.table(event).unwrap_or_else(|| panic!("no {event}")));
    let qualities = TABLES.map(quality);
    let percent = |qualities: &[Quality]| {
        let sum = |part: fn(&Quality) -> u64| qualities.iter().map(part).sum::<u64>() as f64;
        100.0 * sum(Quality::whole) / sum(|quality| quality.samples).max(1.0)
    };
    // Idle threads' samples are so many that they would hide a fault in those of CPU time, so these must pass by
    // themselves too, but for the ones that the probes of `malloc` break.
    let mut cpu = qualities[0].clone();
    cpu.incomplete.retain(|(reason, _)| !reason.contains("uprobe"));
    if percent(&qualities).min(percent(&[cpu])) < LEAST_WHOLE {
        faults.push(format!("{collector}: too few whole stacks: {qualities:?}"));
    }
    let each = TABLES.iter().zip(qualities.chunks(1)).map(|(event, it)| format!("{event} {:.2}%", percent(it)));
    let whole = format!("{:.2}%: {}", percent(&qualities), Vec::from_iter(each).join(", "));
    let taken: u64 = profile.tables.iter().map(|table| table.total(Weight::Samples)).sum();
    let lost: u64 = profile.provenance.losses.iter().map(|loss| loss.samples).sum();
    let peaks = peaks.map(|peak| peak.to_string()).join(", ");
    let megabytes = bytes.len() / 1_000_000;
    Run { row: format!("| {collector} | {served} | {peaks} | {megabytes} MB | {whole} | {lost} of {taken} |"), faults }
}
