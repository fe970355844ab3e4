//! Pools with no free member: of connections or other resources, and of threads.

use hashbrown::{HashMap, HashSet};
use jlume_model::StringId;

use super::activity::{Activity, Doing, total};
use super::facts::Facts;
use super::ranking::MOST_OF_A_KIND;
use super::signs::Signs;
use super::sums::{commonest, group, percent};
use crate::{Finding, FindingKind, Owner};

const LEAST_SHARE: f64 = 0.02;
/// In threads that wait on average.
const ALARM_THREADS: f64 = 0.25;
/// A thread pool is exhausted if its threads are idle for less of their time.
const IDLE_SHARE: f64 = 0.03;

pub fn find(facts: &Facts) -> Vec<Finding> {
    resources(facts).into_iter().chain(threads(facts)).collect()
}

/// A queue is a pool to a thread that waits for it in the middle of a request, and a source of work to any other.
fn is_borrowing(facts: &Facts, it: &Activity) -> bool {
    let reading = facts.of(it.stack);
    it.doing == Doing::Borrow || it.doing == Doing::Queue && it.serves && reading.inner.has(Signs::QUEUE)
}

fn resources(facts: &Facts) -> Vec<Finding> {
    let waits = facts.activities.all.iter().filter(|it| is_borrowing(facts, it));
    let mut places = group(waits, |it| facts.of(it.stack).culprit);
    // A thread that waits once and for all is waiting for work.
    places
        .retain(|(_, waits)| !facts.activities.is_timed || waits.len() > 2 * group(waits, |it| it.thread).len().min(2));
    places.sort_by(|a, b| total(&b.1).total_cmp(&total(&a.1)));
    let found = places.into_iter().take(MOST_OF_A_KIND).filter_map(|(place, waits)| {
        let (cost, threads) = facts.waiting(&waits);
        let (holder, held) = holder(facts, &waits);
        let is_asked_for = waits.iter().any(|it| it.doing == Doing::Borrow && it.serves);
        // Nothing shows that a plain queue, or a background thread's semaphore, is a pool, unless its takers keep what
        // they take for long. A consumer mostly waits.
        if cost.share < LEAST_SHARE || !is_asked_for && total(&held) < total(&waits) / 20.0 {
            return None;
        }
        let call = commonest(waits.iter().map(|it| (facts.of(it.stack).callee, it.weight)));
        let waiting = format!("threads in {} wait{}", facts.name(place), facts.phrase(" in ", call, ""));
        let why = holder.map_or_else(String::new, |_| {
            format!(", while {} keeps a member and {}", facts.name(holder), facts.describe(&held))
        });
        let summary = format!("A pool is empty: for {} of working time, {waiting}{why}.", percent(cost.share));
        let alarm = waits.iter().any(|it| it.serves) && threads.is_some_and(|threads| threads >= ALARM_THREADS);
        let event = facts.wait_event(waits[0]);
        Some(Finding { alarm, ..facts.finding(FindingKind::PoolExhaustion, holder.or(place), event, cost, summary) })
    });
    found.collect()
}

/// Whoever has a member borrowed it as the waiters are trying to, so it is still inside one of their methods.
fn holder<'a>(facts: &'a Facts, waits: &[&Activity]) -> (Option<StringId>, Vec<&'a Activity>) {
    let borrowers: HashSet<_> = waits.iter().filter_map(|it| borrower(facts, it)).collect();
    let others = facts.activities.all.iter().filter(|it| !is_borrowing(facts, it));
    let inside = others.filter(|it| facts.own_methods(it.stack).take(8).any(|method| borrowers.contains(&method)));
    let mut held: Vec<_> = inside.collect();
    let holder = commonest(held.iter().map(|it| (facts.of(it.stack).culprit, it.weight)));
    held.retain(|it| facts.of(it.stack).culprit == holder);
    (holder, held)
}

/// The innermost application method that is not the pool's own.
fn borrower(facts: &Facts, wait: &Activity) -> Option<StringId> {
    let is_pools = |method: StringId| Signs::of(facts.name(Some(method)), Owner::Application).has(Signs::BORROW);
    facts.own_methods(wait.stack).take(4).find(|method| !is_pools(*method))
}

fn threads(facts: &Facts) -> Vec<Finding> {
    let (activities, Some(seconds)) = (&facts.activities, facts.seconds()) else { return Vec::new() };
    let symbols = &facts.profile.symbols;
    let platform = symbols.threads.iter().filter(|(_, thread)| !thread.is_virtual);
    let pools: HashMap<_, _> = platform.map(|(id, _)| (Some(id), facts.pool(id))).collect();
    let pool = |thread| pools.get(&thread).map(String::as_str).filter(|name| name.ends_with('*'));
    let mut idle: HashMap<_, f64> = HashMap::new();
    activities.idle.iter().for_each(|(thread, weight)| *idle.entry(pool(*thread)).or_default() += weight);
    let awaited: f64 = activities.doing(Doing::Result).filter(|it| it.serves).map(|it| it.weight).sum();
    let is_task = |it: &&Activity| facts.of(it.stack).all.has(Signs::WORKER) && activities.wall.is_some();
    let found = group(activities.all.iter().filter(is_task), |it| pool(it.thread)).into_iter();
    let found = found.filter_map(|(name, busy)| {
        let size = (total(&busy) / seconds).round();
        let is_blocked = |it: &&Activity| matches!(it.doing, Doing::Io | Doing::Sleep | Doing::Result | Doing::Lock);
        let mut blocked: Vec<_> = busy.iter().copied().filter(is_blocked).collect();
        // Endless loops fill a pool too, and nobody minds.
        let is_wanted = busy.iter().any(|it| facts.of(it.stack).is_dispatched) || awaited >= 1.5 * total(&busy);
        let is_full = idle.get(&name).is_none_or(|idle| *idle < IDLE_SHARE * total(&busy));
        if size < 2.0 || !activities.is_timed || !is_wanted || !is_full || total(&blocked) < total(&busy) / 2.0 {
            return None;
        }
        let culprit = Some(commonest(blocked.iter().map(|it| (facts.of(it.stack).culprit, it.weight)))?);
        blocked.retain(|it| facts.of(it.stack).culprit == culprit);
        let (cost, doing) = (facts.waiting(&blocked).0, facts.describe(&blocked));
        let summary =
            format!("All {size} threads of {} are busy, most of all where {} {doing}.", name?, facts.name(culprit));
        let mut finding = facts.finding(FindingKind::PoolExhaustion, culprit, "wall", cost, summary);
        (finding.alarm, finding.evidence.threads) = (true, vec![name?.to_owned()]);
        Some(finding)
    });
    found.collect()
}
