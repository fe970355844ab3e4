//! Code that allocates much of the heap's garbage.

use jlume_model::Unit;

use super::facts::{Facts, weight};
use super::sums::{bytes, commonest, group, heaviest, percent};
use crate::{Cost, Finding, FindingKind};

const LEAST_SHARE: f64 = 0.1;
/// In bytes a second: what is worth a mention, what is an alarm, and what costs about one CPU.
const LEAST_RATE: f64 = (2 << 20) as f64;
const ALARM_RATE: f64 = (200 << 20) as f64;
const FULL_RATE: f64 = (1 << 30) as f64;

pub fn find(facts: &Facts) -> Vec<Finding> {
    let Some(table) = facts.profile.table("alloc") else { return Vec::new() };
    let all = weight(&table.samples).max(1.0);
    let seconds = facts.seconds().filter(|_| table.event.unit == Unit::Bytes);
    let groups = group(&table.samples, |it| facts.of(it.stack).culprit).into_iter();
    groups
        .filter_map(|(culprit, samples)| {
            let own = weight(samples.iter().copied());
            let (share, rate) = (own / all, seconds.map(|seconds| own / seconds));
            let least = if culprit.is_some() { LEAST_RATE } else { ALARM_RATE / 4.0 };
            if share < LEAST_SHARE || rate.is_some_and(|rate| rate < least) {
                return None;
            }
            let class = commonest(samples.iter().map(|it| (facts.subject(it), it.weight as f64)));
            let places = samples.iter().map(|it| (facts.of(it.stack), it.weight as f64));
            let place = heaviest(places.map(|(it, weight)| (culprit.map_or(it.method, |_| it.callee), weight)))?.0;
            let speed = rate.map_or_else(String::new, |rate| format!("{}/s, ", bytes(rate)));
            let text = format!("{speed}{} of all allocation", percent(share));
            let (what, place) = (facts.phrase(", most of all ", class, ""), facts.phrase(" through ", place, ""));
            let summary = format!("{} allocates {text}{what}{place}.", facts.name(culprit));
            let cost = Cost { share: rate.map_or(share / 2.0, |rate| (rate / FULL_RATE).max(share / 5.0)), text };
            let finding = facts.finding(FindingKind::Allocation, culprit, "alloc", cost, summary);
            Some(Finding { alarm: culprit.is_some() && rate.is_some_and(|rate| rate >= ALARM_RATE), ..finding })
        })
        .collect()
}
