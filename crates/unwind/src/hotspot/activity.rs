//! What a Java thread is doing, and what can be read of it only while it does not move.

use std::ops::Range;

use super::continuations::Chunk;
use super::locks::Monitor;
use super::structs::{Field, Structs};
use super::{Error, HotSpot, JavaThread, Object};
use crate::Memory;
use crate::arch::Registers;

pub(super) struct ActivityLayout {
    anchor: u64,
    state: Field,
    in_native: u64,
    in_java: u64,
    stack_base: Field,
    stack_size: Field,
    entering: Field,
    waiting: Field,
    /// The part of a `JavaThread` that holds them all.
    span: Range<u64>,
}

impl ActivityLayout {
    pub fn new(structs: &Structs) -> Result<Self, Error> {
        let field = |name: &str| structs.field(&[&format!("JavaThread::{name}"), &format!("Thread::{name}")]);
        let (anchor, state) = (field("_anchor")?, field("_thread_state")?);
        let (stack_base, stack_size) = (field("_stack_base")?, field("_stack_size")?);
        let (entering, waiting) = (field("_current_pending_monitor")?, field("_current_waiting_monitor")?);
        let offsets = [anchor, state, stack_base, stack_size, entering, waiting].map(|field| field.offset & 0xffff);
        let start = offsets.into_iter().min().unwrap_or_default();
        let end = offsets.into_iter().max().unwrap_or_default() + structs.size("JavaFrameAnchor")?;
        let moved = |field: Field| Field { offset: (field.offset & 0xffff) - start, ..field };
        Ok(Self {
            anchor: moved(anchor).offset,
            state: moved(state),
            in_native: structs.constant(&["_thread_in_native"])?.cast_unsigned(),
            in_java: structs.constant(&["_thread_in_Java"])?.cast_unsigned(),
            stack_base: moved(stack_base),
            stack_size: moved(stack_size),
            entering: moved(entering),
            waiting: moved(waiting),
            span: start..end,
        })
    }

    /// The fields that hold the end and the size of a thread's stack.
    pub fn stack(&self) -> [Field; 2] {
        [self.stack_base, self.stack_size].map(|field| Field { offset: field.offset + self.span.start, ..field })
    }
}

/// Whose code a thread is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Java's.
    Java,
    /// A native method's.
    Native,
    /// The JVM's, running or waiting.
    Vm,
}

/// A Java thread at one moment. If two that were read close together are equal, its Java frames stood still in between.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Activity {
    /// The thread.
    pub thread: JavaThread,
    /// Whose code it is in.
    pub mode: Mode,
    /// The addresses of its whole stack.
    pub stack: Range<u64>,
    /// Its last Java frame, while it is outside Java code.
    pub anchor: Option<Registers>,
    /// The monitor that it is trying to enter.
    pub entering: Option<Monitor>,
    /// The monitor that it has called `Object.wait` on.
    pub waiting: Option<Monitor>,
}

/// The name and the id of a `java.lang.Thread`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// What `getName` returns.
    pub name: String,
    /// What `getId` returns.
    pub id: u64,
}

/// What a walk needs of a thread besides its stack, read while the thread did not move.
#[derive(Clone, Debug, Default)]
pub struct Rest {
    pub(crate) anchor: Option<Registers>,
    /// The frames of the mounted virtual thread that are in the heap, innermost first.
    pub(super) chunks: Option<Vec<Chunk>>,
    /// Whether those are all the frames that there are.
    pub(crate) is_unmounted: bool,
    /// The virtual thread that is mounted on it.
    pub virtual_thread: Option<Identity>,
    /// Whether the walk is to find the monitors that each frame holds.
    pub wants_monitors: bool,
}

/// The state of a `java.lang.Thread`, in the bits that JVMTI specifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub(super) u32);

#[expect(missing_docs, reason = "the names say it")]
impl Status {
    pub const RUNNABLE: Self = Self(0);

    pub fn is_timed(self) -> bool {
        self.0 & 0x20 != 0
    }

    pub fn is_sleeping(self) -> bool {
        self.0 & 0x40 != 0
    }

    pub fn is_in_object_wait(self) -> bool {
        self.0 & 0x100 != 0
    }

    pub fn is_parked(self) -> bool {
        self.0 & 0x200 != 0
    }

    pub fn is_entering_monitor(self) -> bool {
        self.0 & 0x400 != 0
    }
}

impl HotSpot {
    /// What a thread is doing now.
    pub fn activity(&self, thread: JavaThread, memory: &dyn Memory) -> Option<Activity> {
        let layout = self.activity.as_ref()?;
        let Range { start, end } = layout.span;
        let bytes = memory.bytes(thread.0.wrapping_add(start), (end - start) as usize).ok()?;
        let of_anchor = |offset| Field { offset: layout.anchor + offset, size: 8 }.get(&bytes).ok_or(());
        let monitor = |field: Field| field.get(&bytes).filter(|&address| address != 0).map(Monitor);
        let stack_end = layout.stack_base.get(&bytes)?;
        Some(Activity {
            thread,
            mode: match layout.state.get(&bytes)? {
                state if state == layout.in_java => Mode::Java,
                state if state == layout.in_native => Mode::Native,
                _ => Mode::Vm,
            },
            stack: stack_end.checked_sub(layout.stack_size.get(&bytes)?)?..stack_end,
            anchor: self.anchor.registers(of_anchor, |address| memory.word(address).map_err(drop)).ok()?,
            entering: monitor(layout.entering),
            waiting: monitor(layout.waiting),
        })
    }

    /// The address of a thread's state, and the value that this has inside a native method.
    pub fn native_state(&self, thread: JavaThread) -> Option<(u64, u32)> {
        let layout = self.activity.as_ref()?;
        Some((thread.0.wrapping_add(layout.span.start + layout.state.offset), layout.in_native as u32))
    }

    /// The rest of a thread, which must not move between the copy of its stack and the end of this call.
    pub fn rest(&mut self, activity: &Activity, memory: &dyn Memory) -> Rest {
        let mut rest = Rest { anchor: activity.anchor, ..Rest::default() };
        if let Some(mounted) = self.mounted(activity.thread, memory) {
            rest.virtual_thread = self.identity(&mounted, memory);
            rest.chunks = self.chunks(&mounted, memory);
        }
        rest
    }

    /// The name and the id of a `java.lang.Thread`.
    pub fn identity(&mut self, thread: &Object, memory: &dyn Memory) -> Option<Identity> {
        self.heap.thread_identity(thread, memory).map(|(name, id)| Identity { name, id })
    }

    /// The object that holds a `java.lang.Thread`'s status, priority and daemon flag: before JDK 19, the thread.
    pub fn thread_fields(&mut self, thread: &Object, memory: &dyn Memory) -> Object {
        self.heap.reference(thread, "holder", memory).unwrap_or_else(|| thread.clone())
    }

    /// The status in the object that [`Self::thread_fields`] gives.
    pub fn status(&self, fields: &Object, memory: &dyn Memory) -> Option<Status> {
        self.heap.primitive(fields, "threadStatus", 4, memory).map(|bits| Status(bits as u32))
    }
}
