//! Surviving a mapped file that someone cuts short.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

static PAGE: OnceLock<usize> = OnceLock::new();

/// From now on, the part that is cut off a mapped file reads as zeros, where it would end the process with SIGBUS.
/// A target's owner can do that to any of its libraries.
pub(crate) fn survive_truncated_files() {
    PAGE.get_or_init(|| {
        let action = SigAction::new(SigHandler::SigAction(map_zeros), SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: the handler only reads an atomic and makes system calls.
        let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
        procfs::page_size() as usize
    });
}

extern "C" fn map_zeros(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`. The page that is replaced has no contents any more, and jlume only
    // reads its mapped files.
    unsafe {
        let is_mended = PAGE.get().filter(|_| (*info).si_code == libc::BUS_ADRERR).is_some_and(|&page| {
            let start = (*info).si_addr().map_addr(|address| address & !(page - 1));
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            libc::mmap(start, page, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED
        });
        if !is_mended {
            libc::signal(libc::SIGBUS, libc::SIG_DFL);
            libc::raise(libc::SIGBUS);
        }
    }
}
