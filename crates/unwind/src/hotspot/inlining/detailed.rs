//! Attribution with DebugNonSafepoints, where a record stands for the instructions that end at it.
//!
//! C2 keeps those records on a best-effort basis: many instructions have none, and some have another's.

use super::Attribution;
use crate::hotspot::nmethod::{Nmethod, Site};

/// A scope that recurs this often, mostly among strangers, is a stray.
const FEWEST_STRAYS: usize = 4;
/// The most occurrences that are looked at, and the most strays in a row that are passed over.
const MOST_STRAYS: usize = 16;
/// More bytes than the checks of an inlined call itself take.
const LONG_STRETCH: u32 = 48;
/// How many records on each side may tell of an inlined callee.
const NEIGHBOURS: usize = 4;

pub(super) fn attribute(nmethod: &Nmethod, offset: u32, is_jumped_to: impl FnOnce() -> bool) -> Option<Attribution> {
    let records = &nmethod.records;
    // A timer fires after the instruction that took the time. Where jumps arrive, that is not the one just before.
    let mut first = records.partition_point(|record| record.offset < offset);
    first += usize::from(records.get(first).is_some_and(|record| record.offset == offset) && is_jumped_to());
    let Some(index) = (first..records.len()).take(MOST_STRAYS).find(|&index| !is_stray(nmethod, index)) else {
        return Some(Attribution::METHOD);
    };
    let (record, start) = (records[index], first.checked_sub(1).map_or(0, |previous| records[previous].offset));
    if record.offset.saturating_sub(start) < LONG_STRETCH {
        return Some(Attribution::whole(record.scope));
    }
    // Unrolling loses the records of a loop's body, and the value that an inlined method returns gets its caller's. So
    // a long stretch that is recorded at an inlined call is the callee's.
    let sites = nmethod.sites(record.scope)?;
    let near = &records[index.saturating_sub(NEIGHBOURS)..records.len().min(index + NEIGHBOURS + 1)];
    let is_inside = |inner: Vec<Site>| inner.len() > sites.len() && inner.starts_with(&sites);
    Some(match near.iter().find(|other| nmethod.sites(other.scope).is_some_and(is_inside)) {
        Some(callee) => Attribution { scope: callee.scope, depth: sites.len() + 1, lines: sites.len() },
        None => Attribution::whole(record.scope),
    })
}

/// Whether a record has the scope that C2 gave to instructions all over the method that had none of their own.
fn is_stray(nmethod: &Nmethod, index: usize) -> bool {
    let (records, scope) = (&nmethod.records, nmethod.records[index].scope);
    let occurrences: Vec<_> = (0..records.len()).filter(|&index| records[index].scope == scope).collect();
    if occurrences.len() < FEWEST_STRAYS || !nmethod.is_optimised() {
        return false;
    }
    let Some((_, callers)) = nmethod.sites(scope).and_then(|mut sites| Some((sites.pop()?, sites))) else {
        return false;
    };
    let is_relative = |index: usize| {
        let sites =
            records.get(index).filter(|record| record.scope != scope).and_then(|record| nmethod.sites(record.scope));
        sites.is_some_and(|sites| {
            sites.len() >= callers.len() && sites.iter().zip(&callers).all(|(a, b)| a.method == b.method)
        })
    };
    let tried: Vec<_> = occurrences.iter().step_by(occurrences.len().div_ceil(MOST_STRAYS)).collect();
    let alone = tried.iter().filter(|&&&index| !is_relative(index.wrapping_sub(1)) && !is_relative(index + 1)).count();
    alone * 2 > tried.len()
}
