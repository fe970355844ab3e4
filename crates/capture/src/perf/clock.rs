//! CPU time, by a timer.

use std::time::Duration;

use jlume_linux::perf::{Attributes, EventCode};
use jlume_linux::{Process, host};
use jlume_model::{Event, Sample, Unit};

use super::drain::Tally;
use super::meaning::{Meaning, Tick};
use super::oversampling::Oversampling;
use super::{Plan, Scope};
use crate::Error;
use crate::recorder::Recorder;

struct Clock {
    event: Event,
    attributes: Attributes,
    /// `None` where the timer belongs to a CPU, and so misses no thread.
    oversampling: Option<Oversampling>,
}

pub(super) fn plan(period: Duration, scope: &Scope, recorder: &mut Recorder) -> Result<Plan, Error> {
    let mut attributes =
        scope.extend(Attributes::new(EventCode::CPU_CLOCK).sampling(period.as_nanos() as u64).tracking());
    if attributes.probe().is_err() {
        attributes = attributes.user_only();
        attributes.probe().map_err(Error::opening_event)?;
        recorder.misses_kernel_time = true;
        recorder.profile.provenance.note(
            "Kernel frames are missing, and [kernel] stands for their time; they need root, the capability PERFMON or `sudo sysctl kernel.perf_event_paranoid=1`.",
        );
    }
    let event = Event { period: Some(period), ..Event::new("cpu", Unit::Samples) };
    recorder.profile.table_mut(&event);
    let oversampling = (!matches!(scope, Scope::Cpus(_))).then(|| Oversampling::new(period));
    Ok(Plan { kinds: vec![attributes], spacing: period, meaning: Box::new(Clock { event, attributes, oversampling }) })
}

impl Meaning for Clock {
    fn weigh(&mut self, tick: &Tick<'_>) -> Option<u64> {
        self.oversampling.as_mut().is_none_or(|oversampling| oversampling.keeps(tick.time)).then_some(1)
    }

    fn record(&mut self, _: &Tick<'_>, sample: Sample, recorder: &mut Recorder) {
        recorder.profile.table_mut(&self.event).samples.push(sample);
    }

    fn ticks_per_sample(&self) -> u64 {
        self.oversampling.as_ref().map_or(1, |oversampling| oversampling.factor.into())
    }

    fn adapt(&mut self, tally: Tally, recorder: &Recorder) -> Option<Vec<Attributes>> {
        let oversampling = self.oversampling.as_mut()?;
        let has_changed = oversampling.adapt(tally, || recorder.running().filter_map(cpu_time).sum());
        has_changed.then(|| vec![self.attributes.sampling(oversampling.tick().as_nanos() as u64)])
    }
}

/// The CPU time of a process and of the children that it has waited for, whose own clocks are gone.
fn cpu_time(process: &Process) -> Option<Duration> {
    let stat = process.stat().ok()?;
    Some(process.cpu_time().ok()? + host::ticks((stat.cutime + stat.cstime).try_into().ok()?))
}
