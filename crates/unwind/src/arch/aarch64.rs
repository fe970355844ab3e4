//! 64-bit ARM.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, ShiftStyle, SizeCode};

use super::{Code, Control, Conventions, Machine, Processor, Register};

pub(super) const LINK: Register = Register::other(30);

/// With x29: x19 to x28.
pub(super) const SURVIVE_A_CALL: u64 = Register::set_with(&[19, 20, 21, 22, 23, 24, 25, 26, 27, 28]);

/// DWARF and perf number the registers alike.
pub(super) fn register(number: u16) -> Option<Register> {
    match number {
        29 => Some(Register::FP),
        31 => Some(Register::SP),
        32 => Some(Register::PC),
        0..31 => Some(Register::other(number as u8)),
        _ => None,
    }
}

pub(super) fn conventions(release: u32) -> Conventions {
    Conventions {
        sender_sp: Register::other(if release < 20 { 13 } else { 19 }),
        bytecode_pointer: Register::other(22),
        exception_pc: Register::other(3),
        method_slot: -3,
        // JDK 9 put the class's mirror and one more word above it.
        bytecode_pointer_slot: if release < 9 { -7 } else { -9 },
        call_wrapper_slot: -8,
        frame_pointer_number: 58,
    }
}

pub(super) struct Aarch64<'a> {
    code: Code<'a>,
    /// `None` for one that the decoder does not know, such as those of the vector extensions.
    instruction: Option<Instruction>,
    address: u64,
    control: Control,
}

impl<'a> Aarch64<'a> {
    pub fn new(code: Code<'a>) -> Self {
        Self { code, instruction: None, address: 0, control: Control::Stop }
    }
}

impl Processor for Aarch64<'_> {
    fn decode(&mut self, offset: usize) -> (Control, usize) {
        let Some(bytes) = self.code.bytes.get(offset..offset + 4) else { return (Control::Stop, 4) };
        self.address = self.code.base.wrapping_add(offset as u64);
        self.instruction = InstDecoder::default().decode(&mut U8Reader::new(bytes)).ok();
        self.control =
            self.instruction.as_ref().map_or(Control::Next, |instruction| control(instruction, self.address));
        (self.control, 4)
    }

    fn run(&mut self, machine: &mut Machine<'_>) -> Option<u64> {
        let instruction = self.instruction.as_ref()?;
        match (self.control, instruction.operands[0]) {
            (Control::Return, Operand::Nothing) => return machine.registers.get(LINK),
            (Control::Return | Control::IndirectJump, destination) => return value(machine, destination),
            (Control::Call(_), _) => machine.set(LINK, None),
            (Control::Next, _) => compute(instruction, self.address, machine),
            _ => {}
        }
        None
    }
}

fn control(instruction: &Instruction, address: u64) -> Control {
    use Opcode::*;
    let target = || {
        let offset = instruction.operands.iter().find_map(|operand| match operand {
            Operand::PCOffset(offset) => Some(*offset),
            _ => None,
        });
        address.wrapping_add_signed(offset.unwrap_or_default())
    };
    match instruction.opcode {
        B => Control::Jump(target()),
        Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => Control::Branch(target()),
        BL => Control::Call(Some(target())),
        BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ => Control::Call(None),
        BR | BRAA | BRAAZ | BRAB | BRABZ => Control::IndirectJump,
        RET | RETAA | RETAB => Control::Return,
        SVC => Control::SystemCall,
        BRK | HLT | UDF | DCPS1 | DCPS2 | DCPS3 => Control::Stop,
        _ => Control::Next,
    }
}

/// The register that an operand names, and whether it names all of it. Number 31 is the stack pointer or zero.
fn named(operand: Operand) -> Option<(Register, bool)> {
    match operand {
        Operand::Register(size, number @ 0..31) | Operand::RegisterOrSP(size, number) => {
            Some((register(number)?, size == SizeCode::X))
        }
        _ => None,
    }
}

fn value(machine: &Machine<'_>, operand: Operand) -> Option<u64> {
    match operand {
        Operand::Register(_, 31) | Operand::RegShift(_, _, _, 31) => Some(0),
        Operand::Immediate(value) => Some(value.into()),
        Operand::Imm64(value) => Some(value),
        Operand::ImmShift(value, shift) => u64::from(value).checked_shl(shift.into()),
        Operand::RegShift(ShiftStyle::LSL | ShiftStyle::UXTX | ShiftStyle::SXTX, shift, SizeCode::X, number) => {
            machine.registers.get(register(number)?)?.checked_shl(shift.into())
        }
        _ => named(operand).filter(|(_, is_whole)| *is_whole).and_then(|(register, _)| machine.registers.get(register)),
    }
}

fn assign(machine: &mut Machine<'_>, operand: Operand, value: Option<u64>) {
    if let Some((register, is_whole)) = named(operand) {
        machine.set(register, if is_whole { value } else { value.map(|value| value & 0xffff_ffff) });
    }
}

/// Carries out an instruction that goes on to the next.
fn compute(instruction: &Instruction, address: u64, machine: &mut Machine<'_>) {
    use Opcode::*;
    let [result, first, second, _] = instruction.operands;
    if let Some(memory) = instruction.operands.iter().position(is_memory) {
        return access(instruction, memory, machine);
    }
    let combine = |operation: fn(u64, u64) -> u64| Some(operation(value(machine, first)?, value(machine, second)?));
    let computed = match (instruction.opcode, first) {
        (ADD, _) => combine(u64::wrapping_add),
        (SUB, _) => combine(u64::wrapping_sub),
        (AND, _) => combine(|a, b| a & b),
        (ORR, _) => combine(|a, b| a | b),
        (MOVZ, _) => value(machine, first),
        (ADR, Operand::PCOffset(offset)) => Some(address.wrapping_add_signed(offset)),
        // These only compare, or only sign or check an address.
        (CCMP | CCMN | PACIA | PACIB | PACIZA | PACIZB | AUTIA | AUTIB | AUTIZA | AUTIZB | XPACI, _) => return,
        _ => None,
    };
    assign(machine, result, computed);
}

fn is_memory(operand: &Operand) -> bool {
    matches!(
        operand,
        Operand::RegPreIndex(..) | Operand::RegPostIndex(..) | Operand::RegPostIndexReg(..) | Operand::RegRegOffset(..)
    )
}

/// Carries out a load or a store, whose operand at `memory` is the address and whose earlier ones are the data.
fn access(instruction: &Instruction, memory: usize, machine: &mut Machine<'_>) {
    use Opcode::*;
    let base = |number| machine.registers.get(register(number)?);
    let moved = |number, offset: i32| base(number).map(|base| base.wrapping_add_signed(offset.into()));
    let (address, written_back) = match instruction.operands[memory] {
        Operand::RegPreIndex(number, offset, is_written) => {
            (moved(number, offset), is_written.then(|| (number, moved(number, offset))))
        }
        Operand::RegPostIndex(number, offset) => (base(number), Some((number, moved(number, offset)))),
        Operand::RegPostIndexReg(number, _) => (base(number), Some((number, None))),
        _ => (None, None),
    };
    for (&data, offset) in instruction.operands[..memory].iter().zip([0, 8]) {
        let is_word = matches!(data, Operand::Register(SizeCode::X, _));
        let address = address.filter(|_| is_word).map(|address| address.wrapping_add(offset));
        match instruction.opcode {
            STR | STUR | STP => machine.store(address, value(machine, data)),
            STRB | STRH | STURB | STURH | STLR | STLRB | STLRH => {}
            LDR | LDUR | LDP => {
                let loaded = address.and_then(|address| machine.reload(address));
                let register = named(data).map(|(register, _)| register);
                machine.has_left_frame |= register == Some(Register::FP);
                machine.last_popped = if register == Some(LINK) { loaded } else { machine.last_popped };
                assign(machine, data, loaded);
            }
            _ => assign(machine, data, None),
        }
    }
    if let Some((number, address)) = written_back {
        assign(machine, Operand::RegisterOrSP(SizeCode::X, number), address);
    }
}
