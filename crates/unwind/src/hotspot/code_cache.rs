//! From an address to the blob of generated code that holds it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;

use super::Error;
use super::guard::{Guard, Uses};
use super::nmethod::{Nmethod, NmethodLayout};
use super::read_ahead::ReadAhead;
use super::release::Release;
use super::structs::{Field, Structs, c_string};
use crate::Memory;
use crate::arch::Code;

/// Larger than the interpreter and any compiled method.
pub(super) const LARGEST_BLOB: u64 = 16 << 20;
/// When the cached blobs take more, the half that was used longest ago is dropped.
const MOST_CACHED_BYTES: usize = 32 << 20;
const LARGEST_HEAP: u64 = 2 << 30;
const MOST_HEAPS: u64 = 16;
/// More than the largest code cache holds.
const MOST_BLOCKS: usize = 1 << 22;
/// In a segment map, the byte of a segment that is in no block.
const FREE_SEGMENT: u8 = 255;

/// A place in a blob, which JDKs store as a pointer or as an offset from the blob.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Pointer(Field),
    Offset(Field),
}

impl Place {
    pub fn new(structs: &Structs, pointer: &[&str], offset: &[&str]) -> Result<Self, Error> {
        structs.find(pointer).map_or_else(|| structs.field(offset).map(Self::Offset), |field| Ok(Self::Pointer(field)))
    }

    pub fn get(self, blob: u64, header: &[u8]) -> Option<u64> {
        match self {
            Self::Pointer(field) => field.get(header),
            Self::Offset(field) => Some(blob.wrapping_add_signed(field.get_signed(header)?)),
        }
    }
}

struct Heap {
    addresses: Range<u64>,
    /// The address of the pointer to the end of what is committed.
    committed_end: u64,
    segment_map: u64,
    segment_shift: u32,
}

struct Layout {
    block_header: u64,
    used: Field,
    name: Field,
    size: Field,
    frame_words: Field,
    code_start: Place,
    code_end: Place,
    nmethod: NmethodLayout,
}

/// What a blob holds, as far as walking differs.
pub(super) enum Kind {
    /// A compiled Java method, or the wrapper of a native one.
    Method(Box<Nmethod>),
    Interpreter,
    /// Stubs that dispatch a call and never touch the stack.
    Dispatch,
    /// Converts between the interpreter's and compiled code's calling conventions.
    Adapter,
    /// Entered from a poll, not by a call.
    Safepoint,
    /// Replaces a compiled frame with interpreted ones.
    Deoptimisation,
    /// Freezes and thaws virtual threads.
    Continuation,
    Stub,
}

impl Kind {
    fn of_stub(name: &str) -> Self {
        match name {
            "Interpreter" => Self::Interpreter,
            "vtable chunks" | "InlineCacheBuffer" => Self::Dispatch,
            "I2C/C2I adapters" => Self::Adapter,
            "SafepointBlob" => Self::Safepoint,
            "DeoptimizationBlob" | "UncommonTrapBlob" => Self::Deoptimisation,
            _ if name.starts_with("StubRoutines (continuation") => Self::Continuation,
            _ => Self::Stub,
        }
    }
}

/// One allocation in the code cache.
pub(super) struct Blob {
    pub addresses: Range<u64>,
    pub name: Rc<str>,
    pub kind: Kind,
    /// In bytes, with the return address; zero if it has no fixed frame.
    pub frame_size: u64,
    pub instructions: Range<u64>,
    code: OnceCell<Box<[u8]>>,
    /// That the block is in use, and by this blob: freeing one leaves its header as it was.
    pub guards: [Guard; 2],
    pub uses: Uses,
}

impl Blob {
    /// Its instructions, read when first needed.
    pub fn code(&self, memory: &dyn Memory) -> Code<'_> {
        let Range { start, end } = self.instructions;
        let bytes = self.code.get_or_init(|| memory.bytes(start, (end - start) as usize).unwrap_or_default().into());
        Code { base: start, bytes }
    }

    /// An estimate of its memory, with what may be read or derived later.
    fn footprint(&self) -> usize {
        let tables = if let Kind::Method(nmethod) = &self.kind { nmethod.footprint() } else { 0 };
        512 + tables + (self.instructions.end - self.instructions.start) as usize
    }
}

/// The JVM's code heaps, and the blobs in them that walks have met.
pub(super) struct CodeCache {
    layout: Layout,
    heaps: Vec<Heap>,
    /// By first address; none overlap.
    blobs: BTreeMap<u64, Rc<Blob>>,
    /// The last blob found for each of some addresses, which spares most searches.
    recent: Box<[Option<Rc<Blob>>; RECENT]>,
    names: HashMap<u64, Rc<str>>,
    bytes: usize,
    most_bytes: usize,
    uncommon_trap: Option<u64>,
    /// Those that this round took from the cache.
    pub unconfirmed: Vec<Rc<Blob>>,
    pub round: u64,
    /// The highest compile id met so far.
    pub newest_compilation: u64,
}

const RECENT: usize = 1024;

impl CodeCache {
    pub fn new(structs: &Structs, release: Release, is_frugal: bool, memory: &dyn Memory) -> Result<Self, Error> {
        let layout = Layout {
            block_header: structs.size("HeapBlock")?,
            used: structs.field(&["HeapBlock::Header::_used"])?,
            name: structs.field(&["CodeBlob::_name"])?,
            size: structs.field(&["CodeBlob::_size"])?,
            frame_words: structs.field(&["CodeBlob::_frame_size"])?,
            code_start: Place::new(structs, &["CodeBlob::_code_begin"], &["CodeBlob::_code_offset"])?,
            code_end: Place::new(structs, &["CodeBlob::_code_end"], &["CodeBlob::_data_offset"])?,
            nmethod: NmethodLayout::new(structs, release)?,
        };
        Ok(Self {
            layout,
            heaps: heaps(structs, memory)?,
            blobs: BTreeMap::new(),
            recent: Box::new([const { None }; RECENT]),
            names: HashMap::new(),
            bytes: 0,
            most_bytes: crate::cache_limit(MOST_CACHED_BYTES, is_frugal),
            uncommon_trap: None,
            unconfirmed: Vec::new(),
            round: 1,
            newest_compilation: 0,
        })
    }

    pub fn hide_non_safepoint_records(&mut self) {
        self.layout.nmethod.hides_non_safepoint_records = true;
    }

    /// Whether `address` is reserved for generated code.
    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        self.heaps.iter().any(|heap| heap.addresses.contains(&address))
    }

    /// The blob whose instructions hold `address`, or end at it.
    #[inline]
    pub fn blob(&mut self, address: u64, memory: &dyn Memory) -> Option<Rc<Blob>> {
        let holds = |blob: &&Rc<Blob>| (blob.instructions.start..=blob.instructions.end).contains(&address);
        let slot = (address >> 6) as usize % RECENT;
        let blob = match self.recent[slot].as_ref().filter(holds) {
            Some(blob) => blob.clone(),
            None => {
                let cached = self.blobs.range(..=address).next_back().map(|(_, blob)| blob).filter(holds).cloned();
                let blob = cached.or_else(|| self.load(address, memory)).filter(|blob| holds(&blob))?;
                self.recent[slot].insert(blob).clone()
            }
        };
        if blob.uses.add(self.round) {
            self.unconfirmed.push(blob.clone());
        }
        Some(blob)
    }

    /// Whether `address` is what optimised code calls, never to return, when one of its assumptions fails.
    pub fn is_uncommon_trap(&mut self, address: u64, memory: &dyn Memory) -> bool {
        if self.uncommon_trap.is_none()
            && self.blob(address, memory).is_some_and(|blob| &*blob.name == "UncommonTrapBlob")
        {
            self.uncommon_trap = Some(address);
        }
        self.uncommon_trap == Some(address)
    }

    /// Drops the cached blobs that overlap `addresses`.
    pub fn forget(&mut self, addresses: &Range<u64>) {
        let overlaps = |blob: &Rc<Blob>| blob.addresses.start < addresses.end && addresses.start < blob.addresses.end;
        while let Some(old) =
            self.blobs.range(..addresses.end).next_back().map(|(_, blob)| blob.clone()).filter(overlaps)
        {
            self.blobs.remove(&old.addresses.start);
            self.bytes -= old.footprint();
            let slots = (old.addresses.start >> 6..=old.addresses.end >> 6).take(RECENT);
            slots.for_each(|slot| self.recent[slot as usize % RECENT] = None);
        }
    }

    /// Drops the decoded scopes of every method that `round` used.
    pub fn forget_decoded_in(&mut self, round: u64) {
        for blob in self.blobs.values().filter(|blob| blob.uses.last() == round) {
            if let Kind::Method(nmethod) = &blob.kind {
                nmethod.decoded.borrow_mut().clear();
            }
        }
    }

    fn load(&mut self, address: u64, memory: &dyn Memory) -> Option<Rc<Blob>> {
        let blob = Rc::new(self.read_block(self.block_start(address, memory)?, memory)?);
        self.forget(&blob.addresses);
        if self.bytes > self.most_bytes {
            let mut by_age: Vec<_> =
                self.blobs.values().map(|blob| (blob.uses.last(), blob.addresses.clone())).collect();
            by_age.sort_unstable_by_key(|blob| blob.0);
            by_age[..by_age.len().div_ceil(2)].iter().for_each(|(_, addresses)| self.forget(addresses));
        }
        self.bytes += blob.footprint();
        self.blobs.insert(blob.addresses.start, blob.clone());
        Some(blob)
    }

    /// Each byte of the segment map says how many segments to go back, and a block's first says zero.
    fn block_start(&self, address: u64, memory: &dyn Memory) -> Option<u64> {
        let heap = self.heaps.iter().find(|heap| heap.addresses.contains(&address))?;
        let mut segment = (address - heap.addresses.start) >> heap.segment_shift;
        let lowest = segment.saturating_sub(LARGEST_BLOB >> heap.segment_shift);
        while segment >= lowest {
            let first = segment.saturating_sub(255);
            let mut window = [0; 256];
            let window = &mut window[..=(segment - first) as usize];
            memory.read(heap.segment_map.wrapping_add(first), window).ok()?;
            while segment >= first {
                match window[(segment - first) as usize] {
                    FREE_SEGMENT => return None,
                    0 => return Some(heap.addresses.start + (segment << heap.segment_shift)),
                    back => segment = segment.checked_sub(back.into())?,
                }
            }
        }
        None
    }

    /// The address of every block, free ones too.
    pub fn blocks(&self, memory: &dyn Memory) -> Vec<u64> {
        let of_heap = |heap: &Heap| {
            let bytes = memory.word(heap.committed_end).ok()?.checked_sub(heap.addresses.start)?.min(LARGEST_HEAP);
            let map = memory.bytes(heap.segment_map, (bytes >> heap.segment_shift) as usize).ok()?;
            Some(
                memchr::memchr_iter(0, &map)
                    .take(MOST_BLOCKS)
                    .map(|segment| heap.addresses.start + ((segment as u64) << heap.segment_shift))
                    .collect::<Vec<_>>(),
            )
        };
        self.heaps.iter().filter_map(of_heap).flatten().take(MOST_BLOCKS).collect()
    }

    /// The blob in a block, if that is in use. It is not cached.
    pub fn read_block(&mut self, block: u64, memory: &dyn Memory) -> Option<Blob> {
        let memory = &ReadAhead::new(memory);
        let layout = &self.layout;
        let bytes = memory.bytes(block, (layout.block_header + layout.nmethod.header) as usize).ok()?;
        let used = layout.used.get(&bytes).filter(|&used| used == 1)?;
        let (start, header) = (block + layout.block_header, &bytes[layout.block_header as usize..]);
        let addresses =
            start..start.checked_add(layout.size.get(header).filter(|size| (1..=LARGEST_BLOB).contains(size))?)?;
        let instructions = layout.code_start.get(start, header)?..layout.code_end.get(start, header)?;
        if !(addresses.start..=instructions.end).contains(&instructions.start) || instructions.end > addresses.end {
            return None;
        }
        let name_address = layout.name.get(header)?;
        let name =
            self.names.get(&name_address).cloned().or_else(|| Some(c_string(memory, name_address).ok()?.into()))?;
        let (kind, identity) = if matches!(&*name, "nmethod" | "native nmethod") {
            // Unlike the names of stubs, these two are never freed.
            self.names.insert(name_address, name.clone());
            let id = layout.nmethod.compile_id.get(header)?;
            self.newest_compilation = self.newest_compilation.max(id);
            let nmethod = layout.nmethod.read(start, header, &instructions, &*name != "nmethod", memory)?;
            (Kind::Method(Box::new(nmethod)), Guard::new(start, layout.nmethod.compile_id, id))
        } else {
            (Kind::of_stub(&name), Guard::new(start, layout.name, name_address))
        };
        Some(Blob {
            frame_size: u64::try_from(layout.frame_words.get_signed(header)?).unwrap_or(0).saturating_mul(8),
            guards: [Guard::new(block, layout.used, used), identity],
            uses: Uses::read_in(self.round),
            code: OnceCell::new(),
            addresses,
            name,
            kind,
            instructions,
        })
    }
}

fn heaps(structs: &Structs, memory: &dyn Memory) -> Result<Vec<Heap>, Error> {
    let addresses = match structs.find(&["CodeCache::_heaps"]) {
        Some(heaps) => {
            let array = heaps.read(memory, 0)?;
            let len = structs.field(&["GrowableArrayBase::_len", "GenericGrowableArray::_len"])?.read(memory, array)?;
            let data = structs.field(&["GrowableArray<int>::_data"])?.read(memory, array)?;
            (0..len.min(MOST_HEAPS)).map(|index| memory.word(data.wrapping_add(index * 8))).collect::<Result<_, _>>()?
        }
        None => vec![structs.field(&["CodeCache::_heap"])?.read(memory, 0)?],
    };
    let (space, map) = (structs.field(&["CodeHeap::_memory"])?, structs.field(&["CodeHeap::_segmap"])?);
    let (low, high) =
        (structs.field(&["VirtualSpace::_low_boundary"])?, structs.field(&["VirtualSpace::_high_boundary"])?);
    let committed = structs.field(&["VirtualSpace::_high"])?;
    let shift = structs.field(&["CodeHeap::_log2_segment_size"])?;
    let heap = |heap: u64| {
        Ok(Heap {
            addresses: low.within(space).read(memory, heap)?..high.within(space).read(memory, heap)?.min(1 << 63),
            committed_end: heap.wrapping_add(committed.within(space).offset),
            segment_map: low.within(map).read(memory, heap)?,
            segment_shift: shift.read(memory, heap)?.clamp(4, 16) as u32,
        })
    };
    addresses.into_iter().map(heap).collect()
}
