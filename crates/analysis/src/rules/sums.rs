//! Grouping, adding up and wording, for all rules.

use std::hash::Hash;
use std::ops::Range;

use hashbrown::HashMap;
use jlume_model::{Span, Timestamp, Unit};

use crate::{TimeRange, amount};

/// Nanoseconds since the epoch.
pub type Stretch = Range<u64>;

/// The most ranges that one finding lists.
const MOST_RANGES: usize = 200;

/// The items of each key, in the keys' order.
pub fn group<K: Hash + Ord + Copy, T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups: HashMap<K, Vec<T>> = HashMap::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_unstable_by_key(|group| group.0);
    groups
}

/// The key whose weights add up to most, with that sum.
pub fn heaviest<K: Hash + Ord + Copy>(weights: impl IntoIterator<Item = (K, f64)>) -> Option<(K, f64)> {
    let mut sums = HashMap::new();
    weights.into_iter().for_each(|(key, weight)| *sums.entry(key).or_insert(0.0) += weight);
    sums.into_iter().max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)))
}

/// The same among the keys that are known, less the sum.
pub fn commonest<K: Hash + Ord + Copy>(weights: impl IntoIterator<Item = (Option<K>, f64)>) -> Option<K> {
    heaviest(weights.into_iter().filter_map(|(key, weight)| Some((key?, weight)))).map(|(key, _)| key)
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The time that any of the stretches covers, in order. Gaps of up to `gap` are closed.
pub fn union(stretches: impl IntoIterator<Item = Stretch>, gap: u64) -> Vec<Stretch> {
    let mut stretches: Vec<_> = stretches.into_iter().collect();
    stretches.sort_unstable_by_key(|stretch| stretch.start);
    stretches.dedup_by(|next, last| {
        let joins = next.start <= last.end.saturating_add(gap);
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
    stretches
}

/// Whether a [`union`] has any time in common with `stretch`.
pub fn overlaps(union: &[Stretch], stretch: &Stretch) -> bool {
    union.get(union.partition_point(|it| it.end <= stretch.start)).is_some_and(|it| it.start <= stretch.end)
}

/// The seconds that a [`union`] has in common with `stretch`.
pub fn common(union: &[Stretch], stretch: &Stretch) -> f64 {
    let later = &union[union.partition_point(|it| it.end <= stretch.start)..];
    let inside = later.iter().take_while(|it| it.start < stretch.end);
    inside.map(|it| length(&(it.start.max(stretch.start)..it.end.min(stretch.end)))).sum()
}

pub fn stretch(span: &Span) -> Stretch {
    span.start.nanos()..span.start.after(span.duration).nanos()
}

pub fn length(stretch: &Stretch) -> f64 {
    stretch.end.saturating_sub(stretch.start) as f64 / 1e9
}

/// The longest stretches, in order.
pub fn ranges(stretches: &[Stretch]) -> Vec<TimeRange> {
    let mut longest: Vec<_> = stretches.iter().collect();
    longest.sort_by(|a, b| length(b).total_cmp(&length(a)));
    longest.truncate(MOST_RANGES);
    longest.sort_by_key(|stretch| stretch.start);
    let range = |it: &Stretch| TimeRange { from: Timestamp::from_nanos(it.start), to: Timestamp::from_nanos(it.end) };
    longest.into_iter().map(range).collect()
}

pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share < 0.01), share.min(1.0) * 100.0)
}

pub fn time(seconds: f64) -> String {
    amount((seconds * 1e9) as u64, Unit::Nanoseconds)
}

pub fn bytes(bytes: f64) -> String {
    amount(bytes as u64, Unit::Bytes)
}
