//! The target's own `/tmp`, which in a container is not ours.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jlume_linux::Process;
use nix::dir::Dir;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::{Mode, fstatat};
use nix::sys::statvfs::fstatvfs;
use nix::unistd::{UnlinkatFlags, unlinkat};

/// HotSpot's attach socket is here whatever `java.io.tmpdir` says.
const PATH: &str = "/tmp";

/// A handle on the folder, which stays good after the target has ended.
#[derive(Clone, Debug)]
pub(crate) struct TempFolder {
    process: Process,
    handle: Arc<OwnedFd>,
}

impl TempFolder {
    pub(crate) fn of(process: &Process) -> io::Result<Self> {
        let handle = process.open_in_root(Path::new(PATH), OFlag::O_PATH | OFlag::O_DIRECTORY)?;
        Ok(Self { process: process.clone(), handle: handle.into() })
    }

    /// The path by which the target knows a file here.
    pub(crate) fn path(name: &str) -> String {
        format!("{PATH}/{name}")
    }

    /// Makes a new file that only the target's user may open, and [`claim`]s it.
    pub(crate) fn create(&self, name: &str) -> io::Result<File> {
        let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let create = || Ok(openat(&*self.handle, name, flags, Mode::S_IRUSR | Mode::S_IWUSR)?.into());
        self.process.as_owner(create).inspect(claim)
    }

    /// Makes a file that is removed again when it is dropped.
    pub(crate) fn scratch(&self, name: String) -> io::Result<Scratch> {
        Ok(Scratch { file: self.create(&name)?, folder: self.clone(), name })
    }

    /// A handle on an entry itself, even if that is a link or a socket.
    pub(super) fn entry(&self, name: &str) -> io::Result<File> {
        Ok(openat(&*self.handle, name, OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?.into())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        fstatat(&*self.handle, name, AtFlags::AT_SYMLINK_NOFOLLOW).is_ok()
    }

    /// The files with this prefix that no living jlume has claimed, and that have not changed for `age`.
    pub(crate) fn abandoned(&self, prefix: &str, age: Duration) -> io::Result<Vec<String>> {
        let is_abandoned = |name: &String| {
            let Ok(file) = open_written(&self.process, &Self::path(name)) else { return false };
            let changed = file.metadata().and_then(|metadata| metadata.modified());
            changed.is_ok_and(|time| time.elapsed().is_ok_and(|since| since > age)) && file.try_lock_shared().is_ok()
        };
        Ok(names_in(&self.process, PATH)?
            .into_iter()
            .filter(|name| name.starts_with(prefix))
            .filter(is_abandoned)
            .collect())
    }

    pub(crate) fn remove(&self, name: &str) {
        let _ = unlinkat(&*self.handle, name, UnlinkatFlags::NoRemoveDir);
    }
}

/// Marks a file as in use for as long as it is open here, however jlume ends.
pub(crate) fn claim(file: &File) {
    // Where there are no locks, no file counts as abandoned either.
    let _ = file.try_lock();
}

/// A file in the target that lasts as long as this value.
pub(crate) struct Scratch {
    pub(crate) file: File,
    folder: TempFolder,
    name: String,
}

impl Scratch {
    pub(crate) fn path(&self) -> String {
        TempFolder::path(&self.name)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.folder.remove(&self.name);
    }
}

/// The names in one of the target's folders.
pub(crate) fn names_in(process: &Process, folder: &str) -> io::Result<Vec<String>> {
    let mut folder = Dir::from_fd(process.open_in_root(Path::new(folder), OFlag::O_RDONLY | OFlag::O_DIRECTORY)?)?;
    Ok(folder.iter().map_while(Result::ok).filter_map(|entry| Some(entry.file_name().to_str().ok()?.into())).collect())
}

/// The bytes that can still be written in one of the target's folders, if its file system tells.
pub(crate) fn room_in(process: &Process, folder: &str) -> Option<u64> {
    let disk = fstatvfs(process.open_in_root(Path::new(folder), OFlag::O_PATH).ok()?).ok()?;
    (disk.blocks() > 0).then(|| disk.blocks_available().saturating_mul(disk.fragment_size()))
}

/// Opens a file that the target says it wrote. One that belongs to another user is not the target's to give away.
pub(crate) fn open_written(process: &Process, path: &str) -> io::Result<File> {
    let file = process.open_file(Path::new(path))?;
    if file.metadata()?.uid() != process.status()?.euid {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, format!("{path} belongs to another user")));
    }
    Ok(file)
}
