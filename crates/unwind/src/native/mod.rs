//! Frames of executables and shared libraries.

mod cfi;
mod java_site;
mod module;
mod probes;
mod space;
mod symbols;

pub use module::{Module, Modules};
pub(crate) use space::{Loaded, Role, Space, follows_call};
