//! The metadata of format 0.9, which ends its chunk. All integers are big-endian and of fixed width.

use std::borrow::Cow;

use crate::Header;
use crate::reader::input::Input;

/// How a value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Boolean,
    Integer {
        bytes: usize,
        is_signed: bool,
    },
    Float,
    Double,
    Utf8,
    Utf16,
    /// The fields of the structure with this index.
    Struct(usize),
}

impl Storage {
    fn primitive(code: u64) -> Option<Self> {
        Some(match code {
            0 => Self::Boolean,
            // Signed and unsigned in turn, of 1, 2, 4 and 8 bytes.
            1..=8 => Self::Integer { bytes: 1 << ((code - 1) / 2), is_signed: code % 2 == 1 },
            9 => Self::Float,
            10 => Self::Double,
            11 => Self::Utf8,
            12 => Self::Utf16,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Field<'a> {
    pub name: Cow<'a, str>,
    pub label: Cow<'a, str>,
    pub description: Cow<'a, str>,
    pub storage: Storage,
    pub is_array: bool,
    /// A unit, or the id of the pool that it refers to.
    pub content: u64,
}

#[derive(Debug)]
pub(super) struct EventType<'a> {
    pub id: u64,
    /// Whether the JVM or the JDK defined it, and not an application.
    pub is_built_in: bool,
    pub label: Cow<'a, str>,
    pub description: Cow<'a, str>,
    pub path: Cow<'a, str>,
    pub has_duration: bool,
    pub has_thread: bool,
    pub has_stack: bool,
    pub structure: usize,
}

#[derive(Debug)]
pub(super) struct PoolType<'a> {
    pub id: u64,
    pub name: Cow<'a, str>,
    pub key: Storage,
    pub structure: usize,
}

#[derive(Debug, Default)]
pub(super) struct Metadata<'a> {
    /// Those of all producers.
    pub structures: Vec<Vec<Field<'a>>>,
    pub events: Vec<EventType<'a>>,
    pub pools: Vec<PoolType<'a>>,
    /// Its times, and the offsets in the old chunk.
    pub header: Header,
    pub locale: Cow<'a, str>,
    pub gmt_offset_millis: i32,
}

/// An unsigned integer of `bytes` bytes.
pub(super) fn unsigned(input: &mut Input, bytes: usize) -> Option<u64> {
    Some(input.take(bytes)?.iter().fold(0, |value, byte| value << 8 | u64::from(*byte)))
}

pub(super) fn count(input: &mut Input) -> Option<usize> {
    usize::try_from(unsigned(input, 4)?).ok().filter(|count| *count <= input.remaining())
}

pub(super) fn utf8<'a>(input: &mut Input<'a>) -> Option<Cow<'a, str>> {
    let length = unsigned(input, 2)? as usize;
    input.take(length).map(String::from_utf8_lossy)
}

/// Where the metadata is, which follows the magic and the version. 0 in a chunk that was never finished.
pub(super) fn offset(chunk: &[u8]) -> Option<usize> {
    usize::try_from(unsigned(&mut Input::new(chunk, 8), 8)?).ok().filter(|offset| *offset > 0)
}

impl<'a> Metadata<'a> {
    pub fn parse(chunk: &'a [u8]) -> Option<Self> {
        let start = offset(chunk)?;
        // Past the record's size and type.
        let input = &mut Input::new(chunk, start.checked_add(8)?);
        let mut metadata = Self::default();
        for _ in 0..count(input)? {
            metadata.add_producer(input)?;
        }
        let mut long = || unsigned(input, 8);
        let nanos = |millis: u64| millis.cast_signed().saturating_mul(1_000_000);
        let (start_nanos, end_nanos) = (nanos(long()?), nanos(long()?));
        metadata.header = Header {
            start_nanos,
            duration_nanos: end_nanos.saturating_sub(start_nanos),
            start_ticks: long()?.cast_signed(),
            ticks_per_second: long()?,
            checkpoint_offset: long()?,
            metadata_offset: start as u64,
            ..Header::default()
        };
        metadata.locale = utf8(input).unwrap_or_default();
        metadata.gmt_offset_millis = unsigned(input, 4).map_or(0, |millis| millis as i32);
        Some(metadata)
    }

    fn add_producer(&mut self, input: &mut Input<'a>) -> Option<()> {
        let (_id, _name, _description, uri) = (unsigned(input, 4)?, utf8(input)?, utf8(input)?, utf8(input)?);
        let is_built_in =
            ["hotspot", "jrockit"].iter().any(|jvm| uri.starts_with(&format!("http://www.oracle.com/{jvm}/")));
        for _relation in 0..count(input)? {
            utf8(input)?;
        }
        // A producer numbers its structures from 0.
        let (first, structures) = (self.structures.len(), count(input)?);
        let structure = |index: u64| (index < structures as u64).then(|| first + index as usize);
        for _ in 0..structures {
            let fields = (0..count(input)?).map(|_| field(input, structure)).collect::<Option<_>>()?;
            self.structures.push(fields);
        }
        for _ in 0..count(input)? {
            let (id, label, description, path) = (unsigned(input, 4)?, utf8(input)?, utf8(input)?, utf8(input)?);
            let [has_duration, has_thread, has_stack, _is_periodic] = input.array()?.map(|flag| flag != 0);
            let (structure, _reserved) = (structure(unsigned(input, 4)?)?, unsigned(input, 4)?);
            self.events.push(EventType {
                id,
                is_built_in,
                label,
                description,
                path,
                has_duration,
                has_thread,
                has_stack,
                structure,
            });
        }
        for _ in 0..count(input)? {
            let (id, name, _description) = (unsigned(input, 4)?, utf8(input)?, utf8(input)?);
            let key = Storage::primitive(unsigned(input, 1)?)?;
            self.pools.push(PoolType { id, name, key, structure: structure(unsigned(input, 4)?)? });
        }
        Some(())
    }
}

fn field<'a>(input: &mut Input<'a>, structure: impl Fn(u64) -> Option<usize>) -> Option<Field<'a>> {
    const ARRAY: u8 = 13;
    const STRUCT: u8 = 14;
    const STRUCT_ARRAY: u8 = 15;

    let (name, label, description) = (utf8(input)?, utf8(input)?, utf8(input)?);
    let [_transition, code] = input.array()?;
    let (content, inner, _reserved) = (unsigned(input, 4)?, unsigned(input, 4)?, unsigned(input, 4)?);
    let storage = match code {
        ARRAY => Storage::primitive(inner)?,
        STRUCT | STRUCT_ARRAY => Storage::Struct(structure(inner)?),
        code => Storage::primitive(code.into())?,
    };
    Some(Field { name, label, description, storage, is_array: matches!(code, ARRAY | STRUCT_ARRAY), content })
}
