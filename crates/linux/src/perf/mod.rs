//! `perf_event_open`: events, the rings that they write to, and the records in those.

mod counter;
mod event;
mod event_set;
mod names;
mod probes;
mod record;
mod ring;
mod tracefs;

pub use counter::Reading;
pub use event::{Attributes, Event, EventCode, Place, STACK_COPY, Subject};
pub use event_set::{EventSet, Request};
pub use names::{EventGroup, NameError, NamedEvent, Pmu};
pub use probes::Probes;
pub use record::{Body, Record, Sample};
pub(crate) use record::{REGISTER_MASK, register_numbers};
pub use ring::{Batch, Rings};
