//! Who took native memory. The innermost frame is always the allocator, so it is listed by the Java method that asked,
//! or without one by the allocator's caller.

use std::collections::HashMap;
use std::fmt::Write;

use jlume_analysis::Ownership;
use jlume_model::names::{NO_STACK, printable};
use jlume_model::{Profile, SampleTable, Weight};

use super::{amount, percent};

pub(super) fn table(profile: &Profile, table: &SampleTable, rows: usize) -> String {
    let symbols = &profile.symbols;
    let sites = Ownership::infer(profile, &[]).sites(symbols);
    let mut weights = HashMap::<_, u64>::new();
    for sample in &table.samples {
        let site = sample.stack.and_then(|stack| sites[stack.index()]).map(|name| &symbols[name]);
        let mut names = symbols.frames_of(sample.stack).map(|frame| symbols.name(frame));
        let site = site.or_else(|| names.find(|name| !name.contains("alloc") && !name.contains("Alloc")));
        let sum = weights.entry(site.unwrap_or(NO_STACK)).or_default();
        *sum = sum.saturating_add(sample.weight);
    }
    let mut weights: Vec<_> = weights.into_iter().collect();
    weights.sort_by_key(|&(site, weight)| (std::cmp::Reverse(weight), site));
    let total = table.total(Weight::Event);
    let mut text = if weights.is_empty() { String::new() } else { " Share       Bytes  Method\n".to_owned() };
    for (site, weight) in weights.into_iter().take(rows) {
        let (share, bytes) = (percent(weight, total), amount(weight, table.event.unit));
        let _ = writeln!(text, "{share:>6}  {bytes:>10}  {}", printable(site));
    }
    text + "\n"
}
