//! Much time in the garbage collector, charged to whoever asks for collections or fills the heap.

use jlume_model::{SpanKind, StringId};

use super::facts::{Facts, weight};
use super::signs::Signs;
use super::sums::{Stretch, commonest, length, overlaps, percent, union};
use crate::{Cost, Finding, FindingKind};

/// Shares of the time in pauses.
const LEAST_PAUSED: f64 = 0.03;
const ALARM_PAUSED: f64 = 0.1;
/// The collector's share of the CPU from which it is named; it is an alarm if it also fills this much of one CPU.
const LEAST_CPU: f64 = 0.15;
const LEAST_CORES: f64 = 0.02;
const ALARM_CORES: f64 = 0.25;

/// Why the collector ran.
pub struct Cause<'a> {
    pub culprit: Option<StringId>,
    pub event: &'a str,
    /// The end of a sentence.
    pub words: String,
    /// The pauses that the program asked for, if they are the larger part.
    pub asked: Vec<Stretch>,
}

impl<'a> Cause<'a> {
    /// The cause of these pauses, which are in order.
    pub fn of(facts: &Facts<'a>, pauses: &[Stretch]) -> Self {
        let spans = facts.spans(SpanKind::GcPause).filter(|it| facts.name(it.0.description) == "System.gc()");
        let explicit = union(spans.map(|it| it.1), 0);
        let asked: Vec<_> = pauses.iter().filter(|pause| overlaps(&explicit, pause)).cloned().collect();
        if 2.0 * asked.iter().map(length).sum::<f64>() <= pauses.iter().map(length).sum() {
            let culprit = facts.blame(facts.samples("alloc"));
            let words = facts.phrase("; of the application's methods, ", culprit, " allocates most");
            return Self { culprit, event: "alloc", words, asked: Vec::new() };
        }
        let callers = facts.activities.all.iter().filter(|it| facts.of(it.stack).inner.has(Signs::ASK_GC));
        let (culprit, event) = match commonest(callers.map(|it| (facts.of(it.stack).culprit, it.weight))) {
            Some(culprit) => (Some(culprit), "wall"),
            None => (facts.blame(facts.samples("jdk.SystemGC")), "jdk.SystemGC"),
        };
        let caller = culprit.map_or("something", |_| facts.name(culprit));
        Self { culprit, event, words: format!(" because {caller} calls System.gc"), asked }
    }
}

pub fn find(facts: &Facts) -> Vec<Finding> {
    let pauses = union(facts.spans(SpanKind::GcPause).map(|it| it.1), 0);
    let paused = facts.seconds().map_or(0.0, |seconds| pauses.iter().map(length).sum::<f64>() / seconds);
    let busy = weight(facts.cpu_with(Signs::COLLECTOR));
    let (cpu, cores) = (facts.cpu_cost(busy), facts.cores(busy));
    let is_busy = |least: f64| cpu.share >= LEAST_CPU && cores.is_none_or(|cores| cores >= least);
    let parts = [
        (paused >= LEAST_PAUSED).then(|| format!("{} of the time in pauses", percent(paused))),
        is_busy(LEAST_CORES).then(|| cpu.text.clone()),
    ];
    let text = parts.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    if text.is_empty() {
        return Vec::new();
    }
    let cause = Cause::of(facts, &pauses);
    let summary = format!("The garbage collector takes {text}{}.", cause.words);
    let cost = Cost { share: paused.max(cpu.share), text };
    let finding = facts.finding(FindingKind::GcPressure, cause.culprit, cause.event, cost, summary);
    vec![Finding { alarm: paused >= ALARM_PAUSED || cores.is_some() && is_busy(ALARM_CORES), ..finding }]
}
