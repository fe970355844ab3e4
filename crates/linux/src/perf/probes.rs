//! Uprobes as tracepoints.
//!
//! A uprobe that `perf_event_open` defines itself cannot be inherited: the kernel would look for its path in the new
//! thread's memory, and fail the target's `clone`. One that is defined through tracefs can.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT;
use procfs::KernelVersion;

use super::EventCode;
use crate::Process;

const GROUP_PREFIX: &str = "jlume_";

/// A group of probes. They touch no process until an event is opened on them, and are undefined when this is dropped.
pub struct Probes {
    tracefs: OwnedFd,
    group: String,
}

impl Probes {
    /// An empty group. It needs root.
    pub fn new() -> io::Result<Self> {
        let mounted = File::open("/sys/kernel/tracing/events").and_then(|_| File::open("/sys/kernel/tracing"));
        let unique = crate::host::monotonic().as_nanos();
        let tracefs = mounted.map(OwnedFd::from).or_else(|_| mount_privately())?;
        let probes = Self { tracefs, group: format!("{GROUP_PREFIX}{unique}") };
        // What a killed jlume has left. The kernel refuses to undefine a probe that is in use.
        let is_old = |group: &str| {
            let made = group.strip_prefix(GROUP_PREFIX).and_then(|nanos| nanos.parse::<u128>().ok());
            made.is_some_and(|made| made.abs_diff(unique) > 60_000_000_000)
        };
        probes.undefine(is_old)?;
        Ok(probes)
    }

    /// Whether a return probe could kill the process, by making a system call that its seccomp filter does not know.
    pub fn endangers(process: &Process) -> bool {
        let is_filtered = !process.status().is_ok_and(|status| status.seccomp.unwrap_or(0) == 0);
        cfg!(target_arch = "x86_64") && is_filtered && KernelVersion::current().is_ok_and(filters_returns)
    }

    /// Adds the entry of the function at `offset` in the file `path`, or its return, to the probe `name`.
    pub fn add(&self, name: &str, path: &str, offset: u64, is_return: bool) -> io::Result<EventCode> {
        self.command(&format!("{}:{}/{name} {path}:{offset:#x}", if is_return { 'r' } else { 'p' }, self.group))?;
        let id = self.read(&format!("events/{}/{name}/id", self.group))?.trim().parse().map_err(io::Error::other)?;
        Ok(EventCode { kind: PERF_TYPE_TRACEPOINT, config: [id, 0, 0] })
    }

    fn open(&self, name: &str, flags: OFlag) -> io::Result<File> {
        Ok(openat(&self.tracefs, name, flags | OFlag::O_CLOEXEC, Mode::empty())?.into())
    }

    fn read(&self, name: &str) -> io::Result<String> {
        io::read_to_string(self.open(name, OFlag::O_RDONLY)?)
    }

    fn command(&self, line: &str) -> io::Result<()> {
        self.open("uprobe_events", OFlag::O_WRONLY | OFlag::O_APPEND)?.write_all(format!("{line}\n").as_bytes())
    }

    fn undefine(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        let defined = self.read("uprobe_events")?;
        for name in defined.lines().filter_map(|line| line.split([':', ' ']).nth(1)) {
            if name.split_once('/').is_some_and(|(group, _)| is_wanted(group)) {
                let _ = self.command(&format!("-:{name}"));
            }
        }
        Ok(())
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        let _ = self.undefine(|group| group == self.group);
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

/// Linux 6.11 made a probed return a system call, and these later releases exempted it from seccomp.
fn filters_returns(kernel: KernelVersion) -> bool {
    matches!((kernel.major, kernel.minor, kernel.patch), (6, 11, _) | (6, 12, ..14) | (6, 13, ..3))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_kernels_between_the_system_call_and_its_exemption_are_unsafe() {
        let releases = ["6.8.0-51-generic", "6.11.0-9-generic", "6.12.13", "6.12.43+deb13-amd64", "6.13.2", "6.14.0"];
        let verdicts = releases.map(|release| super::filters_returns(release.parse().unwrap()));
        assert_eq!(verdicts, [false, true, true, false, true, false]);
    }
}
