//! Acting towards a process as its owner would.

use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};

use crate::{Process, host};

impl Process {
    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        let Ok(handle) = self.exit_notice() else {
            // Before Linux 5.3 only a check just ahead can tell that the id is still its own.
            return Ok(kill(self.own_id()?, signal)?);
        };
        let no_details = std::ptr::null::<libc::siginfo_t>();
        // SAFETY: the only pointer is null, which the call allows.
        let result = unsafe { libc::syscall(libc::SYS_pidfd_send_signal, handle.as_raw_fd(), signal, no_details, 0) };
        Ok(Errno::result(result).map(drop)?)
    }

    /// Runs `work` with the process's effective user and groups, where jlume is root and may take them. Files that it
    /// makes then belong to the process, and it can reach no file that the process could not.
    pub fn as_owner<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let status = self.status()?;
        if host::own_uid() != 0 || (status.euid, status.egid) == (0, nix::unistd::getegid().as_raw()) {
            return work();
        }
        let on_own_thread = || {
            const UNCHANGED: u32 = u32::MAX;
            // The system calls change this thread alone, unlike libc's functions. Where one is refused, `work` runs
            // with jlume's own identity.
            // SAFETY: the only pointer is to as many group ids as the length beside it says.
            unsafe {
                libc::syscall(libc::SYS_setgroups, status.groups.len(), status.groups.as_ptr());
                libc::syscall(libc::SYS_setresgid, UNCHANGED, status.egid, UNCHANGED);
                libc::syscall(libc::SYS_setresuid, UNCHANGED, status.euid, UNCHANGED);
            }
            work()
        };
        let joined = std::thread::scope(|scope| scope.spawn(on_own_thread).join());
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
