//! Which inlined methods an arbitrary instruction belongs to.
//!
//! Without DebugNonSafepoints only calls, polls and traps have debug records, and the next one in the code is often
//! far along another path. So the records around an instruction are found along its control flow, and only the frames
//! on which they agree are named.

use hashbrown::HashSet;
use jlume_model::{Frame, FrameId};

use super::code_cache::Blob;
use super::nmethod::{Frames, Nmethod, Resolver};
use crate::Memory;
use crate::arch::{Code, TransferKind, transfers};

/// The most places that one search visits.
const MOST_VISITS: usize = 64;

/// A place in a method's code that matters to a search.
#[derive(Clone, Copy, Debug)]
struct Place {
    /// Its offset. An instruction at this offset or before it has not passed it yet.
    offset: u32,
    /// The scope that is known to be running here.
    scope: Option<u32>,
    /// Where it may jump to.
    target: Option<u32>,
    /// Whether it can go on to the next instruction.
    falls_through: bool,
}

/// The control flow of one compiled method.
pub(super) struct Flow {
    /// By offset.
    places: Vec<Place>,
    /// Each jump's target, and the index of its place; by target.
    arrivals: Vec<(u32, u32)>,
}

impl Flow {
    fn new(nmethod: &Nmethod, code: Code<'_>, memory: &dyn Memory) -> Self {
        let body = code.bytes.get(..nmethod.stubs.wrapping_sub(code.base) as usize).unwrap_or(code.bytes);
        let transfers = transfers(Code { bytes: body, ..code });
        let mut places: Vec<Place> = Vec::with_capacity(transfers.len());
        let mut at_calls = HashSet::new();
        for transfer in &transfers {
            let mut place = Place { offset: transfer.start, scope: None, target: None, falls_through: true };
            match transfer.kind {
                TransferKind::Call(_) => {
                    place.scope = nmethod.record_at(transfer.end).map(|record| record.scope);
                    at_calls.insert(transfer.end);
                }
                TransferKind::Branch(target) => place.target = Some(target),
                TransferKind::Jump(target) => (place.target, place.falls_through) = (Some(target), false),
                TransferKind::Stop => place.falls_through = false,
            }
            places.push(place);
        }
        let _ = memory;
        let polls = nmethod.records.iter().filter(|record| !nmethod.is_detailed && !at_calls.contains(&record.offset));
        places.extend(polls.map(|poll| Place {
            offset: poll.offset,
            scope: Some(poll.scope),
            target: None,
            falls_through: true,
        }));
        places.sort_by_key(|place| place.offset);
        let mut arrivals: Vec<_> =
            places.iter().zip(0..).filter_map(|(place, index)| Some((place.target?, index))).collect();
        arrivals.sort_unstable();
        Self { places, arrivals }
    }

    fn scopes_after(&self, offset: u32, scopes: &mut Vec<u32>) {
        let mut seen = HashSet::new();
        let mut pending = vec![self.places.partition_point(|place| place.offset < offset)];
        while let Some(index) = pending.pop().filter(|_| seen.len() < MOST_VISITS) {
            let Some(place) = self.places.get(index).filter(|_| seen.insert(index)) else { continue };
            if let Some(scope) = place.scope {
                scopes.push(scope);
                continue;
            }
            pending.extend(place.target.map(|target| self.places.partition_point(|place| place.offset < target)));
            pending.extend(place.falls_through.then_some(index + 1));
        }
    }
}

/// The frames of the instruction at `pc`, which is not a safepoint.
pub(super) fn frames_at(blob: &Blob, nmethod: &Nmethod, pc: u64, resolver: &mut Resolver<'_>) -> Option<Frames> {
    let offset = pc.wrapping_sub(blob.instructions.start) as u32;
    if pc < nmethod.frame_complete || pc >= nmethod.stubs || nmethod.records.is_empty() {
        return nmethod.frames(0, resolver);
    }
    if nmethod.is_detailed {
        let next = nmethod.records.get(nmethod.records.partition_point(|record| record.offset < offset));
        return nmethod.frames(next.map_or(0, |record| record.scope), resolver);
    }
    let flow = nmethod.flow.get_or_init(|| Flow::new(nmethod, blob.code(resolver.memory), resolver.memory));
    let mut scopes = Vec::new();
    flow.scopes_after(offset, &mut scopes);
    let _ = &flow.arrivals;
    let mut shared: Option<Vec<FrameId>> = None;
    for scope in scopes {
        let frames = nmethod.frames(scope, resolver)?;
        let symbols = &mut *resolver.symbols;
        let shared = shared.get_or_insert_with(|| frames.iter().rev().copied().collect());
        let same = shared
            .iter()
            .zip(frames.iter().rev())
            .take_while(|(a, b)| symbols[**a].function == symbols[**b].function)
            .count();
        shared.truncate(same);
        for (ours, theirs) in shared.iter_mut().zip(frames.iter().rev()).filter(|(a, b)| *a != *b) {
            let _ = theirs;
            *ours = symbols.frames.intern(Frame { line: None, ..symbols[*ours] });
        }
    }
    shared.map_or_else(|| nmethod.frames(0, resolver), |shared| Some(shared.into_iter().rev().collect()))
}
