//! Splitting an event without decoding it. Most events are a few short varints, and most of those repeat.

use std::ops::Range;

use crate::{Kind, Type};

/// The bytes in which fields are looked for.
const WINDOW: usize = 32;
const MAX_FIELDS: usize = 11;
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// An event's time and amount, and the undecoded bytes of the fields that say who did what where.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Parts {
    pub time: u64,
    pub amount: u64,
    pub identity: u128,
}

/// The positions of the fields that make up [`Parts`], in a type whose fields up to those are all varints.
pub(super) struct Shape {
    fields: usize,
    amount: Option<usize>,
    identity: Range<usize>,
}

impl Shape {
    /// The time is the first field. The identity spans all of `identity`, and any fields between them.
    pub fn new(ty: &Type, amount: Option<usize>, identity: impl Iterator<Item = usize> + Clone) -> Option<Self> {
        let identity = identity.clone().min()?..identity.max()? + 1;
        let fields = identity.end.max(amount.map_or(0, |position| position + 1));
        let is_varint = |field: &crate::Field| field.is_varint() || (field.kind == Kind::Boolean && !field.is_array);
        (fields <= MAX_FIELDS && ty.fields[..fields].iter().all(is_varint)).then_some(Self { fields, amount, identity })
    }

    /// Splits the event whose fields are at `body` in `chunk`, with no branch that depends on a varint's length.
    /// `None` for an event that is long, or near the end of the chunk.
    #[inline(always)]
    pub fn split(&self, chunk: &[u8], body: Range<usize>) -> Option<Parts> {
        let bytes: &[u8; WINDOW + 16] = chunk.get(body.start..)?.first_chunk()?;
        let word =
            |at: usize| u64::from_le_bytes(*bytes[at % WINDOW..].first_chunk().expect("16 bytes follow the window"));
        // The multiplication gathers the high bit of each byte into one byte.
        let gather = |at: usize| ((word(at) & HIGH_BITS).wrapping_mul(0x0002_0408_1020_4081) >> 56) << at;
        let continued = gather(0) | gather(8) | gather(16) | gather(24);

        let mut last_bytes = !continued;
        let mut starts = [0; MAX_FIELDS + 1];
        for start in &mut starts[1..=self.fields] {
            *start = last_bytes.trailing_zeros() as usize + 1;
            last_bytes &= last_bytes - 1;
        }
        let end = starts[self.fields];
        let (identity, identity_length) =
            (starts[self.identity.start], starts[self.identity.end] - starts[self.identity.start]);
        // Eight continued bytes begin a varint of nine, whose last byte has no mark.
        let runs = [1, 2, 4].into_iter().fold(continued, |runs, shift| runs & runs >> shift);
        if end > body.len().min(WINDOW) || identity_length >= 16 || (runs.trailing_zeros() as usize) < end {
            return None;
        }
        let varint = |field: usize| {
            let bits = word(starts[field]) & u64::MAX >> (64 - 8 * (starts[field + 1] - starts[field]));
            let pairs = bits & 0x007f_007f_007f_007f | (bits & 0x7f00_7f00_7f00_7f00) >> 1;
            let quads = pairs & 0x0000_3fff_0000_3fff | (pairs & 0x3fff_0000_3fff_0000) >> 2;
            quads & 0x0fff_ffff | (quads >> 32) << 28
        };
        let identity =
            u128::from_le_bytes(*bytes[identity % WINDOW..].first_chunk()?) & ((1 << (8 * identity_length)) - 1);
        Some(Parts { time: varint(0), amount: self.amount.map_or(0, varint), identity })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::encode::Output;

    proptest! {
        #[test]
        fn splitting_agrees_with_decoding(fields in any::<[(u64, u8); 5]>(), after in any::<[u8; 32]>()) {
            let [time, thread, stack, size, amount] = fields.map(|(bits, shift)| bits >> (shift % 64));
            let (mut event, mut identity) = <(Output, Output)>::default();
            let length = event.varints([time, thread, stack, size, amount]).bytes.len();
            let identity_length = identity.varints([thread, stack]).bytes.len();
            let identity = u128::from_le_bytes(*identity.raw(&[0; 16]).bytes.first_chunk().unwrap());

            let shape = Shape { fields: 5, amount: Some(4), identity: 1..3 };
            let is_short = length <= WINDOW && identity_length < 16 && (time | thread | stack | size | amount) >> 56 == 0;
            let chunk = &event.raw(&after).raw(&after).bytes;
            prop_assert_eq!(shape.split(chunk, 0..length), is_short.then_some(Parts { time, amount, identity }));
            prop_assert_eq!(shape.split(chunk, 0..length - 1), None);
        }
    }
}
