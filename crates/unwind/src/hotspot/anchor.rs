//! Where a thread was when it last left Java code.

use super::Error;
use super::structs::Structs;
use crate::arch::Registers;

/// The layout of a `JavaFrameAnchor`.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    sp: u64,
    pc: u64,
    fp: u64,
}

impl Anchor {
    pub fn new(structs: &Structs) -> Result<Self, Error> {
        let offset = |name| structs.field(&[name]).map(|field| field.offset & 0xffff);
        Ok(Self {
            sp: offset("JavaFrameAnchor::_last_Java_sp")?,
            pc: offset("JavaFrameAnchor::_last_Java_pc")?,
            fp: offset("JavaFrameAnchor::_last_Java_fp")?,
        })
    }

    /// The last Java frame, if there is one. `field` reads a word of the anchor by offset, and `stack` one of the stack.
    pub fn registers<E>(
        &self,
        field: impl Fn(u64) -> Result<u64, E>,
        stack: impl Fn(u64) -> Result<u64, E>,
    ) -> Result<Option<Registers>, E> {
        let sp = field(self.sp)?;
        if sp == 0 {
            return Ok(None);
        }
        let pc = match field(self.pc)? {
            0 => stack(sp.wrapping_sub(8))?,
            pc => pc,
        };
        Ok(Some(Registers::new(pc, sp, Some(field(self.fp)?).filter(|&fp| fp != 0))))
    }
}
