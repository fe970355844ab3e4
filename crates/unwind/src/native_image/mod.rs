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
mod packed;
mod records;
mod tables;
mod thread_names;

pub use file::ImageFile;
pub(crate) use packed::{is_from_upx, may_be_unpacked};
pub use tables::{Method, MethodName, SourceFrame, Tables};
pub(crate) use thread_names::starts_thread;

/// Even an empty program has more code than this.
pub const MIN_CODE_BYTES: u64 = 512 << 10;

/// What has been read of an image.
#[derive(Debug)]
pub struct Image {
    /// See [`ImageFile::version`].
    pub version: Option<String>,
    /// Without them, its frames have only what symbols, `.debug_frame` and its instructions give.
    pub tables: Result<Tables, Error>,
}

impl Image {
    /// `None` if `file` is not a native image.
    pub(crate) fn read(file: &[u8]) -> Option<Self> {
        let file = ImageFile::parse(file)?;
        Some(Self { version: file.version().map(str::to_owned), tables: file.tables() })
    }
}

/// An image's tables cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Nothing looks like them.
    #[error("its code tables were not found")]
    NoTables,
    /// This part of them is damaged, or in an unknown format.
    #[error("the {0} of its code tables are damaged or in an unknown format")]
    Mismatch(&'static str),
    /// It is packed, and its memory did not give them.
    #[error("it is packed, and no code tables could be read from its memory; unpack it with `upx -d`")]
    Packed,
}
