//! One process that is being sampled.

use std::io;
use std::time::{Duration, Instant};

use jlume_linux::{Process, host};
use jlume_model::{Symbols, ThreadId};
use jlume_unwind::hotspot::JavaThread;
use jlume_unwind::{Modules, Unwinder};

use crate::thread_names::ThreadNames;
use crate::{Error, Live};

/// The flag that makes the JIT record which method each instruction belongs to.
pub(crate) const PRECISE_FLAG: &str = "DebugNonSafepoints";

/// Where nothing reports new code, the mappings are read again after this long, in case a library has been replaced.
const MAPPINGS_LIFETIME: Duration = Duration::from_secs(2);
/// A walk that goes wrong has them read sooner, for at most one part in this many of the time.
const MAPPING_SHARE: u32 = 25;

/// The JVM's count of collections, and the time on the monotonic clock since which it is known to have had that value.
#[derive(Clone, Copy, Default)]
pub(crate) struct Calm(pub Option<(u64, Duration)>);

impl Calm {
    pub fn since_now(count: Option<u64>) -> Self {
        Self(count.map(|count| (count, host::monotonic())))
    }
}

/// A process, with what has been learnt of its code and threads.
pub(crate) struct Tracked {
    pub target: Live,
    pub unwinder: Unwinder,
    pub names: ThreadNames,
    pub calm: Calm,
    /// When [`Self::refresh_code`] last read the mappings, and how long that took.
    mapped: Option<(Instant, Duration)>,
}

impl Tracked {
    /// A process whose mappings are still to be reported.
    pub fn new(pid: u32, unwinder: Unwinder) -> Self {
        Self { target: Live::of_pid(pid), unwinder, names: ThreadNames::new(pid), calm: Calm::default(), mapped: None }
    }

    /// A running process, checked to be readable and, if it is a JVM, of a known layout.
    pub fn attach(process: &Process, modules: Modules) -> Result<Self, Error> {
        let target = Live::new(process.clone());
        let mut unwinder = Unwinder::new(modules);
        target.map_code(&mut unwinder).map_err(|error| Error::reading(process, error))?;
        // Permission is checked before the address.
        if let Some(error) =
            process.read(0, &mut [0]).err().filter(|error| error.kind() == io::ErrorKind::PermissionDenied)
        {
            return Err(Error::reading(process, error));
        }
        if unwinder.hotspot(&target)?.is_none() {
            unwinder.prepare_images(&target);
        }
        let calm = Calm::since_now(unwinder.hotspot(&target)?.and_then(|jvm| jvm.collections(&target)));
        Ok(Self { target, unwinder, names: ThreadNames::new(process.pid()), calm, mapped: None })
    }

    /// The thread, under the name that it had at `time` on the monotonic clock.
    #[inline]
    pub fn thread(&mut self, tid: u32, time: Duration, symbols: &mut Symbols) -> ThreadId {
        self.thread_on_stack(tid, time, || None, symbols)
    }

    /// The same for a thread whose stack pointer `sp` can give. Only that leads to a whole name in a native image.
    #[inline]
    pub fn thread_on_stack(
        &mut self,
        tid: u32,
        time: Duration,
        sp: impl FnOnce() -> Option<u64>,
        symbols: &mut Symbols,
    ) -> ThreadId {
        self.names
            .cached(tid, time)
            .unwrap_or_else(|| self.names.read(tid, time, sp(), &mut self.unwinder, &self.target, symbols))
    }

    /// The JVM's object for a thread that has been known since `first_seen` on the monotonic clock.
    pub fn java_thread(&mut self, tid: u32, first_seen: Duration) -> Option<JavaThread> {
        // The older a thread is, the less likely it is to become a Java thread, and the older a list will do.
        let now = host::monotonic();
        let listed_since = now - (now.saturating_sub(first_seen) / 2).min(Duration::from_secs(10));
        self.names.java_thread(tid, listed_since, self.unwinder.hotspot(&self.target).ok()??, &self.target)
    }

    /// Reads the mappings again if that is due, for a source that is not told of new code. Says whether it did.
    pub fn refresh_code(&mut self, has_walk_failed: bool) -> bool {
        let lifetime = |cost| if has_walk_failed { cost * MAPPING_SHARE } else { MAPPINGS_LIFETIME };
        if self.mapped.is_some_and(|(then, cost)| then.elapsed() < lifetime(cost)) {
            return false;
        }
        let before = host::own_thread_time();
        let is_read = self.target.map_code(&mut self.unwinder).is_ok();
        self.mapped = Some((Instant::now(), host::own_thread_time() - before));
        is_read
    }

    /// Turns on the JVM's flag for exact inlining. This is jlume's only write to a target's memory.
    pub fn make_precise(&mut self, process: &Process) -> Result<(), Error> {
        let jvm = self.unwinder.hotspot(&self.target)?.ok_or(Error::NoJvm(process.pid()))?;
        // The address comes from the target, so the write must at least hit a boolean.
        let is_off = |address: &u64| jlume_unwind::Memory::uint(&self.target, *address, 1) == Ok(0);
        match jvm.flags.address(PRECISE_FLAG).filter(is_off) {
            Some(address) => process.write(address, &[1]).map_err(|error| Error::Precise(process.pid(), error)),
            None if jvm.flags.is_on(PRECISE_FLAG, &self.target) => Ok(()),
            None => Err(Error::Precise(process.pid(), io::Error::other("the JVM has no such flag"))),
        }
    }
}
