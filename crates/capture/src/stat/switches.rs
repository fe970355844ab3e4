//! Context switches and migrations, for a user who may not count in kernel mode.
//!
//! The counters of both read 0 for such a user. The kernel does send them a record of each switch.

use std::io;
use std::os::fd::BorrowedFd;

use hashbrown::HashMap;
use jlume_linux::host;
use jlume_linux::perf::{Attributes, Body, EventSet, NamedEvent, Place, Request, Rings, Subject};

use super::counters::Scope;
use super::report::is;

pub(super) struct Switches {
    // Fields are dropped in order, and the rings must outlive the events.
    _events: EventSet,
    rings: Rings,
    last_cpus: HashMap<u32, u32>,
    /// Each switch makes two records, so a lost record is half of one.
    halves: u64,
    migrations: u64,
    pub has_lost: bool,
}

impl Switches {
    /// Whether `event` is one of the two.
    pub fn counts(event: &NamedEvent) -> bool {
        is(event, "context-switches") || is(event, "cpu-migrations")
    }

    pub fn open(scope: Scope) -> io::Result<Self> {
        let rings = Rings::new(&host::cpus()?, 512 << 10)?;
        let request = |(cpu, ring)| Request {
            attributes: Attributes::switches(),
            place: Place { subject: Subject::this_thread(), cpu: Some(cpu) },
            ring: Some(ring),
        };
        let (_events, _) = scope.open(&rings.outputs().map(request).collect::<Vec<_>>())?;
        let mut last_cpus = HashMap::new();
        if let Scope::Running(process) = scope {
            let last_cpu = |tid| Some((tid, process.thread_stat(tid).ok()?.processor?.cast_unsigned()));
            last_cpus.extend(process.threads()?.into_iter().filter_map(last_cpu));
        }
        Ok(Self { _events, rings, last_cpus, halves: 0, migrations: 0, has_lost: false })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.descriptors()
    }

    pub fn drain(&mut self) {
        for record in self.rings.batch().records() {
            match record.body {
                Body::SwitchedOut(_) => self.halves += 2,
                Body::SwitchedIn(cpu) => {
                    self.migrations +=
                        u64::from(self.last_cpus.insert(record.tid, cpu).is_some_and(|last| last != cpu));
                }
                Body::Lost(records) => (self.halves, self.has_lost) = (self.halves + records, true),
                _ => {}
            }
        }
    }

    pub fn total(&self, event: &NamedEvent) -> u64 {
        if is(event, "cpu-migrations") { self.migrations } else { self.halves / 2 }
    }
}
