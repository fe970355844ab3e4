//! Frames of executables and shared libraries.

mod cfi;
mod module;
mod rebuilt;
mod space;
mod symbols;

pub use module::{Module, Modules};
pub(crate) use rebuilt::Rebuilt;
pub(crate) use space::{Loaded, Role, Space, follows_call};
