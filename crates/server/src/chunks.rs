//! JFR files that grow by whole chunks.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use jlume_jfr::{Header, ReadOptions, Recording, Times, Writer};
use jlume_model::{Profile, Timestamp};

pub(crate) struct ChunkFile {
    file: File,
    writer: Writer,
    len: u64,
}

impl ChunkFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        crate::private_folder(path.parent().unwrap_or(path))?;
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        Ok(Self { file, writer: Writer::new(), len: 0 })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.nlink() == 0)
    }

    /// Adds a chunk, or fails and leaves the file as it was.
    pub fn append(&mut self, profile: &Profile) -> io::Result<()> {
        let mut chunk = Vec::new();
        self.writer.write_chunk(profile, &mut chunk)?;
        self.file.write_all_at(&chunk, self.len).inspect_err(|_| drop(self.file.set_len(self.len)))?;
        self.len += chunk.len() as u64;
        Ok(())
    }
}

/// The file's chunks that overlap `range`. One that is being written, or whose writer was killed, is left out.
pub(crate) fn whole_chunks<'a>(bytes: &'a [u8], range: Option<&Range<Timestamp>>) -> Vec<&'a [u8]> {
    let is_wanted = |chunk: &&[u8]| {
        Header::parse(chunk).is_some_and(|header| {
            let (start, duration) = (header.start_nanos.cast_unsigned(), header.duration_nanos.cast_unsigned());
            header.size == chunk.len() as u64
                && range.is_none_or(|range| start < range.end.nanos() && start + duration >= range.start.nanos())
        })
    };
    Recording::open(bytes).map_or_else(|_| Vec::new(), |file| file.raw_chunks().filter(is_wanted).collect())
}

/// The samples of some chunks, or `None` if there are no chunks.
pub(crate) fn read(chunks: &[&[u8]], range: Option<&Range<Timestamp>>) -> Result<Option<Profile>, jlume_jfr::Error> {
    let (from, to) = range.map(|range| (range.start, range.end)).unzip();
    let options = ReadOptions { from, to, times: Times::Bounded, ..ReadOptions::default() };
    (!chunks.is_empty()).then(|| jlume_jfr::to_profile(&Recording::open_files(chunks)?, &options)).transpose()
}
