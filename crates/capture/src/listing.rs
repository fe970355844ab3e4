//! What `jlume ps` shows of a Java process. It never holds an argument, as those may be secret.

use jlume_control::hsperf::PerfData;
use jlume_linux::{Process, host};
use jlume_unwind::Modules;

pub use crate::container::Pod;
use crate::discovery::{self, JavaProcess, Runtime};
use crate::tracked::Tracked;
use crate::{container, native_image};

/// A running Java process. What this user may not read is `None`.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Listed {
    /// Its id, as jlume sees it.
    pub pid: u32,
    /// Its id inside its own PID namespace, if it has another there.
    pub inner_pid: Option<u32>,
    /// Its main class, jar or executable.
    pub name: String,
    /// What runs its code.
    pub runtime: Runtime,
    /// Its Java version, or what built the image.
    pub version: Option<String>,
    /// Its effective user, as jlume sees it.
    pub uid: u32,
    /// That user's name here, or else the number.
    pub user: String,
    /// The id of its container.
    pub container: Option<String>,
    /// Its Kubernetes pod.
    pub pod: Option<Pod>,
    /// The time since it started.
    pub uptime_seconds: f64,
    /// The CPU time that it has used.
    pub cpu_seconds: f64,
    /// Its memory that is in RAM.
    pub resident_bytes: u64,
    /// How many threads it has.
    pub threads: u64,
}

/// The Java processes whose names `wanted` accepts, by rising id.
pub fn list(wanted: impl Fn(&str) -> bool) -> Result<Vec<Listed>, discovery::Error> {
    let mut listed: Vec<_> = discovery::all(wanted)?.into_iter().filter_map(Listed::of).collect();
    listed.sort_by_key(|listed| listed.pid);
    Ok(listed)
}

impl Listed {
    /// `None` if the process has ended.
    pub fn of(JavaProcess { process, runtime, name }: JavaProcess) -> Option<Self> {
        let (pid, stat, status) = (process.pid(), process.stat().ok()?, process.status().ok()?);
        let (container, pod) = container::identify(&process);
        Some(Self {
            pid,
            inner_pid: process.inner_thread_id(pid).ok().filter(|inner| *inner != pid),
            name,
            runtime,
            version: version(&process, runtime),
            uid: status.euid,
            user: host::user_name(status.euid),
            container,
            pod,
            uptime_seconds: host::uptime().saturating_sub(host::ticks(stat.starttime)).as_millis() as f64 / 1e3,
            cpu_seconds: host::ticks(stat.utime + stat.stime).as_secs_f64(),
            resident_bytes: status.vmrss? << 10,
            threads: status.threads,
        })
    }
}

fn version(process: &Process, runtime: Runtime) -> Option<String> {
    let from_counters = || PerfData::open(process).ok()?.read().ok()?.figures().java_version;
    match runtime {
        Runtime::NativeImage => native_image::version(process).or_else(from_counters),
        Runtime::HotSpot => from_counters().or_else(|| {
            let Tracked { target, unwinder, .. } = &mut Tracked::attach(process, Modules::default()).ok()?;
            Some(unwinder.hotspot(target).ok()??.version())
        }),
    }
}
