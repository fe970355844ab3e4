//! What one subscriber gets of a shared capture: its own stretch of time, at its own rate.

use std::collections::HashMap;
use std::time::Duration;

use jlume_model::{Filter, Profile, SampleTable, Timestamp, Unit};

/// Multiples of this spread evenly between 0 and 1.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
/// Beyond this many rows, samples are added up over ever longer intervals.
const MOST_ROWS: usize = 1 << 19;

pub(crate) struct Share {
    from: Option<Timestamp>,
    period: Duration,
    phase: f64,
}

impl Share {
    pub fn new(from: Option<Timestamp>, period: Duration) -> Self {
        Self { from, period, phase: 0.5 }
    }

    /// The subscriber's part of `profile`, up to `to`, with only the symbols that it needs.
    pub fn of(&mut self, profile: &Profile, to: Option<Timestamp>) -> Profile {
        let mut piece = Profile::default();
        piece.merge(profile);
        cut(&mut piece, self.from, to);
        piece.tables.iter_mut().for_each(|table| self.thin(table));
        piece
    }

    /// Keeps every so many samples of each thread. A rare thread keeps its odds, as each starts at another phase.
    fn thin(&mut self, table: &mut SampleTable) {
        let is_faster = |period: &Duration| *period < self.period && table.event.unit == Unit::Samples;
        let Some(period) = table.event.period.filter(is_faster) else { return };
        let (ratio, mut credits) = (period.div_duration_f64(self.period), HashMap::new());
        table.event.period = Some(self.period);
        table.samples.retain_mut(|sample| {
            let credit = credits.entry(sample.thread).or_insert_with(|| {
                self.phase = (self.phase + GOLDEN_RATIO).fract();
                self.phase
            });
            *credit += sample.weight as f64 * ratio;
            (sample.weight, *credit) = (*credit as u64, credit.fract());
            sample.count = sample.count.min(sample.weight as u32);
            sample.weight > 0
        });
    }
}

/// Keeps a stretch of time. A row of `wall` lasts for as many periods as it weighs, so it may be kept in part.
fn cut(profile: &mut Profile, from: Option<Timestamp>, to: Option<Timestamp>) {
    for table in profile.tables.iter_mut().filter(|table| table.event.name == "wall") {
        let Some(period) = table.event.period else { continue };
        table.samples.retain_mut(|sample| {
            let Some(time) = sample.time else { return true };
            let ticks_before = |moment: Timestamp| moment.since(time).div_duration_f64(period).ceil() as u64;
            let kept = to.map_or(sample.weight, ticks_before).min(sample.weight);
            sample.weight = kept.saturating_sub(from.map_or(0, ticks_before));
            sample.count = sample.count.min(sample.weight as u32);
            sample.time = sample.time.max(from);
            sample.weight > 0
        });
    }
    Filter { from, to, ..Filter::default() }.apply(profile);
}

/// Profiles added up in bounded memory.
#[derive(Default)]
pub(crate) struct Sum {
    pub profile: Profile,
    coarsenings: u32,
    rows_after: usize,
}

impl Sum {
    pub fn add(&mut self, piece: &Profile) {
        let rows = |profile: &Profile| profile.tables.iter().map(|table| table.samples.len()).sum::<usize>();
        self.profile.merge(piece);
        if rows(&self.profile) > MOST_ROWS.max(self.rows_after + MOST_ROWS / 2) {
            let resolution = Duration::from_millis(250 << (2 * self.coarsenings.min(8)));
            self.profile.tables.iter_mut().for_each(|table| table.aggregate(Some(resolution)));
            (self.coarsenings, self.rows_after) = (self.coarsenings + 1, rows(&self.profile));
        }
    }
}

#[cfg(test)]
mod tests {
    use jlume_model::{Event, Sample, Weight};

    use super::*;

    #[test]
    fn a_share_keeps_its_own_time_at_its_own_rate() {
        let at = |millis| Timestamp::from_nanos(0).after(Duration::from_millis(millis));
        let event = |name| Event { period: Some(Duration::from_millis(1)), ..Event::new(name, Unit::Samples) };
        let mut profile = Profile::default();
        let row = |millis, weight| Sample { time: Some(at(millis)), ..Sample::new(None, weight) };
        profile.table_mut(&event("cpu")).samples.extend((0..1000).map(|millis| row(millis, 1)));
        profile.table_mut(&event("wall")).samples.push(row(0, 1000));
        let piece = Share::new(Some(at(200)), Duration::from_millis(10)).of(&profile, Some(at(700)));
        for table in &piece.tables {
            assert_eq!((table.total(Weight::Event), table.event.period), (50, Some(Duration::from_millis(10))));
        }
    }
}
