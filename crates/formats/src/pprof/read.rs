//! A pprof profile, with a table for each of its sample types.

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::time::Duration;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use jlume_model::{
    Event, Frame, FrameId, FrameKind, Function, Profile, Sample, SampleTable, Symbols, Thread, ThreadId, Timestamp,
    Unit,
};
use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, decode_key, skip_field};

use super::proto;
use crate::Error;
use crate::flat::CONVENTIONS;
use crate::limits::MAX_EVENTS;
use crate::packed::Meter;

/// How many frames the samples may unfold into for each byte of the file.
const FRAMES_PER_BYTE: usize = 32;

/// Whether a file that begins so could be one: its first field is one that the message has.
pub(crate) fn could_start(head: &[u8]) -> bool {
    head.first().is_some_and(|key| matches!((key >> 3, key & 7), (1..=6 | 11 | 13, 2) | (7..=10 | 12..=15, 0)))
}

/// How many entries decoding the message can give, found without keeping any.
fn entries(mut bytes: &[u8]) -> Option<usize> {
    const LOCATION: u32 = 4;
    const COMMENTS: u32 = 13;
    let mut entries = 0;
    while !bytes.is_empty() {
        let ((tag, wire_type), before) = (decode_key(&mut bytes).ok()?, bytes.len());
        skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).ok()?;
        // These hold lists, of which an item takes as much memory as a quarter of its bytes would as entries.
        entries += 1 + if matches!(tag, LOCATION | COMMENTS) { (before - bytes.len()) / 4 } else { 0 };
    }
    Some(entries)
}

pub(crate) fn read(bytes: Vec<u8>, meter: &Meter) -> Result<Profile, Error> {
    let mut entries = entries(&bytes).ok_or(Error::Unrecognised)?;
    meter.admit(entries)?;
    let mut budget = bytes.len().saturating_mul(FRAMES_PER_BYTE);
    let message = proto::Profile::decode(Bytes::from(bytes)).map_err(|_| Error::Unrecognised)?;
    if message.sample_type.is_empty() || message.string_table.first().is_none_or(|first| !first.is_empty()) {
        return Err(Error::Unrecognised);
    } else if message.sample_type.len() > MAX_EVENTS {
        return Err(Error::TooManyEvents);
    }
    let mut profile = Profile::default();
    let locations = message.locations(&mut profile.symbols)?;
    let mut columns = message.columns()?;
    let mut threads = HashMap::new();
    for sample in &message.sample {
        entries += columns.len().saturating_sub(1);
        meter.admit(entries + sample.len())?;
        let sample = proto::Sample::decode(sample.as_ref()).map_err(|_| Error::Pprof("a sample is damaged"))?;
        if sample.value.len() != message.sample_type.len() {
            return Err(Error::Pprof("a sample's values do not match the sample types"));
        } else if sample.value.iter().any(|value| *value < 0) {
            return Err(Error::Pprof("it has negative values, as a difference does; give jlume diff the two profiles"));
        }
        let mut stack = None;
        for id in sample.location_id.iter().rev() {
            let frames = locations.get(id).ok_or(Error::Pprof("a sample names a location that is missing"))?;
            budget = budget.checked_sub(frames.len()).ok_or(Error::Pprof("its stacks exceed 32 frames a byte"))?;
            stack = frames.iter().fold(stack, |parent, frame| Some(profile.symbols.push(parent, *frame)));
            meter.admit(entries + profile.symbols.stacks.len())?;
        }
        let name = sample.label.iter().find(|label| message.is_thread_key(label.key));
        let thread = name.map(|label| message.thread(label.text, &mut threads, &mut profile.symbols)).transpose()?;
        columns.iter_mut().for_each(|column| column.add(&sample.value, Sample { thread, ..Sample::new(stack, 0) }));
    }
    let period_type = message.period_type.unwrap_or_default();
    let (unit, scale) = unit(&message.text(period_type.unit)?);
    let period = Some(message.period.saturating_mul(scale)).filter(|period| unit == Unit::Nanoseconds && *period > 0);
    for column in columns {
        let mut table = column.finish(period);
        if profile.table(&table.event.name).is_some() {
            table.event.name += &format!("-{}", profile.tables.len() + 1);
        }
        profile.tables.push(table);
    }
    let provenance = &mut profile.provenance;
    provenance.start = (message.time_nanos > 0).then(|| Timestamp::from_nanos(message.time_nanos));
    let duration = (message.duration_nanos > 0).then(|| Duration::from_nanos(message.duration_nanos));
    provenance.end = provenance.start.zip(duration).map(|(start, duration)| start.after(duration));
    for comment in message.comment.iter().take(100) {
        provenance.note(message.text(*comment)?);
    }
    Ok(profile)
}

/// A table, and which of a sample's values fill it.
struct Column {
    table: SampleTable,
    count: Option<usize>,
    weight: usize,
    scale: u64,
    /// Whether the weights are time that a timer may have sampled.
    is_timer: bool,
}

impl Column {
    fn add(&mut self, values: &[i64], sample: Sample) {
        let weight = values[self.weight].cast_unsigned().saturating_mul(self.scale);
        let count = self.count.map_or(1, |index| u32::try_from(values[index]).unwrap_or(u32::MAX));
        if weight > 0 {
            self.table.samples.push(Sample { count, weight, ..sample });
        }
    }

    /// Counts time in samples, where that loses nothing.
    fn finish(mut self, period: Option<u64>) -> SampleTable {
        let SampleTable { event, samples } = &mut self.table;
        if let Some(period) =
            period.filter(|period| self.is_timer && samples.iter().all(|row| row.weight % period == 0))
        {
            for sample in samples {
                sample.weight /= period;
                sample.count = sample.weight.try_into().unwrap_or(u32::MAX);
            }
            event.unit = Unit::Samples;
        }
        event.period = period.filter(|_| event.unit == Unit::Samples).map(Duration::from_nanos);
        self.table
    }
}

/// jlume's unit for one of pprof's, and what to multiply by.
fn unit(name: &str) -> (Unit, u64) {
    match name {
        "nanoseconds" | "ns" => (Unit::Nanoseconds, 1),
        "microseconds" | "us" => (Unit::Nanoseconds, 1000),
        "milliseconds" | "ms" => (Unit::Nanoseconds, 1_000_000),
        "seconds" | "s" => (Unit::Nanoseconds, 1_000_000_000),
        "bytes" => (Unit::Bytes, 1),
        "kilobytes" => (Unit::Bytes, 1024),
        "billionths" => (Unit::Billionths, 1),
        _ => (Unit::Count, 1),
    }
}

impl proto::Profile {
    fn bytes(&self, index: u64) -> Option<&[u8]> {
        self.string_table.get(usize::try_from(index).ok()?).map(Bytes::as_ref)
    }

    fn text(&self, index: u64) -> Result<Cow<'_, str>, Error> {
        let bytes = self.bytes(index).ok_or(Error::Pprof("it names a string that is missing"))?;
        Ok(String::from_utf8_lossy(bytes))
    }

    fn is_thread_key(&self, key: u64) -> bool {
        matches!(self.bytes(key), Some(b"thread" | b"thread_name" | b"thread name" | b"thread.name"))
    }

    fn thread(&self, name: u64, known: &mut HashMap<u64, ThreadId>, symbols: &mut Symbols) -> Result<ThreadId, Error> {
        if let Some(thread) = known.get(&name) {
            return Ok(*thread);
        }
        let thread = Thread { name: Some(symbols.strings.intern(&self.text(name)?)), ..Thread::default() };
        Ok(*known.entry(name).or_insert(symbols.threads.intern(thread)))
    }

    /// A count and the weight that follows it, such as `alloc_objects` and `alloc_space`, make one table.
    fn columns(&self) -> Result<Vec<Column>, Error> {
        let mut types = Vec::new();
        for value_type in &self.sample_type {
            let (name, unit_name) = (self.text(value_type.kind)?, self.text(value_type.unit)?);
            if name.len().max(unit_name.len()) > 1024 {
                return Err(Error::Pprof("a sample type's name is longer than 1 KiB"));
            }
            types.push((name, unit(&unit_name)));
        }
        let period_name = self.text(self.period_type.unwrap_or_default().kind)?;
        let counts_next = |index: usize| match (&types[index], types.get(index + 1)) {
            ((name, (Unit::Count, _)), Some((_, (next, _)))) => *next != Unit::Count || name == "samples",
            _ => false,
        };
        let columns = (0..types.len()).filter(|index| !counts_next(*index)).map(|index| {
            let (name, (unit, scale)) = &types[index];
            let is_samples = name == "samples" && *unit == Unit::Count;
            let is_timer = *unit == Unit::Nanoseconds && *name == period_name;
            let name: &str = if is_samples && !period_name.is_empty() { &period_name } else { name };
            let name = CONVENTIONS.iter().find(|(_, theirs)| *theirs == name).map_or(name, |(ours, _)| ours);
            let event = Event::new(name, if is_samples { Unit::Samples } else { *unit });
            let count = index.checked_sub(1).filter(|before| counts_next(*before)).or(is_samples.then_some(index));
            Column { table: SampleTable { event, samples: Vec::new() }, count, weight: index, scale: *scale, is_timer }
        });
        Ok(columns.collect())
    }

    /// A frame for each function's id.
    fn functions(&self, symbols: &mut Symbols) -> Result<HashMap<u64, Frame>, Error> {
        let names = self.function.iter().map(|function| {
            // Go's `pkg.Type.Method` would pass for Java.
            let is_go = self.bytes(function.filename).is_some_and(|file| file.ends_with(b".go"));
            (function.id, if function.name == 0 { function.system_name } else { function.name }, is_go)
        });
        self.frames_by_id(names, |name, is_go| {
            let frame = if is_go { symbols.frame(name, FrameKind::Native) } else { symbols.imported_frame(name) };
            symbols[frame]
        })
    }

    /// For each mapping's id, the frame of an unknown function in its file.
    fn files(&self, symbols: &mut Symbols) -> Result<HashMap<u64, Frame>, Error> {
        self.frames_by_id(self.mapping.iter().map(|mapping| (mapping.id, mapping.filename, ())), |file, ()| {
            let frame = symbols.perf_frames("", file)[0];
            symbols[frame]
        })
    }

    /// Makes each string's frame once, however many records name it.
    fn frames_by_id<T>(
        &self,
        records: impl Iterator<Item = (u64, u64, T)>,
        mut make: impl FnMut(&str, T) -> Frame,
    ) -> Result<HashMap<u64, Frame>, Error> {
        let mut made = HashMap::new();
        let frame = |(id, name, more)| match made.entry(name) {
            Entry::Occupied(entry) => Ok((id, *entry.get())),
            Entry::Vacant(entry) => Ok((id, *entry.insert(make(&self.text(name)?, more)))),
        };
        records.map(frame).collect()
    }

    /// The frames of each location, outermost first.
    fn locations(&self, symbols: &mut Symbols) -> Result<HashMap<u64, Vec<FrameId>>, Error> {
        let (functions, files) = (self.functions(symbols)?, self.files(symbols)?);
        let mut locations = HashMap::new();
        for location in &self.location {
            let file = files.get(&location.mapping_id);
            let mut frames = Vec::new();
            for line in location.line.iter().rev() {
                let named = functions.get(&line.function_id).ok_or(Error::Pprof("a function is missing"))?;
                let mut frame = Frame { line: u32::try_from(line.line).ok().and_then(NonZeroU32::new), ..*named };
                match file {
                    _ if frame.kind.is_java() && !frames.is_empty() => frame.kind = FrameKind::Inlined,
                    Some(file) if !frame.kind.is_java() => {
                        let function = Function { module: symbols[file.function].module, ..symbols[frame.function] };
                        frame = Frame { function: symbols.functions.intern(function), kind: file.kind, ..frame };
                    }
                    _ => {}
                }
                frames.push(symbols.frames.intern(frame));
            }
            if frames.is_empty() {
                let kind = file.map_or(FrameKind::Unknown, |file| file.kind);
                frames.push(symbols.frame(&format!("{:#x}", location.address), kind));
            }
            locations.insert(location.id, frames);
        }
        Ok(locations)
    }
}
