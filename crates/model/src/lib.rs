//! The profile that every reader fills and every writer borrows.
//!
//! A [`Profile`] holds interned [`Symbols`] and one [`SampleTable`] for each event. Ids are only meaningful with the
//! `Symbols` that issued them. What a source lacks is `None`, never zero.

mod filter;
mod hot;
mod imported;
mod intern;
mod merge;
pub mod names;
mod profile;
mod quality;
mod samples;
mod symbols;
mod time;
mod tree;

pub use filter::Filter;
pub use hot::{HotFunction, hot_functions};
pub use imported::CPU_CLOCKS;
pub use intern::{Child, Forest, Id, Interner, StringId, Strings};
pub use merge::Import;
pub use profile::{Counter, Loss, Profile, Provenance, Span, SpanKind};
pub use quality::Quality;
pub use samples::{Event, Sample, SampleTable, Sums, Unit, Weight};
pub use symbols::{
    Detail, DetailId, Frame, FrameId, FrameKind, Function, FunctionId, Stack, StackId, Symbols, Thread, ThreadId,
    ThreadState,
};
pub use time::Timestamp;
pub use tree::{CallTree, Labels, Node, NodeId};
