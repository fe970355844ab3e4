//! Threads' full names, as 15 bytes often cannot tell two pools apart, and JDK 8 gives the kernel no names at all.

use hashbrown::HashMap;
use jlume_linux::{Process, host};
use jlume_model::Symbols;
use jlume_unwind::Modules;

use crate::discovery::{self, Runtime};
use crate::tracked::Tracked;

#[derive(Default)]
pub(super) struct JavaNames {
    /// By process id; `None` for a JVM that cannot be read.
    jvms: HashMap<u32, Option<Tracked>>,
    symbols: Symbols,
}

impl JavaNames {
    /// Gets ready to name the threads of `process`, if it is a JVM by now.
    pub fn meet(&mut self, process: &Process) {
        if !self.jvms.contains_key(&process.pid()) && discovery::runtime(process) == Some(Runtime::HotSpot) {
            self.jvms.insert(process.pid(), Tracked::attach(process, Modules::default()).ok());
        }
    }

    /// Forgets all processes but these.
    pub fn keep(&mut self, processes: &[Process]) {
        self.jvms.retain(|pid, _| processes.iter().any(|process| process.pid() == *pid));
    }

    /// Whether [`Self::of`] would give a name that was read a moment ago, and may have changed.
    pub fn is_cached(&self, pid: u32, tid: u32) -> bool {
        let jvm = self.jvms.get(&pid).and_then(Option::as_ref);
        jvm.is_some_and(|jvm| jvm.names.cached(tid, host::monotonic()).is_some())
    }

    /// The Java name of a thread that has one.
    pub fn of(&mut self, pid: u32, tid: u32) -> Option<String> {
        let id = self.jvms.get_mut(&pid)?.as_mut()?.thread(tid, host::monotonic(), &mut self.symbols);
        let thread = self.symbols[id];
        thread.java_id.and(thread.name).map(|name| self.symbols[name].to_owned())
    }
}
