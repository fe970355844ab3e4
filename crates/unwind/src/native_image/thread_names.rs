//! Whole thread names, from a running image's heap.
//!
//! An image gives the kernel the last 15 characters of a thread's name. The `Thread` object has the rest, and the
//! outermost Java frames of the thread refer to that object. No layout says where, so every word of those frames and
//! every field is tried, and a string counts only if it ends in what the kernel has.

use jlume_model::names::graal_name;

use super::Tables;
use super::heap::{Heap, MAX_FIELD_OFFSET, MOST_ADDRESS, Shape, readings, text};
use super::locate::Holder;
use super::names::StringFields;
use crate::Memory;
use crate::memory::little_endian;

/// Most of what is tried is no string at all, and has any length.
const MAX_NAME_BYTES: u64 = 1024;

/// How far above its stack pointer a thread's first frame is looked for: the usual size of a whole stack.
const MOST_STACK_BYTES: u64 = 8 << 20;
/// How much of the stack below that frame is searched with it. The methods that it calls hold the `Thread`.
const CALLEE_BYTES: u64 = 192;
const PAGE: u64 = 4096;

/// What it takes to read a copy of the heap that the tables were found in.
#[derive(Debug)]
pub(super) struct HeapLayout {
    shape: Shape,
    strings: StringFields,
    /// How far the first items of the index are from the heap's base, and their bytes. They identify a copy.
    landmark: (u64, [u8; 32]),
}

impl HeapLayout {
    pub fn new(holder: &Holder, strings: StringFields, index: &[u8]) -> Option<Self> {
        let shape = holder.heap.shape;
        let distance = holder.array(0)?.wrapping_sub(holder.heap.base).wrapping_add(shape.length_offset + 4);
        Some(Self { shape, strings, landmark: (distance, *index.first_chunk()?) })
    }
}

impl Tables {
    /// The bases of the heaps that a process runs this image with, one for each isolate.
    ///
    /// A heap's objects start at one of `mapping_starts`, which is its base plus a power of two that keeps null apart.
    pub fn heap_bases(&self, memory: &dyn Memory, mapping_starts: &[u64]) -> Vec<u64> {
        let (distance, bytes) = self.heap.landmark;
        let bases =
            mapping_starts.iter().flat_map(|start| (16..=26).filter_map(move |bits| start.checked_sub(1 << bits)));
        let is_copy = |base: &u64| memory.bytes(base.wrapping_add(distance), bytes.len()).is_ok_and(|b| b == bytes);
        let mut bases: Vec<u64> = bases.filter(is_copy).collect();
        bases.sort_unstable();
        bases.dedup();
        bases
    }

    /// The bytes of the outermost frames of the stack that holds `sp`, if this image, loaded with `bias`, started that
    /// thread. They stay in place while it runs.
    pub fn first_frames(&self, memory: &dyn Memory, bias: u64, sp: u64) -> Option<Vec<u8>> {
        let first_frame_size = |word: &[u8]| {
            let address = Some(little_endian(word).wrapping_sub(bias)).filter(|at| self.is_return_address(*at))?;
            let method = self.method_at(address).filter(|method| method.is_entered_from_c)?;
            let name = method.name?;
            starts_thread(&graal_name(name.class, name.method)).then_some(method.frame_size.min(PAGE))
        };
        let pages = (sp / PAGE * PAGE..sp.saturating_add(MOST_STACK_BYTES)).step_by(PAGE as usize);
        pages.map_while(|page| Some((page, memory.bytes(page, PAGE as usize).ok()?))).find_map(|(page, bytes)| {
            let mut slots = (page..).step_by(8).zip(bytes.chunks_exact(8)).filter(|(slot, _)| *slot >= sp);
            let (slot, size) = slots.find_map(|(slot, word)| Some((slot, first_frame_size(word)?)))?;
            memory.bytes(slot.checked_sub(CALLEE_BYTES)?, (CALLEE_BYTES + size) as usize).ok()
        })
    }

    /// The name that ends in `kernel_name`, of an object that `frames` refer to, if there is exactly one such name.
    ///
    /// The collector may move objects at any moment, so a failure is worth another try.
    pub fn thread_name(&self, memory: &dyn Memory, base: u64, frames: &[u8], kernel_name: &str) -> Option<String> {
        let shape = self.heap.shape;
        let heap = Heap { memory, extent: 0..MOST_ADDRESS, base, shape };
        let size = shape.reference_size() as usize;
        // A slot holds either a reference or an address.
        let references = frames.chunks_exact(size).filter_map(|slot| heap.object(little_endian(slot)));
        let addresses = frames.chunks_exact(8).map(little_endian).filter(|address| heap.extent.contains(address));
        let mut objects: Vec<u64> = references.chain(addresses.filter(|address| *address != 0)).collect();
        objects.sort_unstable();
        objects.dedup();
        let mut names = Vec::new();
        for object in objects {
            let Ok(fields) = memory.bytes(object, MAX_FIELD_OFFSET as usize) else { continue };
            for string in fields.chunks_exact(size).filter_map(|field| heap.object(little_endian(field))) {
                let Some(bytes) = self.heap.strings.bytes_of(&heap, string, MAX_NAME_BYTES) else { continue };
                names.extend(readings(&bytes).map(text).into_iter().filter(|name| name.ends_with(kernel_name)));
            }
        }
        names.dedup();
        names.pop().filter(|_| names.is_empty())
    }
}

/// Whether a method that C code calls is `main`, or the start of a thread that Java code made.
pub(crate) fn starts_thread(name: &str) -> bool {
    let stub = name.strip_prefix("com.oracle.svm.core.code.IsolateEnterStub.").unwrap_or_default();
    stub.starts_with("JavaMainWrapper_run") || (stub.contains("Threads_") && stub.contains("threadStart"))
}
