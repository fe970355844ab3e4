//! Constant pools: where each constant is. What it holds is decoded when it is used.

use std::ops::Range;

use hashbrown::HashMap;

use super::input::Input;
use super::metadata::{Metadata, TypeIndex};

/// One entry of a constant pool. Offsets count from the start of the chunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    /// Its type.
    pub ty: TypeIndex,
    /// What fields hold to refer to it.
    pub key: u64,
    /// The bytes of its value, which follow those of its key.
    pub value: Range<usize>,
}

/// A record that holds constants. As an iterator it yields them all, repeated keys included.
#[derive(Clone, Debug)]
pub struct Checkpoint<'c> {
    /// When it was written.
    pub start_ticks: i64,
    /// How long that took.
    pub duration_ticks: i64,
    /// The distance from its start to the start of the previous checkpoint: negative, or 0 in the first.
    pub delta: i64,
    /// Why it was written. Bit 0 marks the end of a flush.
    pub flags: u8,
    metadata: &'c Metadata,
    input: Input<'c>,
    pools_left: usize,
    pool_type: TypeIndex,
    constants_left: usize,
}

impl<'c> Checkpoint<'c> {
    /// Decodes the fields that follow the record's size and type.
    pub(super) fn parse(mut input: Input<'c>, metadata: &'c Metadata) -> Option<Self> {
        Some(Self {
            start_ticks: input.varint()?.cast_signed(),
            duration_ticks: input.varint()?.cast_signed(),
            delta: input.varint()?.cast_signed(),
            flags: input.byte()?,
            pools_left: input.count()?,
            metadata,
            input,
            pool_type: 0,
            constants_left: 0,
        })
    }

    /// Whether every constant has been yielded. After the iterator's end, `false` means damage.
    pub fn is_exhausted(&self) -> bool {
        self.pools_left == 0 && self.constants_left == 0
    }
}

impl Iterator for Checkpoint<'_> {
    type Item = Constant;

    #[inline]
    fn next(&mut self) -> Option<Constant> {
        let mut input = self.input;
        while self.constants_left == 0 {
            let pools_left = self.pools_left.checked_sub(1)?;
            let (id, count) = (input.varint()?, input.count()?);
            // An empty pool may be of a type that was never declared.
            if count > 0 {
                self.pool_type = self.metadata.by_id(id)?.index;
            }
            (self.pools_left, self.constants_left, self.input) = (pools_left, count, input);
        }
        let key = input.varint()?;
        let start = input.position;
        self.metadata.skip_value(&mut input, &self.metadata[self.pool_type], 0)?;
        self.input = input;
        self.constants_left -= 1;
        Some(Constant { ty: self.pool_type, key, value: start..input.position })
    }
}

/// The constants of one type. Each has a slot, counted from zero, by which callers can cache what they make of it.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    slots: HashMap<u64, u32>,
    values: Vec<Range<usize>>,
}

impl Pool {
    /// How many distinct keys it has.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The slot of a key.
    #[inline]
    pub fn slot(&self, key: u64) -> Option<usize> {
        self.slots.get(&key).map(|slot| *slot as usize)
    }

    /// The bytes of the value in a slot.
    #[inline]
    pub fn range(&self, slot: usize) -> Range<usize> {
        self.values[slot].clone()
    }

    /// Adds a constant. Of several with one key the first counts, as in the JDK.
    #[inline]
    pub(super) fn add(&mut self, constant: Constant) {
        let Ok(slot) = u32::try_from(self.values.len()) else { return };
        if self.slots.try_insert(constant.key, slot).is_ok() {
            self.values.push(constant.value);
        }
    }
}
