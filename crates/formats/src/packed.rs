//! gzip, lz4 and zip, within limits.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, BufReader, Cursor, Read};

use crate::Error;
use crate::limits::{ENTRIES_PER_BYTE, FREE_ENTRIES, FREE_EXPANSION, FREE_HELD_EXPANSION, MAX_LAYERS, MAX_RATIO};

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

/// Whether a file that begins so is gzip, lz4 or zip.
pub fn is_packed(head: &[u8]) -> bool {
    packing(head).is_some()
}

/// The files inside `bytes`: itself if it is not packed, one for gzip and lz4, and any number for zip.
///
/// A stream that is cut gives what precedes the cut. Expansion past 64 MiB and 200 times the packed size is refused.
pub fn unpack(bytes: &[u8]) -> Result<Vec<Cow<'_, [u8]>>, Error> {
    if !is_packed(bytes) {
        return Ok(vec![bytes.into()]);
    }
    let mut files = Vec::new();
    each_file(&mut &*bytes, &mut |_, file, meter| {
        files.push(meter.hold(file)?.into());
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
type Visit<'a> = dyn FnMut(&[u8], &mut dyn Read, &Meter) -> Result<(), Error> + 'a;

/// Visits each file inside `input`, and returns whether a packed stream was cut short.
pub(crate) fn each_file(input: &mut dyn Read, visit: &mut Visit) -> Result<bool, Error> {
    let meter = Meter::default();
    meter.open(&mut Counted { input, count: &meter.packed }, 0, visit)?;
    Ok(meter.cut.get())
}

/// The bytes that went into and came out of all layers of one input, and what its readers have made of them.
#[derive(Default)]
pub(crate) struct Meter {
    packed: Cell<u64>,
    expanded: Cell<u64>,
    cut: Cell<bool>,
    is_held: Cell<bool>,
    /// Those of the files that have been read, and of the present one.
    entries: Cell<(u64, u64)>,
}

impl Meter {
    /// The rest of a stream, for a reader that needs all of it at once.
    pub fn hold(&self, input: &mut dyn Read) -> io::Result<Vec<u8>> {
        self.is_held.set(true);
        read_all(input)
    }

    /// Fails if the input is too small for the file that is being read to have come to so many entries.
    #[inline]
    pub fn admit(&self, entries: usize) -> Result<(), Error> {
        let (earlier, _) = self.entries.get();
        self.entries.set((earlier, entries as u64));
        let most = FREE_ENTRIES + ENTRIES_PER_BYTE * self.packed.get();
        if earlier + entries as u64 > most { Err(Error::TooManyEntries) } else { Ok(()) }
    }

    fn open(&self, input: &mut dyn Read, layers: usize, visit: &mut Visit) -> Result<(), Error> {
        let head = read_all(&mut input.take(HEAD))?;
        let mut whole = head.as_slice().chain(input);
        let Some(packing) = packing(&head) else {
            let (earlier, last) = self.entries.get();
            self.entries.set((earlier + last, 0));
            return visit(&head, &mut whole, self);
        };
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
        let Meter { packed, expanded, cut, is_held, .. } = self.meter;
        let free = if is_held.get() { FREE_HELD_EXPANSION } else { FREE_EXPANSION };
        match (Counted { input: self.input, count: expanded }).read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                cut.set(true);
                Ok(0)
            }
            _ if expanded.get() > free.max(packed.get().saturating_mul(MAX_RATIO)) => {
                Err(io::Error::other(Error::ExpandsTooFar(free)))
            }
            result => result,
        }
    }
}
