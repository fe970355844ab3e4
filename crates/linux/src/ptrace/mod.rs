//! Stopping one thread for a moment, to copy its registers and stack.
//!
//! A thread is traced only for the length of one stop, so signals and job control take their usual course in between.
//! The stops are made by a helper process in a session of its own. It finishes the one that it has begun even if jlume
//! is killed or suspended at that moment, and ends when jlume does.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod arch;
mod helper;
mod protocol;
mod stop;

use std::io;
use std::time::Duration;

use nix::errno::Errno;

use self::helper::{Helper, Placement};
use self::protocol::{Order, Report, Verdict};
use crate::{Process, host};

/// The most stack that is copied.
pub const STACK_LIMIT: usize = 64 << 20;

/// The longest that a thread is held for [`Request::hold`].
pub const LONGEST_HOLD: Duration = Duration::from_millis(5);

/// A thread has to get a CPU to stop, and a throttled cgroup can keep it from one for several periods of 100 ms.
const PATIENCE: Duration = Duration::from_millis(500);

/// The calls that sleep, that wake a rival, or that read the thread's CPU clock and so find its turn over.
const GIVING_WAY: [i64; 5] =
    [libc::SYS_futex, libc::SYS_sched_yield, libc::SYS_clock_nanosleep, libc::SYS_clock_gettime, libc::SYS_getrusage];

const RETRIES: usize = 3;

/// The calls that return early when a thread is stopped after they have sent something, even if they are blocking.
const WRITES: [i64; 7] = [
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
    libc::SYS_sendfile,
    libc::SYS_splice,
];

/// Whether ptrace may be called at all. Tracing a process also takes the right to read its memory.
pub fn probe() -> io::Result<()> {
    // No thread traces itself, so a call that gets past seccomp finds no tracee.
    match nix::sys::ptrace::cont(nix::unistd::gettid(), None) {
        Ok(()) | Err(Errno::ESRCH) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The process that keeps `process` traced, as a debugger does and another sampler does not.
pub fn debugger(process: &Process) -> Option<u32> {
    let tracer = || Some(process.status().ok()?.tracerpid.cast_unsigned()).filter(|tracer| *tracer != 0);
    for _ in 0..50 {
        tracer()?;
        std::thread::sleep(Duration::from_millis(2));
    }
    tracer()
}

/// Whether a thread sleeps in a call that a stop could cut short; see [`Request::unless`].
pub fn sleeps_in_write(process: &Process, tid: u32) -> bool {
    process.sleep_probe(tid).ok().and_then(|probe| probe.call()).is_some_and(|call| WRITES.contains(&call))
}

/// How to stop a thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// Leave it alone if the 32 bits at this address have this value. They are read microseconds before the stop.
    ///
    /// A blocking write that has sent some of its bytes returns that count when it is interrupted, and cannot be
    /// restarted. So pass the state in which the runtime's threads make such calls.
    pub unless: Option<(u64, u32)>,
    /// Keep it stopped until [`Stopped::release`], so that more of its memory can be read.
    pub hold: bool,
    /// The CPU that it is on, which the helper keeps off if there is another. From the same CPU it would not interrupt
    /// the thread, but find it where it gives way.
    pub cpu: Option<u32>,
}

/// What came of a request.
#[derive(Debug)]
pub enum Outcome<'a> {
    /// The thread was running, or stopped by job control.
    Stopped(Stopped<'a>),
    /// It sleeps in the kernel. Such a thread is never woken.
    Asleep,
    /// [`Request::unless`] held.
    Declined,
    /// It has ended.
    Ended,
    /// It has another tracer, or did not stop in time.
    Unavailable,
}

/// A thread as it was while stopped.
#[derive(Debug)]
pub struct Stopped<'a> {
    report: Report,
    helper: &'a Helper,
    is_held: bool,
}

impl Stopped<'_> {
    /// Its registers, each with its number in the kernel's `perf_regs.h`.
    pub fn registers(&self) -> impl Iterator<Item = (u32, u64)> + use<> {
        crate::perf::register_numbers().zip(self.report.registers)
    }

    /// Its stack from the stack pointer to the end.
    pub fn stack(&self) -> &[u8] {
        self.helper.stack(self.report.stack_len)
    }

    /// Whether it was inside a system call.
    pub fn was_in_kernel(&self) -> bool {
        self.report.call.is_some()
    }

    /// Whether that is a call in which threads are often found without a CPU although they use little there.
    pub fn was_giving_way(&self) -> bool {
        self.report.call.is_some_and(|call| GIVING_WAY.contains(&call))
    }

    /// How long it had been waiting for a CPU when it got the one to stop on; zero if it was running.
    pub fn waited(&self) -> Duration {
        self.report.waited
    }

    /// Lets a held thread go on, as dropping does. Says whether it has stood still until now.
    pub fn release(&mut self) -> bool {
        std::mem::take(&mut self.is_held) && self.helper.release().unwrap_or(false)
    }
}

impl Drop for Stopped<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

/// Stops threads, one at a time. It starts its helper on first use.
#[derive(Debug, Default)]
pub struct Tracer {
    helper: Option<Helper>,
    placement: Placement,
}

impl Tracer {
    /// Stops a thread of `process`, copies its state and lets it go on.
    pub fn stop(&mut self, process: &Process, tid: u32, request: Request) -> io::Result<Outcome<'_>> {
        if process.own_id().is_err() {
            return Ok(Outcome::Ended);
        }
        let order = Order { pid: process.pid(), tid, request };
        let mut report = self.order(order)?;
        // Another sampler has a thread only for a moment, which may be over before it can be blamed.
        for _ in 0..RETRIES {
            if report.verdict == Verdict::Failed(Errno::EPERM) && !is_taken(process, tid) {
                report = self.order(order)?;
            }
        }
        // Yama lets a process trace its descendants, and those of jlume are not the helper's.
        if report.verdict == Verdict::Failed(Errno::EPERM)
            && self.placement == Placement::Process
            && host::sysctl("kernel/yama/ptrace_scope") == Some(1)
            && !is_taken(process, tid)
        {
            (self.helper, self.placement) = (None, Placement::Thread);
            report = self.order(order)?;
        }
        if report.verdict.ends_helper() {
            self.helper = None;
        }
        Ok(match (report.verdict, &self.helper) {
            (Verdict::Stopped, Some(helper)) => Outcome::Stopped(Stopped { report, helper, is_held: request.hold }),
            (Verdict::Asleep, _) => Outcome::Asleep,
            (Verdict::Declined, _) => Outcome::Declined,
            (Verdict::Ended | Verdict::EndedWhileTraced, _) => Outcome::Ended,
            (Verdict::Failed(error), _) if !is_taken(process, tid) => return Err(error.into()),
            _ => Outcome::Unavailable,
        })
    }

    fn order(&mut self, order: Order) -> io::Result<Report> {
        let helper = match self.helper.take() {
            Some(helper) => helper,
            None => Helper::start(self.placement)?,
        };
        // A helper that is given up on still lets its thread go as soon as that stops.
        Ok(self.helper.insert(helper).order(order, PATIENCE).unwrap_or(Report::of(Verdict::Late)))
    }
}

/// Whether a thread cannot be traced because it has a tracer, or is on its way out.
fn is_taken(process: &Process, tid: u32) -> bool {
    let Ok(status) = process.proc_text(&format!("task/{tid}/status")) else { return true };
    !status.contains("\nTracerPid:\t0\n") || status.contains("\nState:\tZ") || status.contains("\nState:\tX")
}
