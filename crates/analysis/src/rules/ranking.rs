//! Merges the findings that have one cause, and puts the rest in order.

use hashbrown::HashMap;

use crate::FindingKind::*;
use crate::{Finding, FindingKind};

pub const MOST_OF_A_KIND: usize = 8;
/// What being an alarm adds to a finding's share.
const ALARM_BONUS: f64 = 0.5;

/// Each kind with the kinds that it explains when the culprit is the same, from root causes to symptoms.
const EXPLAINS: [(FindingKind, &[FindingKind]); 13] = [
    (Pinning, &[Blocking, Lock, PoolExhaustion]),
    (Leak, &[GcPressure]),
    (Stall, &[Lock, Blocking, GcPressure, PoolExhaustion]),
    (Lock, &[Blocking, PoolExhaustion, HotCode]),
    (PoolExhaustion, &[Blocking, PoolExhaustion]),
    (Exceptions, &[Allocation, HotCode, Native]),
    (JitPressure, &[HotCode, Native]),
    (Blocking, &[Blocking, Kernel]),
    (Allocation, &[GcPressure, HotCode]),
    (GcPressure, &[Allocation]),
    (Kernel, &[HotCode]),
    (Native, &[HotCode]),
    (HotCode, &[Allocation, Kernel, Native]),
];

pub fn rank(mut findings: Vec<Finding>) -> Vec<Finding> {
    order(&mut findings);
    let place = |finding: &Finding| EXPLAINS.iter().position(|it| it.0 == finding.kind);
    findings.sort_by_key(place);
    let mut merged: Vec<Finding> = Vec::new();
    for finding in findings {
        match merged.iter_mut().find(|cause| explains(cause, &finding)) {
            Some(cause) => absorb(cause, finding),
            None => merged.push(finding),
        }
    }
    order(&mut merged);
    merged
}

fn score(finding: &Finding) -> f64 {
    finding.cost.share + if finding.alarm { ALARM_BONUS } else { 0.0 }
}

/// The second of a kind counts half and the third a third, so that one kind cannot crowd the others out.
fn order(findings: &mut Vec<Finding>) {
    findings.sort_by(|a, b| score(b).total_cmp(&score(a)).then_with(|| a.summary.cmp(&b.summary)));
    let mut counts = HashMap::new();
    let mut scored = Vec::new();
    for finding in findings.drain(..) {
        let count = counts.entry(finding.kind).or_insert(0);
        *count += 1;
        scored.extend((*count <= MOST_OF_A_KIND).then(|| (score(&finding) / *count as f64, finding)));
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    findings.extend(scored.into_iter().map(|it| it.1));
}

/// An alarm is never hidden in what is none, and without alarms the costlier finding stays.
fn explains(cause: &Finding, effect: &Finding) -> bool {
    let is_related = EXPLAINS.iter().any(|(kind, effects)| *kind == cause.kind && effects.contains(&effect.kind));
    let is_weightier = cause.alarm || !effect.alarm && cause.cost.share >= effect.cost.share;
    is_related && is_weightier && cause.culprit.is_some() && cause.culprit == effect.culprit
}

fn absorb(cause: &mut Finding, effect: Finding) {
    cause.cost.share = cause.cost.share.max(effect.cost.share);
    if effect.kind != cause.kind && !cause.also.contains(&effect.kind) {
        let link = if cause.also.is_empty() { "; this also shows as" } else { " and" };
        cause.summary.pop();
        cause.summary += &format!("{link} {} ({}).", effect.kind.label(), effect.cost.text);
        cause.also.push(effect.kind);
    }
}
