//! One stop of one thread, as the helper makes it. Nothing here allocates.

use std::ffi::CStr;
use std::io::{IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::ptrace::{self, Options};
use nix::sys::stat::Mode;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::arch::State;
use super::protocol::{Order, Report, Verdict};
use crate::thread::TurnsProbe;

/// What is copied of a stack whose end is not known, such as a coroutine's.
const FOREIGN_STACK: usize = 256 << 10;

/// A thread that is stopped and traced. If the helper ends, the kernel lets it go.
pub(super) struct Traced {
    tid: Pid,
    is_first_thread: bool,
    waited: Duration,
    registers: State,
    /// The signal that it was about to handle, or 0.
    signal: i32,
}

impl Traced {
    pub fn stop(order: Order) -> Result<Self, Verdict> {
        let tid = Pid::from_raw(order.tid.cast_signed());
        let clock = thread_file(order, "schedstat").map(|file| TurnsProbe(file.into()));
        let waiting = || clock.as_ref().and_then(TurnsProbe::read).unwrap_or_default().waiting;
        let earlier_waiting = waiting();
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
        let registers = State::read(tid).or(Err(Verdict::EndedWhileTraced))?;
        let (is_event, signal) = (status >> 8 != 0, status & 0xff);
        // A call that job control has interrupted fails without jlume too.
        if !is_event || signal == libc::SIGTRAP {
            registers.restart_call(tid);
        }
        let (is_first_thread, waited) = (order.tid == order.pid, waiting().saturating_sub(earlier_waiting));
        Ok(Self { tid, is_first_thread, waited, registers, signal: if is_event { 0 } else { signal } })
    }

    pub fn copy(&self, stack: &mut [u8]) -> Report {
        let r = &self.registers;
        // glibc and musl put a thread's control block at the end of its stack. The first thread's stack has none, and
        // nothing mapped after it.
        let len = match r.thread_pointer().checked_sub(r.stack_pointer()) {
            Some(len) if len <= stack.len() as u64 => len as usize,
            _ if self.is_first_thread => stack.len(),
            _ => FOREIGN_STACK,
        };
        Report {
            verdict: Verdict::Stopped,
            call: r.system_call(),
            waited: self.waited,
            stack_len: read(self.tid, r.stack_pointer(), &mut stack[..len]),
            registers: r.values(),
        }
    }

    /// Ends the tracing, and passes the signal on. A thread that job control has stopped stays stopped. This fails only
    /// if the thread has been killed, and then the helper has to end.
    pub fn let_go(self) -> bool {
        // SAFETY: this request takes no pointers. nix has no way to name a real-time signal.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.tid.as_raw(), 0_usize, self.signal as usize) == 0 }
    }
}

/// Opens a thread's file in procfs, if the thread is one of the process's.
fn thread_file(Order { pid, tid, .. }: Order, name: &str) -> Option<OwnedFd> {
    let mut path = [0; 64];
    write!(&mut path[..], "/proc/{pid}/task/{tid}/{name}").ok()?;
    open(CStr::from_bytes_until_nul(&path).ok()?, OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty()).ok()
}

/// The letter for a thread's state.
fn state(order: Order) -> Option<u8> {
    let file = thread_file(order, "stat")?;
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
