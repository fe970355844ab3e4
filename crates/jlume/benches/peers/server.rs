//! `jlume serve` with a host full of JVMs.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use jlume_model::Timestamp;
use jlume_testkit::{Running, Served, till, wait_until};

const JVMS: usize = 20;
const REQUESTS: usize = 200;
const CHUNKS_IN_AN_HOUR: u64 = 720;

pub fn suite() {
    let seconds = std::env::var("JLUME_BENCH_SECONDS").map_or(60, |text| text.parse().expect("a number of seconds"));
    let (data, cpus) = (tempfile::tempdir().unwrap(), std::thread::available_parallelism().unwrap().get());
    let jvms: Vec<_> = (0..JVMS).map(|_| Running::ready(till(5).0.env("OTEL_SERVICE_NAME", "till"))).collect();
    let allow = format!("till-{}-*", std::process::id());
    let server = Served::start(Command::new(env!("CARGO_BIN_EXE_jlume")), data.path(), &allow, "");
    wait_until("all are sampled", || server.metric("jlume_samplers") == JVMS as f64);
    std::thread::sleep(Duration::from_secs(10));
    let mebibytes = || server.metric("jlume_resident_memory_bytes") / f64::from(1 << 20);
    let (first, cpu, start) = (mebibytes(), server.metric("jlume_cpu_seconds_total"), Instant::now());
    std::thread::sleep(Duration::from_secs(seconds));
    let share = (server.metric("jlume_cpu_seconds_total") - cpu) / start.elapsed().as_secs_f64() / cpus as f64;
    let last = mebibytes();

    write_an_hour(&server, jvms[0].pid(), &data.path().join("history/hour"));
    let start = Instant::now();
    server.get("/v1/history?service=hour&from=-2h").expect(200);
    let hour = start.elapsed();

    let statuses: Vec<_> = std::thread::scope(|scope| {
        let ask = |index: usize| {
            let (server, path) = (&server, format!("/v1/targets/{}/profile?seconds=2", jvms[index % JVMS].pid()));
            scope.spawn(move || server.get(&path).status)
        };
        (0..REQUESTS).map(ask).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let [answered, refused] = [200, 429].map(|status| statuses.iter().filter(|found| **found == status).count());

    println!(
        "{JVMS} small JVMs, each busy for a twentieth of the time, are profiled continuously at 19 Hz for {seconds} s on \
         {cpus} CPUs; `JLUME_BENCH_SECONDS=1800` gives half an hour. The hour of history is 5 s of one of them at 99 \
         Hz, stored {CHUNKS_IN_AN_HOUR} times.\n\n| Figure | jlume | Aim |\n|---|---|---|"
    );
    println!("| Share of the machine's CPU | {:.2}% | 1% |", share * 100.0);
    println!("| Resident memory at the start and the end | {first:.0} and {last:.0} MiB | 125 MiB, flat |");
    println!("| An hour of history as a page | {hour:.2?} | 1 s |");
    println!(
        "| {REQUESTS} profiles at once | {answered} answered, {refused} refused, {} failed | none failed |",
        REQUESTS - answered - refused
    );
}

fn write_an_hour(server: &Served, pid: u32, folder: &Path) {
    let sample = server.get(&format!("/v1/targets/{pid}/profile?seconds=5&format=jfr")).body;
    let mut profile = jlume_jfr::read_profile(&sample, &Default::default()).unwrap();
    let earlier =
        |time: &mut Option<Timestamp>| *time = time.map(|time| Timestamp::from_nanos(time.nanos() - 5_000_000_000));
    let (mut writer, mut file) = (jlume_jfr::Writer::new(), Vec::new());
    for _ in 0..CHUNKS_IN_AN_HOUR {
        profile.tables.iter_mut().flat_map(|table| &mut table.samples).for_each(|sample| earlier(&mut sample.time));
        [&mut profile.provenance.start, &mut profile.provenance.end].into_iter().for_each(earlier);
        writer.write_chunk(&profile, &mut file).unwrap();
    }
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(format!("0-{pid}-cpu.jfr")), file).unwrap();
}
