//! How much of the time in each kind of call is the kernel's.
//!
//! An anchor does not say whether its thread is in the kernel. But CPU samples see exactly the rest, so what looks at
//! anchors find beyond the samples in the same native method is kernel time.

use std::hash::{DefaultHasher, Hash, Hasher};

use hashbrown::HashMap;
use jlume_model::{FrameId, FrameKind, FunctionId, Symbols};

/// Older evidence counts half each time that a site has been seen for this many periods.
const MEMORY: f64 = 4000.0;
/// Calls of one method are told apart by this many Java frames: reading one file is not like reading another.
const CALLERS: usize = 8;
/// What is known of the method counts for as much as this many periods of one of its calls.
const METHOD_WEIGHT: f64 = 10.0;
/// The table of calls is emptied at this size.
const MOST_CALLS: usize = 20_000;

/// Where a thread has left Java code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Site {
    /// The native method; `None` for a foreign function, or a service of the JVM such as allocation.
    method: Option<FunctionId>,
    /// A hash of the innermost Java frames.
    callers: u64,
}

impl Site {
    /// The site of a stack, outermost frame first; `None` if it is in Java code, or has none.
    pub fn of(frames: &[FrameId], symbols: &Symbols) -> Option<Self> {
        let place = frames.iter().rposition(|frame| symbols[*frame].kind.is_java())?;
        let (innermost, mut kinds) = (symbols[frames[place]], frames[place..].iter().map(|frame| symbols[*frame].kind));
        if innermost.kind != FrameKind::NativeMethod {
            return kinds.any(|kind| matches!(kind, FrameKind::Vm | FrameKind::Native)).then(Self::default);
        }
        let mut hasher = DefaultHasher::new();
        frames[..place].iter().rev().take(CALLERS).for_each(|frame| symbols[*frame].function.hash(&mut hasher));
        Some(Self { method: Some(innermost.function), callers: hasher.finish() })
    }
}

/// In periods of the sampler.
#[derive(Clone, Copy, Default)]
struct Time {
    seen: f64,
    /// The sum of the squares of the looks' times. A look after missed ones stands for more time, and is no surer.
    squares: f64,
    sampled: f64,
}

#[derive(Default)]
pub(super) struct Sites {
    methods: HashMap<Option<FunctionId>, Time>,
    calls: HashMap<Site, Time>,
}

impl Sites {
    /// Counts a CPU sample.
    pub fn sampled(&mut self, site: Site) {
        self.times(site).into_iter().for_each(|time| time.sampled += 1.0);
    }

    /// Counts time that a look at an anchor stands for.
    pub fn seen(&mut self, site: Site, periods: f64) {
        for time in self.times(site) {
            time.seen += periods;
            time.squares += periods * periods;
            if time.seen > MEMORY {
                *time = Time { seen: time.seen / 2.0, squares: time.squares / 2.0, sampled: time.sampled / 2.0 };
            }
        }
    }

    fn times(&mut self, site: Site) -> [&mut Time; 2] {
        if self.calls.len() >= MOST_CALLS {
            self.calls.clear();
        }
        [self.methods.entry(site.method).or_default(), self.calls.entry(site).or_default()]
    }

    /// The kernel's share of the time at a site. A method whose excess chance can explain has none.
    pub fn kernel_share(&self, site: Site) -> f64 {
        let Time { seen, squares, sampled } = self.methods.get(&site.method).copied().unwrap_or_default();
        let variance = sampled * (1.0 + (squares / seen).max(1.0));
        if seen - sampled <= 2.0 * variance.sqrt() + sampled / 10.0 {
            return 0.0;
        }
        let call = self.calls.get(&site).copied().unwrap_or_default();
        (1.0 - (call.sampled + METHOD_WEIGHT * sampled / seen) / (call.seen + METHOD_WEIGHT)).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_late_look_is_no_evidence_of_kernel_time_and_many_timely_ones_are() {
        for (looks, periods, has_share) in [(1, 130.0, false), (130, 1.0, true)] {
            let (mut sites, site) = (Sites::default(), Site::default());
            for _ in 0..400 {
                sites.sampled(site);
                sites.seen(site, 1.0);
            }
            (0..looks).for_each(|_| sites.seen(site, periods));
            assert_eq!(sites.kernel_share(site) > 0.0, has_share);
        }
    }
}
