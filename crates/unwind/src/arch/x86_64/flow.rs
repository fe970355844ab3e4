//! Where control goes in a piece of code.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use super::Code;

/// How many bytes before a return address [`ends_in_call`] needs.
pub(crate) const CALL_WINDOW: usize = 8;

/// Whether the last instruction in `bytes` can be a call.
pub(crate) fn ends_in_call(bytes: &[u8]) -> bool {
    (2..=bytes.len().min(CALL_WINDOW)).any(|len| {
        let instruction = Decoder::new(64, &bytes[bytes.len() - len..], DecoderOptions::NONE).decode();
        instruction.len() == len && (instruction.is_call_near() || instruction.is_call_near_indirect())
    })
}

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

/// The transfers in `code`, in order.
pub(crate) fn transfers(code: Code<'_>) -> Vec<Transfer> {
    let mut decoder = Decoder::with_ip(64, code.bytes, code.base, DecoderOptions::NONE);
    let offset = |address: u64| address.wrapping_sub(code.base) as u32;
    let mut instruction = Instruction::default();
    let mut transfers = Vec::new();
    while decoder.can_decode() {
        decoder.decode_out(&mut instruction);
        let target = instruction.near_branch_target();
        let is_inside = target.wrapping_sub(code.base) < code.bytes.len() as u64;
        let kind = match instruction.flow_control() {
            FlowControl::Next if instruction.mnemonic() != Mnemonic::Hlt => continue,
            FlowControl::ConditionalBranch if is_inside => TransferKind::Branch(offset(target)),
            FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend => continue,
            FlowControl::UnconditionalBranch if is_inside => TransferKind::Jump(offset(target)),
            FlowControl::Call => TransferKind::Call(Some(target)),
            FlowControl::IndirectCall => TransferKind::Call(None),
            _ => TransferKind::Stop,
        };
        transfers.push(Transfer { start: offset(instruction.ip()), end: offset(decoder.ip()), kind });
    }
    transfers
}
