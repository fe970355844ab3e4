//! Opening a file that someone else has chosen.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// Holes cost their maker nothing, so a file that is longer than this may be at most so many times what it stores.
const MOST_HOLLOW_BYTES: u64 = 1 << 30;
const MOST_BYTES_PER_STORED: u64 = 32;

/// Opens a regular file for reading, without waiting. Any other kind is not even opened.
pub fn open_regular(path: &Path, follows_link: bool) -> io::Result<File> {
    let flags = libc::O_PATH | if follows_link { 0 } else { libc::O_NOFOLLOW };
    reopen(&File::options().read(true).custom_flags(flags).open(path)?)
}

/// The same for what an `O_PATH` handle refers to.
pub(crate) fn reopen(handle: &File) -> io::Result<File> {
    checked_len(handle)?;
    // The holder of a lease could make a blocking open wait for 45 s.
    let path = format!("/proc/thread-self/fd/{}", handle.as_raw_fd());
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// The length of a file, unless it is not a regular one, or is vast and nearly all holes.
pub fn checked_len(file: &File) -> io::Result<u64> {
    let metadata = file.metadata()?;
    let most = MOST_HOLLOW_BYTES.max(metadata.blocks().saturating_mul(512 * MOST_BYTES_PER_STORED));
    match metadata.len() {
        _ if !metadata.is_file() => Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file")),
        len if len > most => Err(io::Error::new(io::ErrorKind::InvalidData, "the file is nearly all holes")),
        len => Ok(len),
    }
}
