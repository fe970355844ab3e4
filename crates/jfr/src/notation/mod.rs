//! What values mean and how the JDK's `jfr` tool spells them, for printers and views alike.

pub(crate) mod java;
pub(crate) mod number;
mod scalar;
pub(crate) mod time;

pub(crate) use scalar::{Meaning, Scalar, Unit};

/// What stands for a value that is not there.
pub(crate) const MISSING: &str = "N/A";
