//! The machine that jlume runs on.

use std::os::fd::BorrowedFd;
use std::time::Duration;
use std::{fs, io};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::time::ClockId;
use nix::unistd::{Uid, User};

/// The machine's name.
pub fn name() -> Option<String> {
    nix::unistd::gethostname().ok().map(|name| name.to_string_lossy().into_owned())
}

/// The release of the running kernel.
pub fn kernel_release() -> Option<String> {
    nix::sys::utsname::uname().ok().map(|system| system.release().to_string_lossy().into_owned())
}

/// The name of a user, or failing that the number.
pub fn user_name(uid: u32) -> String {
    User::from_uid(Uid::from_raw(uid)).ok().flatten().map_or_else(|| format!("uid {uid}"), |user| user.name)
}

/// The user that jlume runs as.
pub fn own_uid() -> u32 {
    Uid::effective().as_raw()
}

/// Whether jlume gets the signals that its terminal's keys send.
pub fn is_in_foreground() -> bool {
    procfs::process::Process::myself().and_then(|own| own.stat()).is_ok_and(|stat| stat.tpgid == stat.pgrp)
}

/// The value of a numeric sysctl such as `kernel/perf_event_paranoid`, if the kernel has it.
pub fn sysctl(name: &str) -> Option<i64> {
    fs::read_to_string(format!("/proc/sys/{name}")).ok()?.trim().parse().ok()
}

/// Lets jlume have as many descriptors open as it may.
pub fn raise_descriptor_limit() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    let _ = getrlimit(RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(RLIMIT_NOFILE, most, most));
}

/// Returns freed memory to the system, which glibc would keep for each thread.
pub fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and may be called from any thread.
    let _ = unsafe { libc::malloc_trim(0) };
}

/// Keeps a static glibc from loading the host's modules to look up users and hosts, which were built for another
/// glibc and can crash it. Call it before any lookup.
pub fn avoid_name_service_modules() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
        }
        for (database, built_in) in [(c"passwd", c"files"), (c"group", c"files"), (c"hosts", c"files dns")] {
            // SAFETY: both are C strings, which glibc only reads.
            unsafe { __nss_configure_lookup(database.as_ptr(), built_in.as_ptr()) };
        }
    }
}

/// The CPUs that are online.
pub fn cpus() -> io::Result<Vec<u32>> {
    let list = fs::read_to_string("/sys/devices/system/cpu/online")?;
    let ranges = list.trim().split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    });
    Ok(ranges.flatten().collect())
}

/// The reading of the monotonic clock, which samples carry too.
pub fn monotonic() -> Duration {
    ClockId::CLOCK_MONOTONIC.now().expect("Linux has a monotonic clock").into()
}

/// The time since the machine started.
pub fn uptime() -> Duration {
    ClockId::CLOCK_BOOTTIME.now().expect("Linux has a boot clock").into()
}

/// The CPU time of the calling thread.
pub fn own_thread_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has thread clocks").into()
}

/// Has the calling thread, and those that it starts, run as soon as they wake, in turns that are as much shorter. They
/// get no more CPU time for it. Before Linux 6.12 this only makes their timers exact, and no more is needed.
pub fn wake_promptly() {
    const SHORTEST_TURN_NANOS: u64 = 100_000;
    // By default a timer may be 50 µs late.
    let _ = nix::sys::prctl::set_timerslack(1);
    let size = size_of::<libc::sched_attr>();
    // SAFETY: zeroes are a valid `sched_attr`, and each call gets a pointer to one with its size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let is_read = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0;
        if is_read && attributes.sched_policy == libc::SCHED_OTHER.cast_unsigned() {
            attributes.sched_runtime = SHORTEST_TURN_NANOS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

/// A time from procfs, which counts hundredths of a second on every architecture that Java runs on.
pub fn ticks(count: u64) -> Duration {
    Duration::from_millis(count.saturating_mul(10))
}

/// The id that the newest process or thread has got.
pub fn newest_pid() -> Option<u32> {
    fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().next_back()?.parse().ok()
}

/// A privilege, by its number in the kernel.
#[derive(Clone, Copy, Debug)]
pub enum Capability {
    /// Reading and tracing any process.
    SysPtrace = 19,
    /// Among much else, every use of perf events.
    SysAdmin = 21,
}

/// Whether jlume has a capability, in its own user namespace.
pub fn has(capability: Capability) -> bool {
    own_status().is_ok_and(|status| status.capeff >> capability as u32 & 1 == 1)
}

/// Whether jlume's system calls pass through a seccomp filter.
pub fn has_seccomp_filter() -> bool {
    own_status().is_ok_and(|status| status.seccomp == Some(libc::SECCOMP_MODE_FILTER))
}

fn own_status() -> procfs::ProcResult<procfs::process::Status> {
    procfs::process::Process::myself()?.status()
}

/// Sleeps until one of the descriptors is readable, a signal arrives or `timeout` passes. Says which are readable.
pub fn wait(descriptors: &[BorrowedFd<'_>], timeout: Duration) -> Vec<bool> {
    let mut polled: Vec<_> = descriptors.iter().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
    let _ = ppoll(&mut polled, Some(timeout.into()), None);
    polled.iter().map(|fd| fd.any() == Some(true)).collect()
}
