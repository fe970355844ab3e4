//! pprof and OTLP, judged by Go's pprof and the OpenTelemetry Collector's decoder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use jlume_formats::{Error, Format, WriteOptions};
use jlume_model::{Event, FrameKind, Labels, Profile, Sample, Thread, Timestamp, Unit, Weight, hot_functions};
use jlume_testkit::{decode_otlp, go_pprof, is_installed, run};
use proptest::prelude::*;

use crate::{folded, folded_with, read, with_threads, written};

/// Each function's own and total count of samples, by `go tool pprof`.
fn pprof_top(file: &Path) -> BTreeMap<String, (u64, u64)> {
    let flags = "-top -symbolize=none -sample_index=0 -nodefraction=0 -nodecount=100000";
    let text = run(go_pprof().args(flags.split(' ')).arg(file));
    let rows = text.lines().skip_while(|line| !line.contains("flat%")).skip(1).map(|line| {
        let words: Vec<_> =
            line.trim_end_matches(" (inline)").trim_end_matches(" (partial-inline)").split_whitespace().collect();
        (words[5..].join(" "), (words[0].parse().unwrap(), words[3].parse().unwrap()))
    });
    rows.collect()
}

fn our_top(profile: &Profile) -> BTreeMap<String, (u64, u64)> {
    let rows = hot_functions(&profile.symbols, profile.main_table().unwrap()).into_iter();
    rows.map(|row| (profile.symbols[row.name].to_owned(), (row.self_weight, row.total_weight))).collect()
}

#[test]
fn go_reads_the_same_totals_before_and_after_us() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for path in crate::corpus::files("pprof").into_iter().filter(|_| is_installed("go")) {
        let profile = read(fs::read(&path).unwrap()).unwrap();
        fs::write(&file, written(&profile, Format::Pprof, &WriteOptions::default())).unwrap();
        let ours = our_top(&profile);
        assert!(pprof_top(&path) == ours, "{path:?}");
        assert!(pprof_top(file.path()) == ours, "{path:?}");
    }
}

/// Three samples of CPU time at 100 Hz and two allocations, on a named thread.
fn shop() -> Profile {
    let mut profile = read("shop.Cart.add:7;sys_read_[k] 2\nshop.Cart.add:7 1\n").unwrap();
    let name = Some(profile.symbols.strings.intern("worker-1"));
    let thread = Some(profile.symbols.threads.intern(Thread { name, ..Thread::default() }));
    let cpu = &mut profile.tables[0];
    cpu.event = Event { period: Some(Duration::from_millis(10)), ..Event::new("cpu", Unit::Samples) };
    cpu.samples.iter_mut().for_each(|sample| sample.thread = thread);
    let allocated = Sample { weight: 4096, ..cpu.samples[0] };
    profile.table_mut(&Event::new("alloc", Unit::Bytes)).samples.push(allocated);
    profile.provenance.target = Some("shop.Main".to_owned());
    (profile.provenance.start, profile.provenance.end) =
        (Some(Timestamp::from_nanos(5)), Some(Timestamp::from_nanos(9)));
    profile
}

fn only(event: &str) -> WriteOptions {
    WriteOptions { event: Some(event.to_owned()), ..Default::default() }
}

#[test]
fn pprof_keeps_events_units_lines_and_threads() {
    let (shop, file) = (shop(), tempfile::NamedTempFile::new().unwrap());
    for (table, total) in shop.tables.iter().zip(["of 30ms total", "of 4kB total"]) {
        let bytes = written(&shop, Format::Pprof, &only(&table.event.name));
        let again = read(&bytes).unwrap();
        assert_eq!(again.tables[0].event, table.event);
        for weight in [Weight::Event, Weight::Samples] {
            assert_eq!(again.tables[0].total(weight), table.total(weight));
        }
        let labels = Labels { lines: true, annotate: true, ..with_threads() };
        assert!(folded_with(&again, labels).contains("[worker-1];shop.Cart.add:7_[j];sys_read_[k] "));
        if is_installed("go") {
            fs::write(&file, bytes).unwrap();
            let top = run(go_pprof().arg("-top").arg(file.path()));
            assert!(top.contains(total), "{top}");
        }
    }
}

#[test]
fn a_damaged_pprof_is_refused_by_name() {
    // One sample type, one sample whose location 9 does not exist, and the empty string.
    let error = read(b"\x0a\x00\x12\x04\x08\x09\x10\x01\x32\x00").unwrap_err();
    assert!(matches!(error, Error::Pprof(reason) if reason.contains("location")), "{error}");
}

#[test]
fn the_collector_decodes_our_otlp() {
    if !is_installed("go") {
        return;
    }
    let decoded = |event| decode_otlp(&written(&shop(), Format::Otlp, &only(event))).unwrap();
    let java = "<thread.name=worker-1>;shop.Cart.add:7@<profile.frame.type=jvm>";
    let kernel = format!("{java};sys_read:0@[kernel.kallsyms]<profile.frame.type=kernel>");
    let resource = "map[service.name:shop.Main]";
    assert_eq!(
        decoded("cpu"),
        format!("{resource}\nsamples/count cpu/nanoseconds 10000000 5 4\n{kernel} [2]\n{java} [1]\n")
    );
    assert_eq!(decoded("alloc"), format!("{resource}\nalloc_space/bytes alloc_space/bytes 1 5 4\n{kernel} [4096]\n"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn pprof_gives_back_the_stacks(
        rows in prop::collection::vec((prop::collection::vec("[a-c;é]{1,2}", 0..5), 1..1u64 << 40), 1..30),
        unit in prop::sample::select(&[Unit::Samples, Unit::Count, Unit::Bytes, Unit::Nanoseconds, Unit::Billionths][..]),
    ) {
        let mut profile = Profile::default();
        for (names, weight) in rows {
            let frames: Vec<_> = names.iter().map(|name| profile.symbols.frame(name, FrameKind::Native)).collect();
            let sample = Sample::new(profile.symbols.stack(frames), weight);
            profile.table_mut(&Event::new("event", unit)).samples.push(sample);
        }
        let again = read(written(&profile, Format::Pprof, &WriteOptions::default())).unwrap();
        prop_assert_eq!(&again.tables[0].event, &profile.tables[0].event);
        prop_assert_eq!(folded(&again), folded(&profile));
    }
}
