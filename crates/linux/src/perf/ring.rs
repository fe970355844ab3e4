//! One ring buffer for each CPU, which all events on that CPU write to.

use std::borrow::Cow;
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::event::{Attributes, Event, EventCode, Place, Subject};
use super::record::{self, Record};

/// The smallest ring that holds one sample and what comes between samples.
const SMALLEST: usize = 128 << 10;

/// The rings. They belong to idle events on the calling thread, so they last as long as it does, and not as long as
/// some thread of the target.
pub struct Rings {
    rings: Vec<Ring>,
    /// How many of them take samples with stacks. Any others take those without.
    main: usize,
}

impl Rings {
    /// Maps rings of `size` bytes, a power of two, or as much as the locked-memory allowance permits.
    pub fn new(cpus: &[u32], size: usize) -> io::Result<Self> {
        Self::for_events(cpus, size, &[])
    }

    /// The same, for these events.
    pub fn for_events(cpus: &[u32], mut size: usize, events: &[Attributes]) -> io::Result<Self> {
        let sets = 1 + usize::from(events.iter().any(Attributes::is_stackless_sampler));
        loop {
            match cpus.repeat(sets).iter().map(|&cpu| Ring::new(cpu, size)).collect() {
                Err::<_, io::Error>(error)
                    if size > SMALLEST && matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) =>
                {
                    size /= 2;
                }
                result => return result.map(|rings| Self { rings, main: cpus.len() }),
            }
        }
    }

    /// The size of each.
    pub fn size(&self) -> usize {
        self.rings.first().map_or(0, |ring| ring.size)
    }

    /// Each CPU with the descriptor that events on it name as their ring.
    pub fn outputs(&self) -> impl Iterator<Item = (u32, RawFd)> {
        self.rings.iter().map(|ring| (ring.cpu, ring.owner.0.as_raw_fd()))
    }

    /// Those of the outputs that take an event's records.
    pub fn outputs_for(&self, event: &Attributes) -> impl Iterator<Item = (u32, RawFd)> {
        self.outputs().skip(if event.is_stackless_sampler() { self.main } else { 0 }).take(self.main)
    }

    /// Descriptors that become readable when a ring is a third full.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|ring| ring.owner.0.as_fd())
    }

    /// The records written before this call. Their space is freed when the batch is dropped.
    pub fn batch(&mut self) -> Batch<'_> {
        // A later record could depend on one that another CPU writes after its ring has been looked at.
        let until = crate::host::monotonic().as_nanos() as u64;
        let mut records = Vec::new();
        let tails = self.rings.iter().map(|ring| (ring, ring.take(until, &mut records))).collect();
        records.sort_by_key(|entry| entry.time);
        Batch { records, tails }
    }
}

/// Records from all rings, read in place.
pub struct Batch<'a> {
    records: Vec<Entry<'a>>,
    tails: Vec<(&'a Ring, u64)>,
}

struct Entry<'a> {
    time: u64,
    cpu: u32,
    bytes: Cow<'a, [u8]>,
}

impl Batch<'_> {
    /// The records, oldest first, of events without [`Attributes::has_period`].
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.records_with(|_| false)
    }

    /// The same of any events, given that property by an event's id.
    pub fn records_with(&self, has_period: impl Fn(u64) -> bool) -> impl Iterator<Item = Record<'_>> {
        self.records.iter().filter_map(move |entry| record::parse(&entry.bytes, entry.cpu, &has_period))
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.records.clear();
        for (ring, tail) in &self.tails {
            ring.position(offset_of!(perf_event_mmap_page, data_tail)).store(*tail, Ordering::Release);
        }
    }
}

struct Ring {
    cpu: u32,
    owner: Event,
    /// A page of positions, then `size` bytes of records.
    map: MmapRaw,
    size: usize,
}

impl Ring {
    fn new(cpu: u32, size: usize) -> io::Result<Self> {
        let mut attributes = Attributes::new(EventCode::DUMMY).user_only();
        attributes.0.set_disabled(1);
        attributes.0.set_watermark(1);
        attributes.0.__bindgen_anon_2.wakeup_watermark = (size / 3) as u32;
        let owner = Event::open(attributes, Place { subject: Subject::Thread(0), cpu: Some(cpu) })?;
        let map = MmapOptions::new().len(procfs::page_size() as usize + size).map_raw(&owner.0)?;
        Ok(Self { cpu, owner, map, size })
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offset is that of an aligned `u64` in the first page, which the kernel accesses atomically.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
    }

    /// Adds the records up to the moment `until`, and returns the position after them.
    fn take<'a>(&'a self, until: u64, records: &mut Vec<Entry<'a>>) -> u64 {
        let head = self.position(offset_of!(perf_event_mmap_page, data_head)).load(Ordering::Acquire);
        let mut tail = self.position(offset_of!(perf_event_mmap_page, data_tail)).load(Ordering::Relaxed);
        while tail < head {
            let header = self.bytes(tail, 8);
            let len = usize::from(u16::from_ne_bytes([header[6], header[7]])).max(8);
            let bytes = self.bytes(tail, len);
            let time = record::time(&bytes).unwrap_or(0);
            // In a time namespace jlume's clock is not the kernel's, so only the last instant is held back.
            if (until + 1..until + 1_000_000).contains(&time) {
                break;
            }
            records.push(Entry { time, cpu: self.cpu, bytes });
            tail += len as u64;
        }
        tail
    }

    /// `len` bytes between the tail and the head, copied only if they wrap around.
    fn bytes(&self, position: u64, len: usize) -> Cow<'_, [u8]> {
        let start = position as usize & (self.size - 1);
        let first = len.min(self.size - start);
        let part = |start: usize, len: usize| {
            // SAFETY: both parts lie inside the data pages, since a record is shorter than the smallest ring. The
            // kernel does not write between tail and head, and the tail only moves when the batch is dropped.
            unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(self.map.len() - self.size + start), len) }
        };
        if first == len { part(start, len).into() } else { [part(start, first), part(0, len - first)].concat().into() }
    }
}
