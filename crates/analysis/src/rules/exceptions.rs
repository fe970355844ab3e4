//! Exceptions thrown at a high rate.

use super::facts::{Facts, weight};
use super::signs::Signs;
use super::sums::{commonest, group};
use crate::{Cost, Finding, FindingKind, grouped};

/// In exceptions a second: an alarm, and what costs about one CPU with a server's deep stacks.
const STORM_RATE: f64 = 100.0;
const FULL_RATE: f64 = 20_000.0;
/// Without a rate, the share of the CPU from which they are named.
const LEAST_CPU: f64 = 0.03;
const LEAST_SHARE: f64 = 0.1;

pub fn find(facts: &Facts) -> Vec<Finding> {
    let thrown = facts.samples("exceptions");
    // The table may be only a sample, but the counter counts all.
    let counted = facts.seconds().filter(|_| !thrown.is_empty()).map(|seconds| weight(thrown) / seconds);
    let rate = facts.rate("exceptions.created").into_iter().chain(counted).reduce(f64::max);
    let on_cpu: Vec<_> = facts.cpu_with(Signs::THROW).collect();
    let cpu = weight(on_cpu.iter().copied());
    // Errors alone are in the table if exceptions were not recorded.
    let is_telling = !thrown.is_empty() && (on_cpu.is_empty() || weight(thrown) >= cpu.min(10.0));
    let (event, samples) =
        if is_telling { ("exceptions", thrown.iter().collect()) } else { (facts.cpu_event(), on_cpu) };
    let all = weight(samples.iter().copied()).max(1.0);
    let mut groups = group(samples, |it| facts.of(it.stack).culprit);
    if groups.is_empty() {
        groups.push((None, Vec::new()));
    }
    let found = groups.into_iter().filter_map(|(culprit, samples)| {
        let share = if samples.is_empty() { 1.0 } else { weight(samples.iter().copied()) / all };
        let (cpu, rate) = (facts.cpu_cost(cpu * share), rate.map(|rate| rate * share));
        // Some servers throw one or two for each connection that closes.
        let storm = if culprit.is_some() { STORM_RATE } else { 20.0 * STORM_RATE };
        let alarm = rate.is_some_and(|rate| rate >= storm);
        if share < LEAST_SHARE || !alarm && cpu.share < LEAST_CPU {
            return None;
        }
        let cost = match rate.filter(|_| alarm) {
            Some(rate) => {
                Cost { share: cpu.share.max(rate / FULL_RATE), text: format!("{} a second", grouped(rate as u64)) }
            }
            None => cpu,
        };
        let class = commonest(samples.iter().map(|it| (facts.subject(it), it.weight as f64)));
        let who = if samples.is_empty() { "The program" } else { facts.name(culprit) };
        let summary = format!("{who} throws exceptions, {}{}.", cost.text, facts.phrase(", most of all ", class, ""));
        Some(Finding { alarm, ..facts.finding(FindingKind::Exceptions, culprit, event, cost, summary) })
    });
    found.collect()
}
