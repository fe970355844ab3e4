//! The open sampling events: one for each thread on each CPU, all writing to one ring for each CPU.
//!
//! An event that new threads inherit has to be bound to a CPU, and only events on one CPU can share a ring.

use std::convert::identity;
use std::io;
use std::os::fd::RawFd;
use std::process::Child;

use hashbrown::HashMap;
use jlume_linux::Process;
use jlume_linux::perf::{Attributes, Event, EventSet, Place, Request, Rings, Subject};

use super::threads::Uncovered;
use crate::Error;

/// How many events are opened between two looks at the rings.
const EVENTS_AT_ONCE: usize = 4096;

pub(crate) struct Events {
    set: EventSet,
    /// Each kind of event, with each CPU and its ring.
    kinds: Vec<(Attributes, Vec<(u32, RawFd)>)>,
    /// The kind of each open event, by its id.
    ids: HashMap<u64, u8>,
    uncovered: Option<Uncovered>,
    /// Whether to pass over threads that jlume may not sample, as one among many descendants may be.
    pub skips_denied: bool,
}

impl Events {
    pub fn new(attributes: Attributes, rings: &Rings) -> Self {
        Self::of_kinds(vec![attributes], rings, None)
    }

    /// `cgroup` is the descriptor that [`Self::cover_cpus`] will be given, if any.
    pub fn of_kinds(kinds: Vec<Attributes>, rings: &Rings, cgroup: Option<RawFd>) -> Self {
        let set = EventSet::new(rings.outputs().map(|output| output.1).chain(cgroup));
        let kinds =
            kinds.into_iter().map(|kind| (kind.counting_losses(), rings.outputs_for(&kind).collect())).collect();
        Self { set, kinds, ids: HashMap::new(), uncovered: None, skips_denied: false }
    }

    /// Which kind of event has this id, if it is one of these.
    pub fn kind(&self, id: u64) -> Option<usize> {
        self.ids.get(&id).map(|&kind| kind.into())
    }

    /// Whether the samples of the event with this id say what they stand for.
    pub fn has_period(&self, id: u64) -> bool {
        self.kind(id).is_some_and(|kind| self.kinds[kind].0.has_period())
    }

    /// Samples every process, or a cgroup's.
    pub fn cover_cpus(&mut self, subject: Subject) -> Result<(), Error> {
        self.open(&[subject], identity)
            .map_err(|error| if let Error::PerfDenied(_) = error { Error::HostDenied } else { error })?;
        // The kernel answers as it does for an event of another kind of core, but on every CPU.
        if matches!(subject, Subject::Cgroup(_)) && self.ids.is_empty() { Err(Error::WrongHierarchy) } else { Ok(()) }
    }

    /// Samples the process that `spawn` starts, from its first instruction.
    pub fn spawn(&mut self, spawn: impl FnOnce() -> Result<Child, Error> + Send) -> Result<Child, Error> {
        // The events are those of a thread that does nothing else, so no other child of jlume inherits them.
        let start = || self.open(&[Subject::this_thread()], Attributes::on_exec).and_then(|()| spawn());
        std::thread::scope(|scope| scope.spawn(start).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Starts to sample all threads of these processes. [`Self::cover_more`] goes on with it.
    pub fn cover(&mut self, processes: Vec<Process>) -> Result<(), Error> {
        self.uncovered = Some(Uncovered::new(processes));
        self.cover_more()
    }

    /// Samples these threads.
    pub fn cover_threads(&mut self, threads: impl Iterator<Item = u32>) -> Result<(), Error> {
        self.open(&threads.map(Subject::Thread).collect::<Vec<_>>(), identity)
    }

    /// Adds processes to those that are being covered.
    pub fn cover_too(&mut self, processes: Vec<Process>) -> Result<(), Error> {
        let threads = processes.iter().flat_map(|process| process.threads().unwrap_or_default());
        self.open(&threads.map(Subject::Thread).collect::<Vec<_>>(), identity)
    }

    /// How many records the kernel has dropped, where it counts them.
    pub fn losses(&self) -> u64 {
        self.set.map(Event::losses).into_iter().flatten().sum()
    }

    pub fn is_complete(&self) -> bool {
        self.uncovered.is_none()
    }

    pub fn cover_more(&mut self) -> Result<(), Error> {
        let Some(uncovered) = &mut self.uncovered else { return Ok(()) };
        let threads =
            uncovered.take((EVENTS_AT_ONCE / self.kinds.iter().map(|kind| kind.1.len()).sum::<usize>()).max(1));
        if threads.is_empty() {
            self.uncovered = None;
        }
        self.cover_threads(threads.into_iter())
    }

    fn open(&mut self, subjects: &[Subject], adjust: fn(Attributes) -> Attributes) -> Result<(), Error> {
        let (mut requests, mut kinds) = (Vec::new(), Vec::new());
        for &subject in subjects {
            for ((attributes, outputs), kind) in self.kinds.iter().zip(0..=u8::MAX) {
                let place = |cpu| Place { subject, cpu: Some(cpu) };
                requests.extend(outputs.iter().map(|&(cpu, ring)| Request {
                    attributes: adjust(*attributes),
                    place: place(cpu),
                    ring: Some(ring),
                }));
                kinds.resize(requests.len(), kind);
            }
        }
        for (opened, kind) in self.set.open(&requests).map_err(Error::Perf)?.into_iter().zip(kinds) {
            match opened {
                Ok(id) => self.ids.extend(id.map(|id| (id, kind))),
                // An event of one kind of core does not exist on the others.
                Err(error) if has_ended(&error) || error.kind() == io::ErrorKind::NotFound => {}
                Err(error) if self.skips_denied && error.kind() == io::ErrorKind::PermissionDenied => {}
                Err(error) => return Err(Error::opening_event(error)),
            }
        }
        Ok(())
    }
}

/// Whether the error says that the thread has ended, or is doing so.
fn has_ended(error: &io::Error) -> bool {
    const ESRCH: i32 = 3;
    error.raw_os_error() == Some(ESRCH)
}
