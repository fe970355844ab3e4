//! A file's bytes without a copy.

use std::fs::File;
use std::io;

/// A read-only mapping of a whole file.
#[derive(Debug)]
pub struct MappedFile(memmap2::Mmap);

impl MappedFile {
    /// Maps a regular file.
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is only read, as plain bytes that every parser bounds-checks. Another process that
        // rewrites the file changes those bytes, and one that truncates it ends jlume with SIGBUS.
        unsafe { memmap2::Mmap::map(file) }.map(Self)
    }
}

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
