//! Tests each method, and picks the ones that say what changed without repeating each other.

use hashbrown::HashMap;
use jlume_model::Profile;

use super::methods::{Index, Method, measure, trace};
use super::noise::{Pair, SUGGESTIVE, critical_score};
use super::run::Run;
use super::{Basis, Change, Measure, inlining};
use crate::{Owner, Ownership};

/// A smaller part of the whole is never significant: compilers move that much about between any two runs.
const SMALLEST_CHANGE: f64 = 0.01;

struct Judge<'a> {
    index: &'a Index<'a>,
    methods: &'a [Method],
    ownership: &'a Ownership,
    critical_score: f64,
    /// The first run's total, scaled.
    whole: f64,
}

impl Judge<'_> {
    fn noise(&self, pair: Pair) -> f64 {
        (self.critical_score * pair.deviation).max(SMALLEST_CHANGE * self.whole)
    }

    /// 2 for a significant change, 1 for a suggestive one, or 0.
    fn strength(&self, pair: Pair) -> u8 {
        if pair.change().abs() > self.noise(pair) { 2 } else { u8::from(pair.score() >= SUGGESTIVE) }
    }

    /// Whether most of a method's change in total is the change of callees that tell it as well. One that is widely
    /// used, or library code below the application's, says less about where to look than the method does.
    fn is_explained(&self, method: &Method) -> bool {
        let is_own = |method: &Method| self.ownership.of(method.name) == Owner::Application;
        let is_thin = method.total.before.min(method.total.after) < 0.5 * self.whole;
        let tells = |callee: &Method| {
            self.strength(callee.total) >= self.strength(method.total)
                && callee.total.change() * method.total.change() > 0.0
                && callee.total.deviation <= 1.2 * method.total.deviation
                && (is_own(callee) || !is_own(method) || !is_thin)
        };
        let callees = method.callees.iter().filter_map(|(name, part)| Some((self.index.number(*name)?, part)));
        let told: f64 = callees.filter(|(callee, _)| tells(&self.methods[*callee])).map(|(_, part)| part).sum();
        told / method.total.change() > 0.5
    }

    /// The weight that best shows how a method changed. `total` is whether its total may be chosen.
    fn change(&self, method: &Method, total: bool) -> Change {
        let merit = |pair: Pair, factor: f64| (self.strength(pair), pair.change().abs() * factor);
        let is_total = total && self.strength(method.total) > 0 && merit(method.total, 1.0) > merit(method.own, 1.25);
        let (measure, pair) = if is_total { (Measure::Total, method.total) } else { (Measure::Own, method.own) };
        let symbols = self.index.symbols;
        let parts = method.callers.iter().map(|(name, part)| (part / method.total.change(), &symbols[*name]));
        let caller = parts.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)));
        let caller = caller.filter(|(part, _)| *part > 0.6 && method.total.change() / pair.change() > 0.5);
        let percent = |weight: f64| (weight / self.whole * 1e5).round() / 1e3;
        Change {
            method: symbols[method.name].to_owned(),
            measure,
            before: percent(pair.before),
            after: percent(pair.after),
            change: percent(pair.change()),
            noise: percent(self.noise(pair)),
            significant: self.strength(pair) == 2,
            caller: caller.map(|(_, name)| name.to_owned()),
        }
    }
}

/// Significant changes by how far they exceed the noise, each followed by those that are part of it; then the others by
/// how near they come to it.
fn rank(changes: Vec<Change>) -> Vec<Change> {
    let merit =
        |row: &Change| if row.significant { row.change.abs() - row.noise } else { row.change.abs() / row.noise };
    let significant: HashMap<_, _> =
        changes.iter().filter(|row| row.significant).map(|row| (&row.method, row)).collect();
    let key = |row: &Change| {
        let is_part_of = |caller: &&Change| {
            row.significant && caller.measure == Measure::Total && (0.0..1.5).contains(&(row.change / caller.change))
        };
        let lead = row.caller.as_ref().and_then(|name| significant.get(name).copied()).filter(is_part_of);
        let first = lead.unwrap_or(row);
        [f64::from(row.significant), merit(first), first.change, f64::from(lead.is_none()), merit(row)]
    };
    let mut keyed: Vec<_> = changes.iter().map(|row| (key(row), row)).collect();
    keyed.sort_by(|a, b| {
        let by_key = b.0.iter().zip(&a.0).map(|(b, a)| b.total_cmp(a)).find(|order| order.is_ne());
        by_key.unwrap_or_else(|| a.1.method.cmp(&b.1.method))
    });
    keyed.into_iter().map(|(_, row)| row.clone()).collect()
}

/// The ranked changes, and every significant one.
pub fn find(
    profile: &Profile,
    ownership: &Ownership,
    runs: &[Run; 2],
    basis: Basis,
    scale: f64,
) -> (Vec<Change>, Vec<Change>) {
    let index = Index::new(profile, runs);
    let mut methods = measure(&index, runs, basis, scale);
    trace(&mut methods, &index, ownership, runs, scale);
    let whole = runs[0].total.weight * scale;
    inlining::discount_moves(&mut methods, &index, whole);
    inlining::allow_for_recompiling(&mut methods, &index, ownership, whole);
    let pairs = methods.iter().flat_map(|method| [method.own, method.total]);
    let tests = pairs.filter(|pair| pair.before.max(pair.after) >= SMALLEST_CHANGE * whole).count();
    let judge = Judge { index: &index, methods: &methods, ownership, critical_score: critical_score(tests), whole };

    let changes = methods.iter().map(|method| judge.change(method, !judge.is_explained(method)));
    let mut changed: Vec<_> = methods.iter().map(|method| judge.change(method, true)).collect();
    changed.retain(|row| row.significant);
    changed.sort_by(|a, b| b.change.total_cmp(&a.change).then_with(|| a.method.cmp(&b.method)));
    (rank(changes.filter(|row| row.change.abs() >= 0.05).collect()), changed)
}
