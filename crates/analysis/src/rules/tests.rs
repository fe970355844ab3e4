//! The rules on made-up profiles, for what the test services do not show.

use std::time::Duration;

use jlume_model::ThreadState::{self, *};
use jlume_model::{Detail, Event, Profile, Sample, Span, SpanKind, Thread, Timestamp, Unit};
use proptest::prelude::*;

use crate::FindingKind::{self, *};
use crate::{Finding, Ownership, findings};

const SERVER: &str = "java.lang.Thread.run;org.apache.tomcat.ThreadPoolExecutor.runWorker";
const EXECUTOR: &str = "java.lang.Thread.run;java.util.concurrent.ThreadPoolExecutor.runWorker";
const PARK: &str = "jdk.internal.misc.Unsafe.park";
const READ_LOCK: &str = "java.util.concurrent.locks.ReentrantReadWriteLock$ReadLock.lock;jdk.internal.misc.Unsafe.park";

/// A recording of one minute.
struct Made(Profile);

fn at(seconds: f64) -> Timestamp {
    Timestamp::from_nanos(((1000.0 + seconds) * 1e9) as u64)
}

impl Made {
    fn new() -> Self {
        let mut profile = Profile::default();
        (profile.provenance.start, profile.provenance.end) = (Some(at(0.0)), Some(at(60.0)));
        Self(profile)
    }

    fn add(&mut self, table: &str, thread: &str, stack: &str, from: f64, amount: f64, state: Option<ThreadState>) {
        let symbols = &mut self.0.symbols;
        let frames: Vec<_> = stack.split(';').map(|name| symbols.imported_frame(name)).collect();
        let thread = Thread { name: Some(symbols.strings.intern(thread)), ..Thread::default() };
        let (unit, weight) = match table {
            "cpu" | "wall" => (Unit::Samples, amount * 100.0),
            "lock" | "socket-io" => (Unit::Nanoseconds, amount * 1e9),
            _ => (Unit::Bytes, amount),
        };
        let sample = Sample {
            thread: Some(symbols.threads.intern(thread)),
            detail: Some(symbols.details.intern(Detail { state, ..Detail::default() })),
            time: Some(at(from)),
            ..Sample::new(symbols.stack(frames), weight.round() as u64)
        };
        let period = (unit == Unit::Samples).then_some(Duration::from_millis(10));
        self.0.table_mut(&Event { period, ..Event::new(table, unit) }).samples.push(sample);
    }

    fn span(&mut self, kind: SpanKind, name: &str, from: f64, seconds: f64) {
        let (name, duration) = (self.0.symbols.strings.intern(name), Duration::from_secs_f64(seconds));
        self.0.spans.push(Span { kind, name, description: None, thread: None, start: at(from), duration });
    }

    fn findings(&self) -> Vec<Finding> {
        findings(&self.0, &Ownership::infer(&self.0, &[]))
    }

    /// Checks that there is just this alarm, and returns its sentence.
    fn alarm(&self, kind: FindingKind, culprit: &str) -> String {
        let mut alarms = self.findings();
        alarms.retain(|finding| finding.alarm);
        let found: Vec<_> = alarms.iter().map(|it| (it.kind, it.culprit.as_deref())).collect();
        assert_eq!(found, [(kind, Some(culprit))], "{alarms:#?}");
        alarms.remove(0).summary
    }
}

fn every(step: usize) -> impl Iterator<Item = f64> {
    (0..60).step_by(step).map(f64::from)
}

#[test]
fn a_sleeping_writer_is_found_among_idle_threads_even_if_no_holder_is_recorded() {
    for table in ["wall", "lock"] {
        let mut made = Made::new();
        for second in every(10) {
            let refresh = "java.lang.Thread.run;shop.Cache.refresh;java.lang.Thread.sleep";
            made.add(table, "refresher", refresh, second, 1.0, Some(Sleeping));
            made.add(table, "refresher", "shop.Cache.loop;java.lang.Thread.sleep", second + 1.0, 9.0, Some(Sleeping));
            for worker in 0..50 {
                let (name, read) = (format!("exec-{worker}"), format!("{SERVER};shop.Cache.get;{READ_LOCK}"));
                made.add(table, &name, &read, second + 0.01, 0.99, Some(Parked));
                made.add(table, &name, &format!("{SERVER};{PARK}"), second + 1.0, 9.0, Some(Parked));
            }
        }
        let summary = made.alarm(Stall, "shop.Cache.refresh");
        assert!(summary.contains("every 10.0 s") && summary.contains("likely holder"), "{summary}");
    }
}

#[test]
fn a_main_thread_that_a_launcher_has_started_serves_no_request() {
    let launcher = "org.springframework.boot.loader.launch.JarLauncher.main;java.lang.reflect.Method.invoke";
    let mut made = Made::new();
    made.add("wall", "main", &format!("{launcher};shop.Shop.main;java.io.FileInputStream.read"), 0.0, 60.0, Some(Io));
    made.add("wall", "exec-1", &format!("{SERVER};shop.Pay.ask;java.net.SocketInputStream.read"), 0.0, 30.0, Some(Io));
    made.alarm(Blocking, "shop.Pay.ask");
}

#[test]
fn pauses_of_the_jvm_and_of_the_cgroup_are_stalls() {
    let mut collected = Made::new();
    collected.add("alloc", "main", "shop.Feed.load;java.util.Arrays.copyOf", 1.0, 1e9, None);
    every(15).for_each(|second| collected.span(SpanKind::GcPause, "Full", second, 0.6));
    assert!(collected.alarm(Stall, "shop.Feed.load").contains("every 15.0 s"));

    let mut dumped = Made::new();
    for second in every(5) {
        dumped.span(SpanKind::Safepoint, "ThreadDump", second, 0.1);
        dumped.add("wall", "watch", "shop.Watch.check;java.lang.Thread.dumpThreads", second, 0.1, Some(Waiting));
    }
    assert!(dumped.alarm(Stall, "shop.Watch.check").contains("ThreadDump"));

    let mut throttled = Made::new();
    throttled.add("cpu", "main", "shop.Search.rank", 0.0, 30.0, None);
    every(1).for_each(|second| throttled.span(SpanKind::Throttling, "CPU throttled", second, 0.3));
    assert!(throttled.alarm(Stall, "shop.Search.rank").contains("throttled 30%"));
}

#[test]
fn a_leak_outranks_larger_garbage_and_what_start_up_built() {
    let mut made = Made::new();
    for second in every(3) {
        made.0.counter_mut("heap.used.after-gc", Unit::Bytes).points.push((at(second + 2.0), 5e7 + 1e6 * second));
        made.add("leak", "main", "shop.Audit.keep", second, 100.0, None);
        made.add("leak", "main", "shop.Index.build", second / 20.0, 1e6, None);
        made.add("leak", "main", "shop.Page.render", 57.0 + second / 30.0, 1e7, None);
    }
    made.alarm(Leak, "shop.Audit.keep");
    made.0.counters[0].points.iter_mut().for_each(|point| point.1 = 5e7);
    assert_eq!(made.findings(), []);
}

#[test]
fn native_memory_that_is_never_freed_is_a_leak() {
    let mut made = Made::new();
    made.add("malloc-leak", "main", "shop.Tables.load;malloc", 1.0, 1e9, None);
    every(1).for_each(|it| made.add("malloc-leak", "main", "shop.Zip.pack;java.util.zip.Deflater.init", it, 3e5, None));
    assert!(made.alarm(Leak, "shop.Zip.pack").contains("Deflater.init"));
}

#[test]
fn a_full_thread_pool_is_exhausted_only_if_work_waits_for_it() {
    let mut made = Made::new();
    for worker in ["mail-1", "mail-2"] {
        let send = format!("{EXECUTOR};shop.Mail.send;java.lang.Thread.sleep");
        made.add("wall", worker, &send, 0.0, 60.0, Some(Sleeping));
    }
    assert_eq!(made.findings(), []);
    for worker in 0..8 {
        let wait = format!("{SERVER};shop.Orders.place;java.util.concurrent.FutureTask.get;{PARK}");
        made.add("wall", &format!("exec-{worker}"), &wait, 0.0, 50.0, Some(Parked));
        made.add("wall", &format!("exec-{worker}"), SERVER, 50.0, 10.0, Some(Idle));
    }
    let found = made.findings();
    let pool = found.iter().find(|it| it.kind == PoolExhaustion).unwrap();
    assert!(pool.alarm && pool.summary.starts_with("All 2 threads of mail-*"), "{pool:?}");
    assert_eq!(pool.culprit.as_deref(), Some("shop.Mail.send"));
}

#[test]
fn many_quick_queries_are_no_alarm_and_slow_ones_are() {
    let query = format!("{SERVER};shop.Orders.find;org.postgresql.Statement.execute;java.net.SocketInputStream.read");
    let (mut quick, mut slow) = (Made::new(), Made::new());
    (0..6000).for_each(|it| quick.add("socket-io", "exec-1", &query, f64::from(it) / 100.0, 0.006, Some(Io)));
    assert!(matches!(&quick.findings()[..], [Finding { kind: Blocking, alarm: false, .. }]));
    every(1).for_each(|second| slow.add("socket-io", "exec-1", &query, second, 0.6, Some(Io)));
    assert!(slow.alarm(Blocking, "shop.Orders.find").contains("org.postgresql.Statement.execute"));
}

#[test]
fn bare_stacks_give_findings_but_no_alarm() {
    let mut profile = Profile::default();
    let throw = "shop.Cart.parse;shop.BadException.<init>;java.lang.Throwable.fillInStackTrace";
    let write = "shop.Log.add;java.io.FileOutputStream.writeBytes;write;do_syscall_64;ksys_write";
    for (stack, weight) in [("shop.Cart.total;java.util.HashMap.get", 500), (write, 300), (throw, 200)] {
        let frames: Vec<_> = stack.split(';').map(|name| profile.symbols.imported_frame(name)).collect();
        let sample = Sample::new(profile.symbols.stack(frames), weight);
        profile.table_mut(&Event::new("samples", Unit::Samples)).samples.push(sample);
    }
    let found = Made(profile).findings();
    let found: Vec<_> = found.iter().map(|it| (it.kind, it.culprit.as_deref().unwrap(), it.alarm)).collect();
    let expected =
        [(HotCode, "shop.Cart.total", false), (Kernel, "shop.Log.add", false), (Exceptions, "shop.Cart.parse", false)];
    assert_eq!(found, expected);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_samples_give_shares_and_the_same_findings_each_time(
        rows in prop::collection::vec((0..8usize, 0..4usize, 0..8usize, -5.0..70.0, prop::sample::select(&[0.0, 0.3, 40.0, 1e19])), 0..40)
    ) {
        let tables = ["cpu", "wall", "lock", "socket-io", "alloc", "leak", "malloc-leak", "exceptions"];
        let leaves = [PARK, READ_LOCK, "java.lang.Thread.sleep", "java.util.concurrent.Semaphore.acquire"];
        let mut made = Made::new();
        for (table, leaf, state, from, amount) in rows {
            let stack = format!("{SERVER};shop.Cart.m{state};{}", leaves[leaf]);
            made.add(tables[table], &format!("exec-{leaf}"), &stack, from, amount, Some(ThreadState::ALL[state]));
        }
        let found = made.findings();
        prop_assert!(found.iter().all(|it| (0.0..=1.0).contains(&it.cost.share)), "{found:?}");
        prop_assert_eq!(found, made.findings());
    }
}
