//! A running process as an unwinder's target.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use jlume_linux::{MappedFile, Mapping, Process};
use jlume_unwind::{Bytes, Memory, ReadError, Region, Target, Unwinder};

/// The memory and files of a running process.
#[derive(Clone)]
pub struct Live {
    /// `None` for a process that ended before it could be opened.
    process: Option<Process>,
}

impl Live {
    /// The target that reads `process`.
    pub fn new(process: Process) -> Self {
        Self { process: Some(process) }
    }

    pub(crate) fn of_pid(pid: u32) -> Self {
        Self { process: Process::open(pid).ok() }
    }

    /// The process, unless it had ended before it could be opened.
    pub fn process(&self) -> Option<&Process> {
        self.process.as_ref()
    }

    /// Tells `unwinder` of the code that the process has mapped now.
    pub fn map_code(&self, unwinder: &mut Unwinder) -> io::Result<()> {
        let mappings = self.process.as_ref().ok_or(io::ErrorKind::NotFound)?.mappings()?;
        mappings.into_iter().filter(|mapping| mapping.executable).for_each(|mapping| unwinder.map(region(mapping)));
        Ok(())
    }
}

pub(crate) fn region(mapping: Mapping) -> Region {
    let Mapping { start, end, file_offset, device, inode, path, .. } = mapping;
    Region { start, end, file_offset, file_id: (device, inode), path }
}

pub(crate) fn contents(file: &File) -> Option<Bytes> {
    let (mapped, mut files) = (Arc::new(MappedFile::new(file).ok()?), mapped_files());
    files.retain(|file| file.strong_count() > 0);
    files.push(Arc::downgrade(&mapped));
    Some(mapped)
}

fn mapped_files() -> MutexGuard<'static, Vec<Weak<MappedFile>>> {
    static FILES: Mutex<Vec<Weak<MappedFile>>> = Mutex::new(Vec::new());
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives back the memory that is not in use: what has been freed, and what has been read of the targets' libraries.
/// Most of a library is read once, and each container has its own.
pub fn release_memory() {
    let files: Vec<_> = mapped_files().iter().filter_map(Weak::upgrade).collect();
    files.iter().for_each(|file| file.release((**file).as_ref()));
    jlume_linux::host::release_freed_memory();
}

impl Memory for Live {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.process.as_ref().and_then(|process| process.read(address, buffer).ok()).ok_or(ReadError { address })
    }

    fn read_each(&self, addresses: &[u64], size: usize, buffer: &mut [u8]) -> Result<(), ReadError> {
        let read = self.process.as_ref().and_then(|process| process.read_each(addresses, size, buffer).ok());
        read.ok_or_else(|| ReadError { address: addresses.first().copied().unwrap_or_default() })
    }
}

impl Target for Live {
    fn mapped_file(&self, region: &Region) -> Option<Bytes> {
        let Region { start, end, file_offset, file_id: (device, inode), path } = region.clone();
        let mapping = Mapping { start, end, executable: true, file_offset, device, inode, path };
        match self.process.as_ref().map(|process| process.open_mapped(&mapping)) {
            Some(Ok(file)) => contents(&file),
            _ => contents(&mapping.open_here().ok()?),
        }
    }

    fn debug_file(&self, path: &str) -> Option<Bytes> {
        contents(&self.process.as_ref()?.open_file(Path::new(path)).ok()?)
    }
}
