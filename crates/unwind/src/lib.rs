//! Turns registers and stack bytes into named frames.
//!
//! Nothing here makes a system call: a target is only ever a [`Memory`], so every walk can be replayed.

mod arch;
pub mod hotspot;
mod memory;
mod native;
pub mod native_image;
mod objects;
mod rebuilt;
mod snapshot;
mod tails;
mod target;
mod unwinder;
mod walk;

pub use arch::{Arch, Register, Registers};
pub use memory::{Memory, ReadError, StackCopy};
pub use native::{Module, Modules};
pub use snapshot::Snapshot;
pub use target::{Bytes, Region, Target};
pub use unwinder::{Unwinder, Walks};
pub use walk::{End, Found};

/// The size of a cache that is usually allowed `usual`.
fn cache_limit(usual: usize, is_frugal: bool) -> usize {
    if is_frugal { usual / 16 } else { usual }
}
