//! Finds out what interrupted code will do to the stack, by decoding forward from the pc.
//!
//! Only moves, loads, stores and simple arithmetic on whole registers are carried out. Any other write makes its
//! register unknown, and calls are taken to change nothing. So one technique serves every prologue, epilogue, adapter
//! and stub of every JDK, with no byte patterns.

use hashbrown::HashSet;

use super::{Arch, Code, Control, Register, Registers};
use crate::StackCopy;

/// Where the stack pointer is put when its real value is unknown, so that a frame can still be built there. It is in
/// no process's address space.
const IMAGINARY_STACK: u64 = 0xf000_0000_0000_0000;

/// Registers and stack during a simulation.
#[derive(Clone)]
pub(crate) struct Machine<'a> {
    pub registers: Registers,
    /// Whether the frame pointer has been restored from the stack.
    pub has_left_frame: bool,
    /// Whether a word above the copy of the stack was needed.
    pub has_run_out: bool,
    /// The last return address that may have been taken off the stack.
    pub last_popped: Option<u64>,
    arch: Arch,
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
    let mut targets = HashSet::new();
    start.arch.with_processor(code, |processor| {
        let mut paths = vec![start];
        while let Some(mut machine) = paths.pop() {
            while let Some(offset) = code.offset(machine.registers.pc()) {
                budget = budget.checked_sub(1)?;
                let (control, len) = processor.decode(offset);
                let next = machine.registers.pc().wrapping_add(len as u64);
                machine.registers.set_pc(next);
                let destination = processor.run(&mut machine);
                let point = match control {
                    Control::Next => continue,
                    Control::Stop => break,
                    Control::Branch(target) => {
                        paths.extend(
                            (code.offset(target).is_some() && targets.insert(target)).then(|| machine.at(target)),
                        );
                        continue;
                    }
                    Control::Jump(target) if code.offset(target).is_some() => {
                        paths.extend(targets.insert(target).then(|| machine.at(target)));
                        break;
                    }
                    Control::Jump(target) => Point::Jump(Some(target)),
                    Control::IndirectJump => Point::Jump(destination),
                    Control::Call(_) | Control::SystemCall => Point::Call(next),
                    Control::Return => Point::Return(destination.and_then(|address| machine.return_address(address))),
                };
                match (judge(&machine, point), point) {
                    (Verdict::Found(found), _) => return Some(found),
                    (Verdict::GoOn, Point::Call(_)) => {}
                    (Verdict::GoOn, _) => break,
                }
            }
        }
        None
    })
}

impl<'a> Machine<'a> {
    pub fn new(arch: Arch, registers: Registers, stack: StackCopy<'a>) -> Self {
        Self {
            registers,
            has_left_frame: false,
            has_run_out: false,
            last_popped: None,
            arch,
            stack,
            stores: Vec::new(),
        }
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
        let sp = self.registers.sp();
        let (address, sp) = match self.arch.link_register() {
            Some(link) => (self.registers.get(link)?, sp),
            None => (self.load(sp)?, sp.wrapping_add(8)),
        };
        let mut caller = self.registers_at(self.return_address(address)?);
        caller.set_sp(sp);
        Some(caller)
    }

    /// The caller of a frame that ends at `top`, in a saved frame pointer and a return address.
    pub fn caller_at(&self, top: u64) -> Option<Registers> {
        let address = self.return_address(self.load(top.wrapping_sub(8))?)?;
        Some(Registers::new(address, top, self.load(top.wrapping_sub(16))))
    }

    /// Where a return to `address` leads. Without a real stack pointer that is of no use.
    fn return_address(&self, address: u64) -> Option<u64> {
        let is_real = self.registers.sp().abs_diff(IMAGINARY_STACK) > 1 << 40;
        is_real.then(|| self.arch.unsigned(address, self.stack.base))
    }

    fn at(&self, pc: u64) -> Self {
        Self { registers: self.registers_at(pc), ..self.clone() }
    }

    pub(super) fn set(&mut self, register: Register, value: Option<u64>) {
        self.registers.set(register, value.or((register == Register::SP).then_some(IMAGINARY_STACK)));
    }

    pub(super) fn store(&mut self, address: Option<u64>, value: Option<u64>) {
        self.stores.extend(address.map(|address| (address, value)));
    }

    /// Loads a word that the code has saved on its stack.
    pub(super) fn reload(&mut self, address: u64) -> Option<u64> {
        self.has_run_out |= address.wrapping_add(8).wrapping_sub(self.stack.end()).wrapping_sub(1) < 1 << 20;
        self.load(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The caller that `code` returns to, from a stack of the words 100, 101, 102... at address 0x1000.
    fn caller(arch: Arch, code: &[u8]) -> Option<(u64, u64, Option<u64>)> {
        let bytes: Vec<u8> = (100u64..132).flat_map(u64::to_le_bytes).collect();
        let mut registers = Registers::new(0x40, 0x1000, Some(0x1020));
        arch.link_register().into_iter().for_each(|link| registers.set(link, Some(0x007f_0000_0000_0050)));
        let machine = Machine::new(arch, registers, StackCopy { base: 0x1000, bytes: &bytes });
        explore(Code { base: 0x40, bytes: code }, machine, 100, |machine, point| match point {
            Point::Return(Some(pc)) => Verdict::Found((pc, machine.registers.sp(), machine.registers.fp())),
            _ => Verdict::GoOn,
        })
    }

    fn arm_caller(words: &[u32]) -> Option<(u64, u64, Option<u64>)> {
        caller(Arch::Aarch64, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    #[test]
    fn a_prologue_keeps_the_callers_frame_pointer() {
        // push rbp; sub rsp, 16; xor ebp, ebp; add rsp, 16; pop rbp; ret
        let code = [0x55, 0x48, 0x83, 0xec, 0x10, 0x31, 0xed, 0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3];
        assert_eq!(caller(Arch::X86_64, &code), Some((100, 0x1008, Some(0x1020))));
        assert_eq!(caller(Arch::X86_64, &code[5..]), Some((103, 0x1020, Some(102))));
    }

    #[test]
    fn a_signed_link_register_survives_a_frame_and_a_call() {
        // paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp; bl; ldp x29, x30, [sp], #32; autiasp; ret
        let code = [0xd503_233f, 0xa9be_7bfd, 0x9100_03fd, 0x9400_0100, 0xa8c2_7bfd, 0xd503_23bf, 0xd65f_03c0];
        assert_eq!(arm_caller(&code), Some((0x50, 0x1000, Some(0x1020))));
        assert_eq!(arm_caller(&code[3..]), Some((101, 0x1020, Some(100))));
        // A call overwrites the link register.
        assert_eq!(arm_caller(&[code[3], code[6]]), None);
    }

    #[test]
    fn a_loop_is_left_by_its_other_arm() {
        // top: je out; jmp top; out: leave; ret
        assert_eq!(caller(Arch::X86_64, &[0x74, 0x02, 0xeb, 0xfc, 0xc9, 0xc3]), Some((105, 0x1030, Some(104))));
        // top: cbz x0, out; b top; out: add sp, sp, #16; ret
        assert_eq!(
            arm_caller(&[0xb400_0040, 0x17ff_ffff, 0x9100_43ff, 0xd65f_03c0]),
            Some((0x50, 0x1010, Some(0x1020)))
        );
    }

    #[test]
    fn an_unknown_stack_pointer_finds_nothing() {
        // sub rsp, rax; ret
        assert_eq!(caller(Arch::X86_64, &[0x48, 0x29, 0xc4, 0xc3]), None);
        // sub sp, sp, x8; ret
        assert_eq!(arm_caller(&[0xcb28_63ff, 0xd65f_03c0]), None);
    }
}
