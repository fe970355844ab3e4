//! The stream that says where methods and call sites are, and the index into it.

use crate::memory::little_endian;

/// The index has one item for this many bytes of code.
pub(super) const CHUNK: u64 = 256;

/// The entries of one chunk never take this many bytes.
const MAX_CHUNK_BYTES: u64 = 4096;

const METHOD_START: u32 = 1;
const ENTERED_FROM_C: u32 = 2;
const FRAME_FLAGS: u32 = 7;

/// How the index is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IndexForm {
    /// 32 bits for each item.
    Plain,
    /// Blocks of one 32-bit item and seven 16-bit distances from it, after GraalVM 25.0.
    Packed,
}

impl IndexForm {
    /// The bytes and the items in one block.
    pub fn block(self) -> (u64, u64) {
        match self {
            Self::Plain => (4, 1),
            Self::Packed => (18, 8),
        }
    }

    /// The place in the entries where `chunk` begins.
    fn item(self, index: &[u8], chunk: usize) -> Option<u64> {
        let number = |at: usize, size: usize| index.get(at..at + size).map(little_endian);
        match (self, chunk / 8 * 18, chunk % 8) {
            (Self::Plain, ..) => number(chunk * 4, 4),
            (Self::Packed, block, 0) => number(block, 4),
            (Self::Packed, block, within) => Some(number(block, 4)? + number(block + 2 + 2 * within, 2)?),
        }
    }

    /// Whether the first `chunks` items start at zero and rise in steps that a chunk's entries can take.
    pub fn rises(self, index: &[u8], chunks: usize) -> bool {
        let step = |chunk| self.item(index, chunk)?.checked_sub(self.item(index, chunk - 1)?);
        self.item(index, 0) == Some(0) && (1..chunks).all(|chunk| matches!(step(chunk), Some(2..MAX_CHUNK_BYTES)))
    }
}

/// The size of a method's frame, with flags in its low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FrameWord(u32);

impl FrameWord {
    /// In bytes, the return address included.
    pub fn size(self) -> u64 {
        (self.0 & !FRAME_FLAGS).into()
    }

    pub fn is_entered_from_c(self) -> bool {
        self.0 & ENTERED_FROM_C != 0
    }
}

/// What the stream says about one place in the code.
#[derive(Clone, Copy, Debug)]
pub(super) enum Entry {
    /// A method starts.
    Method(FrameWord),
    /// A call returns here. The number is the place of its frame record.
    Call(u32),
    /// The record at this place names the enclosing method.
    Enclosing(u32),
}

/// The arrays that make up the stream.
pub(super) struct Entries {
    pub form: IndexForm,
    pub index: Vec<u8>,
    pub stream: Vec<u8>,
    /// In the packed form, the record that each chunk's entries count from.
    pub defaults: Vec<u8>,
    pub code_size: u32,
}

impl Entries {
    /// Shows every entry to `visit` with its offset in the code. Returns `None` as soon as `visit` does, or the stream
    /// disagrees with the index.
    ///
    /// From GraalVM 25.0, an image with a run-time compiler may pad its deoptimisation entries with one byte.
    pub fn walk(&self, padded: bool, mut visit: impl FnMut(u32, Entry) -> Option<()>) -> Option<()> {
        let mut rest = &self.stream[..];
        let (mut offset, mut chunks, mut frame) = (0u32, 0, None);
        loop {
            if u64::from(offset) >= chunks as u64 * CHUNK {
                let place = (self.stream.len() - rest.len()) as u64;
                (u64::from(offset) % CHUNK == 0 && self.form.item(&self.index, chunks)? == place).then_some(())?;
                chunks += 1;
            }
            let (distance, word, record) = self.decode(&mut rest, chunks - 1, padded)?;
            match word {
                Some(word) if word & METHOD_START != 0 => {
                    frame = Some(word & !METHOD_START);
                    visit(offset, Entry::Method(FrameWord(word)))?;
                }
                // Every chunk restates the frame of the method that it starts in.
                Some(word) if frame.is_some_and(|frame| frame != word) => return None,
                _ => {}
            }
            if let Some(record) = record {
                visit(offset, record)?;
            }
            if distance == 0 {
                return (rest.is_empty() && u64::from(self.code_size) <= chunks as u64 * CHUNK).then_some(());
            }
            offset = offset.checked_add(distance.into()).filter(|offset| *offset <= self.code_size)?;
        }
    }

    /// One entry: the distance to the next, its frame word, and its record.
    #[inline]
    fn decode(&self, rest: &mut &[u8], chunk: usize, padded: bool) -> Option<(u8, Option<u32>, Option<Entry>)> {
        let mut take = |size: usize| rest.split_off(..size);
        let &[first, distance] = take(2)? else { return None };
        let marker = (self.form == IndexForm::Packed && first & 0xf == 0xf && first <= 0x4f).then_some(first);
        let flags = if marker.is_some() { take(1)?[0] } else { first };
        let field = |shift: u8| usize::from(flags >> shift & 3);
        let word = take([0, 1, 2, 4][field(0)])?;
        let word = (!word.is_empty()).then(|| signed(word) as u32);
        // The exception handler and the garbage collector's map.
        take([0, 1, 2, 4][field(2)] + [0, 0, 2, 4][field(4)])?;
        let from_default = |distance: &[u8]| {
            let default = signed(self.defaults.get(chunk * 4..chunk * 4 + 4)?);
            Some(default.wrapping_add(signed(distance)) as u32)
        };
        let record = match (marker, field(6)) {
            (Some(0x2f), _) => Some(Entry::Enclosing(from_default(&[])?)),
            (Some(0x3f), _) => Some(Entry::Call(from_default(take(1)?)?)),
            (Some(0x4f), _) => Some(Entry::Call(from_default(take(2)?)?)),
            (_, 0) => None,
            (_, 3) => Some(Entry::Enclosing(signed(take(4)?) as u32)),
            (_, _) => Some(Entry::Call(signed(take(4)?) as u32)),
        };
        take(usize::from(padded && field(6) == 1) + if marker == Some(0x1f) { 4 } else { 0 })?;
        Some((distance, word, record))
    }
}

#[inline]
fn signed(bytes: &[u8]) -> i32 {
    match *bytes {
        [a] => a.cast_signed().into(),
        [a, b] => i16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
        _ => 0,
    }
}
