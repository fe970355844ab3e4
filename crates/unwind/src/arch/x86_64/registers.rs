//! The general registers, each known or not.

/// A general register or the instruction pointer, by its DWARF number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u8);

const COUNT: usize = 17;

impl Register {
    pub(crate) const RDX: Self = Self(1);
    pub(crate) const FP: Self = Self(6);
    pub(crate) const SP: Self = Self(7);
    pub(crate) const R13: Self = Self(13);
    pub(crate) const PC: Self = Self(16);

    /// The register with this DWARF number.
    pub fn from_dwarf(number: u16) -> Option<Self> {
        (usize::from(number) < COUNT).then_some(Self(number as u8))
    }

    /// The register with this number in the kernel's `perf_regs.h`.
    pub fn from_perf(number: u32) -> Option<Self> {
        match number {
            0..=8 => Some(Self([0, 3, 2, 1, 4, 5, 6, 7, 16][number as usize])),
            16..=23 => Some(Self(number as u8 - 8)),
            _ => None,
        }
    }

    /// The register with this number in instructions.
    pub(super) fn from_encoding(number: usize) -> Self {
        Self([0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15][number & 15])
    }
}

/// The registers of one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    values: [u64; COUNT],
    /// One bit for each register.
    known: u32,
}

/// rbx, rbp, rsp, r12 to r15 and rip: what a call leaves as it was.
const SURVIVE_A_CALL: u32 = 0b1_1111_0000_1100_1000;

impl Registers {
    /// A frame of which nothing else is known.
    #[inline]
    pub fn new(pc: u64, sp: u64, fp: Option<u64>) -> Self {
        let mut registers = Self::default();
        registers.set_pc(pc);
        registers.set_sp(sp);
        registers.set(Register::FP, fp);
        registers
    }

    /// The registers of a perf sample, if it has the instruction and stack pointers.
    pub fn from_perf(values: impl IntoIterator<Item = (u32, u64)>) -> Option<Self> {
        let mut registers = Self::default();
        for (number, value) in values {
            Register::from_perf(number).into_iter().for_each(|register| registers.set(register, Some(value)));
        }
        registers.get(Register::PC).and(registers.get(Register::SP)).map(|_| registers)
    }

    /// The value of a register, if it is known.
    #[inline]
    pub fn get(&self, register: Register) -> Option<u64> {
        (self.known >> register.0 & 1 == 1).then_some(self.values[usize::from(register.0)])
    }

    /// Sets a register, or makes it unknown.
    #[inline]
    pub fn set(&mut self, register: Register, value: Option<u64>) {
        self.values[usize::from(register.0)] = value.unwrap_or(0);
        self.known = self.known & !(1 << register.0) | u32::from(value.is_some()) << register.0;
    }

    /// The instruction pointer.
    #[inline]
    pub fn pc(&self) -> u64 {
        self.values[usize::from(Register::PC.0)]
    }

    /// The stack pointer, or zero while a simulation does not know it.
    #[inline]
    pub fn sp(&self) -> u64 {
        self.values[usize::from(Register::SP.0)]
    }

    /// The frame pointer, which much code uses as an ordinary register.
    #[inline]
    pub fn fp(&self) -> Option<u64> {
        self.get(Register::FP)
    }

    #[inline]
    pub(crate) fn set_pc(&mut self, pc: u64) {
        self.set(Register::PC, Some(pc));
    }

    #[inline]
    pub(crate) fn set_sp(&mut self, sp: u64) {
        self.set(Register::SP, Some(sp));
    }

    /// Forgets the registers that a C function may overwrite.
    pub(crate) fn forget_scratch(&mut self) {
        self.known &= SURVIVE_A_CALL;
    }
}
