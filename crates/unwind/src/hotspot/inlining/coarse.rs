//! Attribution without DebugNonSafepoints, where only calls, polls and traps have records.
//!
//! The nearest of those along the control flow are witnesses, and an inlined frame is named if enough of them have it.

use super::Attribution;
use super::flow::{Flow, Witness};
use crate::hotspot::nmethod::{Nmethod, Site};

/// The log-odds of being right from which a frame is named.
const SURE: f32 = 0.25;
/// The distance that stands in where no witness is found.
const FAR: u32 = 500;

/// A witness with its frames, outermost first.
struct Testimony {
    witness: Witness,
    sites: Vec<Site>,
}

impl Testimony {
    /// Whether it has the methods of `sites` as its outermost frames.
    fn supports(&self, sites: &[Site]) -> bool {
        self.sites.len() >= sites.len()
            && self.sites.iter().zip(sites).all(|(ours, theirs)| ours.method == theirs.method)
    }
}

pub(super) fn attribute(nmethod: &Nmethod, flow: &Flow, offset: u32) -> Option<Attribution> {
    let hear = |witnesses: Vec<Witness>| -> Option<Vec<Testimony>> {
        witnesses.into_iter().map(|witness| Some(Testimony { witness, sites: nmethod.sites(witness.scope)? })).collect()
    };
    let (before, after) = (hear(flow.before(offset))?, hear(flow.after(offset))?);
    let all = || before.iter().chain(&after);
    let Some(mut best) = all().find(|testimony| !testimony.sites.is_empty()) else { return Some(Attribution::METHOD) };
    let mut depth = 1;
    loop {
        let deeper =
            all().filter(|testimony| testimony.sites.len() > depth && testimony.supports(&best.sites[..depth]));
        let rated = deeper.map(|testimony| (log_odds(&testimony.sites[..=depth], &before, &after), testimony));
        let Some((_, next)) = rated.filter(|rated| rated.0 >= SURE).max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        (best, depth) = (next, depth + 1);
    }
    // A line is known where the nearest witnesses on both sides have it. One alone only tells its callers' lines.
    let running = &best.sites[..depth];
    let nearest = [&before, &after].map(|side| side.iter().find(|testimony| testimony.supports(running)));
    let (best, lines) = match nearest {
        [Some(a), Some(b)] => (a, a.sites.iter().zip(&b.sites).take_while(|(a, b)| a == b).count()),
        [a, b] => (a.or(b).unwrap_or(best), depth - 1),
    };
    Some(Attribution { scope: best.witness.scope, depth, lines })
}

/// The log-odds that the methods of `sites` are running. The weights are a logistic regression on samples of javac, H2
/// and Spring Boot under JDK 17 and 25, with the records of DebugNonSafepoints as the truth.
fn log_odds(sites: &[Site], before: &[Testimony], after: &[Testimony]) -> f32 {
    let share = |side: &[Testimony]| {
        let weight = |testimony: &Testimony| testimony.witness.likelihood / (testimony.witness.distance as f32 + 8.0);
        let supporting: f32 = side.iter().filter(|testimony| testimony.supports(sites)).map(weight).sum();
        supporting / side.iter().map(weight).sum::<f32>().max(f32::MIN_POSITIVE)
    };
    let remoteness = |supports: bool| {
        let nearest = after.iter().find(|testimony| testimony.supports(sites) == supports);
        (4.0 + nearest.map_or(FAR, |testimony| testimony.witness.distance.min(FAR)) as f32).ln()
    };
    2.29 * share(before) + 0.53 * share(after) - 0.46 * remoteness(true) + 0.17 * remoteness(false)
        - 0.26 * (sites.len() as f32).ln()
}
