//! What differs between processors: registers and instructions.

mod x86_64;

pub(crate) use x86_64::{
    CALL_WINDOW, Code, Machine, Point, Transfer, TransferKind, Verdict, ends_in_call, explore, interpreter, transfers,
};
pub use x86_64::{Register, Registers};
