//! The kernel's tracing file system, whether or not anyone has mounted it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT;

use super::EventCode;

/// The root folder of tracefs.
pub(super) struct Tracefs(OwnedFd);

impl Tracefs {
    /// The machine's mount, or else one of our own. The error is that of the usual place.
    pub fn open() -> io::Result<Self> {
        // The mount point is there even when nothing is mounted on it.
        let mounted = |root: &str| File::open(format!("{root}/events")).and(File::open(root)).map(OwnedFd::from);
        let elsewhere = || mounted("/sys/kernel/debug/tracing").or_else(|_| mount_privately());
        mounted("/sys/kernel/tracing").or_else(|error| elsewhere().or(Err(error))).map(Self)
    }

    pub fn tracepoint(&self, system: &str, event: &str) -> io::Result<EventCode> {
        let id = self.read(&format!("events/{system}/{event}/id"))?.trim().parse().map_err(io::Error::other)?;
        Ok(EventCode { kind: PERF_TYPE_TRACEPOINT, config: [id, 0, 0] })
    }

    pub fn read(&self, name: &str) -> io::Result<String> {
        io::read_to_string(self.file(name, OFlag::O_RDONLY)?)
    }

    pub fn append(&self, name: &str, line: &str) -> io::Result<()> {
        self.file(name, OFlag::O_WRONLY | OFlag::O_APPEND)?.write_all(format!("{line}\n").as_bytes())
    }

    fn file(&self, name: &str, flags: OFlag) -> io::Result<File> {
        Ok(openat(&self.0, name, flags | OFlag::O_CLOEXEC, Mode::empty())?.into())
    }
}

/// A mount of tracefs that is attached nowhere, and ends with its descriptor.
fn mount_privately() -> io::Result<OwnedFd> {
    const CLOSE_ON_EXEC: u32 = 1;
    const FSCONFIG_CMD_CREATE: u32 = 6;
    // SAFETY: the only pointers are to a C string and null, and each new descriptor is owned once.
    unsafe {
        let own = |result| Errno::result(result).map(|fd: libc::c_long| OwnedFd::from_raw_fd(fd as i32));
        let context = own(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOSE_ON_EXEC))?;
        Errno::result(libc::syscall(libc::SYS_fsconfig, context.as_raw_fd(), FSCONFIG_CMD_CREATE, 0usize, 0usize, 0))?;
        Ok(own(libc::syscall(libc::SYS_fsmount, context.as_raw_fd(), CLOSE_ON_EXEC, 0))?)
    }
}
