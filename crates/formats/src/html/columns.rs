//! Columns of integers, coded so that deflate comes near their entropy.
//!
//! Each value is one token and some raw bits. A value below 16 is its own token. Otherwise the token gives the value's
//! length and the two bits after its leading one, and the rest go raw: low bits are noise, which would only cost the
//! compressor time and blur its statistics.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use rayon::prelude::*;
use serde_json::{Value, json};

/// Pieces are deflated apart, on all cores.
const PIECE: usize = 512 << 10;
/// An empty deflate block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

#[derive(Default)]
pub struct Column {
    tokens: Vec<u8>,
    raw: Vec<u8>,
    pending: u128,
    pending_bits: u32,
}

impl Column {
    #[inline]
    pub fn push(&mut self, value: u64) {
        if value < 16 {
            return self.tokens.push(value as u8);
        }
        let bits = value.ilog2() - 2;
        self.tokens.push((4 * u64::from(bits + 1) + (value >> bits)) as u8);
        self.pending |= u128::from(value & ((1 << bits) - 1)) << self.pending_bits;
        self.pending_bits += bits;
        if self.pending_bits >= 64 {
            self.raw.extend((self.pending as u64).to_le_bytes());
            self.pending >>= 64;
            self.pending_bits -= 64;
        }
    }
}

impl FromIterator<u64> for Column {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut column = Self::default();
        values.into_iter().for_each(|value| column.push(value));
        column
    }
}

/// Columns by name.
#[derive(Default)]
pub struct Columns(Vec<(String, Column)>);

impl Columns {
    /// Adds each column as `GROUP.NAME`.
    pub fn with<const N: usize>(mut self, group: &str, columns: [(&str, Column); N]) -> Self {
        self.0.extend(columns.map(|(name, column)| (format!("{group}.{name}"), column)));
        self
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// One deflate stream: the header as a line of JSON, then each column's tokens and raw bits.
    pub fn pack(mut self, mut header: Value) -> io::Result<Vec<u8>> {
        for (_, column) in &mut self.0 {
            column.raw.extend(&column.pending.to_le_bytes()[..column.pending_bits.div_ceil(8) as usize]);
        }
        let directory = self.0.iter().map(|(name, column)| json!([name, column.tokens.len(), column.raw.len()]));
        header["columns"] = directory.collect();
        let header = format!("{header}\n");

        let mut parts = vec![(header.as_bytes(), Compression::new(6))];
        for (_, column) in &self.0 {
            parts.extend([(&column.tokens[..], Compression::new(3)), (&column.raw[..], Compression::none())]);
        }
        let pieces = parts.into_iter().flat_map(|(bytes, level)| bytes.chunks(PIECE).map(move |piece| (piece, level)));
        let pieces: Vec<_> = pieces.collect();
        let mut packed = pieces.into_par_iter().map(deflate_unfinished).collect::<io::Result<Vec<_>>>()?;
        packed.push(LAST_BLOCK.to_vec());
        Ok(packed.concat())
    }
}

/// Deflate blocks that end on a byte boundary and leave the stream open, so that more can follow.
fn deflate_unfinished((bytes, level): (&[u8], Compression)) -> io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), level);
    encoder.write_all(bytes)?;
    encoder.flush()?;
    Ok(std::mem::take(encoder.get_mut()))
}
