//! One process that is being sampled.

use std::io;
use std::time::Duration;

use jlume_linux::Process;
use jlume_model::{Symbols, ThreadId};
use jlume_unwind::hotspot::JavaThread;
use jlume_unwind::{Modules, Unwinder};

use crate::thread_names::ThreadNames;
use crate::virtual_threads::Calm;
use crate::{Error, Live};

/// The flag that makes the JIT record which method each instruction belongs to.
pub(crate) const PRECISE_FLAG: &str = "DebugNonSafepoints";

/// A process, with what has been learnt of its code and threads.
pub(crate) struct Tracked {
    pub target: Live,
    pub unwinder: Unwinder,
    pub names: ThreadNames,
    pub calm: Calm,
}

impl Tracked {
    /// A process whose mappings are still to be reported.
    pub fn new(pid: u32, unwinder: Unwinder) -> Self {
        Self { target: Live::of_pid(pid), unwinder, names: ThreadNames::new(pid), calm: Calm::default() }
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
        Ok(Self { target, unwinder, names: ThreadNames::new(process.pid()), calm: Calm::default() })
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
        let now = jlume_linux::host::monotonic();
        let listed_since = now - (now.saturating_sub(first_seen) / 2).min(Duration::from_secs(10));
        self.names.java_thread(tid, listed_since, self.unwinder.hotspot(&self.target).ok()??, &self.target)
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
