//! Makes the stacks of two runs comparable, across builds and JDK releases.

use std::borrow::Cow;

use jlume_model::{FrameId, FrameKind, StackId, Symbols, names};

/// How threads start. These differ between releases of the JDK and of the C library, and between samplers.
const STARTERS: [&str; 18] = [
    "__clone",
    "__clone3",
    "clone3",
    "start_thread",
    "java_start",
    "thread_native_entry",
    "thread_entry",
    "call_stub",
    "Thread::call_run",
    "JavaThread::run",
    "JavaThread::thread_main_inner",
    "ThreadJavaMain",
    "JavaMain",
    "invokeStaticMainWithArgs",
    "jni_CallStaticVoidMethod",
    "jni_invoke_static",
    "java.lang.Thread.run",
    "java.lang.Thread.runWith",
];

/// How the names begin of frames that only pass a call on, in a way that depends on the release or on the warm-up.
const FORWARDERS: [&str; 14] = [
    "JavaCalls::call",
    "java.lang.VirtualThread.run",
    "java.lang.VirtualThread$VThreadContinuation",
    "jdk.internal.vm.Continuation.enter",
    "java.lang.invoke.LambdaForm$",
    "java.lang.invoke.DirectMethodHandle$Holder.",
    "java.lang.invoke.DelegatingMethodHandle$Holder.",
    "java.lang.invoke.Invokers$Holder.",
    "jdk.internal.reflect.DirectMethodHandleAccessor",
    "jdk.internal.reflect.DelegatingMethodAccessor",
    "jdk.internal.reflect.NativeMethodAccessor",
    "jdk.internal.reflect.GeneratedMethodAccessor",
    "sun.reflect.DelegatingMethodAccessor",
    "sun.reflect.NativeMethodAccessor",
];

fn is_plumbing(name: &str) -> bool {
    STARTERS.contains(&name)
        || FORWARDERS.iter().any(|start| name.starts_with(start))
        || name.starts_with("sun.reflect.GeneratedMethodAccessor")
        || name.contains("$$Lambda.")
}

/// `name` less the numbers that a compiler or a run gave it. Readers have already cleaned the names of classes.
fn stable_name(name: &str) -> Cow<'_, str> {
    if let Some(thread) = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        let thread = thread.rsplit_once(" tid=").map_or(thread, |(name, _)| name);
        return format!("[{}]", names::pool(thread)).into();
    }
    let clone = [".isra.", ".constprop.", ".part.", ".llvm."].iter().filter_map(|mark| {
        name.find(mark).filter(|at| name[at + mark.len()..].starts_with(|c: char| c.is_ascii_digit()))
    });
    if let Some(end) = clone.min() {
        return name[..end].into();
    }
    let is_numbered = [".lambda$", "$lambda$", ".access$", "$anonfun$"].iter().any(|mark| name.contains(mark));
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('$');
    stem.filter(|_| is_numbered).unwrap_or(name).into()
}

/// Copies stacks into the symbols that both runs share.
pub struct Normaliser<'a> {
    from: &'a Symbols,
    to: &'a mut Symbols,
    /// By frame index, the copy and whether it is plumbing.
    frames: Vec<Option<(FrameId, bool)>>,
    /// By stack index, the copy of the stack as a caller, which may be empty.
    callers: Vec<Option<Option<StackId>>>,
    pending: Vec<StackId>,
}

impl<'a> Normaliser<'a> {
    pub fn new(from: &'a Symbols, to: &'a mut Symbols) -> Self {
        let (frames, callers) = (vec![None; from.frames.len()], vec![None; from.stacks.len()]);
        Self { from, to, frames, callers, pending: Vec::new() }
    }

    /// The copy of a sample's stack. Plumbing stays where it is the innermost frame, since the time is its own.
    pub fn stack(&mut self, stack: Option<StackId>) -> StackId {
        let Some(stack) = stack.map(|id| self.from[id]) else {
            let marker = self.shared_frame(names::NO_STACK, FrameKind::Marker);
            return self.to.push(None, marker);
        };
        let (caller, (frame, _)) = (self.caller(stack.parent), self.frame(stack.frame));
        self.to.push(caller, frame)
    }

    fn caller(&mut self, mut stack: Option<StackId>) -> Option<StackId> {
        while let Some(id) = stack.filter(|id| self.callers[id.index()].is_none()) {
            self.pending.push(id);
            stack = self.from[id].parent;
        }
        let mut copy = stack.and_then(|id| self.callers[id.index()]).flatten();
        while let Some(id) = self.pending.pop() {
            if let (frame, false) = self.frame(self.from[id].frame) {
                copy = Some(self.to.push(copy, frame));
            }
            self.callers[id.index()] = Some(copy);
        }
        copy
    }

    fn frame(&mut self, id: FrameId) -> (FrameId, bool) {
        self.frames[id.index()].unwrap_or_else(|| {
            let (name, kind) = (self.from.name(id), self.from[id].kind);
            let copy = self.shared_frame(&stable_name(name), if kind.is_java() { FrameKind::Compiled } else { kind });
            *self.frames[id.index()].insert((copy, is_plumbing(name)))
        })
    }

    /// The one frame with this name. Each new name adds one string and one frame, so their indexes agree.
    fn shared_frame(&mut self, name: &str, kind: FrameKind) -> FrameId {
        let index = self.to.strings.intern(name).index();
        if index < self.to.frames.len() { FrameId::from_index(index) } else { self.to.frame(name, kind) }
    }
}
