//! The Java processes that may be profiled.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jlume_capture::discovery::{self, JavaProcess};
use jlume_capture::listing::Listed;
use jlume_linux::{Process, host};
use wildmatch::WildMatch;

use crate::lock;
use crate::refusal::Refusal;

/// For so long after its start, a process that has no Java code may be about to load some.
const STARTING: Duration = Duration::from_secs(30);
/// Fits a file name.
const MOST_SERVICE_BYTES: usize = 200;

/// A process id and the tick at which the process started, which no later process with that id shares.
pub(crate) type Identity = (u32, u64);

pub(crate) struct Target {
    pub java: JavaProcess,
    pub identity: Identity,
    /// The name that its history goes by, across restarts.
    pub service: String,
    /// What was true when it was found.
    pub listed: Listed,
}

impl Target {
    /// Its container, pod and namespace, each with its name in Prometheus and in OpenTelemetry.
    pub fn labels(&self) -> impl Iterator<Item = ([&'static str; 2], &str)> {
        let pod = self.listed.pod.as_ref();
        let labels = [
            (["container_id", "container.id"], self.listed.container.as_deref()),
            (["pod", "k8s.pod.name"], pod.and_then(|pod| pod.name.as_deref())),
            (["namespace", "k8s.namespace.name"], pod.and_then(|pod| pod.namespace.as_deref())),
        ];
        labels.into_iter().filter_map(|(names, value)| Some((names, value?)))
    }

    /// Whether it has neither ended nor become another program.
    fn is_current(&self) -> bool {
        self.java.process.is_alive() && discovery::name(&self.java.process).as_ref() == Some(&self.java.name)
    }
}

pub(crate) struct Targets {
    allow: Vec<WildMatch>,
    known: Mutex<BTreeMap<u32, Arc<Target>>>,
    /// The processes that had no Java code, so that a scan need not read their mappings again.
    others: Mutex<HashSet<(u32, String)>>,
}

impl Targets {
    pub fn new(allow: &[String]) -> Self {
        let allow = allow.iter().map(|pattern| WildMatch::new(pattern)).collect();
        Self { allow, known: Mutex::default(), others: Mutex::default() }
    }

    /// The targets that run now, by rising id.
    pub fn scan(&self) -> Vec<Arc<Target>> {
        let mut others = lock(&self.others);
        let passed = std::mem::take(&mut *others);
        lock(&self.known).retain(|_, target| target.is_current());
        for process in Process::all().into_iter().flatten() {
            if lock(&self.known).contains_key(&process.pid()) {
                continue;
            }
            let Some(key) = self.allowed_name(&process).map(|name| (process.pid(), name)) else { continue };
            let is_old = || process.stat().is_ok_and(|stat| host::ticks(stat.starttime) + STARTING < host::uptime());
            if passed.contains(&key) || (self.admit(&process).is_none() && is_old()) {
                others.insert(key);
            }
        }
        lock(&self.known).values().cloned().collect()
    }

    /// Has the next scan look at every process anew.
    pub fn forget_others(&self) {
        lock(&self.others).clear();
    }

    /// The target with this id, which if `started` is given must be the process that started then.
    pub fn get(&self, pid: u32, started: Option<u64>) -> Result<Arc<Target>, Refusal> {
        let known = lock(&self.known).get(&pid).cloned().filter(|target| target.is_current());
        let target = known.or_else(|| self.admit(&Process::open(pid).ok()?)).ok_or_else(|| {
            Refusal::not_found(format!("{pid} is no Java process that this server may profile; see /v1/targets"))
        })?;
        if started.is_some_and(|started| started != target.identity.1) {
            return Err(Refusal::not_found(format!("that target has ended, and another process has the id {pid}")));
        }
        Ok(target)
    }

    fn allowed_name(&self, process: &Process) -> Option<String> {
        discovery::name(process).filter(|name| self.allow.iter().any(|pattern| pattern.matches(name)))
    }

    fn admit(&self, process: &Process) -> Option<Arc<Target>> {
        let (pid, name) = (process.pid(), self.allowed_name(process)?);
        let runtime = discovery::runtime(process)?;
        // A thread's id opens too.
        (process.status().ok()?.tgid.cast_unsigned() == pid).then_some(())?;
        let service = service_name(&declared_service(process).unwrap_or_else(|| name.clone()));
        let java = JavaProcess { process: process.clone(), runtime, name };
        let identity = (pid, process.stat().ok()?.starttime);
        let target = Arc::new(Target { listed: Listed::of(java.clone())?, java, identity, service });
        lock(&self.known).insert(pid, target.clone());
        Some(target)
    }
}

/// The only variable that is taken from a target's environment.
fn declared_service(process: &Process) -> Option<String> {
    let mut variables = BufReader::new(process.proc_file("environ").ok()?).split(0).map_while(Result::ok);
    let name = variables.find_map(|line| String::from_utf8(line.strip_prefix(b"OTEL_SERVICE_NAME=")?.to_vec()).ok());
    name.filter(|name| !name.is_empty())
}

/// `name` as it can stand in a path.
pub(crate) fn service_name(name: &str) -> String {
    let is_plain = |at, c: char| c.is_alphanumeric() || c == '-' || (c == '.' && at > 0);
    let kept = name.char_indices().take_while(|(at, _)| *at < MOST_SERVICE_BYTES);
    let name: String = kept.map(|(at, c)| if is_plain(at, c) { c } else { '_' }).collect();
    if name.is_empty() { "_".to_owned() } else { name }
}
