//! The system calls that jlume makes, behind safe types. This is the only crate with `unsafe` code.
//!
//! On other systems it has only [`MappedFile`] and the [`allocator`].

#![allow(unsafe_code)]

pub mod allocator;
#[cfg(target_os = "linux")]
pub mod cgroup;
#[cfg(target_os = "linux")]
pub mod host;
mod mapped_file;
#[cfg(target_os = "linux")]
mod maps;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod owner;
#[cfg(target_os = "linux")]
pub mod perf;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
pub mod ptrace;
#[cfg(target_os = "linux")]
mod regular;
#[cfg(target_os = "linux")]
pub mod thread;
#[cfg(target_os = "linux")]
mod truncation;

pub use mapped_file::MappedFile;
#[cfg(target_os = "linux")]
pub use maps::Mapping;
#[cfg(target_os = "linux")]
pub use process::Process;
#[cfg(target_os = "linux")]
pub use regular::{checked_len, open_regular};
