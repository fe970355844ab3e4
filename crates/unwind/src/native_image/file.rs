//! An image as an ELF file.

use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

use super::heap::MOST_ADDRESS;
use super::{Error, Tables};
use crate::{Memory, ReadError};

/// The section that every image has, and that survives `strip`.
const HEAP_SECTION: &str = ".svm_heap";

/// The sections of an image's file, at the addresses that it was linked for.
pub struct ImageFile<'a> {
    text: Section<'a>,
    heap: Section<'a>,
    data: &'a [u8],
}

struct Section<'a> {
    addresses: Range<u64>,
    bytes: &'a [u8],
}

impl<'a> ImageFile<'a> {
    /// `None` if `bytes` are not those of a native image.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let elf = ElfFile64::<Endianness>::parse(bytes).ok()?;
        let section = |name| {
            let section = elf.section_by_name(name)?;
            let bytes = section.data().ok()?;
            let end = section.address().checked_add(bytes.len() as u64).filter(|end| *end < MOST_ADDRESS)?;
            Some(Section { addresses: section.address()..end, bytes })
        };
        let data = section(".data").map_or(&[][..], |data| data.bytes);
        Some(Self { heap: section(HEAP_SECTION)?, text: section(".text")?, data })
    }

    /// What built it, such as `GraalVM CE 25.0.2+10.1`. Some releases give only the version of their JDK.
    pub fn version(&self) -> Option<&'a str> {
        const KEY: &[u8] = b"com.oracle.svm.core.VM=";
        let value = &self.data[memchr::memmem::find(self.data, KEY)? + KEY.len()..];
        str::from_utf8(&value[..value.iter().take(100).position(u8::is_ascii_control)?]).ok()
    }

    /// Finds, checks and indexes its tables.
    pub fn tables(&self) -> Result<Tables, Error> {
        Tables::find(self, self.text.addresses.clone(), self.heap.addresses.clone())
    }
}

impl Memory for ImageFile<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        let section = if self.heap.addresses.contains(&address) { &self.heap } else { &self.text };
        let offset = usize::try_from(address.wrapping_sub(section.addresses.start)).ok();
        let bytes = offset.and_then(|offset| section.bytes.get(offset..)?.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(ReadError { address })?);
        Ok(())
    }
}
