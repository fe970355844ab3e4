//! What an unwinder needs of a process besides its memory.

use std::sync::Arc;

use jlume_model::{FrameId, Symbols};

use crate::{Arch, Memory};

/// The contents of a file.
pub type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// An executable range of the address space.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// The first address.
    pub start: u64,
    /// The first address past it.
    pub end: u64,
    /// Where in the file it starts.
    pub file_offset: u64,
    /// The file's device and inode, which are zero where there is no file.
    pub file_id: (u64, u64),
    /// The path that the process sees, a name such as `[vdso]`, or nothing.
    pub path: String,
}

/// A process: its memory and its files.
pub trait Target: Memory {
    /// The processor that it runs on.
    fn arch(&self) -> Arch {
        Arch::HOST
    }

    /// The file that is mapped at `region`.
    fn mapped_file(&self, region: &Region) -> Option<Bytes>;

    /// A file of debugging symbols, by the path that the process would use.
    fn debug_file(&self, path: &str) -> Option<Bytes>;

    /// The frames, innermost first, that a symbol map gives to generated code. Such code must keep frame pointers.
    fn generated_frames(&self, _address: u64, _: &mut Symbols) -> Option<Vec<FrameId>> {
        None
    }
}
