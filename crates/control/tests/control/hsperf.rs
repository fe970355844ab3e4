use jlume_control::hsperf::{Counters, Error, PerfData};
use jlume_linux::Process;
use jlume_testkit::{Running, jdks, newest_jdk};

fn counters_of(jvm: &Running) -> Result<PerfData, Error> {
    PerfData::open(&Process::open(jvm.pid()).unwrap())
}

#[test]
fn figures_agree_with_the_jvm_under_each_collector() {
    for jdk in jdks() {
        let collectors = ["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC", "-XX:+UseZGC"];
        for collector in &collectors[..if jdk.version < 17 { 3 } else { 4 }] {
            let mut jvm = Running::start(&mut jdk.workload("Tally", &[collector, "-Xmx96m"]));
            let (collections, threads) = (jvm.expect("collections"), jvm.expect("threads"));
            let figures = counters_of(&jvm).unwrap().read().unwrap().figures();
            let context = format!("JDK {} {collector}: {figures:?}", jdk.version);
            // ZGC's beans count both cycles and pauses.
            if !collector.contains('Z') {
                assert_eq!(figures.gc_count(), collections.parse().ok(), "{context}");
            }
            assert_eq!(figures.threads_live, threads.parse().ok(), "{context}");
            assert_eq!(figures.heap_max.map(|bytes| bytes >> 20), Some(96), "{context}");
            assert!(figures.heap_used > Some(0) && figures.heap_used <= figures.heap_committed, "{context}");
            assert!(figures.gc_time().unwrap() <= figures.safepoint_time.unwrap(), "{context}");
            assert!(figures.classes_loaded > Some(400) && figures.compilations > Some(0), "{context}");
            assert!(figures.java_version.unwrap().trim_start_matches("1.").starts_with(&jdk.version.to_string()));
            jvm.wait();
        }
    }
}

#[test]
fn a_jvm_without_counters_says_which_flag_hides_them() {
    let mut jvm = Running::start(&mut newest_jdk().workload("Tally", &["-XX:+PerfDisableSharedMem"]));
    jvm.expect("threads");
    assert!(counters_of(&jvm).unwrap_err().to_string().contains("PerfDisableSharedMem"));
}

#[test]
fn damage_to_any_byte_of_the_first_entries_does_not_panic() {
    let mut jvm = Running::start(&mut newest_jdk().workload("Tally", &[]));
    jvm.expect("threads");
    let process = Process::open(jvm.pid()).unwrap();
    let mapping = process.mappings().unwrap().into_iter().find(|mapping| mapping.path.contains("hsperfdata_"));
    let bytes = std::fs::read(mapping.unwrap().path).unwrap();
    jvm.wait();
    let mut refused = 0;
    for at in 0..200 {
        for value in [0, 1, 13, 0xff] {
            let mut damaged = bytes.clone();
            damaged[at] = value;
            refused += usize::from(Counters::parse(&damaged).map(|counters| counters.figures()).is_err());
        }
    }
    assert!(refused > 50 && Counters::parse(&bytes[..100]).is_err());
}
