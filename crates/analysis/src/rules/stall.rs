//! Stretches without progress, with their period and cause.

use jlume_model::{SpanKind, StringId};

use super::contention::Contention;
use super::facts::Facts;
use super::gc;
use super::ranking::MOST_OF_A_KIND;
use super::signs::Signs;
use super::sums::{Stretch, commonest, group, heaviest, length, median, overlaps, percent, ranges, time, union};
use crate::{Cost, Finding, FindingKind};

/// In seconds: the shortest pause of the JVM that is a stall, and the shortest that is an alarm when it recurs.
const PAUSE: f64 = 0.05;
const RECURRING: f64 = 0.2;
/// A stall that is an alarm even once.
const LONG: f64 = 0.5;
/// Pauses that follow each other within this many nanoseconds are one.
const PAUSE_GAP: u64 = 2_000_000;
/// Stalls have a period if most intervals are this near to the usual one.
const JITTER: f64 = 0.25;
const THROTTLED_SHARE: f64 = 0.05;

pub fn find(facts: &Facts, contentions: &[Contention]) -> Vec<Finding> {
    let by_locks = contentions.iter().filter(|it| it.matters()).filter_map(|it| {
        let mut finding = stall(facts, &it.stalls, it.culprit, it.event(facts), || it.describe(facts))?;
        finding.cost.share = finding.cost.share.max(facts.waiting(&it.waits).0.share);
        // On a busy machine any holder may lose its CPU for a while, but it does not do so by the clock.
        let is_regular = it.stalls.len() > 2 && period(&it.stalls).is_some();
        finding.alarm &= is_regular || it.holder_waits() || it.is_held() && it.stalls.len() > 1;
        (finding.alarm || it.culprit.is_some()).then_some(finding)
    });
    let pauses = union(facts.spans(SpanKind::GcPause).map(|it| it.1), PAUSE_GAP);
    by_locks.chain(by_collector(facts, &pauses)).chain(by_safepoints(facts, &pauses)).chain(by_quota(facts)).collect()
}

fn by_collector(facts: &Facts, pauses: &[Stretch]) -> Option<Finding> {
    let long: Vec<_> = pauses.iter().filter(|pause| length(pause) >= PAUSE).cloned().collect();
    let cause = gc::Cause::of(facts, &long);
    // Collectors aim to stay below the longer limit, but a pause that was asked for is needless at any length.
    let longest: Vec<_> = long.iter().filter(|pause| length(pause) >= RECURRING).cloned().collect();
    let stalls = if cause.asked.is_empty() { &longest } else { &cause.asked };
    let why = || format!("the garbage collector stops every thread{}", cause.words);
    let mut finding = stall(facts, stalls, cause.culprit, cause.event, why)?;
    finding.alarm |= cause.asked.len() > 1;
    finding.alarm.then_some(finding)
}

fn by_safepoints(facts: &Facts, pauses: &[Stretch]) -> Vec<Finding> {
    let long = facts.spans(SpanKind::Safepoint).filter(|(span, when)| {
        let middle = when.start.midpoint(when.end);
        // Flight Recorder's operations are the price of looking.
        length(when) >= PAUSE && !overlaps(pauses, &(middle..middle)) && !facts.name(Some(span.name)).starts_with("JFR")
    });
    let operations = group(long, |(span, _)| span.name).into_iter().filter_map(|(operation, spans)| {
        let stalls = union(spans.into_iter().map(|it| it.1), PAUSE_GAP);
        let during = facts.activities.all.iter().filter(|it| overlaps(&stalls, &it.when));
        let asking = during.filter(|it| facts.of(it.stack).inner.has(Signs::ASK_SAFEPOINT));
        let (culprit, event, role) = match commonest(asking.map(|it| (facts.of(it.stack).culprit, it.weight))) {
            Some(culprit) => (Some(culprit), "wall", " at the request of "),
            None => (running(facts, &stalls), facts.cpu_event(), " while it waits for "),
        };
        let why = || {
            let (operation, culprit) = (facts.name(Some(operation)), facts.phrase(role, culprit, ""));
            format!("the JVM stops every thread at a safepoint ({operation}){culprit}")
        };
        let mut finding = stall(facts, &stalls, culprit, event, why)?;
        finding.alarm |= event == "wall" && stalls.len() > 1;
        finding.alarm.then_some(finding)
    });
    operations.take(MOST_OF_A_KIND).collect()
}

fn by_quota(facts: &Facts) -> Option<Finding> {
    let stops = union(facts.spans(SpanKind::Throttling).map(|it| it.1), 0);
    let share = stops.iter().map(length).sum::<f64>() / facts.seconds()?;
    if share < THROTTLED_SHARE {
        return None;
    }
    let culprit = facts.blame(facts.cpu.samples.iter().copied());
    let text = format!("{} of the time", percent(share));
    let user = facts.phrase("; of the application's methods, ", culprit, " uses most of it");
    let summary = format!("The process is throttled {text} because it has used up its CPU quota{user}.");
    let mut finding = facts.finding(FindingKind::Stall, culprit, facts.cpu_event(), Cost { share, text }, summary);
    (finding.alarm, finding.evidence.ranges) = (true, ranges(&stops));
    Some(finding)
}

/// The method that was on a CPU for at least a quarter of the stalls, when all others had stopped.
fn running(facts: &Facts, stalls: &[Stretch]) -> Option<StringId> {
    let samples = facts.cpu.samples.iter().copied();
    let during = samples.filter(|it| it.time.is_some_and(|time| overlaps(stalls, &(time.nanos()..time.nanos()))));
    let (culprit, weight) = heaviest(during.map(|it| (facts.of(it.stack).culprit, it.weight as f64)))?;
    let busy = facts.cores(weight)? * facts.seconds()?;
    culprit.filter(|_| busy >= stalls.iter().map(length).sum::<f64>() / 4.0)
}

fn stall(
    facts: &Facts,
    stalls: &[Stretch],
    culprit: Option<StringId>,
    event: &str,
    why: impl FnOnce() -> String,
) -> Option<Finding> {
    let usual = median(stalls.iter().map(length).collect())?;
    let share = stalls.iter().map(length).sum::<f64>() / facts.seconds()?;
    let often = match (stalls.len(), period(stalls)) {
        (1, _) => "once".to_owned(),
        (2, _) => format!("twice, {} apart", time(length(&(stalls[0].start..stalls[1].start)))),
        (_, Some(period)) => format!("every {}", time(period)),
        (count, None) => format!("{count} times"),
    };
    let summary = format!("Work stalls for {} {often}: {}.", time(usual), why());
    let cost = Cost { share, text: format!("{} {often}, {} of the time", time(usual), percent(share)) };
    let mut finding = facts.finding(FindingKind::Stall, culprit, event, cost, summary);
    finding.alarm = stalls.iter().any(|it| length(it) >= LONG) || stalls.len() > 1 && usual >= RECURRING;
    finding.evidence.ranges = ranges(stalls);
    Some(finding)
}

fn period(stalls: &[Stretch]) -> Option<f64> {
    let intervals: Vec<_> = stalls.windows(2).map(|pair| length(&(pair[0].start..pair[1].start))).collect();
    let usual = median(intervals.clone())?;
    let regular = intervals.iter().filter(|interval| (*interval - usual).abs() <= JITTER * usual).count();
    (3 * regular >= 2 * intervals.len()).then_some(usual)
}
