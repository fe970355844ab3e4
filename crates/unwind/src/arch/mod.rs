//! What differs between processors: registers and instructions. The walking logic is the same for all.
//!
//! On both, a frame of generated code ends in its caller's frame pointer and a return address. On AArch64 that address
//! is in the link register until the frame is made, and may carry a signature in its upper bits.

mod aarch64;
mod flow;
pub(crate) mod musl;
mod registers;
mod simulate;
mod x86_64;

pub(crate) use flow::{CALL_WINDOW, Transfer, TransferKind};
pub use registers::{Register, Registers};
pub(crate) use simulate::{Machine, Point, Verdict, explore};

/// A processor architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    /// x86-64.
    X86_64,
    /// 64-bit ARM.
    Aarch64,
}

/// Machine code and its address.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub base: u64,
    pub bytes: &'a [u8],
}

impl Code<'_> {
    fn offset(&self, address: u64) -> Option<usize> {
        usize::try_from(address.checked_sub(self.base)?).ok().filter(|&offset| offset < self.bytes.len())
    }
}

/// How HotSpot uses a processor, where the JVM's tables leave that out.
pub(crate) struct Conventions {
    /// Holds the caller's stack pointer when an interpreted method is entered.
    pub sender_sp: Register,
    /// Holds the bytecode pointer while one runs.
    pub bytecode_pointer: Register,
    /// Holds the address that threw while an exception is dispatched.
    pub exception_pc: Register,
    /// The slot of the Method, in words from an interpreted frame's pointer.
    pub method_slot: i64,
    /// The slot of the saved bytecode pointer.
    pub bytecode_pointer_slot: i64,
    /// The slot of an entry frame that points to its `JavaCallWrapper`.
    pub call_wrapper_slot: i64,
    /// The number by which scopes name the frame pointer.
    pub frame_pointer_number: u64,
}

/// What an instruction does to the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Control {
    Next,
    /// May jump.
    Branch(u64),
    Jump(u64),
    /// Jumps through a register or memory.
    IndirectJump,
    Call(Option<u64>),
    SystemCall,
    Return,
    /// Traps, or is no instruction.
    Stop,
}

/// Decodes and simulates one processor's instructions in a piece of code.
trait Processor {
    /// Makes the instruction at `offset` in the code the current one. Returns its effect on control, and its length.
    fn decode(&mut self, offset: usize) -> (Control, usize);

    /// Carries out the current instruction. For a return or an indirect jump, gives the destination if that is known.
    fn run(&mut self, machine: &mut Machine<'_>) -> Option<u64>;
}

impl Arch {
    /// The one that jlume was built for.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    /// The register with this DWARF number.
    pub fn dwarf_register(self, number: u16) -> Option<Register> {
        match self {
            Self::X86_64 => x86_64::dwarf_register(number),
            Self::Aarch64 => aarch64::register(number),
        }
    }

    /// The registers of a sample, given by their numbers in the kernel's `perf_regs.h`, if it has the instruction and
    /// stack pointers.
    pub fn perf_registers(self, values: impl IntoIterator<Item = (u32, u64)>) -> Option<Registers> {
        let mut registers = Registers::default();
        for (number, value) in values {
            let register = match self {
                Self::X86_64 => x86_64::perf_register(number),
                Self::Aarch64 => u16::try_from(number).ok().and_then(aarch64::register),
            };
            register.into_iter().for_each(|register| registers.set(register, Some(value)));
        }
        registers.get(Register::PC).and(registers.get(Register::SP)).map(|_| registers)
    }

    /// The register in which a call leaves its return address, unless it pushes it.
    pub(crate) fn link_register(self) -> Option<Register> {
        (self == Self::Aarch64).then_some(aarch64::LINK)
    }

    /// Forgets the registers that a C function may overwrite.
    pub(crate) fn forget_scratch(self, registers: &mut Registers) {
        registers.keep_only(match self {
            Self::X86_64 => x86_64::SURVIVE_A_CALL,
            Self::Aarch64 => aarch64::SURVIVE_A_CALL,
        });
    }

    /// A return address without its pointer authentication code, for a thread whose stack is at `stack`.
    #[inline]
    pub(crate) fn unsigned(self, address: u64, stack: u64) -> u64 {
        match self {
            Self::X86_64 => address,
            // The code fills the bits above the address space, of at least 39 bits, whose top the stacks are near.
            Self::Aarch64 => address & u64::MAX >> (stack | 1 << 38).leading_zeros(),
        }
    }

    /// HotSpot's conventions in a JDK release.
    pub(crate) fn conventions(self, release: u32) -> Conventions {
        match self {
            Self::X86_64 => x86_64::conventions(release),
            Self::Aarch64 => aarch64::conventions(release),
        }
    }

    fn with_processor<T>(self, code: Code<'_>, work: impl FnOnce(&mut dyn Processor) -> T) -> T {
        match self {
            Self::X86_64 => work(&mut x86_64::X86_64::new(code)),
            Self::Aarch64 => work(&mut aarch64::Aarch64::new(code)),
        }
    }
}
