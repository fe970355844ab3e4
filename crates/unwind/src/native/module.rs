//! One executable or shared library, in the terms of its file.

use std::io::{Cursor, Read};
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError, Weak};

use hashbrown::HashMap;
use object::elf::{PF_X, PT_GNU_EH_FRAME, PT_LOAD, ProgramHeader64};
use object::read::elf::ElfFile64;
use object::{CompressionFormat, LittleEndian as Le, Object, ObjectSection, ObjectSymbol};

use super::cfi::{Rule, Section, Table};
use super::symbols::SymbolTable;
use crate::arch::Code;
use crate::native_image::{self, Image, Tables};
use crate::rebuilt::Rebuilt;
use crate::{Bytes, Region, Target};

pub(super) type Elf<'a> = ElfFile64<'a, Le>;

/// The most that the compressed symbols of `.gnu_debugdata` may unpack to.
const MOST_MINI_DEBUG_INFO: usize = 64 << 20;
/// A larger debugging file is only taken by its build id.
const MOST_CHECKSUMMED: usize = 1 << 30;
const MOST_VDSO: u64 = 1 << 20;

/// The modules that have been opened, shared between processes that map the same file.
#[derive(Clone, Default)]
pub struct Modules {
    open: Arc<Mutex<HashMap<FileKey, Weak<Module>>>>,
    /// Whether the unwinders that use them are to keep their caches small.
    pub is_frugal: bool,
}

/// A file's device and inode, and its path.
type FileKey = ((u64, u64), String);

impl Modules {
    /// From now on shares with all others that do so, on any thread. Their targets must be on one machine.
    pub fn share(&mut self) {
        static SHARED: LazyLock<Modules> = LazyLock::new(Modules::default);
        self.open = SHARED.open.clone();
    }

    /// The module that is mapped at `region`, if it is an ELF file that can be read.
    pub fn open(&self, region: &Region, target: &dyn Target) -> Option<Arc<Module>> {
        if region.path == "[vdso]" {
            let image = target.bytes(region.start, (region.end - region.start).min(MOST_VDSO) as usize).ok()?;
            return Module::new(&region.path, Arc::new(image)).map(Arc::new);
        }
        let key = (region.file_id, region.path.clone());
        let lock = || self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = lock().get(&key).and_then(Weak::upgrade) {
            return Some(module);
        }
        // A target's file system may hang, so the others are not kept waiting meanwhile.
        let module = Arc::new(match target.mapped_file(region) {
            Some(file) => Module::new(&region.path, file)?,
            None => Module::rebuilt(region, target)?,
        });
        let mut modules = lock();
        modules.retain(|_, module| module.strong_count() > 0);
        modules.entry(key).or_insert_with(|| Arc::downgrade(&module)).upgrade().or(Some(module))
    }
}

/// An ELF file. Its addresses are those before loading.
pub struct Module {
    path: String,
    file: Bytes,
    is_rebuilt: bool,
    segments: Vec<ProgramHeader64<Le>>,
    /// Files that hold what has been stripped from this one.
    debug_files: OnceLock<Vec<Bytes>>,
    tables: OnceLock<Vec<Table>>,
    symbols: OnceLock<Vec<SymbolTable>>,
    image: OnceLock<Option<Image>>,
}

impl Module {
    fn new(path: &str, file: Bytes) -> Option<Self> {
        let segments = Elf::parse((*file).as_ref()).ok()?.elf_program_headers().to_vec();
        let (debug_files, tables, symbols, image) = Default::default();
        Some(Self { path: path.to_owned(), file, is_rebuilt: false, segments, debug_files, tables, symbols, image })
    }

    /// A packed executable, from what its process has unpacked.
    pub(super) fn unpacked(file: Vec<u8>, image: Image) -> Option<Self> {
        Some(Self { image: Some(image).into(), ..Self::new("", Arc::new(file))? })
    }

    /// A module whose file has been deleted or replaced, from what its process has loaded.
    fn rebuilt(region: &Region, target: &dyn Target) -> Option<Self> {
        let rebuilt = Rebuilt::read(region, target)?;
        let is_large = region.end - region.start >= native_image::MIN_CODE_BYTES;
        let image = is_large.then(|| Image::in_memory(&rebuilt, target)).flatten().filter(|image| image.tables.is_ok());
        Some(Self { is_rebuilt: true, image: image.into(), ..Self::new(&region.path, Arc::new(rebuilt.file))? })
    }

    /// Whether it has been read from memory, which holds only the symbols that it exports.
    pub(super) fn is_rebuilt(&self) -> bool {
        self.is_rebuilt
    }

    /// What it has as a GraalVM native image, if it is one.
    pub(crate) fn image(&self) -> Option<&Image> {
        self.image.get_or_init(|| Image::read((*self.file).as_ref())).as_ref()
    }

    pub(crate) fn image_tables(&self) -> Option<&Tables> {
        self.image()?.tables.as_ref().ok()
    }

    /// The build id of an ELF file.
    pub fn build_id(file: &Bytes) -> Option<&[u8]> {
        Elf::parse((**file).as_ref()).ok()?.build_id().ok()?
    }

    /// The whole file.
    pub fn file(&self) -> &Bytes {
        &self.file
    }

    fn loaded(&self) -> impl Iterator<Item = &ProgramHeader64<Le>> {
        self.segments.iter().filter(|segment| segment.p_type.get(Le) == PT_LOAD)
    }

    /// What loading added to the file's addresses, given one of its executable regions.
    pub fn bias(&self, region: &Region) -> Option<u64> {
        let mapped_end = region.file_offset.saturating_add(region.end - region.start);
        let segment = self.loaded().filter(|segment| segment.p_flags.get(Le) & PF_X != 0).find(|segment| {
            let offset = segment.p_offset.get(Le);
            offset < mapped_end && region.file_offset < offset.saturating_add(segment.p_filesz.get(Le))
        })?;
        let file_start = region.start.wrapping_sub(region.file_offset);
        Some(file_start.wrapping_add(segment.p_offset.get(Le)).wrapping_sub(segment.p_vaddr.get(Le)))
    }

    /// The segment that holds `address`.
    fn segment(&self, address: u64) -> Option<Section> {
        let holds =
            |segment: &&ProgramHeader64<Le>| address.wrapping_sub(segment.p_vaddr.get(Le)) < segment.p_filesz.get(Le);
        self.loaded().find(holds).and_then(section_of)
    }

    /// The code of the segment that holds `address`, as it is after loading with `bias`.
    pub(crate) fn code(&self, address: u64, bias: u64) -> Option<Code<'_>> {
        let segment = self.segment(address)?;
        Some(Code { base: segment.address.wrapping_add(bias), bytes: (*self.file).as_ref().get(segment.bytes)? })
    }

    /// The address of a symbol that the file exports.
    pub fn exported(&self, name: &str) -> Option<u64> {
        let elf = Elf::parse((*self.file).as_ref()).ok()?;
        address_of(elf.dynamic_symbols(), name)
    }

    /// The address of a symbol that only an unstripped file or its debugging files have.
    pub(crate) fn private(&self, name: &str, target: &dyn Target) -> Option<u64> {
        self.files(target).find_map(|file| address_of(Elf::parse((**file).as_ref()).ok()?.symbols(), name))
    }

    /// The readable name of the function that holds `address`.
    pub fn function_name(&self, address: u64, target: &dyn Target) -> Option<String> {
        self.symbol(address, target).map(|symbol| jlume_model::names::native_symbol(symbol).into())
    }

    /// The Java method that holds `address`, if this is a native image that has kept its symbol.
    pub(super) fn java_name(&self, address: u64, target: &dyn Target) -> Option<String> {
        self.image().and_then(|_| jlume_model::names::graal_symbol(self.symbol(address, target)?))
    }

    fn symbol(&self, address: u64, target: &dyn Target) -> Option<&str> {
        // An image keeps a few symbols without sizes, amid all its Java code.
        let table = |file: &Bytes| SymbolTable::new(file.clone(), self.image().is_some());
        let tables = self.symbols.get_or_init(|| self.files(target).filter_map(table).collect());
        tables.iter().find_map(|table| table.find(address))
    }

    pub(super) fn rule(&self, address: u64, target: &dyn Target) -> Option<Rule> {
        let tables = self.tables.get_or_init(|| {
            let debug_frames = self.files(target).filter_map(|file| named_table(file, ".debug_frame"));
            self.indexed_table()
                .or_else(|| named_table(&self.file, ".eh_frame"))
                .into_iter()
                .chain(debug_frames)
                .collect()
        });
        tables.iter().find_map(|table| table.rule(address, target.arch()))
    }

    fn indexed_table(&self) -> Option<Table> {
        let header = self.segments.iter().find(|segment| segment.p_type.get(Le) == PT_GNU_EH_FRAME)?;
        Table::indexed(self.file.clone(), section_of(header)?, |address| {
            let segment = self.segment(address)?;
            Some(Section {
                bytes: segment.bytes.start + (address - segment.address) as usize..segment.bytes.end,
                address,
            })
        })
    }

    fn files(&self, target: &dyn Target) -> impl Iterator<Item = &Bytes> {
        let debug_files = self.debug_files.get_or_init(|| {
            let Ok(elf) = Elf::parse((*self.file).as_ref()) else { return Vec::new() };
            self.separate_debug_file(&elf, target).into_iter().chain(mini_debug_info(&elf)).collect()
        });
        std::iter::once(&self.file).chain(debug_files)
    }

    /// The file in the places where gdb looks, if it belongs to this build.
    fn separate_debug_file(&self, elf: &Elf<'_>, target: &dyn Target) -> Option<Bytes> {
        let build_id = elf.build_id().ok().flatten().filter(|id| id.len() > 1);
        let by_id = build_id.and_then(|id| {
            let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
            target.debug_file(&format!("/usr/lib/debug/.build-id/{}/{}.debug", &hex[..2], &hex[2..]))
        });
        by_id.or_else(|| {
            let (name, checksum) = elf.gnu_debuglink().ok()??;
            let name = str::from_utf8(name).ok().filter(|name| !name.contains('/'))?;
            let folder = self.path.rsplit_once('/')?.0;
            let paths = [
                format!("{folder}/{name}"),
                format!("{folder}/.debug/{name}"),
                format!("/usr/lib/debug{folder}/{name}"),
            ];
            paths.iter().filter_map(|path| target.debug_file(path)).find(|file| {
                let bytes = (**file).as_ref();
                match build_id {
                    Some(id) => Elf::parse(bytes).is_ok_and(|other| other.build_id() == Ok(Some(id))),
                    None => bytes.len() <= MOST_CHECKSUMMED && crc32fast::hash(bytes) == checksum,
                }
            })
        })
    }
}

fn address_of<'a>(mut symbols: impl Iterator<Item = impl ObjectSymbol<'a>>, name: &str) -> Option<u64> {
    symbols
        .find(|symbol| symbol.name_bytes() == Ok(name.as_bytes()) && !symbol.is_undefined())
        .map(|symbol| symbol.address())
}

fn section_of(segment: &ProgramHeader64<Le>) -> Option<Section> {
    section(segment.p_offset.get(Le), segment.p_filesz.get(Le), segment.p_vaddr.get(Le))
}

fn section(offset: u64, size: u64, address: u64) -> Option<Section> {
    Some(Section { bytes: usize::try_from(offset).ok()?..usize::try_from(offset.checked_add(size)?).ok()?, address })
}

fn named_table(file: &Bytes, name: &str) -> Option<Table> {
    let elf = Elf::parse((**file).as_ref()).ok()?;
    let found = elf.section_by_name(name)?;
    let range = found.compressed_file_range().ok().filter(|range| range.format == CompressionFormat::None)?;
    Some(Table::plain(
        file.clone(),
        section(range.offset, range.compressed_size, found.address())?,
        name == ".eh_frame",
    ))
}

/// The symbols that Fedora and its relatives keep, compressed, inside stripped files.
fn mini_debug_info(elf: &Elf<'_>) -> Option<Bytes> {
    let packed =
        elf.section_by_name(".gnu_debugdata")?.data().ok().filter(|data| data.len() <= MOST_MINI_DEBUG_INFO)?;
    let packed = Cursor::new(packed.to_vec());
    let decoder = Box::new(xz4rust::XzDecoder::with_alloc_dict_size(xz4rust::DICT_SIZE_MIN, MOST_MINI_DEBUG_INFO));
    let reader = xz4rust::XzReader::new_with_buffer_size_and_decoder(packed, NonZeroUsize::new(8192)?, decoder);
    let mut unpacked = Vec::new();
    reader.take(MOST_MINI_DEBUG_INFO as u64).read_to_end(&mut unpacked).ok()?;
    Some(Arc::new(unpacked))
}
