//! One step through a frame of a native image's Java code.

use std::ops::Range;

use jlume_model::names::graal_name;
use jlume_model::{Frame, FrameId, FrameKind, Symbols};

use super::{Loaded, follows_call};
use crate::arch::{Code, Machine, Point, Registers, Verdict, explore};
use crate::native_image::{MethodName, Tables, starts_thread};
use crate::walk::{End, Walk};

/// Enough instructions to get to a call or a return, even from an unrolled loop.
const SIMULATION_BUDGET: usize = 2000;

/// A method makes its frame with an instruction that starts within this many bytes.
const PROLOGUE_BYTES: u64 = 24;

/// What stands for a method that neither the tables nor a symbol names.
const UNNAMED: &str = "[unnamed Java method]";

/// What is known of one byte of Java code.
pub(crate) struct JavaSite {
    loaded: Loaded,
    /// The method's code, in the process.
    method: Range<u64>,
    frame_size: u64,
    caller: Caller,
    /// The compiled method alone. Only calls have a line and inlined methods.
    pub frame: FrameId,
    /// If a listed call ends with this byte, its frames, innermost first.
    call: Box<[FrameId]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    Java,
    C,
    /// The C library's start of a thread or of the program, which is the same in every stack.
    None,
}

impl JavaSite {
    /// `None` if `address` is not in Java code that tables describe. `symbol` names a method that the tables do not.
    pub fn describe(
        loaded: &Loaded,
        address: u64,
        symbols: &mut Symbols,
        symbol: impl FnOnce() -> Option<String>,
    ) -> Option<Self> {
        let tables = loaded.module.image_tables()?;
        let in_file = address.wrapping_sub(loaded.bias);
        let method = tables.method_at(in_file)?;
        let text = |name: MethodName| graal_name(name.class, name.method);
        let name = method.name.map(text).or_else(symbol);
        let frames = tables.frames_at(in_file + 1);
        let call = frames.iter().enumerate().map(|(n, frame)| {
            let kind = if n + 1 < frames.len() { FrameKind::Inlined } else { FrameKind::Compiled };
            let function = symbols.function(&text(frame.name));
            symbols.frames.intern(Frame { function, line: frame.line, kind })
        });
        Some(Self {
            call: call.collect(),
            frame: symbols.frame(name.as_deref().unwrap_or(UNNAMED), FrameKind::Compiled),
            caller: match method.is_entered_from_c {
                true if name.as_deref().is_some_and(starts_thread) => Caller::None,
                true => Caller::C,
                false => Caller::Java,
            },
            method: method.code.start.wrapping_add(loaded.bias)..method.code.end.wrapping_add(loaded.bias),
            frame_size: method.frame_size,
            loaded: loaded.clone(),
        })
    }

    /// Adds the current frame and moves to its caller.
    pub fn step(&self, walk: &mut Walk<'_>) -> Result<(), End> {
        if !walk.interrupted && !self.call.is_empty() {
            walk.frames.extend_from_slice(&self.call);
        } else if walk.interrupted || self.is_after_call(walk.registers.pc(), walk) {
            walk.frames.push(self.frame);
        } else {
            return Err(End::BadFrame);
        }
        if self.caller == Caller::None {
            return Err(End::Root);
        }
        let simulated = walk.interrupted.then(|| self.simulate(walk)).flatten();
        let caller = simulated.map_or_else(|| walk.caller_at(walk.registers.sp().wrapping_add(self.frame_size)), Ok)?;
        walk.return_to(caller)
    }

    /// The caller of a method that may not have made its frame yet, or may have left it already.
    ///
    /// The frame is whole at the method's next call, and gone at its return.
    fn simulate(&self, walk: &Walk<'_>) -> Option<Registers> {
        let segment = self.loaded.module.code(self.method.start.wrapping_sub(self.loaded.bias), self.loaded.bias)?;
        let offset = |address: u64| address.wrapping_sub(segment.base) as usize;
        let bytes = segment.bytes.get(offset(self.method.start)..offset(self.method.end))?;
        let is_caller = |caller: &Registers| self.is_after_call(caller.pc(), walk);
        let whole = |machine: &Machine| machine.caller_at(machine.registers.sp().wrapping_add(self.frame_size));
        explore(Code { base: self.method.start, bytes }, walk.machine(), SIMULATION_BUDGET, |machine, point| {
            let caller = match point {
                Point::Return(pc) => pc.map(|pc| machine.registers_at(pc)),
                Point::Jump(Some(target)) if !self.method.contains(&target) => machine.caller(),
                // A trampoline has no frame, and passes its caller's registers on.
                Point::Jump(_) if self.frame_size <= 8 => machine.caller(),
                // Any other jump is that of a `switch`.
                Point::Call(_) | Point::Jump(_) => whole(machine),
            };
            Verdict::from(caller.filter(is_caller))
        })
        .or_else(|| {
            // The method has no call for a long way. Only at its very start can it be without a frame then.
            let is_at_start = walk.registers.pc() - self.method.start < PROLOGUE_BYTES;
            walk.caller_of_frameless().ok().filter(|caller| is_at_start && is_caller(caller))
        })
    }

    /// Whether a call returns to `address`. The tables leave out calls to intrinsics, which never reach a safepoint.
    fn is_after_call(&self, address: u64, walk: &Walk<'_>) -> bool {
        let is_listed = |tables: &Tables| tables.is_return_address(address.wrapping_sub(self.loaded.bias));
        self.loaded.module.image_tables().is_some_and(is_listed) || follows_call(address, walk.target)
    }
}
