//! Turns registers and stack bytes into named frames.
//!
//! Nothing here makes a system call: a target is only ever a [`Memory`], so every walk can be replayed.

mod memory;

pub use memory::{Memory, ReadError, StackCopy};
pub mod native_image;
