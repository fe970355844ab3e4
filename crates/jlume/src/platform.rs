//! What the file commands need of the operating system.

use std::fs::{File, Metadata, Permissions};
use std::io;

#[cfg(unix)]
use std::os::fd::AsFd as Stream;
#[cfg(windows)]
use std::os::windows::io::AsHandle as Stream;

/// Standard input or output as a file.
pub fn file_of(stream: impl Stream) -> io::Result<File> {
    #[cfg(unix)]
    let borrowed = stream.as_fd();
    #[cfg(windows)]
    let borrowed = stream.as_handle();
    borrowed.try_clone_to_owned().map(File::from)
}

#[cfg(unix)]
pub fn is_pipe(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())
}

#[cfg(not(unix))]
pub fn is_pipe(_: &Metadata) -> bool {
    false
}

/// What an ordinary new file asks for, where a temporary file would be private.
pub fn usual_permissions() -> Option<Permissions> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    #[cfg(not(unix))]
    None
}

/// Whether a link is one that Linux refuses to follow under `fs.protected_symlinks`: a stranger's, in a folder like `/tmp`.
#[cfg(target_os = "linux")]
pub fn is_planted(link: &Metadata, folder: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    const STICKY_AND_OPEN: u32 = 0o1002;
    folder.mode() & STICKY_AND_OPEN == STICKY_AND_OPEN
        && ![folder.uid(), jlume_linux::host::own_uid()].contains(&link.uid())
}

#[cfg(not(target_os = "linux"))]
pub fn is_planted(_: &Metadata, _: &Metadata) -> bool {
    false
}
