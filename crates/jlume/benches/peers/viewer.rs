//! The page of a large profile: its size and the time to write it beside async-profiler's, and its speed in Chromium.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jlume_model::{Event, Profile, Sample, SampleTable, Thread, Timestamp, Unit};
use jlume_testkit::{Program, async_profiler, cached, converter_jar, measure, newest_jdk, repository, run};

const SAMPLES: usize = 1_000_000;
const STACKS: usize = 200_000;
const THREADS: usize = 16;
const PERIOD: Duration = Duration::from_nanos(1_000_000_000 / 99);

pub fn suite() {
    let folder = recordings();
    let work = tempfile::tempdir().unwrap();
    println!(
        "`large` has {SAMPLES} samples with {STACKS} distinct stacks, which async-profiler recorded of javac, in \
         random order on {THREADS} threads at 99 Hz. `javac` is that recording in its own order, at 10 kHz. The peer \
         is the heat map of async-profiler's converter, which keeps no threads.\n"
    );
    println!("| Recording | Page | Peer's page | Ratio | Time to write | Peer's time |\n|---|--:|--:|--:|--:|--:|");
    for name in ["large", "javac"] {
        compare(name, &folder.join(format!("{name}.jfr")), work.path());
    }
    println!(
        "\nThe page of `large` in headless Chromium at 1366 by 768, without a GPU. Each time runs from the input until \
         the canvases' pixels can be read back; opening counts from the start of the navigation.\n"
    );
    let viewer = repository().join("viewer");
    if !viewer.join("node_modules").exists() {
        run(Command::new("npm").arg("ci").current_dir(&viewer));
    }
    print!("{}", run(Command::new("node").arg(viewer.join("bench/page.js")).arg(work.path().join("large.html"))));
}

fn compare(name: &str, recording: &Path, work: &Path) {
    let (page, heat_map) = (work.join(format!("{name}.html")), work.join("peer.html"));
    let ours = measure(Command::new(env!("CARGO_BIN_EXE_jlume")).arg("convert").arg(recording).arg("-o").arg(&page), 3);
    let mut peer = newest_jdk().tool("java");
    peer.arg("-jar").arg(converter_jar());
    let theirs = measure(peer.args(["-o", "heatmap"]).arg(recording).arg(&heat_map), 1);
    let [size, peer_size] = [page, heat_map].map(|path| fs::metadata(path).unwrap().len() as f64 / 1e6);
    let [time, peer_time] = [ours, theirs].map(|cost| cost.wall.as_secs_f64());
    let ratio = size / peer_size;
    println!("| {name} | {size:.2} MB | {peer_size:.2} MB | {ratio:.2} | {time:.2} s | {peer_time:.2} s |");
}

fn recordings() -> PathBuf {
    cached("viewer-javac", |folder| {
        let file = folder.join("recorded.jfr");
        let agent = async_profiler(&format!("start,event=cpu,interval=100us,file={}", file.display()));
        let mut recorded = Profile::default();
        let samples = loop {
            run(&mut Program::Javac.command(newest_jdk(), &[&agent], 20));
            recorded.merge(&jlume_formats::read(&fs::read(&file).unwrap(), &Default::default()).unwrap());
            if let Some(samples) = with_enough_stacks(&recorded.table("cpu").unwrap().samples) {
                break samples.to_vec();
            }
        };
        let store = |profile: &Profile, name: &str| {
            jlume_jfr::write_profile(profile, &mut File::create(folder.join(name)).unwrap()).unwrap();
        };
        // The converter's release in Maven cannot read what the agent's release writes.
        store(&recorded, "javac.jfr");
        store(&resampled(recorded, &samples), "large.jfr");
    })
}

/// The shortest start of `samples` that has [`STACKS`] distinct stacks.
fn with_enough_stacks(samples: &[Sample]) -> Option<&[Sample]> {
    let mut stacks = HashSet::new();
    let last = samples.iter().position(|sample| stacks.insert(sample.stack) && stacks.len() == STACKS)?;
    Some(&samples[..=last])
}

/// Each of `samples` about equally often, in random order.
fn resampled(mut profile: Profile, samples: &[Sample]) -> Profile {
    let mut state = 1u64;
    let mut random = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state >> 32
    };
    let mut stacks: Vec<_> = samples.iter().map(|sample| sample.stack).cycle().take(SAMPLES).collect();
    stacks.sort_by_cached_key(|_| random());
    let threads = (1..=THREADS as u32).map(|number| {
        let name = Some(profile.symbols.strings.intern(&format!("worker-{number}")));
        profile.symbols.threads.intern(Thread { name, os_id: Some(number), ..Thread::default() })
    });
    let threads: Vec<_> = threads.collect();
    let start = profile.provenance.start.unwrap_or_else(Timestamp::now);
    let samples = stacks.into_iter().enumerate().map(|(index, stack)| {
        let time = start.after(PERIOD * index as u32 / THREADS as u32 + Duration::from_micros(random() % 2000));
        Sample { thread: Some(threads[index % THREADS]), time: Some(time), ..Sample::new(stack, 1) }
    });
    let event = Event { period: Some(PERIOD), ..Event::new("cpu", Unit::Samples) };
    profile.tables = vec![SampleTable { event, samples: samples.collect() }];
    profile.provenance.end = Some(start.after(PERIOD * (SAMPLES / THREADS + 1) as u32));
    profile
}
