//! The rules that turn a profile into findings.
//!
//! [`Facts`] reads each stack and sample once. Each rule then looks for one kind of problem, and `ranking` merges and
//! orders what they found.

mod activity;
mod allocation;
mod blocking;
mod contention;
mod exceptions;
mod facts;
mod gc;
mod hot_code;
mod jit;
mod leak;
mod lock;
mod native;
mod pinning;
mod pool;
mod ranking;
mod signs;
mod stacks;
mod stall;
mod sums;
#[cfg(test)]
mod tests;

use jlume_model::Profile;

use self::facts::Facts;
use crate::{Finding, Ownership};

/// What `profile` shows, most important first.
pub fn findings(profile: &Profile, ownership: &Ownership) -> Vec<Finding> {
    let facts = &Facts::new(profile, ownership);
    let contentions = contention::all(facts);
    let found = [
        stall::find(facts, &contentions),
        lock::find(facts, &contentions),
        pinning::find(facts),
        pool::find(facts),
        blocking::find(facts),
        leak::find(facts),
        gc::find(facts),
        jit::find(facts),
        exceptions::find(facts),
        allocation::find(facts),
        native::find(facts),
        hot_code::find(facts),
    ];
    ranking::rank(found.into_iter().flatten().collect())
}
