//! Native images: the time to read their tables, the names and stacks that those give, and the pause for each
//! sample.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use jlume_linux::perf::STACK_COPY;
use jlume_linux::{MappedFile, Process};
use jlume_model::names::{graal_name, graal_symbol};
use jlume_testkit::{Image, Running, Stacks, cached, repository, run, wait_until};
use jlume_unwind::native_image::{ImageFile, MethodName, Tables};
use nix::sys::signal::Signal;

pub fn suite() {
    load_times();
    names();
    stacks();
    pauses();
}

fn read_tables(path: &Path) -> Tables {
    let file = MappedFile::new(&File::open(path).unwrap()).unwrap();
    ImageFile::parse(file.as_ref()).unwrap().tables().unwrap()
}

fn load_times() {
    println!(
        "The time to map an image that is in the page cache, find its tables, check all of them and index them. \
         Median of 9 runs.\n"
    );
    println!("| GraalVM | Form | File | Methods | Call sites | Time |\n|---|---|--:|--:|--:|--:|");
    for image in [Image::CE_24_2, Image::CE_25_0, Image::CE_25_4, Image::ORACLE_25_0] {
        let path = image.file();
        let tables = read_tables(&path);
        let time = |_| {
            let start = Instant::now();
            read_tables(&path);
            start.elapsed()
        };
        let mut times: Vec<_> = (0..9).map(time).collect();
        times.sort();
        println!(
            "| {} | {} | {} MB | {} | {} | {} ms |",
            image.release,
            image.form,
            path.metadata().unwrap().len() / 1_000_000,
            tables.methods().len(),
            tables.return_addresses().len(),
            times[times.len() / 2].as_millis()
        );
    }
}

/// GraalVM 23.0's compiler, which kept a symbol for each method.
fn image_with_symbols() -> PathBuf {
    let folder = cached("graalpy-23.0.0-compiler", |folder| {
        let prefix = folder.join("graalpy");
        let options = ["create", "-q", "-y", "-c", "conda-forge", "--no-deps", "graalpy=23.0.0", "-p"];
        run(Command::new("micromamba").args(options).arg(&prefix));
        std::fs::copy(prefix.join("lib/jvm/lib/libjvmcicompiler.so"), folder.join("libjvmcicompiler.so")).unwrap();
        std::fs::remove_dir_all(prefix).unwrap();
    });
    folder.join("libjvmcicompiler.so")
}

/// Whether a symbol reads as this method does without its package.
fn agrees(symbol: &str, name: MethodName) -> bool {
    // A symbol does not say which underscore parts class from method, and an exported one doubles them.
    let plain = |name: String| name.replace("_0024", "$").replace(['_', '.'], "");
    let class = name.class.rsplit('.').next().unwrap_or_default();
    graal_symbol(symbol).map(plain) == Some(plain(graal_name(class, name.method)))
}

fn names() {
    let path = image_with_symbols();
    let listing = run(Command::new("nm").arg("--defined-only").arg(&path));
    let mut symbols: HashMap<u64, Vec<&str>> = HashMap::new();
    for line in listing.lines() {
        if let [address, _, symbol] = line.splitn(3, ' ').collect::<Vec<_>>()[..]
            && graal_symbol(symbol).is_some()
        {
            symbols.entry(u64::from_str_radix(address, 16).unwrap()).or_default().push(symbol);
        }
    }
    let tables = read_tables(&path);
    let (mut same, mut unnamed, mut different) = (0, 0, 0);
    for (address, aliases) in &symbols {
        match tables.method_at(*address).filter(|method| method.code.start == *address).and_then(|method| method.name) {
            Some(name) if aliases.iter().any(|symbol| agrees(symbol, name)) => same += 1,
            Some(_) => different += 1,
            None => unnamed += 1,
        }
    }
    println!(
        "\nThe names from the tables of graalpy 23.0's `libjvmcicompiler.so`, against its symbols as `nm` lists them. \
         Tables before GraalVM 23.1 do not name methods that make no calls.\n"
    );
    println!("| Methods with a symbol | Same name | No name | Another name |\n|--:|--:|--:|--:|");
    let share = f64::from(same) * 100.0 / symbols.len() as f64;
    println!("| {} | {same} ({share:.2}%) | {unnamed} | {different} |", symbols.len());
    assert!(share >= 99.0, "the tables disagree with the symbols");
}

fn jlume() -> Command {
    Command::new(env!("CARGO_BIN_EXE_jlume"))
}

fn stacks() {
    println!(
        "\nEach image works on its test load, and is sampled for 3 s at 997 Hz once its Java code runs. A named stack \
         has no unnamed or unknown frame.\n"
    );
    println!("| GraalVM | Form | Samples | Whole | Whole and named |\n|---|---|--:|--:|--:|");
    for image in [
        Image::CE_22_0,
        Image::CE_22_3,
        Image::CE_23_1,
        Image::CE_24_2,
        Image::CE_25_0,
        Image::CE_25_4,
        Image::ORACLE_25_0,
    ] {
        let program = Image::start(&mut image.workload(20));
        let arguments = ["record", &program.pid().to_string(), "-d", "3s", "-F", "997", "-o", "-"];
        let stacks = Stacks::parse(&run(jlume().args(arguments)));
        let whole = stacks.filter(|stack| !stack.contains("[incomplete"));
        let named = whole.filter(|stack| !stack.contains("[unnamed") && !stack.contains("[unknown"));
        let [whole, named] = [whole, named].map(|part| part.total() as f64 * 100.0 / stacks.total() as f64);
        println!("| {} | {} | {} | {whole:.2}% | {named:.2}% |", image.release, image.form, stacks.total());
    }
}

/// The pauses a second, their median and their 99th percentile, under the profiler that `command` aims at a process.
fn pause(command: impl Fn(&str) -> Command) -> [f64; 3] {
    let script = repository().join("workloads/native-image/pause.py");
    let mut program = Running::ready(Command::new("python3").arg(script).arg(Image::CE_25_4.file()));
    let mut profiler = Running::start(command(&program.pid().to_string()).stderr(Stdio::null()));
    let process = Process::open(profiler.pid()).unwrap();
    let has_ring = || process.mappings().unwrap().iter().any(|mapping| mapping.path.contains("perf_event"));
    wait_until("the profiler samples", has_ring);
    program.send("");
    let figures: Vec<f64> = program.expect("pauses").split(' ').map(|figure| figure.parse().unwrap()).collect();
    profiler.signal(Signal::SIGINT);
    profiler.wait();
    figures.try_into().unwrap()
}

fn pauses() {
    println!(
        "\nA thread keeps calling into the CE 25.4 library and times the gaps between calls for 2 s. Both profilers \
         sample it at 4 kHz and copy up to {STACK_COPY} bytes of stack. Median of 7 alternating runs.\n"
    );
    println!("| Profiler | Pauses a second | Median pause | 99th percentile |\n|---|--:|--:|--:|");
    let folder = tempfile::tempdir().unwrap();
    let ours = |pid: &str| {
        let mut jlume = jlume();
        jlume.args(["record", pid, "-F", "4000", "-o"]).arg(folder.path().join("stacks.collapsed"));
        jlume
    };
    let perf = |pid: &str| {
        let mut perf = Command::new("perf");
        perf.args(["record", "-p", pid, "-e", "cpu-clock", "-c", "250000", "--no-buildid", "--call-graph"]);
        perf.arg(format!("dwarf,{STACK_COPY}")).arg("-o").arg(folder.path().join("perf.data"));
        perf
    };
    let (ours, perf): (Vec<_>, Vec<_>) = (0..7).map(|_| (pause(ours), pause(perf))).unzip();
    for (name, mut runs) in [("jlume", ours), ("`perf record --call-graph dwarf`", perf)] {
        runs.sort_by(|a, b| a[1].total_cmp(&b[1]));
        let [count, median, worst] = runs[runs.len() / 2];
        println!("| {name} | {count} | {median:.1} µs | {worst:.1} µs |");
    }
}
