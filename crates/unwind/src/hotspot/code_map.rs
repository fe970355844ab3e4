//! All generated code, with names.

use std::ops::Range;

use jlume_model::Symbols;

use super::HotSpot;
use super::code_cache::{Blob, Kind};
use super::nmethod::Nmethod;
use crate::walk::{Found, Walk};
use crate::{Registers, StackCopy, Target};

impl HotSpot {
    /// Each piece of generated code, by rising address. With `unfold`, inlined methods are named `caller->callee`.
    pub fn code_map(&mut self, unfold: bool, target: &dyn Target, symbols: &mut Symbols) -> Vec<(Range<u64>, String)> {
        let (stack, frames) = (StackCopy { base: 0, bytes: &[] }, &mut Vec::new());
        let (arch, registers, found) = (target.arch(), Registers::default(), Found::default());
        let mut walk = Walk { target, arch, symbols, stack, frames, registers, interrupted: true, found };
        let mut pieces: Vec<(Range<u64>, String)> = Vec::new();
        for block in self.code.blocks(target) {
            let Some(blob) = self.code.read_block(block, target) else { continue };
            let Range { start, end } = blob.instructions;
            let named = match &blob.kind {
                Kind::Method(nmethod) => self.method_pieces(&blob, nmethod, unfold, &mut walk).unwrap_or_default(),
                _ => {
                    let stubs =
                        self.stub_names.within(&blob.instructions, target, |address| self.code.contains(address));
                    let mut ends: Vec<_> =
                        stubs.flat_map(|(range, name)| [(range.start, &*blob.name), (range.end, name)]).collect();
                    ends.push((end, &blob.name));
                    ends.into_iter().map(|(end, name)| (end, name.to_owned())).collect()
                }
            };
            let mut from = start;
            for (to, name) in named.into_iter().filter(|(to, _)| *to <= end) {
                match pieces.last_mut() {
                    _ if to <= from => continue,
                    Some((last, same)) if last.end == from && *same == name => last.end = to,
                    _ => pieces.push((from..to, name)),
                }
                from = to;
            }
        }
        pieces.sort_by_key(|(range, _)| range.start);
        pieces
    }

    /// The end and the name of each piece of a method's code.
    fn method_pieces(
        &mut self,
        blob: &Blob,
        nmethod: &Nmethod,
        unfold: bool,
        walk: &mut Walk<'_>,
    ) -> Option<Vec<(u64, String)>> {
        let Range { start, end } = blob.instructions;
        let records = nmethod.records.iter().filter(|_| unfold).map(|record| start + u64::from(record.offset));
        let mut from = start;
        let piece = |to: u64| {
            let middle = std::mem::replace(&mut from, to).midpoint(to).saturating_add(1);
            let frames = if to < end {
                self.interrupted_frames(blob, nmethod, middle, walk)
            } else {
                nmethod.frames(0, &mut self.methods, walk)
            };
            Some((to, frames?.iter().rev().map(|&frame| walk.symbols.name(frame)).collect::<Vec<_>>().join("->")))
        };
        records.chain([end]).map(piece).collect()
    }
}
