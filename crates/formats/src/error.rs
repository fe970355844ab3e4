//! Why an input cannot be read.

use std::io;

use crate::limits::{ENTRIES_PER_BYTE, FREE_ENTRIES, MAX_EVENTS, MAX_LAYERS, MAX_LINE, MAX_RATIO};

/// Why an input cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum Error {
    #[error("it is empty")]
    Empty,
    #[error("it has perf's header and no samples")]
    NoSamples,
    #[error("it has more than {MAX_EVENTS} events, which is the limit")]
    TooManyEvents,
    #[error("it is a pprof profile, but {0}")]
    Pprof(&'static str),
    #[error("{0}")]
    PerfData(String),
    #[error(
        "it is not a profile; jlume reads JFR, perf.data, perf script text, collapsed stacks and pprof, but not the \
         pages and flame graphs that it makes of them"
    )]
    Unrecognised,
    #[error(
        "it expands to more than {mib} MiB and more than {MAX_RATIO} times its size; if that is right, unpack it first",
        mib = .0 >> 20
    )]
    ExpandsTooFar(u64),
    #[error(
        "it has more than {} million samples and frames, and more than {ENTRIES_PER_BYTE} for each of its bytes; if \
         that is right, unpack it first",
        FREE_ENTRIES >> 20
    )]
    TooManyEntries,
    #[error("it is packed more than {MAX_LAYERS} times over; unpack it first")]
    TooManyLayers,
    #[error("one line has more than {} MiB, which is the limit", MAX_LINE >> 20)]
    LineTooLong,
    #[error("the weights up to line {line} add up to more than 2^64; scale them down")]
    WeightTooLarge { line: u64 },
    #[error("{event} is in {ours} in one input and in {theirs} in another, which cannot be added; convert them apart")]
    UnlikeUnits { event: String, ours: &'static str, theirs: &'static str },
    #[error("its zip archive cannot be opened: {0}")]
    Zip(#[from] zip::result::ZipError),
    #[error(transparent)]
    Jfr(#[from] jlume_jfr::Error),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Error {
    /// A limit that a reader reports has to travel as an I/O error.
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}
