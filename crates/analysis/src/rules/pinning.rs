//! Virtual threads that block without leaving their carriers.

use jlume_model::StackId;

use super::facts::Facts;
use super::signs::Signs;
use super::sums::{commonest, group};
use crate::{Cost, Finding, FindingKind};

const EVENT: &str = "jdk.VirtualThreadPinned";
/// In carriers that are blocked on average. There is only one for each CPU.
const LEAST_CARRIERS: f64 = 0.01;
const ALARM_CARRIERS: f64 = 0.05;

pub fn find(facts: &Facts) -> Vec<Finding> {
    let Some(seconds) = facts.seconds() else { return Vec::new() };
    let mut pins: Vec<(Option<StackId>, f64)> =
        facts.samples(EVENT).iter().map(|it| (it.stack, it.weight as f64 / 1e9)).collect();
    let event = if pins.is_empty() { "wall" } else { EVENT };
    if pins.is_empty() && facts.activities.is_timed {
        let pinned = facts.activities.all.iter().filter(|it| facts.of(it.stack).inner.has(Signs::PINNED));
        pins.extend(pinned.map(|it| (it.stack, it.weight)));
    }
    let groups = group(pins, |it| facts.of(it.0).culprit).into_iter();
    groups
        .filter_map(|(culprit, pins)| {
            let carriers =
                Some(pins.iter().map(|it| it.1).sum::<f64>() / seconds).filter(|it| *it >= LEAST_CARRIERS)?;
            let call = commonest(pins.iter().map(|it| (facts.of(it.0).callee, it.1)));
            let cost = Cost { share: carriers / 2.0, text: format!("{carriers:.2} carrier threads on average") };
            let summary = format!(
                "{} blocks{} while its virtual thread is pinned, as inside synchronized, which holds up {}.",
                facts.name(culprit),
                facts.phrase(" in ", call, ""),
                cost.text,
            );
            let finding = facts.finding(FindingKind::Pinning, culprit, event, cost, summary);
            Some(Finding { alarm: carriers >= ALARM_CARRIERS, ..finding })
        })
        .collect()
}
