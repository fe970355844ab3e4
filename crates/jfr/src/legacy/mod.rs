//! Format 0.9, of Oracle's JDK 7 and 8 and of JRockit. A chunk is translated to format 2 with today's names, so that
//! nothing else need know of it.

mod metadata;
mod names;
mod types;

use hashbrown::HashMap;

use self::metadata::{Field, Metadata, Storage, count, unsigned, utf8};
use self::types::Types;
use crate::encode::{Output, PoolOutput};
use crate::reader::input::Input;
use crate::{Header, Record};

pub(crate) const VERSION: (u16, u16) = (0, 9);

/// The magic, the version, and the offset of the metadata.
const HEADER_SIZE: usize = 16;
/// The id of the one event type that is not declared.
const BUFFER_LOST: u64 = 2;

// The ids of pools that have a meaning of their own.
const THREADS: u64 = 7;
const JAVA_THREADS: u64 = 8;
const STACKS: u64 = 9;
const VM_THREADS: u64 = 30;

const MAX_DEPTH: u32 = 8;
/// The most bytes of names that the types may expand to. Many types can share one long structure.
const MAX_DECLARATIONS: usize = 16 << 20;

/// The length of the chunk that `bytes` begin with, as far as it can be told. `None` if it was never finished.
pub(crate) fn chunk_size(bytes: &[u8]) -> Option<u64> {
    let start = metadata::offset(bytes)?;
    (start as u64).checked_add(unsigned(&mut Input::new(bytes, start), 4).unwrap_or(4))
}

/// A header with the chunk's times.
pub(crate) fn header(chunk: &[u8]) -> Option<Header> {
    Metadata::parse(chunk).map(|metadata| metadata.header)
}

/// The same events in a chunk of format 2.
pub(crate) fn translate(chunk: &[u8]) -> Option<Vec<u8>> {
    let old = Metadata::parse(chunk).filter(has_reasonable_size)?;
    let body = chunk.get(..usize::try_from(old.header.metadata_offset).ok()?)?;
    let mut translator =
        Translator { old: &old, types: Types::new(&old), versions: HashMap::new(), threads: HashMap::new() };
    let constants = translator.find_constants(body)?;
    let schema = translator.types.schema();

    let mut out = Output { bytes: vec![0; Header::SIZE] };
    schema.write(&mut out, old.header.start_nanos.cast_unsigned(), &old.locale, old.gmt_offset_millis);
    let checkpoint_offset = out.bytes.len() as u64;
    let pools = translator.pools(&constants)?;
    let pools = pools.iter().filter_map(|(id, pool)| Some((schema.id(translator.types.pool(*id)?), pool)));
    out.checkpoint(old.header.start_ticks.cast_unsigned(), pools);
    translator.events(body, &mut out)?;

    let header = Header {
        major: 2,
        size: out.bytes.len() as u64,
        checkpoint_offset,
        metadata_offset: Header::SIZE as u64,
        flags: Header::COMPRESSED_INTEGERS,
        ..old.header
    };
    out.bytes[..Header::SIZE].copy_from_slice(&header.to_bytes());
    Some(out.bytes)
}

fn has_reasonable_size(old: &Metadata) -> bool {
    let longest_pool_name = old.pools.iter().map(|pool| pool.name.len()).max().unwrap_or(0);
    let size = |field: &Field| 100 + longest_pool_name + field.name.len() + field.label.len() + field.description.len();
    let sizes: Vec<usize> = old.structures.iter().map(|fields| fields.iter().map(size).sum()).collect();
    let used = old.events.iter().map(|event| event.structure).chain(old.pools.iter().map(|pool| pool.structure));
    used.chain(0..sizes.len()).fold(0, |sum: usize, index| sum.saturating_add(sizes[index])) <= MAX_DECLARATIONS
}

/// Each record's type and fields. The last is `None` if they do not fill the body.
fn records(body: &[u8]) -> impl Iterator<Item = Option<(u64, Input<'_>)>> {
    let mut position = HEADER_SIZE;
    std::iter::from_fn(move || {
        let start = Some(std::mem::replace(&mut position, usize::MAX)).filter(|start| *start < body.len())?;
        let mut record = || {
            let end = start.checked_add(unsigned(&mut Input::new(body, start), 4)? as usize)?;
            let mut input = Input::new(body.get(..end)?, start + 4);
            let type_id = unsigned(&mut input, 4)?;
            position = end;
            Some((type_id, input))
        };
        Some(record())
    })
}

/// An entry of an old pool.
struct Constant<'a> {
    pool: u64,
    old_key: u64,
    key: u64,
    /// The time of its checkpoint. It holds for what happened up to then.
    ticks: i64,
    structure: usize,
    value: Input<'a>,
}

struct Translator<'m> {
    old: &'m Metadata<'m>,
    types: Types<'m>,
    /// By pool and old key, the time and new key of each constant that had it, oldest first. Keys are used again.
    versions: HashMap<(u64, u64), Vec<(i64, u64)>>,
    /// By the pool and new key of a Java or VM thread, the new key of its thread.
    threads: HashMap<(u64, u64), u64>,
}

impl<'m> Translator<'m> {
    fn find_constants<'a>(&mut self, body: &'a [u8]) -> Option<Vec<Constant<'a>>> {
        let pool_types: HashMap<_, _> = self.old.pools.iter().map(|pool| (pool.id, pool)).collect();
        let (mut constants, mut scratch) = (Vec::new(), Output::default());
        for record in records(body).filter(|record| record.is_none_or(|(type_id, _)| type_id == Record::CHECKPOINT)) {
            let input = &mut record?.1;
            let (ticks, _previous) = (unsigned(input, 8)?.cast_signed(), unsigned(input, 8)?);
            while input.remaining() > 0 {
                let pool = pool_types.get(&unsigned(input, 4)?)?;
                for _ in 0..count(input)? {
                    let old_key = key(input, pool.key)?;
                    constants.push(Constant {
                        pool: pool.id,
                        old_key,
                        key: 0,
                        ticks,
                        structure: pool.structure,
                        value: *input,
                    });
                    scratch.bytes.clear();
                    self.copy_structure(pool.structure, input, &mut scratch, ticks, 0)?;
                }
            }
        }
        constants.sort_by_key(|constant| constant.ticks);
        for constant in &mut constants {
            let versions = self.versions.entry((constant.pool, constant.old_key)).or_default();
            // Key 0 now means null, and the JDK expects a key to keep its meaning from chunk to chunk.
            constant.key = constant.old_key.wrapping_add(1) ^ (versions.len() as u64).reverse_bits();
            versions.push((constant.ticks, constant.key));
        }
        for constant in constants.iter().filter(|constant| [JAVA_THREADS, VM_THREADS].contains(&constant.pool)) {
            let first_field = self.old.structures[constant.structure].first()?;
            let thread = self.new_key(THREADS, key(&mut { constant.value }, first_field.storage)?, constant.ticks);
            self.threads.insert((constant.pool, constant.key), thread);
        }
        Some(constants)
    }

    /// The key of the constant that a reference meant at a moment, or 0.
    fn new_key(&self, pool: u64, old_key: u64, ticks: i64) -> u64 {
        let Some(versions) = self.versions.get(&(pool, old_key)) else { return 0 };
        let (_, key) = versions[versions.partition_point(|(until, _)| *until < ticks).min(versions.len() - 1)];
        if [JAVA_THREADS, VM_THREADS].contains(&pool) {
            self.threads.get(&(pool, key)).copied().unwrap_or(0)
        } else {
            key
        }
    }

    /// The new pools, by the ids of the old.
    fn pools(&self, constants: &[Constant]) -> Option<std::collections::BTreeMap<u64, PoolOutput>> {
        let java_threads = constants.iter().filter(|constant| constant.pool == JAVA_THREADS);
        let java_ids: HashMap<_, _> = java_threads.map(|it| (self.threads[&(it.pool, it.key)], it.old_key)).collect();
        let mut pools = std::collections::BTreeMap::<_, PoolOutput>::new();
        for constant in constants.iter().filter(|constant| ![JAVA_THREADS, VM_THREADS].contains(&constant.pool)) {
            let (out, input) = (pools.entry(constant.pool).or_default().add(constant.key), &mut { constant.value });
            if constant.pool == THREADS {
                let (name, java_id) = (utf8(input)?, java_ids.get(&constant.key));
                out.string(&*name)
                    .varint(constant.old_key)
                    .string(java_id.map(|_| &*name))
                    .varint(*java_id.unwrap_or(&0));
            } else {
                self.copy_structure(constant.structure, input, out, constant.ticks, 0)?;
            }
        }
        Some(pools)
    }

    fn events(&self, body: &[u8], out: &mut Output) -> Option<()> {
        let types: HashMap<_, _> = self.old.events.iter().map(|event| (event.id, event)).collect();
        for record in records(body).filter(|record| record.is_none_or(|(type_id, _)| type_id > Record::CHECKPOINT)) {
            let (type_id, mut input) = record?;
            // An event begins with the time of its end.
            let end = unsigned(&mut input, 8)?;
            let reference =
                |input: &mut Input, pool, bytes| Some(self.new_key(pool, unsigned(input, bytes)?, end.cast_signed()));
            out.record(type_id, |out| {
                if type_id == BUFFER_LOST {
                    out.varints([end, reference(&mut input, THREADS, 4)?, unsigned(&mut input, 4)?]);
                    return Some(());
                }
                let ty = types.get(&type_id)?;
                match ty.has_duration {
                    true => unsigned(&mut input, 8).map(|start| out.varints([start, end.wrapping_sub(start)]))?,
                    false => out.varint(end),
                };
                for (_, pool, bytes) in
                    [(ty.has_thread, THREADS, 4), (ty.has_stack, STACKS, 8)].into_iter().filter(|it| it.0)
                {
                    out.varint(reference(&mut input, pool, bytes)?);
                }
                self.copy_structure(ty.structure, &mut input, out, end.cast_signed(), 0)
            })?;
        }
        Some(())
    }

    fn copy_structure(&self, index: usize, input: &mut Input, out: &mut Output, ticks: i64, depth: u32) -> Option<()> {
        // Every nested value must take a byte, or a few bytes could stand for any amount of work.
        let fields = Some(&self.old.structures[index])
            .filter(|fields| depth < MAX_DEPTH && (depth == 0 || !fields.is_empty()))?;
        for field in fields {
            let items = if field.is_array { count(input).inspect(|items| _ = out.varint(*items as u64))? } else { 1 };
            for _ in 0..items {
                self.copy_value(field, input, out, ticks, depth)?;
            }
        }
        Some(())
    }

    fn copy_value(&self, field: &Field, input: &mut Input, out: &mut Output, ticks: i64, depth: u32) -> Option<()> {
        match field.storage {
            storage if self.types.pool_of(field).is_some() => {
                out.varint(self.new_key(field.content, key(input, storage)?, ticks))
            }
            Storage::Integer { bytes: bytes @ ..=4, is_signed: true } => {
                let unused = 32 - 8 * bytes;
                out.varint((((unsigned(input, bytes)? << unused) as i32) >> unused).cast_unsigned().into())
            }
            Storage::Integer { bytes, .. } => out.varint(unsigned(input, bytes)?),
            Storage::Boolean => out.byte(input.byte()?),
            Storage::Float => out.raw(input.take(4)?),
            Storage::Double => out.raw(input.take(8)?),
            Storage::Utf8 => out.string(&*utf8(input)?),
            Storage::Utf16 => {
                let units = count(input).and_then(|units| input.take(2 * units))?.as_chunks().0;
                out.string(&*String::from_utf16_lossy(
                    &units.iter().map(|unit| u16::from_be_bytes(*unit)).collect::<Vec<_>>(),
                ))
            }
            Storage::Struct(index) => return self.copy_structure(index, input, out, ticks, depth + 1),
        };
        Some(())
    }
}

fn key(input: &mut Input, storage: Storage) -> Option<u64> {
    if let Storage::Integer { bytes, .. } = storage { unsigned(input, bytes) } else { None }
}
