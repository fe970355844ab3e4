//! Says what a profile shows.

mod diff;
mod figures;
mod finding;
mod ownership;
mod rules;

pub use diff::{Basis, Change, Diff, DiffError, Measure, Side};
pub use figures::{amount, grouped};
pub use finding::{Cost, Evidence, Finding, FindingKind, TimeRange};
pub use ownership::{Owner, Ownership};
pub use rules::findings;
