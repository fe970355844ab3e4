//! gzip, lz4 and zip, within limits.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, BufReader, Cursor, Read};

use crate::Error;

/// How far any input may expand.
pub(crate) const FREE_EXPANSION: u64 = 512 << 20;
/// How many times its packed size an input may reach beyond that.
pub(crate) const MAX_RATIO: u64 = 200;
/// How often an input may be packed.
pub(crate) const MAX_LAYERS: usize = 3;
/// How many bytes are looked at to recognise a file.
const HEAD: u64 = 64 << 10;

#[derive(Clone, Copy)]
enum Packing {
    Gzip,
    Lz4,
    Zip,
}

fn packing(head: &[u8]) -> Option<Packing> {
    match head {
        [0x1f, 0x8b, ..] => Some(Packing::Gzip),
        [0x04, 0x22, 0x4d, 0x18, ..] => Some(Packing::Lz4),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Packing::Zip),
        _ => None,
    }
}

/// The files inside `bytes`: itself if it is not packed, one for gzip and lz4, and any number for zip.
///
/// A stream that is cut gives what precedes the cut. Expansion past 512 MiB and 200 times the packed size is refused.
pub fn unpack(bytes: &[u8]) -> Result<Vec<Cow<'_, [u8]>>, Error> {
    if packing(bytes).is_none() {
        return Ok(vec![bytes.into()]);
    }
    let mut files = Vec::new();
    each_file(&mut &*bytes, &mut |_, file| {
        files.push(read_all(file)?.into());
        Ok(())
    })?;
    Ok(files)
}

/// The rest of a stream.
pub(crate) fn read_all(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Takes a file's first bytes, and the whole of it as a stream.
type Visit<'a> = dyn FnMut(&[u8], &mut dyn Read) -> Result<(), Error> + 'a;

/// Visits each file inside `input`, and returns whether a packed stream was cut short.
pub(crate) fn each_file(input: &mut dyn Read, visit: &mut Visit) -> Result<bool, Error> {
    let meter = Meter::default();
    meter.open(&mut Counted { input, count: &meter.packed }, 0, visit)?;
    Ok(meter.cut.get())
}

/// The bytes that went into and came out of all layers of one input.
#[derive(Default)]
struct Meter {
    packed: Cell<u64>,
    expanded: Cell<u64>,
    cut: Cell<bool>,
}

impl Meter {
    fn open(&self, input: &mut dyn Read, layers: usize, visit: &mut Visit) -> Result<(), Error> {
        let head = read_all(&mut input.take(HEAD))?;
        let mut whole = head.as_slice().chain(input);
        let Some(packing) = packing(&head) else { return visit(&head, &mut whole) };
        if layers == MAX_LAYERS {
            return Err(Error::TooManyLayers);
        }
        let mut open = |input: &mut dyn Read| self.open(&mut Expanded { input, meter: self }, layers + 1, visit);
        match packing {
            Packing::Gzip => open(&mut flate2::read::MultiGzDecoder::new(whole)),
            Packing::Lz4 => open(&mut Lz4Frames(lz4_flex::frame::FrameDecoder::new(BufReader::new(whole)))),
            Packing::Zip => {
                let mut archive = zip::ZipArchive::new(Cursor::new(read_all(&mut whole)?))?;
                for index in 0..archive.len() {
                    let mut member = archive.by_index(index)?;
                    // macOS adds a folder of file attributes.
                    if member.is_file() && !member.name().starts_with("__MACOSX/") {
                        open(&mut member)?;
                    }
                }
                Ok(())
            }
        }
    }
}

/// Reads on past the end of a frame, which the decoder reports as the end of the stream.
struct Lz4Frames<R: Read>(lz4_flex::frame::FrameDecoder<BufReader<R>>);

impl<R: Read> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.0.read(buffer)?;
            if length > 0 || buffer.is_empty() || io::BufRead::fill_buf(self.0.get_mut())?.is_empty() {
                return Ok(length);
            }
        }
    }
}

struct Counted<'a> {
    input: &'a mut dyn Read,
    count: &'a Cell<u64>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.count.set(self.count.get() + length as u64);
        Ok(length)
    }
}

struct Expanded<'a> {
    input: &'a mut dyn Read,
    meter: &'a Meter,
}

impl Read for Expanded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Meter { packed, expanded, cut } = self.meter;
        match (Counted { input: self.input, count: expanded }).read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                cut.set(true);
                Ok(0)
            }
            _ if expanded.get() > FREE_EXPANSION.max(packed.get().saturating_mul(MAX_RATIO)) => {
                Err(io::Error::other(Error::ExpandsTooFar))
            }
            result => result,
        }
    }
}
