//! Waits for locks, each with the code that held the lock meanwhile. The lock and stall rules word them.

use jlume_model::StringId;

use super::activity::{Activity, Doing, total};
use super::facts::Facts;
use super::signs::Signs;
use super::sums::{Stretch, commonest, group, length, overlaps, union};

/// One wait this long is a stall, if waits like it fill less than [`STALLED_SHARE`] of the time.
const STALL_SECONDS: f64 = 0.2;
const STALLED_SHARE: f64 = 0.6;
/// A holder is named if it was seen during this much of the waiting.
const SEEN_SHARE: f64 = 0.25;
/// A holder that the source does not name is sought for so many locks, since each search reads every activity.
const SEARCHES: usize = 8;

/// The waits for one class of lock that one method is to blame for.
pub struct Contention<'a> {
    pub class: Option<StringId>,
    /// The holder's method, or else the waiters'.
    pub culprit: Option<StringId>,
    pub waits: Vec<&'a Activity>,
    /// What the holder did; empty if it was not seen.
    held: Vec<&'a Activity>,
    is_guess: bool,
    /// Empty if the contention is steady.
    pub stalls: Vec<Stretch>,
}

pub fn all<'a>(facts: &'a Facts) -> Vec<Contention<'a>> {
    // Threads that need the same class wait for each other, once.
    let waits = facts.activities.doing(Doing::Lock).filter(|it| !facts.of(it.stack).all.has(Signs::LOAD_CLASS));
    let mut places = group(waits, |it| (it.subject, facts.of(it.stack).culprit));
    places.sort_by_cached_key(|place| std::cmp::Reverse(total(&place.1).to_bits()));
    let parts = places.into_iter().enumerate().map(|(rank, ((class, waiter), waits))| {
        let mut seen = named_holders(facts, &waits);
        // Flight Recorder names only a monitor's last owner before the waiter, who may have had it for a moment.
        let is_unseen = facts.activities.wall.is_none() && sum(&seen) < total(&waits) * SEEN_SHARE;
        let is_guess = (is_unseen || waits.iter().all(|it| it.holder.is_none())) && rank < SEARCHES;
        if let Some(waiter) = waiter.filter(|_| is_guess) {
            seen = likely_holders(facts, waiter, &waits);
        }
        let holder = commonest(seen.iter().map(|(it, weight)| (facts.of(it.stack).culprit, *weight)));
        seen.retain(|(it, _)| facts.of(it.stack).culprit == holder);
        let needed = if is_guess { covered(&waits) } else { total(&waits) } * SEEN_SHARE;
        let holder = holder.filter(|_| sum(&seen) >= needed);
        let held = seen.into_iter().filter(|_| holder.is_some()).map(|it| it.0).collect();
        Contention { class, culprit: holder.or(waiter), waits, held, is_guess, stalls: Vec::new() }
    });
    let merged = group(parts, |it| (it.class, it.culprit)).into_iter().filter_map(|(_, parts)| {
        parts.into_iter().reduce(|mut all, part| {
            all.waits.extend(part.waits);
            all.held.extend(part.held);
            all
        })
    });
    merged.map(|it| Contention { stalls: stalls(facts, &it.waits), ..it }).collect()
}

/// What each wait's holder did in the middle of it, with the wait's weight.
fn named_holders<'a>(facts: &'a Facts, waits: &[&Activity]) -> Vec<(&'a Activity, f64)> {
    let seen = waits.iter().filter_map(|wait| {
        let held = facts.activities.at(wait.holder?, wait.when.start.midpoint(wait.when.end))?;
        // A lock that changes hands quickly has its last holder in the queue again.
        (held.stack != wait.stack || held.doing != Doing::Lock).then_some((held, wait.weight))
    });
    seen.collect()
}

/// Read locks have no owner, and Flight Recorder names none for a park. A lock is mostly private to a class, so the
/// holder is likely whoever was in the waiters' class, and not waiting, while they waited.
fn likely_holders<'a>(facts: &'a Facts, waiter: StringId, waits: &[&Activity]) -> Vec<(&'a Activity, f64)> {
    let class = |method: StringId| facts.name(Some(method)).rsplit_once('.').map(|it| it.0);
    let (waited, own_class) = (union(waits.iter().map(|it| it.when.clone()), 0), class(waiter));
    // Whoever waits for a condition has given the lock up.
    let may_hold = |it: &&Activity| !matches!(it.doing, Doing::Lock | Doing::Queue) && !it.when.is_empty();
    let others = facts.activities.all.iter().filter(may_hold);
    let during = others.filter(|it| overlaps(&waited, &it.when));
    let inside = during.filter(|it| facts.own_methods(it.stack).take(3).any(|method| class(method) == own_class));
    // A thread that sleeps all along in that class has nothing to do with the waits.
    let longest = waited.iter().map(length).fold(0.0, f64::max);
    let is_within = |it: &&Activity| {
        let middle = it.when.start.midpoint(it.when.end);
        overlaps(&waited, &(middle..middle)) && it.weight <= 2.0 * longest
    };
    inside.filter(is_within).map(|it| (it, it.weight)).collect()
}

fn sum(seen: &[(&Activity, f64)]) -> f64 {
    seen.iter().map(|it| it.1).sum()
}

fn covered(waits: &[&Activity]) -> f64 {
    union(waits.iter().map(|it| it.when.clone()), 0).iter().map(length).sum()
}

fn stalls(facts: &Facts, waits: &[&Activity]) -> Vec<Stretch> {
    let long = waits.iter().filter(|it| it.weight.min(length(&it.when)) >= STALL_SECONDS);
    let stalls = union(long.map(|it| it.when.clone()), 0);
    let inside: f64 = waits.iter().filter(|it| overlaps(&stalls, &it.when)).map(|it| it.weight).sum();
    let is_rare = facts.seconds().is_some_and(|seconds| covered(waits) < STALLED_SHARE * seconds);
    if is_rare && inside >= total(waits) / 2.0 { stalls } else { Vec::new() }
}

impl Contention<'_> {
    /// The method in which most of the waiting is.
    pub fn waiter(&self, facts: &Facts) -> Option<StringId> {
        commonest(self.waits.iter().map(|it| (facts.of(it.stack).culprit, it.weight)))
    }

    /// Who waits for what, and what its holder does.
    pub fn describe(&self, facts: &Facts) -> String {
        let lock = match self.class.map(|class| facts.name(Some(class))) {
            Some(class) => match class.strip_prefix("java.util.concurrent.locks.") {
                Some(lock) => format!("a {}", lock.split('$').next().unwrap_or(lock)),
                None => format!("the lock of {class}"),
            },
            None => "a lock".to_owned(),
        };
        let waiters = format!("threads{} wait for {lock}", facts.phrase(" in ", self.waiter(facts), ""));
        if !self.is_held() {
            return waiters;
        }
        let holder = if self.is_guess { "likely holder" } else { "holder" };
        format!("{waiters} while its {holder}, in {}, {}", facts.name(self.culprit), facts.describe(&self.held))
    }

    /// Whether the holder was seen.
    pub fn is_held(&self) -> bool {
        !self.held.is_empty()
    }

    /// Whether the holder was seen sleeping or blocked.
    pub fn holder_waits(&self) -> bool {
        self.held.iter().any(|it| !matches!(it.doing, Doing::Running | Doing::Lock))
    }

    /// Whether it holds up more than one background thread.
    pub fn matters(&self) -> bool {
        self.waits.iter().any(|it| it.serves || it.thread.is_none() || it.thread != self.waits[0].thread)
    }

    /// The table that shows the culprit.
    pub fn event<'f>(&self, facts: &'f Facts) -> &'f str {
        facts.wait_event(self.held.first().unwrap_or(&self.waits[0]))
    }
}
