//! What continuous profiling has stored: `SERVICE/START-PID-EVENT.jfr`, with START in milliseconds since 1970.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use jlume_model::{Profile, Timestamp, Weight};

use crate::chunks::{self, ChunkFile};
use crate::config::{Continuous, Event};
use crate::refusal::Refusal;
use crate::sampler::{CHUNK_TIME, Sink};
use crate::share::Sum;
use crate::targets::{Target, service_name};
use crate::{State, entries};

/// Retention deletes whole files, so each holds at most this time, and this part of the limits.
const FILE_TIME: Duration = Duration::from_secs(600);
const FILES_IN_LIMIT: u32 = 16;

pub(crate) struct History {
    folder: PathBuf,
}

pub(crate) struct Segment {
    path: PathBuf,
    pid: u32,
    event: String,
    pub time: Range<Timestamp>,
    pub bytes: u64,
}

impl Segment {
    fn of(path: PathBuf) -> Option<Self> {
        let (start, rest) = path.file_name()?.to_str()?.strip_suffix(".jfr")?.split_once('-')?;
        let ((pid, event), file) = (rest.split_once('-')?, path.metadata().ok()?);
        let since_1970 = |time| Timestamp::from_nanos(0).after(time);
        let end = since_1970(file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?);
        let time = since_1970(Duration::from_millis(start.parse().ok()?))..end;
        Some(Self { pid: pid.parse().ok()?, event: event.to_owned(), time, bytes: file.len(), path })
    }
}

fn segments(folder: &Path) -> Vec<Segment> {
    let mut segments: Vec<_> = entries(folder).filter_map(Segment::of).collect();
    segments.sort_by_key(|segment| segment.time.start);
    segments
}

impl History {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Each service with its files, oldest first.
    pub fn services(&self) -> impl Iterator<Item = (String, Vec<Segment>)> {
        entries(&self.folder).filter_map(|path| Some((path.file_name()?.to_str()?.to_owned(), segments(&path))))
    }

    /// A stretch of a service's history, of all its processes or of one.
    pub fn read(
        &self,
        service: &str,
        pid: Option<u32>,
        event: Event,
        range: &Range<Timestamp>,
    ) -> Result<Profile, Refusal> {
        let (mut sum, service) = (Sum::default(), service_name(service));
        let is_wanted = |segment: &Segment| {
            // Samples may be older than their chunk, and a file system's clock is coarse.
            segment.time.start < range.end.after(CHUNK_TIME)
                && segment.time.end.after(CHUNK_TIME) >= range.start
                && pid.is_none_or(|pid| pid == segment.pid)
                && event.table().is_none_or(|event| event == segment.event)
        };
        let stretch = range.start..range.end.after(CHUNK_TIME);
        for segment in segments(&self.folder.join(&service)).into_iter().filter(is_wanted) {
            let read = fs::read(&segment.path).map_err(|error| error.to_string()).and_then(|bytes| {
                chunks::read(&chunks::whole_chunks(&bytes, Some(&stretch)), Some(range))
                    .map_err(|error| error.to_string())
            });
            match read {
                Ok(piece) => piece.iter().for_each(|piece| sum.add(piece)),
                Err(error) => sum.profile.provenance.note(format!("Part of the history is missing: {error}.")),
            }
        }
        let provenance = &mut sum.profile.provenance;
        if provenance.start >= provenance.end {
            let [from, to] = [range.start, range.end].map(crate::date);
            return Err(Refusal::not_found(format!(
                "{service} has no history of {} from {from} to {to}; /v1/services says what there is",
                event.name()
            )));
        }
        (provenance.target, provenance.pid) = (Some(service), pid);
        Ok(sum.profile)
    }

    /// Deletes the oldest files until the rest is within the limits, and returns its size.
    pub fn prune(&self, limits: &Continuous) -> u64 {
        let mut all: Vec<_> = self.services().flat_map(|(_, segments)| segments).collect();
        all.sort_by_key(|segment| segment.time.end);
        let mut bytes: u64 = all.iter().map(|segment| segment.bytes).sum();
        for segment in all {
            let is_old = Timestamp::now().since(segment.time.end) > limits.max_age.0;
            if (is_old || bytes > limits.max_size.0) && fs::remove_file(&segment.path).is_ok() {
                bytes -= segment.bytes;
                // This removes only an empty folder.
                segment.path.parent().map(fs::remove_dir);
            }
        }
        bytes
    }
}

/// Stores one event of one target, and queues it for the receivers.
pub(crate) struct Chronicler {
    state: Arc<State>,
    target: Arc<Target>,
    event: Event,
    file: Option<(ChunkFile, Timestamp)>,
    /// The samples that could not be written since the last chunk, if writing is failing.
    unwritten: Option<u64>,
}

impl Chronicler {
    pub fn new(state: Arc<State>, target: Arc<Target>, event: Event) -> Self {
        Self { state, target, event, file: None, unwritten: None }
    }

    fn store(&mut self, piece: &Profile) -> std::io::Result<()> {
        let (limits, start) = (&self.state.config.continuous, piece.provenance.start.unwrap_or_else(Timestamp::now));
        self.file.take_if(|(file, since)| {
            start.since(*since) >= FILE_TIME.min(limits.max_age.0 / FILES_IN_LIMIT)
                || file.len() >= limits.max_size.0 / u64::from(FILES_IN_LIMIT)
                || file.is_deleted()
        });
        let (file, _) = match &mut self.file {
            Some(file) => file,
            none => {
                let name =
                    format!("{}-{}-{}.jfr", start.nanos() / 1_000_000, self.target.identity.0, self.event.name());
                none.insert((
                    ChunkFile::create(&self.state.history.folder.join(&self.target.service).join(name))?,
                    start,
                ))
            }
        };
        file.append(piece)
    }
}

impl Sink for Chronicler {
    fn add(&mut self, mut piece: Profile) -> Result<(), Refusal> {
        const REASON: &str = "history could not be written";
        self.state.queues.iter().for_each(|queue| queue.add(&self.target, &piece));
        piece.provenance.lose(REASON, self.unwritten.unwrap_or(0));
        let Err(error) = self.store(&piece) else {
            self.unwritten = None;
            return Ok(());
        };
        if self.unwritten.is_none() {
            (self.state.log)(&format!("Warning: cannot write the history of {}: {error}", self.target.service));
        }
        let samples = piece.tables.iter().map(|table| table.total(Weight::Samples)).sum();
        *self.unwritten.get_or_insert(0) += samples;
        self.state.tally.lose(REASON, samples);
        Ok(())
    }
}
