//! The function symbols of one ELF file.

use std::cmp::Reverse;

use object::LittleEndian as Le;
use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STB_GLOBAL, STT_FUNC, STT_GNU_IFUNC};
use object::read::elf::{SectionHeader, Sym};

use super::module::Elf;
use crate::Bytes;

/// A function whose name is longer counts as having none.
const LONGEST_NAME: usize = 64 << 10;

/// Functions by address. Names stay in the file until they are asked for.
pub(super) struct SymbolTable {
    file: Bytes,
    functions: Box<[Function]>,
}

struct Function {
    start: u64,
    /// Zero for assembly that does not say, which then reaches to the next symbol.
    size: u32,
    /// The offset of its name in the file.
    name: u32,
}

impl SymbolTable {
    pub fn new(file: Bytes, needs_sizes: bool) -> Option<Self> {
        let bytes = (*file).as_ref();
        let elf = Elf::parse(bytes).ok()?;
        let sections = elf.elf_section_table();
        let mut ranked = Vec::new();
        for kind in [SHT_SYMTAB, SHT_DYNSYM] {
            let Ok(table) = sections.symbols(Le, bytes, kind) else { continue };
            let Ok(names) = sections.section(table.string_section()) else { continue };
            // Between exported symbols lie functions that have none.
            let is_usable = |size: u64| size > 0 || (kind == SHT_SYMTAB && !needs_sizes);
            ranked.extend(table.iter().filter_map(|symbol| {
                let is_function = matches!(symbol.st_type(), STT_FUNC | STT_GNU_IFUNC) && !symbol.is_undefined(Le);
                let function = Function {
                    start: symbol.st_value(Le),
                    size: u32::try_from(symbol.st_size(Le))
                        .ok()
                        .filter(|&size| is_function && is_usable(size.into()))?,
                    name: u32::try_from(names.sh_offset(Le)).ok()?.checked_add(symbol.st_name(Le))?,
                };
                Some((function, symbol.st_bind() == STB_GLOBAL))
            }));
        }
        ranked.sort_unstable_by_key(|(function, _)| function.start);
        // Of aliases, `read` is better than `__libc_read`.
        let best = ranked.chunk_by_mut(|a, b| a.0.start == b.0.start).filter_map(|aliases| {
            let underscores = |function: &Function| name(bytes, function).bytes().take_while(|&c| c == b'_').count();
            if aliases.len() > 1 {
                aliases.sort_by_key(|(function, global)| (function.size == 0, underscores(function), Reverse(*global)));
            }
            aliases.first().map(|(function, _)| Function { ..*function })
        });
        Some(Self { functions: best.collect(), file })
    }

    /// The symbol of the function that holds `address`.
    pub fn find(&self, address: u64) -> Option<&str> {
        let index = self.functions.partition_point(|function| function.start <= address);
        let function = &self.functions[index.checked_sub(1)?];
        let is_inside = match function.size {
            0 => index < self.functions.len(),
            size => address - function.start < size.into(),
        };
        Some(name((*self.file).as_ref(), function)).filter(|name| is_inside && !name.is_empty())
    }
}

fn name<'a>(file: &'a [u8], function: &Function) -> &'a str {
    let rest = file.get(function.name as usize..).unwrap_or_default();
    std::ffi::CStr::from_bytes_until_nul(&rest[..rest.len().min(LONGEST_NAME)])
        .ok()
        .and_then(|name| name.to_str().ok())
        .unwrap_or_default()
}
