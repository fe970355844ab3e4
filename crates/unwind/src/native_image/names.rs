//! The classes and method names that frame records refer to.

use super::heap::{Heap, readings, text};
use crate::memory::little_endian;

/// How many objects decide where a field is.
const PROBES: usize = 64;

/// The longest generated names have a few hundred characters.
const MAX_STRING_BYTES: u64 = 16 << 10;

/// Where a `String` has its fields.
#[derive(Clone, Copy, Debug)]
pub(super) struct StringFields {
    bytes: u64,
    hash: u64,
}

impl StringFields {
    fn probe(heap: &Heap, strings: &[Option<u64>]) -> Option<Self> {
        let places = heap.shape.fields().take(6).flat_map(|bytes| (4..40).step_by(4).map(move |hash| (bytes, hash)));
        places.map(|(bytes, hash)| Self { bytes, hash }).find(|fields| {
            let mut texts = spread(strings).map(|string| fields.read(heap, string));
            texts.try_fold(0, |total, text| Some(total + text?.len())).is_some_and(|total| total > 0)
        })
    }

    /// The array of a `String`, in either encoding, unless it is longer than `limit`.
    pub fn bytes_of(self, heap: &Heap, string: u64, limit: u64) -> Option<Vec<u8>> {
        let array = heap.follow(string + self.bytes)?;
        (heap.length(array)? <= limit).then(|| heap.elements(array, 1))?
    }

    /// The image builder stores the hash code of every string. That tells the encoding, and whether the text is whole.
    fn read(self, heap: &Heap, string: u64) -> Option<String> {
        let bytes = self.bytes_of(heap, string, MAX_STRING_BYTES)?;
        let stored = heap.memory.uint(string + self.hash, 4).ok()? as u32;
        let step = |hash: u32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        readings(&bytes).into_iter().find(|units| units.clone().fold(0, step) == stored).map(text)
    }
}

/// A few objects from all over an array.
fn spread(objects: &[Option<u64>]) -> impl Iterator<Item = u64> {
    objects.iter().step_by(objects.len() / PROBES + 1).flatten().copied()
}

/// A method, as places in the lists of classes and of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct MethodId {
    pub class: u32,
    pub name: u32,
}

/// Every name in the tables. A null is the empty string.
#[derive(Debug)]
pub(super) struct Names {
    classes: Vec<String>,
    methods: Vec<String>,
    pub string_fields: StringFields,
}

impl Names {
    /// Reads the arrays of classes and of method names.
    pub fn read(heap: &Heap, classes: u64, methods: u64) -> Option<Self> {
        let (classes, methods) = (heap.objects(classes)?, heap.objects(methods)?);
        let string_fields = StringFields::probe(heap, &methods)?;
        let class_name = |class: u64, field: u64| string_fields.read(heap, heap.follow(class + field)?);
        // A class has other strings, such as its source file, which lack the package.
        let field = heap.shape.fields().find(|field| {
            spread(&classes).all(|class| class_name(class, *field).is_some())
                && (classes.iter().flatten())
                    .map_while(|class| class_name(*class, *field))
                    .take(16 * PROBES)
                    .any(|name| name.starts_with("java.lang."))
        })?;
        Some(Self {
            classes: read_all(heap, &classes, |class| class_name(class, field))?,
            methods: read_all(heap, &methods, |string| string_fields.read(heap, string))?,
            string_fields,
        })
    }

    /// The class and the name of a method, if both exist.
    #[inline]
    pub fn get(&self, id: MethodId) -> Option<(&str, &str)> {
        let (class, name) = (self.classes.get(id.class as usize)?, self.methods.get(id.name as usize)?);
        (!class.is_empty() && !name.is_empty()).then_some((class, name))
    }

    /// The rows of the method table of GraalVM 24.1 and later. `signatures` is the length of its third list.
    pub fn rows(&self, table: &[u8], signatures: usize) -> Vec<MethodId> {
        let width = |count: usize| if count > usize::from(u16::MAX) { 4 } else { 2 };
        let class_end = width(self.classes.len());
        let name_end = class_end + width(self.methods.len());
        // With Flight Recorder built in, a row goes on with a signature and modifiers, which are all ones in row 0.
        let signature_end = name_end + width(signatures);
        let is_long = table.get(signature_end..signature_end + 2) == Some(&[0xff, 0xff]);
        let row = |row: &[u8]| MethodId {
            class: little_endian(&row[..class_end]) as u32,
            name: little_endian(&row[class_end..name_end]) as u32,
        };
        table.chunks_exact(if is_long { signature_end + 2 } else { name_end }).map(row).collect()
    }
}

fn read_all(heap: &Heap, objects: &[Option<u64>], read: impl Fn(u64) -> Option<String>) -> Option<Vec<String>> {
    // Distinct strings cannot outgrow their heap; an array that repeats a long one could.
    let mut room = heap.extent.end - heap.extent.start;
    let within_room = |object: &Option<u64>| {
        let text = object.map_or(Some(String::new()), &read)?;
        room = room.checked_sub(text.len() as u64)?;
        Some(text)
    };
    objects.iter().map(within_room).collect()
}
