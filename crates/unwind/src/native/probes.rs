//! Steps out of the page through which the kernel leads a thread while uprobes are set, as they are for `-e malloc`.
//!
//! The page cannot be read. It starts with the code that probed functions return to, and the rest has copies of their
//! first instructions, which run there.

use std::ops::Range;

use jlume_model::FrameKind;

use crate::Target;
use crate::arch::Registers;
use crate::walk::{End, NATIVE_FRAMES, Walk};

pub(super) fn step(
    page: &Range<u64>,
    walk: &mut Walk<'_>,
    is_caller: impl Fn(&Registers, &dyn Target) -> bool,
) -> Result<(), End> {
    let slot = if walk.arch.link_register().is_some() { 4 } else { 128 };
    if walk.interrupted {
        walk.push_named("[uprobes]", FrameKind::Native);
    }
    // A first instruction that makes a frame undoes the alignment that the stack had at the call.
    let at_entry = walk.caller_of_frameless().ok().filter(|caller| caller.sp().is_multiple_of(16));
    let at_entry = at_entry.filter(|_| walk.registers.pc() - page.start >= slot);
    if let Some(caller) = at_entry.filter(|caller| page.contains(&caller.pc()) || is_caller(caller, walk.target)) {
        return walk.return_to(caller);
    }
    // Only the kernel knows the true return address, so that caller has no name.
    walk.push_named(NATIVE_FRAMES, FrameKind::Marker);
    let caller = walk.caller_of_c_by_frame_pointer().filter(|caller| is_caller(caller, walk.target));
    walk.return_to(caller.ok_or(End::Probed)?)
}
