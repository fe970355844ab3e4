//! The primitives of the wire format. Every read is checked, and `None` means that the bytes ran out or are wrong.

use std::borrow::Cow;

const CONTINUATION_BITS: u64 = 0x8080_8080_8080_8080;

/// The byte that says how a string is stored.
pub(crate) mod encoding {
    pub const NULL: u8 = 0;
    pub const EMPTY: u8 = 1;
    pub const POOLED: u8 = 2;
    pub const UTF8: u8 = 3;
    pub const UTF16: u8 = 4;
    pub const LATIN1: u8 = 5;
}

/// How much text may be made from so many bytes. Shared strings can be combined into far more than they hold; real
/// recordings make about their size.
pub(crate) fn text_allowance(bytes: usize) -> usize {
    bytes.saturating_mul(64).saturating_add(16 << 20)
}

/// A string as it is stored.
pub(crate) enum Text<'a> {
    Null,
    Pooled(u64),
    Inline(Cow<'a, str>),
}

/// A position in bytes that end where the enclosing record ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Input<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    #[inline]
    pub fn remaining(&self) -> usize {
        self.bytes.len().saturating_sub(self.position)
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.position)?;
        self.position += 1;
        Some(byte)
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.position..)?.get(..length)?;
        self.position += length;
        Some(taken)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    /// Seven bits a byte, lowest first, except that a ninth byte gives all eight.
    #[inline(always)]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28, 35, 42, 49] {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        Some(value | u64::from(self.byte()?) << 56)
    }

    /// The number of items that follow. Each takes a byte at least, which bounds what a caller allocates.
    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        usize::try_from(self.varint()?).ok().filter(|count| *count <= self.remaining())
    }

    /// Passes `count` varints, eight bytes at a time.
    #[inline]
    pub fn skip_varints(&mut self, mut count: usize) -> Option<()> {
        while count >= 8 {
            let Some(word) = self.bytes.get(self.position..).and_then(<[u8]>::first_chunk) else { break };
            let ends = !u64::from_le_bytes(*word) & CONTINUATION_BITS;
            if ends == 0 {
                self.take(9)?;
                count -= 1;
            } else {
                // The multiplication adds up the bytes, which is faster than `count_ones` without its instruction.
                count -= ((ends >> 7).wrapping_mul(0x0101_0101_0101_0101) >> 56) as usize;
                self.position += 8 - ends.leading_zeros() as usize / 8;
            }
        }
        for _ in 0..count {
            self.varint()?;
        }
        Some(())
    }

    pub fn text(&mut self) -> Option<Text<'a>> {
        Some(Text::Inline(match self.byte()? {
            encoding::NULL => return Some(Text::Null),
            encoding::POOLED => return self.varint().map(Text::Pooled),
            encoding::EMPTY => "".into(),
            encoding::UTF8 => {
                let bytes = self.counted_bytes()?;
                str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
            }
            encoding::LATIN1 => match self.counted_bytes()? {
                ascii if ascii.is_ascii() => str::from_utf8(ascii).ok()?.into(),
                bytes => bytes.iter().copied().map(char::from).collect(),
            },
            encoding::UTF16 => {
                let count = self.count()?;
                // Each ASCII character is a varint of one byte.
                match self.clone().take(count)? {
                    ascii if ascii.is_ascii() => str::from_utf8(self.take(count)?).ok()?.into(),
                    _ => {
                        let units = (0..count).map(|_| self.varint().map(|unit| unit as u16));
                        String::from_utf16_lossy(&units.collect::<Option<Vec<_>>>()?).into()
                    }
                }
            }
            _ => return None,
        }))
    }

    #[inline]
    pub fn skip_text(&mut self) -> Option<()> {
        match self.byte()? {
            encoding::NULL | encoding::EMPTY => Some(()),
            encoding::POOLED => self.varint().map(drop),
            encoding::UTF8 | encoding::LATIN1 => self.counted_bytes().map(drop),
            encoding::UTF16 => self.count().and_then(|count| self.skip_varints(count)),
            _ => None,
        }
    }

    #[inline]
    fn counted_bytes(&mut self) -> Option<&'a [u8]> {
        self.count().and_then(|length| self.take(length))
    }
}
