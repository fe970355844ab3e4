//! An ELF file put together again from a process's memory, for code whose file is packed, deleted or out of reach.

use std::ops::Range;

use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, GnuHashTable};
use object::{LittleEndian as Le, U32, U64, pod};

use crate::{Memory, Region};

const PAGE: u64 = 4096;

/// What precedes the code is mostly symbols and relocations.
const MOST_BYTES_BEFORE_CODE: u64 = 64 << 20;
/// These bound the copy, several times above the largest native images and libraries.
const MOST_FILE_BYTES: u64 = 1 << 30;
const MOST_TABLE_BYTES: u64 = 16 << 20;
/// Nothing is mapped this high, and below it adding an offset cannot overflow.
const MOST_ADDRESS: u64 = 1 << 62;

/// What can be recovered of the file.
pub(crate) struct Rebuilt {
    /// The file, with only its headers, code, unwind tables, notes and exported symbols filled in.
    pub file: Vec<u8>,
    /// What loading added to the file's addresses.
    pub bias: u64,
    /// Where its code is in the process.
    pub code: Range<u64>,
    segments: Vec<Segment>,
}

impl Rebuilt {
    /// `None` unless the ELF header below `region` puts its code there.
    pub fn read(region: &Region, memory: &dyn Memory) -> Option<Self> {
        // A linker may put a segment further from the header than it is in the file, but never nearer.
        let highest = region.start.checked_sub(if region.file_id.1 == 0 { 0 } else { region.file_offset })?;
        let pages = (0..MOST_BYTES_BEFORE_CODE / PAGE).map_while(|n| highest.checked_sub(n * PAGE));
        let mut starts = pages.map_while(|page| Some((page, memory.bytes(page, elf::ELFMAG.len()).ok()?)));
        let (base, _) = starts.find(|(_, magic)| *magic == elf::ELFMAG)?;
        let first_page = memory.bytes(base, PAGE as usize).ok()?;
        let (bias, segments) = Segment::all(&first_page, base)?;
        let loaded = || segments.iter().filter(|segment| segment.kind == elf::PT_LOAD);
        let is_here = |code: &Range<u64>| region.start <= code.start && code.end <= region.end;
        let code = loaded().find(|segment| segment.is_code && is_here(&segment.addresses))?.addresses.clone();

        // Much may lie between the parts that are copied. Zeroed memory costs nothing until it is touched.
        let len = loaded().map(|segment| segment.file_offset + segment.len()).max()?.max(PAGE).next_multiple_of(8);
        let mut rebuilt = Self { file: vec![0; len as usize + SECTIONS_BYTES], bias, code: code.clone(), segments };
        rebuilt.copy(code.start, code.end - code.start, memory)?;
        rebuilt.copy_unwind_tables(memory);
        let sections = rebuilt.copy_sections(memory);
        rebuilt.file[..first_page.len()].copy_from_slice(&first_page);
        rebuilt.set_sections(len, &sections)?;
        Some(rebuilt)
    }

    /// Where its largest segment of data is in the process.
    pub fn largest_data(&self) -> Option<Range<u64>> {
        let data = self.of_kind(elf::PT_LOAD).filter(|segment| !segment.is_code);
        data.max_by_key(|segment| segment.len()).map(|segment| segment.addresses.clone())
    }

    fn of_kind(&self, kind: u32) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    /// Copies up to `len` bytes, as far as their segment goes, and returns their place in the file.
    fn copy(&mut self, address: u64, len: u64, memory: &dyn Memory) -> Option<Range<usize>> {
        let segment = self.of_kind(elf::PT_LOAD).find(|segment| segment.addresses.contains(&address))?;
        let start = segment.file_offset + (address - segment.addresses.start);
        let place = start as usize..(start + len.min(segment.addresses.end - address)) as usize;
        memory.read(address, &mut self.file[place.clone()]).ok().map(|()| place)
    }

    fn copy_unwind_tables(&mut self, memory: &dyn Memory) -> Option<Range<usize>> {
        const RELATIVE_32_BITS: u64 = 0x1b;
        let index = self.of_kind(elf::PT_GNU_EH_FRAME).next()?.addresses.clone();
        self.copy(index.start, index.end - index.start, memory)?;
        // The index starts with a version, three encodings and the address of `.eh_frame`, whose size is not loaded.
        let start = memory.word(index.start).ok().filter(|start| start >> 8 & 0xff == RELATIVE_32_BITS)?;
        self.copy((index.start + 4).wrapping_add_signed(start.cast_signed() >> 32), MOST_TABLE_BYTES, memory)
    }

    /// Copies the exported symbols and the notes, and describes them as sections, which are not loaded themselves.
    fn copy_sections(&mut self, memory: &dyn Memory) -> Vec<SectionHeader64<Le>> {
        let (names, symbols) = self.copy_symbols(memory).unwrap_or_default();
        let mut sections =
            vec![section(elf::SHT_NULL, 0..0), section(elf::SHT_STRTAB, names), section(elf::SHT_DYNSYM, symbols)];
        sections[2].sh_link.set(Le, NAMES_SECTION.into());
        let notes: Vec<_> = self.of_kind(elf::PT_NOTE).take(MOST_SECTIONS - sections.len()).cloned().collect();
        for note in notes {
            let place = self.copy(note.addresses.start, note.len(), memory).unwrap_or_default();
            sections.push(SectionHeader64 { sh_addralign: U64::new(Le, note.align), ..section(elf::SHT_NOTE, place) });
        }
        sections
    }

    /// Returns the places of the names and of the symbols.
    fn copy_symbols(&mut self, memory: &dyn Memory) -> Option<(Range<usize>, Range<usize>)> {
        let dynamic = self.of_kind(elf::PT_DYNAMIC).next()?;
        let entries = memory.bytes(dynamic.addresses.start, dynamic.len().min(PAGE) as usize).ok()?;
        let entries = pod::slice_from_all_bytes::<Dyn64<Le>>(&entries).ok()?;
        let value = |tag: u32| Some(entries.iter().find(|entry| entry.d_tag.get(Le) == tag.into())?.d_val.get(Le));
        // glibc relocates these entries, and musl does not.
        let bias = self.bias;
        let address = |tag| value(tag).map(|value| if value < bias { value + bias } else { value });
        let count = match address(elf::DT_HASH) {
            Some(table) => memory.uint(table.wrapping_add(4), 4).ok()?,
            None => {
                let table = self.copy(address(elf::DT_GNU_HASH)?, MOST_TABLE_BYTES, memory)?;
                let table = &self.file[table.start..table.end - table.len() % 4];
                GnuHashTable::<FileHeader64<Le>>::parse(Le, table).ok()?.symbol_table_length(Le)?.into()
            }
        };
        let names = self.copy(address(elf::DT_STRTAB)?, value(elf::DT_STRSZ)?, memory)?;
        Some((names, self.copy(address(elf::DT_SYMTAB)?, count * size_of::<Sym64<Le>>() as u64, memory)?))
    }

    fn set_sections(&mut self, offset: u64, sections: &[SectionHeader64<Le>]) -> Option<()> {
        let bytes = pod::bytes_of_slice(sections);
        self.file[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        let (header, _) = pod::from_bytes_mut::<FileHeader64<Le>>(&mut self.file).ok()?;
        header.e_shoff.set(Le, offset);
        header.e_shentsize.set(Le, size_of::<SectionHeader64<Le>>() as u16);
        header.e_shnum.set(Le, sections.len() as u16);
        header.e_shstrndx.set(Le, NAMES_SECTION);
        Some(())
    }
}

/// The symbols' names serve for the sections too, which all have the empty one.
const NAMES_SECTION: u16 = 1;
const MOST_SECTIONS: usize = 8;
const SECTIONS_BYTES: usize = MOST_SECTIONS * size_of::<SectionHeader64<Le>>();

fn section(kind: u32, place: Range<usize>) -> SectionHeader64<Le> {
    SectionHeader64 {
        sh_name: U32::default(),
        sh_type: U32::new(Le, kind),
        sh_flags: U64::default(),
        sh_addr: U64::default(),
        sh_offset: U64::new(Le, place.start as u64),
        sh_size: U64::new(Le, place.len() as u64),
        sh_link: U32::default(),
        sh_info: U32::default(),
        sh_addralign: U64::default(),
        sh_entsize: U64::default(),
    }
}

/// A program header, as it has been loaded.
#[derive(Clone)]
struct Segment {
    kind: u32,
    is_code: bool,
    align: u64,
    file_offset: u64,
    addresses: Range<u64>,
}

impl Segment {
    /// The bias and the segments of the file whose first page is at `base`.
    fn all(first_page: &[u8], base: u64) -> Option<(u64, Vec<Self>)> {
        let headers = FileHeader64::<Le>::parse(first_page).ok()?.program_headers(Le, first_page).ok()?;
        let first = headers.iter().find(|header| header.p_type.get(Le) == elf::PT_LOAD)?;
        let bias = base.checked_sub(first.p_vaddr.get(Le))?;
        let segment = |header: &ProgramHeader64<Le>| {
            let (file_offset, len) = (header.p_offset.get(Le), header.p_filesz.get(Le));
            let start = header.p_vaddr.get(Le).checked_add(bias).filter(|start| *start < MOST_ADDRESS)?;
            file_offset.checked_add(len).filter(|end| *end <= MOST_FILE_BYTES)?;
            let (kind, is_code) = (header.p_type.get(Le), header.p_flags.get(Le) & elf::PF_X != 0);
            Some(Self { kind, is_code, align: header.p_align.get(Le), file_offset, addresses: start..start + len })
        };
        Some((bias, headers.iter().map(segment).collect::<Option<_>>()?))
    }

    fn len(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }
}
