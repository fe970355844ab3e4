//! A stopped thread's registers on AArch64.

use nix::errno::Errno;
use nix::sys::ptrace;
use nix::unistd::Pid;

use super::protocol::REGISTERS;

/// The register set that holds `tpidr_el0`.
const NT_ARM_TLS: usize = 0x401;
/// `svc #0`.
const SYSTEM_CALL: u32 = 0xd400_0001;

pub(super) struct State {
    general: libc::user_regs_struct,
    thread_pointer: u64,
    was_in_system_call: bool,
}

impl State {
    pub fn read(tid: Pid) -> nix::Result<Self> {
        let general = ptrace::getregs(tid)?;
        let mut thread_pointer = 0u64;
        let mut room = libc::iovec { iov_base: (&raw mut thread_pointer).cast(), iov_len: 8 };
        // SAFETY: the kernel writes at most `iov_len` bytes at `iov_base`.
        Errno::result(unsafe { libc::ptrace(libc::PTRACE_GETREGSET, tid.as_raw(), NT_ARM_TLS, &raw mut room) })?;
        // The kernel has already forgotten the call, and moved the pc back onto it if it is to be restarted.
        let around =
            ptrace::read(tid, std::ptr::without_provenance_mut(general.pc.wrapping_sub(4) as usize)).unwrap_or(0);
        let was_in_system_call = [around as u32, (around >> 32) as u32].contains(&SYSTEM_CALL);
        Ok(Self { general, thread_pointer, was_in_system_call })
    }

    pub fn values(&self) -> [u64; REGISTERS] {
        let rest = [self.general.sp, self.general.pc];
        std::array::from_fn(|number| self.general.regs.get(number).copied().unwrap_or_else(|| rest[number - 31]))
    }

    pub fn stack_pointer(&self) -> u64 {
        self.general.sp
    }

    pub fn thread_pointer(&self) -> u64 {
        self.thread_pointer
    }

    pub fn system_call(&self) -> Option<i64> {
        self.was_in_system_call.then_some(self.general.regs[8].cast_signed())
    }

    /// A failed call cannot be taken back here: its result has overwritten its first argument.
    pub fn restart_call(&self, _: Pid) {}
}
