//! The system calls that jlume makes, behind safe types. This is the only crate with `unsafe` code.

#![allow(unsafe_code)]

mod mapped_file;

pub use mapped_file::MappedFile;
