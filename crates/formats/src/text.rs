//! Text input, a block of whole lines at a time.

use std::io::Read;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::Error;
use crate::limits::MAX_LINE;

/// Small enough to stay in the processor's cache between being read and being parsed.
const BLOCK: usize = 128 << 10;

fn decode<R: Read>(input: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// A file's first bytes as UTF-8, less any byte order mark, if it is text.
pub(crate) fn decoded(head: &[u8]) -> Option<Vec<u8>> {
    let text = crate::packed::read_all(&mut decode(head)).ok()?;
    // A name may hold a stray control character; a protocol buffer is full of them.
    let controls = text.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    (!text.contains(&0) && controls <= 4 + text.len() / 32).then_some(text)
}

/// The lines of a block, without their ends.
pub(crate) fn lines(mut block: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\n', b'\r', block).or((!block.is_empty()).then_some(block.len()))?;
        let line = &block[..end];
        block = block[end..].strip_prefix(b"\r\n").or(block.get(end + 1..)).unwrap_or_default();
        Some(line)
    })
}

/// A stream of text as UTF-8, which is not validated.
pub(crate) struct Blocks<'a> {
    input: DecodeReaderBytes<&'a mut dyn Read, Vec<u8>>,
    buffer: Vec<u8>,
    /// The part of `buffer` that was read and not yet handed out.
    rest: std::ops::Range<usize>,
}

impl<'a> Blocks<'a> {
    pub(crate) fn new(input: &'a mut dyn Read) -> Self {
        Self { input: decode(input), buffer: vec![0; BLOCK], rest: 0..0 }
    }

    pub(crate) fn each_line(mut self, mut visit: impl FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        while let Some(block) = self.next()? {
            lines(block).try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// The next whole lines.
    fn next(&mut self) -> Result<Option<&[u8]>, Error> {
        self.buffer.copy_within(self.rest.clone(), 0);
        let mut filled = self.rest.len();
        loop {
            if filled == MAX_LINE {
                return Err(Error::LineTooLong);
            } else if filled == self.buffer.len() {
                self.buffer.resize(filled * 2, 0);
            }
            let start = filled;
            filled += self.input.read(&mut self.buffer[start..])?;
            // A carriage return that comes last may be half of a line's end.
            let new = &self.buffer[start..filled];
            let ends = memchr::memrchr2(b'\n', b'\r', new.strip_suffix(b"\r").unwrap_or(new));
            let line_end = ends.map(|index| start + index + 1);
            if let Some(end) = line_end.or((filled == start).then_some(filled)) {
                self.rest = end..filled;
                return Ok((end > 0).then(|| &self.buffer[..end]));
            }
        }
    }
}

/// How many bytes two texts begin with alike.
pub(crate) fn shared_prefix(a: &[u8], b: &[u8]) -> usize {
    let coarse = 32 * a.as_chunks::<32>().0.iter().zip(b.as_chunks::<32>().0).take_while(|(a, b)| a == b).count();
    coarse + a[coarse..].iter().zip(&b[coarse..]).take_while(|(a, b)| a == b).count()
}
