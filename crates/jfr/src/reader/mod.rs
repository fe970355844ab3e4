//! The reader. Nothing is decoded until it is asked for, and the metadata alone says how.

mod chunk;
mod header;
pub(crate) mod input;
mod known;
mod metadata;
mod pools;
mod sieve;
mod value;

pub use chunk::{Chunk, Event, Record, Records};
pub use header::Header;
pub(crate) use known::KnownMetadata;
pub use metadata::{Annotation, Annotations, Field, Kind, Metadata, Setting, Type, TypeIndex};
pub(crate) use metadata::{MAX_DEPTH, MAX_TYPES};
pub use pools::{Checkpoint, Constant, Pool};
pub use value::{Array, Fields, Object, Value};
