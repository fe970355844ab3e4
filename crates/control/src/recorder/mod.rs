//! Flight Recorder in a running JVM, over the attach socket or JMX.

mod feeds;
mod lease;
mod local;
mod preset;
mod remote;
mod room;
mod settings;
mod spool;

use std::fs::File;
use std::io;
use std::time::Duration;

pub(crate) use feeds::Feed;

pub use lease::{Lease, Part};
pub use local::Local;
pub use preset::Preset;
pub use remote::Remote;
pub use settings::{Base, Settings};
pub(crate) use spool::{Spool, read_header};

use crate::{attach, jmx};

/// The most bytes that are taken from a JVM in one piece.
const MAX_RECORDING: u64 = 16 << 30;

/// Why Flight Recorder did not do as asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Attach(#[from] attach::Error),
    #[error(transparent)]
    Jmx(#[from] jmx::Error),
    #[error(
        "the target has no Flight Recorder; that takes OpenJDK 8u262 or later with the modules jdk.jfr and, for JMX, \
         jdk.management.jfr, or a native image built with --enable-monitoring=jfr"
    )]
    Unavailable,
    #[error("timing and tracing methods takes JDK 25, and the target runs JDK {0}")]
    NoMethodTracing(u32),
    #[error("a recording's name has up to 100 letters, digits, spaces and any of `._-:`, and is not a number")]
    BadName,
    #[error(
        "the JVM's folder {0} has less than {mib} MiB free, and a JVM shuts down if Flight Recorder fills its disk; \
         make room there",
        mib = room::LEAST >> 20
    )]
    NoRoom(String),
    #[error("the recording is empty, as the JVM was killed before it could write it")]
    Empty,
    #[error("the recording is larger than 16 GiB; start it with --max-size")]
    TooLarge,
    #[error("the JVM's data is damaged: {0}")]
    Damaged(#[from] jlume_jfr::Error),
    #[error("events came faster than they were read, by 100 chunks; ask for fewer, or read them faster")]
    FellBehind,
    #[error("cannot copy the recording: {0}")]
    Io(#[from] io::Error),
}

/// What a recording is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It has not started yet.
    Waiting,
    /// It is recording.
    Running,
    /// It has ended, and its data can still be fetched.
    Stopped,
}

impl State {
    /// From the name of a `jdk.jfr.RecordingState`, in any case.
    fn named(name: &str) -> Self {
        match name.to_lowercase().as_str() {
            "new" | "delayed" => Self::Waiting,
            "running" => Self::Running,
            _ => Self::Stopped,
        }
    }

    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Stopped => "stopped",
        }
    }
}

/// When a recording ends, and how much of its past it keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// It ends by itself after this long.
    pub duration: Option<Duration>,
    /// Older data is dropped.
    pub max_age: Option<Duration>,
    /// The oldest data beyond this many bytes is dropped.
    pub max_size: Option<u64>,
}

/// A recording in a JVM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    /// The JVM's number for it. One that has ended and left only its file has none.
    pub id: Option<u64>,
    /// Its name, which need not be unique.
    pub name: String,
    /// What it is doing.
    pub state: State,
    /// Its limits.
    pub limits: Limits,
}

impl Recording {
    /// Whether it belongs to a jlume that reads it itself: see [`Lease`].
    pub fn is_leased(&self) -> bool {
        self.name.contains(lease::NAME)
    }

    fn started(id: u64, name: &str, limits: Limits) -> Self {
        Self { id: Some(id), name: name.to_owned(), state: State::Running, limits }
    }
}

/// A JVM's Flight Recorder. The files that it returns are private copies, which may hold secrets.
pub trait Recorder: Send {
    /// The JVM's feature release, such as 21.
    fn java_version(&mut self) -> Result<u32, Error>;

    /// Every recording, whoever started it.
    fn list(&mut self) -> Result<Vec<Recording>, Error>;

    /// Starts a recording, with stacks of 2,048 frames if the JVM has not yet settled on its default of 64. On a
    /// small disk it may get a `max_size` that was not asked for.
    fn start(&mut self, name: &str, settings: &Settings, limits: Limits) -> Result<Recording, Error>;

    /// Copies what a recording holds, and leaves it as it is.
    fn dump(&mut self, recording: &Recording) -> Result<File, Error>;

    /// Ends a recording that this value started with a duration, and takes all its data out of the JVM.
    fn finish(&mut self, recording: &Recording) -> Result<File, Error>;

    /// Ends a recording and drops its data.
    fn discard(&mut self, recording: &Recording) -> Result<(), Error>;

    /// Whether the JVM is still there.
    fn is_alive(&mut self) -> bool;

    /// Whether the JVM's disk is known to be too full to go on with a recording of this age.
    fn is_short_of_room(&mut self, _age: Duration) -> bool {
        false
    }

    /// Starts a recording whose data is wanted as it is written.
    #[doc(hidden)]
    fn feed(self: Box<Self>, settings: Settings) -> Result<Box<dyn Feed>, Error>;
}

/// The name goes into a command and a file name, and a number would be taken for an id.
fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || " ._-:".contains(c));
    let is_valid = is_plain && (1..=100).contains(&name.len()) && name.parse::<i64>().is_err();
    if is_valid { Ok(()) } else { Err(Error::BadName) }
}

/// Flight Recorder counts in whole seconds.
fn seconds(duration: Duration) -> u64 {
    (duration.as_secs() + u64::from(duration.subsec_nanos() > 0)).max(1)
}

/// The feature release in a version such as `1.8.0_472`, `8.0_472` or `21.0.5`.
pub fn feature_release(version: &str) -> Option<u32> {
    version.trim_start_matches("1.").split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// What `JFR.configure` prints.
struct Configuration(String);

impl Configuration {
    const DEEPEN: &str = "stackdepth=2048";

    fn value(&self, label: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(": "))
    }

    /// Where the JVM writes its chunks.
    fn repository(&self) -> Option<&str> {
        self.value("Repository path").filter(|path| path.starts_with('/'))
    }

    /// Whether nothing has used Flight Recorder yet.
    fn is_untouched(&self) -> bool {
        self.value("Repository path") == Some("N/A")
    }

    /// The JVM sizes its buffers by the depth when it first records, and a depth that the user chose stands.
    fn can_deepen(&self) -> bool {
        self.is_untouched() && self.value("Stack depth") == Some("64")
    }
}
