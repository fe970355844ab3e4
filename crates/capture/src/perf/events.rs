//! The open sampling events: one for each thread on each CPU, all writing to one ring for each CPU.
//!
//! An event that new threads inherit has to be bound to a CPU, and only events on one CPU can share a ring.

use std::io;
use std::os::fd::RawFd;

use jlume_linux::Process;
use jlume_linux::perf::{Attributes, EventSet, Place, Request, Rings, Subject};

use super::threads::Uncovered;
use crate::Error;

/// How many events are opened between two looks at the rings.
const EVENTS_AT_ONCE: usize = 4096;

pub(crate) struct Events {
    set: EventSet,
    attributes: Attributes,
    /// Each CPU and its ring.
    outputs: Vec<(u32, RawFd)>,
    uncovered: Option<Uncovered>,
}

impl Events {
    pub fn new(attributes: Attributes, rings: &Rings) -> Self {
        let outputs: Vec<_> = rings.outputs().collect();
        let set = EventSet::new(outputs.iter().map(|output| output.1));
        Self { set, attributes, outputs, uncovered: None }
    }

    /// Samples whatever programs `subject` starts from now on.
    pub fn cover_children(&mut self, subject: Subject) -> Result<(), Error> {
        self.open(&[subject], self.attributes.on_exec())
    }

    /// Starts to sample all threads of these processes. [`Self::cover_more`] goes on with it.
    pub fn cover(&mut self, processes: Vec<Process>) -> Result<(), Error> {
        self.uncovered = Some(Uncovered::new(processes));
        self.cover_more()
    }

    pub fn is_complete(&self) -> bool {
        self.uncovered.is_none()
    }

    pub fn cover_more(&mut self) -> Result<(), Error> {
        let Some(uncovered) = &mut self.uncovered else { return Ok(()) };
        let threads = uncovered.take((EVENTS_AT_ONCE / self.outputs.len()).max(1));
        if threads.is_empty() {
            self.uncovered = None;
        }
        self.open(&threads.into_iter().map(Subject::Thread).collect::<Vec<_>>(), self.attributes)
    }

    fn open(&mut self, subjects: &[Subject], attributes: Attributes) -> Result<(), Error> {
        let on_each_cpu = |&subject| {
            let request =
                move |&(cpu, ring)| Request { attributes, place: Place { subject, cpu: Some(cpu) }, ring: Some(ring) };
            self.outputs.iter().map(request)
        };
        let requests: Vec<_> = subjects.iter().flat_map(on_each_cpu).collect();
        let mut errors = self.set.open(&requests).map_err(Error::Perf)?.into_iter().filter_map(Result::err);
        errors.find(|error| !has_ended(error)).map_or(Ok(()), |error| Err(Error::opening_event(error)))
    }
}

/// Whether the error says that the thread has ended, or is doing so.
fn has_ended(error: &io::Error) -> bool {
    const ESRCH: i32 = 3;
    error.raw_os_error() == Some(ESRCH)
}
