//! The process, or failing that the thread, that makes the stops.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;
use std::{io, slice, thread};

use nix::errno::Errno;
use nix::sched::{sched_getaffinity, sched_setaffinity};
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::SigSet;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, setsid};

use super::protocol::{Line, Order, Report};
use super::stop::Traced;
use super::{LONGEST_HOLD, STACK_LIMIT};

const ITSELF: Pid = Pid::from_raw(0);

/// Where the helper runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Placement {
    #[default]
    Process,
    /// The kernel still frees a stopped thread if jlume dies, but not while jlume is suspended.
    Thread,
}

/// jlume's end of a helper, which ends when this is dropped and its current stop is over.
#[derive(Debug)]
pub(super) struct Helper {
    line: Line,
    stack: Arc<SharedStack>,
}

impl Helper {
    pub fn start(placement: Placement) -> io::Result<Self> {
        let (line, far_end) = Line::pair()?;
        let stack = Arc::new(SharedStack::new()?);
        let shared = Arc::clone(&stack);
        thread::Builder::new().name("jlume-tracer".to_owned()).spawn(move || {
            // A forked helper must never run one of jlume's handlers.
            let _ = SigSet::all().thread_block();
            // SAFETY: the child makes only system calls, takes no lock, and never returns.
            match (placement == Placement::Process).then(|| unsafe { fork() }) {
                Some(Ok(ForkResult::Child)) => {
                    let _ = setsid();
                    close_all_but(far_end.0.as_raw_fd());
                    let _ = serve(&far_end, &shared);
                    // SAFETY: the call takes no pointers, and runs none of jlume's exit handlers.
                    unsafe { libc::_exit(0) }
                }
                Some(Ok(ForkResult::Parent { child })) => {
                    drop((far_end, shared));
                    let _ = waitpid(child, None);
                }
                None | Some(Err(_)) => drop(serve(&far_end, &shared)),
            }
        })?;
        Ok(Self { line, stack })
    }

    /// Borrowing mutably ends all borrows of the stack, which the helper is about to overwrite.
    pub fn order(&mut self, order: Order, patience: Duration) -> nix::Result<Report> {
        self.line.send(order.to_words())?;
        if !self.line.is_ready_within(patience) {
            return Err(Errno::ETIMEDOUT);
        }
        self.line.receive().map(Report::from_words)
    }

    /// Ends a hold. Says whether it has lasted until now.
    pub fn release(&self) -> nix::Result<bool> {
        self.line.send([0])?;
        self.line.receive().map(|[has_lasted]| has_lasted != 0)
    }

    /// The copy that the last report told of.
    pub fn stack(&self, len: usize) -> &[u8] {
        // SAFETY: the range is inside the mapping, and the helper writes only between an order and its report.
        unsafe { slice::from_raw_parts(self.stack.0.as_ptr().cast(), len.min(STACK_LIMIT)) }
    }
}

/// Carries out orders until the line closes. It may run in a forked child, so it must not allocate.
fn serve(line: &Line, stack: &SharedStack) -> nix::Result<()> {
    let (allowed, mut avoided) = (sched_getaffinity(ITSELF), None);
    loop {
        let order = Order::from_words(line.receive()?);
        if let (Ok(mut others), Some(cpu)) = (allowed, order.request.cpu)
            && avoided.replace(cpu) != Some(cpu)
        {
            // The kernel refuses an empty set.
            let _ = others.unset(cpu as usize).and_then(|()| sched_setaffinity(ITSELF, &others));
        }
        let traced = match Traced::stop(order) {
            Ok(traced) => traced,
            Err(verdict) => {
                line.send(Report::of(verdict).to_words())?;
                if verdict.ends_helper() {
                    return Ok(());
                }
                continue;
            }
        };
        // SAFETY: this is the whole mapping, and jlume does not look at it between an order and its report.
        let report = traced.copy(unsafe { slice::from_raw_parts_mut(stack.0.as_ptr().cast(), STACK_LIMIT) });
        let is_let_go = if order.request.hold {
            line.send(report.to_words())?;
            let has_lasted = line.is_ready_within(LONGEST_HOLD);
            let is_let_go = traced.let_go();
            line.receive::<1>()?;
            line.send([has_lasted.into()])?;
            is_let_go
        } else {
            let is_let_go = traced.let_go();
            line.send(report.to_words())?;
            is_let_go
        };
        if !is_let_go {
            return Ok(());
        }
    }
}

/// The helper must not keep jlume's pipes, sockets and events open.
fn close_all_but(kept: RawFd) {
    let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft.min(1 << 20) as RawFd);
    for range in [0..kept, kept + 1..RawFd::MAX].into_iter().filter(|range| !range.is_empty()) {
        // SAFETY: the calls take no pointers, and the forked child never uses what owned these descriptors.
        unsafe {
            // Before Linux 5.9, or under an old seccomp profile.
            if libc::syscall(libc::SYS_close_range, range.start, range.end - 1, 0) != 0 {
                (range.start..range.end.min(limit)).for_each(|fd| _ = libc::close(fd));
            }
        }
    }
}

/// Memory that stays shared after a fork. Only the pages that are used exist.
#[derive(Debug)]
struct SharedStack(NonNull<c_void>);

// SAFETY: it is plain memory, and orders and reports say whose turn it is.
unsafe impl Send for SharedStack {}
// SAFETY: as above.
unsafe impl Sync for SharedStack {}

impl SharedStack {
    fn new() -> nix::Result<Self> {
        let len = const { NonZeroUsize::new(STACK_LIMIT).expect("the limit is not zero") };
        let (access, flags) = (ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::MAP_SHARED);
        // SAFETY: the kernel picks an unused address.
        unsafe { mmap_anonymous(None, len, access, flags | MapFlags::MAP_NORESERVE) }.map(Self)
    }
}

impl Drop for SharedStack {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `new`, and nothing borrows it any more.
        let _ = unsafe { munmap(self.0, STACK_LIMIT) };
    }
}
