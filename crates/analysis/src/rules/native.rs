//! CPU time in the kernel or in native code, charged to the method that asked for it.

use super::facts::{Facts, weight};
use super::hot_code::users;
use super::stacks::Code;
use super::sums::commonest;
use crate::{Finding, FindingKind};

pub fn find(facts: &Facts) -> Vec<Finding> {
    // A system call passes through native code, so the two count together and the larger part gives the kind.
    let users = users(facts, |code| matches!(code, Code::Native | Code::Kernel)).into_iter();
    users
        .map(|(culprit, method, samples)| {
            let readings = || samples.iter().map(|it| (facts.of(it.stack), it.weight as f64));
            let (kind, place) = match commonest(readings().map(|(it, weight)| (Some(it.code), weight))) {
                Some(Code::Kernel) => (FindingKind::Kernel, "the kernel"),
                _ => (FindingKind::Native, "native code"),
            };
            let gate = commonest(readings().map(|(it, weight)| (it.method, weight))).filter(|it| Some(*it) != culprit);
            let cost = facts.cpu_cost(weight(samples.iter().copied()));
            let (name, gate) = (facts.name(culprit), facts.phrase(" through ", gate, ""));
            let summary = format!("{name} takes {} outside Java, mostly in {place}{gate}.", cost.text);
            let mut finding = facts.finding(kind, culprit, facts.cpu_event(), cost, summary);
            finding.evidence.frame = facts.text(culprit.or(method));
            finding
        })
        .collect()
}
