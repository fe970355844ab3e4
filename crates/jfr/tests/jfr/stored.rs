//! jlume's own files: lossless, stable, and open to other tools.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use jlume_jfr::{Error, ReadOptions, Recording, Writer, read_profile, write_profile};
use jlume_model::{
    Detail, Event, Frame, FrameKind, Function, Profile, Provenance, Sample, Span, SpanKind, StringId, Thread, ThreadId,
    ThreadState, Timestamp, Unit,
};
use proptest::collection::vec;
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::{mission_control, read};

/// `example()`, as version 1 of the format stored it. It must never be written again.
pub const VERSION_1: &[u8] = include_bytes!("../fixtures/version-1.jfr");

const KINDS: [FrameKind; 11] = {
    use FrameKind::*;
    [Interpreted, C1, Compiled, Inlined, NativeMethod, Stub, Vm, Native, Kernel, Marker, Unknown]
};
const SPAN_KINDS: [SpanKind; 4] = [SpanKind::GcPause, SpanKind::Safepoint, SpanKind::Throttling, SpanKind::Custom];
const TABLES: [(&str, Unit); 8] = [
    ("cpu", Unit::Samples),
    ("wall", Unit::Samples),
    ("alloc", Unit::Bytes),
    ("lock", Unit::Nanoseconds),
    ("leak", Unit::Bytes),
    ("malloc", Unit::Bytes),
    ("exceptions", Unit::Count),
    ("page-faults", Unit::Count),
];

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = prop::test_runner::RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub fn bytes(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_profile(profile, &mut bytes).unwrap();
    bytes
}

/// All that a profile says, free of ids and of the order of rows. Rows that differ only in their numbers are added up.
pub fn meaning(profile: &Profile) -> BTreeMap<String, (u64, u128)> {
    let symbols = &profile.symbols;
    let text = |id: Option<StringId>| id.map(|id| &symbols[id]);
    let thread = |id: Option<ThreadId>| {
        id.map(|id| symbols[id])
            .map(|it| (text(it.name), it.os_id, it.java_id, it.is_virtual, it.pid, text(it.process)))
    };
    let mut facts = BTreeMap::<_, (u64, u128)>::new();
    let mut add = |fact: String, count: u32, weight: u64| {
        let sums = facts.entry(fact).or_default();
        *sums = (sums.0 + u64::from(count), sums.1 + u128::from(weight));
    };
    for (position, table) in profile.tables.iter().enumerate() {
        add(format!("{position} {:?}", table.event), 1, 0);
        for sample in &table.samples {
            let frames = symbols.frames_of(sample.stack).map(|id| (symbols[id], symbols[symbols[id].function]));
            let frames =
                frames.map(|(at, it)| (&symbols[it.name], text(it.descriptor), text(it.module), at.line, at.kind));
            let detail = sample.detail.map(|id| symbols[id]).unwrap_or_default();
            let detail = (text(detail.subject), detail.state, thread(detail.holder));
            let fact = (position, sample.time, thread(sample.thread), detail, frames.collect::<Vec<_>>());
            add(format!("{fact:?}"), sample.count, sample.weight);
        }
    }
    for it in &profile.spans {
        add(
            format!(
                "{:?}",
                (it.kind, &symbols[it.name], text(it.description), thread(it.thread), it.start, it.duration)
            ),
            1,
            0,
        );
    }
    for counter in &profile.counters {
        add(format!("{:?}", (&counter.name, counter.unit)), 1, 0);
        counter
            .points
            .iter()
            .for_each(|(time, value)| add(format!("{:?}", (&counter.name, time, value.to_bits())), 1, 0));
    }
    add(format!("{:?}", profile.provenance), 1, 0);
    facts
}

fn at(millis: u64) -> Timestamp {
    Timestamp::from_nanos(1_800_000_000_000_000_000 + millis * 1_000_000)
}

/// Adds one of everything to a profile, `second` seconds into the recording, under a method called `leaf`.
fn record(profile: &mut Profile, second: u64, leaf: &str) {
    let symbols = &mut profile.symbols;
    let mut text = |text| Some(symbols.strings.intern(text));
    let (name, libc, cart, bytes) = (text("wörker-1"), text("libc.so.6"), text("shop.Cart"), text("byte[]"));
    let worker = Thread { name, os_id: Some(4242), java_id: Some(31), pid: Some(4200), ..Thread::default() };
    let holder = Thread { name: text("holder"), java_id: Some(32), is_virtual: true, ..Thread::default() };
    let write = Function { name: text("write").unwrap(), descriptor: None, module: libc };
    let (thread, holder) = (Some(symbols.threads.intern(worker)), Some(symbols.threads.intern(holder)));
    let write = symbols.functions.intern(write);
    let [main, leaf] = ["main", leaf].map(|method| symbols.java_method("shop/Cart", method, Some("(I)V")));
    let java = [(main, 7, FrameKind::Interpreted), (leaf, 42, FrameKind::Inlined)];
    let java =
        java.map(|(function, line, kind)| symbols.frames.intern(Frame { function, line: NonZeroU32::new(line), kind }));
    let write = symbols.frames.intern(Frame { function: write, line: None, kind: FrameKind::Native });
    let (kernel, marker) = (symbols.frame("vfs_write", FrameKind::Kernel), symbols.incomplete("copy exhausted"));
    let (stack, mixed) = (symbols.stack(java), symbols.stack([marker, java[0], write, kernel]));
    let mut detail = |subject, state, holder| Some(symbols.details.intern(Detail { subject, state, holder }));
    let rows = [
        (0, stack, None, 3, 3),
        (0, mixed, None, 1, 1),
        (1, stack, detail(None, Some(ThreadState::Idle), None), 5, 5),
        (2, stack, detail(bytes, None, None), 1, 4096),
        (3, stack, detail(cart, Some(ThreadState::Monitor), holder), 1, 7000),
        (3, stack, detail(cart, Some(ThreadState::Parked), None), 1, 600),
        (3, stack, detail(cart, Some(ThreadState::Waiting), None), 1, 50),
        (3, None, detail(None, Some(ThreadState::Sleeping), None), 1, 4),
        (4, stack, detail(cart, None, None), 1, 24),
        (5, mixed, None, 1, 512),
        (6, stack, detail(cart, None, None), 1, 1),
        (7, mixed, None, 2, 2000),
    ];
    for (table, stack, detail, count, weight) in rows {
        let (name, unit) = TABLES[table];
        let event =
            Event { period: (unit == Unit::Samples).then_some(Duration::from_millis(10)), ..Event::new(name, unit) };
        let time = Some(at(1000 * second + table as u64));
        profile.table_mut(&event).samples.push(Sample { stack, thread, detail, count, weight, time });
    }
    let (start, duration) = (at(1000 * second + 100), Duration::from_micros(1500));
    profile.spans.extend(SPAN_KINDS.map(|kind| Span {
        kind,
        name: cart.unwrap(),
        description: bytes,
        thread,
        start,
        duration,
    }));
    profile.counter_mut("heap.used", Unit::Bytes).points.push((start, 1.5e9));
    let provenance = &mut profile.provenance;
    (provenance.target, provenance.pid) = (Some("shop.Main".into()), Some(4200));
    (provenance.host, provenance.sampler) = (Some("till-3".into()), Some("perf".into()));
    provenance.runtime = Some("OpenJDK 64-Bit Server VM 21".into());
    (provenance.start, provenance.end) = (provenance.start.or(Some(at(1000 * second))), Some(at(1000 * second + 1000)));
    provenance.lose("ring buffer full", 2);
    provenance.note("Kernel frames need more privilege.");
}

const LEAVES: [&str; 3] = ["total", "tax", "discount"];

pub fn example() -> Profile {
    let mut profile = Profile::default();
    (0..).zip(LEAVES).for_each(|(second, leaf)| record(&mut profile, second, leaf));
    profile
}

/// `example()` as `record` writes it: a chunk a second, with what was written cleared away.
fn example_in_chunks() -> Vec<u8> {
    let (mut profile, mut writer, mut bytes) = (Profile::default(), Writer::new(), Vec::new());
    for (second, leaf) in (0..).zip(LEAVES) {
        record(&mut profile, second, leaf);
        writer.write_chunk(&profile, &mut bytes).unwrap();
        profile.clear_recorded();
    }
    bytes
}

#[test]
fn a_file_of_version_1_opens_whole() {
    assert_eq!(meaning(&read(VERSION_1)), meaning(&example()));
}

#[test]
fn chunks_merge_back_and_hold_only_the_symbols_that_they_use() {
    let bytes = example_in_chunks();
    assert_eq!(meaning(&read(&bytes)), meaning(&example()));
    let last = Recording::open(&bytes).unwrap().raw_chunks().last().unwrap();
    assert_eq!(LEAVES.map(|leaf| memchr::memmem::find(last, leaf.as_bytes()).is_some()), [false, false, true]);
}

#[test]
fn a_newer_version_is_refused() {
    let mut bytes = VERSION_1.to_vec();
    let chunk = Recording::open(VERSION_1).unwrap().chunk(0).unwrap();
    let recording = chunk.events().find(|event| &*event.ty().name == "jlume.Recording").unwrap();
    bytes[recording.field_range(recording.ty().position("version").unwrap()).unwrap().start] = 2;
    assert_eq!(read_profile(&bytes, &ReadOptions::default()).unwrap_err(), Error::StoredVersion(2));
}

fn example_file() -> tempfile::NamedTempFile {
    let file = tempfile::Builder::new().suffix(".jfr").tempfile().unwrap();
    std::fs::write(&file, example_in_chunks()).unwrap();
    file
}

#[test]
fn the_jdk_prints_our_files() {
    let file = example_file();
    for jdk in jlume_testkit::jdks().iter().filter(|jdk| jdk.version >= 11) {
        let jfr = |args: &[&str]| jlume_testkit::run(jdk.tool("jfr").args(args).arg(file.path()));
        let text = jfr(&["print"]);
        assert_eq!(text.matches("jdk.ExecutionSample {").count(), 12, "{jdk:?}");
        for leaf in LEAVES {
            assert_eq!(text.matches(&format!("shop.Cart.{leaf}(int) line: 42")).count(), 10, "{jdk:?}: {text}");
        }
        assert!(
            text.contains("previousOwner = \"holder\" (javaThreadId = 32") && text.contains("weight = 4.0 kB"),
            "{text}"
        );
        let json: serde_json::Value =
            serde_json::from_str(&jfr(&["print", "--json", "--events", "jdk.ExecutionSample"])).unwrap();
        let last = json["recording"]["events"][11]["values"]["startTime"].as_str().unwrap();
        assert_eq!(last.parse::<jiff::Timestamp>().unwrap().as_nanosecond(), at(2000).nanos().into());
    }
}

#[test]
fn the_jdk_prints_a_file_that_starts_in_the_kernel_on_a_thread_without_a_name() {
    let (mut profile, file) = (Profile::default(), tempfile::Builder::new().suffix(".jfr").tempfile().unwrap());
    let (frame, name) = (profile.symbols.frame("schedule", FrameKind::Kernel), profile.symbols.strings.intern(""));
    let thread = profile.symbols.threads.intern(Thread { name: Some(name), java_id: Some(7), ..Thread::default() });
    let sample = Sample { thread: Some(thread), time: Some(at(0)), ..Sample::new(profile.symbols.stack([frame]), 1) };
    profile.table_mut(&Event::new("cpu", Unit::Samples)).samples.push(sample);
    write_profile(&profile, &mut file.as_file()).unwrap();
    let text = jlume_testkit::run(jlume_testkit::newest_jdk().tool("jfr").arg("print").arg(file.path()));
    assert!(text.contains("schedule()") && text.contains("\"\" (javaThreadId = 7"), "{text}");
}

#[test]
fn mission_control_reads_our_files() {
    let file = example_file();
    let seen = &mission_control(&[file.path().to_owned()])[file.path()];
    let samples = seen.iter().filter(|event| event.ty == "jdk.ExecutionSample" && event.stack == "tax:42;main:7");
    let samples: Vec<_> = samples.map(|event| (event.end_nanos as u64, &*event.thread)).collect();
    assert_eq!(samples, [(at(1000).nanos(), "wörker-1"); 3]);
    assert_eq!(seen.iter().filter(|event| event.ty == "jdk.JavaMonitorEnter").count(), 3);
}

#[test]
fn async_profilers_converter_reads_our_files() {
    let (file, folder) = (example_file(), tempfile::tempdir().unwrap());
    let convert = |flag| {
        let out = folder.path().join("out.collapsed");
        let mut java = jlume_testkit::newest_jdk().tool("java");
        jlume_testkit::run(
            java.arg("-jar").arg(jlume_testkit::converter_jar()).args([flag, "--total"]).arg(file.path()).arg(&out),
        );
        std::fs::read_to_string(out).unwrap()
    };
    let java = "shop/Cart.main_[0];shop/Cart.tax_[i]";
    for (flag, line) in [
        ("--cpu", format!("{java} 3")),
        ("--cpu", "[incomplete: copy exhausted];shop/Cart.main_[0];write;vfs_write_[k] 3".to_owned()),
        ("--wall", format!("{java} 5")),
        ("--alloc", format!("{java};byte[]_[k] 4096")),
        ("--lock", format!("{java};shop.Cart_[i] 7600")),
    ] {
        let text = convert(flag);
        assert!(text.lines().any(|found| found == line), "{flag}: {text}");
    }
}

fn any_text() -> impl Strategy<Value = String> {
    prop_oneof!["[ab./\\[]{0,4}", Just("shop.Cart.total".to_owned()), Just("()V".to_owned()), any::<String>()]
}

fn any_number() -> impl Strategy<Value = u64> {
    prop_oneof![3 => 0..4u64, 1 => any::<u64>()]
}

fn any_time() -> impl Strategy<Value = Timestamp> {
    prop_oneof![(0..5u64).prop_map(at), (0..1u64 << 63).prop_map(Timestamp::from_nanos)]
}

/// Symbols of every shape, which samples and spans then pick from.
fn any_symbols() -> impl Strategy<Value = Profile> {
    let small = || maybe(any_number().prop_map(|number| number as u32));
    let frame = (any_text(), maybe(any_text()), maybe(any_text()), small(), select(&KINDS[..]));
    let thread = (maybe(any_text()), small(), maybe(any_number()), any::<bool>(), small(), maybe(any_text()));
    let detail = (maybe(any_text()), maybe(select(&ThreadState::ALL[..])), prop::option::weighted(0.2, any::<Index>()));
    (vec(vec(frame, 1..5), 1..5), vec(thread, 1..4), vec(detail, 1..6)).prop_map(|(stacks, threads, details)| {
        let mut profile = Profile::default();
        let symbols = &mut profile.symbols;
        for frames in stacks {
            let mut stack = None;
            for (name, descriptor, module, line, kind) in frames {
                let [descriptor, module] =
                    [descriptor, module].map(|text| text.map(|text| symbols.strings.intern(&text)));
                let function =
                    symbols.functions.intern(Function { name: symbols.strings.intern(&name), descriptor, module });
                let frame = symbols.frames.intern(Frame { function, line: line.and_then(NonZeroU32::new), kind });
                stack = Some(symbols.push(stack, frame));
            }
        }
        for (name, os_id, java_id, is_virtual, pid, process) in threads {
            let [name, process] = [name, process].map(|text| text.map(|text| symbols.strings.intern(&text)));
            symbols.threads.intern(Thread { name, os_id, java_id, is_virtual, pid, process });
        }
        for (subject, state, holder) in details {
            let subject = subject.map(|text| symbols.strings.intern(&text));
            symbols.details.intern(Detail { subject, state, holder: pick(holder, symbols.threads.len()) });
        }
        profile
    })
}

fn pick<T: ?Sized>(index: Option<Index>, len: usize) -> Option<jlume_model::Id<T>> {
    index.map(|index| jlume_model::Id::from_index(index.index(len)))
}

fn any_provenance() -> impl Strategy<Value = Provenance> {
    let texts = [(); 4].map(|()| maybe(any_text()));
    let lists = (vec((any_text(), any_number()), 0..3), vec(any_text(), 0..3));
    (texts, any::<Option<u32>>(), maybe(any_time()), maybe(any_time()), lists).prop_map(
        |(texts, pid, start, end, lists)| {
            let [target, host, runtime, sampler] = texts;
            let mut provenance =
                Provenance { target, pid, host, runtime, sampler, start, end, ..Provenance::default() };
            lists.0.iter().for_each(|(reason, samples)| provenance.lose(reason, *samples));
            lists.1.into_iter().for_each(|note| provenance.note(note));
            provenance
        },
    )
}

fn any_profile() -> impl Strategy<Value = Profile> {
    let index = || maybe(any::<Index>());
    let count = prop_oneof![6 => Just(1), 3 => 0..4u32, 1 => 5_000_000..u32::MAX];
    let sample = (index(), index(), index(), count, maybe(any_number()), prop::option::weighted(0.9, any_time()));
    let event = prop_oneof![
        4 => select(&TABLES[..]).prop_map(|(name, unit)| Event::new(name, unit)),
        1 => (prop_oneof![any_text(), Just("cpu".to_owned())], select(&Unit::ALL[..])).prop_map(|(name, unit)| Event::new(name, unit)),
    ];
    let tables = vec((event, maybe(0..1u64 << 63), any::<bool>(), vec(sample, 0..8)), 0..5);
    let spans = vec((select(&SPAN_KINDS[..]), any::<Index>(), index(), index(), any_time(), any_number()), 0..4);
    let counters = vec((any_text(), select(&Unit::ALL[..]), vec((any_time(), any::<f64>()), 0..3)), 0..3);
    (any_symbols(), any_provenance(), tables, spans, counters).prop_map(
        |(mut profile, provenance, tables, spans, counters)| {
            let symbols = profile.symbols.clone();
            let (strings, threads) = (symbols.strings.len(), symbols.threads.len());
            for (event, period, is_timed, samples) in tables {
                let samples = samples.into_iter().map(|(stack, thread, detail, count, weight, time)| Sample {
                    stack: pick(stack, symbols.stacks.len()),
                    thread: pick(thread, threads),
                    detail: pick(detail, symbols.details.len()),
                    count,
                    weight: weight.unwrap_or(count.into()),
                    time: time.filter(|_| is_timed),
                });
                profile.table_mut(&Event { period: period.map(Duration::from_nanos), ..event }).samples.extend(samples);
            }
            profile.spans.extend(spans.into_iter().map(|(kind, name, description, thread, start, nanos)| Span {
                kind,
                name: pick(Some(name), strings).unwrap(),
                description: pick(description, strings),
                thread: pick(thread, threads),
                start,
                duration: Duration::from_nanos(nanos),
            }));
            counters
                .into_iter()
                .for_each(|(name, unit, points)| profile.counter_mut(&name, unit).points.extend(points));
            Profile { provenance, ..profile }
        },
    )
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_profile_is_stored_whole(profile in any_profile()) {
        prop_assert_eq!(meaning(&read(&bytes(&profile))), meaning(&profile));
    }
}
