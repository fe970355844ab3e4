//! The crate against real JVMs.

mod hsperf;
