//! Whole thread names, from a running image's heap.
//!
//! An image gives the kernel the last 15 characters of a thread's name. The `Thread` object has the rest, and the
//! outermost Java frames of the thread refer to that object. No layout says where, so every word of those frames and
//! every field is tried, and a string counts only if it ends in what the kernel has.

use super::Tables;
use super::heap::{Heap, MAX_FIELD_OFFSET, Shape, little_endian, readings, text};
use super::locate::Holder;
use super::names::StringFields;
use crate::Memory;

/// The longest name that the kernel keeps. A shorter one is whole.
const KERNEL_NAME_BYTES: usize = 15;

/// Most of what is tried is no string at all, and has any length.
const MAX_NAME_BYTES: u64 = 1024;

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
    pub fn heap_bases(&self, memory: &dyn Memory, mapping_starts: impl Iterator<Item = u64>) -> Vec<u64> {
        let (distance, bytes) = self.heap.landmark;
        let bases = mapping_starts.flat_map(|start| (16..=26).filter_map(move |bits| start.checked_sub(1 << bits)));
        let is_copy = |base: &u64| memory.bytes(base.wrapping_add(distance), bytes.len()).is_ok_and(|b| b == bytes);
        let mut bases: Vec<u64> = bases.filter(is_copy).collect();
        bases.sort_unstable();
        bases.dedup();
        bases
    }

    /// Whether the kernel's name for a thread may be only the end of its name.
    pub fn may_be_cut(kernel_name: &str) -> bool {
        kernel_name.len() >= KERNEL_NAME_BYTES
    }

    /// The name that ends in `kernel_name`, of an object that `frames` refer to, if there is exactly one such name.
    ///
    /// `frames` are the bytes of a thread's outermost Java frames. The collector may move objects at any moment, so a
    /// failure is worth another try.
    pub fn thread_name(&self, memory: &dyn Memory, base: u64, frames: &[u8], kernel_name: &str) -> Option<String> {
        let shape = self.heap.shape;
        let heap = Heap { memory, extent: 0..1 << 62, base, shape };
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
