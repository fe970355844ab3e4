//! Memory that is allocated all through the recording and never given back.
//!
//! Garbage that has not been collected yet is recent, and what start-up built is old. Only a leak has survivors of
//! every age, while the heap that collections leave grows.

use hashbrown::HashSet;
use jlume_model::{Sample, StringId, Timestamp, Unit};

use super::facts::{Facts, weight};
use super::sums::{Stretch, bytes, commonest, group, length};
use crate::{Cost, Finding, FindingKind};

/// The recording is cut into this many ages. The youngest proves nothing.
const AGES: u64 = 6;
/// A leak has survivors of so many of the others.
const LEAK_AGES: usize = 3;
const LEAST_SAMPLES: usize = 4;
/// In bytes: the least growth that is an alarm, and the growth each second that is as bad as can be.
const ALARM_GROWTH: f64 = (1 << 20) as f64;
const FULL_RATE: f64 = (8 << 20) as f64;

pub fn find(facts: &Facts) -> Vec<Finding> {
    heap(facts).into_iter().chain(native(facts)).collect()
}

/// One culprit's samples that are old enough to count.
struct Survivors<'a> {
    culprit: Option<StringId>,
    samples: Vec<&'a Sample>,
    ages: usize,
}

/// The survivors among the samples taken during `window`.
fn survivors<'a>(facts: &Facts, samples: &'a [Sample], window: &Stretch) -> Vec<Survivors<'a>> {
    let step = (window.end.saturating_sub(window.start) / AGES).max(1);
    let age = |it: &Sample| Some(it.time?.nanos().checked_sub(window.start)? / step).filter(|age| *age < AGES - 1);
    let groups = group(samples.iter().filter(|it| age(it).is_some()), |it| facts.of(it.stack).culprit).into_iter();
    let ages = |samples: &[&Sample]| samples.iter().map(|it| age(it)).collect::<HashSet<_>>().len();
    groups.map(|(culprit, samples)| Survivors { culprit, ages: ages(&samples), samples }).collect()
}

fn heap(facts: &Facts) -> Vec<Finding> {
    let (Some(extent), floors) = (&facts.extent, facts.readings("heap.used.after-gc")) else { return Vec::new() };
    let window = extent.start..floors.last().map_or(extent.end, |last| last.0.nanos());
    // The lowest readings leave out garbage that was promoted and collected later.
    let third = floors.len().div_ceil(3);
    let lowest = |part: &[(_, f64)]| part.iter().copied().reduce(|a, b| if b.1 < a.1 { b } else { a });
    let ends: Option<((Timestamp, f64), _)> = lowest(&floors[..third]).zip(lowest(&floors[floors.len() - third..]));
    let growth = ends.filter(|(a, b)| b.0 > a.0).map(|(a, b)| (b.1 - a.1, b.0.since(a.0).as_secs_f64()));
    // Each sample stands for an equal stretch of allocation, so they count alike, by the collections that they survived.
    let survived =
        |it: &&Sample| (floors.len() - floors.partition_point(|floor| Some(floor.0) <= it.time)).max(1) as f64;
    let groups = survivors(facts, facts.samples("leak"), &window);
    let all: f64 = groups.iter().flat_map(|it| &it.samples).map(survived).sum();
    let found = groups.iter().filter(|it| it.ages >= LEAK_AGES - 1).filter_map(|it| {
        let share = it.samples.iter().map(survived).sum::<f64>() / all;
        let grows = growth.map(|(grown, _)| grown * share >= ALARM_GROWTH);
        let is_steady = it.ages >= LEAK_AGES && it.samples.len() >= LEAST_SAMPLES;
        // Frameworks fill their caches and pools as the load comes.
        if !grows.unwrap_or(is_steady) || it.culprit.is_none() && (!is_steady || share < 0.5) {
            return None;
        }
        let rate = growth.map(|(grown, seconds)| grown * share / seconds);
        let text =
            rate.map_or_else(|| format!("{} sampled objects", it.samples.len()), |it| format!("about {}/s", bytes(it)));
        let class = commonest(it.samples.iter().map(|it| (facts.subject(it), 1.0)));
        let trend = growth.map_or_else(String::new, |(grown, _)| {
            let most = it.samples.iter().map(survived).fold(0.0, f64::max);
            format!(" through up to {most} collections, while the heap that these leave grows by {}", bytes(grown))
        });
        let (name, class) = (facts.name(it.culprit), facts.phrase(", most of all ", class, ","));
        let summary = format!("{name} keeps allocating objects{class} that stay alive{trend}.");
        let cost = Cost { share: rate.map_or(0.0, |rate| rate / FULL_RATE).max(share / 5.0), text };
        let finding = facts.finding(FindingKind::Leak, it.culprit, "leak", cost, summary);
        Some(Finding { alarm: is_steady && grows == Some(true) && it.culprit.is_some(), ..finding })
    });
    found.collect()
}

fn native(facts: &Facts) -> Vec<Finding> {
    const EVENT: &str = "malloc-leak";
    let table = facts.profile.table(EVENT).filter(|table| table.event.unit == Unit::Bytes);
    let (Some(table), Some(extent)) = (table, &facts.extent) else { return Vec::new() };
    let symbols = &facts.profile.symbols;
    let is_doubted = symbols.fold_stacks(|parent, frame| {
        parent.unwrap_or_else(|| symbols.incomplete_reason(frame) == Some(jlume_model::names::FREE_LOST))
    });
    let certain = table.samples.iter().filter(|it| it.stack.is_none_or(|stack| !is_doubted[stack.index()]));
    let certain: Vec<_> = certain.copied().collect();
    let found = survivors(facts, &certain, extent).into_iter().filter_map(|it| {
        let kept = weight(it.samples.iter().copied());
        if it.ages <= LEAK_AGES || kept < ALARM_GROWTH / 4.0 {
            return None;
        }
        let rate = kept / length(extent) * AGES as f64 / (AGES - 1) as f64;
        let call = commonest(it.samples.iter().map(|it| (facts.of(it.stack).method, it.weight as f64)));
        let cost = Cost { share: rate / FULL_RATE, text: format!("{}/s of native memory", bytes(rate)) };
        let (name, call) =
            (facts.name(it.culprit), facts.phrase(" through ", call.filter(|call| Some(*call) != it.culprit), ""));
        let summary = format!("{name} keeps allocating {}{call} that is not freed.", cost.text);
        let finding = facts.finding(FindingKind::Leak, it.culprit, EVENT, cost, summary);
        // The JVM's own memory grows while it warms up.
        Some(Finding { alarm: it.culprit.is_some() && kept >= ALARM_GROWTH, ..finding })
    });
    found.collect()
}
