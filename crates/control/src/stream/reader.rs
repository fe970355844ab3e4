//! Reads each byte of a JVM's chunks once, however often and in whatever state they are offered.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use jlume_jfr::{Chunk, Event, Header, Record};

use crate::recorder::{Error, read_header};

/// A JVM starts a new chunk soon after 12 MB, unless it is told otherwise.
const MAX_CHUNK: u64 = 2 << 30;

/// The events that a JVM wrote at one time, in the order in which they ended.
///
/// Dropping a batch before asking for the next saves a copy of its chunk.
#[derive(Clone, Debug)]
pub struct Batch {
    chunk: Arc<Chunk<'static>>,
    records: Vec<Record>,
    gap: Option<Duration>,
}

impl Batch {
    /// The events, as the JVM wrote them: those that describe its environment and command line may hold secrets.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        self.records.iter().filter_map(|record| self.chunk.event(*record))
    }

    /// The chunk that they are in, for its types and clock.
    pub fn chunk(&self) -> &Chunk<'static> {
        &self.chunk
    }

    /// How long a stretch of events is missing before this batch. That happens only if this process was suspended,
    /// or the JVM was, for long enough that the recording ended by itself or dropped data.
    pub fn gap(&self) -> Option<Duration> {
        self.gap
    }
}

#[derive(Default)]
pub(super) struct Reader {
    /// The file being read, and where its next or growing chunk starts.
    file: Option<(File, u64)>,
    chunk: Option<Arc<Chunk<'static>>>,
}

impl Reader {
    pub(super) fn switch_to(&mut self, file: File) {
        self.file = Some((file, 0));
    }

    /// What is new in the present file.
    pub(super) fn next(&mut self) -> Result<Option<Batch>, Error> {
        loop {
            let Some((file, offset)) = &mut self.file else { return Ok(None) };
            let is_flushed = |header: &Header| header.metadata_offset != 0 && header.size > Header::SIZE as u64;
            let Some(header) = read_header(file, *offset).filter(is_flushed) else { return Ok(None) };
            if header.size > MAX_CHUNK {
                return Err(io::Error::other("a chunk is larger than 2 GiB").into());
            }
            let read_from = |known: usize| {
                let mut bytes = vec![0; header.size as usize - known];
                file.read_exact_at(&mut bytes, *offset + known as u64).map(|()| bytes)
            };
            let batch = advance(&mut self.chunk, header, read_from)?;
            if header.is_finished() {
                *offset += header.size;
            }
            if batch.is_some() || !header.is_finished() {
                return Ok(batch);
            }
        }
    }
}

/// Moves on to the chunk, and the state of it, that `header` describes, unless that has been seen.
fn advance(
    current: &mut Option<Arc<Chunk<'static>>>,
    header: Header,
    read_from: impl Fn(usize) -> io::Result<Vec<u8>>,
) -> Result<Option<Batch>, Error> {
    let previous = current.as_ref().map(|chunk| *chunk.header());
    if previous.is_some_and(|seen| (header.start_ticks, header.size) <= (seen.start_ticks, seen.size)) {
        return Ok(None);
    }
    let continued = previous.filter(|seen| seen.start_ticks == header.start_ticks);
    let from = continued.map_or(Header::SIZE, |seen| seen.size as usize);
    let chunk = match current.take().filter(|_| continued.is_some()).and_then(Arc::into_inner) {
        Some(mut chunk) => chunk.grow(header, &read_from(from)?).map(|_| chunk)?,
        None => {
            let mut bytes = read_from(0)?;
            // The file's header may be newer by now.
            bytes[..Header::SIZE].copy_from_slice(&header.to_bytes());
            Chunk::new(bytes)?
        }
    };
    // Old JDKs stamp chunks in milliseconds.
    let gap = previous.filter(|_| continued.is_none()).and_then(|seen| {
        let nanos = header.start_nanos.saturating_sub(seen.start_nanos).saturating_sub(seen.duration_nanos);
        u64::try_from(nanos).ok().map(Duration::from_nanos).filter(|gap| gap.as_millis() > 2)
    });
    // The JVM writes its buffers in any order, even those of one thread.
    let mut events: Vec<_> = chunk.events_from(from).map(|event| (event.end_ticks(), event.record)).collect();
    events.sort_by_key(|(end, _)| *end);
    let records = events.into_iter().map(|(_, record)| record).collect();
    Ok(Some(Batch { chunk: current.insert(chunk.into()).clone(), records, gap }))
}
