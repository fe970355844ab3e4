//! Recording for as long as jlume lives, and at most a minute longer.
//!
//! Nothing tells a JVM that its client was killed, and a diagnostic command cannot move a recording's deadline. So a
//! lease is a relay of short recordings: each ends by itself, and the next starts before it does. Neighbours share the
//! chunk that lies between that start and that end.

use std::time::{Duration, Instant, SystemTime};

use jlume_jfr::Header;
use jlume_linux::MappedFile;

use super::{Error, Limits, Recorder, Recording, Settings};

/// What the name of each such recording holds.
pub(super) const NAME: &str = "jlume-lease";

/// The lease on a JVM's recorder. Dropping it ends the recording.
pub struct Lease {
    recorder: Box<dyn Recorder>,
    settings: Settings,
    max_size: Option<u64>,
    /// When the caller means to finish.
    end: Option<Instant>,
    current: Option<Recording>,
    renewed: Instant,
    /// The start, in ticks, of the last chunk that was handed out.
    handed_out: Option<i64>,
}

/// Whole chunks that no earlier part of the lease held. They may hold secrets.
pub struct Part {
    file: MappedFile,
    start: usize,
}

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        &self.file.as_ref()[self.start..]
    }
}

impl Lease {
    /// The longest that one recording runs.
    pub const TERM: Duration = Duration::from_secs(60);
    /// When to renew, which leaves time for a long collection or a busy machine.
    const RENEWAL: Duration = Duration::from_secs(40);
    /// How long after the caller's own deadline a recording ends by itself.
    pub const GRACE: Duration = Duration::from_secs(2);

    /// Starts recording, until [`Self::finish`] or for a little over `duration`.
    pub fn start(recorder: Box<dyn Recorder>, settings: Settings, duration: Option<Duration>) -> Result<Self, Error> {
        Self::keeping(None, recorder, settings, duration)
    }

    /// For a caller that reads the chunks as they are written, and needs only the last `max_size` bytes kept.
    pub(crate) fn keeping(
        max_size: Option<u64>,
        recorder: Box<dyn Recorder>,
        settings: Settings,
        duration: Option<Duration>,
    ) -> Result<Self, Error> {
        let now = Instant::now();
        let mut lease = Self { recorder, settings, max_size, end: None, current: None, renewed: now, handed_out: None };
        lease.start_next(duration)?;
        // The first start can take seconds, as the JVM loads Flight Recorder.
        lease.end = duration.map(|duration| lease.renewed + duration);
        Ok(lease)
    }

    /// Goes on with a recording that is running, or about to.
    pub(super) fn adopt(
        recorder: Box<dyn Recorder>,
        settings: Settings,
        duration: Option<Duration>,
        current: Recording,
    ) -> Self {
        let (renewed, current) = (Instant::now(), Some(current));
        let end = duration.map(|duration| renewed + duration);
        Self { recorder, settings, max_size: None, end, current, renewed, handed_out: None }
    }

    /// How long a recording is to run when the caller has `left` to go.
    pub(super) fn term(left: Option<Duration>) -> Duration {
        left.map_or(Self::TERM, |left| Self::TERM.min(left + Self::GRACE))
    }

    /// Turns more events on for a moment. They come with the others.
    pub fn add_briefly(&mut self, settings: &Settings, time: Duration) -> Result<(), Error> {
        let limits = Limits { duration: Some(time + Self::GRACE), ..Limits::default() };
        let recording = self.recorder.start(&Self::new_name(), settings, limits)?;
        std::thread::sleep(time);
        self.recorder.discard(&recording)
    }

    /// A name that no other recording has.
    pub(crate) fn new_name() -> String {
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        format!("{NAME}-{}-{micros:x}", std::process::id())
    }

    /// Returns the recording that the new one follows.
    fn start_next(&mut self, left: Option<Duration>) -> Result<Option<Recording>, Error> {
        let limits = Limits { duration: Some(Self::term(left)), max_age: None, max_size: self.max_size };
        let next = self.recorder.start(&Self::new_name(), &self.settings, limits)?;
        self.renewed = Instant::now();
        Ok(self.current.replace(next))
    }

    /// Whether it is time to [`Self::renew`]. Ask often: on a small disk that is also what frees it.
    pub fn is_due(&mut self) -> bool {
        let lasts_to_the_end = self.end.is_some_and(|end| end + Self::GRACE <= self.renewed + Self::TERM);
        self.renewed.elapsed() >= Self::RENEWAL && !lasts_to_the_end
            || self.recorder.is_short_of_room(self.renewed.elapsed())
    }

    /// Whether the recording has ended by itself, so that events are being missed.
    pub fn has_lapsed(&self) -> bool {
        self.current.as_ref().and_then(|it| it.limits.duration).is_some_and(|term| self.renewed.elapsed() > term)
    }

    /// Whether the JVM is still there.
    pub fn is_alive(&mut self) -> bool {
        self.recorder.is_alive()
    }

    /// Goes on recording without a gap, and returns what has been recorded since the last time. After
    /// [`Error::NoRoom`], finish or pause at once.
    pub fn renew(&mut self) -> Result<Part, Error> {
        let previous = self.start_next(self.left())?;
        self.take(previous)
    }

    /// The same for a caller that has read the chunks already. `before_dropping` is its last chance to open them.
    pub(crate) fn renew_and_drop(&mut self, before_dropping: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let previous = self.start_next(None)?;
        let opened = before_dropping();
        previous.map_or(Ok(()), |previous| self.recorder.discard(&previous)).and(opened)
    }

    /// Ends the recording, also of a JVM that has just exited, and returns the rest.
    pub fn finish(mut self) -> Result<Part, Error> {
        self.pause()
    }

    /// The same until [`Self::resume`], which finds the room that the recording took free again.
    pub fn pause(&mut self) -> Result<Part, Error> {
        let last = self.current.take();
        self.take(last)
    }

    /// Records again after a pause.
    pub fn resume(&mut self) -> Result<(), Error> {
        self.start_next(self.left()).map(drop)
    }

    fn left(&self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    fn take(&mut self, recording: Option<Recording>) -> Result<Part, Error> {
        let recording = recording.ok_or(Error::Empty)?;
        let file = self.recorder.finish(&recording).inspect_err(|_| _ = self.recorder.discard(&recording))?;
        let file = MappedFile::new(&file)?;
        let (mut start, handed_out) = (0, self.handed_out);
        for range in jlume_jfr::Recording::open(file.as_ref())?.chunk_ranges() {
            let ticks = Header::parse(&file.as_ref()[range.clone()]).map(|header| header.start_ticks);
            if ticks <= handed_out {
                start = range.end;
            }
            self.handed_out = self.handed_out.max(ticks);
        }
        Ok(Part { file, start })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(recording) = self.current.take() {
            // If this fails, the recording still ends at its deadline.
            let _ = self.recorder.discard(&recording);
        }
    }
}
