//! The system calls that jlume makes, behind safe types. This is the only crate with `unsafe` code.

#![allow(unsafe_code)]

pub mod cgroup;
pub mod host;
mod mapped_file;
mod maps;
mod memory;
mod owner;
pub mod perf;
mod process;
pub mod ptrace;
pub mod thread;

pub use mapped_file::MappedFile;
pub use maps::Mapping;
pub use process::Process;
