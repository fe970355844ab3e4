//! Hardware, software and tracepoint events, weighted by their counts.

use std::time::Duration;

use jlume_linux::host;
use jlume_linux::perf::{EventGroup, NamedEvent};
use jlume_model::{Event, Sample, Unit};

use super::meaning::{Meaning, Tick};
use super::{Plan, Scope};
use crate::recorder::Recorder;
use crate::stat::availability;
use crate::{Error, Rate};

/// The events behind `-e mem`, on processors that can sample loads and stores.
const MEMORY_EVENTS: [&str; 2] = ["cpu/mem-loads/pp", "cpu/mem-stores/pp"];

struct Counted {
    /// For each kind of event, its table, and what each tick stands for unless its sample says.
    tables: Vec<(Event, Option<u64>)>,
}

pub(super) fn plan(names: &[&str], rate: Rate, scope: &Scope, recorder: &mut Recorder) -> Result<Plan, Error> {
    let events: Vec<_> = names.iter().map(|name| events(name)).collect::<Result<Vec<_>, _>>()?.concat();
    // The kernel's aim at a frequency overshoots on events that come in bursts, so those get fixed periods if they can.
    let are_fixed = rate == Rate::default() && events.iter().all(|(_, event)| usual_period(event).is_some());
    let (mut kinds, mut tables) = (Vec::new(), Vec::new());
    for (place, (table, event)) in events.into_iter().enumerate() {
        let usable =
            availability(&event).map_err(|why| Error::EventUnavailable(event.name.clone(), why.to_string()))?;
        if usable.modifiers != event.modifiers {
            recorder
                .profile
                .provenance
                .note(format!("{table} is counted in user mode only; the kernel's part needs root."));
        }
        let (period, hertz) = match rate {
            Rate::Count(count) => (Some(count.get()), 0),
            Rate::Hertz(hertz) => (usual_period(&event).filter(|_| are_fixed), hertz.get()),
        };
        if hertz > Rate::MOST_HERTZ || event.is_clock() && rate.is_too_fast() {
            return Err(Error::TooFast);
        }
        // The kernel lowers this limit by itself when samples take long.
        let most = host::sysctl("kernel/perf_event_max_sample_rate");
        if let Some(most) = most.filter(|&most| period.is_none() && i64::from(hertz) > most) {
            return Err(Error::AboveKernelRate(most));
        }
        let table = Event::new(table, if event.is_clock() { Unit::Nanoseconds } else { Unit::Count });
        recorder.profile.table_mut(&table);
        for event in usable.on_each_kind_of_core() {
            let attributes = match period {
                None => event.attributes().sampling_at(hertz),
                // Some count nanoseconds, and the kernel would take a sample for each of those.
                Some(1) if event.group == EventGroup::Tracepoint => event.attributes().sampling(1).with_period(),
                Some(period) => event.attributes().sampling(period),
            };
            // Each of these is open only on its own kind of core, and code may be mapped on any.
            kinds.push(scope.extend(if place == 0 { attributes.tracking() } else { attributes }));
            tables.push((table.clone(), period));
        }
    }
    // Such events come in bursts.
    Ok(Plan { kinds, spacing: Duration::from_micros(10), meaning: Box::new(Counted { tables }) })
}

/// The period of a software event or a tracepoint, where the user has set no rate.
fn usual_period(event: &NamedEvent) -> Option<u64> {
    let is = |name| NamedEvent::generic_code(name) == Some(event.code);
    match event.group {
        _ if event.is_clock() => Some(Rate::default().period().as_nanos() as u64),
        _ if is("page-faults") || is("minor-faults") => Some(97),
        _ if is("context-switches") => Some(7),
        EventGroup::Software | EventGroup::Tracepoint => Some(1),
        _ => None,
    }
}

/// The events that `name` stands for, each with the name of its table.
fn events(name: &str) -> Result<Vec<(&str, NamedEvent)>, Error> {
    if name != "mem" {
        return Ok(vec![(name, NamedEvent::parse(name)?)]);
    }
    let usable = MEMORY_EVENTS.iter().filter_map(|event| NamedEvent::parse(event).ok());
    let usable: Vec<_> = usable.filter(|event| availability(event).is_ok()).map(|event| (name, event)).collect();
    if usable.is_empty() { Err(Error::NoMemoryEvents) } else { Ok(usable) }
}

impl Meaning for Counted {
    fn weigh(&mut self, tick: &Tick<'_>) -> Option<u64> {
        tick.sample.period.or(self.tables[tick.kind].1)
    }

    fn record(&mut self, tick: &Tick<'_>, sample: Sample, recorder: &mut Recorder) {
        recorder.profile.table_mut(&self.tables[tick.kind].0).samples.push(sample);
    }
}
