//! `/metrics`, in Prometheus's text format. The targets' figures bear the names that its Java client gives them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use jlume_control::hsperf::{Figures, PerfData};
use jlume_linux::Process;
use jlume_linux::cgroup::CpuQuota;
use jlume_model::{Profile, Weight};

use crate::targets::Target;
use crate::{State, lock};

/// What the server counts about itself.
#[derive(Default)]
pub(crate) struct Tally {
    samples: AtomicU64,
    losses: Mutex<BTreeMap<String, u64>>,
    pub requests: Mutex<BTreeMap<u16, u64>>,
    pub history_bytes: AtomicU64,
}

impl Tally {
    pub fn count(&self, profile: &Profile) {
        self.samples.fetch_add(profile.tables.iter().map(|table| table.total(Weight::Samples)).sum(), Relaxed);
        profile.provenance.losses.iter().for_each(|loss| self.lose(&loss.reason, loss.samples));
    }

    pub fn lose(&self, reason: &str, samples: u64) {
        *lock(&self.losses).entry(reason.to_owned()).or_default() += samples;
    }
}

/// The lines of each family, which must stand together.
#[derive(Default)]
struct Page {
    families: BTreeMap<String, String>,
    /// The labels of every line that is added.
    common: Vec<(&'static str, String)>,
}

impl Page {
    /// A counter if its name says so, otherwise a gauge. What is not known is left out.
    fn add(&mut self, name: &str, help: &str, label: Option<(&str, &str)>, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into() {
            self.line([name, "", if name.ends_with("_total") { "counter" } else { "gauge" }, help], label, value);
        }
    }

    fn line(&mut self, [name, suffix, kind, help]: [&str; 4], label: Option<(&str, &str)>, value: f64) {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels = self.common.iter().map(|(name, value)| (*name, value.as_str())).chain(label);
        let labels: Vec<_> = labels.map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let family = self.families.entry(name.to_owned());
        let text = family.or_insert_with(|| format!("# HELP {name} {help}.\n# TYPE {name} {kind}\n"));
        let _ = writeln!(text, "{name}{suffix}{labels} {value}");
    }
}

fn number(count: impl Into<Option<u64>>) -> Option<f64> {
    count.into().map(|count| count as f64)
}

fn seconds(time: Option<Duration>) -> Option<f64> {
    time.map(|time| time.as_secs_f64())
}

fn resident(process: &Process) -> Option<f64> {
    number(process.status().ok()?.vmrss? << 10)
}

pub(crate) fn text(state: &State) -> String {
    let (mut page, targets) = (Page::default(), state.targets.scan());
    page.add("jlume_targets", "Processes that may be profiled", None, targets.len() as f64);
    own(&mut page, state);
    targets.iter().for_each(|one| target(&mut page, one));
    page.families.into_values().collect()
}

fn own(page: &mut Page, state: &State) {
    if let Ok(process) = Process::open(std::process::id()) {
        page.add("jlume_cpu_seconds_total", "CPU time that jlume has used", None, seconds(process.cpu_time().ok()));
        page.add("jlume_resident_memory_bytes", "Memory of jlume that is in RAM", None, resident(&process));
    }
    let tally = &state.tally;
    let captures = usize::from(state.config.limits.concurrent.get()) - state.captures.available_permits();
    page.add("jlume_samplers", "Samplers that are running", None, state.samplers.count() as f64);
    page.add("jlume_captures", "Profiles and recordings in progress", None, captures as f64);
    page.add("jlume_samples_total", "Samples taken", None, number(tally.samples.load(Relaxed)));
    page.add("jlume_history_bytes", "Size of the history", None, number(tally.history_bytes.load(Relaxed)));
    page.add("jlume_recordings_bytes", "Size of the recordings", None, number(state.recordings.bytes()));
    for (reason, samples) in lock(&tally.losses).iter() {
        page.add("jlume_lost_samples_total", "Samples that are missing", Some(("reason", reason)), number(*samples));
    }
    for (code, count) in lock(&tally.requests).iter() {
        page.add("jlume_http_requests_total", "Requests by status", Some(("code", &code.to_string())), number(*count));
    }
    for queue in &state.queues {
        page.common = vec![("receiver", queue.name().to_owned())];
        page.add("jlume_push_queue_bytes", "Size of the profiles that wait to be sent", None, number(queue.bytes()));
        for (outcome, count) in queue.outcomes() {
            page.add("jlume_pushes_total", "Profiles by their fate", Some(("outcome", outcome)), number(count));
        }
    }
}

fn target(page: &mut Page, target: &Target) {
    let process = &target.java.process;
    page.common = vec![("service", target.service.clone()), ("pid", process.pid().to_string())];
    page.common.extend(target.labels().map(|([name, _], value)| (name, value.to_owned())));
    page.add("process_cpu_seconds_total", "CPU time used", None, seconds(process.cpu_time().ok()));
    page.add("process_resident_memory_bytes", "Memory that is in RAM", None, resident(process));
    if let Some(quota) = CpuQuota::of(process) {
        let throttling = quota.throttling();
        let (periods, time) = throttling.map(|held| (held.throttled_periods, held.time)).unzip();
        page.add("jvm_cpu_quota_cores", "The CPU quota of the cgroup", None, quota.cpus);
        page.add("jvm_cpu_throttled_periods_total", "Periods in which the quota ran out", None, number(periods));
        page.add("jvm_cpu_throttled_seconds_total", "Time stopped by the quota", None, seconds(time));
    }
    if let Ok(counters) = PerfData::open(process).and_then(|file| file.read()) {
        jvm(page, &counters.figures());
    }
}

fn jvm(page: &mut Page, jvm: &Figures) {
    let heap = Some(("area", "heap"));
    let classes = jvm.classes_loaded.zip(jvm.classes_unloaded).map(|(loaded, gone)| loaded.saturating_sub(gone));
    for (name, help, label, value) in [
        ("jvm_memory_used_bytes", "Memory in use", heap, jvm.heap_used),
        ("jvm_memory_committed_bytes", "Memory taken from the system", heap, jvm.heap_committed),
        ("jvm_memory_max_bytes", "The most memory that may be used", heap, jvm.heap_max),
        ("jvm_memory_pool_used_bytes", "Memory in use in a pool", Some(("pool", "Metaspace")), jvm.metaspace_used),
        ("jvm_threads_current", "Platform threads", None, jvm.threads_live),
        ("jvm_threads_daemon", "Daemon threads", None, jvm.threads_daemon),
        ("jvm_threads_peak", "The most threads at once", None, jvm.threads_peak),
        ("jvm_threads_started_total", "Threads started", None, jvm.threads_started),
        ("jvm_classes_currently_loaded", "Classes that are loaded", None, classes),
        ("jvm_classes_loaded_total", "Classes ever loaded", None, jvm.classes_loaded),
        ("jvm_classes_unloaded_total", "Classes unloaded", None, jvm.classes_unloaded),
        ("jvm_safepoints_total", "Times that the JVM stopped the application", None, jvm.safepoints),
    ] {
        page.add(name, help, label, number(value));
    }
    page.add("jvm_safepoint_seconds_total", "Time that the application was stopped", None, seconds(jvm.safepoint_time));
    page.add("jvm_compilation_time_seconds_total", "Time spent compiling", None, seconds(jvm.compile_time));
    for collector in &jvm.collectors {
        for (suffix, value) in [("_count", collector.count as f64), ("_sum", collector.time.as_secs_f64())] {
            let family = ["jvm_gc_collection_seconds", suffix, "summary", "Time spent in a collector"];
            page.line(family, Some(("gc", &collector.name)), value);
        }
    }
}
