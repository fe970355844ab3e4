//! Names for code that a runtime has generated: from `/tmp/perf-PID.map`, and from jitdump files.

use super::bytes::Fields;

/// How many pieces that start before an address may still hold it.
const MOST_OVERLAPS: usize = 64;

pub(super) struct Piece {
    start: u64,
    end: u64,
    /// When it was generated, on the clock of `perf record -k mono`.
    time: u64,
    pub name: String,
}

/// By first address.
#[derive(Default)]
pub(super) struct Generated(Vec<Piece>);

impl Generated {
    /// Adds lines of `START SIZE NAME`.
    pub fn add_map(&mut self, bytes: &[u8]) {
        let piece = |line: &str| {
            let mut fields = line.trim().splitn(3, ' ');
            let mut number = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
            let (start, len) = (number()?, number()?);
            Some(Piece { start, end: start.checked_add(len)?, time: 0, name: fields.next()?.trim().to_owned() })
        };
        self.0.extend(String::from_utf8_lossy(bytes).lines().filter_map(piece));
        self.0.sort_by_key(|piece| piece.start);
    }

    pub fn add_jitdump(&mut self, bytes: &[u8]) {
        const CODE_LOAD: u32 = 0;
        let header_len =
            Fields::at(bytes, 8).filter(|_| bytes.starts_with(b"DTiJ")).and_then(|mut header| header.u32());
        let mut rest = header_len.and_then(|len| Fields::at(bytes, len.into())).unwrap_or(Fields(&[]));
        let records = std::iter::from_fn(|| {
            let (kind, len, time) = (rest.u32()?, rest.u32()?, rest.u64()?);
            Some((kind, time, Fields(rest.bytes(len.checked_sub(16)?.into())?)))
        });
        self.0.extend(records.filter(|record| record.0 == CODE_LOAD).filter_map(|(_, time, mut fields)| {
            let (_ids, _address, start, len, _index) =
                (fields.u64()?, fields.u64()?, fields.u64()?, fields.u64()?, fields.u64()?);
            Some(Piece { start, end: start.checked_add(len)?, time, name: fields.text() })
        }));
        self.0.sort_by_key(|piece| piece.start);
    }

    /// The piece that held `address` at `time`, with its place. A runtime reports code a moment after it first runs.
    pub fn find(&self, address: u64, time: u64) -> Option<(usize, &Piece)> {
        let before = self.0[..self.0.partition_point(|piece| piece.start <= address)].iter().enumerate();
        let mut holders = before.rev().take(MOST_OVERLAPS).filter(|(_, piece)| address < piece.end);
        // A map has no times, and so nothing to choose by.
        let first = holders.next()?;
        let others = holders.take(if first.1.time == 0 { 0 } else { MOST_OVERLAPS });
        others.chain([first]).min_by_key(|(_, piece)| (piece.time > time, piece.time.abs_diff(time)))
    }
}
