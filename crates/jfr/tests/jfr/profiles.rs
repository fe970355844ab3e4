//! Recordings by real JVMs of a program that does known things.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use jlume_jfr::{ReadOptions, Recording, Times, read_profile};
use jlume_model::{Detail, Filter, Profile, Sample, SpanKind, ThreadState, Unit, Weight};
use jlume_testkit::{Jdk, jdks};

use crate::{frames, read, self_weights};

/// A recording of `Recorded`, made once for each JDK. It has both kinds of allocation event, and of CPU sample.
pub fn planted(jdk: &Jdk) -> &'static [u8] {
    static FILES: LazyLock<HashMap<u32, OnceLock<Vec<u8>>>> =
        LazyLock::new(|| jdks().iter().map(|jdk| (jdk.version, OnceLock::new())).collect());
    FILES[&jdk.version].get_or_init(|| {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("planted.jfr");
        let mut flags = vec!["-Xmx256m", "-XX:+UseSerialGC", "-Dpassword=hunter2"];
        // Otherwise C1's code takes new buffers without an event, for as long as C2 is not ready.
        flags.extend((jdk.version == 8).then_some("-XX:-FastTLABRefill"));
        // Its sampler may drop nearly all stacks in a loop that has just been compiled.
        let interpreted = ["-XX:CompileCommand=exclude,Recorded::spin", "-Drounds=30000000"];
        flags.extend(interpreted.into_iter().filter(|_| jdk.version == 8));
        let mut java = jdk.workload("Recorded", &flags);
        jlume_testkit::run(java.arg(&file).arg("jdk.CPUTimeSample").arg("hunter2"));
        std::fs::read(file).unwrap()
    })
}

fn count(bytes: &[u8], ty: &str) -> u64 {
    let count = |chunk: &jlume_jfr::Chunk| chunk.events().filter(|event| &*event.ty().name == ty).count() as u64;
    Recording::open(bytes).unwrap().map_chunks(count).unwrap().0.iter().sum()
}

/// The samples of a table whose stack has a frame that starts so, with their details.
fn under(profile: &Profile, table: &str, frame: &str) -> Vec<(Sample, Detail)> {
    let symbols = &profile.symbols;
    let samples = &profile.table(table).unwrap_or_else(|| panic!("no {table} in {:?}", profile.provenance)).samples;
    let samples = samples.iter().filter(|sample| frames(symbols, sample).iter().any(|name| name.starts_with(frame)));
    samples.map(|sample| (*sample, sample.detail.map(|id| symbols[id]).unwrap_or_default())).collect()
}

fn subject<'a>(profile: &'a Profile, detail: &Detail) -> &'a str {
    detail.subject.map_or("", |id| &profile.symbols[id])
}

#[test]
fn cpu_time_is_counted_once_and_cut_stacks_say_so() {
    for jdk in jdks() {
        let (bytes, profile) = (planted(jdk), read(planted(jdk)));
        let cpu = profile.table("cpu").unwrap();
        // Each chunk has its own better kind, and a short one may have no CPU-time sample.
        let of_chunk = |chunk: &jlume_jfr::Chunk| {
            let count = |ty: &str| chunk.events().filter(|event| &*event.ty().name == ty).count() as u64;
            Some(count("jdk.CPUTimeSample")).filter(|&count| count > 0).unwrap_or_else(|| count("jdk.ExecutionSample"))
        };
        let expected: u64 = Recording::open(bytes).unwrap().map_chunks(of_chunk).unwrap().0.iter().sum();
        assert_eq!(cpu.total(Weight::Event), expected, "{jdk:?}");
        assert_eq!(count(bytes, "jdk.CPUTimeSample") > 0, jdk.version >= 25);
        assert!(count(bytes, "jdk.ExecutionSample") > 0);
        assert!(jdk.version >= 25 || cpu.event.period == Some(Duration::from_millis(10)), "{:?}", cpu.event);
        assert!(cpu.event.period.is_some());

        let stacks: Vec<_> =
            under(&profile, "cpu", "Recorded.spin").iter().map(|it| frames(&profile.symbols, &it.0)).collect();
        assert!(stacks.contains(&vec!["Recorded.main", "Recorded.spin"]), "{jdk:?}");
        let deep: Vec<_> = stacks.iter().filter(|stack| stack.len() > 60).collect();
        assert!(!deep.is_empty() && deep.iter().all(|stack| stack[0] == "[incomplete: cut at the JVM's stack depth]"));
    }
}

#[test]
fn allocation_is_weighed_in_bytes_and_counted_once() {
    for jdk in jdks() {
        let profile = read(planted(jdk));
        assert_eq!(count(planted(jdk), "jdk.ObjectAllocationSample") > 0, jdk.version >= 17);
        let samples = under(&profile, "alloc", "Recorded.allocate");
        let arrays = samples.iter().filter(|(_, detail)| subject(&profile, detail) == "byte[]");
        let megabytes = arrays.map(|(sample, _)| sample.weight).sum::<u64>() / 1_000_000;
        assert!((150..250).contains(&megabytes), "{jdk:?}: {megabytes} of 200");
    }
}

#[test]
fn a_threads_first_allocation_sample_does_not_weigh_its_past() {
    let Some(corpus) = jlume_testkit::corpus() else { return };
    let profile = read(&crate::corpus::unpacked(&corpus.join("jfr/grafana__object-allocation-sample.jfr.gz")));
    assert!(profile.provenance.notes.iter().any(|note| note.contains("first allocation samples")));
    assert_eq!(profile.table("alloc").unwrap().total(Weight::Samples), 10_694);
}

#[test]
fn waits_know_their_lock_holder_and_length() {
    for jdk in jdks() {
        let profile = read(planted(jdk));
        let name =
            |thread: Option<jlume_model::ThreadId>| &profile.symbols[profile.symbols[thread.unwrap()].name.unwrap()];
        let only = |frame, state| {
            let mut waits = under(&profile, "lock", frame);
            waits.retain(|(_, detail)| detail.state == Some(state));
            waits.into_iter().max_by_key(|(sample, _)| sample.weight).unwrap_or_else(|| panic!("{jdk:?}: {state:?}"))
        };
        let (blocked, detail) = only("Recorded.lambda$contend", ThreadState::Monitor);
        assert_eq!((name(blocked.thread), name(detail.holder)), ("waiter", "main"));
        assert_eq!(subject(&profile, &detail), "Recorded$Ledger");
        let (sleep, _) = only("Recorded.contend", ThreadState::Sleeping);
        assert!(sleep.weight > 45_000_000 && blocked.weight > 45_000_000, "{jdk:?}");
        assert!(sleep.time < blocked.time.map(|start| start.after(Duration::from_nanos(blocked.weight))));
        for state in [ThreadState::Waiting, ThreadState::Parked] {
            assert_eq!(subject(&profile, &only("Recorded.idle", state).1), "Recorded$Ledger");
        }
        if jdk.version >= 21 {
            let pins = under(&profile, "jdk.VirtualThreadPinned", "Recorded$Pinning");
            assert!(pins.iter().map(|(sample, _)| sample.weight).sum::<u64>() > 25_000_000, "{jdk:?}: {pins:?}");
        }
    }
}

#[test]
fn old_objects_count_once_and_date_from_their_allocation() {
    for jdk in jdks() {
        let profile = read(planted(jdk));
        let leaks = under(&profile, "leak", "Recorded.leak");
        assert!((1..=40).contains(&leaks.len()), "{jdk:?}: {}", leaks.len());
        assert!(leaks.len() * 2 <= count(planted(jdk), "jdk.OldObjectSample") as usize);
        let first_spin = under(&profile, "cpu", "Recorded.spin").iter().map(|(sample, _)| sample.time).min().unwrap();
        let weight = if profile.table("leak").unwrap().event.unit == Unit::Bytes { 800_016 } else { 1 };
        assert!(jdk.version < 25 || weight > 1);
        for (sample, detail) in leaks {
            assert_eq!((sample.weight, subject(&profile, &detail)), (weight, "long[]"));
            assert!(sample.time < first_spin && sample.time > profile.provenance.start);
        }
    }
}

#[test]
fn exceptions_io_and_custom_events_have_tables() {
    for jdk in jdks() {
        let profile = read(planted(jdk));
        let thrown = under(&profile, "exceptions", "Recorded.fail");
        let of = |class| thrown.iter().filter(|(_, detail)| subject(&profile, detail) == class).count();
        assert_eq!((of("Recorded$Refusal"), of("Recorded$Disaster")), (30, 7), "{jdk:?}");
        let has = |table, text| {
            under(&profile, table, "Recorded.transfer").iter().any(|it| subject(&profile, &it.1).contains(text))
        };
        assert!(has("file-io", "/ledger.txt") && has("socket-io", "localhost:"), "{jdk:?}");

        let (checkout, click) = (profile.table("shop.Checkout").unwrap(), profile.table("shop.Click").unwrap());
        assert!(checkout.event.unit == Unit::Nanoseconds && checkout.total(Weight::Event) > 15_000_000);
        assert_eq!((click.event.unit, click.total(Weight::Event)), (Unit::Count, 5));
        let span = profile.spans.iter().find(|span| &profile.symbols[span.name] == "shop.Checkout").unwrap();
        assert_eq!(&profile.symbols[span.description.unwrap()], "customer=Zoë, items=3");
        assert_eq!(
            (span.kind, span.thread, Some(span.start)),
            (SpanKind::Custom, checkout.samples[0].thread, checkout.samples[0].time)
        );
    }
}

#[test]
fn collections_counters_and_provenance_come_without_secrets() {
    for jdk in jdks() {
        let profile = read(planted(jdk));
        let cause = |span: &jlume_model::Span| span.description.map(|id| &profile.symbols[id]);
        assert!(profile.spans.iter().any(|span| span.kind == SpanKind::GcPause && cause(span) == Some("System.gc()")));
        assert!(profile.spans.iter().any(|span| span.kind == SpanKind::Safepoint));
        let last = |name: &str| profile.counters.iter().find(|it| it.name == name).unwrap().points.last().unwrap().1;
        assert!((32e6..64e6).contains(&last("heap.used.after-gc")), "{jdk:?}");
        assert!((0.0..=1.0).contains(&last("cpu.user")));

        let provenance = &profile.provenance;
        assert_eq!(
            (provenance.target.as_deref(), provenance.sampler.as_deref()),
            (Some("Recorded"), Some("Flight Recorder"))
        );
        assert!(provenance.runtime.as_ref().unwrap().contains(" VM ") && provenance.duration().is_some());
        let leaks = |bytes: &[u8]| memchr::memmem::find(bytes, b"hunter2").is_some();
        assert!(leaks(planted(jdk)) && !leaks(&crate::stored::bytes(&profile)));
    }
}

#[test]
fn options_give_what_filtering_the_whole_gives() {
    let bytes = planted(jlume_testkit::newest_jdk());
    let whole = read(bytes);
    let (start, length) = (whole.provenance.start.unwrap(), whole.provenance.duration().unwrap());
    let (from, to) = (Some(start.after(length / 10)), Some(start.after(length / 2)));
    let mut filtered = whole.clone();
    Filter { from, to, ..Filter::default() }.apply(&mut filtered);
    for table in ["cpu", "alloc", "leak", "shop.Click"] {
        let options = ReadOptions { event: Some(table), times: Times::Dropped, ..ReadOptions::default() };
        let sums = read_profile(bytes, &options).unwrap();
        assert_eq!((sums.tables.len(), sums.spans.len()), (1, 0));
        assert!(sums.tables[0].samples.iter().all(|sample| sample.time.is_none()));
        assert_eq!(self_weights(&sums, table), self_weights(&whole, table));
        let part = read_profile(bytes, &ReadOptions { from, to, ..options }).unwrap();
        assert_eq!(self_weights(&part, table), self_weights(&filtered, table));
    }
    let sleeps =
        read_profile(bytes, &ReadOptions { event: Some("jdk.ThreadSleep"), ..ReadOptions::default() }).unwrap();
    assert_eq!(sleeps.tables[0].total(Weight::Samples), count(bytes, "jdk.ThreadSleep"));
}

#[test]
fn a_bounded_profile_rounds_times_and_keeps_weights_and_long_waits() {
    let mut profile = Profile::default();
    let at = |millis: u64| Some(jlume_model::Timestamp::from_nanos(1_800_000_000_000_000_000 + millis * 1_000_000));
    let waits = (0..1_800_000).map(|wait| Sample { time: at(wait / 3), ..Sample::new(None, 1000) });
    let stall = Sample { time: at(1234), ..Sample::new(None, 5_000_000_000) };
    profile.table_mut(&jlume_model::Event::new("lock", Unit::Nanoseconds)).samples.extend(waits.chain([stall]));
    let options = ReadOptions { times: Times::Bounded, ..ReadOptions::default() };
    let bounded = read_profile(&crate::stored::bytes(&profile), &options).unwrap();
    let table = &bounded.tables[0];
    assert!(table.samples.len() < 1100 && table.samples.contains(&stall));
    assert_eq!((table.total(Weight::Samples), table.total(Weight::Event)), (1_800_001, 6_800_000_000));
    assert!(bounded.provenance.notes[0].contains("rounded to 586ms"), "{:?}", bounded.provenance.notes);
}
