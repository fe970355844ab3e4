//! The locks that threads wait for. A lock can change hands while its waiters sleep, so each is read at every look.

use hashbrown::{HashMap, HashSet};
use jlume_linux::host;
use jlume_model::{Symbols, Thread, ThreadId};
use jlume_unwind::hotspot::JavaThread;

use crate::awaited::Lock;
use crate::recorder::Recorder;
use crate::tracked::Tracked;
use crate::virtual_threads;

/// A process, and the address that a lock had in it when a waiter was read.
pub(super) type LockId = (u32, u64);

struct Contended {
    lock: Lock,
    waiters: HashMap<u32, JavaThread>,
    holder: Option<ThreadId>,
}

#[derive(Default)]
pub(super) struct Locks {
    contended: HashMap<LockId, Contended>,
    /// The threads that have held one since this was last cleared.
    pub holders: HashSet<u32>,
}

impl Locks {
    /// Adds a waiter, and returns the holder.
    pub fn join(
        &mut self,
        id: LockId,
        lock: Lock,
        waiter: (u32, JavaThread),
        recorder: &mut Recorder,
    ) -> Option<ThreadId> {
        let contended = self.contended.entry(id).or_insert_with(|| {
            let holder = holder(id.0, lock, waiter.1, recorder);
            Contended { lock, waiters: HashMap::new(), holder }
        });
        contended.waiters.extend([waiter]);
        contended.holder
    }

    pub fn leave(&mut self, id: LockId, tid: u32) {
        if let Some(contended) = self.contended.get_mut(&id) {
            contended.waiters.remove(&tid);
        }
    }

    /// Reads each lock's holder, and calls `changed` with each waiter of those that have a new one.
    pub fn update(&mut self, recorder: &mut Recorder, mut changed: impl FnMut(u32, Option<ThreadId>)) {
        self.contended.retain(|(pid, _), contended| {
            let Some(waiter) = contended.waiters.values().next() else { return false };
            let holder = holder(*pid, contended.lock, *waiter, recorder);
            self.holders.extend(holder.and_then(|holder| recorder.profile.symbols[holder].os_id));
            if std::mem::replace(&mut contended.holder, holder) != holder {
                contended.waiters.keys().for_each(|tid| changed(*tid, holder));
            }
            true
        });
    }
}

fn holder(pid: u32, lock: Lock, waiter: JavaThread, recorder: &mut Recorder) -> Option<ThreadId> {
    let (tracked, symbols) = (recorder.processes.get_mut(&pid)?, &mut recorder.profile.symbols);
    let holder = lock.holder(waiter, tracked.unwinder.hotspot(&tracked.target).ok()??, &tracked.target)?;
    let platform = holder.thread.and_then(|thread| thread_id(thread, tracked, symbols));
    let Some(identity) = holder.virtual_thread else { return platform };
    let carrier = platform.map_or(Thread { pid: Some(pid), ..Thread::default() }, |carrier| symbols[carrier]);
    Some(virtual_threads::intern(&identity, carrier, symbols))
}

fn thread_id(thread: JavaThread, tracked: &mut Tracked, symbols: &mut Symbols) -> Option<ThreadId> {
    let inner_id = tracked.unwinder.hotspot(&tracked.target).ok()??.threads.os_id(thread, &tracked.target)?;
    let tid = tracked.names.outer_id(inner_id, &tracked.target)?;
    Some(tracked.thread(tid, host::monotonic(), symbols))
}
