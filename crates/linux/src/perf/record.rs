//! The records of events opened with [`Attributes::sampling`](super::Attributes::sampling).

use perf_event_open_sys::bindings as sys;

use crate::maps::{Mapping, clean_path};

pub(super) const SAMPLE_TYPE: u64 = (sys::PERF_SAMPLE_TID
    | sys::PERF_SAMPLE_TIME
    | sys::PERF_SAMPLE_ID
    | sys::PERF_SAMPLE_CALLCHAIN
    | sys::PERF_SAMPLE_REGS_USER
    | sys::PERF_SAMPLE_STACK_USER) as u64;

/// The general registers and the instruction pointer, without flags and segments.
pub(crate) const REGISTER_MASK: u64 = if cfg!(target_arch = "aarch64") { 0x1_ffff_ffff } else { 0xff_01ff };

/// The numbers of those registers in the kernel's `perf_regs.h`.
pub(crate) fn register_numbers() -> impl Iterator<Item = u32> {
    (0..64).filter(|number| REGISTER_MASK >> number & 1 == 1)
}

/// One record.
#[derive(Debug)]
pub struct Record<'a> {
    /// The process it concerns.
    pub pid: u32,
    /// The thread it concerns.
    pub tid: u32,
    /// Nanoseconds on the monotonic clock.
    pub time: u64,
    /// What happened.
    pub body: Body<'a>,
}

/// What a record reports.
#[derive(Debug)]
pub enum Body<'a> {
    /// An event's period ran out.
    Sample(Sample<'a>),
    /// Code was mapped.
    Mapped(Mapping),
    /// The thread got a name; by `exec`, if the flag is set.
    Named(String, bool),
    /// The thread was started by this process and thread.
    Born(u32, u32),
    /// The thread ended.
    Ended,
    /// The thread got this CPU.
    SwitchedIn(u32),
    /// The thread left its CPU; while it could still run, if the flag is set. Before Linux 4.17 that never is.
    SwitchedOut(bool),
    /// The ring had no room for this many records, or the processor dropped this many precise samples.
    Lost(u64),
    /// The kernel paused an event that sampled too often.
    Throttled,
}

/// The state of a thread at one moment.
#[derive(Debug)]
pub struct Sample<'a> {
    /// The id of the event that took it, or of the one from which that was inherited.
    pub event_id: u64,
    /// The count that it stands for, if its event says so.
    pub period: Option<u64>,
    /// The CPU it ran on.
    pub cpu: u32,
    /// Its user-mode stack from the stack pointer up, as far as that could be copied.
    pub stack: &'a [u8],
    chain: &'a [u8],
    registers: &'a [u8],
}

impl Sample<'_> {
    /// Its addresses in the kernel, innermost first.
    pub fn kernel_addresses(&self) -> impl Iterator<Item = u64> {
        words(self.chain).filter(|&address| address < sys::PERF_CONTEXT_MAX)
    }

    /// At a function's entry, its first three arguments.
    pub fn arguments(&self) -> Option<[u64; 3]> {
        let places = if cfg!(target_arch = "aarch64") { [0, 1, 2] } else { [5, 4, 3] };
        let [first, second, third] = places.map(|place| words(self.registers).nth(place));
        Some([first?, second?, third?])
    }

    /// At a function's return, its result.
    pub fn result(&self) -> Option<u64> {
        words(self.registers).next()
    }

    /// Its user-mode registers, each with its number in the kernel's `perf_regs.h`.
    pub fn registers(&self) -> impl Iterator<Item = (u32, u64)> {
        register_numbers().zip(words(self.registers))
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word))
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, len: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(len).ok()?)
    }

    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_ne_bytes(self.bytes(4)?.try_into().ok()?))
    }

    fn u64(&mut self) -> Option<u64> {
        words(self.bytes(8)?).next()
    }

    fn text(&self) -> Option<String> {
        Some(std::ffi::CStr::from_bytes_until_nul(self.0).ok()?.to_string_lossy().into_owned())
    }
}

/// A sample has its time near the start; every other record ends in the thread, the time and the id.
pub(super) fn time(record: &[u8]) -> Option<u64> {
    let is_sample = Fields(record).u32()? == sys::PERF_RECORD_SAMPLE;
    Fields(record.get(if is_sample { 16 } else { record.len().checked_sub(16)? }..)?).u64()
}

pub(super) fn parse(record: &[u8], cpu: u32, has_period: impl Fn(u64) -> bool) -> Option<Record<'_>> {
    let mut fields = Fields(record);
    let (kind, misc) = (fields.u32()?, fields.u32()? & 0xffff);
    let (pid, mut tid) = (fields.u32()?, fields.u32()?);
    let body = match kind {
        sys::PERF_RECORD_SAMPLE => Body::Sample(sample(fields, cpu, has_period)?),
        sys::PERF_RECORD_MMAP2 => Body::Mapped(mapping(fields)?),
        sys::PERF_RECORD_COMM => Body::Named(fields.text()?, misc & sys::PERF_RECORD_MISC_COMM_EXEC != 0),
        sys::PERF_RECORD_FORK | sys::PERF_RECORD_EXIT => {
            let parent = std::mem::replace(&mut tid, fields.u32()?);
            if kind == sys::PERF_RECORD_FORK { Body::Born(parent, fields.u32()?) } else { Body::Ended }
        }
        sys::PERF_RECORD_SWITCH if misc & sys::PERF_RECORD_MISC_SWITCH_OUT != 0 => {
            Body::SwitchedOut(misc & sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0)
        }
        sys::PERF_RECORD_SWITCH => Body::SwitchedIn(cpu),
        sys::PERF_RECORD_LOST => Body::Lost(fields.u64()?),
        sys::PERF_RECORD_LOST_SAMPLES => Body::Lost(Fields(record.get(8..)?).u64()?),
        sys::PERF_RECORD_THROTTLE => Body::Throttled,
        _ => return None,
    };
    Some(Record { pid, tid, time: time(record)?, body })
}

fn sample(mut fields: Fields<'_>, cpu: u32, has_period: impl Fn(u64) -> bool) -> Option<Sample<'_>> {
    let (_time, event_id) = (fields.u64()?, fields.u64()?);
    let period = if has_period(event_id) { Some(fields.u64()?) } else { None };
    let depth = fields.u64()?;
    let chain = fields.bytes(depth.checked_mul(8)?)?;
    let abi = fields.u64()?;
    let has_registers = abi != u64::from(sys::PERF_SAMPLE_REGS_ABI_NONE);
    let registers = fields.bytes(if has_registers { u64::from(REGISTER_MASK.count_ones()) * 8 } else { 0 })?;
    let reserved = fields.u64()?;
    let mut stack = fields.bytes(reserved)?;
    if reserved > 0 {
        stack = Fields(stack).bytes(fields.u64()?)?;
    }
    let is_64_bit = abi == u64::from(sys::PERF_SAMPLE_REGS_ABI_64);
    Some(Sample { event_id, period, cpu, stack, chain, registers: if is_64_bit { registers } else { &[] } })
}

fn mapping(mut fields: Fields<'_>) -> Option<Mapping> {
    let (start, len, file_offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let device = nix::sys::stat::makedev(fields.u32()?.into(), fields.u32()?.into());
    let (inode, _generation, protection, _flags) = (fields.u64()?, fields.u64()?, fields.u32()?, fields.u32()?);
    let executable = protection.cast_signed() & libc::PROT_EXEC != 0;
    let path = clean_path(&fields.text()?);
    Some(Mapping { start, end: start.checked_add(len)?, executable, file_offset, device, inode, path })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_records_of_a_loss_give_their_count() {
        for (kind, body) in [(sys::PERF_RECORD_LOST, &[99, 7][..]), (sys::PERF_RECORD_LOST_SAMPLES, &[7])] {
            let (thread, time, id) = (1, 2, 99);
            let words = [&[u64::from(kind)], body, &[thread, time, id]].concat();
            let record: Vec<_> = words.into_iter().flat_map(u64::to_ne_bytes).collect();
            assert!(matches!(parse(&record, 0, |_| false), Some(Record { body: Body::Lost(7), time: 2, .. })));
        }
    }
}
