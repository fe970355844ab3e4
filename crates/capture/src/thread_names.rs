//! The full names of one process's threads. The kernel keeps only 15 bytes, so they come from the Java heap.

use std::time::Duration;

use hashbrown::HashMap;
use jlume_model::{Symbols, Thread, ThreadId};
use jlume_unwind::Unwinder;
use jlume_unwind::hotspot::{HotSpot, JavaThread};

use crate::Live;
use crate::native_image::ImageHeaps;

/// How long a Java name is trusted. A thread that another renames tells the kernel nothing.
const NAME_LIFETIME: Duration = Duration::from_millis(250);
/// A thread that is not a Java thread may become one, so it is looked for again at growing intervals.
const RETRIES: std::ops::Range<Duration> = Duration::from_millis(5)..Duration::from_secs(10);

#[derive(Default)]
struct Known {
    /// The kernel's name.
    short_name: Option<String>,
    inner_id: Option<u32>,
    id: Option<ThreadId>,
    has_java_name: bool,
    /// The time on the monotonic clock up to which `id` is trusted.
    until: Duration,
    retry: Duration,
}

pub(crate) struct ThreadNames {
    pid: u32,
    known: HashMap<u32, Known>,
    /// By the id inside the process's PID namespace.
    java_threads: HashMap<u32, JavaThread>,
    /// When `java_threads` was read.
    listed_at: Duration,
    image_heaps: ImageHeaps,
    /// Threads that were recorded under the kernel's name, each with what its Java name then turned out to be.
    pub corrections: HashMap<ThreadId, ThreadId>,
    /// Whether the process has a PID namespace of its own, once that has been asked.
    is_nested: Option<bool>,
}

impl ThreadNames {
    pub fn new(pid: u32) -> Self {
        let (known, java_threads, listed_at, image_heaps, corrections) = Default::default();
        Self { pid, known, java_threads, listed_at, image_heaps, corrections, is_nested: None }
    }

    /// The kernel's name for a thread, if it has reported one.
    pub fn short_name(&self, tid: u32) -> Option<String> {
        self.known.get(&tid)?.short_name.clone()
    }

    /// Records a new thread, which starts with its parent's name.
    pub fn born(&mut self, tid: u32, short_name: Option<String>) {
        self.known.insert(tid, Known { short_name, ..Known::default() });
    }

    pub fn renamed(&mut self, tid: u32, short_name: String) {
        let known = self.known.entry(tid).or_default();
        (known.short_name, known.until, known.retry) = (Some(short_name), Duration::ZERO, Duration::ZERO);
    }

    pub fn ended(&mut self, tid: u32) {
        self.known.remove(&tid);
    }

    /// The thread as it was known at `time`, if that needs no new reading.
    #[inline]
    pub fn cached(&self, tid: u32, time: Duration) -> Option<ThreadId> {
        self.known.get(&tid).filter(|known| time < known.until)?.id
    }

    /// The thread with its present name.
    pub fn read(
        &mut self,
        tid: u32,
        time: Duration,
        sp: Option<u64>,
        unwinder: &mut Unwinder,
        target: &Live,
        symbols: &mut Symbols,
    ) -> ThreadId {
        let identity = unwinder.hotspot(target).ok().flatten().and_then(|jvm| {
            let thread = self.java_thread(tid, time, jvm, target)?;
            let object = jvm.threads.object(thread, &mut jvm.heap, target)?;
            jvm.heap.thread_identity(&object, target)
        });
        let known = self.known.entry(tid).or_default();
        known.retry = (known.retry * 2).clamp(RETRIES.start, RETRIES.end);
        known.until = time + if identity.is_some() || known.has_java_name { NAME_LIFETIME } else { known.retry };
        let mut is_first_whole_name = false;
        let (name, java_id) = match (identity, known.id) {
            (Some((name, java_id)), _) => (Some(name), Some(java_id)),
            // The thread has ended, or the collector is moving its name.
            (None, Some(id)) if known.has_java_name => return id,
            (None, _) => {
                if known.short_name.is_none() {
                    known.short_name = target.process().and_then(|process| process.thread_name(tid).ok());
                }
                let whole = (known.short_name.as_deref().zip(sp))
                    .and_then(|(end, sp)| self.image_heaps.thread_name(end, sp, unwinder, target));
                // It is found by its end, which changes only when the kernel reports a new name.
                if whole.is_some() {
                    known.until = Duration::MAX;
                    let earlier = known.id.and_then(|id| symbols[id].name);
                    is_first_whole_name = earlier.map(|name| &symbols[name]) == known.short_name.as_deref();
                }
                (whole.or_else(|| known.short_name.clone()), None)
            }
        };
        is_first_whole_name |= !std::mem::replace(&mut known.has_java_name, java_id.is_some()) && java_id.is_some();
        let name = name.map(|name| symbols.strings.intern(&name));
        let thread = Thread { name, java_id, os_id: Some(tid), pid: Some(self.pid), ..Thread::default() };
        let id = symbols.threads.intern(thread);
        self.corrections.extend(known.id.replace(id).filter(|_| is_first_whole_name).map(|earlier| (earlier, id)));
        id
    }

    fn is_nested(&mut self, target: &Live) -> Option<bool> {
        self.is_nested = self.is_nested.or_else(|| Some(target.process()?.status().ok()?.nspid?.len() > 1));
        self.is_nested
    }

    /// A thread's id inside the process's PID namespace.
    fn inner_id(&mut self, tid: u32, target: &Live) -> Option<u32> {
        if self.is_nested(target) != Some(true) {
            return Some(tid);
        }
        let known = self.known.entry(tid).or_default();
        known.inner_id = known.inner_id.or_else(|| target.process()?.inner_thread_id(tid).ok());
        known.inner_id
    }

    /// The reverse, for a thread that has been asked about.
    pub fn outer_id(&mut self, inner_id: u32, target: &Live) -> Option<u32> {
        if self.is_nested(target) != Some(true) {
            return Some(inner_id);
        }
        self.known.iter().find(|(_, known)| known.inner_id == Some(inner_id)).map(|(tid, _)| *tid)
    }

    /// The JVM's object for a thread that existed at `time`.
    pub fn java_thread(&mut self, tid: u32, time: Duration, jvm: &HotSpot, target: &Live) -> Option<JavaThread> {
        let inner_id = self.inner_id(tid, target)?;
        let listed = |threads: &HashMap<u32, JavaThread>| {
            threads.get(&inner_id).copied().filter(|thread| jvm.threads.os_id(*thread, target) == Some(inner_id))
        };
        listed(&self.java_threads).or_else(|| {
            if self.listed_at > time {
                return None;
            }
            self.listed_at = jlume_linux::host::monotonic();
            self.java_threads = jvm.threads.all(target).into_iter().collect();
            listed(&self.java_threads)
        })
    }
}
