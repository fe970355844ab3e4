//! One stop of one thread, as the helper makes it. Nothing here allocates.

use std::io::{IoSliceMut, Write};
use std::mem::{MaybeUninit, offset_of};

use libc::user_regs_struct;
use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::ptrace::{self, Options};
use nix::sys::stat::Mode;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::protocol::{Order, Report, Verdict};

/// What is copied of a stack whose end is not known, such as a coroutine's.
const FOREIGN_STACK: usize = 256 << 10;

/// The kernel's own result for "run the call again, unless a signal handler runs first; then fail with EINTR".
const ERESTARTNOHAND: i64 = 514;

/// The calls that fail with EINTR when a thread is merely stopped, having done nothing. Those on sockets do so when the
/// socket has a timeout. The kernel restarts all others by itself.
const NOT_RESTARTED: [i64; 23] = [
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
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
    libc::SYS_sendfile,
    libc::SYS_splice,
];

/// The code segment of 64-bit programs. Others number their calls differently.
const CODE_SEGMENT_64: u64 = 0x33;

/// A thread that is stopped and traced. If the helper ends, the kernel lets it go.
pub(super) struct Traced {
    tid: Pid,
    is_first_thread: bool,
    registers: user_regs_struct,
    /// The signal that it was about to handle, or 0.
    signal: i32,
}

impl Traced {
    pub fn stop(order: Order) -> Result<Self, Verdict> {
        let tid = Pid::from_raw(order.tid.cast_signed());
        match state(order) {
            Some(b'R' | b'T' | b't') => {}
            None | Some(b'Z' | b'X') => return Err(Verdict::Ended),
            Some(_) => return Err(Verdict::Asleep),
        }
        if let Some((address, value)) = order.request.unless {
            let mut bytes = [0; 4];
            if read(tid, address, &mut bytes) == bytes.len() && u32::from_ne_bytes(bytes) == value {
                return Err(Verdict::Declined);
            }
        }
        ptrace::seize(tid, Options::empty())
            .map_err(|error| if error == Errno::ESRCH { Verdict::Ended } else { Verdict::Failed(error) })?;
        let (tid, status) = ptrace::interrupt(tid).and_then(|()| await_stop()).or(Err(Verdict::EndedWhileTraced))?;
        let registers = ptrace::getregs(tid).or(Err(Verdict::EndedWhileTraced))?;
        let (is_event, signal) = (status >> 8 != 0, status & 0xff);
        // A call that job control has interrupted fails without jlume too.
        if !is_event || signal == libc::SIGTRAP {
            restart_call(tid, &registers);
        }
        Ok(Self { tid, is_first_thread: order.tid == order.pid, registers, signal: if is_event { 0 } else { signal } })
    }

    pub fn copy(&self, stack: &mut [u8]) -> Report {
        let r = &self.registers;
        // glibc and musl put a thread's control block at the end of its stack. The first thread's stack has none, and
        // nothing mapped after it.
        let len = match r.fs_base.checked_sub(r.rsp) {
            Some(len) if len <= stack.len() as u64 => len as usize,
            _ if self.is_first_thread => stack.len(),
            _ => FOREIGN_STACK,
        };
        Report {
            verdict: Verdict::Stopped,
            was_in_kernel: r.orig_rax.cast_signed() >= 0,
            stack_len: read(self.tid, r.rsp, &mut stack[..len]),
            registers: [
                r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
                r.r14, r.r15,
            ],
        }
    }

    /// Ends the tracing, and passes the signal on. A thread that job control has stopped stays stopped. This fails only
    /// if the thread has been killed, and then the helper has to end.
    pub fn let_go(self) -> bool {
        // SAFETY: this request takes no pointers. nix has no way to name a real-time signal.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.tid.as_raw(), 0_usize, self.signal as usize) == 0 }
    }
}

/// The letter for a thread's state, if it is one of the process's.
fn state(Order { pid, tid, .. }: Order) -> Option<u8> {
    let mut path = [0; 48];
    write!(&mut path[..], "/proc/{pid}/task/{tid}/stat").ok()?;
    let file = open(std::ffi::CStr::from_bytes_until_nul(&path).ok()?, OFlag::O_RDONLY, Mode::empty()).ok()?;
    let mut start = [0; 64];
    nix::unistd::read(&file, &mut start).ok()?;
    start.get(start.iter().rposition(|&byte| byte == b')')? + 2).copied()
}

/// Reads as far as there is memory.
fn read(tid: Pid, address: u64, buffer: &mut [u8]) -> usize {
    let range = RemoteIoVec { base: address as usize, len: buffer.len() };
    process_vm_readv(tid, &mut [IoSliceMut::new(buffer)], &[range]).unwrap_or(0)
}

/// Waits until the one traced thread stops, and returns its id, which `exec` changes, and the reason.
fn await_stop() -> nix::Result<(Pid, i32)> {
    // Consuming the report would clear the thread's signal, which would then be lost if the helper were killed.
    let flags = libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT | libc::__WALL | libc::__WNOTHREAD;
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: the pointer is to room for the result. Zeroes are a valid `siginfo_t`, and `waitid` fills in the fields
    // of a child's change of state.
    unsafe {
        while let Err(error) = Errno::result(libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), flags)) {
            if error != Errno::EINTR {
                return Err(error);
            }
        }
        let info = info.assume_init();
        let stop = (Pid::from_raw(info.si_pid()), info.si_status());
        if info.si_code == libc::CLD_TRAPPED { Ok(stop) } else { Err(Errno::ESRCH) }
    }
}

/// Takes back the failure of a call that the thread entered just as it was stopped.
fn restart_call(tid: Pid, registers: &user_regs_struct) {
    let has_failed = registers.rax.cast_signed() == -i64::from(libc::EINTR);
    if has_failed && registers.cs == CODE_SEGMENT_64 && NOT_RESTARTED.contains(&registers.orig_rax.cast_signed()) {
        let result = std::ptr::without_provenance_mut(offset_of!(user_regs_struct, rax));
        let _ = ptrace::write_user(tid, result, -ERESTARTNOHAND);
    }
}
