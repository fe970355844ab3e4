//! The limits on inputs.

/// How far any input may expand.
pub(crate) const FREE_EXPANSION: u64 = 512 << 20;
/// The same for one that has to be held whole.
pub(crate) const FREE_HELD_EXPANSION: u64 = 64 << 20;
/// How many times its packed size an input may reach beyond that.
pub(crate) const MAX_RATIO: u64 = 200;
/// How many samples, frames of distinct stacks and other entries any input may have, and how many more for each byte.
/// A real entry takes a byte or more even when packed, as it differs from the others.
pub(crate) const FREE_ENTRIES: u64 = 4 << 20;
pub(crate) const ENTRIES_PER_BYTE: u64 = 4;
/// How often an input may be packed.
pub(crate) const MAX_LAYERS: usize = 3;
/// The longest line.
pub(crate) const MAX_LINE: usize = 64 << 20;
/// The most events that one file may have. Linux has about 2,000 tracepoints.
pub(crate) const MAX_EVENTS: usize = 4096;
