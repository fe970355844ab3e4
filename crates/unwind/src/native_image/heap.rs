//! Java objects in an image's heap.

use std::ops::Range;

use crate::Memory;

use crate::memory::little_endian;

/// Nothing is mapped this high, and below it no offset into an object can overflow.
pub(super) const MOST_ADDRESS: u64 = 1 << 62;

/// No field that is looked for lies further into its object.
pub(super) const MAX_FIELD_OFFSET: u64 = 192;

/// Large images have tens of thousands of classes and of names.
const MAX_OBJECTS: u64 = 1 << 21;

/// How one build lays out references and arrays.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// Whether a reference is 32 bits that count words, and not 64 bits that count bytes.
    pub compressed: bool,
    /// Where an array has its length. The elements follow it.
    pub length_offset: u64,
}

impl Shape {
    pub fn reference_size(self) -> u64 {
        if self.compressed { 4 } else { 8 }
    }

    /// The distance from the heap's base that a reference stands for.
    pub fn distance(self, reference: u64) -> u64 {
        if self.compressed { (reference & u64::from(u32::MAX)) << 3 } else { reference }
    }

    /// The offsets at which an object may have a reference.
    pub fn fields(self) -> impl Iterator<Item = u64> {
        (self.reference_size()..MAX_FIELD_OFFSET).step_by(self.reference_size() as usize)
    }
}

/// A heap, in a file or in a process. Whatever leads out of it reads as `None`.
pub(super) struct Heap<'a> {
    pub memory: &'a dyn Memory,
    /// Where its objects lie.
    pub extent: Range<u64>,
    /// The address that references count from, which may wrap below zero.
    pub base: u64,
    pub shape: Shape,
}

impl Heap<'_> {
    /// The object that a reference stands for.
    pub fn object(&self, reference: u64) -> Option<u64> {
        let distance = self.shape.distance(reference);
        let object = self.base.wrapping_add(distance);
        (distance != 0 && object.is_multiple_of(8) && self.extent.contains(&object)).then_some(object)
    }

    /// The object that the reference at `slot` stands for.
    pub fn follow(&self, slot: u64) -> Option<u64> {
        self.object(self.memory.uint(slot, self.shape.reference_size() as usize).ok()?)
    }

    pub fn length(&self, array: u64) -> Option<u64> {
        self.memory.uint(array + self.shape.length_offset, 4).ok()
    }

    /// The contents of an array whose elements have `size` bytes each.
    pub fn elements(&self, array: u64, size: u64) -> Option<Vec<u8>> {
        let (start, len) = (array + self.shape.length_offset + 4, self.length(array)? * size);
        (start + len <= self.extent.end).then(|| self.memory.bytes(start, len as usize).ok())?
    }

    /// The objects of an array, or `None` if one of its references is neither null nor in the heap.
    pub fn objects(&self, array: u64) -> Option<Vec<Option<u64>>> {
        let size = self.shape.reference_size();
        let references = (self.length(array)? <= MAX_OBJECTS).then(|| self.elements(array, size))??;
        let object = |reference| if reference == 0 { Some(None) } else { self.object(reference).map(Some) };
        references.chunks_exact(size as usize).map(little_endian).map(object).collect()
    }
}

/// The characters that a `String`'s bytes stand for in each of its two encodings, Latin-1 and UTF-16.
pub(super) fn readings(bytes: &[u8]) -> [impl Iterator<Item = u16> + Clone; 2] {
    [1, 2].map(|size| bytes.chunks_exact(size).map(|unit| little_endian(unit) as u16))
}

/// Java's characters as text.
pub(super) fn text(units: impl Iterator<Item = u16>) -> String {
    char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}
