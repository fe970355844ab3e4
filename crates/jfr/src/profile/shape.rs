//! Splitting an event without decoding it. Most events are a few short varints, and most of those repeat.

use std::ops::Range;

use crate::{Kind, Type};

/// The bytes in which fields are looked for.
const WINDOW: usize = 32;
const MAX_FIELDS: usize = 11;
/// The logarithm of how many patterns of lengths are remembered.
const PATTERN_BITS: u32 = 7;
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// An event's time and amount, and the undecoded bytes of the fields that say who did what where.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Parts {
    pub time: u64,
    pub amount: u64,
    pub identity: (u64, u64),
}

/// Where the parts are in events whose varints have the same lengths. Each mask keeps the bytes of its part.
#[derive(Clone, Copy, Default)]
struct Places {
    /// A bit for each byte that a varint goes on from, and one more after the last byte.
    pattern: u64,
    time_mask: u64,
    amount_mask: u64,
    identity_masks: (u64, u64),
    amount: u8,
    identity: u8,
}

/// The positions of the fields that make up [`Parts`], in a type whose fields up to those are all varints.
pub(super) struct Shape {
    fields: usize,
    amount: Option<usize>,
    identity: Range<usize>,
    /// By a hash of the pattern.
    places: Vec<Places>,
}

impl Shape {
    /// The time is the first field. The identity spans all of `identity`, and any fields between them.
    pub fn new(ty: &Type, amount: Option<usize>, identity: impl Iterator<Item = usize> + Clone) -> Option<Self> {
        let identity = identity.clone().min()?..identity.max()? + 1;
        let fields = identity.end.max(amount.map_or(0, |position| position + 1));
        let is_varint = |field: &crate::Field| field.is_varint() || (field.kind == Kind::Boolean && !field.is_array);
        (fields <= MAX_FIELDS && ty.fields[..fields].iter().all(is_varint)).then(|| Self::of(fields, amount, identity))
    }

    fn of(fields: usize, amount: Option<usize>, identity: Range<usize>) -> Self {
        Self { fields, amount, identity, places: vec![Places::default(); 1 << PATTERN_BITS] }
    }

    /// Splits the event whose fields are at `body` in `chunk`, with no branch that depends on a varint's length.
    /// `None` for an event that is long, or near the end of the chunk.
    #[inline(always)]
    pub fn split(&mut self, chunk: &[u8], body: Range<usize>) -> Option<Parts> {
        let bytes: &[u8; WINDOW + 16] = chunk.get(body.start..)?.first_chunk()?;
        let word = |at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().expect("16 bytes follow the window"));
        // The multiplication gathers the high bit of each byte into one byte.
        let gather = |at: usize| ((word(at) & HIGH_BITS).wrapping_mul(0x0002_0408_1020_4081) >> 56) << at;
        let continued = gather(0) | gather(8) | gather(16) | if body.len() > 24 { gather(24) } else { 0 };
        let end = 1 << body.len().min(WINDOW);
        let pattern = continued & (end - 1) | end;

        let slot = (pattern.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PATTERN_BITS)) as usize;
        if self.places[slot].pattern != pattern {
            self.places[slot] = self.find_places(pattern)?;
        }
        let places = &self.places[slot];
        let (amount, identity) = (usize::from(places.amount) % WINDOW, usize::from(places.identity) % WINDOW);
        Some(Parts {
            time: varint(word(0) & places.time_mask),
            amount: varint(word(amount) & places.amount_mask),
            identity: (word(identity) & places.identity_masks.0, word(identity + 8) & places.identity_masks.1),
        })
    }

    #[cold]
    fn find_places(&self, pattern: u64) -> Option<Places> {
        let mut starts = [0; MAX_FIELDS + 1];
        for field in 0..self.fields {
            // Eight continued bytes begin a varint of nine, whose last byte has no mark.
            let length = Some((pattern >> starts[field]).trailing_ones() + 1).filter(|length| *length <= 8)?;
            starts[field + 1] = Some(starts[field] + length).filter(|end| *end <= pattern.ilog2())?;
        }
        let mask = |fields: Range<usize>| Some(1u128.checked_shl(8 * (starts[fields.end] - starts[fields.start]))? - 1);
        let identity_mask = mask(self.identity.clone())?;
        Some(Places {
            pattern,
            time_mask: mask(0..1)? as u64,
            amount_mask: self.amount.map_or(Some(0), |field| mask(field..field + 1))? as u64,
            identity_masks: (identity_mask as u64, (identity_mask >> 64) as u64),
            amount: starts[self.amount.unwrap_or(0)] as u8,
            identity: starts[self.identity.start] as u8,
        })
    }
}

/// The value of a varint of up to eight bytes, given as a little-endian word with nothing after it.
#[inline(always)]
fn varint(bits: u64) -> u64 {
    let pairs = bits & 0x007f_007f_007f_007f | (bits & 0x7f00_7f00_7f00_7f00) >> 1;
    let quads = pairs & 0x0000_3fff_0000_3fff | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    quads & 0x0fff_ffff | (quads >> 32) << 28
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::encode::Output;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn splitting_agrees_with_decoding(fields in any::<[(u64, u8); 5]>(), after in any::<[u8; 32]>()) {
            let [time, thread, stack, size, amount] = fields.map(|(bits, shift)| bits >> (shift % 64));
            let (mut event, mut identity) = <(Output, Output)>::default();
            let length = event.varints([time, thread, stack, size, amount]).bytes.len();
            let identity_length = identity.varints([thread, stack]).bytes.len();
            let identity = u128::from_le_bytes(*identity.raw(&[0; 16]).bytes.first_chunk().unwrap());

            let identity = (identity as u64, (identity >> 64) as u64);
            let mut shape = Shape::of(5, Some(4), 1..3);
            let is_short = length <= WINDOW && identity_length < 16 && (time | thread | stack | size | amount) >> 56 == 0;
            let chunk = &event.raw(&after).raw(&after).bytes;
            prop_assert_eq!(shape.split(chunk, 0..length), is_short.then_some(Parts { time, amount, identity }));
            prop_assert_eq!(shape.split(chunk, 0..length - 1), None);
        }
    }
}
