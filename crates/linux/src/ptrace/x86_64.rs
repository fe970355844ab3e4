//! A stopped thread's registers on x86-64.

use std::mem::offset_of;

use libc::user_regs_struct;
use nix::sys::ptrace;
use nix::unistd::Pid;

use super::WRITES;
use super::protocol::REGISTERS;

/// The kernel's own result for "run the call again, unless a signal handler runs first; then fail with EINTR".
const ERESTARTNOHAND: i64 = 514;

/// The calls besides writes that fail with EINTR when a thread is merely stopped, having done nothing. Those on sockets
/// do so when the socket has a timeout. The kernel restarts all others by itself.
const NOT_RESTARTED: [i64; 16] = [
    libc::SYS_epoll_wait,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_io_getevents,
    libc::SYS_io_uring_enter,
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_connect,
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
];

/// The code segment of 64-bit programs. Others number their calls differently.
const CODE_SEGMENT_64: u64 = 0x33;

pub(super) struct State(user_regs_struct);

impl State {
    pub fn read(tid: Pid) -> nix::Result<Self> {
        ptrace::getregs(tid).map(Self)
    }

    pub fn values(&self) -> [u64; REGISTERS] {
        let r = &self.0;
        [
            r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
            r.r14, r.r15,
        ]
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0.rsp
    }

    pub fn thread_pointer(&self) -> u64 {
        self.0.fs_base
    }

    pub fn system_call(&self) -> Option<i64> {
        Some(self.0.orig_rax.cast_signed()).filter(|number| *number >= 0)
    }

    /// Takes back the failure of a call that the thread entered just as it was stopped.
    pub fn restart_call(&self, tid: Pid) {
        let has_failed = self.0.rax.cast_signed() == -i64::from(libc::EINTR);
        if has_failed
            && self.0.cs == CODE_SEGMENT_64
            && NOT_RESTARTED.iter().chain(&WRITES).any(|call| *call == self.0.orig_rax.cast_signed())
        {
            let result = std::ptr::without_provenance_mut(offset_of!(user_regs_struct, rax));
            let _ = ptrace::write_user(tid, result, -ERESTARTNOHAND);
        }
    }
}
