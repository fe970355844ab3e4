//! The state of one walk up a stack, which each kind of frame advances by one step.

use jlume_model::{FrameId, FrameKind, Symbols};

use crate::arch::{Arch, Machine, Registers};
use crate::objects::Held;
use crate::{StackCopy, Target};

/// Why a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It reached the thread's first frame.
    Root,
    /// The stack goes on beyond the copy.
    CopyExhausted,
    /// The callers of a resumed virtual thread are in the heap.
    HeapFrames,
    /// The code was freed before its tables could be read.
    CodeReplaced,
    /// The process had ended before its tables could be read.
    ProcessEnded,
    /// The JVM was replacing a compiled frame with interpreted ones.
    Deoptimising,
    /// Generated code was between two frames, as it is while it dispatches an exception.
    BetweenFrames,
    /// Native code has no unwind table, and its instructions did not lead to a caller.
    NoUnwindInfo,
    /// A uprobe had replaced a return address.
    Probed,
    /// A frame pointed at something that is not a frame.
    BadFrame,
}

impl End {
    /// The reason why the stack is incomplete, if it is.
    pub fn reason(self) -> Option<&'static str> {
        Some(match self {
            Self::Root => return None,
            Self::CopyExhausted => "stack copy cut short",
            Self::HeapFrames => "virtual thread frames in heap",
            Self::CodeReplaced => "code replaced",
            Self::ProcessEnded => "process ended",
            Self::Deoptimising => "deoptimising",
            Self::BetweenFrames => "between frames",
            Self::NoUnwindInfo => "no unwind information",
            Self::Probed => "return address replaced by a uprobe",
            Self::BadFrame => "bad frame",
        })
    }
}

/// What a walk has found besides frames.
#[derive(Clone, Default)]
pub struct Found {
    /// The address that the continuation of the mounted virtual thread had when the stack was copied.
    pub continuation: Option<u64>,
    /// The monitors of its frames, innermost first, if [`Rest::wants_monitors`](crate::hotspot::Rest) asked for them.
    pub monitors: Option<Vec<Held>>,
}

/// The marker for native code that could not be walked, inside a stack that goes on.
pub(crate) const NATIVE_FRAMES: &str = "[native frames]";

/// No thread's stack is larger, so an address further above the copy is not part of it.
const LARGEST_STACK: u64 = 1 << 30;

pub(crate) struct Walk<'a> {
    pub target: &'a dyn Target,
    pub arch: Arch,
    pub symbols: &'a mut Symbols,
    pub stack: StackCopy<'a>,
    /// The frames so far, innermost first.
    pub frames: &'a mut Vec<FrameId>,
    /// The registers of the frame that is next to be added.
    pub registers: Registers,
    /// Whether that frame was stopped at an arbitrary instruction and not at a call.
    pub interrupted: bool,
    pub found: Found,
}

impl<'a> Walk<'a> {
    /// The stack word at `address`.
    #[inline]
    pub fn word(&self, address: u64) -> Result<u64, End> {
        self.stack.word(address).ok_or_else(|| self.missing(address))
    }

    /// The return address that is saved at `address`.
    #[inline]
    pub fn return_address(&self, address: u64) -> Result<u64, End> {
        self.word(address).map(|signed| self.arch.unsigned(signed, self.stack.base))
    }

    /// Why the copy does not hold `address`.
    pub fn missing(&self, address: u64) -> End {
        if address.wrapping_sub(self.stack.base) < LARGEST_STACK { End::CopyExhausted } else { End::BadFrame }
    }

    /// Moves on to a caller that is stopped at a call. Callers lie higher on the stack, so every walk ends.
    #[inline]
    pub fn return_to(&mut self, caller: Registers) -> Result<(), End> {
        // Interrupted code may have popped its return address into a register.
        if caller.sp() <= self.registers.sp() && !self.interrupted {
            return Err(End::BadFrame);
        }
        self.registers = caller;
        self.arch.link_register().into_iter().for_each(|link| self.registers.set(link, None));
        self.interrupted = false;
        Ok(())
    }

    /// The caller of a frame that ends at `top`, in a saved frame pointer and a return address.
    #[inline]
    pub fn caller_at(&self, top: u64) -> Result<Registers, End> {
        let pc = self.return_address(top.wrapping_sub(8))?;
        Ok(Registers::new(pc, top, self.stack.word(top.wrapping_sub(16))))
    }

    /// The caller of code that has put nothing on the stack.
    pub fn caller_of_frameless(&self) -> Result<Registers, End> {
        self.machine().caller().ok_or_else(|| self.word(self.registers.sp()).err().unwrap_or(End::BadFrame))
    }

    /// The caller of code that keeps a frame pointer.
    pub fn caller_by_frame_pointer(&self) -> Result<Registers, End> {
        let fp = self.registers.fp().filter(|&fp| fp >= self.registers.sp()).ok_or(End::BadFrame)?;
        self.caller_at(fp.wrapping_add(16))
    }

    /// The same for C code. Where there is a link register, it is saved at the frame's bottom, which hides the size.
    pub fn caller_of_c_by_frame_pointer(&self) -> Option<Registers> {
        self.caller_by_frame_pointer().ok().filter(|_| self.arch.link_register().is_none())
    }

    /// A simulation that starts in the current frame.
    pub fn machine(&self) -> Machine<'a> {
        Machine::new(self.arch, self.registers, self.stack)
    }

    /// Adds a frame that has only a name.
    pub fn push_named(&mut self, name: &str, kind: FrameKind) {
        self.frames.push(self.symbols.frame(name, kind));
    }
}
