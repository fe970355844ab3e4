//! One chunk: a header, then records, each of which is metadata, a checkpoint or an event.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::header::Header;
use super::input::Input;
use super::known::KnownMetadata;
use super::metadata::{Metadata, Type, TypeIndex};
use super::pools::{Checkpoint, Pool};
use super::sieve::{LANES, Sieve};
use super::value::Object;
use crate::error::{Damage, Error};

/// The frame of a record. Offsets count from the start of the chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// [`Record::METADATA`], [`Record::CHECKPOINT`], or the id of an event type.
    pub type_id: u64,
    /// Where its size is stored.
    pub start: usize,
    /// Where its fields begin, after its size and type.
    pub body: usize,
    /// Where the next record begins.
    pub end: usize,
}

impl Record {
    /// The type id of metadata.
    pub const METADATA: u64 = 0;
    /// The type id of checkpoints.
    pub const CHECKPOINT: u64 = 1;

    /// All its bytes.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    #[inline(always)]
    pub(super) fn at(bytes: &[u8], start: usize) -> Option<Self> {
        let mut input = Input::new(bytes, start);
        let end = start.checked_add(usize::try_from(input.varint()?).ok()?)?;
        let type_id = input.varint()?;
        (input.position <= end && end <= bytes.len()).then_some(Self { type_id, start, body: input.position, end })
    }

    #[inline]
    pub(crate) fn input<'c>(&self, bytes: &'c [u8]) -> Input<'c> {
        Input::new(&bytes[..self.end], self.body)
    }
}

/// Records in the order of the file. They end at the first that is damaged.
#[derive(Clone, Debug)]
pub struct Records<'c> {
    bytes: &'c [u8],
    position: usize,
    broken_at: &'c OnceLock<usize>,
}

impl Iterator for Records<'_> {
    type Item = Record;

    #[inline(always)]
    fn next(&mut self) -> Option<Record> {
        let record = Record::at(self.bytes, self.position);
        match record {
            Some(record) => self.position = record.end,
            None if self.position < self.bytes.len() => _ = self.broken_at.set(self.position),
            None => {}
        }
        record
    }
}

/// An event. It dereferences to the [`Object`] that holds its fields.
#[derive(Clone, Copy, Debug)]
pub struct Event<'c> {
    /// Its type id and bytes.
    pub record: Record,
    /// Its type and fields.
    pub object: Object<'c>,
}

impl<'c> std::ops::Deref for Event<'c> {
    type Target = Object<'c>;

    #[inline]
    fn deref(&self) -> &Object<'c> {
        &self.object
    }
}

impl Event<'_> {
    /// When it began, in nanoseconds since the epoch. That is always the first field.
    #[inline]
    pub fn start_nanos(&self) -> Option<i64> {
        Some(self.chunk.header.epoch_nanos(self.raw(0)?.cast_signed()))
    }

    /// How long it took, if its type has a duration. That is always the second field.
    #[inline]
    pub fn duration_nanos(&self) -> Option<i64> {
        Some(self.chunk.header.nanos(self.duration_ticks()?))
    }

    /// What the chunk's clock read when it ended.
    #[inline]
    pub fn end_ticks(&self) -> i64 {
        self.raw(0).unwrap_or(0).cast_signed().wrapping_add(self.duration_ticks().unwrap_or(0))
    }

    #[inline]
    fn duration_ticks(&self) -> Option<i64> {
        self.ty().fields.get(1).filter(|field| &*field.name == "duration")?;
        self.raw(1).map(u64::cast_signed)
    }
}

#[derive(Debug, Default)]
struct Pools {
    /// By type index.
    pools: Vec<Pool>,
    broken_at: Option<usize>,
}

/// A part of a recording that has its own metadata, constants and clock.
#[derive(Debug)]
pub struct Chunk<'a> {
    bytes: Cow<'a, [u8]>,
    offset: usize,
    header: Header,
    metadata: Arc<Metadata>,
    pools: OnceLock<Pools>,
    broken_at: OnceLock<usize>,
}

impl<'a> Chunk<'a> {
    /// Reads the metadata of the chunk that fills `bytes`. For a file, use [`Recording`](crate::Recording).
    pub fn new(bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self, Error> {
        Self::at(bytes.into(), 0, &KnownMetadata::default(), || None)
    }

    /// `previous` supplies the metadata and clock that an unfinished chunk of JDK 8 or 11 lacks.
    pub(crate) fn at(
        bytes: Cow<'a, [u8]>,
        offset: usize,
        known: &KnownMetadata,
        previous: impl FnOnce() -> Option<Self>,
    ) -> Result<Self, Error> {
        let mut header = Header::parse(&bytes).ok_or(Error::NoMetadata { offset })?;
        let malformed = |what| Error::Malformed { offset, what };
        if header.ticks_per_second == 0 {
            return Err(malformed("its clock has no rate"));
        }
        if header.flags & Header::COMPRESSED_INTEGERS == 0 {
            return Err(malformed("its header lacks the flag for compressed integers"));
        }
        let metadata = match last_metadata(&bytes, &header) {
            Some(record) => known.parse(record.input(&bytes)).ok_or(malformed("its metadata cannot be decoded"))?,
            None => {
                let previous = previous().filter(|previous| previous.is_followed_by(&header));
                let previous = previous.ok_or(Error::NoMetadata { offset })?;
                if header.start_nanos == 0 {
                    let Header { start_nanos, duration_nanos, .. } = previous.header;
                    let ticks = duration_nanos as f64 * (header.ticks_per_second as f64 / 1e9);
                    header.start_nanos = start_nanos.wrapping_add(duration_nanos);
                    header.start_ticks = previous.header.start_ticks.wrapping_add(ticks as i64);
                }
                previous.metadata
            }
        };
        Ok(Self { bytes, offset, header, metadata, pools: OnceLock::new(), broken_at: OnceLock::new() })
    }

    /// Tells time by the clock of an earlier chunk; see [`Header::on_clock_of`].
    pub(crate) fn continue_clock(&mut self, previous: &Header) {
        self.header = self.header.on_clock_of(previous);
    }

    /// Whether the same JVM, for all that a header tells, went on to write `next`.
    fn is_followed_by(&self, next: &Header) -> bool {
        let kind = |header: &Header| (header.major, header.minor, header.ticks_per_second);
        let end = self.header.start_nanos.wrapping_add(self.header.duration_nanos);
        kind(&self.header) == kind(next) && (next.start_nanos == 0 || next.start_nanos.abs_diff(end) < 1_000_000_000)
    }

    /// Follows a chunk that a JVM is writing: takes its newer `header`, and the bytes from the present end to the
    /// size in that header. Returns the offset to give to [`Chunk::events_from`]. Type indexes may change.
    pub fn grow(&mut self, header: Header, more: &[u8]) -> Result<usize, Error> {
        let old_end = self.bytes.len();
        self.bytes.to_mut().extend_from_slice(more);
        if std::mem::replace(&mut self.header, header).metadata_offset != header.metadata_offset {
            let metadata = last_metadata(&self.bytes, &header).and_then(|it| Metadata::parse(it.input(&self.bytes)));
            let what = "its metadata cannot be decoded";
            self.metadata = metadata.ok_or(Error::Malformed { offset: self.offset, what })?.into();
            self.pools.take();
        }
        if let Some(mut pools) = self.pools.take() {
            self.index(&mut pools, self.records_from(old_end));
            self.pools = pools.into();
        }
        Ok(old_end)
    }

    /// Its bytes, header included. A chunk in format 0.9 gives those of its translation to format 2.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where it begins in its file.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Its header, which converts ticks.
    #[inline]
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Its types.
    #[inline]
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The record that holds its types, unless it has those of the chunk before it.
    pub(crate) fn metadata_record(&self) -> Option<Record> {
        last_metadata(&self.bytes, &self.header)
    }

    /// Every record: events, metadata and checkpoints.
    pub fn records(&self) -> Records<'_> {
        self.records_from(Header::SIZE)
    }

    /// The records from the one that starts at `position`.
    pub fn records_from(&self, position: usize) -> Records<'_> {
        Records { bytes: &self.bytes, position, broken_at: &self.broken_at }
    }

    /// Every event of a declared type, in the order of the file, which is not that of time.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        self.events_from(Header::SIZE)
    }

    /// The events of the types that are `wanted`. It passes the others several times as fast as a filter would.
    pub fn events_of(&self, wanted: impl Fn(&Type) -> bool) -> impl Iterator<Item = Event<'_>> {
        let is_wanted: Vec<_> = self.metadata.types.iter().map(wanted).collect();
        let sieve = Sieve::new(self.metadata.types.iter().filter(|ty| is_wanted[ty.index]).map(|ty| ty.id));
        // Checkpoints are the only records whose places are known without a walk.
        let (chain, end) = (self.checkpoint_chain().unwrap_or_default(), self.bytes.len());
        let border = |lane| match lane {
            0 => Header::SIZE,
            _ => {
                chain.iter().rev().map(|record| record.start).find(|start| *start >= end / LANES * lane).unwrap_or(end)
            }
        };
        let runs = std::array::from_fn(|lane| border(lane)..if lane + 1 < LANES { border(lane + 1) } else { end });
        let sifted = sieve.sift(&self.bytes, runs);
        let all = sifted.is_none().then(|| self.records()).into_iter().flatten();
        let candidates =
            sifted.into_iter().flatten().flatten().filter_map(|start| Record::at(&self.bytes, start)).chain(all);
        candidates.filter_map(|record| self.event(record)).filter(move |event| is_wanted[event.ty().index])
    }

    /// The events from the record that starts at `position`.
    pub fn events_from(&self, position: usize) -> impl Iterator<Item = Event<'_>> {
        self.records_from(position).filter_map(|record| self.event(record))
    }

    /// One of this chunk's records as an event, if it is one.
    #[inline(always)]
    pub fn event(&self, record: Record) -> Option<Event<'_>> {
        let ty: &Type = self.metadata.by_id(record.type_id).filter(|_| record.type_id > Record::CHECKPOINT)?;
        Some(Event { record, object: Object::new(self, ty, record.input(&self.bytes)) })
    }

    /// One of this chunk's records as a checkpoint, if it is one.
    pub fn checkpoint(&self, record: Record) -> Option<Checkpoint<'_>> {
        (record.type_id == Record::CHECKPOINT).then(|| Checkpoint::parse(record.input(&self.bytes), &self.metadata))?
    }

    /// The constants of a type. The first call finds those of all types.
    #[inline]
    pub fn pool(&self, ty: TypeIndex) -> &Pool {
        &self.pools.get_or_init(|| self.find_pools()).pools[ty]
    }

    /// The damage met so far. Ask after reading what you need.
    pub fn damage(&self) -> Vec<Damage> {
        // A chunk that is cut or unfinished ends in half a record, and `Recording` has said so.
        let is_whole = self.header.is_finished() && self.header.size == self.bytes.len() as u64;
        let skipped = self.broken_at.get().map(|position| (position, self.bytes.len() - position));
        let skipped = skipped.filter(|(position, _)| is_whole || !self.is_cut_at(**position));
        let skipped = skipped.map(|(position, length)| Damage::Skipped { offset: self.offset + position, length });
        let constants = self.pools.get().and_then(|pools| pools.broken_at);
        skipped.into_iter().chain(constants.map(|at| Damage::Constants { offset: self.offset + at })).collect()
    }

    fn is_cut_at(&self, position: usize) -> bool {
        let size = Input::new(&self.bytes, position).varint();
        size.is_none_or(|size| size > (self.bytes.len() - position) as u64)
    }

    #[cold]
    fn find_pools(&self) -> Pools {
        let mut pools = Pools { pools: vec![Pool::default(); self.metadata.types.len()], broken_at: None };
        match self.checkpoint_chain() {
            Some(chain) => self.index(&mut pools, chain.into_iter().rev()),
            None => self.index(&mut pools, self.records()),
        }
        pools
    }

    /// The checkpoints, last first, if the header and the links between them can be trusted.
    fn checkpoint_chain(&self) -> Option<Vec<Record>> {
        let mut chain = Vec::new();
        let mut position = usize::try_from(self.header.checkpoint_offset).ok()?;
        let mut limit = Some(self.bytes.len()).filter(|length| *length as u64 == self.header.size)?;
        loop {
            let record = Record::at(&self.bytes[..limit], position).filter(|_| position >= Header::SIZE)?;
            chain.push(record);
            limit = position;
            match self.checkpoint(record)?.delta {
                0 => return Some(chain),
                delta => position = position.checked_add_signed(isize::try_from(delta).ok()?)?,
            }
        }
    }

    fn index(&self, pools: &mut Pools, records: impl Iterator<Item = Record>) {
        for record in records.filter(|record| record.type_id == Record::CHECKPOINT) {
            let is_whole = self.checkpoint(record).is_some_and(|mut checkpoint| {
                checkpoint.by_ref().for_each(|constant| pools.pools[constant.ty].add(constant));
                checkpoint.is_exhausted()
            });
            if !is_whole {
                pools.broken_at.get_or_insert(record.start);
            }
        }
    }
}

/// Later metadata repeats all of the earlier.
fn last_metadata(bytes: &[u8], header: &Header) -> Option<Record> {
    let is_metadata = |record: &Record| record.type_id == Record::METADATA && record.start >= Header::SIZE;
    let declared = usize::try_from(header.metadata_offset).ok().filter(|_| header.size >= bytes.len() as u64);
    declared
        .and_then(|position| Record::at(bytes, position))
        .filter(is_metadata)
        .or_else(|| Records { bytes, position: Header::SIZE, broken_at: &OnceLock::new() }.filter(is_metadata).last())
}
