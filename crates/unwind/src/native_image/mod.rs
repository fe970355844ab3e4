//! GraalVM native images.
//!
//! Every image carries tables that describe its Java code, for its own garbage collector and exceptions. They are
//! ordinary arrays in its heap, in a private format that differs between releases. [`Tables`] finds them by probing
//! and refuses them unless they agree throughout.

mod entries;
mod file;
mod heap;
mod locate;
mod names;
mod records;
mod tables;
mod thread_names;

pub use file::ImageFile;
pub use tables::{Method, MethodName, SourceFrame, Tables};

/// An image's tables cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Nothing looks like them.
    #[error("its code tables were not found")]
    NoTables,
    /// This part of them is damaged, or in an unknown format.
    #[error("the {0} of its code tables are damaged or in an unknown format")]
    Mismatch(&'static str),
}
