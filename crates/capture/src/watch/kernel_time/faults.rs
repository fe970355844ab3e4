//! Samples of the page faults of the threads that have many.

use std::time::Duration;

use hashbrown::HashMap;
use jlume_linux::perf::NamedEvent;

use crate::perf::probe::Probe;
use crate::still::Still;

/// How many samples a thread should get in a window. The kernel's own aim at a frequency will not do: after a burst of
/// faults it may take no sample for seconds.
const SAMPLES: u64 = 12;
/// The period is chosen anew when it is off by this factor.
const MOST_DRIFT: u64 = 3;
/// At most this many threads are sampled, for this long after they have had many faults.
const MOST_THREADS: usize = 16;
const FAULTING_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Faults {
    /// The threads that are sampled, and until when.
    threads: HashMap<u32, Duration>,
    has_new_thread: bool,
    /// The faults of each that has had many in this window.
    counts: Vec<u64>,
    period: u64,
    probe: Option<Probe>,
}

impl Faults {
    /// Tells of a thread that has had many faults in the window that ends `now`.
    pub fn add(&mut self, tid: u32, count: u64, now: Duration) {
        if self.threads.len() < MOST_THREADS || self.threads.contains_key(&tid) {
            self.has_new_thread |= self.threads.insert(tid, now + FAULTING_TIME).is_none();
            self.counts.push(count);
        }
    }

    /// Chooses what is sampled in the next window.
    pub fn aim(&mut self, now: Duration) {
        let has_ended = self.threads.extract_if(|_, until| *until <= now).count() > 0;
        let mean = self.counts.iter().sum::<u64>().checked_div(self.counts.len() as u64);
        self.counts.clear();
        // An odd period keeps step with fewer loops.
        let period = mean.map_or(self.period, |mean| (mean / SAMPLES) | 1);
        let has_drifted = period.max(self.period) > MOST_DRIFT * period.min(self.period);
        if self.threads.is_empty() {
            self.probe = None;
        } else if std::mem::take(&mut self.has_new_thread) || has_ended || has_drifted {
            let Ok(event) = NamedEvent::parse("page-faults") else { return };
            let attributes = event.attributes().user_only().sampling(period);
            (self.period, self.probe) = (period, self.probe.take().or_else(|| Probe::new(attributes)));
            self.probe.iter_mut().for_each(|probe| probe.aim(attributes, self.threads.keys().copied()));
        }
    }

    /// The samples since the last call, each with its time on the monotonic clock.
    pub fn take(&mut self) -> Vec<(Duration, Still)> {
        self.probe.as_mut().map(Probe::take).unwrap_or_default()
    }
}
