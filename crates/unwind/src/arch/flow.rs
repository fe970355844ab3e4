//! Where control goes in a piece of code.

use super::{Arch, Code, Control};

/// How many bytes before a return address [`Arch::ends_in_call`] needs.
pub(crate) const CALL_WINDOW: usize = 8;

/// An instruction that does not simply go on to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    /// Its offset in the code.
    pub start: u32,
    /// The offset of the next instruction.
    pub end: u32,
    pub kind: TransferKind,
}

/// Targets are offsets in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TransferKind {
    /// Calls this address, or one that the instruction does not hold.
    Call(Option<u64>),
    /// May jump.
    Branch(u32),
    /// Always jumps.
    Jump(u32),
    /// Returns, traps, or jumps to somewhere unknown or outside.
    Stop,
}

impl Arch {
    /// Whether the last instruction in `bytes` can be a call.
    pub(crate) fn ends_in_call(self, bytes: &[u8; CALL_WINDOW]) -> bool {
        let mut lengths = if self == Self::Aarch64 { 4..=4 } else { 2..=CALL_WINDOW };
        self.with_processor(Code { base: 0, bytes }, |processor| {
            lengths.any(|len| matches!(processor.decode(CALL_WINDOW - len), (Control::Call(_), found) if found == len))
        })
    }

    /// The transfers in `code`, in order.
    pub(crate) fn transfers(self, code: Code<'_>) -> Vec<Transfer> {
        let inside = |target| code.offset(target).map(|offset| offset as u32);
        let mut transfers = Vec::new();
        self.with_processor(code, |processor| {
            let mut start = 0;
            while start < code.bytes.len() {
                let (control, len) = processor.decode(start);
                let kind = match control {
                    Control::Next | Control::SystemCall => None,
                    Control::Branch(target) => inside(target).map(TransferKind::Branch),
                    Control::Jump(target) => Some(inside(target).map_or(TransferKind::Stop, TransferKind::Jump)),
                    Control::Call(callee) => Some(TransferKind::Call(callee)),
                    Control::IndirectJump | Control::Return | Control::Stop => Some(TransferKind::Stop),
                };
                let end = start + len.max(1);
                transfers.extend(kind.map(|kind| Transfer { start: start as u32, end: end as u32, kind }));
                start = end;
            }
        });
        transfers
    }
}
