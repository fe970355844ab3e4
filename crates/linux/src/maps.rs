//! The lines of `/proc/PID/maps`.

/// A range of a process's address space.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// The first address.
    pub start: u64,
    /// The first address past it.
    pub end: u64,
    /// Whether it may hold code.
    pub executable: bool,
    /// Where in the file it starts.
    pub file_offset: u64,
    /// The file's device.
    pub device: u64,
    /// The file's inode, or 0 if there is no file.
    pub inode: u64,
    /// The path that the process sees, a name such as `[vdso]`, or nothing.
    pub path: String,
}

pub(crate) fn parse(line: &str) -> Option<Mapping> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let executable = fields.next()?.contains('x');
    let file_offset = hex(fields.next()?)?;
    let (major, minor) = fields.next()?.split_once(':')?;
    Some(Mapping {
        start: hex(start)?,
        end: hex(end)?,
        executable,
        file_offset,
        device: nix::sys::stat::makedev(hex(major)?, hex(minor)?),
        inode: fields.next()?.parse().ok()?,
        path: clean_path(fields.next().unwrap_or_default().trim_start()),
    })
}

pub(crate) fn clean_path(path: &str) -> String {
    path.strip_suffix(" (deleted)").unwrap_or(path).to_owned()
}
