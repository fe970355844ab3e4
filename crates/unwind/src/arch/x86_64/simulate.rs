//! Finds out what interrupted code will do to the stack, by decoding forward from the pc.
//!
//! Only moves, pushes, pops and simple arithmetic on whole registers are carried out. Any other write makes its
//! register unknown, and calls are taken to change nothing. So one technique serves every prologue, epilogue, adapter
//! and stub of every JDK, with no byte patterns.

use hashbrown::HashSet;
use iced_x86::{
    Code as Opcode, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, InstructionInfoOptions,
    Mnemonic, OpAccess, OpKind,
};

use super::{Code, Register, Registers};
use crate::StackCopy;

/// Registers and stack during a simulation.
#[derive(Clone)]
pub(crate) struct Machine<'a> {
    pub registers: Registers,
    /// Whether the frame pointer has been restored from the stack.
    pub has_left_frame: bool,
    /// Whether a word above the copy of the stack was needed.
    pub has_run_out: bool,
    /// The last word that was popped.
    pub last_popped: Option<u64>,
    stack: StackCopy<'a>,
    /// Simulated stores, the latest last.
    stores: Vec<(u64, Option<u64>)>,
}

/// A place on a path at which the caller of [`explore`] decides.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Point {
    /// A call or a system call that will return to this address.
    Call(u64),
    /// A return to this address has been carried out.
    Return(Option<u64>),
    /// A jump through a register or memory, or out of the code.
    Jump(Option<u64>),
}

/// That decision.
pub(crate) enum Verdict<T> {
    Found(T),
    /// Go on after a call; at any other point, try another path.
    GoOn,
}

impl<T> From<Option<T>> for Verdict<T> {
    fn from(found: Option<T>) -> Self {
        found.map_or(Self::GoOn, Self::Found)
    }
}

/// Follows the paths from the machine's pc, falling through branches first, until `judge` finds what it looks for or
/// `budget` instructions have been run.
pub(crate) fn explore<'a, T>(
    code: Code<'_>,
    start: Machine<'a>,
    mut budget: usize,
    mut judge: impl FnMut(&Machine<'a>, Point) -> Verdict<T>,
) -> Option<T> {
    let offset =
        |address: u64| usize::try_from(address.checked_sub(code.base)?).ok().filter(|&at| at < code.bytes.len());
    let mut decoder = Decoder::new(64, code.bytes, DecoderOptions::NONE);
    let mut effects = InstructionInfoFactory::new();
    let mut targets = HashSet::new();
    let mut paths = vec![start];
    while let Some(mut machine) = paths.pop() {
        while let Some(position) = offset(machine.registers.pc()) {
            budget = budget.checked_sub(1)?;
            decoder.set_position(position).ok()?;
            decoder.set_ip(machine.registers.pc());
            let instruction = decoder.decode();
            machine.registers.set_pc(instruction.next_ip());
            let target = instruction.near_branch_target();
            let point = match instruction.flow_control() {
                _ if instruction.mnemonic() == Mnemonic::Hlt => break,
                _ if instruction.mnemonic() == Mnemonic::Syscall => Point::Call(instruction.next_ip()),
                FlowControl::Next | FlowControl::XbeginXabortXend => {
                    machine.run(&instruction, &mut effects);
                    continue;
                }
                FlowControl::ConditionalBranch => {
                    if offset(target).is_some() && targets.insert(target) {
                        paths.push(machine.at(target));
                    }
                    continue;
                }
                FlowControl::UnconditionalBranch if offset(target).is_some() => {
                    paths.extend(targets.insert(target).then(|| machine.at(target)));
                    break;
                }
                FlowControl::UnconditionalBranch => Point::Jump(Some(target)),
                FlowControl::IndirectBranch => Point::Jump(machine.operand(&instruction, 0)),
                FlowControl::Call | FlowControl::IndirectCall => Point::Call(instruction.next_ip()),
                FlowControl::Return => Point::Return(machine.pop()),
                FlowControl::Interrupt | FlowControl::Exception => break,
            };
            match (judge(&machine, point), point) {
                (Verdict::Found(found), _) => return Some(found),
                (Verdict::GoOn, Point::Call(_)) => {}
                (Verdict::GoOn, _) => break,
            }
        }
    }
    None
}

impl<'a> Machine<'a> {
    pub fn new(registers: Registers, stack: StackCopy<'a>) -> Self {
        Self { registers, has_left_frame: false, has_run_out: false, last_popped: None, stack, stores: Vec::new() }
    }

    /// The stack word at `address`, as the simulation has left it.
    pub fn load(&self, address: u64) -> Option<u64> {
        let stored = self.stores.iter().rev().find(|store| store.0 == address);
        stored.map_or_else(|| self.stack.word(address), |store| store.1)
    }

    /// The registers as they are now, at another pc.
    pub fn registers_at(&self, pc: u64) -> Registers {
        let mut registers = self.registers;
        registers.set_pc(pc);
        registers
    }

    /// The caller, if the code were to return now.
    pub fn caller(&self) -> Option<Registers> {
        let sp = self.registers.get(Register::SP)?;
        let mut caller = self.registers_at(self.load(sp)?);
        caller.set_sp(sp.wrapping_add(8));
        Some(caller)
    }

    /// The caller of a frame that ends at `top`, in a saved frame pointer and a return address.
    pub fn caller_at(&self, top: u64) -> Option<Registers> {
        Some(Registers::new(self.load(top.wrapping_sub(8))?, top, self.load(top.wrapping_sub(16))))
    }

    fn at(&self, pc: u64) -> Self {
        Self { registers: self.registers_at(pc), ..self.clone() }
    }

    fn push(&mut self, value: Option<u64>) {
        let sp = self.registers.get(Register::SP).map(|sp| sp.wrapping_sub(8));
        self.registers.set(Register::SP, sp);
        self.stores.extend(sp.map(|sp| (sp, value)));
    }

    fn pop(&mut self) -> Option<u64> {
        let sp = self.registers.get(Register::SP)?;
        self.registers.set_sp(sp.wrapping_add(8));
        self.has_run_out |= sp.saturating_add(8) > self.stack.end();
        self.last_popped = self.load(sp);
        self.last_popped
    }

    fn register(&self, register: iced_x86::Register) -> Option<u64> {
        self.registers.get(general(register).filter(|_| register.is_gpr64())?)
    }

    fn address(&self, instruction: &Instruction) -> Option<u64> {
        let part = |register| if register == iced_x86::Register::None { Some(0) } else { self.register(register) };
        let index = part(instruction.memory_index())?.wrapping_mul(instruction.memory_index_scale().into());
        let base = part(instruction.memory_base()).filter(|_| !instruction.has_segment_prefix())?;
        Some(base.wrapping_add(index).wrapping_add(instruction.memory_displacement64()))
    }

    fn operand(&self, instruction: &Instruction, index: u32) -> Option<u64> {
        match instruction.op_kind(index) {
            OpKind::Register => self.register(instruction.op_register(index)),
            OpKind::Memory => self.load(self.address(instruction)?),
            _ => instruction.try_immediate(index).ok(),
        }
    }

    fn assign(&mut self, instruction: &Instruction, value: Option<u64>) {
        match general(instruction.op0_register()) {
            Some(register) => self.registers.set(register, value),
            None => self.stores.extend(self.address(instruction).map(|address| (address, value))),
        }
    }

    fn run(&mut self, instruction: &Instruction, effects: &mut InstructionInfoFactory) {
        let is_whole = match instruction.op0_kind() {
            OpKind::Register => instruction.op0_register().is_gpr64(),
            _ => instruction.memory_size().size() == 8,
        };
        let combine = |operation: fn(u64, u64) -> u64| {
            Some(operation(self.operand(instruction, 0)?, self.operand(instruction, 1)?))
        };
        let value = match instruction.mnemonic() {
            Mnemonic::Push => return self.push(self.operand(instruction, 0)),
            Mnemonic::Pushfq => return self.push(None),
            Mnemonic::Popfq => {
                self.pop();
                return;
            }
            Mnemonic::Leave => {
                self.registers.set(Register::SP, self.registers.fp());
                let saved = self.pop();
                self.has_left_frame = true;
                return self.registers.set(Register::FP, saved);
            }
            Mnemonic::Pop => {
                self.has_left_frame |= instruction.op0_register() == iced_x86::Register::RBP;
                self.pop()
            }
            Mnemonic::Mov if is_whole => self.operand(instruction, 1),
            Mnemonic::Lea if is_whole => self.address(instruction),
            Mnemonic::Add if is_whole => combine(u64::wrapping_add),
            Mnemonic::Sub if is_whole => combine(u64::wrapping_sub),
            Mnemonic::And if is_whole => combine(|a, b| a & b),
            _ if instruction.code() == Opcode::Nop_rm32 => return,
            _ => return self.forget_written(instruction, effects),
        };
        self.assign(instruction, value);
    }

    fn forget_written(&mut self, instruction: &Instruction, effects: &mut InstructionInfoFactory) {
        for used in effects.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers() {
            let is_written = !matches!(used.access(), OpAccess::None | OpAccess::Read | OpAccess::CondRead);
            if let Some(register) = general(used.register()).filter(|_| is_written) {
                self.registers.set(register, None);
            }
        }
    }
}

/// The general register that `register` is, or is part of.
fn general(register: iced_x86::Register) -> Option<Register> {
    register.is_gpr().then(|| Register::from_encoding(register.full_register().number()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The caller that `code` returns to, from a stack of the words 100, 101, 102... at address 0x1000.
    fn caller(code: &[u8]) -> Option<(u64, u64, Option<u64>)> {
        let bytes: Vec<u8> = (100u64..132).flat_map(u64::to_le_bytes).collect();
        let machine =
            Machine::new(Registers::new(0x40, 0x1000, Some(0x1020)), StackCopy { base: 0x1000, bytes: &bytes });
        explore(Code { base: 0x40, bytes: code }, machine, 100, |machine, point| match point {
            Point::Return(Some(pc)) => Verdict::Found((pc, machine.registers.sp(), machine.registers.fp())),
            _ => Verdict::GoOn,
        })
    }

    #[test]
    fn a_prologue_keeps_the_callers_frame_pointer() {
        // push rbp; sub rsp, 16; xor ebp, ebp; add rsp, 16; pop rbp; ret
        let code = [0x55, 0x48, 0x83, 0xec, 0x10, 0x31, 0xed, 0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3];
        assert_eq!(caller(&code), Some((100, 0x1008, Some(0x1020))));
        assert_eq!(caller(&code[5..]), Some((103, 0x1020, Some(102))));
    }

    #[test]
    fn a_loop_is_left_by_its_other_arm() {
        // top: je out; jmp top; out: leave; ret
        assert_eq!(caller(&[0x74, 0x02, 0xeb, 0xfc, 0xc9, 0xc3]), Some((105, 0x1030, Some(104))));
    }

    #[test]
    fn an_unknown_stack_pointer_finds_nothing() {
        // sub rsp, rax; ret
        assert_eq!(caller(&[0x48, 0x29, 0xc4, 0xc3]), None);
    }
}
