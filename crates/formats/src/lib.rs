//! Profile file formats, and their detection by content.
//!
//! [`read`] fills a profile from any supported input, and [`write`] stores one in any [`Format`].

mod collapsed;
mod diff;
pub mod duration;
mod error;
mod flat;
mod format;
mod html;
mod limits;
mod options;
mod otlp;
mod packed;
mod perf_script;
mod pprof;
mod read;
mod svg;
mod text;

pub use collapsed::UNNAMED_EVENT;
pub use diff::{DIFF_FORMATS, write_diff};
pub use error::Error;
pub use format::{Format, write};
pub use options::{Caption, WriteOptions};
pub use packed::{is_packed, unpack};
pub use read::{ReadOptions, Reader, is_streamed, merge, read, read_jfr, read_stream};
