//! A live JVM's events, as it writes them.
//!
//! ```no_run
//! use jlume_control::recorder::{Local, Settings};
//! use jlume_control::stream::Stream;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let recorder = Local::attach(&jlume_linux::Process::open(4711)?)?;
//! let mut settings = Settings::default();
//! settings.enable("jdk.GarbageCollection", &[]);
//! for batch in Stream::start(Box::new(recorder), settings)? {
//!     for event in batch?.events() {
//!         println!("{} took {:?} ns", event.ty().name, event.duration_nanos());
//!     }
//! }
//! # Ok(()) }
//! ```

mod reader;

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use reader::Batch;
use reader::Reader;

use crate::recorder::{Error, Recorder, Settings, Spool};

/// A JVM flushes once a second.
const POLL: Duration = Duration::from_millis(50);

/// An iterator over batches of events, none lost or repeated. It waits for the next, and ends when the JVM does or
/// after [`Stopper::stop`]. Events that the JVM's other recordings turn on come too.
///
/// A thread keeps the recording going and spools its data to disk, so the caller may be slow for a while. Dropping
/// the stream ends the recording.
pub struct Stream {
    reader: Reader,
    files: Receiver<File>,
    /// What follows once the reader has had a last look at its present file: another file, or the end.
    upcoming: Option<Option<File>>,
    stopper: Stopper,
    worker: Option<JoinHandle<Result<(), Error>>>,
}

/// Ends a [`Stream`] from another thread.
#[derive(Clone, Debug, Default)]
pub struct Stopper(Arc<AtomicBool>);

impl Stopper {
    /// Ends the recording. The stream still yields every event up to now.
    pub fn stop(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Stream {
    /// Starts a recording with these settings, and follows it.
    pub fn start(recorder: Box<dyn Recorder>, settings: Settings) -> Result<Self, Error> {
        let mut feed = recorder.feed(settings)?;
        let (mut spool, files) = Spool::new();
        let stopper = Stopper::default();
        let stopped = stopper.0.clone();
        let worker = thread::spawn(move || {
            loop {
                match feed.poll(&mut spool) {
                    Ok(true) if !stopped.load(Ordering::Relaxed) => thread::sleep(POLL),
                    Ok(_) => return feed.finish(&mut spool),
                    Err(error @ Error::NoRoom(_)) => return feed.finish(&mut spool).and(Err(error)),
                    Err(error) => return Err(error),
                }
            }
        });
        Ok(Self { reader: Reader::default(), files, upcoming: None, stopper, worker: Some(worker) })
    }

    /// A handle that ends this stream.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    fn join(&mut self) -> Result<(), Error> {
        self.stopper.stop();
        let outcome = self.worker.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Iterator for Stream {
    type Item = Result<Batch, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.worker.is_some() {
            match self.reader.next() {
                Ok(None) => {}
                Ok(Some(batch)) => return Some(Ok(batch)),
                Err(error) => return Some(self.join().and(Err(error))),
            }
            match self.upcoming.take() {
                Some(Some(file)) => self.reader.switch_to(file),
                Some(None) => return self.join().err().map(Err),
                None => match self.files.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) => {}
                    next => self.upcoming = Some(next.ok()),
                },
            }
        }
        None
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.join();
    }
}
