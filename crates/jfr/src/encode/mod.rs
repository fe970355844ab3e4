//! Writing the wire format.

mod schema;

pub(crate) use schema::{Content, FieldDeclaration, Schema, TypeDeclaration};

use crate::Record;
use crate::reader::input::encoding;

/// Bytes of a chunk in the making.
#[derive(Debug, Default)]
pub(crate) struct Output {
    pub bytes: Vec<u8>,
}

impl Output {
    #[inline]
    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.bytes.push(byte);
        self
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    #[inline]
    pub fn varint(&mut self, mut value: u64) -> &mut Self {
        for _ in 0..8 {
            if value < 0x80 {
                break;
            }
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8)
    }

    pub fn varints<const N: usize>(&mut self, values: [u64; N]) -> &mut Self {
        values.into_iter().fold(self, Self::varint)
    }

    pub fn string<'a>(&mut self, text: impl Into<Option<&'a str>>) -> &mut Self {
        match text.into() {
            Some("") => self.byte(encoding::EMPTY),
            Some(text) => self.utf8(text),
            None => self.byte(encoding::NULL),
        }
    }

    /// The only form in which async-profiler's converter takes a symbol. If a field's first value in this form is
    /// empty, the JDK reads it as null.
    pub fn utf8(&mut self, text: &str) -> &mut Self {
        self.byte(encoding::UTF8).varint(text.len() as u64).raw(text.as_bytes())
    }

    /// Writes a record whose fields `fill` writes, and returns what that returns.
    #[inline]
    pub fn record<T>(&mut self, type_id: u64, fill: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.bytes.len();
        let result = fill(self.byte(0).varint(type_id));
        let size = self.bytes.len() - start;
        if size < 0x80 {
            self.bytes[start] = size as u8;
        } else {
            // The size counts its own bytes.
            let width = (2..9).find(|width| (size - 1 + width) as u64 >> (7 * width) == 0).unwrap_or(9);
            let mut prefix = Self::default();
            prefix.varint((size - 1 + width) as u64);
            self.bytes.splice(start..=start, prefix.bytes);
        }
        result
    }

    /// Writes a chunk's only checkpoint, from each pool's type id. The JDK refuses empty pools, so they are left out.
    pub fn checkpoint<'p>(&mut self, ticks: u64, pools: impl Iterator<Item = (u64, &'p PoolOutput)> + Clone) {
        let pools = pools.filter(|(_, pool)| pool.count > 0);
        self.record(Record::CHECKPOINT, |out| {
            out.varints([ticks, 0, 0]).byte(0).varint(pools.clone().count() as u64);
            pools.for_each(|(type_id, pool)| _ = out.varints([type_id, pool.count]).raw(&pool.entries.bytes));
        });
    }
}

/// The constants of one type.
#[derive(Debug, Default)]
pub(crate) struct PoolOutput {
    count: u64,
    entries: Output,
}

impl PoolOutput {
    /// Begins a constant. Write its value to what this returns.
    pub fn add(&mut self, key: u64) -> &mut Output {
        self.count += 1;
        self.entries.varint(key)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::reader::input::Input;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn varints_are_read_and_skipped_as_written(numbers in prop::collection::vec((any::<u64>(), 0..64u32), 0..60)) {
            let numbers: Vec<u64> = numbers.into_iter().map(|(bits, shift)| bits >> shift).collect();
            let mut out = Output::default();
            numbers.iter().for_each(|number| _ = out.varint(*number));
            let mut reading = Input::new(&out.bytes, 0);
            for (count, number) in numbers.iter().enumerate() {
                let mut skipping = Input::new(&out.bytes, 0);
                skipping.skip_varints(count).unwrap();
                prop_assert_eq!(skipping.position, reading.position);
                prop_assert_eq!(reading.varint(), Some(*number));
            }
            prop_assert_eq!(Input::new(&out.bytes, 0).skip_varints(numbers.len() + 1), None);
        }
    }

    #[test]
    fn a_records_size_counts_its_own_bytes() {
        for length in (120..132).chain(16_376..16_388) {
            let mut out = Output::default();
            out.record(7, |out| _ = out.raw(&vec![0; length]));
            assert_eq!(Input::new(&out.bytes, 0).varint(), Some(out.bytes.len() as u64));
        }
    }
}
