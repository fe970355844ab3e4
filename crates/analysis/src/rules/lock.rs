//! A lock that threads keep waiting for.

use super::contention::Contention;
use super::facts::Facts;
use super::sums::percent;
use crate::{Finding, FindingKind};

const LEAST_SHARE: f64 = 0.02;
/// In threads that wait on average.
const LEAST_THREADS: f64 = 0.05;
const ALARM_THREADS: f64 = 0.25;

pub fn find(facts: &Facts, contentions: &[Contention]) -> Vec<Finding> {
    let steady = contentions.iter().filter(|it| it.stalls.is_empty() && it.matters());
    steady
        .filter_map(|it| {
            let (cost, threads) = facts.waiting(&it.waits);
            // A framework's own locks are brief, but stand out when their holder is waiting for a CPU.
            let alarm = it.culprit.is_some() && threads.is_some_and(|threads| threads >= ALARM_THREADS);
            if !alarm && (cost.share < LEAST_SHARE || threads.is_some_and(|threads| threads < LEAST_THREADS)) {
                return None;
            }
            let summary = format!("For {} of working time, {}.", percent(cost.share), it.describe(facts));
            Some(Finding { alarm, ..facts.finding(FindingKind::Lock, it.culprit, it.event(facts), cost, summary) })
        })
        .collect()
}
