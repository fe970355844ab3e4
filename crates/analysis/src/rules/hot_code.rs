//! Java code that uses much of the CPU. Every program has some, so it is never an alarm.

use jlume_model::{Sample, StringId};

use super::facts::{Facts, weight};
use super::signs::Signs;
use super::stacks::Code;
use super::sums::{group, heaviest};
use crate::{Finding, FindingKind};

const LEAST_SHARE: f64 = 0.04;
/// Fewer samples, or less of one CPU, is not worth a mention.
const LEAST_SAMPLES: f64 = 8.0;
const LEAST_CORES: f64 = 0.003;

pub fn find(facts: &Facts) -> Vec<Finding> {
    let hot = users(facts, |code| matches!(code, Code::Java | Code::Vm)).into_iter();
    hot.map(|(culprit, method, samples)| {
        let cost = facts.cpu_cost(weight(samples.iter().copied()));
        let callee = heaviest(samples.iter().map(|it| (facts.of(it.stack).callee, it.weight as f64)));
        let place = match (culprit, callee.and_then(|it| it.0)) {
            (None, _) => facts.phrase(" in ", method, ""),
            (_, None) => ", mostly in its own code".to_owned(),
            (_, callee) => facts.phrase(", most of all by calling ", callee, ""),
        };
        let summary = format!("{} takes {}{place}.", facts.name(culprit), cost.text);
        let mut finding = facts.finding(FindingKind::HotCode, culprit, facts.cpu_event(), cost, summary);
        finding.evidence.frame = facts.text(culprit.or(method));
        finding
    })
    .collect()
}

/// A culprit or else the innermost Java method, with its samples.
pub type User<'a> = (Option<StringId>, Option<StringId>, Vec<&'a Sample>);

/// Those who use much of the CPU in some sorts of code.
pub fn users<'a>(facts: &Facts<'a>, is_wanted: impl Fn(Code) -> bool) -> Vec<User<'a>> {
    let samples = facts.cpu.samples.iter().copied().filter(|sample| {
        let reading = facts.of(sample.stack);
        is_wanted(reading.code) && reading.method.is_some() && !reading.inner.has(Signs::PARK)
    });
    let groups = group(samples, |sample| {
        let reading = facts.of(sample.stack);
        (reading.culprit, reading.method.filter(|_| reading.culprit.is_none()))
    });
    let is_much = |samples: &[&Sample]| {
        let weight = weight(samples.iter().copied());
        weight >= LEAST_SAMPLES.max(LEAST_SHARE * facts.cpu.weight)
            && facts.cores(weight).is_none_or(|cores| cores >= LEAST_CORES)
    };
    groups.into_iter().filter(|it| is_much(&it.1)).map(|((culprit, method), all)| (culprit, method, all)).collect()
}
