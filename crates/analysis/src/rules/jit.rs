//! Much time in the JIT compilers. Every JVM warms up, so it is an alarm only if the program keeps making new work
//! for them: by defining classes, or by having one method's code thrown away.

use jlume_model::{Sample, StringId};

use super::facts::{Facts, weight};
use super::signs::Signs;
use super::sums::group;
use crate::{Finding, FindingKind};

const LEAST_SHARE: f64 = 0.15;
const LEAST_CORES: f64 = 0.05;
/// Classes or deoptimisations each second.
const CHURN_RATE: f64 = 5.0;

pub fn find(facts: &Facts) -> Vec<Finding> {
    let busy = weight(facts.cpu_with(Signs::COMPILER));
    let cost = facts.cpu_cost(busy);
    let (culprit, event, why) = match new_classes(facts).or_else(|| deoptimisations(facts)) {
        Some((culprit, event, why)) if cost.share >= LEAST_SHARE / 5.0 => (Some(culprit), event, why),
        _ if cost.share >= LEAST_SHARE && facts.cores(busy).is_none_or(|cores| cores >= LEAST_CORES) => {
            (None, facts.cpu_event(), ", as they do while a JVM warms up".to_owned())
        }
        _ => return Vec::new(),
    };
    let summary = format!("The JIT compilers take {}{why}.", cost.text);
    let finding = facts.finding(FindingKind::JitPressure, culprit, event, cost, summary);
    vec![Finding { alarm: culprit.is_some(), ..finding }]
}

fn new_classes<'a>(facts: &Facts<'a>) -> Option<(StringId, &'a str, String)> {
    let loaded = facts.readings("classes.loaded");
    let rising = loaded.windows(2).filter(|pair| pair[1].1 > pair[0].1).count();
    let rate = facts.rate("classes.loaded").filter(|rate| *rate >= CHURN_RATE && 4 * rising >= 3 * loaded.len())?;
    // The JDK's loaders read each class of the class path once, which is warming up.
    let defines = |it: &&Sample| {
        let signs = facts.of(it.stack).inner;
        signs.has(Signs::DEFINE_CLASS) && !signs.has(Signs::CLASS_PATH)
    };
    let (culprit, event) = [facts.cpu_event(), "wall", "alloc"]
        .into_iter()
        .find_map(|event| Some((persistent(facts, facts.samples(event).iter().filter(defines), 0.0)?.0, event)))?;
    Some((culprit, event, format!(" because {} keeps defining classes, {rate:.0} a second", facts.name(Some(culprit)))))
}

fn deoptimisations<'a>(facts: &Facts<'a>) -> Option<(StringId, &'a str, String)> {
    const EVENT: &str = "jdk.Deoptimization";
    let seconds = facts.seconds()?;
    let (culprit, count) = persistent(facts, facts.samples(EVENT).iter(), CHURN_RATE * seconds)?;
    let why = format!(" because {} is deoptimised {:.0} times a second", facts.name(Some(culprit)), count / seconds);
    Some((culprit, EVENT, why))
}

/// The heaviest culprit whose samples weigh `least` and span half of the recording. Starting up does not count.
fn persistent<'s>(facts: &Facts, samples: impl Iterator<Item = &'s Sample>, least: f64) -> Option<(StringId, f64)> {
    let half = facts.seconds()? / 2.0;
    let is_starting = |it: &Sample| facts.of(it.stack).all.has(Signs::STARTING);
    let groups = group(samples.filter(|it| !is_starting(it)), |it| facts.of(it.stack).culprit).into_iter();
    let lasting = groups.filter_map(|(culprit, samples)| {
        let times = || samples.iter().filter_map(|it| it.time);
        let lasts = samples.len() > 1 && times().max()?.since(times().min()?).as_secs_f64() >= half;
        Some((culprit?, weight(samples.iter().copied()))).filter(|it| lasts && it.1 >= least)
    });
    lasting.max_by(|a, b| a.1.total_cmp(&b.1))
}
