//! What HotSpot's tables do not describe, and so has to follow from the release.

use super::Error;
use super::structs::Structs;
use crate::Memory;

/// A JDK feature release, such as 21.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32);

impl Release {
    /// A later one may have changed what the tables leave out, so it is refused.
    pub(super) const NEWEST: Self = Self(27);

    pub(super) fn read(structs: &Structs, memory: &dyn Memory) -> Result<Self, Error> {
        let major = structs.field(&["Abstract_VM_Version::_vm_major_version"])?.read(memory, 0)? as u32;
        // Up to JDK 8 HotSpot had its own numbers, 17 ahead.
        let is_modern = structs.find(&["Abstract_VM_Version::_vm_security_version"]).is_some();
        let release = if is_modern { major } else { major.saturating_sub(17) };
        match Self(release) {
            Self(..8) => Err(structs.lacks("what JDK 8 added")),
            release if release > Self::NEWEST => Err(Error::TooNew(structs.version.clone())),
            release => Ok(release),
        }
    }

    /// A reader of the variable-length integers in scopes, line tables and field tables.
    pub(super) fn integers(self, bytes: &[u8]) -> Integers<'_> {
        // From JDK 20 the encoding avoids zero bytes.
        Integers { bytes, bias: u8::from(self.0 >= 20) }
    }

    /// Where the elements of a byte or char array begin, given where its length ends.
    pub(super) fn array_data_offset(self, length_end: u64) -> u64 {
        if self.0 >= 23 { length_end } else { length_end.next_multiple_of(8) }
    }

    /// Whether ZGC's pointers are shifted, given the flag that chose this while both designs existed.
    pub(super) fn has_generational_zgc(self, flag: bool) -> bool {
        flag || self.0 >= 24
    }
}

/// Integers of up to five bytes, where a byte below 192 is the last and each weighs 64 times the one before.
pub(super) struct Integers<'a> {
    bytes: &'a [u8],
    bias: u8,
}

impl Integers<'_> {
    pub fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        let mut value = 0u32;
        for position in 0..5 {
            let byte = self.byte()?;
            value = value.wrapping_add(u32::from(byte.checked_sub(self.bias)?) << (6 * position));
            if byte < 192 {
                break;
            }
        }
        Some(value)
    }

    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }
}
