//! What a walk starts from.

use crate::StackCopy;
use crate::arch::Registers;
use crate::hotspot::Rest;

/// A thread at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    /// Its registers, as far as they are known.
    pub registers: Registers,
    /// Whether it was stopped at an arbitrary instruction. If not, the pc is a return address.
    pub interrupted: bool,
    /// Its stack.
    pub stack: StackCopy<'a>,
    /// What else was read of it, if it is a HotSpot thread that did not move meanwhile.
    pub rest: Option<&'a Rest>,
}

impl<'a> Snapshot<'a> {
    /// A thread that was sampled at an arbitrary instruction, and has run on since.
    pub fn interrupted(registers: Registers, stack: StackCopy<'a>) -> Self {
        Self { registers, interrupted: true, stack, rest: None }
    }
}
