//! A dump of every thread, taken without the JVM's help: no signal, attach socket or safepoint.
//!
//! Threads are read one after another, so each stack is exact and the dump as a whole is not of one instant. A
//! deadlock is only reported if a second reading finds it again.

mod copy;
mod deadlock;
mod describe;
mod text;

use jlume_linux::Process;
use jlume_model::Symbols;
use jlume_unwind::Modules;
use serde::Serialize;

use crate::tracked::Tracked;
use crate::{Error, discovery};

/// How many virtual threads a dump has, unless it is told otherwise.
pub const VIRTUAL_THREADS: usize = 1000;

/// The threads of one process. `Display` gives jstack's layout, and `Serialize` the form of `threads --json`.
#[derive(Debug, Serialize)]
pub struct Dump {
    /// The process id.
    pub pid: u32,
    /// The main class, jar or executable.
    pub target: Option<String>,
    /// The JVM's name and version.
    pub runtime: Option<String>,
    /// Java threads by id, each carrier followed by its virtual thread; then other virtual threads; then the rest.
    pub threads: Vec<Thread>,
    /// Cycles of threads that each wait for the next, as places in `threads`.
    pub deadlocks: Vec<Vec<usize>>,
    /// What a reader should know, each one sentence.
    pub notes: Vec<String>,
}

/// One thread.
#[derive(Debug, Default, Serialize)]
pub struct Thread {
    /// Its Java name, or else the kernel's.
    pub name: String,
    /// What `Thread.getId` returns.
    pub id: Option<u64>,
    /// The kernel's id as this host sees it; for a virtual thread, its carrier's.
    pub os_id: Option<u32>,
    /// Whether it is a virtual thread.
    #[serde(rename = "virtual")]
    pub is_virtual: bool,
    /// The id of the virtual thread that is mounted on it.
    pub carries: Option<u64>,
    /// Whether it is a daemon thread.
    #[serde(rename = "daemon")]
    pub is_daemon: Option<bool>,
    /// Its Java priority.
    pub priority: Option<u64>,
    /// Its nice value.
    pub os_priority: Option<i64>,
    /// The CPU time that it has used.
    pub cpu_seconds: Option<f64>,
    /// The time since it started.
    pub elapsed_seconds: Option<f64>,
    /// Its `Thread.State`, such as `TIMED_WAITING`.
    pub state: Option<&'static str>,
    /// How it waits: `sleeping`, `parking` or `on object monitor`.
    pub waits: Option<&'static str>,
    /// Whether it was asleep in the kernel, or stopped.
    #[serde(rename = "asleep")]
    pub is_asleep: bool,
    /// Its frames, innermost first.
    pub frames: Vec<Frame>,
    /// Why the frames end before the thread's first.
    pub incomplete: Option<&'static str>,
    /// The `java.util.concurrent` locks that it holds and others wait for.
    pub synchronizers: Vec<Lock>,
    #[serde(skip)]
    java_thread: Option<u64>,
}

/// A Java method, a native function or a stub.
#[derive(Debug, Serialize)]
pub struct Frame {
    /// `java.lang.Thread.sleep`, or a demangled symbol.
    pub name: String,
    /// What sort of code it is.
    pub kind: FrameKind,
    /// A Java method's module and its version, or a native function's library.
    pub module: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// The line in it.
    pub line: Option<u32>,
    /// What it waits for and holds, innermost first.
    pub locks: Vec<Lock>,
}

/// What sort of code a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameKind {
    /// A Java method.
    Java,
    /// A Java method declared `native`.
    NativeMethod,
    /// Anything else: the JVM's own code and stubs, and libraries.
    Native,
}

/// An object that a thread holds or waits for.
#[derive(Clone, Debug, Serialize)]
pub struct Lock {
    /// What the thread does with it.
    pub action: Action,
    /// Its address, such as `0x000000071a2b3c40`, which a collection can change.
    pub address: String,
    /// Its class, or `java.lang.Class for NAME`.
    pub class: String,
    /// The thread that holds what this one waits for, as a place in the dump's threads.
    pub holder: Option<usize>,
}

/// What a thread does with a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// It holds it.
    Locked,
    /// It has entered it, and given it up for the length of an `Object.wait`.
    Released,
    /// It would hold it, had the JIT not proved that needless.
    Eliminated,
    /// It waits to enter the monitor.
    Entering,
    /// It waits in `Object.wait` to be notified.
    Waiting,
    /// It has been notified, and waits to enter the monitor again.
    Reentering,
    /// It is parked on it.
    Parked,
}

impl Dump {
    /// Reads every platform thread of `process`, and up to `virtual_threads` of those that are not mounted.
    pub fn take(process: &Process, virtual_threads: usize) -> Result<Self, Error> {
        let mut tracked = Tracked::attach(process, Modules::default())?;
        let mut runtime = tracked.unwinder.hotspot(&tracked.target)?.map(|jvm| {
            jvm.keep_exact_names();
            format!("HotSpot {}", jvm.version())
        });
        let tids = process.threads().map_err(|error| Error::reading(process, error))?;
        let (mut symbols, mut notes) = (Symbols::default(), Vec::new());
        let mut reader = copy::Reader { tracked: &mut tracked, process, symbols: &mut symbols };
        let (mut readings, usage) = std::thread::scope(|scope| {
            let usage = scope.spawn(|| describe::Usage::read(process, &tids));
            (reader.platform_threads(&tids), usage.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        if readings.is_empty() {
            return Err(Error::reading(process, std::io::ErrorKind::PermissionDenied.into()));
        }
        if !reader.add_unmounted(&mut readings, virtual_threads) {
            notes.push(format!(
                "Only {virtual_threads} of the virtual threads are here; --virtual-threads sets that number."
            ));
        }
        if process.stat().is_ok_and(|stat| matches!(stat.state, 'T' | 't')) {
            notes.push(format!("The process is stopped; `kill -CONT {}` lets it go on.", process.pid()));
        }
        let (mut threads, waits) = describe::threads(&readings, &mut tracked, &mut symbols);
        threads.iter_mut().for_each(|thread| usage.add_to(thread));
        let deadlocks = deadlock::find(&waits, |reading| readings[reading].waits_still(&mut tracked));
        let mut provenance = jlume_model::Provenance::default();
        crate::native_image::describe(&tracked.unwinder, process.pid(), &mut provenance);
        runtime = runtime.or(provenance.runtime);
        notes.extend(provenance.notes);
        Ok(Self { pid: process.pid(), target: discovery::name(process), runtime, threads, deadlocks, notes })
    }
}
