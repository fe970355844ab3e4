//! A file's bytes without a copy.

use std::fs::File;
use std::io;

/// A read-only mapping of a whole file.
#[derive(Debug)]
pub struct MappedFile(memmap2::Mmap);

impl MappedFile {
    /// Maps a regular file. On Linux, a part that is cut off later reads as zeros.
    pub fn new(file: &File) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        crate::truncation::survive_truncated_files();
        // SAFETY: the mapping is only read, as plain bytes that every parser bounds-checks. Another process that
        // rewrites the file changes those bytes.
        unsafe { memmap2::Mmap::map(file) }.map(Self)
    }

    /// Stops counting a part that has been read as this process's memory. It stays readable. A slice of anything else
    /// is ignored.
    pub fn release(&self, part: &[u8]) {
        let offset = part.as_ptr().addr().wrapping_sub(self.0.as_ptr().addr());
        if offset < self.0.len() && part.len() <= self.0.len() - offset {
            #[cfg(unix)]
            // SAFETY: the range is inside a mapping that is never written, so its pages come back from the file.
            let _ = unsafe { self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, part.len()) };
        }
    }
}

impl AsRef<[u8]> for MappedFile {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
