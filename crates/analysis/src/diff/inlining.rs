//! Two runs of one program inline differently, which moves samples between a method and its callees at no cost.

use super::methods::{Index, Method};
use super::noise::{BETWEEN_RUNS, Pair, SUGGESTIVE};
use crate::{Owner, Ownership};

/// How many times as much as Java code the JVM's own work and the kernel's vary between runs.
const RUNTIME_FACTOR: f64 = 3.0;

/// Makes a change count for no more than one standard deviation.
fn discount(pair: &mut Pair) {
    pair.deviation = pair.deviation.max(pair.change().abs());
}

/// Whether what `callee` gained is what its caller's self weight lost, or the reverse.
fn is_move(caller: Pair, callee: Pair, whole: f64) -> bool {
    let (larger, smaller) =
        if caller.change().abs() > callee.change().abs() { (caller, callee) } else { (callee, caller) };
    // In a busy program a real change also takes from the others, in proportion to their weights.
    let taken = smaller.before / (whole - larger.before);
    (0.0..0.6).contains(&taken) && -smaller.change() / larger.change() > (1.0 + taken) / 2.0
}

/// The callees that take most of their change from `method`.
fn dependants(method: &Method, methods: &[Method], index: &Index) -> Vec<usize> {
    let callees = method.callees.iter().filter_map(|(name, part)| Some((index.number(*name)?, part)));
    callees.filter(|(callee, part)| *part / methods[*callee].total.change() > 0.6).map(|(callee, _)| callee).collect()
}

/// Discounts weight that only passed between a method's self weight and its callees.
pub fn discount_moves(methods: &mut [Method], index: &Index, whole: f64) {
    let mut moved = Vec::new();
    let mut pending = Vec::new();
    for (number, method) in methods.iter().enumerate() {
        let mut callees = dependants(method, methods, index);
        callees.retain(|&callee| methods[callee].total.change() * method.own.change() < 0.0);
        let sum = |weight: fn(Pair) -> f64| callees.iter().map(|&callee| weight(methods[callee].total)).sum();
        let together = Pair { before: sum(|pair| pair.before), after: sum(|pair| pair.after), deviation: 0.0 };
        if method.own.score() >= SUGGESTIVE && is_move(method.own, together, whole) {
            moved.push(number);
            pending.extend(callees);
        }
    }
    // What was inlined into those callees moved with them.
    let mut is_seen = vec![false; methods.len()];
    while let Some(number) = pending.pop() {
        if !std::mem::replace(&mut is_seen[number], true) {
            let method = &methods[number];
            let goes_along = |callee: &usize| methods[*callee].total.change() * method.total.change() > 0.0;
            pending.extend(dependants(method, methods, index).into_iter().filter(goes_along));
            discount(&mut methods[number].total);
            moved.push(number);
        }
    }
    moved.into_iter().for_each(|number| discount(&mut methods[number].own));
}

/// Library code is compiled into the application's methods, so it varies between runs with the weight of its caller
/// there, however small it is itself. So does a method's self weight with its total. Compiling and collecting vary
/// most of all.
pub fn allow_for_recompiling(methods: &mut [Method], index: &Index, ownership: &Ownership, whole: f64) {
    let allowance = |pair: Pair| {
        let weight = pair.before.min(pair.after);
        BETWEEN_RUNS * weight * (1.0 - weight / whole)
    };
    let runs_java = methods.iter().any(|method| ownership.of(method.name) != Owner::System);
    for number in 0..methods.len() {
        let method = &methods[number];
        let heaviest = method.callers.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()).then(a.0.cmp(b.0)));
        let host = heaviest.map(|(name, _)| *name).filter(|name| ownership.of(*name) == Owner::Application);
        let host = host.filter(|_| ownership.of(method.name) != Owner::Application).and_then(|name| index.number(name));
        let mut of_host = host.map_or(0.0, |host| allowance(methods[host].total));
        if runs_java && ownership.of(method.name) == Owner::System {
            of_host = of_host.max(RUNTIME_FACTOR * allowance(method.total));
        }
        let of_callees = (allowance(method.total) - allowance(method.own)).max(0.0);
        let method = &mut methods[number];
        method.total.deviation = method.total.deviation.hypot(of_host);
        method.own.deviation = method.own.deviation.hypot(of_host.max(of_callees));
    }
}
