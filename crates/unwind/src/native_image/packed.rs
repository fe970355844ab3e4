//! An executable that UPX has unpacked into memory, where no file backs it.

use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{ELFMAG, FileHeader64, PF_X, PT_GNU_EH_FRAME, PT_LOAD, ProgramHeader64};
use object::read::elf::FileHeader;

use super::heap::MOST_ADDRESS;
use super::{Error, Image, MIN_CODE_BYTES, Tables};
use crate::{Memory, Region};

const PAGE: u64 = 4096;

/// What precedes the code is mostly relocations, one for each method in a virtual method table.
const MOST_BYTES_BEFORE_CODE: u64 = 64 << 20;
/// These bound the copy and the search, several times above the largest images.
const MOST_FILE_BYTES: u64 = 1 << 30;
const MOST_UNWIND_BYTES: usize = 16 << 20;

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

/// What can be recovered of the executable.
pub(crate) struct Unpacked {
    /// Its file, with only the program headers, the code and the C code's unwind tables filled in.
    pub file: Vec<u8>,
    /// What loading added to the file's addresses.
    pub bias: u64,
    pub image: Image,
}

impl Unpacked {
    /// `None` unless the ELF header below `region` puts its code there.
    pub fn read(region: &Region, memory: &dyn Memory) -> Option<Self> {
        let pages = (0..MOST_BYTES_BEFORE_CODE / PAGE).map_while(|n| region.start.checked_sub(n * PAGE));
        let mut starts = pages.map_while(|page| Some((page, memory.bytes(page, ELFMAG.len()).ok()?)));
        let (base, _) = starts.find(|(_, magic)| *magic == ELFMAG)?;
        let first_page = memory.bytes(base, PAGE as usize).ok()?;
        let segments = Segment::all(&first_page, base)?;
        let of_kind = |kind| segments.iter().filter(move |segment| segment.kind == kind);
        let mut code = of_kind(PT_LOAD).filter(|segment| segment.is_code);
        let code = code.find(|code| region.start <= code.addresses.start && code.addresses.end <= region.end)?;
        let heap = of_kind(PT_LOAD).filter(|segment| !segment.is_code).max_by_key(|segment| segment.len())?;

        // The heap may lie between the parts that are copied. Zeroed memory costs nothing until it is touched.
        let mut file = vec![0; of_kind(PT_LOAD).map(|segment| segment.bytes().end).max()?.max(first_page.len())];
        memory.read(code.addresses.start, &mut file[code.bytes()]).ok()?;
        // `.eh_frame` follows its index, and ends their segment.
        if let Some(start) = of_kind(PT_GNU_EH_FRAME).next().map(|index| index.addresses.start) {
            let segment = of_kind(PT_LOAD).find(|segment| segment.addresses.contains(&start))?;
            let rest = &mut file[segment.bytes()][(start - segment.addresses.start) as usize..];
            let len = rest.len().min(MOST_UNWIND_BYTES);
            memory.read(start, &mut rest[..len]).ok()?;
        }
        file[..first_page.len()].copy_from_slice(&first_page);
        object::pod::from_bytes_mut::<FileHeader64<Le>>(&mut file).ok()?.0.e_shoff.set(Le, 0);

        let heap = heap.addresses.start.next_multiple_of(PAGE)..heap.addresses.end;
        let tables = match Tables::find(memory, code.addresses.clone(), heap) {
            Err(Error::NoTables) => Err(Error::Packed),
            tables => tables.map(|tables| tables.without_bias(code.bias)),
        };
        Some(Self { file, bias: code.bias, image: Image { version: None, tables } })
    }
}

/// A program header, as it has been loaded.
struct Segment {
    kind: u32,
    is_code: bool,
    file_offset: u64,
    addresses: Range<u64>,
    bias: u64,
}

impl Segment {
    /// The segments of the file whose first page is at `base`.
    fn all(first_page: &[u8], base: u64) -> Option<Vec<Self>> {
        let headers = FileHeader64::<Le>::parse(first_page).ok()?.program_headers(Le, first_page).ok()?;
        let bias = base.checked_sub(headers.iter().find(|header| header.p_type.get(Le) == PT_LOAD)?.p_vaddr.get(Le))?;
        let segment = |header: &ProgramHeader64<Le>| {
            let (file_offset, len) = (header.p_offset.get(Le), header.p_filesz.get(Le));
            let start = header.p_vaddr.get(Le).checked_add(bias).filter(|start| *start < MOST_ADDRESS)?;
            file_offset.checked_add(len).filter(|end| *end <= MOST_FILE_BYTES)?;
            let is_code = header.p_flags.get(Le) & PF_X != 0;
            Some(Self { kind: header.p_type.get(Le), is_code, file_offset, addresses: start..start + len, bias })
        };
        headers.iter().map(segment).collect()
    }

    fn len(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// Its place in the file.
    fn bytes(&self) -> Range<usize> {
        self.file_offset as usize..(self.file_offset + self.len()) as usize
    }
}
