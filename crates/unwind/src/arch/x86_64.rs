//! x86-64.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic,
    OpAccess, OpKind,
};

use super::{Code, Control, Conventions, Machine, Processor, Register};

const RDX: Register = Register::other(1);
const R13: Register = Register::other(13);

/// With rbp: rbx and r12 to r15.
pub(super) const SURVIVE_A_CALL: u64 = Register::set_with(&[3, 12, 13, 14, 15]);

pub(super) fn dwarf_register(number: u16) -> Option<Register> {
    match number {
        6 => Some(Register::FP),
        7 => Some(Register::SP),
        16 => Some(Register::PC),
        0..16 => Some(Register::other(number as u8)),
        _ => None,
    }
}

pub(super) fn perf_register(number: u32) -> Option<Register> {
    match number {
        0..=8 => dwarf_register([0, 3, 2, 1, 4, 5, 6, 7, 16][number as usize]),
        16..=23 => dwarf_register(number as u16 - 8),
        _ => None,
    }
}

/// The general register that `register` is, or is part of.
fn general(register: iced_x86::Register) -> Option<Register> {
    let encoding = register.is_gpr().then(|| register.full_register().number())?;
    dwarf_register([0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15][encoding & 15])
}

pub(super) fn conventions(release: u32) -> Conventions {
    Conventions {
        sender_sp: R13,
        bytecode_pointer: R13,
        exception_pc: RDX,
        method_slot: -3,
        // JDK 9 put the class's mirror above it.
        bytecode_pointer_slot: if release < 9 { -7 } else { -8 },
        call_wrapper_slot: -6,
        frame_pointer_number: 10,
    }
}

pub(super) struct X86_64<'a> {
    base: u64,
    decoder: Decoder<'a>,
    instruction: Instruction,
    effects: Option<InstructionInfoFactory>,
}

impl<'a> X86_64<'a> {
    pub fn new(code: Code<'a>) -> Self {
        let decoder = Decoder::new(64, code.bytes, DecoderOptions::NONE);
        Self { base: code.base, decoder, instruction: Instruction::default(), effects: None }
    }

    fn address(&self, machine: &Machine<'_>) -> Option<u64> {
        let instruction = &self.instruction;
        let part = |register| if register == iced_x86::Register::None { Some(0) } else { whole(machine, register) };
        let index = part(instruction.memory_index())?.wrapping_mul(instruction.memory_index_scale().into());
        let base = part(instruction.memory_base()).filter(|_| !instruction.has_segment_prefix())?;
        Some(base.wrapping_add(index).wrapping_add(instruction.memory_displacement64()))
    }

    fn operand(&self, machine: &Machine<'_>, index: u32) -> Option<u64> {
        match self.instruction.op_kind(index) {
            OpKind::Register => whole(machine, self.instruction.op_register(index)),
            OpKind::Memory => machine.load(self.address(machine)?),
            _ => self.instruction.try_immediate(index).ok(),
        }
    }

    /// Carries out an instruction that goes on to the next.
    fn compute(&mut self, machine: &mut Machine<'_>) {
        let instruction = &self.instruction;
        let is_whole = match instruction.op0_kind() {
            OpKind::Register => instruction.op0_register().is_gpr64(),
            _ => instruction.memory_size().size() == 8,
        };
        let combine =
            |operation: fn(u64, u64) -> u64| Some(operation(self.operand(machine, 0)?, self.operand(machine, 1)?));
        let value = match instruction.mnemonic() {
            Mnemonic::Nop => return,
            Mnemonic::Push => return push(machine, self.operand(machine, 0)),
            Mnemonic::Pushfq => return push(machine, None),
            Mnemonic::Popfq => return machine.set(Register::SP, Some(machine.registers.sp().wrapping_add(8))),
            Mnemonic::Leave => {
                machine.set(Register::SP, machine.registers.fp());
                let saved = pop(machine);
                machine.has_left_frame = true;
                return machine.set(Register::FP, saved);
            }
            Mnemonic::Pop => {
                machine.has_left_frame |= instruction.op0_register() == iced_x86::Register::RBP;
                pop(machine)
            }
            Mnemonic::Mov if is_whole => self.operand(machine, 1),
            Mnemonic::Lea if is_whole => self.address(machine),
            Mnemonic::Add if is_whole => combine(u64::wrapping_add),
            Mnemonic::Sub if is_whole => combine(u64::wrapping_sub),
            Mnemonic::And if is_whole => combine(|a, b| a & b),
            _ => return self.forget_written(machine),
        };
        match general(instruction.op0_register()) {
            Some(register) => machine.set(register, value),
            None => machine.store(self.address(machine), value),
        }
    }

    fn forget_written(&mut self, machine: &mut Machine<'_>) {
        let effects = self.effects.get_or_insert_with(InstructionInfoFactory::new);
        for used in effects.info_options(&self.instruction, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers() {
            let is_written = !matches!(used.access(), OpAccess::None | OpAccess::Read | OpAccess::CondRead);
            if let Some(register) = general(used.register()).filter(|_| is_written) {
                machine.set(register, None);
            }
        }
    }
}

impl Processor for X86_64<'_> {
    fn decode(&mut self, offset: usize) -> (Control, usize) {
        if self.decoder.set_position(offset).is_err() {
            return (Control::Stop, 0);
        }
        self.decoder.set_ip(self.base.wrapping_add(offset as u64));
        self.decoder.decode_out(&mut self.instruction);
        let instruction = &self.instruction;
        let control = match instruction.flow_control() {
            FlowControl::Next if instruction.mnemonic() == Mnemonic::Hlt => Control::Stop,
            FlowControl::Next | FlowControl::XbeginXabortXend => Control::Next,
            FlowControl::ConditionalBranch => Control::Branch(instruction.near_branch_target()),
            FlowControl::UnconditionalBranch => Control::Jump(instruction.near_branch_target()),
            FlowControl::IndirectBranch => Control::IndirectJump,
            FlowControl::Call if instruction.is_call_near() => Control::Call(Some(instruction.near_branch_target())),
            FlowControl::Call => Control::SystemCall,
            FlowControl::IndirectCall if instruction.is_call_near_indirect() => Control::Call(None),
            FlowControl::Return => Control::Return,
            FlowControl::IndirectCall | FlowControl::Interrupt | FlowControl::Exception => Control::Stop,
        };
        (control, instruction.len())
    }

    fn run(&mut self, machine: &mut Machine<'_>) -> Option<u64> {
        match self.instruction.flow_control() {
            FlowControl::IndirectBranch => return self.operand(machine, 0),
            FlowControl::Return => return pop(machine),
            FlowControl::Next => self.compute(machine),
            _ => {}
        }
        None
    }
}

fn whole(machine: &Machine<'_>, register: iced_x86::Register) -> Option<u64> {
    machine.registers.get(general(register).filter(|_| register.is_gpr64())?)
}

fn push(machine: &mut Machine<'_>, value: Option<u64>) {
    let sp = Some(machine.registers.sp().wrapping_sub(8));
    machine.set(Register::SP, sp);
    machine.store(sp, value);
}

fn pop(machine: &mut Machine<'_>) -> Option<u64> {
    let sp = machine.registers.sp();
    machine.set(Register::SP, Some(sp.wrapping_add(8)));
    machine.last_popped = machine.reload(sp);
    machine.last_popped
}
