//! A place to write to, where an existing file stays as it is until its replacement is whole.

use std::fs::{File, Permissions};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

use crate::platform;

/// A file, a pipe, a device or `-`, that was found writable.
pub struct Destination {
    path: PathBuf,
    kind: Kind,
}

enum Kind {
    StandardOutput,
    /// A pipe, a device or an inherited descriptor.
    Stream,
    /// The regular file that the path leads to, which need not exist.
    File(PathBuf),
    /// A name that jlume has chosen, and that anyone may have foreseen: whatever has it is replaced, and never followed.
    Entry,
}

/// An open [`Destination`]. If it is dropped before [`Self::publish`], the destination's file is left as it was.
pub struct Draft {
    file: File,
    /// Where `file` is, and where it is to go.
    staged: Option<(TempPath, PathBuf)>,
    /// Whether a file there that cannot be replaced may be written to.
    may_fill: bool,
}

impl Destination {
    /// Checks that `path` can be written, and changes nothing.
    pub fn new(path: &Path) -> Result<Self> {
        let kind = Kind::of(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), kind })
    }

    /// The same for a name that the user has not given.
    pub fn by_default(path: &Path) -> Result<Self> {
        stage(path, None).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), kind: Kind::Entry })
    }

    /// The path as the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is a regular file, and not a stream.
    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File(_) | Kind::Entry)
    }

    /// Whether it is standard output.
    pub fn is_stdout(&self) -> bool {
        matches!(self.kind, Kind::StandardOutput)
    }

    /// Whether what is written would appear on the user's terminal.
    pub fn is_terminal(&self) -> bool {
        self.is_stdout() && io::stdout().is_terminal()
    }

    /// Opens it for writing.
    pub fn open(&self) -> io::Result<Draft> {
        let staged = |target: &Path, existing| {
            let (file, temporary) = stage(target, existing)?.into_parts();
            io::Result::Ok((file, Some((temporary, target.to_owned()))))
        };
        let (file, staged) = match &self.kind {
            Kind::StandardOutput => (platform::file_of(io::stdout())?, None),
            Kind::Stream => (File::options().append(true).open(&self.path)?, None),
            Kind::File(target) => staged(target, permissions(target))?,
            Kind::Entry => staged(&self.path, None)?,
        };
        Ok(Draft { file, staged, may_fill: matches!(self.kind, Kind::File(_)) })
    }

    /// Opens it, lets `fill` write, and publishes the result.
    pub fn write(&self, fill: impl FnOnce(&mut Draft) -> Result<()>) -> Result<()> {
        let write = || -> Result<()> {
            let mut draft = self.open()?;
            fill(&mut draft)?;
            Ok(draft.publish()?)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Kind {
    fn of(path: &Path) -> io::Result<Self> {
        if ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].iter().any(|name| path == *name) {
            return Ok(Self::StandardOutput);
        }
        let target = behind_links(path)?;
        let is_descriptor = ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name));
        match path.metadata() {
            // Opening a pipe would wait for its reader, and closing it would end that reader.
            Ok(metadata) if platform::is_pipe(&metadata) => return Ok(Self::Stream),
            Ok(metadata) => {
                File::options().append(true).open(path)?;
                if is_descriptor || !metadata.is_file() {
                    return Ok(Self::Stream);
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        stage(&target, permissions(&target))?;
        Ok(Self::File(target))
    }
}

/// Where a path leads, whether or not anything is there.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(link) = target.read_link() else { return Ok(target) };
        if platform::is_planted(&target.symlink_metadata()?, &folder(&target).metadata()?) {
            return Err(io::Error::other("it is another user's link in a shared folder; choose another name"));
        }
        target = folder(&target).join(link);
    }
    Err(io::Error::other("its links lead in a circle"))
}

fn permissions(file: &Path) -> Option<Permissions> {
    file.metadata().ok().map(|metadata| metadata.permissions())
}

fn folder(file: &Path) -> &Path {
    file.parent().filter(|parent| *parent != "").unwrap_or(".".as_ref())
}

/// A temporary file that is to become `target`, with the permissions of the file that is there.
fn stage(target: &Path, existing: Option<Permissions>) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".jlume-");
    if let Some(permissions) = existing.clone().or_else(platform::usual_permissions) {
        builder.permissions(permissions);
    }
    builder.tempfile_in(folder(target)).or_else(|error| match (existing, error.kind()) {
        (Some(_), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) => NamedTempFile::new(),
        (_, io::ErrorKind::NotFound) => {
            Err(io::Error::other(format!("there is no folder {}", folder(target).display())))
        }
        (_, kind) => Err(io::Error::new(kind, format!("{kind} in the folder {}", folder(target).display()))),
    })
}

impl Draft {
    /// Puts what was written in the destination's place. Later writes are added to it there.
    pub fn publish(&mut self) -> io::Result<()> {
        let Some((temporary, target)) = self.staged.take() else { return Ok(()) };
        if let Err(failure) = temporary.persist(&target) {
            // A file that is mounted by itself, or whose folder is closed to us, can be filled and not replaced.
            use io::ErrorKind::{CrossesDevices, PermissionDenied, ResourceBusy};
            if !self.may_fill || !matches!(failure.error.kind(), ResourceBusy | CrossesDevices | PermissionDenied) {
                return Err(failure.error);
            }
            self.file = File::create(&target)?;
            io::copy(&mut File::open(&failure.path)?, &mut self.file)?;
        }
        Ok(())
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
