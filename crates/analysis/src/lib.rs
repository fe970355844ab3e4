//! Says what a profile shows.

mod finding;
mod ownership;
mod rules;

pub use finding::{Cost, Evidence, Finding, FindingKind, TimeRange};
pub use ownership::{Owner, Ownership};
pub use rules::findings;
