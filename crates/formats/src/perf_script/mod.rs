//! The text that `perf script` prints, and simpleperf's imitation of it.

mod line;

use hashbrown::HashMap;
use jlume_model::{Event, FrameId, Profile, Sample, SampleTable, Sums, Thread, ThreadId, Timestamp, Unit};

use self::line::{Header, Location};
use crate::limits::MAX_EVENTS;
use crate::packed::Meter;
use crate::text::{self, Blocks};
use crate::{Error, UNNAMED_EVENT};

const RECENT_LINES: usize = 14_000;

/// The default of `kernel.perf_event_max_stack` and of `perf script --max-stack`.
const PERF_MAX_STACK: usize = 127;

/// Whether text that begins so is perf script's.
pub(crate) fn is_perf_script(head: &[u8]) -> bool {
    let is_telling = |line: &[u8]| {
        // Collapsed text has semicolons between its frames, and ends in a number.
        let ends_in_number = line.trim_ascii_end().last().is_some_and(u8::is_ascii_digit);
        match Header::parse(line) {
            Some(header) => header.time.is_some() && !header.thread.contains(&b';'),
            None => Location::parse(line)
                .is_some_and(|location| !ends_in_number && (line.starts_with(b"\t") || !location.file.is_empty())),
        }
    };
    let mut lines = text::lines(head).filter(|line| !line.starts_with(b"#")).take(100).peekable();
    (lines.peek().is_none() && head.starts_with(b"# ========")) || lines.any(is_telling)
}

pub(crate) fn read(text: Blocks, meter: &Meter, sums_only: bool) -> Result<Profile, Error> {
    let mut reader = Reader { sums_only, ..Reader::default() };
    text.each_line(|line| reader.line(line).and_then(|()| meter.admit(reader.entries())))?;
    reader.finish()
}

#[derive(Default)]
struct Reader {
    profile: Profile,
    /// The frames of each symbol and file, innermost first.
    locations: HashMap<Box<[u8]>, Box<[FrameId]>>,
    key: Vec<u8>,
    /// The frame of each recent line that has just one. Callers' lines recur byte for byte, and so need no parsing.
    recent: HashMap<Box<[u8]>, FrameId>,
    sums_only: bool,
    /// By table, the sums, and the latest sample, which is held back so that the last one can keep its time.
    sums: Vec<(Sums, Option<Sample>)>,
    tables: HashMap<Box<[u8]>, usize>,
    /// The sample being read, and the index of its table.
    open: Option<(usize, Sample)>,
    /// Its frames so far, innermost first.
    frames: Vec<FrameId>,
    /// The frame on its header line, which counts only if no others follow.
    header_frames: Vec<FrameId>,
    has_headers: bool,
    /// Whether the last header was of a record that is no sample.
    is_skipping: bool,
    after_blank: bool,
    rows: usize,
    at_max_stack: u64,
    skipped: u64,
}

impl Reader {
    fn entries(&self) -> usize {
        self.rows + self.frames.len() + self.profile.symbols.stacks.len()
    }

    fn line(&mut self, line: &[u8]) -> Result<(), Error> {
        if line.starts_with(b"\t") && !line.trim_ascii_end().is_empty() {
            return self.frame(line);
        }
        if line.trim_ascii().is_empty() {
            self.after_blank = true;
            // With no field of a header chosen, only blank lines part the samples.
            if !self.has_headers {
                self.close();
            }
            return Ok(());
        }
        match Header::parse(line) {
            _ if line.starts_with(b"# ") || line.trim_ascii_end() == b"#" => self.comment(line),
            Some(header) => self.header(&header)?,
            None if Location::parse(line).is_some_and(|at| !at.file.is_empty()) => self.frame(line)?,
            // Source lines and registers are indented.
            None if line.starts_with(b" ") => {}
            // A header may be no more than a name and an id; perf puts a space after each field.
            None if line.ends_with(b" ") && (self.after_blank || !self.has_headers) => {
                self.header(&Header::of_thread(line))?;
            }
            None => self.skipped += 1,
        }
        Ok(())
    }

    fn comment(&mut self, line: &[u8]) {
        if let Some(host) = line.strip_prefix(b"# hostname : ") {
            self.profile.provenance.host = Some(String::from_utf8_lossy(host.trim_ascii()).into_owned());
        }
    }

    fn header(&mut self, header: &Header) -> Result<(), Error> {
        self.close();
        (self.has_headers, self.after_blank) = (true, false);
        let record = if header.event.is_empty() { header.rest } else { header.event };
        self.is_skipping = record.starts_with(b"PERF_RECORD_");
        if self.is_skipping {
            if let Some(lost) = record.strip_prefix(b"PERF_RECORD_LOST lost ").and_then(line::number) {
                self.profile.provenance.lose("ring buffer full", lost);
            }
            return Ok(());
        }
        let (thread, time) = (self.thread(header), header.time.map(Timestamp::from_nanos));
        let sample = Sample { thread, time, ..Sample::new(None, header.period.unwrap_or(1)) };
        self.open = Some((self.table(header.event)?, sample));
        // A tracepoint's fields can look like a frame too, but have no file.
        if let Some(location) = Location::parse(header.rest).filter(|at| !at.file.is_empty()) {
            self.push(&location);
            std::mem::swap(&mut self.frames, &mut self.header_frames);
        }
        Ok(())
    }

    fn thread(&mut self, header: &Header) -> Option<ThreadId> {
        let symbols = &mut self.profile.symbols;
        let name = (!header.thread.is_empty()).then(|| symbols.strings.intern(&String::from_utf8_lossy(header.thread)));
        let thread = Thread { name, os_id: header.tid, pid: header.pid, ..Thread::default() };
        (thread != Thread::default()).then(|| symbols.threads.intern(thread))
    }

    fn table(&mut self, event: &[u8]) -> Result<usize, Error> {
        if let Some(index) = self.tables.get(event) {
            return Ok(*index);
        }
        if self.tables.len() == MAX_EVENTS {
            return Err(Error::TooManyEvents);
        }
        let name = if event.is_empty() { UNNAMED_EVENT.into() } else { String::from_utf8_lossy(event) };
        self.profile.tables.push(SampleTable { event: Event::new(name, Unit::Count), samples: Vec::new() });
        self.sums.push(Default::default());
        self.tables.insert(event.into(), self.tables.len());
        Ok(self.tables.len() - 1)
    }

    fn frame(&mut self, line: &[u8]) -> Result<(), Error> {
        if self.is_skipping {
            return Ok(());
        }
        if self.open.is_none() {
            self.open = Some((self.table(b"")?, Sample::new(None, 1)));
        }
        if let Some(frame) = self.recent.get(line) {
            self.frames.push(*frame);
            return Ok(());
        }
        let (before, location) = (self.frames.len(), Location::parse(line));
        self.push(location.as_ref().unwrap_or(&Location { symbol: b"", file: b"" }));
        if location.is_none() {
            self.skipped += 1;
        } else if let [frame] = self.frames[before..] {
            if self.recent.len() == RECENT_LINES {
                self.recent.clear();
            }
            self.recent.insert(line.into(), frame);
        }
        Ok(())
    }

    fn push(&mut self, location: &Location) {
        self.key.clear();
        self.key.extend_from_slice(location.symbol);
        self.key.push(b'\n');
        self.key.extend_from_slice(location.file);
        if let Some(frames) = self.locations.get(self.key.as_slice()) {
            return self.frames.extend_from_slice(frames);
        }
        let (symbol, file) = (String::from_utf8_lossy(location.symbol), String::from_utf8_lossy(location.file));
        let mut frames = self.profile.symbols.perf_frames(&symbol, &file);
        frames.reverse();
        self.frames.extend_from_slice(&frames);
        self.locations.insert(self.key.as_slice().into(), frames.into());
    }

    fn close(&mut self) {
        let Some((table, sample)) = self.open.take() else { return };
        self.at_max_stack += u64::from(self.frames.len() == PERF_MAX_STACK);
        let frames = if self.frames.is_empty() { &self.header_frames } else { &self.frames };
        let stack = self.profile.symbols.stack(frames.iter().rev().copied());
        let (sample, rows) = (Sample { stack, ..sample }, &mut self.profile.tables[table].samples);
        let (sums, latest) = &mut self.sums[table];
        let before = rows.len();
        if !self.sums_only || rows.is_empty() {
            rows.push(sample);
        } else if let Some(earlier) = latest.replace(sample) {
            sums.add(rows, Sample { time: None, ..earlier });
        }
        self.rows += rows.len() - before;
        self.frames.clear();
        self.header_frames.clear();
    }

    fn finish(mut self) -> Result<Profile, Error> {
        self.close();
        let Self { mut profile, at_max_stack, skipped, sums, .. } = self;
        profile.tables.iter_mut().zip(sums).for_each(|(table, (_, last))| table.samples.extend(last));
        if profile.tables.is_empty() {
            return Err(Error::NoSamples);
        }
        profile.name_perf_events();
        let times = || profile.tables.iter().flat_map(|table| &table.samples).filter_map(|sample| sample.time);
        (profile.provenance.start, profile.provenance.end) = (times().min(), times().max());
        if at_max_stack > 0 {
            profile.provenance.note(format!(
                "Stacks with exactly {PERF_MAX_STACK} frames, where perf cuts them by default: {at_max_stack}. Raise \
                 kernel.perf_event_max_stack, or use jlume record."
            ));
        }
        if skipped > 0 {
            profile.provenance.note(format!("Lines that are not perf script's: {skipped}."));
        }
        Ok(profile)
    }
}
