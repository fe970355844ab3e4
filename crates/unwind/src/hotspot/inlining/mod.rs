//! Which inlined methods an arbitrary instruction belongs to.
//!
//! A frame that is stopped at a call has an exact debug record. An interrupted one has not, and the next record in the
//! code, which is the usual answer, is often of another method. So only what the evidence supports is named, and the
//! rest is self time of the deepest frame that is.

mod coarse;
mod detailed;
mod flow;

use jlume_model::Frame;

pub(super) use self::flow::Flow;
use super::HotSpot;
use super::code_cache::Blob;
use super::nmethod::{Frames, Nmethod};
use crate::walk::Walk;

/// Part of a scope's chain of frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Attribution {
    scope: u32,
    /// How many of its frames, from the outermost, are running.
    depth: usize,
    /// How many of those have a known line.
    lines: usize,
}

impl Attribution {
    /// The compiled method itself.
    const METHOD: Self = Self::whole(0);

    const fn whole(scope: u32) -> Self {
        Self { scope, depth: usize::MAX, lines: usize::MAX }
    }
}

impl HotSpot {
    /// The frames of the instruction at `pc`, which is not a safepoint.
    pub(super) fn interrupted_frames(
        &mut self,
        blob: &Blob,
        nmethod: &Nmethod,
        pc: u64,
        walk: &mut Walk<'_>,
    ) -> Option<Frames> {
        let offset = pc.wrapping_sub(blob.instructions.start) as u32;
        let mut flow = || nmethod.flow.get_or_init(|| Flow::new(blob, nmethod, &mut self.code, walk.target));
        let attribution = if !(nmethod.frame_complete..nmethod.stubs).contains(&pc) || nmethod.records.is_empty() {
            Attribution::METHOD
        } else if nmethod.is_detailed {
            detailed::attribute(nmethod, offset, || flow().is_jumped_to(offset))?
        } else {
            self.has_coarse_code = true;
            coarse::attribute(nmethod, flow(), offset)?
        };
        let frames = nmethod.frames(attribution.scope, &mut self.methods, walk)?;
        if attribution == Attribution::whole(attribution.scope) {
            return Some(frames);
        }
        let running = frames.iter().rev().take(attribution.depth).enumerate().rev().map(|(depth, &frame)| {
            let line = walk.symbols[frame].line.filter(|_| depth < attribution.lines);
            walk.symbols.frames.intern(Frame { line, ..walk.symbols[frame] })
        });
        Some(running.collect())
    }
}
