//! Events that count, and take no samples.

use std::io::{self, Read};
use std::ops::Add;

use perf_event_open_sys::bindings as sys;

use super::event::{Attributes, Event};

/// What an event has counted, with the threads that inherited it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The count while it had a hardware counter.
    pub count: u64,
    /// Nanoseconds for which its threads ran.
    pub enabled: u64,
    /// The part of those for which it had a counter. Events take turns where there are too few.
    pub running: u64,
}

impl Reading {
    /// What was counted since `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            count: self.count.saturating_sub(earlier.count),
            enabled: self.enabled.saturating_sub(earlier.enabled),
            running: self.running.saturating_sub(earlier.running),
        }
    }

    /// The share of the time for which it counted.
    pub fn coverage(self) -> f64 {
        if self.running >= self.enabled { 1.0 } else { self.running as f64 / self.enabled as f64 }
    }

    /// The count, scaled up to the whole time; `None` if the event never had its turn.
    pub fn estimate(self) -> Option<u64> {
        if self.running >= self.enabled {
            return Some(self.count);
        }
        let scaled = (u128::from(self.count) * u128::from(self.enabled)).checked_div(self.running.into())?;
        Some(scaled.try_into().unwrap_or(u64::MAX))
    }
}

impl Add for Reading {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            enabled: self.enabled + other.enabled,
            running: self.running + other.running,
        }
    }
}

impl Event {
    /// How many of its records found no room, if it was opened with [`Attributes::counting_losses`].
    pub fn losses(&self) -> Option<u64> {
        let mut words = [[0; 8]; 2];
        (&self.0).read_exact(words.as_flattened_mut()).ok().map(|()| u64::from_ne_bytes(words[1]))
    }
}

impl Attributes {
    /// Lets [`Event::losses`] read it, from Linux 6.0 on.
    pub fn counting_losses(mut self) -> Self {
        let mut probe = Self::switches();
        probe.0.read_format = sys::PERF_FORMAT_LOST.into();
        if probe.probe().is_ok() {
            self.0.read_format = probe.0.read_format;
        }
        self
    }

    /// Lets [`Event::read`] read it.
    pub fn counting(mut self) -> Self {
        self.0.read_format = (sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
        self
    }

    /// An event that only reports each time that a thread gets or leaves a CPU, which needs no privilege.
    pub fn switches() -> Self {
        let mut attributes = Self::new(super::EventCode::DUMMY).user_only();
        attributes.0.sample_type = u64::from(sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME | sys::PERF_SAMPLE_ID);
        attributes.0.set_sample_id_all(1);
        attributes.0.set_context_switch(1);
        attributes
    }
}

impl Event {
    /// The totals of an event opened with [`Attributes::counting`].
    pub fn read(&self) -> io::Result<Reading> {
        let mut bytes = [[0; 8]; 3];
        (&self.0).read_exact(bytes.as_flattened_mut())?;
        let [count, enabled, running] = bytes.map(u64::from_ne_bytes);
        Ok(Reading { count, enabled, running })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_scaled_by_its_share_of_the_time() {
        let reading = |count, enabled, running| Reading { count, enabled, running };
        assert_eq!(reading(900, 1000, 400).since(reading(600, 200, 200)).estimate(), Some(1200));
        assert_eq!(reading(0, 0, 0).estimate(), Some(0));
        assert_eq!(reading(0, 1000, 0).estimate(), None);
    }
}
