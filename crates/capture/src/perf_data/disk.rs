//! The files that a recording names, as far as this machine still has the same ones.

use std::path::Path;

use hashbrown::HashMap;
use jlume_linux::{host, open_regular};
use jlume_unwind::{Arch, Bytes, Module};

use crate::live::contents;

pub(super) struct Disk {
    pub arch: Arch,
    /// Whether the recording was made on this machine.
    pub is_here: bool,
    /// By path.
    pub build_ids: HashMap<String, Vec<u8>>,
}

impl Disk {
    /// The file that was at `path`: one with its build id, in perf's cache too, or without one whatever is there.
    pub fn binary(&self, path: &str) -> Option<Bytes> {
        let Some(id) = self.build_ids.get(path).filter(|id| id.len() > 1) else {
            return open(path).filter(|_| self.is_here);
        };
        let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let cached =
            std::env::home_dir().map(|home| home.join(format!(".debug/.build-id/{}/{}/elf", &hex[..2], &hex[2..])));
        let has_id = |file: &Bytes| Module::build_id(file).is_some_and(|own| !own.is_empty() && id.starts_with(own));
        open(path).filter(has_id).or_else(|| open(cached?).filter(has_id))
    }

    /// The symbol map of a process. Anyone can write to its folder, so another user's is only trusted as perf does.
    pub fn perf_map(&self, pid: u32) -> Option<Bytes> {
        use std::os::unix::fs::MetadataExt;
        let file = self.is_here.then(|| open_regular(format!("/tmp/perf-{pid}.map").as_ref(), false))?.ok()?;
        let owner = file.metadata().ok()?.uid();
        contents(&file).filter(|_| host::own_uid() == 0 || [0, host::own_uid()].contains(&owner))
    }
}

/// A regular file. Opening anything else could wait for ever.
pub(super) fn open(path: impl AsRef<Path>) -> Option<Bytes> {
    contents(&open_regular(path.as_ref(), true).ok()?)
}
