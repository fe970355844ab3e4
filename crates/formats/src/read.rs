//! Recognising an input by its content.

use std::io::Read;

use jlume_jfr::{Recording, Release, Times, is_recording};
use jlume_model::{Profile, SampleTable, Timestamp, Unit};

use crate::collapsed::{self, BILLION};
use crate::packed::Meter;
use crate::text::{self, Blocks};
use crate::{Error, packed, perf_script, pprof};

/// What a reader may leave out to be faster. The default leaves out nothing.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Only this event is needed.
    pub event: Option<String>,
    /// Only sums by stack and thread are needed: no times, spans or counters.
    pub sums_only: bool,
    /// In a very large input, times may be rounded and short spans dropped, with a note that says so.
    pub is_bounded: bool,
    /// Nothing before this moment is needed.
    pub from: Option<Timestamp>,
    /// Nothing from this moment on is needed.
    pub to: Option<Timestamp>,
    /// What reads perf.data, which takes the binaries and the unwinder of a Linux machine.
    pub perf_data: Option<Reader>,
}

/// Reads one format, or says why it cannot.
pub type Reader = fn(&[u8]) -> Result<Profile, String>;

fn is_perf_data(head: &[u8]) -> bool {
    head.starts_with(b"PERFILE2") || head.starts_with(b"2ELIFREP")
}

/// Reads a profile in any supported format, packed or not.
pub fn read(bytes: &[u8], options: &ReadOptions) -> Result<Profile, Error> {
    if is_streamed(bytes) { read_stream(&mut &*bytes, options) } else { read_whole(bytes, options) }
}

fn read_whole(bytes: &[u8], options: &ReadOptions) -> Result<Profile, Error> {
    if is_recording(bytes) {
        return read_jfr(&[bytes], options, None);
    }
    let without = || Err("perf.data can only be read on Linux; convert it there".to_owned());
    options.perf_data.map_or_else(without, |read| read(bytes)).map_err(Error::PerfData)
}

/// Whether an input that begins so is read front to back, so that [`read_stream`] needs less memory than [`read`].
pub fn is_streamed(head: &[u8]) -> bool {
    !is_recording(head) && !is_perf_data(head)
}

/// Like [`read`], without holding all of a text input in memory.
pub fn read_stream(input: &mut dyn Read, options: &ReadOptions) -> Result<Profile, Error> {
    let mut sum: Option<Profile> = None;
    let mut skipped = Vec::new();
    let cut = packed::each_file(input, &mut |head, file, meter| {
        match (read_plain(head, file, meter, options), &mut sum) {
            (Ok(profile), Some(sum)) => merge(sum, profile)?,
            (Ok(profile), None) => sum = Some(profile),
            (Err(error @ (Error::Empty | Error::Unrecognised)), _) => skipped.push(error),
            (Err(error), _) => return Err(error),
        }
        Ok(())
    })?;
    let Some(mut profile) = sum else { return Err(skipped.pop().unwrap_or(Error::Empty)) };
    if !skipped.is_empty() {
        profile.provenance.note(format!("Files in the archive that are not profiles: {}.", skipped.len()));
    }
    if cut {
        profile.provenance.note("The compressed input is cut short; what followed the cut is missing.");
    }
    Ok(profile)
}

fn read_plain(head: &[u8], file: &mut dyn Read, meter: &Meter, options: &ReadOptions) -> Result<Profile, Error> {
    if !is_streamed(head) {
        return read_whole(&meter.hold(file)?, options);
    }
    match text::decoded(head) {
        Some(text) if perf_script::is_perf_script(&text) => {
            perf_script::read(Blocks::new(file), meter, options.sums_only)
        }
        Some(_) => collapsed::read(Blocks::new(file), meter),
        None if pprof::could_start(head) => pprof::read(meter.hold(file)?, meter),
        None => Err(Error::Unrecognised),
    }
}

/// Reads the uncompressed files of one Flight Recorder recording.
pub fn read_jfr(files: &[&[u8]], options: &ReadOptions, release: Option<Release>) -> Result<Profile, Error> {
    let recording = Recording::open_files(files)?;
    let times = match options {
        ReadOptions { sums_only: true, .. } => Times::Dropped,
        ReadOptions { is_bounded: true, .. } => Times::Bounded,
        _ => Times::Exact,
    };
    let read = |event| {
        let options = jlume_jfr::ReadOptions { event, from: options.from, to: options.to, times, release };
        jlume_jfr::to_profile(&recording, &options)
    };
    // If the likely table is not there, the caller needs the others, to choose from or to list.
    if options.sums_only {
        let profile = read(Some(options.event.as_deref().unwrap_or("cpu")))?;
        if profile.tables.iter().any(|table| !table.samples.is_empty()) {
            return Ok(profile);
        }
    }
    let mut profile = read(None)?;
    // An event type that is part of a table, such as jdk.ThreadPark, has one of its own only when it is asked for.
    if let Some(ty) = options.event.as_deref().filter(|event| event.contains('.') && profile.table(event).is_none()) {
        profile.merge(&Profile {
            spans: Vec::new(),
            counters: Vec::new(),
            provenance: Default::default(),
            ..read(Some(ty))?
        });
    }
    Ok(profile)
}

/// Adds `other` to `sum`, unless an event has different units in the two.
pub fn merge(sum: &mut Profile, mut other: Profile) -> Result<(), Error> {
    for theirs in &mut other.tables {
        let Some(ours) = sum.tables.iter_mut().find(|table| table.event.name == theirs.event.name) else { continue };
        let alike = match (ours.event.unit, theirs.event.unit) {
            _ if ours.samples.is_empty() || theirs.samples.is_empty() => true,
            (Unit::Samples, Unit::Billionths) => scale_to_billionths(ours),
            (Unit::Billionths, Unit::Samples) => scale_to_billionths(theirs),
            (ours, theirs) => ours == theirs,
        };
        let (event, periods) = (&ours.event.name, (ours.event.period, theirs.event.period));
        if !alike {
            let (ours, theirs) = (ours.event.unit.name(), theirs.event.unit.name());
            return Err(Error::UnlikeUnits { event: event.clone(), ours, theirs });
        }
        if matches!(periods, (Some(ours), Some(theirs)) if ours != theirs) {
            sum.provenance.note(format!("The inputs sampled {event} at different rates; each sample counts as one."));
        }
    }
    sum.merge(&other);
    Ok(())
}

/// Gives whole numbers the unit of fractions, if they fit.
fn scale_to_billionths(table: &mut SampleTable) -> bool {
    let fits = table.total(Default::default()).checked_mul(BILLION).is_some();
    if fits {
        table.samples.iter_mut().for_each(|sample| sample.weight *= BILLION);
        table.event.unit = Unit::Billionths;
    }
    fits
}
