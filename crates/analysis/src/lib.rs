//! Says what a profile shows.

mod diff;
mod finding;
mod ownership;
mod rules;

pub use diff::{Basis, Change, Diff, DiffError, Measure, Side};
pub use finding::{Cost, Evidence, Finding, FindingKind, TimeRange};
pub use ownership::{Owner, Ownership};
pub use rules::findings;
