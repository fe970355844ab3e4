//! The control flow of one compiled method, and the safepoints nearest to an instruction along it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashSet;

use crate::Target;
use crate::arch::{Code, Transfer, TransferKind};
use crate::hotspot::code_cache::{Blob, CodeCache};
use crate::hotspot::nmethod::Nmethod;

/// The most places that one search visits.
const MOST_VISITS: usize = 64;
/// The most jumps between a failed check and its trap.
const MOST_HOPS: usize = 4;
/// The JIT lays code out so that most forward branches are not taken.
const TAKEN_FORWARD: f32 = 0.3;

/// An instruction that matters to a search.
#[derive(Clone, Copy, Debug)]
struct Place {
    offset: u32,
    /// The scope that is known to be running here.
    scope: Option<u32>,
    /// Where it may jump to.
    target: Option<u32>,
    /// Whether it can go on to the next instruction.
    falls_through: bool,
}

/// The first known scope on one path from an instruction. Scope 0 stands for the method's entry and its returns.
#[derive(Clone, Copy, Debug)]
pub(super) struct Witness {
    pub scope: u32,
    /// In bytes of code along the path.
    pub distance: u32,
    /// How likely the path is.
    pub likelihood: f32,
}

pub(in crate::hotspot) struct Flow {
    /// By offset.
    places: Vec<Place>,
    /// Each jump's target and the index of its place, by target.
    arrivals: Vec<(u32, u32)>,
}

impl Flow {
    pub(super) fn new(blob: &Blob, nmethod: &Nmethod, cache: &mut CodeCache, target: &dyn Target) -> Self {
        let code = blob.code(target);
        let body = code.bytes.get(..nmethod.stubs.wrapping_sub(code.base) as usize).unwrap_or(code.bytes);
        let plain = |offset| Place { offset, scope: None, target: None, falls_through: true };
        let mut after_calls = HashSet::new();
        let place = |transfer: Transfer| match transfer.kind {
            TransferKind::Call(callee) => {
                after_calls.insert(transfer.end);
                let scope = nmethod.record_at(transfer.end).map(|record| record.scope);
                let is_trap =
                    nmethod.is_optimised() && callee.is_some_and(|callee| cache.is_uncommon_trap(callee, target));
                Place { scope, falls_through: !is_trap, ..plain(transfer.start) }
            }
            TransferKind::Branch(target) => Place { target: Some(target), ..plain(transfer.start) },
            TransferKind::Jump(target) => Place { target: Some(target), falls_through: false, ..plain(transfer.start) },
            TransferKind::Stop => Place { falls_through: false, ..plain(transfer.start) },
        };
        let mut places: Vec<_> = target.arch().transfers(Code { bytes: body, ..code }).into_iter().map(place).collect();
        if !nmethod.is_detailed {
            let polls = nmethod.records.iter().filter(|record| !after_calls.contains(&record.offset));
            places.extend(polls.map(|poll| Place { scope: Some(poll.scope), ..plain(poll.offset) }));
            // A load that stands in for a null check is a branch to the code that handles its fault.
            places.extend(
                nmethod.null_checks(target).map(|(load, handler)| Place { target: Some(handler), ..plain(load) }),
            );
            places.sort_by_key(|place| place.offset);
        }
        let mut flow = Self { places, arrivals: Vec::new() };
        flow.name_checks();
        flow.arrivals = flow.places.iter().zip(0..).filter_map(|(place, index)| Some((place.target?, index))).collect();
        flow.arrivals.sort_unstable();
        flow
    }

    /// Gives each check the scope of the trap that its failure leads to. Checks are far more frequent than calls.
    fn name_checks(&mut self) {
        for index in 0..self.places.len() {
            let Place { target: Some(target), falls_through: true, .. } = self.places[index] else { continue };
            let follow =
                |place: &&Place| self.places.get(self.first_from(place.target.filter(|_| !place.falls_through)?));
            let end = std::iter::successors(self.places.get(self.first_from(target)), follow).take(MOST_HOPS).last();
            if let Some(&Place { scope: Some(scope), falls_through: false, .. }) = end {
                (self.places[index].scope, self.places[index].target) = (Some(scope), None);
            }
        }
    }

    fn first_from(&self, offset: u32) -> usize {
        self.places.partition_point(|place| place.offset < offset)
    }

    /// Whether some jump leads to `offset`.
    pub(super) fn is_jumped_to(&self, offset: u32) -> bool {
        self.arrivals.binary_search_by_key(&offset, |arrival| arrival.0).is_ok()
    }

    /// The witnesses on the paths from `offset`, nearest first.
    pub(super) fn after(&self, offset: u32) -> Vec<Witness> {
        let next = |offset: u32, likelihood: f32| {
            let index = self.first_from(offset);
            self.places.get(index).map(|place| Step { place: Some(index), distance: place.offset - offset, likelihood })
        };
        self.search(next(offset, 1.0).into_iter().collect(), |place| match (place.target, place.falls_through) {
            (None, false) => vec![Step { place: None, distance: 0, likelihood: 1.0 }],
            (None, true) => next(place.offset.saturating_add(1), 1.0).into_iter().collect(),
            (Some(target), false) => next(target, 1.0).into_iter().collect(),
            (Some(target), true) => {
                let taken = if target > place.offset { TAKEN_FORWARD } else { 0.5 };
                next(target, taken).into_iter().chain(next(place.offset.saturating_add(1), 1.0 - taken)).collect()
            }
        })
    }

    /// The witnesses on the paths to `offset`, nearest first.
    pub(super) fn before(&self, offset: u32) -> Vec<Witness> {
        let previous = |offset: u32| {
            let index = self.first_from(offset).checked_sub(1);
            let start = index.map_or(0, |index| self.places[index].offset);
            let straight = Step { place: index, distance: offset - start, likelihood: 1.0 };
            let after = |offset| self.arrivals.partition_point(|arrival| arrival.0 <= offset);
            let jumps = self.arrivals[after(start)..after(offset)].iter().take(MOST_VISITS);
            let mut steps: Vec<_> = jumps
                .map(|&(target, from)| Step { place: Some(from as usize), distance: offset - target, likelihood: 0.5 })
                .chain(index.is_none_or(|index| self.places[index].falls_through).then_some(straight))
                .collect();
            let total: f32 = steps.iter().map(|step| step.likelihood).sum();
            steps.iter_mut().for_each(|step| step.likelihood /= total);
            steps
        };
        self.search(previous(offset), |place| previous(place.offset))
    }

    /// Takes the shortest steps first, until each path meets a known scope.
    fn search(&self, first: Vec<Step>, onward: impl Fn(&Place) -> Vec<Step>) -> Vec<Witness> {
        let entry = |step: &Step| Reverse((step.distance, step.place, step.likelihood.to_bits()));
        let mut pending: BinaryHeap<_> = first.iter().map(entry).collect();
        let (mut visited, mut witnesses) = (Vec::new(), Vec::new());
        while let Some(Reverse((distance, index, likelihood))) = pending.pop().filter(|_| visited.len() < MOST_VISITS) {
            if index.is_some() && visited.contains(&index) {
                continue;
            }
            visited.push(index);
            let likelihood = f32::from_bits(likelihood);
            match index.map(|index| &self.places[index]) {
                None => witnesses.push(Witness { scope: 0, distance, likelihood }),
                Some(&Place { scope: Some(scope), .. }) => witnesses.push(Witness { scope, distance, likelihood }),
                Some(place) => pending.extend(onward(place).iter().map(|step| {
                    entry(&Step {
                        distance: distance.saturating_add(step.distance),
                        likelihood: likelihood * step.likelihood,
                        ..*step
                    })
                })),
            }
        }
        witnesses
    }
}

/// A way to a place, or out of the method.
#[derive(Clone, Copy)]
struct Step {
    place: Option<usize>,
    distance: u32,
    likelihood: f32,
}
