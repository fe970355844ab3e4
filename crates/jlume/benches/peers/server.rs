//! `jlume serve` with a host full of JVMs, and each of its routes as its input grows.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use jlume_model::{Profile, Sample, Timestamp};
use jlume_testkit::{Program, Running, Served, newest_jdk, till, wait_until};
use serde_json::{Value, json};

const JVMS: usize = 20;
const REQUESTS: usize = 200;
const PROGRAMS: [Program; 3] = [Program::SpringBoot, Program::Javac, Program::H2];
const BUSY_SECONDS: u64 = 20;
const CHUNK_SECONDS: u64 = 5;
const CHUNKS_IN_A_FILE: u64 = 120;

pub fn suite() {
    let seconds = crate::seconds(1800);
    let data = tempfile::tempdir().unwrap();
    let mut jvms: Vec<_> = (0..JVMS).map(|_| Running::ready(&mut till(1).0)).collect();
    let server = serve(data.path(), "");
    println!(
        "{JVMS} JVMs are profiled continuously at 19 Hz on {} CPUs. First each is a small one that is busy for a \
         hundredth of the time. Then three of them give way to \
         Spring Boot, javac and H2, which take all CPUs. Memory is what is resident, with the kernel's sample buffers, \
         read every second.\n\n| Load | Share of the machine's CPU | Memory in each sixth of the time, MiB | Most |\n\
         |---|--:|---|--:|",
        cpus()
    );
    watch(&server, "Small JVMs", seconds);
    let busy = PROGRAMS.map(|program| {
        jvms.pop();
        real(program)
    });
    watch(&server, "With real programs", BUSY_SECONDS);
    drop(busy);
    flood(&server, &jvms);
}

fn cpus() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

fn serve(data: &Path, config: &str) -> Served {
    Served::start(Command::new(env!("CARGO_BIN_EXE_jlume")), data, &format!("till-{}-*", std::process::id()), config)
}

/// A real program under a name that the server allows.
fn real(program: Program) -> Running {
    let name = format!("till-{}-{program:?}", std::process::id());
    Running::ready(program.command(newest_jdk(), &[], 600).arg0(name))
}

fn watch(server: &Served, load: &str, seconds: u64) {
    wait_until("all are sampled", || {
        std::thread::sleep(Duration::from_secs(5));
        server.metric("jlume_samplers") == JVMS as f64
    });
    let (cpu, start) = (server.metric("jlume_cpu_seconds_total"), Instant::now());
    let read = |_| {
        std::thread::sleep(Duration::from_secs(1));
        mebibytes(server.process.pid())
    };
    let memory: Vec<_> = (0..seconds).map(read).collect();
    let share = (server.metric("jlume_cpu_seconds_total") - cpu) / start.elapsed().as_secs_f64() / cpus() as f64;
    let mean = |part: &[f64]| format!("{:.0}", part.iter().sum::<f64>() / part.len() as f64);
    let means: Vec<_> = memory.chunks_exact((memory.len() / 6).max(1)).map(mean).collect();
    let most = memory.iter().copied().fold(0.0, f64::max);
    println!("| {load}, {seconds} s | {:.2}% | {} | {most:.0} MiB |", share * 100.0, means.join(", "));
}

/// The kernel leaves perf's rings out of a process's resident memory.
fn mebibytes(pid: u32) -> f64 {
    let (mut kibibytes, mut counted) = (0.0, "");
    for line in fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap().lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        if !words[0].ends_with(':') {
            counted = if line.ends_with("[perf_event]") { "Size:" } else { "Rss:" };
        } else if words[0] == counted {
            kibibytes += words[1].parse::<f64>().unwrap();
        }
    }
    kibibytes / 1024.0
}

fn flood(server: &Served, jvms: &[Running]) {
    println!("\n| {REQUESTS} requests at once | Answered | Refused with 429 | Failed |\n|---|--:|--:|--:|");
    let history = format!("history?service=till-{}-SpringBoot", std::process::id());
    for (what, path) in
        [("Profiles", "targets/PID/profile?seconds=2"), ("Thread dumps", "targets/PID/threads"), ("History", &history)]
    {
        let statuses: Vec<_> = std::thread::scope(|scope| {
            let ask = |jvm: &Running| {
                let path = format!("/v1/{}", path.replace("PID", &jvm.pid().to_string()));
                scope.spawn(move || server.get(&path).status)
            };
            let asked: Vec<_> = jvms.iter().cycle().take(REQUESTS).map(ask).collect();
            asked.into_iter().map(|thread| thread.join().unwrap_or(0)).collect()
        });
        let [answered, refused] = [200, 429].map(|status| statuses.iter().filter(|found| **found == status).count());
        println!("| {what} | {answered} | {refused} | {} |", REQUESTS - answered - refused);
    }
}

/// The inputs of one size.
struct Size {
    jvms: usize,
    threads: usize,
    hertz: u32,
    recordings: usize,
    services: usize,
    minutes: u64,
}

const SIZES: [Size; 3] = [
    Size { jvms: 1, threads: 10, hertz: 10, recordings: 9, services: 2, minutes: 6 },
    Size { jvms: 2, threads: 100, hertz: 100, recordings: 90, services: 20, minutes: 60 },
    Size { jvms: 20, threads: 1000, hertz: 1000, recordings: 900, services: 200, minutes: 600 },
];

pub fn routes() {
    let source = spring_profile();
    let columns = SIZES.map(|size| time_routes(&size, &source));
    println!(
        "The median of three requests, or one that takes over 2 s. History and recordings hold one busy core of Spring \
         Boot at 19 Hz, in chunks of {CHUNK_SECONDS} s that are drawn from {} samples.\n\n\
         | Route | Input | Small | Usual | Ten times that |\n|---|---|--:|--:|--:|",
        source.tables[0].samples.len()
    );
    for (row, (route, input, _)) in columns[0].iter().enumerate() {
        let times = columns.each_ref().map(|column| format!("{:.1} ms", column[row].2.as_secs_f64() * 1e3));
        println!("| `{route}` | {input} | {} |", times.join(" | "));
    }
}

fn spring_profile() -> Profile {
    let (data, spring) = (tempfile::tempdir().unwrap(), real(Program::SpringBoot));
    let path = format!("/v1/targets/{}/profile?seconds=10&hertz=1000&format=jfr", spring.pid());
    let answer = serve(data.path(), "continuous.enabled = false").get(&path);
    jlume_jfr::read_profile(&answer.body, &Default::default()).unwrap()
}

fn time_routes(size: &Size, source: &Profile) -> Vec<(String, &'static str, Duration)> {
    let data = tempfile::tempdir().unwrap();
    store(size, source, data.path());
    let mut jvms: Vec<_> = (0..size.jvms).map(|_| Running::ready(&mut till(1).0)).collect();
    jvms[0].send(&format!("threads {}", size.threads));
    jvms[0].expect("started");
    let (server, pid) = (serve(data.path(), "continuous = { enabled = false, max_size = '8GiB' }"), jvms[0].pid());
    let mut rows = Vec::new();
    // Each request has its own id. This returns the ids in the answers.
    let mut time = |route: &str, input, query: &str, ids: &[String]| {
        let (method, path) = route.split_once(' ').unwrap();
        let body = if route == "POST /v1/recordings" { json!({ "pid": pid }).to_string() } else { String::new() };
        let (mut times, mut answered) = (Vec::new(), Vec::new());
        for id in ids {
            let (path, start) = (path.replace("{pid}", &pid.to_string()).replace("{id}", id) + query, Instant::now());
            let answer = server.send(method, &path, &body);
            times.push(start.elapsed());
            assert!(answer.status < 300, "{route}: {}", String::from_utf8_lossy(&answer.body));
            let fields: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
            answered.extend(fields["id"].as_str().map(str::to_owned));
            if times[0] > Duration::from_secs(2) {
                break;
            }
        }
        times.sort();
        rows.push((route.to_owned(), input, times[times.len() / 2]));
        answered
    };
    let (stored, [all, half]) = (["0"; 3].map(str::to_owned), [size.minutes, size.minutes / 2]);
    let (jvms, threads, minutes) = ("1, 2, 20 JVMs", "10, 100, 1,000 threads", "6 min, 1 h, 10 h");
    let recordings = "9, 90, 900 recordings";
    for (route, input, query) in [
        ("GET /", "fixed", ""),
        ("GET /healthz", "fixed", ""),
        ("GET /openapi.json", "fixed", ""),
        ("GET /metrics", jvms, ""),
        ("GET /v1/targets", jvms, ""),
        ("GET /v1/targets/{pid}/threads", threads, ""),
        ("GET /v1/targets/{pid}/profile?seconds=1", "as many threads and Hz", &format!("&hertz={}", size.hertz)),
        ("GET /v1/services", "2, 20, 200 services, a day each", ""),
        ("GET /v1/history", minutes, &format!("?service=shop&from=-{}m", all + 5)),
        ("GET /v1/history?format=pprof", minutes, &format!("&service=shop&from=-{}m", all + 5)),
        ("GET /v1/history/diff", "the halves of those", &format!("?service=shop&from=-{half}m")),
        ("GET /v1/recordings/{id}", minutes, ""),
        ("GET /v1/recordings/{id}?format=html", minutes, ""),
        ("GET /v1/recordings", recordings, ""),
    ] {
        time(route, input, query, &stored);
    }
    let started = time("POST /v1/recordings", "as many recordings and threads", "", &stored);
    time("POST /v1/recordings/{id}/stop", "the same", "", &started);
    time("DELETE /v1/recordings/{id}", recordings, "", &started);
    rows
}

/// Fills a data folder. The service `shop` and the recording 0 have samples.
fn store(size: &Size, source: &Profile, data: &Path) {
    let create = |path: String| {
        let path = data.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::create(path).unwrap()
    };
    for id in 0..size.recordings {
        let description = json!({
            "id": id.to_string(), "pid": 1, "service": "shop", "event": "cpu", "state": "finished",
            "start": id, "end": id, "bytes": 0,
        });
        serde_json::to_writer(create(format!("recordings/{id}.json")), &description).unwrap();
    }
    for (service, file) in (1..size.services).flat_map(|service| (0..144).map(move |file| (service, file))) {
        create(format!("history/{service}/{file}-1-cpu.jfr"));
    }
    let (chunks, first) = (size.minutes * 60 / CHUNK_SECONDS, Timestamp::now().nanos() - size.minutes * 60_000_000_000);
    let time = |chunk| Timestamp::from_nanos(first).after(Duration::from_secs(chunk * CHUNK_SECONDS));
    let (mut recording, mut drawn) = (create("recordings/0.jfr".to_owned()), source.clone());
    let mut samples = source.tables[0].samples.iter().cycle().step_by(101);
    for start in (0..chunks).step_by(CHUNKS_IN_A_FILE as usize) {
        let (end, mut writer, mut bytes) = (chunks.min(start + CHUNKS_IN_A_FILE), jlume_jfr::Writer::new(), Vec::new());
        for chunk in start..end {
            let moments = (0..19 * CHUNK_SECONDS).map(|tick| time(chunk).after(Duration::from_secs(tick) / 19));
            drawn.tables[0].samples =
                moments.map(|time| Sample { time: Some(time), ..*samples.next().unwrap() }).collect();
            (drawn.provenance.start, drawn.provenance.end) = (Some(time(chunk)), Some(time(chunk + 1)));
            let mut piece = Profile::default();
            piece.merge(&drawn);
            writer.write_chunk(&piece, &mut bytes).unwrap();
        }
        let mut file = create(format!("history/shop/{}-1-cpu.jfr", time(start).nanos() / 1_000_000));
        file.write_all(&bytes).and_then(|()| recording.write_all(&bytes)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + Duration::from_nanos(time(end).nanos())).unwrap();
    }
}
