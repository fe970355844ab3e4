//! An executable that UPX has unpacked into memory, where no file backs it.

use super::{Error, Image, MIN_CODE_BYTES, Tables};
use crate::rebuilt::Rebuilt;
use crate::{Memory, Region};

const PAGE: u64 = 4096;

/// Where UPX 4 keeps the code. Earlier versions use anonymous memory.
const UPX_MAPPING: &str = "/memfd:upx";

/// Whether `region` could be the code of an unpacked image.
pub(crate) fn may_be_unpacked(region: &Region) -> bool {
    let has_no_file = region.file_id.1 == 0 || is_from_upx(region);
    has_no_file && region.end - region.start >= MIN_CODE_BYTES
}

/// Whether `region` is certain to be UPX's.
pub(crate) fn is_from_upx(region: &Region) -> bool {
    region.path == UPX_MAPPING
}

impl Image {
    /// The image that a process has loaded, for when it has no file to read.
    pub(crate) fn in_memory(rebuilt: &Rebuilt, memory: &dyn Memory) -> Option<Self> {
        let heap = rebuilt.largest_data()?;
        let tables = match Tables::find(memory, rebuilt.code.clone(), heap.start.next_multiple_of(PAGE)..heap.end) {
            Err(Error::NoTables) => Err(Error::Packed),
            tables => tables.map(|tables| tables.without_bias(rebuilt.bias)),
        };
        Some(Self { version: None, tables })
    }
}
