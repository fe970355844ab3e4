//! Reads, writes, prints and scrubs Flight Recorder files.
//!
//! A [`Recording`] is a list of [`Chunk`]s. Each has its own [`Metadata`], and [`Event`]s whose [`Value`]s are decoded
//! only when they are asked for. [`read_profile`] turns a recording into a profile, and [`Writer`] stores one.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let bytes = std::fs::read("app.jfr")?;
//! for chunk in jlume_jfr::Recording::open(&bytes)?.chunks() {
//!     for event in chunk?.events().filter(|event| &*event.ty().name == "jdk.ThreadPark") {
//!         println!("{:?} {:?}", event.get("eventThread").get("javaName").as_str(), event.duration_nanos());
//!     }
//! }
//! # Ok(()) }
//! ```

mod encode;
mod error;
mod legacy;
mod notation;
mod pass;
pub mod print;
mod profile;
mod reader;
mod recording;
pub mod scrub;
mod select;
mod stored;
mod summary;
pub mod view;

pub use error::{Damage, Error};
pub use pass::PassError;
pub use profile::{ReadOptions, Times, read_profile, to_profile};
pub use reader::{
    Annotation, Annotations, Array, Checkpoint, Chunk, Constant, Event, Field, Fields, Header, Kind, Metadata, Object,
    Pool, Record, Records, Setting, Type, TypeIndex, Value,
};
pub use recording::{Recording, Release, is_recording};
pub use select::{Patterns, TypeFilter};
pub use stored::{Writer, write_profile};
pub use summary::{Summary, TypeCount};
