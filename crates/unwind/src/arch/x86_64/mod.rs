//! x86-64.

mod flow;
mod registers;
mod simulate;

pub(crate) use flow::{CALL_WINDOW, Transfer, TransferKind, ends_in_call, transfers};
pub use registers::{Register, Registers};
pub(crate) use simulate::{Machine, Point, Verdict, explore};

/// Machine code and its address.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub base: u64,
    pub bytes: &'a [u8],
}

/// How HotSpot's interpreter uses this processor. The JVM's tables leave these out.
pub(crate) mod interpreter {
    use super::Register;

    /// Holds the caller's stack pointer when an interpreted method is entered.
    pub const SENDER_SP: Register = Register::R13;
    /// Holds the bytecode pointer while one runs.
    pub const BYTECODE_POINTER: Register = Register::R13;
    /// Holds the address that threw while an exception is dispatched.
    pub const EXCEPTION_PC: Register = Register::RDX;
    /// The number by which scopes name the frame pointer.
    pub const FRAME_POINTER_NUMBER: u64 = 10;
    /// The slot of the Method, in words from the frame pointer.
    pub const METHOD_SLOT: i64 = -3;

    /// The slot of the saved bytecode pointer. JDK 9 put the class's mirror above it.
    pub fn bytecode_pointer_slot(release: u32) -> i64 {
        if release < 9 { -7 } else { -8 }
    }
}
