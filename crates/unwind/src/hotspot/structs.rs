//! The tables in which HotSpot describes its own C++ types to debuggers.

use hashbrown::HashMap;

use super::Error;
use crate::memory::little_endian;
use crate::native::Loaded;
use crate::{Memory, ReadError};

/// Several times as many rows as any JDK has.
const MOST_ROWS: u64 = 20_000;
const PAGE: u64 = 4096;

/// An integer or pointer inside a C++ object.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Its offset; for a static field, its address.
    pub offset: u64,
    /// Its size in bytes.
    pub size: usize,
}

impl Field {
    /// Its value in the object at `address`, which is 0 for a static field.
    pub fn read(self, memory: &dyn Memory, address: u64) -> Result<u64, ReadError> {
        memory.uint(address.wrapping_add(self.offset), self.size)
    }

    /// Its value in a copy of the object.
    pub fn get(self, object: &[u8]) -> Option<u64> {
        let bytes = object.get(usize::try_from(self.offset).ok()?..)?.get(..self.size)?;
        Some(little_endian(bytes))
    }

    /// The same, as a signed number.
    pub fn get_signed(self, object: &[u8]) -> Option<i64> {
        let unused = 64 - 8 * self.size as u32;
        Some((self.get(object)? << unused).cast_signed() >> unused)
    }

    /// This field of an object that is itself the field `outer`.
    pub fn within(self, outer: Self) -> Self {
        Self { offset: self.offset.wrapping_add(outer.offset), size: self.size }
    }
}

/// The fields, type sizes and constants of one JVM.
pub struct Structs {
    /// By `Type::field`: the offset or address, and the C++ type.
    fields: HashMap<String, (u64, String)>,
    sizes: HashMap<String, u64>,
    constants: HashMap<String, i64>,
    /// The JVM's own name for its release, such as `21.0.5+11`.
    pub version: String,
}

impl Structs {
    /// Reads the tables, which are empty until the library has been initialised.
    pub(super) fn read(library: &Loaded, path: &str, memory: &dyn Memory) -> Result<Self, Error> {
        let mut tables = Tables { library, path, memory, pages: HashMap::new() };
        let (mut fields, mut sizes, mut constants) = (HashMap::new(), HashMap::new(), HashMap::new());
        let columns = ["TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"];
        for [owner, name, kind, is_static, offset, address] in tables.rows("Struct", columns)? {
            let place = if is_static as u32 == 0 { offset } else { address };
            fields.insert(format!("{}::{}", tables.text(owner), tables.text(name)), (place, tables.text(kind)));
        }
        for [name, size] in tables.rows("Type", ["TypeName", "Size"])? {
            sizes.insert(tables.text(name), size);
        }
        for [name, value] in tables.rows("IntConstant", ["Name", "Value"])? {
            constants.insert(tables.text(name), i64::from(value as i32));
        }
        for [name, value] in tables.rows("LongConstant", ["Name", "Value"])? {
            constants.insert(tables.text(name), value.cast_signed());
        }
        let release = fields.get("Abstract_VM_Version::_s_vm_release").and_then(|field| memory.word(field.0).ok());
        let version = release.map_or_else(|| format!("at {path}"), |text| tables.text(text));
        Ok(Self { fields, sizes, constants, version })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The first of these fields, each given as `Type::field`, that this JVM has.
    pub fn find(&self, names: &[&str]) -> Option<Field> {
        let (offset, kind) = names.iter().find_map(|name| self.fields.get(*name))?;
        let kind = kind.trim_start_matches("const ").trim_start_matches("volatile ");
        let size = match kind {
            "bool" | "char" | "signed char" | "unsigned char" | "u1" | "jbyte" => 1,
            "short" | "unsigned short" | "u2" | "int16_t" | "uint16_t" => 2,
            "int" | "unsigned int" | "uint" | "u4" | "jint" | "int32_t" | "uint32_t" | "pid_t" => 4,
            _ => self.sizes.get(kind).filter(|size| (1..=8).contains(*size)).map_or(8, |&size| size as usize),
        };
        Some(Field { offset: *offset, size })
    }

    /// The same, for a field without which the JVM cannot be read.
    pub fn field(&self, names: &[&str]) -> Result<Field, Error> {
        self.find(names).ok_or_else(|| self.lacks(names[0]))
    }

    /// The C++ type of a field.
    pub fn type_of(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(|(_, kind)| kind.as_str())
    }

    /// The size of a type.
    pub fn size(&self, name: &str) -> Result<u64, Error> {
        self.sizes.get(name).copied().filter(|size| (1..1 << 16).contains(size)).ok_or_else(|| self.lacks(name))
    }

    /// The first of these constants that this JVM has.
    pub fn constant(&self, names: &[&str]) -> Result<i64, Error> {
        names.iter().find_map(|name| self.constants.get(*name)).copied().ok_or_else(|| self.lacks(names[0]))
    }

    pub(super) fn lacks(&self, what: &str) -> Error {
        Error::UnknownLayout { version: self.version.clone(), missing: what.to_owned() }
    }
}

/// Reads the tables a page at a time: their rows and names lie close together.
struct Tables<'a> {
    library: &'a Loaded,
    path: &'a str,
    memory: &'a dyn Memory,
    pages: HashMap<u64, Option<Vec<u8>>>,
}

impl Tables<'_> {
    fn exported(&self, name: &str) -> Result<u64, Error> {
        let address = self.library.module.exported(&format!("gHotSpotVM{name}"));
        let address = address.ok_or_else(|| Error::NotHotSpot(self.path.to_owned()))?;
        Ok(self.memory.word(address.wrapping_add(self.library.bias))?)
    }

    /// The word at each column of each row, up to the row whose first column is null.
    fn rows<const N: usize>(&mut self, table: &str, columns: [&str; N]) -> Result<Vec<[u64; N]>, Error> {
        let (start, stride) =
            (self.exported(&format!("{table}s"))?, self.exported(&format!("{table}EntryArrayStride"))?);
        let offsets = columns.map(|column| self.exported(&format!("{table}Entry{column}Offset")));
        let offsets = offsets.into_iter().collect::<Result<Vec<_>, _>>()?;
        let rows = (0..if stride == 0 { 0 } else { MOST_ROWS }).map(|index| {
            let row = start.wrapping_add(index.wrapping_mul(stride));
            std::array::from_fn(|column| {
                let bytes = self.rest_of_page(row.wrapping_add(offsets[column]));
                little_endian(&bytes[..bytes.len().min(8)])
            })
        });
        Ok(rows.take_while(|row: &[u64; N]| row[0] != 0).collect())
    }

    fn rest_of_page(&mut self, address: u64) -> &[u8] {
        let start = address & !(PAGE - 1);
        let page = self.pages.entry(start).or_insert_with(|| self.memory.bytes(start, PAGE as usize).ok());
        page.as_deref().map_or(&[], |page| &page[(address - start) as usize..])
    }

    fn text(&mut self, address: u64) -> String {
        let rest = self.rest_of_page(address);
        match memchr::memchr(0, rest) {
            Some(len) => String::from_utf8_lossy(&rest[..len]).into_owned(),
            None => c_string(self.memory, address).unwrap_or_default(),
        }
    }
}

/// A short C string.
pub(super) fn c_string(memory: &dyn Memory, address: u64) -> Result<String, ReadError> {
    const LONGEST: u64 = 128;
    let in_page = (PAGE - address % PAGE).min(LONGEST);
    let bytes = memory.bytes(address, LONGEST as usize).or_else(|_| memory.bytes(address, in_page as usize))?;
    Ok(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned())
}
