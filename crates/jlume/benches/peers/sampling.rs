//! What sampling a JVM costs, and how good the stacks are.

#[path = "../../tests/cli/copies.rs"]
mod copies;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use jlume_linux::perf::{Attributes, EventCode, EventSet, Place, Request, Rings, Subject};
use jlume_linux::{Process, host};
use jlume_testkit::{ASYNC_PROFILER, Jdk, Program, Running, Stacks, async_profiler, jdk, newest_jdk, run};
use nix::sys::signal::Signal;

const PRECISE: [&str; 2] = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"];

/// A `jlume record` that has started to sample.
pub struct Recorder {
    child: Child,
    process: Process,
    start_up: Duration,
}

impl Recorder {
    pub fn start(pid: u32, arguments: &[&str]) -> Self {
        let start = Instant::now();
        let mut command = Command::new(env!("CARGO_BIN_EXE_jlume"));
        command.args(["record", &pid.to_string()]).args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("jlume starts");
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().expect("it is piped")).read_line(&mut line).expect("it can be read");
        assert!(line.starts_with("Sampling"), "{line}");
        Self { process: Process::open(child.id()).expect("it runs"), child, start_up: start.elapsed() }
    }

    /// The share of a core that it uses over the next `seconds`.
    pub fn load(&self, seconds: f64) -> f64 {
        load(&self.process, seconds)
    }

    pub fn peak_mib(&self) -> f64 {
        self.process.status().expect("it runs").vmhwm.expect("Linux reports the peak") as f64 / 1024.0
    }

    pub fn stop(self) -> Stacks {
        self.process.signal(Signal::SIGINT).expect("it runs");
        Stacks::parse(&String::from_utf8_lossy(&self.child.wait_with_output().expect("it ends").stdout))
    }
}

pub fn load(process: &Process, seconds: f64) -> f64 {
    let (start, before) = (Instant::now(), process.cpu_time().expect("it runs"));
    sleep(Duration::from_secs_f64(seconds));
    (process.cpu_time().expect("it runs") - before).div_duration_f64(start.elapsed())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn pause() {
    const HERTZ: f64 = 4000.0;
    let jdk = newest_jdk();
    println!(
        "workloads/Pause.java spins 150 compiled frames deep on JDK {}, and times the gaps in its own clock readings. Both \
         profilers sample it at 4 kHz. Medians of three runs of 3 s, taken in turn.\n",
        jdk.version
    );
    let start = |flags: &[&str]| Running::start(jdk.workload("Pause", flags).args(["150", "1.5", "3"]));
    let pause = |mut program: Running| -> f64 {
        let line = program.expect("pauses_per_s=");
        let value = line.split(' ').find_map(|field| field.strip_prefix("median_us="));
        value.and_then(|value| value.parse().ok()).expect("Pause prints its median")
    };
    let (mut theirs, mut ours, mut own, mut traced) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..3 {
        theirs.push(pause(start(&[&async_profiler("start,event=cpu,interval=250us,collapsed,file=/dev/null")])));
        let program = start(&[]);
        sleep(Duration::from_millis(500));
        let recorder = Recorder::start(program.pid(), &["-F", "4000", "-o", "-"]);
        sleep(Duration::from_millis(1200));
        own.push(recorder.load(2.5) * 1e6 / HERTZ);
        ours.push(pause(program));
        assert!(recorder.stop().percent(&["Pause.descend"; 151].join(";")) > 90.0);
        let program = start(&[]);
        sleep(Duration::from_millis(500));
        let recorder = Recorder::start(program.pid(), &["-F", "4000", "--sampler", "ptrace", "-o", "-"]);
        traced.push(pause(program));
        recorder.stop();
    }
    let (theirs, ours, own, traced) = (median(theirs), median(ours), median(own), median(traced));
    println!("| For each sample | jlume | async-profiler {ASYNC_PROFILER} | Ratio |\n|---|--:|--:|--:|");
    println!("| Pause of the thread | {ours:.1} µs | {theirs:.1} µs | {:.2} |", ours / theirs);
    println!(
        "| The same with `--sampler ptrace`, at up to 2 kHz | {traced:.1} µs | {theirs:.1} µs | {:.2} |",
        traced / theirs
    );
    println!(
        "| Pause plus the profiler's own CPU | {:.1} µs | {theirs:.1} µs | {:.2} |",
        ours + own,
        (ours + own) / theirs
    );
}

pub fn cost() {
    let jdk = newest_jdk();
    println!(
        "`jlume record` at 99 Hz with its default outputs, on JDK {}. Start-up is the time until it samples. CPU is its \
         share of one core over 10 s, from 3 s after that, for each core that the target keeps busy.\n",
        jdk.version
    );
    println!("| Target | Start-up | CPU | Peak memory |\n|---|--:|--:|--:|");
    let scenes = |scenes: &[&str]| {
        let mut program = Running::ready(&mut jdk.workload("Scenes", &[]));
        for scene in scenes {
            program.send(scene);
            program.expect("started");
        }
        program
    };
    let real = |program: Program| Running::ready(&mut program.command(jdk, &[], 600));
    let targets: [(&str, u64, &dyn Fn() -> Running); 5] = [
        ("One thread, 150 frames deep", 1, &|| scenes(&["deep 150"])),
        ("The same among 2,000 idle threads", 1, &|| scenes(&["idle 2000", "deep 150"])),
        ("H2 after 15 s", 15, &|| real(Program::H2)),
        ("javac after 15 s, still compiling", 15, &|| real(Program::Javac)),
        ("javac from its start, with --low-memory", 0, &|| real(Program::Javac)),
    ];
    let folder = tempfile::tempdir().expect("a folder can be made");
    let outputs = ["a.jfr", "a.html"].map(|name| folder.path().join(name).display().to_string());
    for (name, warm_up, start) in targets {
        let program = start();
        sleep(Duration::from_secs(warm_up));
        let rest = if name.contains("--low-memory") { &["--low-memory"][..] } else { &["-o", &outputs[1]] };
        let recorder = Recorder::start(program.pid(), &[&["-o", &outputs[0]], rest].concat());
        sleep(Duration::from_secs(3));
        let target = Process::open(program.pid()).expect("it runs");
        let (cpu, busy) = std::thread::scope(|scope| {
            let busy = scope.spawn(|| load(&target, 10.0));
            (recorder.load(10.0), busy.join().expect("it does not panic"))
        });
        let (start_up, peak) = (recorder.start_up.as_millis(), recorder.peak_mib());
        println!("| {name} | {start_up} ms | {:.2}% | {peak:.0} MiB |", 100.0 * cpu / busy);
        recorder.stop();
    }
    many_cpus(scenes(&["idle 2000"]).pid());
}

/// Opens as many events as 2,000 threads need on 64 CPUs, by naming this machine's CPUs again and again.
fn many_cpus(pid: u32) {
    let rings = Rings::new(&host::cpus().expect("Linux lists its CPUs"), 1 << 19).expect("rings can be mapped");
    let outputs: Vec<_> = rings.outputs().collect();
    let attributes = Attributes::new(EventCode::CPU_CLOCK).sampling(10_000_000).inherited().user_only();
    let threads = Process::open(pid).and_then(|process| process.threads()).expect("it runs");
    let on_64_cpus = |&tid: &u32| {
        let place = move |cpu| Place { subject: Subject::Thread(tid), cpu: Some(cpu) };
        outputs.iter().cycle().take(64).map(move |&(cpu, ring)| Request {
            attributes,
            place: place(cpu),
            ring: Some(ring),
        })
    };
    let (requests, start): (Vec<_>, _) = (threads.iter().flat_map(on_64_cpus).collect(), Instant::now());
    let mut events = EventSet::new(outputs.iter().map(|output| output.1));
    let opened = events.open(&requests).expect("events can be opened").iter().flatten().count();
    let opening = start.elapsed();
    drop(events);
    println!(
        "\nOpening the {opened} events that those threads would need on 64 CPUs takes {opening:.1?}, during which the \
         running threads are already sampled, and closing them {:.1?}.",
        start.elapsed() - opening
    );
}

const PROGRAMS: [(Program, u32); 3] = [(Program::Javac, 17), (Program::H2, 21), (Program::SpringBoot, 25)];

/// The percentage of the Java samples whose stacks are broken.
fn broken(stacks: &Stacks, is_whole: impl Fn(&str) -> bool) -> String {
    let java = stacks.filter(|stack| stack.starts_with("[main") || stack.starts_with("[http-nio"));
    let broken = java.filter(|stack| !is_whole(stack.split_once("];").map_or("", |(_, frames)| frames)));
    if std::env::var_os("JLUME_SHOW_BROKEN").is_some() {
        eprintln!("{broken}");
    }
    format!("{:.2}% of {}", 100.0 * broken.total() as f64 / java.total() as f64, java.total())
}

/// Loads async-profiler into a running JVM, with these options.
pub fn tell_peer(jdk: &Jdk, pid: u32, options: &str) {
    let option = async_profiler(options);
    let (library, options) = option.trim_start_matches("-agentpath:").split_once('=').expect("it has options");
    run(jdk.tool("jcmd").args([&pid.to_string(), "JVMTI.agent_load", library, &format!("\"{options}\"")]));
}

/// Samples with async-profiler, which is loaded into the running JVM.
fn peer_sample(jdk: &Jdk, pid: u32, seconds: u64) -> Stacks {
    let file = tempfile::NamedTempFile::new().expect("a file can be made");
    let command = |options: &str| tell_peer(jdk, pid, options);
    command("start,event=cpu,interval=1ms,threads");
    sleep(Duration::from_secs(seconds));
    command(&format!("stop,collapsed,threads,file={}", file.path().display()));
    Stacks::parse(&std::fs::read_to_string(file.path()).expect("async-profiler writes the file"))
}

pub fn whole_stacks() {
    println!(
        "The share of broken stacks among the samples of the application's threads, at 1 kHz for 6 s. A stack of \
         async-profiler's is broken if it does not start at the thread's first Java method or its native start. Cold \
         is from the program's first line, in a JVM for each profiler. Warm is after 20 s, on one JVM in turn.\n"
    );
    println!("| Program | jlume | async-profiler {ASYNC_PROFILER} |\n|---|--:|--:|");
    let ours = |pid| {
        let recorder = Recorder::start(pid, &["-F", "997", "--threads", "-o", "-"]);
        sleep(Duration::from_secs(6));
        broken(&recorder.stop(), |frames| !frames.starts_with("[incomplete"))
    };
    let roots = [
        "CompileLoop.main",
        "Database.main",
        "catalogue/Catalogue.main",
        "java/lang/Thread.run",
        "org/apache/tomcat/util/threads/TaskThread",
    ];
    let starts =
        ["/lib/", "/usr/lib/", "clone", "__clone", "start_thread", "thread_native_entry", "ThreadJavaMain", "JavaMain"];
    let theirs = |jdk, pid| {
        broken(&peer_sample(jdk, pid, 6), |frames| roots.iter().chain(&starts).any(|root| frames.starts_with(root)))
    };
    for (program, version) in PROGRAMS {
        let Some(jdk) = jdk(version) else { continue };
        let start = || Running::ready(&mut program.command(jdk, &[], 600));
        let cold_peer = theirs(jdk, start().pid());
        let running = start();
        println!("| {program:?} on JDK {version}, cold | {} | {cold_peer} |", ours(running.pid()));
        sleep(Duration::from_secs(14));
        println!("| {program:?} on JDK {version}, warm | {} | {} |", ours(running.pid()), theirs(jdk, running.pid()));
    }
}

pub fn inlining() {
    println!(
        "Each JVM runs with DebugNonSafepoints for 25 s. Then 3,000 samples whose top frame is C2's are attributed twice: \
         with all debug records, which is taken as the truth, and with those between safepoints hidden. Only the frames \
         that are inlined into the interrupted method count; those of its callers are always exact.\n"
    );
    println!(
        "| Program | Samples that name a method that was not running | True inlined frames that are named |\n|---|--:|--:|"
    );
    for (program, version) in PROGRAMS {
        let Some(jdk) = jdk(version) else { continue };
        let running = Running::ready(&mut program.command(jdk, &PRECISE, 600));
        sleep(Duration::from_secs(25));
        let verdict = copies::Verdict::of(running.pid(), 3000);
        println!(
            "| {program:?} on JDK {version} | {:.1}% | {:.1}% |",
            verdict.wrong_percent(),
            verdict.named_percent()
        );
    }
}
