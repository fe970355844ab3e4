//! The rules that turn a profile into findings.

use hashbrown::HashMap;
use jlume_model::{Profile, Weight};

use crate::{Cost, Evidence, Finding, FindingKind, Ownership};

/// The share of the CPU from which a method is worth naming.
const HOT_SHARE: f64 = 0.1;

/// What `profile` shows, most important first.
pub fn findings(profile: &Profile, ownership: &Ownership) -> Vec<Finding> {
    let Some(table) = profile.table("cpu") else { return Vec::new() };
    let culprits = ownership.culprits(&profile.symbols);
    let mut weights = HashMap::new();
    for sample in &table.samples {
        if let Some(culprit) = sample.stack.and_then(|stack| culprits[stack.index()]) {
            *weights.entry(culprit).or_insert(0.0) += sample.weight as f64;
        }
    }
    let total = table.total(Weight::Event) as f64;
    let shares = weights.into_iter().map(|(name, weight)| (&profile.symbols[name], weight / total));
    let mut hot: Vec<_> = shares.filter(|(_, share)| *share >= HOT_SHARE).collect();
    hot.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
    hot.into_iter().map(|(name, share)| hot_code(name, share)).collect()
}

fn hot_code(name: &str, share: f64) -> Finding {
    let text = format!("{:.0}% of CPU", share * 100.0);
    Finding {
        kind: FindingKind::HotCode,
        summary: format!("{name} and the library code that it calls take {text}."),
        culprit: Some(name.to_owned()),
        cost: Cost { share, text },
        alarm: false,
        evidence: Evidence { event: Some("cpu".to_owned()), frame: Some(name.to_owned()), ..Evidence::default() },
    }
}
