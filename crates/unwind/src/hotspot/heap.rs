//! Java objects: their classes, fields and strings.
//!
//! The collector may move an object between any two reads, so every object's class is checked before it is used.

use std::rc::Rc;

use hashbrown::HashMap;

use super::Error;
use super::flags::Flags;
use super::methods::SymbolLayout;
use super::rationed::Rationed;
use super::release::Release;
use super::structs::{Field, Structs};
use crate::Memory;
use crate::objects::{Class, Object};

/// Longer strings are cut.
const LONGEST_STRING: u64 = 4096;
const LONGEST_ARRAY: u64 = 1 << 24;
const DEEPEST_HIERARCHY: usize = 64;
const LARGEST_FIELD_TABLE: u64 = 1 << 20;
/// For the fields of one class, at three for each. Only the JDK's own are asked for, and their names are short.
const FIELD_READS: u64 = 30_000;
const LONGEST_FIELD_NAME: usize = 100;
/// The cache of classes is emptied at this size.
const MOST_CLASSES: usize = 10_000;
const STATIC: u32 = 0x8;

/// A pointer of 32 bits, to be shifted and added to a base.
#[derive(Clone, Copy)]
struct Narrow {
    base: u64,
    shift: u32,
}

impl Narrow {
    fn read(structs: &Structs, memory: &dyn Memory, owner: &str, nested: &str) -> Result<Self, Error> {
        let value = |name: &str| {
            let names =
                [format!("{owner}::{name}"), format!("{owner}::{nested}.{name}"), format!("Universe::{nested}.{name}")];
            Ok::<_, Error>(structs.field(&names.each_ref().map(String::as_str))?.read(memory, 0)?)
        };
        Ok(Self { base: value("_base")?, shift: value("_shift")?.min(16) as u32 })
    }

    fn widen(self, narrow: u64) -> u64 {
        self.base.wrapping_add(narrow << self.shift)
    }
}

/// Reads the Java heap.
pub struct Heap {
    release: Release,
    symbols: SymbolLayout,
    narrow_references: Option<Narrow>,
    narrow_classes: Option<Narrow>,
    /// With compact headers, how far the header is shifted to give the class.
    header_shift: Option<u32>,
    has_coloured_pointers: bool,
    class_name: Field,
    superclass: Field,
    pool: Field,
    /// Holds the offset in a `java.lang.Class` of its `Klass*`.
    mirrored_at: Option<Field>,
    mirror_handle: Option<Field>,
    /// An array of bytes from JDK 21, and of 16-bit values before.
    field_stream: Option<Field>,
    field_array: Option<Field>,
    classes: HashMap<u64, Rc<Class>>,
}

impl Heap {
    pub(super) fn new(structs: &Structs, flags: &Flags, release: Release, memory: &dyn Memory) -> Result<Self, Error> {
        let is_on = |flag| flags.is_on(flag, memory);
        let narrow =
            |is_used: bool, owner, nested| is_used.then(|| Narrow::read(structs, memory, owner, nested)).transpose();
        // JDK 27 has no flag for it, and no room in a header for a whole pointer.
        let has_narrow_classes =
            is_on("UseCompressedClassPointers") || structs.find(&["oopDesc::_compressed_klass"]).is_some();
        let header_shift = is_on("UseCompactObjectHeaders").then(|| structs.constant(&["markWord::klass_shift"]));
        Ok(Self {
            release,
            symbols: SymbolLayout::new(structs)?,
            narrow_references: narrow(is_on("UseCompressedOops"), "CompressedOops", "_narrow_oop")?,
            narrow_classes: narrow(has_narrow_classes, "CompressedKlassPointers", "_narrow_klass")?,
            header_shift: header_shift.transpose()?.map(|shift| shift.clamp(0, 63) as u32),
            has_coloured_pointers: is_on("UseZGC") && release.has_generational_zgc(is_on("ZGenerational")),
            class_name: structs.field(&["Klass::_name"])?,
            superclass: structs.field(&["Klass::_super"])?,
            pool: structs.field(&["InstanceKlass::_constants"])?,
            mirrored_at: structs.find(&["java_lang_Class::_klass_offset"]),
            mirror_handle: structs
                .find(&["Klass::_java_mirror"])
                .filter(|_| structs.type_of("Klass::_java_mirror") == Some("OopHandle")),
            field_stream: structs.find(&["InstanceKlass::_fieldinfo_stream"]),
            field_array: structs.find(&["InstanceKlass::_fields"]),
            classes: HashMap::new(),
        })
    }

    /// The object that the full-width reference at `slot` points to, as the JVM's own structures hold them.
    pub fn root(&mut self, slot: u64, memory: &dyn Memory) -> Option<Object> {
        let pointer = memory.word(slot).ok()?;
        // One of four colour bits is set, and the address starts just above it.
        let shift = if self.has_coloured_pointers { 13 + (pointer >> 12 & 0xf | 0x10).trailing_zeros() } else { 0 };
        self.object(pointer >> shift, memory)
    }

    /// The object at `address`.
    pub fn object(&mut self, address: u64, memory: &dyn Memory) -> Option<Object> {
        let class = match (self.header_shift, self.narrow_classes) {
            _ if address == 0 => return None,
            (Some(shift), Some(narrow)) => narrow.widen(memory.word(address).ok()? >> shift),
            (_, Some(narrow)) => narrow.widen(memory.uint(address.wrapping_add(8), 4).ok()?),
            (_, None) => memory.word(address.wrapping_add(8)).ok()?,
        };
        Some(Object { address, class: self.class(class, memory)? })
    }

    /// The object that a word of a frame refers to. In the heap, the collector may have compressed that.
    pub(super) fn on_stack(&mut self, word: u64, memory: &dyn Memory) -> Option<Object> {
        let narrow = self.narrow_references.filter(|_| word as u32 != 0);
        self.object(word, memory).or_else(|| self.object(narrow?.widen(word & 0xffff_ffff), memory))
    }

    /// The class that a `java.lang.Class` stands for.
    pub fn mirrored(&mut self, mirror: &Object, memory: &dyn Memory) -> Option<Rc<Class>> {
        let offset = self.mirrored_at.filter(|_| mirror.class.name == "java/lang/Class")?.read(memory, 0).ok()?;
        self.class(memory.word(mirror.address.wrapping_add(offset)).ok()?, memory)
    }

    /// The object that a field refers to.
    pub fn reference(&mut self, object: &Object, field: &str, memory: &dyn Memory) -> Option<Object> {
        self.reference_at(object.address.wrapping_add(*object.class.fields.get(field)?), memory)
    }

    /// The object at the end of a path of fields.
    pub fn follow(&mut self, object: &Object, path: &[&str], memory: &dyn Memory) -> Option<Object> {
        path.iter().try_fold(object.clone(), |object, field| self.reference(&object, field, memory))
    }

    /// The addresses of those elements of an array of objects that are not null.
    pub(super) fn filled_slots(&self, array: &Object, memory: &dyn Memory) -> Option<Vec<u64>> {
        let size = if self.narrow_references.is_some() { 4 } else { 8 };
        let (len, data) = self.elements(array, size, memory).filter(|_| array.class.name.starts_with("[L"))?;
        let bytes = memory.bytes(data, (len.min(LONGEST_ARRAY) * size) as usize).ok()?;
        let slots = bytes.chunks_exact(size as usize).zip((data..).step_by(size as usize));
        Some(slots.filter(|(slot, _)| slot.iter().any(|&byte| byte != 0)).map(|(_, address)| address).collect())
    }

    /// An array's length, and the address of its first element of `size` bytes.
    fn elements(&self, array: &Object, size: u64, memory: &dyn Memory) -> Option<(u64, u64)> {
        let length_at = match (self.header_shift, self.narrow_classes) {
            (Some(_), _) => 8,
            (None, Some(_)) => 12,
            (None, None) => 16,
        };
        let data = self.release.array_data_offset(length_at + 4).next_multiple_of(size);
        Some((memory.uint(array.address.wrapping_add(length_at), 4).ok()?, array.address.wrapping_add(data)))
    }

    /// The `java.lang.Class` of a `Klass*`, from JDK 11.
    pub(super) fn mirror(&mut self, class: u64, memory: &dyn Memory) -> Option<Object> {
        self.root(self.mirror_handle?.read(memory, class).ok()?, memory)
    }

    /// The static fields of a `Klass*`, as the fields of an object.
    pub(super) fn statics(&mut self, class: u64, memory: &dyn Memory) -> Option<Object> {
        let address = self.mirror(class, memory)?.address;
        let fields = self.named_fields(class, STATIC, memory)?.collect();
        Some(Object { address, class: Rc::new(Class { name: String::new(), address: class, symbol: 0, fields }) })
    }

    pub(super) fn class_name(&self, class: u64, memory: &dyn Memory) -> Option<String> {
        self.symbols.text(memory, self.class_name.read(memory, class).ok()?)
    }

    /// The object that the field or array element at `slot` refers to.
    pub(super) fn reference_at(&mut self, slot: u64, memory: &dyn Memory) -> Option<Object> {
        match self.narrow_references {
            Some(narrow) => self.object(narrow.widen(memory.uint(slot, 4).ok().filter(|&value| value != 0)?), memory),
            None => self.root(slot, memory),
        }
    }

    /// The value of a primitive field of `size` bytes.
    pub fn primitive(&self, object: &Object, field: &str, size: usize, memory: &dyn Memory) -> Option<u64> {
        memory.uint(object.address.wrapping_add(*object.class.fields.get(field)?), size).ok()
    }

    /// The text of a `String`, or of the `char[]` that names a thread in early JDK 8.
    pub fn text(&mut self, string: &Object, memory: &dyn Memory) -> Option<String> {
        let array = match string.class.name.as_str() {
            "java/lang/String" => self.reference(string, "value", memory)?,
            _ => string.clone(),
        };
        let (element, is_wide) = match array.class.name.as_str() {
            "[B" => (1, self.primitive(string, "coder", 1, memory)? == 1),
            "[C" => (2, true),
            _ => return None,
        };
        let (len, data) = self.elements(&array, element, memory)?;
        let len = len.min(LONGEST_STRING) * element;
        let bytes = if len == 0 { Vec::new() } else { memory.bytes(data, len as usize).ok()? };
        if !is_wide {
            return Some(bytes.into_iter().map(char::from).collect());
        }
        Some(String::from_utf16_lossy(
            &bytes.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit)).collect::<Vec<_>>(),
        ))
    }

    fn class(&mut self, address: u64, memory: &dyn Memory) -> Option<Rc<Class>> {
        if let Some(class) = self.classes.get(&address).filter(|class| class.is_permanent()) {
            return Some(class.clone());
        }
        let symbol = self.class_name.read(memory, address).ok()?;
        if let Some(class) = self.classes.get(&address).filter(|class| class.symbol == symbol) {
            return Some(class.clone());
        }
        let name = self.symbols.text(memory, symbol)?;
        let (mut fields, memory) = (HashMap::new(), &Rationed::new(memory, FIELD_READS));
        let superclass = |class: &u64| self.superclass.read(memory, *class).ok().filter(|&class| class != 0);
        let first = Some(address).filter(|_| !name.starts_with('['));
        // The JDK's own fields are the ones asked for, so a superclass's field wins over a subclass's of that name.
        // That one becomes `this.NAME`.
        for class in std::iter::successors(first, superclass).take(DEEPEST_HIERARCHY) {
            for (name, offset) in self.named_fields(class, 0, memory)? {
                let hidden = fields.insert(name.clone(), offset);
                fields.extend(hidden.map(|offset| (format!("this.{name}"), offset)));
            }
        }
        if self.classes.len() >= MOST_CLASSES {
            self.classes.clear();
        }
        Some(self.classes.entry(address).insert(Rc::new(Class { name, address, symbol, fields })).get().clone())
    }

    /// The name and the offset of each field that a class declares, with `STATIC` or with 0 for the others.
    fn named_fields(&self, class: u64, kind: u32, memory: &dyn Memory) -> Option<impl Iterator<Item = (String, u64)>> {
        let pool = self.pool.read(memory, class).ok()?;
        let named = move |(name, offset): (u32, u32)| {
            let name = self.symbols.pool_text(memory, pool, name.into());
            Some((name.filter(|name| name.len() <= LONGEST_FIELD_NAME)?, offset.into()))
        };
        Some(self.declared_fields(class, kind, memory)?.into_iter().filter_map(named))
    }

    /// The same, with the name's place in the constant pool.
    fn declared_fields(&self, class: u64, kind: u32, memory: &dyn Memory) -> Option<Vec<(u32, u32)>> {
        let array = self.field_stream.or(self.field_array)?.read(memory, class).ok()?;
        let len = memory.uint(array, 4).ok().filter(|&len| len <= LARGEST_FIELD_TABLE)? as usize;
        if self.field_stream.is_none() {
            // Six values a field: access flags, name, descriptor, initial value, and two of an offset above two tag bits.
            const INJECTED: u32 = 0x400;
            let bytes = memory.bytes(array.wrapping_add(4), len * 2).ok()?;
            let fields = bytes.as_chunks::<12>().0.iter().filter_map(|field| {
                let value = |at: usize| u32::from(u16::from_le_bytes([field[at * 2], field[at * 2 + 1]]));
                let is_wanted = value(0) & (STATIC | INJECTED) == kind && value(4) & 1 == 1;
                is_wanted.then(|| (value(1), (value(5) << 16 | value(4)) >> 2))
            });
            return Some(fields.collect());
        }
        // Two counts, then for each field its name, descriptor, offset, access flags, flags, and a value for some flags.
        const WITH_A_VALUE: u32 = 0b1_0101;
        let bytes = memory.bytes(array.wrapping_add(4), len).ok()?;
        let mut stream = self.release.integers(&bytes);
        let (declared, _injected) = (stream.unsigned()?, stream.unsigned()?);
        let mut fields = Vec::new();
        for _ in 0..declared {
            let (name, _descriptor, offset) = (stream.unsigned()?, stream.unsigned()?, stream.unsigned()?);
            let (access, flags) = (stream.unsigned()?, stream.unsigned()?);
            for _ in 0..(flags & WITH_A_VALUE).count_ones() {
                stream.unsigned()?;
            }
            fields.extend((access & STATIC == kind).then_some((name, offset)));
        }
        Some(fields)
    }
}
