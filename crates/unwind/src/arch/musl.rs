//! The two frames that musl describes in no table and that no return leads out of: the start of a thread, and the way
//! back from a signal handler. The instructions are those of x86-64, and match nothing elsewhere.

use super::{Arch, Registers};
use crate::{Memory, StackCopy};

/// `xor ebp, ebp; pop rdi; call r9`, with which `clone` enters a new thread.
const ENTER_THREAD: [u8; 6] = [0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1];
/// The function that it calls has only a few words of its own.
const MOST_START_WORDS: u64 = 6;

/// `mov rax, 15; syscall`, which is `rt_sigreturn`.
const LEAVE_HANDLER: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
/// Where a `ucontext_t` has the registers, and their order there by DWARF number.
const CONTEXT_REGISTERS: (u64, [u16; 17]) = (40, [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16]);

fn has_code<const N: usize>(memory: &dyn Memory, address: u64, code: [u8; N]) -> bool {
    let mut found = [0; N];
    memory.read(address, &mut found).is_ok() && found == code
}

/// Whether the frame at `sp` is a thread's first.
pub(crate) fn starts_thread(sp: u64, stack: &StackCopy<'_>, memory: &dyn Memory) -> bool {
    let mut words = (0..MOST_START_WORDS).filter_map(|index| stack.word(sp.wrapping_add(8 * index)));
    words.any(|word| has_code(memory, word.wrapping_sub(ENTER_THREAD.len() as u64), ENTER_THREAD))
}

/// The registers of the code that a signal has interrupted, if `frame` is where its handler returns to.
pub(crate) fn interrupted_by_signal(
    frame: &Registers,
    stack: &StackCopy<'_>,
    memory: &dyn Memory,
) -> Option<Registers> {
    let (offset, numbers) = has_code(memory, frame.pc(), LEAVE_HANDLER).then_some(CONTEXT_REGISTERS)?;
    let mut registers = Registers::default();
    for (number, index) in numbers.into_iter().zip(0..) {
        let value = stack.word(frame.sp().wrapping_add(offset + 8 * index))?;
        registers.set(Arch::X86_64.dwarf_register(number)?, Some(value));
    }
    Some(registers)
}
