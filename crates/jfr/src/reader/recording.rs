//! A file as a list of chunks, whatever state it is in.

use std::ops::Range;

use rayon::prelude::*;

use super::chunk::Chunk;
use super::header::Header;
use crate::error::{Damage, Error};

/// Whether `bytes` begin as an uncompressed Flight Recorder file does.
pub fn is_recording(bytes: &[u8]) -> bool {
    bytes.starts_with(&Header::MAGIC)
}

/// The chunks of a file. Opening reads only their headers.
#[derive(Debug)]
pub struct Recording<'a> {
    bytes: &'a [u8],
    chunks: Vec<Range<usize>>,
    damage: Vec<Damage>,
}

impl<'a> Recording<'a> {
    /// Finds the chunks in an uncompressed file, or in several files joined end to end.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        if !is_recording(bytes) {
            return Err(Error::NotJfr);
        }
        let Header { major, minor, .. } = Header::parse(bytes).ok_or(Error::NoHeader)?;
        if !starts_chunk(bytes) {
            return Err(Error::Version { major, minor });
        }
        let mut recording = Self { bytes, chunks: Vec::new(), damage: Vec::new() };
        let mut offset = 0;
        while offset < bytes.len() {
            offset += recording.add_chunk(offset);
        }
        Ok(recording)
    }

    /// Takes what is at `offset`, and returns its length.
    fn add_chunk(&mut self, offset: usize) -> usize {
        let rest = &self.bytes[offset..];
        let to_next_chunk = || {
            let mut candidates = memchr::memmem::find_iter(rest, &Header::MAGIC);
            candidates.find(|at| *at > 0 && starts_chunk(&rest[*at..])).unwrap_or(rest.len())
        };
        let Some(header) = Header::parse(rest).filter(|_| starts_chunk(rest)) else {
            let length = to_next_chunk();
            self.damage.push(Damage::Skipped { offset, length });
            return length;
        };
        let size = Some(header.size).filter(|size| header.is_finished() && *size >= Header::SIZE as u64);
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
        self.chunks.push(offset..offset + length);
        length
    }

    /// Where each chunk is in the file. There is one at least.
    pub fn chunk_ranges(&self) -> &[Range<usize>] {
        &self.chunks
    }

    /// The major and minor version of the format of the first chunk.
    pub fn version(&self) -> (u16, u16) {
        Header::parse(self.bytes).map_or((0, 0), |header| (header.major, header.minor))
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
        let range = self.chunks[index].clone();
        Chunk::at(self.bytes[range.clone()].into(), range.start, previous)
    }

    /// The chunks, each read as it is reached.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk<'a>, Error>> {
        (0..self.chunks.len()).map(|index| self.chunk(index))
    }

    /// Calls `work` on every readable chunk, in parallel. Returns the results in the order of the file, and all
    /// damage. Fails only if no chunk is readable.
    pub fn map_chunks<T: Send>(&self, work: impl Fn(&Chunk) -> T + Sync) -> Result<(Vec<T>, Vec<Damage>), Error> {
        let read = |index| self.chunk(index).map(|chunk| (work(&chunk), chunk.damage()));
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
    Header::parse(bytes).is_some_and(|header| matches!((header.major, header.minor), (1 | 2, 0..=255)))
}
