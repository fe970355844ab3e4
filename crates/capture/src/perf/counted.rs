//! Hardware, software and tracepoint events, weighted by their counts.

use std::time::Duration;

use jlume_linux::perf::NamedEvent;
use jlume_model::{Event, Sample, Unit};

use super::meaning::{Meaning, Tick};
use super::{Plan, Scope};
use crate::recorder::Recorder;
use crate::stat::availability;
use crate::{Error, Rate};

/// The events behind `-e mem`, on processors that can sample loads and stores.
const MEMORY_EVENTS: [&str; 2] = ["cpu/mem-loads/pp", "cpu/mem-stores/pp"];

/// For each kind of event, its table.
struct Counted {
    tables: Vec<Event>,
    /// What each tick stands for, unless the kernel varies that to keep a frequency.
    period: Option<u64>,
}

/// Whether `name` is an event that the kernel counts.
pub(crate) fn is_counted(name: &str) -> bool {
    !["cpu", "wall", "alloc", "lock", "leak", "malloc", "all"].contains(&name)
}

pub(super) fn plan(names: &[&str], rate: Rate, scope: &Scope, recorder: &mut Recorder) -> Result<Plan, Error> {
    let (mut kinds, mut tables) = (Vec::new(), Vec::new());
    for name in names {
        for (table, event) in events(name)? {
            let usable =
                availability(&event).map_err(|why| Error::EventUnavailable(event.name.clone(), why.to_string()))?;
            if usable.modifiers != event.modifiers {
                recorder
                    .profile
                    .provenance
                    .note(format!("{table} is counted in user mode only; the kernel's part needs root."));
            }
            let table = Event::new(table, if event.is_clock() { Unit::Nanoseconds } else { Unit::Count });
            recorder.profile.table_mut(&table);
            for event in usable.on_each_kind_of_core() {
                let attributes = match rate {
                    Rate::Count(count) => event.attributes().sampling(count.get()),
                    Rate::Hertz(hertz) => event.attributes().sampling_at(hertz.get()),
                };
                kinds.push(scope.extend(if kinds.is_empty() { attributes.tracking() } else { attributes }));
                tables.push(table.clone());
            }
        }
    }
    let period = if let Rate::Count(count) = rate { Some(count.get()) } else { None };
    // Such events come in bursts.
    Ok(Plan { kinds, spacing: Duration::from_micros(10), meaning: Box::new(Counted { tables, period }) })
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
        self.period.or(tick.sample.period)
    }

    fn record(&mut self, tick: &Tick<'_>, sample: Sample, recorder: &mut Recorder) {
        recorder.profile.table_mut(&self.tables[tick.kind]).samples.push(sample);
    }
}
