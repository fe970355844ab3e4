//! The queue of files between a feed and the stream's reader.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};

use jlume_jfr::Header;

use super::Error;

/// The size at which a file is full, which is that of a chunk by default.
const FILE_SIZE: u64 = 12 << 20;
/// A waiting file takes disk space, here or in the target.
const MAX_WAITING_FILES: usize = 100;

/// The writing end. Each file holds chunks, of which the last may still grow. A chunk may come more than once.
pub struct Spool {
    queue: SyncSender<File>,
    file: Option<File>,
    /// Where the chunk that is being written starts, and where it ends so far.
    chunk_start: u64,
    end: u64,
}

impl Spool {
    pub(crate) fn new() -> (Self, Receiver<File>) {
        let (queue, reader) = sync_channel(MAX_WAITING_FILES);
        (Self { queue, file: None, chunk_start: 0, end: 0 }, reader)
    }

    /// Queues a file that the JVM writes.
    pub(super) fn add_file(&self, file: File) -> Result<(), Error> {
        match self.queue.try_send(file) {
            Err(TrySendError::Full(_)) => Err(Error::FellBehind),
            // The reader has had enough, and has said to stop.
            Ok(()) | Err(TrySendError::Disconnected(_)) => Ok(()),
        }
    }

    /// Queues finished chunks.
    pub(super) fn add_chunks(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let Some((header, rest)) = bytes.split_at_checked(Header::SIZE) else { return Ok(()) };
        if self.chunk_start < self.end {
            // The reader takes the unfinished chunk up again in the next file.
            self.file = None;
        }
        // The header comes last, so that the reader never sees one that promises more than there is.
        self.append(&[0; Header::SIZE])?;
        self.append(rest)?.write_all_at(header, self.chunk_start)?;
        self.chunk_start = self.end;
        Ok(())
    }

    /// Queues the next block of a chunk that is being written. The JVM ends each flush with a copy of the chunk's
    /// header, and ends a block where a flush ends.
    pub(super) fn add_block(&mut self, block: &[u8]) -> Result<(), Error> {
        let file = self.append(block)?;
        let mut tail = [0; Header::SIZE];
        file.read_exact_at(&mut tail, self.end.saturating_sub(Header::SIZE as u64))?;
        if let Some(header) = Header::parse(&tail).filter(|header| header.size == self.end - self.chunk_start) {
            file.write_all_at(&tail, self.chunk_start)?;
            if header.is_finished() {
                self.chunk_start = self.end;
            }
        }
        Ok(())
    }

    /// Returns the file that was written to.
    fn append(&mut self, bytes: &[u8]) -> Result<File, Error> {
        let file = match self.file.take() {
            Some(file) if self.chunk_start < FILE_SIZE => file,
            _ => {
                let file = tempfile::tempfile()?;
                self.add_file(file.try_clone()?)?;
                (self.chunk_start, self.end) = (0, 0);
                file
            }
        };
        file.write_all_at(bytes, self.end)?;
        self.end += bytes.len() as u64;
        Ok(self.file.insert(file).try_clone()?)
    }
}

/// The header at `offset`, unless it is absent or being rewritten.
pub(crate) fn read_header(file: &File, offset: u64) -> Option<Header> {
    let read = || {
        let mut bytes = [0; Header::SIZE];
        file.read_exact_at(&mut bytes, offset).ok().and_then(|()| Header::parse(&bytes))
    };
    read().filter(|header| header.generation != Header::UPDATING && Some(*header) == read())
}
