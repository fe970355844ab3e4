//! What can be done with one process.

use jlume_control::attach::Attached;
use jlume_control::hsperf::PerfData;
use jlume_linux::{Process, ptrace};
use jlume_unwind::{Modules, hotspot};

use super::{Check, Status};
use crate::Error;
use crate::tracked::{PRECISE_FLAG, Tracked};

const MEMORY: &str = "memory";
const JAVA_FRAMES: &str = "Java frames";

pub(super) struct Checks {
    pub all: Vec<Check>,
    pub can_read: bool,
    pub can_trace: bool,
    pub can_attach: bool,
}

impl Checks {
    pub fn of(process: &Process) -> Self {
        let readable = Check::new(MEMORY, Status::Ok, "it can be read");
        let tracked = Tracked::attach(process, Modules::default());
        let can_read = tracked.is_ok();
        // Flight Recorder stands in for a denied sampler and on a JDK that is too new, but not on a strange JVM.
        let is_unknown = matches!(&tracked, Err(Error::Jvm(error)) if !matches!(error, hotspot::Error::TooNew(_)));
        let mut all = match tracked {
            Ok(mut tracked) => [vec![readable], frames(&mut tracked)].concat(),
            Err(Error::Jvm(error)) => vec![readable, Check::new(JAVA_FRAMES, Status::Missing, error)],
            Err(error @ (Error::WrongUser { .. } | Error::Yama { .. } | Error::MayNotRead(_))) => {
                vec![Check::new(MEMORY, Status::Missing, error).needs_capability("SYS_PTRACE")]
            }
            Err(error) => vec![Check::new(MEMORY, Status::Missing, error)],
        };
        let debugger = ptrace::debugger(process).map(|tracer| Error::Traced { pid: process.pid(), tracer });
        let can_trace = debugger.is_none();
        all.extend(debugger.map(|error| Check::new("thread stops", Status::Missing, error)));
        let attach = Attached::check(process);
        let can_attach = attach.is_ok() && !is_unknown;
        all.push(verdict(
            "GC and heap figures",
            PerfData::open(process).and_then(|data| data.read()),
            "from hsperfdata",
        ));
        all.push(verdict("attach", attach, "for Flight Recorder: -e alloc, lock and leak, and `jlume jfr`"));
        Self { all, can_read, can_trace, can_attach }
    }
}

fn verdict<T>(name: &'static str, result: Result<T, impl ToString>, found: &str) -> Check {
    result.map_or_else(|error| Check::new(name, Status::Missing, error), |_| Check::new(name, Status::Ok, found))
}

fn frames(Tracked { target, unwinder, .. }: &mut Tracked) -> Vec<Check> {
    let mut checks = Vec::new();
    if let Ok(Some(jvm)) = unwinder.hotspot(target) {
        checks.push(Check::new(JAVA_FRAMES, Status::Ok, format!("HotSpot {}", jvm.version())));
        checks.push(inlining(jvm.flags.is_on(PRECISE_FLAG, target)));
    }
    for (name, _, image) in unwinder.images() {
        let version = image.version.as_ref().map_or_else(String::new, |version| format!(" ({version})"));
        checks.push(match &image.tables {
            Ok(_) => Check::new(JAVA_FRAMES, Status::Ok, format!("native image {name}{version}")),
            Err(error) => Check::new(JAVA_FRAMES, Status::Limited, format!("native image {name}{version}: {error}"))
                .fix("jvm", "build the image with -H:-DeleteLocalSymbols"),
        });
    }
    if checks.is_empty() {
        checks.push(Check::new(
            JAVA_FRAMES,
            Status::Missing,
            "it is no HotSpot JVM that has started, and no native image",
        ));
    }
    let rebuilt = unwinder.rebuilt_modules().collect::<Vec<_>>().join(", ");
    if !rebuilt.is_empty() {
        let why = format!("{rebuilt} has been deleted or replaced on disk, so only exported functions have names");
        let check = Check::new("native names", Status::Limited, why);
        checks.push(check.fix("host", "run jlume as root, or restart the process"));
    }
    checks
}

fn inlining(is_precise: bool) -> Check {
    const NAME: &str = "inlined frames";
    if is_precise {
        return Check::new(NAME, Status::Ok, format!("{PRECISE_FLAG} is on"));
    }
    Check::new(
        NAME,
        Status::Limited,
        format!("{PRECISE_FLAG} is off, so time in an inlined method may show as its caller's"),
    )
    .fix("jvm", format!("-XX:+UnlockDiagnosticVMOptions -XX:+{PRECISE_FLAG}"))
    .fix("host", "jlume record --precise, for code that is compiled from then on")
}
