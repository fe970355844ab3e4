//! The container: a header, events, optional sections and records; or, from a pipe, records alone.

use std::io::Read;

use hashbrown::HashMap;

use super::Error;
use super::bytes::Fields;
use super::event::Event;

pub(super) const SAMPLE: u32 = 9;
/// Records from this type on are perf's own, not the kernel's.
const HEADER_ATTR: u32 = 64;
const HEADER_TRACING_DATA: u32 = 66;
const HEADER_BUILD_ID: u32 = 67;
const AUXTRACE: u32 = 71;
const EVENT_UPDATE: u32 = 78;
const HEADER_FEATURE: u32 = 80;
const COMPRESSED: u32 = 81;
const COMPRESSED2: u32 = 83;

const PIPE_HEADER: u64 = 16;
const MOST_EVENTS: usize = 1 << 16;
/// Stack copies compress a hundredfold and more.
const MOST_EXPANSION: u64 = 5000;
const FREE_UNPACKED: u64 = 64 << 20;
const MOST_UNPACKED: u64 = 16 << 30;
/// Beyond this many, each compressed record takes a byte at least, for its time.
const FREE_RECORDS: usize = 1 << 20;
/// How much is unpacked at a time.
const STEP: u64 = 1 << 20;

/// One record of the kernel's.
pub(super) struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: &'a [u8],
}

#[derive(Default)]
pub(super) struct File<'a> {
    pub events: Vec<Event>,
    pub records: Vec<Record<'a>>,
    pub host: Option<String>,
    pub kernel_release: Option<String>,
    pub machine: Option<String>,
    /// By path.
    pub build_ids: HashMap<String, Vec<u8>>,
    /// Whether it ends in the middle of something.
    pub is_cut: bool,
    /// Whether it is the head of a folder, whose other files have the samples.
    is_split: bool,
    /// The pieces of one zstd stream of further records.
    packed: Vec<u8>,
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut file = Self::default();
        match Fields::at(bytes, 8).and_then(|mut header| header.u64()).ok_or(Error::Damaged)? {
            _ if bytes.starts_with(b"2ELIFREP") => return Err(Error::BigEndian),
            PIPE_HEADER => file.add_records(&bytes[PIPE_HEADER as usize..]),
            _ => file.add_sections(bytes).ok_or(Error::Damaged)?,
        }
        if file.is_split && file.packed.is_empty() && file.records.iter().all(|record| record.kind != SAMPLE) {
            return Err(Error::Split);
        }
        if file.events.is_empty() { Err(Error::Damaged) } else { Ok(file) }
    }

    fn add_sections(&mut self, bytes: &'a [u8]) -> Option<()> {
        let section = |fields: &mut Fields<'_>| {
            Fields::at(bytes, fields.u64()?).zip(fields.u64()).and_then(|(mut rest, len)| rest.bytes(len))
        };
        let mut header = Fields::at(bytes, 16)?;
        let entry_len = usize::try_from(header.u64()?).ok().filter(|&len| len > 16)?;
        let mut id_bytes = 0;
        for entry in section(&mut header)?.chunks_exact(entry_len).take(MOST_EVENTS) {
            let (attributes, ids) = entry.split_at(entry_len - 16);
            let ids = section(&mut Fields(ids))?;
            id_bytes = Some(id_bytes + ids.len()).filter(|&total| total <= bytes.len())?;
            self.add_event(attributes, ids)?;
        }
        let (start, len) = (header.u64()?, header.u64()?);
        let mut rest = Fields::at(bytes, start)?;
        // perf writes the length, and the sections after the records, when it ends in order.
        let Some(records) = rest.bytes(len).filter(|_| len > 0) else {
            self.is_cut = true;
            self.add_records(rest.0);
            return Some(());
        };
        self.add_records(records);
        let present = header.words(2).and_then(|_| header.u64()).unwrap_or(0);
        for feature in (0..64).filter(|feature| present >> feature & 1 == 1) {
            self.is_cut |= section(&mut rest).map(|data| self.add_feature(feature, Fields(data))).is_none();
        }
        Some(())
    }

    fn add_event(&mut self, attributes: &[u8], ids: &[u8]) -> Option<()> {
        let ids = ids.as_chunks().0.iter().map(|id| u64::from_le_bytes(*id)).collect();
        let event = Event::parse(attributes).filter(|_| self.events.len() < MOST_EVENTS)?;
        self.events.push(event);
        self.events.last_mut().map(|event| event.ids = ids)
    }

    fn add_feature(&mut self, feature: u64, mut data: Fields<'_>) -> Option<()> {
        match feature {
            2 => {
                while let Some(record) = next_record(&mut data) {
                    self.add_build_id(&record);
                }
            }
            3 => self.host = data.counted_text(),
            4 => self.kernel_release = data.counted_text(),
            6 => self.machine = data.counted_text(),
            12 => {
                let (count, attribute_len) = (data.u32()?, data.u32()?);
                for event in self.events.iter_mut().take(count as usize) {
                    let ids = data.bytes(attribute_len.into()).and_then(|_| data.u32())?;
                    event.name = Some(data.counted_text()?).filter(|name| !name.is_empty());
                    data.words(ids.into())?;
                }
            }
            24 => self.is_split = true,
            _ => {}
        }
        Some(())
    }

    fn add_build_id(&mut self, record: &Record<'_>) -> Option<()> {
        const HAS_LENGTH: u16 = 1 << 15;
        let mut fields = Fields::at(record.body, 4)?;
        let id = fields.bytes(24)?;
        let id = id.get(..if record.misc & HAS_LENGTH != 0 { id[20].into() } else { 20 })?;
        self.build_ids.insert(fields.text(), id.to_vec());
        Some(())
    }

    pub fn add_records(&mut self, bytes: &'a [u8]) {
        let mut rest = Fields(bytes);
        // `perf record -o - > FILE 2>&1` leaves its closing words after the records.
        while !rest.0.is_empty() && !rest.0.starts_with(b"[ perf record:") {
            let Some(record) = next_record(&mut rest) else { return self.is_cut = true };
            if record.kind < HEADER_ATTR {
                self.records.push(record);
            } else {
                self.add_own_record(&record, &mut rest);
            }
        }
    }

    fn add_own_record(&mut self, record: &Record<'_>, rest: &mut Fields<'_>) -> Option<()> {
        const NAME_UPDATE: u64 = 2;
        let mut fields = Fields(record.body);
        match record.kind {
            HEADER_ATTR => {
                let (attributes, ids) = record.body.split_at_checked(Fields::at(record.body, 4)?.u32()? as usize)?;
                self.add_event(attributes, ids)?;
            }
            // These two are followed by data that their length leaves out.
            HEADER_TRACING_DATA => _ = rest.bytes(u64::from(fields.u32()?).next_multiple_of(8))?,
            AUXTRACE => _ = rest.bytes(fields.u64()?)?,
            HEADER_BUILD_ID => self.add_build_id(record)?,
            EVENT_UPDATE if fields.u64()? == NAME_UPDATE => {
                let id = fields.u64()?;
                self.events.iter_mut().take(256).find(|event| event.ids.first() == Some(&id))?.name =
                    Some(fields.text());
            }
            HEADER_FEATURE => self.add_feature(fields.u64()?, fields)?,
            COMPRESSED => self.packed.extend(record.body),
            COMPRESSED2 => self.packed.extend(fields.u64().and_then(|len| fields.bytes(len))?),
            _ => {}
        }
        Some(())
    }

    /// The records that `perf record -z` has compressed.
    pub fn unpack(&mut self) -> Result<Vec<u8>, Error> {
        let (mut packed, mut records) = (std::mem::take(&mut self.packed), Vec::new());
        if packed.is_empty() {
            return Ok(records);
        }
        // perf never ends the frame. This is an empty last block.
        packed.extend([1, 0, 0]);
        let mut decoder = ruzstd::decoding::StreamingDecoder::new(&packed[..]).map_err(|_| Error::Damaged)?;
        let (mut whole, mut count) = (0, 0);
        // Reading all at once would make the decoder hold a second copy.
        while let 1.. =
            (&mut decoder).take(STEP).read_to_end(&mut records).inspect_err(|_| self.is_cut = true).unwrap_or(0)
        {
            let mut rest = Fields(&records[whole..]);
            while next_record(&mut rest).is_some() {
                (whole, count) = (records.len() - rest.0.len(), count + 1);
            }
            let taken = packed.len() - decoder.get_ref().len();
            let most_bytes = (taken as u64 * MOST_EXPANSION).clamp(FREE_UNPACKED, MOST_UNPACKED);
            if records.len() as u64 > most_bytes || count > FREE_RECORDS + taken {
                return Err(Error::TooLarge);
            } else if records.len() - whole > u16::MAX.into() {
                // What follows is no record.
                break;
            }
        }
        Ok(records)
    }
}

fn next_record<'a>(rest: &mut Fields<'a>) -> Option<Record<'a>> {
    let (kind, misc, len) = (rest.u32()?, rest.u16()?, rest.u16()?);
    Some(Record { kind, misc, body: rest.bytes(len.checked_sub(8)?.into())? })
}
