//! How many events of each type a recording has, and the bytes that they take.

use std::cmp::Reverse;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashMap;
use jlume_model::names::printable;

use crate::notation::time::Moment;
use crate::{Chunk, Damage, Error, Record, Recording};

/// The records of one type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypeCount {
    /// What records call the type.
    pub id: u64,
    /// The type's name.
    pub name: Arc<str>,
    /// How many there are.
    pub count: u64,
    /// Their size in bytes.
    pub bytes: u64,
    /// Whether it is an event type that the recording declares.
    pub is_event: bool,
    /// Whether its writer calls it experimental.
    pub is_experimental: bool,
}

/// What is in a recording. It displays as the JDK's `jfr summary`.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The format's major and minor version.
    pub version: (u16, u16),
    /// How many chunks are readable.
    pub chunks: usize,
    /// When the first began, in nanoseconds since the epoch.
    pub start_nanos: i64,
    /// The sum of their durations.
    pub duration_nanos: i64,
    /// Every declared event type, and metadata and checkpoints, in the order of the chunks that first have them.
    pub types: Vec<TypeCount>,
}

impl Summary {
    /// Counts the records of a recording without decoding them.
    pub fn of(recording: &Recording) -> Result<(Self, Vec<Damage>), Error> {
        let (chunks, damage) = recording.map_chunks(|chunk| (*chunk.header(), count(chunk)))?;
        let types = add_up(chunks.iter().flat_map(|(_, counts)| counts), |ty| (ty.id, ty.name.clone()));
        let summary = Self {
            version: recording.version(),
            chunks: chunks.len(),
            start_nanos: chunks.first().map_or(0, |(header, _)| header.start_nanos),
            duration_nanos: chunks.iter().fold(0, |sum, (header, _)| sum.saturating_add(header.duration_nanos)),
            types,
        };
        Ok((summary, damage))
    }

    /// The types with events that the table lists under another name, each with that name.
    ///
    /// Like the JDK's, the table has a row for each type id, named by the first chunk that has it. In a file that joins
    /// the chunks of two writers, as Datadog's do, one id can stand for two types.
    pub fn misnamed(&self) -> Vec<(&TypeCount, &str)> {
        let mut first_names = HashMap::new();
        let named = self.types.iter().map(|ty| (ty, *first_names.entry(ty.id).or_insert(&*ty.name)));
        named.filter(|(ty, listed)| ty.count > 0 && *ty.name != **listed).collect()
    }
}

/// One count for each key, named after the first that has it.
fn add_up<'t, K: Eq + Hash>(counts: impl Iterator<Item = &'t TypeCount>, key: fn(&TypeCount) -> K) -> Vec<TypeCount> {
    let (mut sums, mut places) = (Vec::new(), HashMap::new());
    for ty in counts {
        let place = *places.entry(key(ty)).or_insert_with(|| {
            sums.push(TypeCount { count: 0, bytes: 0, ..ty.clone() });
            sums.len() - 1
        });
        sums[place].count += ty.count;
        sums[place].bytes += ty.bytes;
    }
    sums
}

/// What to call records whose type the metadata lacks.
pub(crate) fn undeclared(id: u64) -> String {
    format!("{id} (missing event metadata)")
}

fn count(chunk: &Chunk) -> Vec<TypeCount> {
    let mut tallies: HashMap<u64, (u64, u64)> = HashMap::new();
    // An array is faster, and holds the ids of nearly every writer.
    let mut low = vec![(0, 0); 4096];
    for record in chunk.records() {
        let in_array = usize::try_from(record.type_id).ok().and_then(|id| low.get_mut(id));
        let tally = in_array.unwrap_or_else(|| tallies.entry(record.type_id).or_default());
        *tally = (tally.0 + 1, tally.1 + record.range().len() as u64);
    }
    tallies.extend((0..).zip(low).filter(|(id, (count, _))| *count > 0 || *id <= Record::CHECKPOINT));
    for ty in chunk.metadata().types.iter().filter(|ty| ty.is_event()) {
        tallies.entry(ty.id).or_default();
    }
    let package = if chunk.header().major == 1 { "com.oracle.jdk" } else { "jdk" };
    let named = |(id, (count, bytes))| {
        let ty = chunk.metadata().by_id(id).filter(|ty| ty.is_event() && id > Record::CHECKPOINT);
        let name = match id {
            Record::METADATA => format!("{package}.Metadata").into(),
            Record::CHECKPOINT => format!("{package}.Checkpoint").into(),
            _ => ty.map_or_else(|| undeclared(id).into(), |ty| ty.name.clone()),
        };
        let is_experimental = ty.is_some_and(crate::notation::java::is_experimental);
        TypeCount { id, name, count, bytes, is_event: ty.is_some(), is_experimental }
    };
    let mut counts: Vec<_> = tallies.into_iter().map(named).collect();
    counts.sort_by_key(|ty| ty.id);
    counts
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let start = Moment(self.start_nanos.into()).at_offset(0);
        writeln!(out, "\n Version: {}.{}\n Chunks: {}", self.version.0, self.version.1, self.chunks)?;
        writeln!(out, " Start: {} {} (UTC)", start.date(), start.time(0))?;
        writeln!(out, " Duration: {} s\n", self.duration_nanos.saturating_add(500_000_000) / 1_000_000_000)?;
        let lengths = self.types.iter().filter(|ty| ty.is_event).map(|ty| printable(&ty.name).chars().count());
        // A longer name pushes its own line out, and no other.
        let width = lengths.max().unwrap_or(0).clamp(11, 1000);
        writeln!(out, "{:width$}      Count  Size (bytes) \n{}", " Event Type", "=".repeat(width + 26))?;
        let mut rows = add_up(self.types.iter(), |ty| ty.id);
        rows.sort_by_key(|ty| (Reverse(ty.count), ty.name.clone()));
        rows.iter().try_for_each(|ty| writeln!(out, " {:width$}{:10}  {:12}", printable(&ty.name), ty.count, ty.bytes))
    }
}
