//! The three ways to get chunks out of a JVM while it records.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use jlume_linux::MappedFile;

use super::spool::{Spool, read_header};
use super::{Error, Lease, Limits, Local, Recorder, Recording, Remote, Settings};
use crate::attach::{Attached, names_in, open_written};

/// How much of its past a JVM keeps for a feed that takes chunks as they are written.
const KEPT_BYTES: u64 = 128 << 20;

/// A source of chunks, which keeps its recording going for as long as it is polled.
pub trait Feed: Send {
    /// Passes on what is new. Returns false once the JVM has ended.
    fn poll(&mut self, spool: &mut Spool) -> Result<bool, Error>;

    /// Ends the recording, and passes on the rest.
    fn finish(self: Box<Self>, spool: &mut Spool) -> Result<(), Error>;
}

/// Passes on the end of a lease. A JVM that was killed has written none.
fn finish_lease(lease: Lease, spool: &mut Spool) -> Result<(), Error> {
    match lease.finish() {
        Err(Error::Empty) => Ok(()),
        rest => spool.add_chunks(rest?.as_ref()),
    }
}

/// Has the JVM finish a chunk every second, as old JDKs write nothing readable before that.
pub(crate) struct Rotation {
    lease: Lease,
    turned: Instant,
}

impl Rotation {
    pub(crate) fn start(recorder: Box<dyn Recorder>, settings: Settings) -> Result<Self, Error> {
        Ok(Self { lease: Lease::start(recorder, settings, None)?, turned: Instant::now() })
    }
}

impl Feed for Rotation {
    fn poll(&mut self, spool: &mut Spool) -> Result<bool, Error> {
        if self.turned.elapsed() >= Duration::from_secs(1) {
            self.turned = Instant::now();
            match self.lease.renew() {
                Err(error) => return ended_or(error, || self.lease.is_alive()),
                Ok(part) => spool.add_chunks(part.as_ref())?,
            }
        }
        Ok(true)
    }

    fn finish(self: Box<Self>, spool: &mut Spool) -> Result<(), Error> {
        finish_lease(self.lease, spool)
    }
}

/// A call fails a moment before an exiting JVM is gone.
fn ended_or(error: Error, mut is_alive: impl FnMut() -> bool) -> Result<bool, Error> {
    if let Error::NoRoom(_) = error {
        return Err(error);
    }
    for _ in 0..20 {
        if !is_alive() {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Err(error)
}

/// Opens each chunk file as it appears in the JVM's repository. It then stays readable when the JVM deletes it.
pub(crate) struct Repository {
    lease: Lease,
    watch: Watch,
}

struct Watch {
    jvm: Attached,
    folder: Option<String>,
    known: HashSet<String>,
}

impl Watch {
    fn names(&self) -> HashSet<String> {
        let names = self.folder.iter().flat_map(|folder| names_in(self.jvm.process(), folder)).flatten();
        names.filter(|name| name.ends_with(".jfr")).collect()
    }

    fn scan(&mut self, spool: &Spool) -> Result<(), Error> {
        let (names, folder) = (self.names(), self.folder.as_deref().unwrap_or_default());
        self.known.retain(|name| names.contains(name));
        // Names are in local time, which can run backwards. A file without a header is left for the next scan.
        let open = |name: &String| {
            let file = open_written(self.jvm.process(), &format!("{folder}/{name}")).ok()?;
            Some((read_header(&file, 0)?.start_ticks, name.clone(), file))
        };
        let mut files: Vec<_> = names.difference(&self.known).filter_map(open).collect();
        files.sort_by_key(|(start, ..)| *start);
        files.into_iter().try_for_each(|(_, name, file)| {
            self.known.insert(name);
            spool.add_file(file)
        })
    }
}

impl Repository {
    pub(crate) fn start(jvm: Attached, recorder: Box<dyn Recorder>, settings: Settings) -> Result<Self, Error> {
        // A recording starts a new chunk, so those that exist now are the past of other recordings.
        let mut watch = Watch { folder: Local::repository(&jvm), jvm, known: HashSet::new() };
        watch.known = watch.names();
        let lease = Lease::keeping(Some(KEPT_BYTES), recorder, settings, None)?;
        watch.folder = Local::repository(&watch.jvm);
        Ok(Self { lease, watch })
    }
}

impl Feed for Repository {
    fn poll(&mut self, spool: &mut Spool) -> Result<bool, Error> {
        self.watch.scan(spool)?;
        if self.lease.is_due() {
            // The JVM makes a new folder if its old one is deleted or it is told to move.
            self.watch.folder = Local::repository(&self.watch.jvm).or(self.watch.folder.take());
            if let Err(error) = self.lease.renew_and_drop(|| self.watch.scan(spool)) {
                return ended_or(error, || self.lease.is_alive());
            }
        }
        Ok(self.lease.is_alive())
    }

    fn finish(self: Box<Self>, spool: &mut Spool) -> Result<(), Error> {
        finish_lease(self.lease, spool)
    }
}

/// Reads a running recording over JMX, which can also move its deadline.
pub(crate) struct Download {
    remote: Remote,
    recording: Option<Recording>,
    stream: i64,
    started: Instant,
    extended: Instant,
}

impl Download {
    pub(crate) fn start(mut remote: Remote, settings: &Settings) -> Result<Self, Error> {
        // The JVM closes a recording whose name begins so, once its stream has been left unread for two minutes.
        let name = format!("Remote Recording Stream: {}", Lease::new_name());
        let limits = Limits { duration: Some(Lease::TERM), max_age: None, max_size: Some(KEPT_BYTES) };
        let started = Instant::now();
        let recording = remote.start(&name, settings, limits)?;
        let stream = remote.open_stream(&recording, true).inspect_err(|_| _ = remote.discard(&recording))?;
        Ok(Self { remote, recording: Some(recording), stream, started, extended: started })
    }

    /// Returns false if somebody has closed the recording.
    fn read(&mut self, spool: &mut Spool) -> Result<bool, Error> {
        if let Some(recording) = self.recording.as_ref().filter(|_| self.extended.elapsed() > Lease::TERM / 4) {
            self.remote.extend(recording, self.started.elapsed() + Lease::TERM)?;
            self.extended = Instant::now();
        }
        // A JVM that writes faster than the network carries must not keep this from returning.
        for _ in 0..16 {
            match self.remote.read_stream(self.stream)?.value().bytes() {
                None => return Ok(false),
                Some([]) => break,
                Some(block) => spool.add_block(block)?,
            }
        }
        Ok(true)
    }
}

impl Feed for Download {
    fn poll(&mut self, spool: &mut Spool) -> Result<bool, Error> {
        let goes_on = self.read(spool).or_else(|error| ended_or(error, || self.remote.is_alive()))?;
        self.recording.take_if(|_| !goes_on);
        Ok(goes_on)
    }

    fn finish(mut self: Box<Self>, spool: &mut Spool) -> Result<(), Error> {
        let Some(recording) = &self.recording else { return Ok(()) };
        // The JVM has dropped the chunks that were read to their end, so this is only the rest.
        let rest = MappedFile::new(&self.remote.finish(recording)?)?;
        self.recording = None;
        spool.add_chunks(rest.as_ref())
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some(recording) = self.recording.take() {
            let _ = self.remote.discard(&recording);
        }
    }
}
