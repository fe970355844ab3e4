//! Calls that keep a thread waiting in the middle of its work.

use hashbrown::HashMap;
use jlume_model::{Sample, StringId};

use super::activity::{Activity, Doing, IO_EVENTS, total};
use super::facts::{Facts, weight};
use super::signs::Signs;
use super::sums::{commonest, group, time};
use crate::{Finding, FindingKind};

const LEAST_SHARE: f64 = 0.02;
/// In threads that wait on average.
const LEAST_THREADS: f64 = 0.05;
const ALARM_THREADS: f64 = 0.15;
/// Many quick calls to a database are how a healthy service spends its time.
const SLOW_SECONDS: f64 = 0.02;
/// A background thread's sleep with fewer application frames than this only paces its loop.
const WORK_DEPTH: u8 = 3;

pub fn find(facts: &Facts) -> Vec<Finding> {
    let waits = facts.activities.all.iter().filter(|it| is_blocking(facts, it));
    let events = IO_EVENTS.iter().flat_map(|table| facts.samples(table));
    let events: HashMap<_, _> = group(events, |it| facts.of(it.stack).culprit).into_iter().collect();
    let groups = group(waits, |it| (facts.of(it.stack).culprit, it.serves)).into_iter();
    groups
        .filter_map(|((culprit, serves), waits)| {
            let (mut cost, threads) = facts.waiting(&waits);
            // One endless read is a thread that waits for its input.
            let recurs = serves || waits.len() > 2 && facts.activities.is_timed;
            let is_much = threads.is_some_and(|threads| threads >= ALARM_THREADS);
            if !recurs || !is_much && cost.share < LEAST_SHARE || threads.is_some_and(|it| it < LEAST_THREADS) {
                return None;
            }
            // The words are of what it mostly does, and its I/O events say nothing of its sleeps.
            let doing = commonest(waits.iter().map(|it| (Some(it.doing), it.weight)));
            let alike: Vec<_> = waits.iter().copied().filter(|it| Some(it.doing) == doing).collect();
            let events = events.get(&culprit).filter(|_| doing == Some(Doing::Io));
            let (each, peer) = calls(facts, &alike, events.map_or(&[], Vec::as_slice));
            let summary = format!(
                "{} {}{}{}, which is {}.",
                facts.name(culprit),
                facts.describe(&waits),
                facts.phrase(" on ", peer, ""),
                each.map_or_else(String::new, |each| format!(" for about {} at a time", time(each))),
                cost.text,
            );
            cost.share /= if serves { 1.0 } else { 4.0 };
            let finding = facts.finding(FindingKind::Blocking, culprit, facts.wait_event(waits[0]), cost, summary);
            Some(Finding { alarm: serves && is_much && each.is_some_and(|each| each >= SLOW_SECONDS), ..finding })
        })
        .collect()
}

fn is_blocking(facts: &Facts, wait: &Activity) -> bool {
    let reading = facts.of(wait.stack);
    match wait.doing {
        Doing::Io => true,
        Doing::Sleep => wait.serves || reading.depth >= WORK_DEPTH && !reading.all.has(Signs::TIMER),
        Doing::Result => wait.serves,
        Doing::Queue => wait.serves && !reading.inner.has(Signs::QUEUE),
        _ => false,
    }
}

/// How long one call takes, and the file or host that it is for.
fn calls(facts: &Facts, waits: &[&Activity], events: &[&Sample]) -> (Option<f64>, Option<StringId>) {
    let timed = weight(events.iter().copied()) / 1e9;
    if timed >= total(waits) / 3.0 {
        let count: f64 = events.iter().map(|it| f64::from(it.count)).sum();
        return (Some(timed / count), commonest(events.iter().map(|it| (facts.subject(it), it.weight as f64))));
    }
    // Samples cannot tell one long call from many in a row, so where slow calls were timed, their absence decides.
    let is_socket = waits.iter().all(|it| facts.of(it.stack).inner.has(Signs::SOCKET));
    // Flight Recorder was on if it has left either table.
    let were_timed = is_socket && ["socket-io", "leak"].iter().any(|table| facts.profile.table(table).is_some());
    let is_known = !were_timed && waits.iter().all(|it| !it.when.is_empty());
    (is_known.then(|| total(waits) / waits.len() as f64), None)
}
