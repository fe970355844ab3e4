//! An event's attributes, which decide the layout of its records.

use jlume_linux::perf::{EventCode, NamedEvent};

use super::bytes::Fields;

// The bits of `sample_type`.
const IP: u64 = 1;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDRESS: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALL_CHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const BRANCHES: u64 = 1 << 11;
const REGISTERS: u64 = 1 << 12;
const STACK: u64 = 1 << 13;
const IDENTIFIER: u64 = 1 << 16;

pub(super) struct Event {
    pub name: Option<String>,
    pub code: EventCode,
    pub ids: Vec<u64>,
    /// The count between samples, unless the kernel varied it.
    period: Option<u64>,
    fields: u64,
    read_format: u64,
    branch_fields: u64,
    pub register_mask: u64,
    /// Whether records other than samples end in a thread, a time and an id.
    has_trailers: bool,
}

#[derive(Default)]
pub(super) struct Sample<'a> {
    pub ip: Option<u64>,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub period: Option<u64>,
    /// Innermost first, with markers where the mode changes.
    pub chain: &'a [[u8; 8]],
    pub registers: &'a [[u8; 8]],
    pub stack: &'a [u8],
}

impl Event {
    /// Reads a `perf_event_attr` of any age.
    pub fn parse(attributes: &[u8]) -> Option<Self> {
        let word = |offset| Fields::at(attributes, offset)?.u64();
        let flags = word(40)?;
        Some(Self {
            name: None,
            code: EventCode { kind: Fields(attributes).u32()?, config: [word(8)?, 0, 0] },
            ids: Vec::new(),
            period: word(16).filter(|_| flags >> 10 & 1 == 0),
            fields: word(24)?,
            read_format: word(32)?,
            branch_fields: word(72).unwrap_or(0),
            register_mask: word(80).unwrap_or(0),
            has_trailers: flags >> 18 & 1 == 1,
        })
    }

    /// Whether the callers in user mode were taken from the processor's record of branches.
    pub fn has_branch_callers(&self) -> bool {
        self.fields & BRANCHES != 0 && self.branch_fields >> 11 & 1 == 1
    }

    /// What perf calls it.
    pub fn name(&self) -> String {
        let generic = || NamedEvent::generic_name(self.code);
        self.name
            .clone()
            .or_else(generic)
            .unwrap_or_else(|| format!("event-{}-{:#x}", self.code.kind, self.code.config[0]))
    }

    /// The word of `field`, where the fields `before` precede it in a sample and those `after` follow it in a trailer.
    fn word(&self, body: &[u8], is_sample: bool, field: u64, before: u64, after: u64) -> Option<u64> {
        let bytes = |fields: u64| u64::from((self.fields & fields).count_ones()) * 8;
        let is_there = self.fields & field != 0 && (is_sample || self.has_trailers);
        let offset = if is_sample { bytes(before) } else { (body.len() as u64).checked_sub(bytes(after) + 8)? };
        Fields::at(body, offset).filter(|_| is_there)?.u64()
    }

    /// The id of the event that a record is of. It is at the same place for all events of a file.
    pub fn id(&self, body: &[u8], is_sample: bool) -> Option<u64> {
        let identifier = self.word(body, is_sample, IDENTIFIER, 0, 0);
        identifier.or_else(|| self.word(body, is_sample, ID, IP | TID | TIME | ADDRESS, STREAM_ID | CPU))
    }

    pub fn time(&self, body: &[u8], is_sample: bool) -> Option<u64> {
        self.word(body, is_sample, TIME, IDENTIFIER | IP | TID, ID | STREAM_ID | CPU | IDENTIFIER)
    }

    pub fn sample<'a>(&self, body: &'a [u8]) -> Option<Sample<'a>> {
        let (mut fields, mut sample) = (Fields(body), Sample { period: self.period, ..Sample::default() });
        let has = |field: u64| self.fields & field != 0;
        let skip =
            |fields: &mut Fields<'_>, skipped: u64| fields.words((self.fields & skipped).count_ones().into()).map(drop);
        skip(&mut fields, IDENTIFIER)?;
        if has(IP) {
            sample.ip = Some(fields.u64()?);
        }
        if has(TID) {
            (sample.pid, sample.tid) = (Some(fields.u32()?), Some(fields.u32()?));
        }
        skip(&mut fields, TIME | ADDRESS | ID | STREAM_ID | CPU)?;
        if has(PERIOD) {
            sample.period = Some(fields.u64()?);
        }
        if has(READ) {
            // Two optional times, and for each counter of a group its value, and optionally its id and losses.
            let counters = if self.read_format & 0b1000 != 0 { fields.u64()? } else { 1 };
            let values = counters.checked_mul(1 + u64::from((self.read_format & 0b1_0100).count_ones()))?;
            fields.words(values.checked_add((self.read_format & 0b11).count_ones().into())?)?;
        }
        if has(CALL_CHAIN) {
            sample.chain = fields.u64().and_then(|depth| fields.words(depth))?;
        }
        if has(STACK) {
            self.stack_copy(fields, &mut sample)?;
        }
        Some(sample)
    }

    fn stack_copy<'a>(&self, mut fields: Fields<'a>, sample: &mut Sample<'a>) -> Option<()> {
        const ABI_64: u64 = 2;
        if self.fields & RAW != 0 {
            fields.u32().and_then(|len| fields.bytes(len.into()))?;
        }
        if self.fields & BRANCHES != 0 {
            let (has_index, has_counters) = (self.branch_fields >> 17 & 1, self.branch_fields >> 19 & 1);
            fields
                .u64()
                .and_then(|count| fields.words(count.checked_mul(3 + has_counters)?.checked_add(has_index)?))?;
        }
        if self.fields & REGISTERS != 0 {
            let abi = fields.u64()?;
            let registers = fields.words(if abi == 0 { 0 } else { self.register_mask.count_ones().into() })?;
            sample.registers = if abi == ABI_64 { registers } else { &[] };
        }
        let reserved = fields.u64().and_then(|len| fields.bytes(len))?;
        if !reserved.is_empty() {
            sample.stack = Fields(reserved).bytes(fields.u64()?)?;
        }
        Some(())
    }
}
