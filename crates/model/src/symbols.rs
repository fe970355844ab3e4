//! What samples refer to: functions, frames, stacks, threads and details.

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::ops::Index;

use crate::intern::{Child, Forest, Id, Interner, StringId, Strings};
use crate::names;

/// The id of a [`Function`].
pub type FunctionId = Id<Function>;
/// The id of a [`Frame`].
pub type FrameId = Id<Frame>;
/// The id of a [`Stack`].
pub type StackId = Id<Stack>;
/// The id of a [`Thread`].
pub type ThreadId = Id<Thread>;
/// The id of a [`Detail`].
pub type DetailId = Id<Detail>;

/// A Java method, a native function, a stub or a marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// The name as shown: `java.util.HashMap.put`, or a demangled symbol.
    pub name: StringId,
    /// A Java method's descriptor, such as `(I)V`.
    pub descriptor: Option<StringId>,
    /// The library or executable that holds a native function.
    pub module: Option<StringId>,
}

/// What sort of code a frame ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FrameKind {
    /// Java, in the interpreter.
    Interpreted,
    /// Java, compiled by C1.
    C1,
    /// Java, compiled by C2, ahead of time, or by a compiler that the source does not name.
    Compiled,
    /// Java, inlined into its caller.
    Inlined,
    /// A Java method declared `native`.
    NativeMethod,
    /// Code that the JVM generated for no one method: intrinsics, adapters, dispatch stubs.
    Stub,
    /// The JVM's own C++.
    Vm,
    /// Any other user-space code.
    Native,
    /// The kernel.
    Kernel,
    /// Not code but a bracketed statement about the stack, such as `[incomplete: REASON]`.
    Marker,
    /// The source does not say.
    Unknown,
}

impl FrameKind {
    /// Whether the frame is a Java method.
    pub fn is_java(self) -> bool {
        matches!(self, Self::Interpreted | Self::C1 | Self::Compiled | Self::Inlined | Self::NativeMethod)
    }
}

/// A place in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The function.
    pub function: FunctionId,
    /// The source line.
    pub line: Option<NonZeroU32>,
    /// How it ran.
    pub kind: FrameKind,
}

/// A frame and its callers. A parent's id is always lower than its child's.
///
/// A stack that did not reach its root has the frame of [`Symbols::incomplete`] as its outermost one, so that every
/// format and view shows it with no further work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    /// The callers, or `None` for the outermost frame.
    pub parent: Option<StackId>,
    /// The innermost frame.
    pub frame: FrameId,
}

impl Child for Stack {
    #[inline]
    fn parent(&self) -> Option<StackId> {
        self.parent
    }
}

/// A thread under one name. A thread that is renamed has several entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The full Java name where there is one, otherwise the kernel's.
    pub name: Option<StringId>,
    /// The kernel's thread id; for a virtual thread, its carrier's.
    pub os_id: Option<u32>,
    /// What `Thread.getId` returns.
    pub java_id: Option<u64>,
    /// Whether it is a virtual thread.
    pub is_virtual: bool,
    /// The process id.
    pub pid: Option<u32>,
    /// The process's name. Set where stacks are to be grouped by process.
    pub process: Option<StringId>,
}

/// What a thread was doing at a wall-clock sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ThreadState {
    /// On a CPU.
    Running,
    /// Ready to run, and waiting for a CPU.
    Runnable,
    /// Waiting to enter a monitor.
    Monitor,
    /// In `Object.wait`, or waiting inside the JVM.
    Waiting,
    /// In `LockSupport.park`.
    Parked,
    /// In `Thread.sleep`.
    Sleeping,
    /// Blocked in a system call outside the JVM.
    Io,
    /// Waiting for work in its pool.
    Idle,
}

impl ThreadState {
    /// Every state.
    pub const ALL: [Self; 8] = [
        Self::Running,
        Self::Runnable,
        Self::Monitor,
        Self::Waiting,
        Self::Parked,
        Self::Sleeping,
        Self::Io,
        Self::Idle,
    ];

    /// The word for the state in files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Runnable => "runnable",
            Self::Monitor => "monitor",
            Self::Waiting => "waiting",
            Self::Parked => "parked",
            Self::Sleeping => "sleeping",
            Self::Io => "io",
            Self::Idle => "idle",
        }
    }
}

/// What a sample knows beyond its stack and thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Detail {
    /// What the event was about: the class allocated, locked or thrown, or the file or host.
    pub subject: Option<StringId>,
    /// What the thread was doing.
    pub state: Option<ThreadState>,
    /// The thread that held the lock being waited for.
    pub holder: Option<ThreadId>,
}

/// The interned tables of one profile. Index it with any of their ids.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "each field is the table of the type it names")]
pub struct Symbols {
    pub strings: Strings,
    pub functions: Interner<Function>,
    pub frames: Interner<Frame>,
    pub stacks: Forest<Stack>,
    pub threads: Interner<Thread>,
    pub details: Interner<Detail>,
}

impl Symbols {
    /// The function that has only this name.
    pub fn function(&mut self, name: &str) -> FunctionId {
        let name = self.strings.intern(name);
        self.functions.intern(Function { name, descriptor: None, module: None })
    }

    /// What to call a thread: its name, or failing that its id.
    pub fn thread_name(&self, thread: &Thread) -> Cow<'_, str> {
        match (thread.name.map(|name| &self[name]).filter(|name| !name.is_empty()), thread.os_id) {
            (Some(name), _) => name.into(),
            _ if thread.is_virtual => "virtual thread".into(),
            (None, Some(id)) => format!("tid {id}").into(),
            (None, None) => "unknown thread".into(),
        }
    }

    /// A Java method. `class` may be in the JVM's internal form; it is normalised by [`names::java_class`].
    pub fn java_method(&mut self, class: &str, method: &str, descriptor: Option<&str>) -> FunctionId {
        let name = self.strings.intern(&format!("{}.{method}", names::java_class(class)));
        let descriptor = descriptor.map(|text| self.strings.intern(text));
        self.functions.intern(Function { name, descriptor, module: None })
    }

    /// The frame that has only a name and a kind.
    pub fn frame(&mut self, name: &str, kind: FrameKind) -> FrameId {
        let function = self.function(name);
        self.frames.intern(Frame { function, line: None, kind })
    }

    /// The marker that stands outermost in a stack that did not reach its root.
    pub fn incomplete(&mut self, reason: &str) -> FrameId {
        self.frame(&format!("{}{reason}]", names::INCOMPLETE_PREFIX), FrameKind::Marker)
    }

    /// The reason, if `frame` is the marker of an incomplete stack.
    pub fn incomplete_reason(&self, frame: FrameId) -> Option<&str> {
        self.name(frame).strip_prefix(names::INCOMPLETE_PREFIX)?.strip_suffix(']')
    }

    /// The stack of `frame` called from `parent`.
    #[inline]
    pub fn push(&mut self, parent: Option<StackId>, frame: FrameId) -> StackId {
        self.stacks.intern(Stack { parent, frame })
    }

    /// The stack of these frames, outermost first; `None` if there are none.
    pub fn stack(&mut self, frames: impl IntoIterator<Item = FrameId>) -> Option<StackId> {
        frames.into_iter().fold(None, |parent, frame| Some(self.push(parent, frame)))
    }

    /// A stack's frames, innermost first.
    pub fn frames_of(&self, stack: Option<StackId>) -> impl Iterator<Item = FrameId> {
        std::iter::successors(stack.map(|id| self[id]), |stack| stack.parent.map(|id| self[id]))
            .map(|stack| stack.frame)
    }

    /// The name of a frame's function.
    pub fn name(&self, frame: FrameId) -> &str {
        &self[self[self[frame].function].name]
    }

    /// Computes one value for each stack, by index, from its parent's value and its innermost frame.
    pub fn fold_stacks<T: Copy>(&self, mut step: impl FnMut(Option<T>, FrameId) -> T) -> Vec<T> {
        let mut values: Vec<T> = Vec::with_capacity(self.stacks.len());
        for (_, stack) in self.stacks.iter() {
            values.push(step(stack.parent.map(|parent| values[parent.index()]), stack.frame));
        }
        values
    }
}

macro_rules! index_by {
    ($($table:ident: $value:ty),*) => {$(
        impl Index<Id<$value>> for Symbols {
            type Output = $value;

            #[inline]
            fn index(&self, id: Id<$value>) -> &$value {
                &self.$table[id]
            }
        }
    )*};
}
index_by!(strings: str, functions: Function, frames: Frame, stacks: Stack, threads: Thread, details: Detail);
