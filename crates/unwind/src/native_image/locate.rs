//! Finds the tables in a heap that has no symbols.
//!
//! The index is recognised by its rising items. Its length gives the size of the code, by which the object that holds
//! all the tables is recognised; that object's reference to the index then gives the layout of the heap.

use std::ops::{ControlFlow, Range};

use super::entries::{CHUNK, IndexForm};
use super::heap::{Heap, Shape};
use crate::Memory;
use crate::memory::little_endian;

/// How much is read at once.
const WINDOW: usize = 128 << 10;

/// How far past a word the searches look. Windows overlap by this much.
const LOOKAHEAD: usize = 256;

/// How many items must rise for an array to count as an index.
const RISING_ITEMS: usize = 48;

/// Real heaps have one index, and one holder that repeats the size of the code. These bound the work on any other.
const MAX_INDEXES: usize = 4;
const MAX_HOLDERS: usize = 4;

/// What may be the object that refers to all the tables.
pub(super) struct Holder<'a> {
    pub heap: Heap<'a>,
    pub form: IndexForm,
    /// The address of the word that holds the address of the code.
    pub code_slot: u64,
    pub code_size: u32,
    /// The address of its reference to the index, which the other references follow.
    index_slot: u64,
}

impl Holder<'_> {
    /// The array that its `n`th reference stands for.
    pub fn array(&self, n: u64) -> Option<u64> {
        self.heap.follow(self.index_slot + n * self.heap.shape.reference_size())
    }
}

/// An array that looks like an index.
struct Index {
    form: IndexForm,
    length_address: u64,
    /// The sizes of code that need an index of its length.
    code_sizes: Range<u64>,
}

/// Offers each holder in `extent` to `accept` until that returns something. There are at most `max_code` bytes of code.
pub(super) fn search<'a, T>(
    memory: &'a dyn Memory,
    extent: &Range<u64>,
    max_code: u64,
    mut accept: impl FnMut(Holder<'a>) -> Option<T>,
) -> Option<T> {
    let (mut indexes, mut holders) = (0, 0);
    // The plain form is the larger one. Linked C code may outweigh the Java code many times.
    let lengths = LOOKAHEAD as u64..max_code / CHUNK * 4 + 64;
    scan(memory, extent, 4, lengths, |address, bytes| {
        let Some(index) = index_at(address, bytes) else { return ControlFlow::Continue(()) };
        let mut visit = |address, bytes: &[u8]| {
            let Some(holder) = holder_at(memory, extent, &index, address, bytes) else {
                return ControlFlow::Continue(());
            };
            holders += 1;
            finish(accept(holder), holders >= MAX_HOLDERS)
        };
        // Arrays of numbers come first in a heap, so the holder is mostly not far above.
        let middle = (address - extent.start) / WINDOW as u64 * WINDOW as u64 + extent.start;
        let parts = [middle..extent.end, extent.start..extent.end.min(middle + LOOKAHEAD as u64)];
        let found = parts.iter().find_map(|part| scan(memory, part, 8, index.code_sizes.clone(), &mut visit));
        indexes += 1;
        finish(found, indexes >= MAX_INDEXES || holders >= MAX_HOLDERS)
    })
}

fn finish<T>(found: Option<T>, is_last_try: bool) -> ControlFlow<Option<T>> {
    if found.is_some() || is_last_try { ControlFlow::Break(found) } else { ControlFlow::Continue(()) }
}

/// Shows `visit` the bytes from each multiple of `step` at which a 32-bit number lies within `values`.
fn scan<T>(
    memory: &dyn Memory,
    extent: &Range<u64>,
    step: usize,
    values: Range<u64>,
    mut visit: impl FnMut(u64, &[u8]) -> ControlFlow<Option<T>>,
) -> Option<T> {
    let (low, span) = (u32::try_from(values.start).ok()?, u32::try_from(values.end.checked_sub(values.start)?).ok()?);
    let mut buffer = vec![0; WINDOW + LOOKAHEAD];
    for start in extent.clone().step_by(WINDOW) {
        let window = &mut buffer[..(extent.end - start).min((WINDOW + LOOKAHEAD) as u64) as usize];
        memory.read(start, window).ok()?;
        // Both searches want a zero after the number: the index's first item, or the high half of the code's size.
        for (n, pair) in window.windows(8).step_by(step).take(WINDOW / step).enumerate() {
            let pair = u64::from_le_bytes(*pair.first_chunk()?);
            if pair.wrapping_sub(low.into()) < span.into()
                && let ControlFlow::Break(found) = visit(start + (n * step) as u64, &window[n * step..])
            {
                return found;
            }
        }
    }
    None
}

/// The index whose length is at the start of `bytes`.
fn index_at(length_address: u64, bytes: &[u8]) -> Option<Index> {
    let (length, items) = bytes.split_at(4);
    let form = [IndexForm::Plain, IndexForm::Packed].into_iter().find(|form| form.rises(items, RISING_ITEMS))?;
    let (block_bytes, block_items) = form.block();
    let blocks = little_endian(length) / block_bytes;
    let code_sizes = ((blocks - 1) * block_items - 1) * CHUNK..((blocks + 1) * block_items + 1) * CHUNK;
    Some(Index { form, length_address, code_sizes })
}

/// The holder of `index` whose code size is at the start of `bytes`.
fn holder_at<'a>(
    memory: &'a dyn Memory,
    extent: &Range<u64>,
    index: &Index,
    size_address: u64,
    bytes: &[u8],
) -> Option<Holder<'a>> {
    let shapes = [false, true].map(|compressed| [4, 8, 12].map(|length_offset| Shape { compressed, length_offset }));
    (8..96).step_by(4).find_map(|slot| {
        let reference = little_endian(bytes.get(slot..slot + 8)?);
        shapes.as_flattened().iter().find_map(|&shape| {
            let array = index.length_address.checked_sub(shape.length_offset)?;
            let base = array.wrapping_sub(shape.distance(reference));
            let holder = Holder {
                heap: Heap { memory, extent: extent.clone(), base, shape },
                form: index.form,
                code_slot: size_address.checked_sub(8)?,
                code_size: little_endian(&bytes[..4]) as u32,
                index_slot: size_address + slot as u64,
            };
            // A heap starts on a page, and no release has fewer than seven tables.
            (base.is_multiple_of(4096) && (0..7).all(|n| holder.array(n).is_some())).then_some(holder)
        })
    })
}
