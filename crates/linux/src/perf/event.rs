//! One open event.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use nix::errno::Errno;
use perf_event_open_sys::{bindings as sys, ioctls, perf_event_open};

use super::record::{REGISTER_MASK, SAMPLE_TYPE};

/// The most stack that can be asked for. A record's size has 16 bits, so the kernel copies a little less.
pub const STACK_COPY: u32 = 65_528;

/// What the kernel is to count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventCode {
    /// The PMU: `perf_event_attr.type`.
    pub kind: u32,
    /// `config`, `config1` and `config2`.
    pub config: [u64; 3],
}

impl EventCode {
    /// Nanoseconds on a CPU, by a timer.
    pub const CPU_CLOCK: Self = Self::software(sys::PERF_COUNT_SW_CPU_CLOCK);
    pub(super) const DUMMY: Self = Self::software(sys::PERF_COUNT_SW_DUMMY);

    const fn software(config: u32) -> Self {
        Self { kind: sys::PERF_TYPE_SOFTWARE, config: [config as u64, 0, 0] }
    }
}

/// How an event is opened.
#[derive(Clone, Copy)]
pub struct Attributes(pub(super) sys::perf_event_attr);

impl Attributes {
    /// Counts `code` in user and kernel mode, from the moment it is opened.
    pub fn new(code: EventCode) -> Self {
        let mut attr = sys::perf_event_attr { size: size_of::<sys::perf_event_attr>() as u32, ..Default::default() };
        attr.type_ = code.kind;
        attr.config = code.config[0];
        attr.__bindgen_anon_3.config1 = code.config[1];
        attr.__bindgen_anon_4.config2 = code.config[2];
        // Events can only share a ring if they share a clock.
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;
        Self(attr)
    }

    /// Takes a [`Sample`](super::Sample) each `period` counts.
    pub fn sampling(mut self, period: u64) -> Self {
        self.0.__bindgen_anon_1.sample_period = period;
        self.0.sample_type = SAMPLE_TYPE;
        self.0.sample_regs_user = REGISTER_MASK;
        self.0.sample_stack_user = STACK_COPY;
        self.0.set_exclude_callchain_user(1);
        self.0.set_exclude_callchain_kernel(self.0.exclude_kernel());
        self.0.set_sample_id_all(1);
        self
    }

    /// Takes about `hertz` samples a second, each with the count that it stands for.
    pub fn sampling_at(self, hertz: u32) -> Self {
        let mut attributes = self.sampling(hertz.into());
        attributes.0.set_freq(1);
        attributes.with_period()
    }

    /// Has each sample say what it stands for. Unless it samples by frequency, a software event or a tracepoint then
    /// takes one sample of each occurrence, whatever its period and however much the occurrence counts.
    pub fn with_period(mut self) -> Self {
        self.0.sample_type |= u64::from(sys::PERF_SAMPLE_PERIOD);
        self
    }

    /// Whether its samples say what they stand for.
    pub fn has_period(&self) -> bool {
        self.0.sample_type & u64::from(sys::PERF_SAMPLE_PERIOD) != 0
    }

    /// Leaves the stack out of its samples, which then go to rings of their own, so that large ones cannot crowd them
    /// out.
    pub fn without_stack(mut self) -> Self {
        self.0.sample_stack_user = 0;
        self.0.set_exclude_callchain_kernel(1);
        self
    }

    /// Leaves out the time that a CPU has nothing to do.
    pub fn without_idle(mut self) -> Self {
        self.0.set_exclude_idle(1);
        self
    }

    /// Whether it counts in kernel mode too.
    pub fn includes_kernel(&self) -> bool {
        self.0.exclude_kernel() == 0
    }

    pub(super) fn is_stackless_sampler(&self) -> bool {
        self.0.sample_type & u64::from(sys::PERF_SAMPLE_STACK_USER) != 0 && self.0.sample_stack_user == 0
    }

    /// Also reports new code mappings, threads and names.
    pub fn tracking(mut self) -> Self {
        self.0.set_mmap(1);
        self.0.set_mmap2(1);
        self.0.set_comm(1);
        self.0.set_comm_exec(1);
        self.0.set_task(1);
        self
    }

    /// Leaves out kernel mode, as a user without privilege must.
    pub fn user_only(mut self) -> Self {
        self.0.set_exclude_kernel(1);
        self.0.set_exclude_hv(1);
        // Recent kernels count a call chain that may hold their addresses as profiling them.
        self.0.set_exclude_callchain_kernel(1);
        self
    }

    /// Extends to the threads and processes that the thread starts later.
    pub fn inherited(mut self) -> Self {
        self.0.set_inherit(1);
        self
    }

    /// Keeps an inherited event out of child processes. Needs Linux 5.13.
    pub fn threads_only(mut self) -> Self {
        self.0.set_inherit_thread(1);
        self
    }

    /// Waits for an `exec` before it starts.
    pub fn on_exec(mut self) -> Self {
        self.0.set_disabled(1);
        self.0.set_enable_on_exec(1);
        self
    }

    /// Whether the kernel accepts these attributes from this user, tried on jlume itself.
    pub fn probe(mut self) -> io::Result<()> {
        self.0.set_disabled(1);
        Event::open(self, Place { subject: Subject::Thread(0), cpu: None }).map(drop).map_err(|error| {
            // Every kernel that has perf events has the software ones, but a sandbox may say that there is no device.
            let is_missing = self.0.type_ == sys::PERF_TYPE_SOFTWARE && error.raw_os_error() == Some(libc::ENODEV);
            if is_missing { Errno::ENOSYS.into() } else { error }
        })
    }
}

/// Whose execution an event follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// One thread; 0 is the one that opens the event.
    Thread(u32),
    /// Whatever runs on a CPU.
    Everyone,
    /// The processes of the cgroup whose folder has this descriptor.
    Cgroup(RawFd),
}

impl Subject {
    /// The calling thread.
    pub fn this_thread() -> Self {
        Self::Thread(nix::unistd::gettid().as_raw().cast_unsigned())
    }
}

/// Where an event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Whose execution.
    pub subject: Subject,
    /// On which CPU, or on all.
    pub cpu: Option<u32>,
}

/// An open event. It ends when dropped, or when jlume does.
#[derive(Debug)]
pub struct Event(pub(super) File);

impl Event {
    pub(super) fn open(mut attributes: Attributes, place: Place) -> io::Result<Self> {
        let (subject, flags) = match place.subject {
            Subject::Thread(tid) => (tid.cast_signed(), 0),
            Subject::Everyone => (-1, 0),
            Subject::Cgroup(folder) => (folder, sys::PERF_FLAG_PID_CGROUP),
        };
        let (cpu, flags) = (place.cpu.map_or(-1, u32::cast_signed), (flags | sys::PERF_FLAG_FD_CLOEXEC).into());
        // SAFETY: the attributes are initialised and as long as their `size` says.
        let fd = Errno::result(unsafe { perf_event_open(&raw mut attributes.0, subject, cpu, -1, flags) })?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(fd) }))
    }

    /// Sends its records to the ring of another event, and returns the id that they carry.
    pub(super) fn redirect(&self, ring: RawFd) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the argument is a plain descriptor number.
        Errno::result(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), ring) })?;
        // SAFETY: the kernel writes one `u64` through the pointer.
        Errno::result(unsafe { ioctls::ID(self.0.as_raw_fd(), &raw mut id) })?;
        Ok(id)
    }
}
