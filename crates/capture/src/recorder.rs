//! What every source writes to: the profile, and the processes that it is of.

use std::time::Duration;

use hashbrown::HashMap;
use jlume_linux::{Process, host};
use jlume_model::{FrameId, Profile, StackId, Timestamp};
use jlume_unwind::{Modules, Unwinder};

use crate::kernel::KernelFrames;
use crate::tracked::{PRECISE_FLAG, Tracked};

pub(crate) struct Recorder {
    pub profile: Profile,
    pub processes: HashMap<u32, Tracked>,
    pub modules: Modules,
    pub kernel: KernelFrames,
    /// Whether the CPU sampler gets no tick that lands in the kernel.
    pub misses_kernel_time: bool,
    /// The moment at which the monotonic clock read zero.
    origin: Timestamp,
    /// Each thread's last stack, outermost first. The next one mostly shares it, and so spares the lookups.
    last_stacks: HashMap<u32, Vec<(FrameId, StackId)>>,
}

impl Recorder {
    pub fn new(is_frugal: bool) -> Self {
        let origin =
            Timestamp::from_nanos(Timestamp::now().nanos().saturating_sub(host::monotonic().as_nanos() as u64));
        let (profile, processes, kernel, last_stacks) = Default::default();
        let mut modules = Modules::default();
        modules.is_frugal = is_frugal;
        Self { profile, processes, modules, kernel, misses_kernel_time: false, origin, last_stacks }
    }

    /// The moment of a reading of the monotonic clock.
    pub fn timestamp(&self, monotonic: Duration) -> Timestamp {
        self.origin.after(monotonic)
    }

    /// The process with this id, which is tracked from now on if it was not.
    pub fn track(&mut self, pid: u32) -> &mut Tracked {
        self.processes.entry(pid).or_insert_with(|| {
            let mut tracked = Tracked::new(pid, Unwinder::new(self.modules.clone()));
            // A process that has ended has no mappings, and its frames no names.
            let _ = tracked.target.map_code(&mut tracked.unwinder);
            tracked
        })
    }

    /// The tracked processes that had not ended when they were first seen.
    pub fn running(&self) -> impl Iterator<Item = &Process> {
        self.processes.values().filter_map(|tracked| tracked.target.process())
    }

    /// The stack of a thread's frames, given outermost first, under the marker for `incomplete` if that is a reason.
    pub fn stack(
        &mut self,
        tid: u32,
        incomplete: Option<&str>,
        frames: impl Iterator<Item = FrameId>,
    ) -> Option<StackId> {
        let symbols = &mut self.profile.symbols;
        let marker = incomplete.map(|reason| symbols.incomplete(reason));
        let last = self.last_stacks.entry(tid).or_default();
        let (mut stack, mut depth) = (None, 0);
        for frame in marker.into_iter().chain(frames) {
            if last.get(depth).is_none_or(|known| known.0 != frame) {
                last.truncate(depth);
                last.push((frame, symbols.push(stack, frame)));
            }
            stack = Some(last[depth].1);
            depth += 1;
        }
        stack
    }

    pub fn thread_ended(&mut self, pid: u32, tid: u32) {
        self.last_stacks.remove(&tid);
        if let Some(tracked) = self.processes.get_mut(&pid) {
            tracked.names.ended(tid);
        }
    }

    /// Stops tracking a process.
    pub fn forget(&mut self, pid: u32) {
        self.describe(pid);
        self.processes.remove(&pid);
    }

    /// Adds what is known of a process's threads, runtime and blind spots to the profile.
    pub fn describe(&mut self, pid: u32) {
        let Some(Tracked { target, unwinder, names, .. }) = self.processes.get_mut(&pid) else { return };
        if !names.corrections.is_empty() {
            let samples = self.profile.tables.iter_mut().flat_map(|table| &mut table.samples);
            for thread in samples.filter_map(|sample| sample.thread.as_mut()) {
                *thread = *names.corrections.get(thread).unwrap_or(thread);
            }
            names.corrections.clear();
        }
        let provenance = &mut self.profile.provenance;
        match unwinder.hotspot(target) {
            Ok(Some(jvm)) => {
                provenance.runtime.get_or_insert_with(|| format!("HotSpot {}", jvm.version()));
                if jvm.has_coarse_code() {
                    provenance.note(format!(
                        "Some code was compiled without {PRECISE_FLAG}, so time in an inlined method may show as its \
                         caller's own; --precise makes code that is compiled from then on exact."
                    ));
                }
            }
            Ok(None) => {}
            Err(error) => provenance.note(format!("Process {pid} has no Java frames: {error}.")),
        }
        for library in unwinder.rebuilt_modules() {
            provenance.note(format!(
                "{library} has been deleted or replaced on disk, so only its exported functions have names; root can \
                 read the old file."
            ));
        }
        crate::native_image::describe(unwinder, pid, provenance);
    }

    /// See [`Profile::clear_recorded`].
    pub fn clear_recorded(&mut self) {
        self.profile.clear_recorded();
        self.last_stacks.clear();
    }
}
