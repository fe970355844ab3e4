//! Where a recording goes while it runs: JFR outputs get a chunk every few seconds, and the others get it at the end.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jlume_capture::Capture;
use jlume_formats::Format;
use jlume_jfr::Writer;
use jlume_model::Profile;

use crate::destination::{Destination, Draft};
use crate::output::Outputs;
use crate::{Usage, say};

/// The most that a crash loses.
const CHUNK_TIME: Duration = Duration::from_secs(5);
/// Beyond this many rows, samples that are kept for the end are added up over ever longer intervals.
const MOST_ROWS: usize = 1 << 20;
/// Beyond this many stacks or rows, what is kept for the terminal's summary alone starts again.
const MOST_FOR_SUMMARY: usize = MOST_ROWS / 2;

pub struct Store {
    outputs: Outputs,
    streams: Vec<(Destination, Draft, Writer)>,
    /// Everything that has been taken out of the capture.
    kept: Profile,
    resolution: Duration,
    row_limit: usize,
    samples: u64,
    /// Why a stream could not be written.
    failure: Option<anyhow::Error>,
    /// Whether the summary is to be of the last chunks alone.
    is_frugal: bool,
    due: Instant,
}

impl Store {
    pub fn new(mut outputs: Outputs, is_frugal: bool) -> Result<Self> {
        let open = |destination: Destination| {
            let draft = destination.open().with_context(|| format!("cannot write {}", destination.path().display()))?;
            Ok((destination, draft, Writer::default()))
        };
        let streams = outputs.take(Format::Jfr).into_iter().map(open).collect::<Result<_>>()?;
        if is_frugal && outputs.iter().next().is_some() {
            return Err(Usage(
                "--low-memory writes only .jfr files; `jlume convert` makes the others from one".to_owned(),
            )
            .into());
        }
        let (resolution, due) = (Duration::from_millis(10), Instant::now() + CHUNK_TIME);
        Ok(Self {
            outputs,
            streams,
            kept: Profile::default(),
            resolution,
            row_limit: MOST_ROWS,
            samples: 0,
            failure: None,
            is_frugal,
            due,
        })
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    /// Whether there is still somewhere to write to.
    pub fn has_outputs(&self) -> bool {
        !self.streams.is_empty() || self.outputs.iter().next().is_some()
    }

    /// How many samples have been taken out of the capture.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// Moves what the capture has into the store, if that is due.
    pub fn update(&mut self, capture: &mut Capture) {
        if self.due > Instant::now() {
            return;
        }
        self.due = Instant::now() + CHUNK_TIME;
        let profile = capture.profile();
        let rows = |profile: &Profile| profile.tables.iter().map(|table| table.samples.len()).sum::<usize>();
        if self.streams.is_empty() && rows(profile) < MOST_ROWS {
            return;
        }
        self.write_chunk(profile);
        let is_too_large = self.is_frugal || self.kept.symbols.stacks.len().max(rows(&self.kept)) > MOST_FOR_SUMMARY;
        if is_too_large && self.outputs.iter().next().is_none() {
            self.kept = Profile::default();
            self.kept.provenance.note("This summary is only of the recording's end; `jlume report` reads all of it.");
        }
        self.kept.merge(profile);
        self.samples += rows(profile) as u64;
        capture.clear_recorded();
        if rows(&self.kept) > self.row_limit {
            self.resolution *= 4;
            self.kept.tables.iter_mut().for_each(|table| table.aggregate(Some(self.resolution)));
            self.row_limit = MOST_ROWS.max(2 * rows(&self.kept));
        }
    }

    /// Writes the end of the recording, and returns what the summary is to be of.
    pub fn finish(mut self, rest: Profile) -> (Profile, Result<()>) {
        self.write_chunk(&rest);
        for (destination, ..) in self.streams.iter().filter(|(destination, ..)| destination.is_file()) {
            say(&format!("Wrote {}", destination.path().display()));
        }
        let profile = if self.kept.tables.is_empty() {
            rest
        } else {
            self.kept.merge(&rest);
            self.kept
        };
        let written = self.outputs.write(&profile, None);
        (profile, self.failure.map_or(written, Err))
    }

    /// Adds a chunk to each stream. One that fails gets no more, so that it keeps the chunks that it has.
    fn write_chunk(&mut self, profile: &Profile) {
        self.streams.retain_mut(|(destination, draft, writer)| {
            let written =
                writer.write_chunk(profile, draft).map_err(anyhow::Error::from).and_then(|()| Ok(draft.publish()?));
            let Err(error) = written.with_context(|| format!("cannot write {}", destination.path().display())) else {
                return true;
            };
            self.failure = self.failure.take().or(Some(error).filter(|error| !crate::reader_left(error)));
            false
        });
    }
}
