//! The general registers, each known or not.

/// A general register or the instruction pointer. [`Arch`](super::Arch) gives the processors' own numbers a meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u8);

/// The three that every processor has, and up to 31 others.
const COUNT: usize = 34;

impl Register {
    /// The instruction pointer.
    pub const PC: Self = Self(0);
    /// The stack pointer.
    pub const SP: Self = Self(1);
    /// The frame pointer, which much code uses as an ordinary register.
    pub const FP: Self = Self(2);

    /// Any other register, by its DWARF number.
    pub(super) const fn other(number: u8) -> Self {
        Self(3 + number)
    }

    /// A set of the three and these others.
    pub(super) const fn set_with(others: &[u8]) -> u64 {
        match others {
            [] => 0b111,
            [first, rest @ ..] => 1 << Self::other(*first).0 | Self::set_with(rest),
        }
    }
}

/// The registers of one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    values: [u64; COUNT],
    /// One bit for each register.
    known: u64,
}

impl Default for Registers {
    #[inline]
    fn default() -> Self {
        Self { values: [0; COUNT], known: 0 }
    }
}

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

    /// The registers of a sample that was taken on this machine; see [`Arch::perf_registers`](super::Arch).
    pub fn from_perf(values: impl IntoIterator<Item = (u32, u64)>) -> Option<Self> {
        super::Arch::HOST.perf_registers(values)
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
        self.known = self.known & !(1 << register.0) | u64::from(value.is_some()) << register.0;
    }

    /// The instruction pointer.
    #[inline]
    pub fn pc(&self) -> u64 {
        self.values[usize::from(Register::PC.0)]
    }

    /// The stack pointer.
    #[inline]
    pub fn sp(&self) -> u64 {
        self.values[usize::from(Register::SP.0)]
    }

    /// The frame pointer.
    #[inline]
    pub fn fp(&self) -> Option<u64> {
        self.get(Register::FP)
    }

    /// The instruction, stack and frame pointers, if nothing else is known, as after a step from Java code.
    #[inline]
    pub(crate) fn of_call(&self) -> Option<(u64, u64, Option<u64>)> {
        (self.known & !Register::set_with(&[]) == 0).then(|| (self.pc(), self.sp(), self.fp()))
    }

    #[inline]
    pub(crate) fn set_pc(&mut self, pc: u64) {
        self.set(Register::PC, Some(pc));
    }

    #[inline]
    pub(crate) fn set_sp(&mut self, sp: u64) {
        self.set(Register::SP, Some(sp));
    }

    pub(super) fn keep_only(&mut self, set: u64) {
        self.known &= set;
    }
}
