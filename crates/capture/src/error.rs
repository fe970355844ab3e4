//! Why a capture cannot start or go on, and what to do about it.

use std::io;

use jlume_linux::perf::NameError;
use jlume_linux::{Process, host};
use jlume_unwind::hotspot;

use crate::{Rate, discovery};

/// A capture failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Target(#[from] discovery::Error),
    #[error(transparent)]
    UnknownEvent(#[from] NameError),
    #[error("{0} cannot be sampled: {1}")]
    EventUnavailable(String, String),
    #[error("this processor, or this virtual machine, cannot sample loads and stores; try `-e page-faults`")]
    NoMemoryEvents,
    #[error("process {0} has no malloc in a shared library, or jlume may not read it")]
    NoAllocator(u32),
    #[error("cannot set uprobes on malloc: {0}; they need root, and a kernel with CONFIG_UPROBE_EVENTS")]
    Uprobes(io::Error),
    #[error(
        "on this kernel, probes on malloc could kill process {0}, which has a seccomp filter; use Linux 6.12.14, \
         6.13.3 or later, or -e page-faults"
    )]
    UnsafeProbes(u32),
    #[error("process {0} is not a HotSpot JVM, so it has no generated code to name")]
    NoGeneratedCode(u32),
    #[error("sampling every process needs root or the capability PERFMON; give a target instead")]
    HostDenied,
    #[error("{0} needs one running process; give its id or name as the target")]
    NeedsTarget(String),
    #[error("{0} is not a cgroup's folder; `cat /proc/PID/cgroup` gives a path below /sys/fs/cgroup")]
    NoCgroup(String),
    #[error(
        "the kernel samples only cgroups of the hierarchy that has the perf_event controller; give the folder below \
         /sys/fs/cgroup/perf_event, or without that below /sys/fs/cgroup/unified"
    )]
    WrongHierarchy,
    #[error("that is more than {} samples a second; lower -F or raise -c", Rate::MOST_HERTZ)]
    TooFast,
    #[error("kernel.perf_event_max_sample_rate allows {0} samples a second; lower -F, or give -c")]
    AboveKernelRate(i64),
    #[error("process {pid} belongs to {owner}; run jlume as that user, or as root")]
    WrongUser { pid: u32, owner: String },
    #[error(
        "kernel.yama.ptrace_scope is {scope}, so jlume may not read process {pid}; run jlume as root, start the \
         program with `jlume record -- COMMAND`, or run `sudo sysctl kernel.yama.ptrace_scope=0`"
    )]
    Yama { pid: u32, scope: i64 },
    #[error(
        "jlume may not read the memory of process {0}; run it as root, and in a container add the capability SYS_PTRACE"
    )]
    MayNotRead(u32),
    #[error("cannot read process {0}: {1}")]
    Process(u32, io::Error),
    #[error(transparent)]
    Jvm(#[from] hotspot::Error),
    #[error("--precise needs a HotSpot JVM that has started, and process {0} is not one")]
    NoJvm(u32),
    #[error("cannot turn on DebugNonSafepoints in process {0}: {1}; leave out --precise")]
    Precise(u32, io::Error),
    #[error("perf_event_open is denied: {0}")]
    PerfDenied(String),
    #[error("a seccomp filter denies ptrace; in a container add the capability SYS_PTRACE")]
    PtraceDenied,
    #[error("process {pid} is being traced by process {tracer}, so its threads cannot be stopped; detach that first")]
    Traced { pid: u32, tracer: u32 },
    #[error(
        "the locked-memory allowance has no room for the sample buffers; end other profilers of this user, or raise \
         `ulimit -l`"
    )]
    LockedMemory,
    #[error("cannot open sampling events: {0}")]
    Perf(io::Error),
    #[error("Flight Recorder failed: {0}")]
    FlightRecorder(jlume_control::recorder::Error),
    #[error("cannot run {0}: {1}")]
    Launch(String, io::Error),
}

impl Error {
    /// Explains a failure to read `process`.
    pub fn reading(process: &Process, error: io::Error) -> Self {
        let pid = process.pid();
        if !process.is_alive() {
            return discovery::Error::NoSuchProcess(pid).into();
        }
        if error.kind() != io::ErrorKind::PermissionDenied {
            return Self::Process(pid, error);
        }
        let owner = process.status().map(|status| status.euid).ok().filter(|&uid| uid != host::own_uid());
        match (owner, host::sysctl("kernel/yama/ptrace_scope")) {
            _ if host::own_uid() == 0 => Self::MayNotRead(pid),
            (Some(uid), _) => Self::WrongUser { pid, owner: host::user_name(uid) },
            (None, Some(scope @ 1..)) => Self::Yama { pid, scope },
            (None, _) => Self::MayNotRead(pid),
        }
    }

    /// Explains a failure of `perf_event_open`.
    pub fn opening_event(error: io::Error) -> Self {
        if !matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) {
            return Self::Perf(error);
        }
        Self::PerfDenied(match host::sysctl("kernel/perf_event_paranoid") {
            None => "this kernel was built without it".to_owned(),
            Some(level @ 3..) if host::own_uid() != 0 => format!(
                "kernel.perf_event_paranoid is {level}; run jlume as root, or run `sudo sysctl kernel.perf_event_paranoid=2`"
            ),
            Some(_) => {
                "a seccomp filter or security module forbids it; in a container add the capability PERFMON".to_owned()
            }
        })
    }
}

impl From<jlume_control::recorder::Error> for Error {
    fn from(error: jlume_control::recorder::Error) -> Self {
        Self::FlightRecorder(error)
    }
}
