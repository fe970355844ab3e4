//! Monitors and the locks of `java.util.concurrent`: who holds them, and in which frame.

use std::ops::Range;

use hashbrown::HashMap;

use super::activity::Identity;
use super::code_cache::{Blob, Kind};
use super::continuations::{is_virtual, scope_at_call};
use super::nmethod::Nmethod;
use super::structs::{Field, Structs};
use super::{Held, HotSpot, JavaThread, Object};
use crate::Memory;
use crate::walk::Walk;

/// The owner of a monitor that was inflated by a thread that does not hold it. Nothing below 3 is a thread.
const ANONYMOUS_OWNER: u64 = 1;
const LEAST_OWNER: u64 = 3;
/// The capacity of a thread's stack of lightweight locks.
const LOCK_STACK_SLOTS: u64 = 8;
/// More monitors than any frame holds, and more scopes than the JIT inlines.
const MOST_IN_FRAME: usize = 1024;
/// The cache of owners is emptied at this size.
const MOST_OWNERS: usize = 10_000;

/// An `ObjectMonitor*`, which is valid while a thread waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Monitor(pub u64);

/// The thread that holds a lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    /// The thread, or its carrier. A virtual thread that is not mounted has none.
    pub thread: Option<JavaThread>,
    /// The virtual thread, if it is one. Of one that is not mounted a monitor knows only the id.
    pub virtual_thread: Option<Identity>,
}

pub(super) struct Locks {
    object: Field,
    owner: Field,
    /// From JDK 24 an owner is a Java thread id, which each `JavaThread` has a copy of.
    owner_id: Option<Field>,
    /// The address in its owner's stack of an anonymous monitor's lock, from JDK 24.
    stack_locker: Option<Field>,
    /// The offset of the end of a thread's lightweight locks, and where they begin.
    lock_stack: Option<(Field, u64)>,
    /// Where an nmethod's constant objects begin, if not straight after its code.
    constants: Option<Field>,
    /// The threads that monitors have named as owners.
    owners: HashMap<u64, Option<JavaThread>>,
}

impl Locks {
    pub fn new(structs: &Structs) -> Option<Self> {
        let lock_stack = || {
            let stack = structs.find(&["JavaThread::_lock_stack"])?;
            let (top, base) = (structs.find(&["LockStack::_top"])?, structs.find(&["LockStack::_base[0]"])?);
            Some((top.within(stack), base.within(stack).offset))
        };
        Some(Self {
            object: structs.find(&["ObjectMonitor::_object"])?,
            owner: structs.find(&["ObjectMonitor::_owner"])?,
            owner_id: structs.find(&["JavaThread::_monitor_owner_id"]),
            stack_locker: structs.find(&["ObjectMonitor::_stack_locker"]),
            lock_stack: lock_stack(),
            constants: structs.find(&["nmethod::_oops_offset"]),
            owners: HashMap::new(),
        })
    }
}

impl HotSpot {
    /// The object that a monitor belongs to.
    pub fn monitor_object(&mut self, monitor: Monitor, memory: &dyn Memory) -> Option<Object> {
        let slot = monitor.0.wrapping_add(self.locks.as_ref()?.object.offset);
        // Threads and monitors got handles in the same release.
        self.heap.root(if self.threads.has_handles { memory.word(slot).ok()? } else { slot }, memory)
    }

    /// The monitor that an object's header points to, unless the JVM keeps those in a table.
    pub fn monitor_of(&mut self, object: &Object, memory: &dyn Memory) -> Option<Monitor> {
        const HAS_MONITOR: u64 = 0b10;
        let monitor =
            Monitor(memory.word(object.address).ok().filter(|header| header & 0b11 == HAS_MONITOR)? ^ HAS_MONITOR);
        (self.monitor_object(monitor, memory)?.address == object.address).then_some(monitor)
    }

    /// The thread that holds a monitor.
    pub fn monitor_holder(&mut self, monitor: Monitor, memory: &dyn Memory) -> Option<Holder> {
        let locks = self.locks.as_ref()?;
        let (owner, id_field) = (locks.owner.read(memory, monitor.0).ok()?, locks.owner_id);
        let stack_locker = || locks.stack_locker?.read(memory, monitor.0).ok().filter(|&address| address != 0);
        let thread = match (owner, id_field) {
            (ANONYMOUS_OWNER, _) => match stack_locker() {
                Some(address) => self.thread_at(address, memory)?,
                None => self.lightweight_holder(monitor, memory)?,
            },
            (..LEAST_OWNER, _) => return None,
            (id, Some(field)) => match self.thread_with_id(id, field, memory) {
                Some(thread) => thread,
                None => {
                    return Some(Holder { thread: None, virtual_thread: Some(Identity { name: String::new(), id }) });
                }
            },
            (address, None) => self.thread_at(address, memory)?,
        };
        let virtual_thread = self.mounted(thread, memory).and_then(|mounted| self.identity(&mounted, memory));
        Some(Holder { thread: Some(thread), virtual_thread })
    }

    /// The thread that `address` is, or has on its stack.
    fn thread_at(&mut self, address: u64, memory: &dyn Memory) -> Option<JavaThread> {
        let [end, size] = self.activity.as_ref()?.stack();
        let holds = |end: u64, size: u64| (end.saturating_sub(size)..end).contains(&address);
        let is_it = |thread: JavaThread| {
            thread.0 == address
                || self.activity(thread, memory).is_some_and(|activity| activity.stack.contains(&address))
        };
        let known = self.locks.as_ref()?.owners.get(&address).copied().flatten().filter(|thread| is_it(*thread));
        known.or_else(|| {
            let thread =
                self.threads.find([end, size], memory, |thread, [end, size]| thread.0 == address || holds(end, size));
            self.remember_owner(address, thread)
        })
    }

    fn thread_with_id(&mut self, id: u64, field: Field, memory: &dyn Memory) -> Option<JavaThread> {
        let known = self.locks.as_ref()?.owners.get(&id).copied().flatten();
        known.filter(|thread| field.read(memory, thread.0) == Ok(id)).or_else(|| {
            let thread = self.threads.find([field], memory, |_, [own]| own == id);
            self.remember_owner(id, thread)
        })
    }

    /// The thread that has a monitor's object among its lightweight locks.
    fn lightweight_holder(&mut self, monitor: Monitor, memory: &dyn Memory) -> Option<JavaThread> {
        let object = self.monitor_object(monitor, memory)?.address;
        let locks = self.locks.as_ref()?;
        let (top, base) = locks.lock_stack?;
        let holds = |thread: JavaThread, top: u64| {
            let mut slots = (base..top.min(base.saturating_add(LOCK_STACK_SLOTS * 8))).step_by(8);
            slots.any(|slot| memory.word(thread.0.wrapping_add(slot)) == Ok(object))
        };
        let known = locks.owners.get(&monitor.0).copied().flatten();
        known.filter(|thread| top.read(memory, thread.0).is_ok_and(|top| holds(*thread, top))).or_else(|| {
            let thread = self.threads.find([top], memory, |thread, [top]| holds(thread, top));
            self.remember_owner(monitor.0, thread)
        })
    }

    fn remember_owner(&mut self, key: u64, thread: Option<JavaThread>) -> Option<JavaThread> {
        let owners = &mut self.locks.as_mut()?.owners;
        if owners.len() >= MOST_OWNERS {
            owners.clear();
        }
        owners.insert(key, thread);
        thread
    }

    /// The object that the thread, or the virtual thread mounted on it, is parked on.
    pub fn park_blocker(&mut self, thread: JavaThread, memory: &dyn Memory) -> Option<Object> {
        let object = self.mounted(thread, memory).or_else(|| self.threads.object(thread, &mut self.heap, memory))?;
        self.heap.reference(&object, "parkBlocker", memory)
    }

    /// The thread that holds the lock which others park on as `blocker`. Of a read lock's holders it is the first or
    /// the last, since the lock keeps no list.
    pub fn lock_holder(&mut self, blocker: &Object, memory: &dyn Memory) -> Option<Holder> {
        let fields = ["exclusiveOwnerThread", "firstReader"];
        let thread = fields.iter().find_map(|field| self.heap.reference(blocker, field, memory));
        let thread = thread.or_else(|| self.last_reader(blocker, memory))?;
        let (platform, virtual_thread) = if is_virtual(&thread) {
            (self.heap.reference(&thread, "carrierThread", memory), Some(self.identity(&thread, memory)?))
        } else {
            (Some(thread), None)
        };
        let address = platform.and_then(|thread| self.heap.primitive(&thread, "eetop", 8, memory));
        let thread = address.filter(|&address| address != 0).map(JavaThread);
        (thread.is_some() || virtual_thread.is_some()).then_some(Holder { thread, virtual_thread })
    }

    fn last_reader(&mut self, blocker: &Object, memory: &dyn Memory) -> Option<Object> {
        let counter = self.heap.reference(blocker, "cachedHoldCounter", memory)?;
        self.heap.primitive(&counter, "count", 4, memory).filter(|&count| count != 0)?;
        let id = self.heap.primitive(&counter, "tid", 8, memory)?;
        let mut object_of = |thread: JavaThread| {
            let object = self.threads.object(thread, &mut self.heap, memory)?;
            (self.heap.primitive(&object, "tid", 8, memory)? == id).then_some((thread, object))
        };
        let found = match self.locks.as_ref()?.owners.get(&id) {
            Some(known) => object_of((*known)?),
            None => self.threads.all(memory).into_iter().find_map(|(_, thread)| object_of(thread)),
        };
        self.remember_owner(id, found.as_ref().map(|found| found.0));
        found.map(|found| found.1)
    }

    /// Notes the monitors of the frame that is next to be added, innermost first, if they are wanted.
    pub(super) fn note_monitors(&mut self, blob: &Blob, walk: &mut Walk<'_>) {
        if walk.found.monitors.is_some() {
            match &blob.kind {
                Kind::Interpreter => self.note_interpreted_monitors(walk),
                Kind::Method(nmethod) => self.note_compiled_monitors(blob, nmethod, walk),
                _ => None,
            };
        }
    }

    /// The slot below the bytecode pointer leads to the innermost of the pairs of a lock and an object that lie below it.
    fn note_interpreted_monitors(&mut self, walk: &mut Walk<'_>) -> Option<()> {
        let fp = walk.registers.fp()?;
        let end = fp.wrapping_add_signed((self.conventions.bytecode_pointer_slot - 1) * 8);
        let start = match walk.stack.word(end)?.cast_signed() {
            words @ ..0 => fp.wrapping_add_signed(words.checked_mul(8)?),
            address => address.cast_unsigned(),
        };
        let pairs: Range<u64> = start.max(walk.stack.base)..end;
        for pair in pairs.step_by(16).take(MOST_IN_FRAME) {
            let Some(object) = self.heap.on_stack(walk.stack.word(pair + 8)?, walk.target) else { continue };
            walk.found.monitors.as_mut()?.push(Held { depth: walk.frames.len(), object, is_eliminated: false });
        }
        Some(())
    }

    /// After its parent, method and index, a scope has the offsets of its locals, its expressions and its monitors.
    fn note_compiled_monitors(&mut self, blob: &Blob, nmethod: &Nmethod, walk: &mut Walk<'_>) -> Option<()> {
        let mut scope = scope_at_call(blob, nmethod, walk)?;
        for depth in (walk.frames.len()..).take(MOST_IN_FRAME) {
            let mut stream = self.release.integers(nmethod.scopes.get(scope as usize..).filter(|_| scope != 0)?);
            let [parent, _, _, _, _, monitors] = [(); 6].map(|()| stream.unsigned());
            let mut stream = self.release.integers(nmethod.scopes.get(monitors? as usize..)?);
            let count = if monitors? == 0 { 0 } else { stream.unsigned()?.min(MOST_IN_FRAME as u32) };
            let mut held = Vec::new();
            for _ in 0..count {
                let (_lock, kind, value) = (stream.unsigned()?, stream.unsigned()?, stream.unsigned()?);
                let (object, is_eliminated) = (self.scope_value(kind, value, blob, walk), stream.byte()? != 0);
                held.extend(object.map(|object| Held { depth, object, is_eliminated }));
            }
            walk.found.monitors.as_mut()?.extend(held.into_iter().rev());
            scope = parent?;
        }
        Some(())
    }

    /// The object that a scope names by its place in the frame, or as one of the nmethod's constants.
    fn scope_value(&mut self, kind: u32, value: u32, blob: &Blob, walk: &Walk<'_>) -> Option<Object> {
        const LOCATION: u32 = 0;
        const CONSTANT_OBJECT: u32 = 2;
        const IN_REGISTER: u32 = 0x10;
        const NARROW: u32 = 9;
        let place = u64::from(value >> 5);
        let word = match kind {
            LOCATION if value & IN_REGISTER == 0 => walk.stack.word(walk.registers.sp().wrapping_add(place * 4))?,
            // No other register keeps its value across a call.
            LOCATION => walk.registers.fp().filter(|_| place == self.conventions.frame_pointer_number)?,
            CONSTANT_OBJECT => {
                let start = match self.locks.as_ref()?.constants {
                    Some(offset) => {
                        blob.addresses.start.wrapping_add(offset.read(walk.target, blob.addresses.start).ok()?)
                    }
                    None => blob.instructions.end,
                };
                walk.target.word(start.wrapping_add(u64::from(value.checked_sub(1)?) * 8)).ok()?
            }
            _ => return None,
        };
        self.heap
            .on_stack(if kind == LOCATION && value & 0xf == NARROW { word & 0xffff_ffff } else { word }, walk.target)
    }
}
