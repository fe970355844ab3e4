//! A file as a list of chunks, whatever state it is in.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::{Damage, Error};
use crate::legacy;
use crate::reader::{Chunk, Header, KnownMetadata};

/// Told of each part of the file that has been read, so that its pages can be given back.
pub type Release<'a> = &'a (dyn Fn(&[u8]) + Sync);

/// Whether `bytes` begin as an uncompressed Flight Recorder file does.
pub fn is_recording(bytes: &[u8]) -> bool {
    bytes.starts_with(&Header::MAGIC)
}

/// The chunks of a file. Opening reads only their headers.
pub struct Recording<'a> {
    chunks: Vec<&'a [u8]>,
    ranges: Vec<Range<usize>>,
    damage: Vec<Damage>,
    known: KnownMetadata,
    release: Option<Release<'a>>,
}

impl<'a> Recording<'a> {
    /// Finds the chunks in an uncompressed file, or in several files joined end to end.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::open_files(&[bytes])
    }

    /// Finds the chunks in the files of one recording, such as a JVM's repository. Offsets count as if the files were
    /// joined.
    pub fn open_files(files: &[&'a [u8]]) -> Result<Self, Error> {
        let first = files.first().filter(|bytes| is_recording(bytes)).ok_or(Error::NotJfr)?;
        let (major, minor) = Header::version(first).filter(|_| first.len() >= Header::SIZE).ok_or(Error::NoHeader)?;
        if !starts_chunk(first) {
            return Err(Error::Version { major, minor });
        }
        let mut recording = Self {
            chunks: Vec::new(),
            ranges: Vec::new(),
            damage: Vec::new(),
            known: KnownMetadata::default(),
            release: None,
        };
        let mut offset = 0;
        for mut rest in files.iter().copied() {
            while !rest.is_empty() {
                let length = recording.add_chunk(offset, rest);
                (offset, rest) = (offset + length, &rest[length..]);
            }
        }
        Ok(recording)
    }

    /// Takes what `rest` begins with, and returns its length.
    fn add_chunk(&mut self, offset: usize, rest: &'a [u8]) -> usize {
        let to_next_chunk = || {
            let mut candidates = memchr::memmem::find_iter(rest, &Header::MAGIC);
            candidates
                .find(|at| *at > 0 && starts_chunk(&rest[*at..]) && !is_copy_of_header(rest, *at))
                .unwrap_or(rest.len())
        };
        if !starts_chunk(rest) {
            let length = to_next_chunk();
            self.damage.push(Damage::Skipped { offset, length });
            return length;
        }
        let size = match Header::parse(rest) {
            Some(header) if header.major > 0 => header.is_finished().then_some(header.size),
            _ => legacy::chunk_size(rest),
        };
        let size = size.filter(|size| *size >= Header::SIZE as u64);
        let after = size.and_then(|size| rest.get(usize::try_from(size).ok()?..));
        let length = match (size, after) {
            (_, Some(after)) if after.is_empty() || is_recording(after) => rest.len() - after.len(),
            (Some(size), _) => {
                let length = size.min(to_next_chunk() as u64);
                self.damage.extend((length < size).then(|| Damage::Cut { offset, missing: size - length }));
                length as usize
            }
            (None, _) => {
                self.damage.push(Damage::Unfinished { offset });
                to_next_chunk()
            }
        };
        self.chunks.push(&rest[..length]);
        self.ranges.push(offset..offset + length);
        length
    }

    /// Each chunk as it is in the file. There is one at least.
    pub fn raw_chunks(&self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.chunks.iter().copied()
    }

    /// Where each chunk is in the file.
    pub fn chunk_ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    /// Has `release` told of each chunk's bytes once a pass over the recording is done with them.
    pub fn releasing(self, release: Release<'a>) -> Self {
        Self { release: Some(release), ..self }
    }

    /// Says that a pass is done with a chunk.
    pub(crate) fn release(&self, index: usize) {
        self.release.inspect(|release| release(self.chunks[index]));
    }

    /// The major and minor version of the format of the first chunk.
    pub fn version(&self) -> (u16, u16) {
        Header::version(self.chunks[0]).unwrap_or_default()
    }

    /// From the earliest start to the latest end that the headers state, in nanoseconds since the epoch.
    pub fn time_range(&self) -> Option<Range<i64>> {
        let headers = self.raw_chunks().filter_map(|bytes| match Header::parse(bytes)? {
            Header { major: 0, .. } => legacy::header(bytes),
            header => Some(header),
        });
        let ranges = headers.map(|it| it.start_nanos..it.start_nanos.saturating_add(it.duration_nanos));
        ranges.filter(|range| range.start > 0).reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
    }

    /// What is cut, unfinished or not a chunk at all. [`Chunk::damage`] tells of damage inside a chunk.
    pub fn damage(&self) -> &[Damage] {
        &self.damage
    }

    /// Reads the metadata of one chunk. If that fails the others may still be good: report a [`Damage::Chunk`].
    pub fn chunk(&self, index: usize) -> Result<Chunk<'a>, Error> {
        self.chunk_after(index, || self.chunk_after(index.checked_sub(1)?, || None).ok())
    }

    fn chunk_after(&self, index: usize, previous: impl FnOnce() -> Option<Chunk<'a>>) -> Result<Chunk<'a>, Error> {
        let (offset, bytes) = (self.ranges[index].start, self.chunks[index]);
        if Header::version(bytes) != Some(legacy::VERSION) {
            return Chunk::at(bytes.into(), offset, &self.known, previous);
        }
        legacy::chunk_size(bytes).filter(|size| *size <= bytes.len() as u64).ok_or(Error::NoMetadata { offset })?;
        let translated = legacy::translate(bytes).ok_or(Error::Malformed { offset, what: "it cannot be decoded" })?;
        Chunk::at(translated.into(), offset, &self.known, || None)
    }

    /// The chunks, each read as it is reached.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk<'a>, Error>> {
        (0..self.chunks.len()).map(|index| self.chunk(index))
    }

    /// Calls `work` on every readable chunk, in parallel. Returns the results in the order of the file, and all
    /// damage. Fails only if no chunk is readable.
    pub fn map_chunks<T: Send>(&self, work: impl Fn(&Chunk) -> T + Sync) -> Result<(Vec<T>, Vec<Damage>), Error> {
        self.map_owned(|_, chunk| work(chunk))
    }

    /// The same, with every chunk telling time as the JDK's tool does.
    pub(crate) fn map_chunks_on_one_clock<T: Send>(
        &self,
        work: impl Fn(&Chunk) -> T + Sync,
    ) -> Result<(Vec<T>, Vec<Damage>), Error> {
        let continued = |previous: &mut Option<Header>, bytes| {
            let header = Header::parse(bytes).filter(|header| header.major > 0);
            let next = header.map(|header| previous.map_or(header, |previous| header.on_clock_of(&previous)));
            Some(std::mem::replace(previous, next))
        };
        let clocks: Vec<_> = self.raw_chunks().scan(None, continued).collect();
        self.map_owned(|index, chunk| {
            clocks[index].iter().for_each(|clock| chunk.continue_clock(clock));
            work(chunk)
        })
    }

    fn map_owned<T: Send>(&self, work: impl Fn(usize, &mut Chunk) -> T + Sync) -> Result<(Vec<T>, Vec<Damage>), Error> {
        let read = |index| {
            self.chunk(index)
                .map(|mut chunk| (work(index, &mut chunk), chunk.damage()))
                .inspect(|_| self.release(index))
        };
        let outcomes: Vec<_> = (0..self.chunks.len()).into_par_iter().map(read).collect();
        let (mut results, mut damage) = (Vec::new(), self.damage.clone());
        let first_error = outcomes.first().and_then(|outcome| outcome.as_ref().err().cloned());
        for outcome in outcomes {
            match outcome {
                Ok((result, found)) => {
                    results.push(result);
                    damage.extend(found);
                }
                Err(error) => damage.push(Damage::Chunk(error)),
            }
        }
        first_error.filter(|_| results.is_empty()).map_or(Ok((results, damage)), Err)
    }
}

fn starts_chunk(bytes: &[u8]) -> bool {
    Header::parse(bytes)
        .is_some_and(|header| matches!((header.major, header.minor), legacy::VERSION | (1 | 2, 0..=255)))
}

/// At each flush the JVM copies the chunk's header into a constant, as an array of bytes behind its length.
fn is_copy_of_header(chunk: &[u8], at: usize) -> bool {
    let start = |bytes| Header::parse(bytes).map(|header| header.start_nanos);
    usize::from(chunk[at - 1]) == Header::SIZE && start(chunk).is_none_or(|own| Some(own) == start(&chunk[at..]))
}
