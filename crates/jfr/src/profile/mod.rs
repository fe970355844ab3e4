//! Recordings as profiles.

mod facts;
mod first_allocations;
mod layout;
mod resolve;
mod routing;
mod samples;
mod shape;
mod sources;
mod stacks;
mod tables;
mod timeline;

use jlume_model::{Filter, Import, Profile, Timestamp};
use rayon::prelude::*;

use self::facts::{Census, Facts};
use self::resolve::Resolver;
use self::tables::Tables;
use self::timeline::Timeline;
use crate::reader::MAX_TYPES;
use crate::{Chunk, Damage, Error, Record, Recording, Release, stored};

/// Each worker builds symbols of its own, so more workers than this cost more memory than they save time.
const MAX_WORKERS: usize = 8;

/// How much of the samples' times to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Times {
    /// Every sample with its time, and every span.
    #[default]
    Exact,
    /// The same while the profile is small. Beyond that, times are rounded so that samples add up, only the longest
    /// custom spans are kept, and a note says so.
    Bounded,
    /// Only sums by stack, thread and detail: no times, spans or counters.
    Dropped,
}

/// What to read of a recording. The default is everything.
#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a> {
    /// Only this table, such as `alloc`. The name of an event type gives a table of just those events.
    pub event: Option<&'a str>,
    /// The first moment to keep.
    pub from: Option<Timestamp>,
    /// The first moment to drop.
    pub to: Option<Timestamp>,
    /// How much of the times to keep.
    pub times: Times,
    /// Called with each chunk's bytes when it is done.
    pub release: Option<Release<'a>>,
}

/// Reads an uncompressed recording from any writer as one profile. Whatever is damaged or missing is in its notes.
pub fn read_profile(bytes: &[u8], options: &ReadOptions) -> Result<Profile, Error> {
    to_profile(&Recording::open(bytes)?, options)
}

/// Like [`read_profile`], for a recording that is already open.
pub fn to_profile(recording: &Recording, options: &ReadOptions) -> Result<Profile, Error> {
    let chunks: Vec<_> = recording.raw_chunks().enumerate().collect();
    let workers = rayon::current_num_threads().min(MAX_WORKERS);
    let share = recording.raw_chunks().map(<[u8]>::len).sum::<usize>().div_ceil(workers);
    // Each worker takes consecutive chunks, because neighbours share most of their stacks.
    let mut end = 0;
    let worker_of = |(_, bytes): &(usize, &[u8])| {
        end += bytes.len();
        (end - bytes.len().div_ceil(2)) / share
    };
    let worker_of: Vec<_> = chunks.iter().map(worker_of).collect();
    let runs: Vec<_> = chunks.chunk_by(|left, right| worker_of[left.0] == worker_of[right.0]).collect();
    let read = |run| Reader::new(recording, options).read(run);
    let reader = match &runs[..] {
        [only] => Some(read(*only)),
        _ => runs.into_par_iter().map(read).try_reduce_with(|left, right| Ok(left.merge(right))),
    };
    reader.ok_or(Error::NoHeader)??.finish()
}

/// What has been made of some consecutive chunks.
struct Reader<'a> {
    recording: &'a Recording<'a>,
    options: &'a ReadOptions<'a>,
    range: Filter,
    /// All but the tables.
    profile: Profile,
    tables: Tables,
    timeline: Timeline,
    damage: Vec<Damage>,
    has_read_a_chunk: bool,
}

impl<'a> Reader<'a> {
    fn new(recording: &'a Recording<'a>, options: &'a ReadOptions<'a>) -> Self {
        Self {
            recording,
            options,
            range: Filter { from: options.from, to: options.to, ..Filter::default() },
            profile: Profile::default(),
            tables: Tables::new(options, recording),
            timeline: Timeline::new(options.times),
            damage: Vec::new(),
            has_read_a_chunk: false,
        }
    }

    fn read(mut self, chunks: &[(usize, &[u8])]) -> Result<Self, Error> {
        let mut facts = Facts::before(self.recording, chunks[0].0);
        for &(index, bytes) in chunks {
            match self.recording.chunk(index) {
                Ok(chunk) => {
                    self.read_chunk(&chunk, &mut facts)?;
                    self.damage.extend(chunk.damage());
                    self.has_read_a_chunk = true;
                }
                Err(error) => self.damage.push(Damage::Chunk(error)),
            }
            self.options.release.inspect(|release| release(bytes));
        }
        Ok(self)
    }

    fn read_chunk(&mut self, chunk: &Chunk, facts: &mut Facts) -> Result<(), Error> {
        let census = Census::take(chunk);
        self.tables.begin_chunk(stored::timestamp(chunk.header().start_nanos));
        facts.update(chunk, &census);
        let mut resolver = Resolver::new(chunk, facts.is_stored, std::mem::take(&mut self.profile.symbols));
        let declared = if facts.is_stored {
            stored::read_declarations(chunk, &census.rare, &mut self.profile)?
        } else {
            self.profile.provenance.merge(&facts.provenance(chunk, &census));
            Vec::new()
        };
        let context =
            routing::Context { chunk, census: &census, facts, declared: &declared, event: self.options.event };
        let mut plans = context.plans(&mut self.tables);
        if self.tables.count() > MAX_TYPES {
            return Err(Error::TooManyTypes(MAX_TYPES));
        }
        let roles = self.timeline.roles(chunk);

        let mut undecodable = 0;
        for record in chunk.records().filter(|record| record.type_id > Record::CHECKPOINT) {
            let Some(index) = chunk.metadata().index_of(record.type_id) else { continue };
            if let Some(plan) = &mut plans[index] {
                undecodable += u64::from(plan.add(record, &mut resolver, &mut self.tables, &self.range).is_none());
            }
            if let Some(role) = roles[index]
                && let Some(event) = chunk.event(record)
            {
                self.timeline.add(role, &event, &self.range, &mut resolver, &mut self.profile);
            }
        }
        plans.into_iter().flatten().for_each(|plan| plan.finish(&mut self.tables));
        self.timeline.finish_chunk(chunk, &mut resolver, &mut self.profile);
        self.profile.provenance.lose("damaged event", undecodable);
        self.profile.symbols = resolver.finish(&mut self.profile.provenance);
        Ok(())
    }

    fn merge(mut self, later: Self) -> Self {
        let Profile { symbols, spans, counters, provenance, .. } = later.profile;
        let mut import = Import::new(&symbols);
        self.tables.merge(later.tables, |sample| import.sample(sample, &mut self.profile.symbols));
        self.timeline.merge(later.timeline, |span| import.span(span, &mut self.profile.symbols));
        self.profile.spans.extend(spans.iter().map(|span| import.span(span, &mut self.profile.symbols)));
        for counter in counters {
            self.profile.counter_mut(&counter.name, counter.unit).points.extend(counter.points);
        }
        self.profile.provenance.merge(&provenance);
        self.damage.extend(later.damage);
        self.has_read_a_chunk |= later.has_read_a_chunk;
        self
    }

    fn finish(self) -> Result<Profile, Error> {
        if let (false, Some(Damage::Chunk(error))) = (self.has_read_a_chunk, self.damage.first()) {
            return Err(error.clone());
        }
        let mut profile = self.profile;
        self.timeline.finish(&mut profile);
        self.range.apply(&mut profile);
        profile.tables = self.tables.finish(self.options.event, &mut profile.provenance);
        let damage = Damage::sentences(self.recording.damage().iter().chain(&self.damage));
        damage.into_iter().for_each(|sentence| profile.provenance.note(sentence));
        Ok(profile)
    }
}
