//! How much of the time in each kind of call is the kernel's.
//!
//! An anchor does not say whether its thread is in the kernel. But CPU samples see exactly the rest, so what looks at
//! anchors find beyond the samples in the same native method is kernel time.

use hashbrown::HashMap;
use jlume_model::{FrameId, FrameKind, FunctionId, Symbols};

/// Older evidence counts half each time that a site has been seen for this many periods.
const MEMORY: f64 = 4000.0;

/// What a thread has left Java code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Site {
    NativeMethod(FunctionId),
    /// A foreign function, or a service of the JVM such as allocation.
    Jvm,
}

impl Site {
    /// The site of a stack, outermost frame first; `None` if it is in Java code, or has none.
    pub fn of(frames: &[FrameId], symbols: &Symbols) -> Option<Self> {
        let place = frames.iter().rposition(|frame| symbols[*frame].kind.is_java())?;
        let is_outside = |frame: &FrameId| matches!(symbols[*frame].kind, FrameKind::Vm | FrameKind::Native);
        match symbols[frames[place]] {
            frame if frame.kind == FrameKind::NativeMethod => Some(Self::NativeMethod(frame.function)),
            _ => frames[place..].iter().any(is_outside).then_some(Self::Jvm),
        }
    }
}

/// In periods of the sampler.
#[derive(Clone, Copy, Default)]
struct Time {
    seen: f64,
    sampled: f64,
}

#[derive(Default)]
pub(super) struct Sites(HashMap<Site, Time>);

impl Sites {
    /// Counts a CPU sample.
    pub fn sampled(&mut self, site: Option<Site>) {
        site.into_iter().for_each(|site| self.0.entry(site).or_default().sampled += 1.0);
    }

    /// Counts time that a look at an anchor stands for.
    pub fn seen(&mut self, site: Site, periods: f64) {
        let time = self.0.entry(site).or_default();
        time.seen += periods;
        if time.seen > MEMORY {
            *time = Time { seen: time.seen / 2.0, sampled: time.sampled / 2.0 };
        }
    }

    /// The kernel's share of the time at a site. An excess that chance can explain counts as none.
    pub fn kernel_share(&self, site: Site) -> f64 {
        let Time { seen, sampled } = self.0.get(&site).copied().unwrap_or_default();
        let excess = seen - sampled;
        if excess > 2.0 * (2.0 * sampled).sqrt() + sampled / 10.0 { excess / seen } else { 0.0 }
    }
}
