//! The totals of a process's events, from the best source that this user has for each.

use std::io;
use std::os::fd::BorrowedFd;

use jlume_linux::perf::{Attributes, EventGroup, EventSet, NamedEvent, Place, Pmu, Reading, Request, Subject};
use jlume_linux::{Process, host};

use super::switches::Switches;

/// Why an event cannot be counted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Unavailable {
    #[error("this machine has no PMU")]
    NoPmu,
    #[error("this processor or kernel cannot count it for a process")]
    Unsupported,
    #[error("it needs root, CAP_PERFMON or kernel.perf_event_paranoid=1")]
    NeedsPrivilege,
    #[error("perf_event_open is denied; it needs kernel.perf_event_paranoid=2 or less, or CAP_PERFMON in a container")]
    Denied,
    #[error(
        "the kernel does not count in a program that is setuid, has file capabilities or is unreadable; put `sudo` \
         before jlume"
    )]
    Privileged,
    #[error("{0}")]
    Other(String),
}

/// The event as this user can open it: in user mode only, with `:u` in its name, if the kernel is closed to them.
pub fn availability(event: &NamedEvent) -> Result<NamedEvent, Unavailable> {
    let probe =
        |event: &NamedEvent| event.on_each_kind_of_core().iter().try_for_each(|event| event.attributes().probe());
    let is_denied = |error: &io::Error| error.kind() == io::ErrorKind::PermissionDenied;
    let Err(mut error) = probe(event) else { return Ok(event.clone()) };
    if is_denied(&error) && !event.has_modes() && !event.is_kernel_only() {
        // A clock runs in every mode, whichever is asked for.
        let mark = if event.is_clock() {
            ""
        } else if event.name.contains('/') || !event.modifiers.is_empty() {
            "u"
        } else {
            ":u"
        };
        let user = NamedEvent {
            name: format!("{}{mark}", event.name),
            modifiers: format!("{}u", event.modifiers),
            ..event.clone()
        };
        match probe(&user) {
            Ok(()) => return Ok(user),
            Err(second) if second.kind() == io::ErrorKind::InvalidInput && event.group == EventGroup::Pmu => {}
            Err(second) => error = second,
        }
    }
    let needs_pmu = matches!(event.group, EventGroup::Hardware | EventGroup::Cache);
    Err(match error.kind() {
        _ if needs_pmu && !Pmu::all().iter().any(Pmu::is_core) => Unavailable::NoPmu,
        _ if is_denied(&error) && Attributes::switches().probe().is_ok() => Unavailable::NeedsPrivilege,
        io::ErrorKind::PermissionDenied => Unavailable::Denied,
        io::ErrorKind::NotFound | io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => Unavailable::Unsupported,
        _ => Unavailable::Other(error.to_string()),
    })
}

/// Where an event's total comes from.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Source {
    Perf,
    Switches,
    /// From `/proc`, if that has it.
    Missing(Unavailable),
}

/// What to count in.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Running(&'a Process),
    /// Whatever this thread starts next.
    NextChild,
}

impl Scope<'_> {
    /// Opens each of `requests` on every thread, for it and for all that it starts. Returns the set and, for each of
    /// its events, the index of the request.
    pub fn open(self, requests: &[Request]) -> io::Result<(EventSet, Vec<usize>)> {
        let mut attempts = 1..=3;
        loop {
            let subjects = self.subjects()?;
            let mut set = EventSet::new(requests.iter().filter_map(|request| request.ring));
            let requests: Vec<_> = requests.iter().map(|request| self.inherited(*request)).collect();
            let opened = open_on(&mut set, &subjects, &requests)?;
            // A thread born meanwhile may or may not have inherited the events, so start afresh.
            if self.subjects()?.iter().all(|subject| subjects.contains(subject)) || attempts.next().is_none() {
                return Ok((set, opened.into_iter().map(|(_, request)| request).collect()));
            }
        }
    }

    fn subjects(self) -> io::Result<Vec<Subject>> {
        Ok(match self {
            Self::Running(process) => process.threads()?.into_iter().map(Subject::Thread).collect(),
            Self::NextChild => vec![Subject::this_thread()],
        })
    }

    fn inherited(self, request: Request) -> Request {
        let attributes = request.attributes.inherited();
        Request {
            attributes: if matches!(self, Self::NextChild) { attributes.on_exec() } else { attributes },
            ..request
        }
    }
}

/// Opens each request on each subject that still exists, and returns the two indexes of each event that was opened.
pub(super) fn open_on(
    set: &mut EventSet,
    subjects: &[Subject],
    requests: &[Request],
) -> io::Result<Vec<(usize, usize)>> {
    const NO_SUCH_PROCESS: i32 = 3;
    let pairs: Vec<_> =
        (0..subjects.len()).flat_map(|subject| (0..requests.len()).map(move |at| (subject, at))).collect();
    let placed = |&(subject, at): &(usize, usize)| Request {
        place: Place { subject: subjects[subject], ..requests[at].place },
        ..requests[at]
    };
    let results = set.open(&pairs.iter().map(placed).collect::<Vec<_>>())?;
    let mut opened = Vec::new();
    for (pair, result) in pairs.into_iter().zip(results) {
        match result {
            Ok(_) => opened.push(pair),
            Err(error) if error.raw_os_error() == Some(NO_SUCH_PROCESS) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(opened)
}

/// A counter to open on a thread.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub request: Request,
    /// The index of the event that it counts.
    pub event: usize,
    /// Whether an earlier plan counts the same event on another kind of core, and so over the same time.
    is_further: bool,
}

impl Plan {
    pub fn add(&self, reading: Reading, totals: &mut Vec<Reading>) {
        totals.resize(totals.len().max(self.event + 1), Reading::default());
        totals[self.event] =
            totals[self.event] + Reading { enabled: if self.is_further { 0 } else { reading.enabled }, ..reading };
    }
}

pub(super) struct Counters {
    pub events: Vec<(NamedEvent, Source)>,
    set: EventSet,
    /// The plan of each event in `set`.
    opened: Vec<Plan>,
    switches: Option<Switches>,
}

impl Counters {
    pub fn open(events: Vec<NamedEvent>, scope: Scope) -> io::Result<Self> {
        let with_source = |event: NamedEvent| match availability(&event) {
            Ok(event) => (event, Source::Perf),
            Err(Unavailable::NeedsPrivilege) if Switches::counts(&event) => (event, Source::Switches),
            Err(why) => (event, Source::Missing(why)),
        };
        let events: Vec<_> = events.into_iter().map(with_source).collect();
        let mut counters = Self { events, set: EventSet::new([]), opened: Vec::new(), switches: None };
        let plans = counters.plans();
        let (set, opened) = scope.open(&plans.iter().map(|plan| plan.request).collect::<Vec<_>>())?;
        (counters.set, counters.opened) = (set, opened.into_iter().map(|index| plans[index]).collect());
        if counters.events.iter().any(|(_, source)| *source == Source::Switches) {
            counters.switches = Switches::open(scope).ok();
        }
        for (_, source) in &mut counters.events {
            if *source == Source::Switches && counters.switches.is_none() {
                *source = Source::Missing(Unavailable::NeedsPrivilege);
            }
        }
        Ok(counters)
    }

    pub fn plans(&self) -> Vec<Plan> {
        let place = Place { subject: Subject::this_thread(), cpu: None };
        let counted = self.events.iter().enumerate().filter(|(_, (_, source))| *source == Source::Perf);
        let plans = counted.flat_map(|(index, (event, _))| {
            event.on_each_kind_of_core().into_iter().enumerate().map(move |(kind, event)| Plan {
                request: Request { attributes: event.attributes().counting(), place, ring: None },
                event: index,
                is_further: kind > 0,
            })
        });
        plans.collect()
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.switches.iter().flat_map(Switches::descriptors)
    }

    pub fn drain(&mut self) {
        self.switches.iter_mut().for_each(Switches::drain);
    }

    /// The total of each event so far.
    pub fn read(&mut self) -> Vec<Reading> {
        self.drain();
        let of_switches = |(event, source): &(NamedEvent, Source)| {
            let switches = self.switches.as_ref().filter(|_| *source == Source::Switches);
            Reading { count: switches.map_or(0, |switches| switches.total(event)), ..Reading::default() }
        };
        let mut totals = self.events.iter().map(of_switches).collect();
        for (plan, reading) in self.opened.iter().zip(self.set.map(|event| event.read().unwrap_or_default())) {
            plan.add(reading, &mut totals);
        }
        totals
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.events.iter().any(|(_, source)| *source == Source::Missing(Unavailable::Denied)) {
            let level =
                host::sysctl("kernel/perf_event_paranoid").map_or("unknown".to_owned(), |level| level.to_string());
            notes.push(format!(
                "perf_event_open is denied (kernel.perf_event_paranoid is {level}), so the counts come from /proc, \
                 which forgets the context switches of a thread that has ended."
            ));
        }
        if self.switches.as_ref().is_some_and(|switches| switches.has_lost) {
            notes.push(
                "Records of context switches were lost: the switches are counted, their migrations not.".to_owned(),
            );
        } else if self.switches.is_some() {
            notes.push(
                "Without privilege cpu-migrations is a lower bound: a move before a thread's first turn, or away and \
                 back while it waits, leaves no record."
                    .to_owned(),
            );
        }
        notes
    }
}
