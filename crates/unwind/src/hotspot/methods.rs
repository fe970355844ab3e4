//! From a `Method*` to a name and line numbers.

use std::num::NonZeroU32;
use std::rc::Rc;

use hashbrown::HashMap;
use jlume_model::{Frame, FrameId, FrameKind, FunctionId, Symbols};

use super::Error;
use super::guard::{Guard, Uses};
use super::read_ahead::ReadAhead;
use super::release::Release;
use super::structs::{Field, Structs};
use crate::Memory;

/// 64 KiB of bytecodes, and line and variable tables to match.
const LARGEST_METHOD: u64 = 4 << 20;
/// The cache is emptied at this size.
const MOST_METHODS: usize = 200_000;

/// Reads the JVM's interned names.
#[derive(Clone, Copy)]
pub(super) struct SymbolLayout {
    length: Field,
    body: u64,
    /// A hash that is drawn at random for each symbol.
    hash: Field,
    /// The size of a ConstantPool, after which its slots come.
    pool_header: u64,
}

impl SymbolLayout {
    pub fn new(structs: &Structs) -> Result<Self, Error> {
        let above_count = |field: Field| Field { offset: field.offset + 2, size: 2 };
        let hash = structs.find(&["Symbol::_hash_and_refcount"]).map(above_count);
        Ok(Self {
            length: structs.field(&["Symbol::_length"])?,
            body: structs.field(&["Symbol::_body"])?.offset,
            hash: hash.map_or_else(|| structs.field(&["Symbol::_identity_hash"]), Ok)?,
            pool_header: structs.size("ConstantPool")?,
        })
    }

    pub fn text(&self, memory: &dyn Memory, symbol: u64) -> Option<String> {
        let length = self.length.read(memory, symbol).ok().filter(|length| (1..=0xffff).contains(length))?;
        let bytes = memory.bytes(symbol.wrapping_add(self.body), length as usize).ok()?;
        // Modified UTF-8 has no zero bytes, and most garbage does.
        cesu8::from_java_cesu8(&bytes).ok().filter(|_| !bytes.contains(&0)).map(Into::into)
    }

    /// The text in a slot of a constant pool.
    pub fn pool_text(&self, memory: &dyn Memory, pool: u64, index: u64) -> Option<String> {
        self.text(memory, memory.word(pool.wrapping_add(self.pool_header + index * 8)).ok()? & !1)
    }
}

struct Layout {
    symbols: SymbolLayout,
    const_method: Field,
    /// The size of a ConstMethod, after which its bytecodes come, and after those its line table.
    header: u64,
    words: Field,
    pool: Field,
    flags: Field,
    has_lines: u64,
    code_size: Field,
    name: Field,
    descriptor: Field,
    holder: Field,
    class_name: Field,
}

/// A Java method.
pub(super) struct Method {
    pub address: u64,
    pub function: FunctionId,
    /// The `Klass*` of its class.
    class: u64,
    /// The addresses of its bytecodes. A native method has none.
    pub code: std::ops::Range<u64>,
    /// Each line's first bytecode index and number, by index.
    lines: Box<[(u16, u16)]>,
    /// The chain from the Method to its class's name: a class of the same shape may be loaded where this one was.
    pub guards: [Guard; 6],
    pub uses: Uses,
}

impl Method {
    /// The frame of this method at a bytecode index.
    pub fn frame(&self, index: Option<u64>, kind: FrameKind, symbols: &mut Symbols) -> FrameId {
        let line = index.and_then(|index| {
            let after = self.lines.partition_point(|line| u64::from(line.0) <= index);
            NonZeroU32::new(self.lines[after.checked_sub(1)?].1.into())
        });
        let kind = if self.code.is_empty() { FrameKind::NativeMethod } else { kind };
        symbols.frames.intern(Frame { function: self.function, line, kind })
    }
}

/// The methods that walks have met.
pub(super) struct Methods {
    layout: Layout,
    release: Release,
    known: HashMap<u64, Rc<Method>>,
    most: usize,
    /// Those that this round took from the cache.
    pub unconfirmed: Vec<Rc<Method>>,
    pub round: u64,
    /// Whether generated classes keep their serial numbers.
    pub has_exact_names: bool,
}

impl Methods {
    pub fn new(structs: &Structs, release: Release, is_frugal: bool) -> Result<Self, Error> {
        let has_lines = ["ConstMethod::_has_linenumber_table", "ConstMethodFlags::_misc_has_linenumber_table"];
        let layout = Layout {
            symbols: SymbolLayout::new(structs)?,
            const_method: structs.field(&["Method::_constMethod"])?,
            header: structs.size("ConstMethod")?,
            words: structs.field(&["ConstMethod::_constMethod_size"])?,
            pool: structs.field(&["ConstMethod::_constants"])?,
            flags: structs.field(&["ConstMethod::_flags._flags", "ConstMethod::_flags"])?,
            has_lines: structs.constant(&has_lines)?.cast_unsigned(),
            code_size: structs.field(&["ConstMethod::_code_size"])?,
            name: structs.field(&["ConstMethod::_name_index"])?,
            descriptor: structs.field(&["ConstMethod::_signature_index"])?,
            holder: structs.field(&["ConstantPool::_pool_holder"])?,
            class_name: structs.field(&["Klass::_name"])?,
        };
        Ok(Self {
            layout,
            release,
            known: HashMap::new(),
            most: crate::cache_limit(MOST_METHODS, is_frugal),
            unconfirmed: Vec::new(),
            round: 1,
            has_exact_names: false,
        })
    }

    /// The method at `address`, if there is one.
    pub fn get(&mut self, address: u64, memory: &dyn Memory, symbols: &mut Symbols) -> Option<Rc<Method>> {
        if let Some(method) = self.known.get(&address) {
            if method.uses.add(self.round) {
                self.unconfirmed.push(method.clone());
            }
            return Some(method.clone());
        }
        let method = Rc::new(self.read(address, &ReadAhead::new(memory), symbols)?);
        if self.known.len() >= self.most {
            self.known.clear();
        }
        self.known.insert(address, method.clone());
        Some(method)
    }

    /// Each known method with the `Klass*` of its class.
    pub fn classes(&self) -> impl Iterator<Item = (FunctionId, u64)> {
        self.known.values().map(|method| (method.function, method.class))
    }

    pub fn forget(&mut self, method: &Method) {
        self.known.remove(&method.address);
    }

    fn read(&self, address: u64, memory: &dyn Memory, symbols: &mut Symbols) -> Option<Method> {
        let layout = &self.layout;
        let constant = layout.const_method.read(memory, address).ok()?;
        let size = layout.words.read(memory, constant).ok()?.checked_mul(8).filter(|&size| size <= LARGEST_METHOD)?;
        let bytes = memory.bytes(constant, size as usize).ok()?;
        let (pool, name_index) = (layout.pool.get(&bytes)?, layout.name.get(&bytes)?);
        let holder = layout.holder.read(memory, pool).ok()?;
        let class_name = layout.class_name.read(memory, holder).ok()?;
        let descriptor = layout.symbols.pool_text(memory, pool, layout.descriptor.get(&bytes)?)?;
        if !descriptor.starts_with('(') {
            return None;
        }
        let (class, name) =
            (layout.symbols.text(memory, class_name)?, layout.symbols.pool_text(memory, pool, name_index)?);
        let code_end = layout.header + layout.code_size.get(&bytes)?;
        let line_table = bytes.get(code_end as usize..)?;
        let has_lines = layout.flags.get(&bytes)? & layout.has_lines != 0;
        Some(Method {
            address,
            function: if self.has_exact_names {
                symbols.function(&format!("{}.{name}", super::external_name(&class)))
            } else {
                symbols.java_method(&class, &name, Some(&descriptor))
            },
            class: holder,
            code: constant + layout.header..constant + code_end,
            lines: has_lines.then(|| self.lines(line_table)).flatten().unwrap_or_default(),
            guards: [
                Guard::new(address, layout.const_method, constant),
                Guard::new(constant, layout.name, name_index),
                Guard::new(constant, layout.pool, pool),
                Guard::new(pool, layout.holder, holder),
                Guard::new(holder, layout.class_name, class_name),
                Guard::new(class_name, layout.symbols.hash, layout.symbols.hash.read(memory, class_name).ok()?),
            ],
            uses: Uses::read_in(self.round),
        })
    }

    /// Decodes steps of index and line: five and three bits of one byte, or 255 and two integers. Zero ends them.
    fn lines(&self, table: &[u8]) -> Option<Box<[(u16, u16)]>> {
        let mut stream = self.release.integers(table);
        let mut lines = Vec::new();
        let (mut index, mut line) = (0u16, 0u16);
        loop {
            let (index_step, line_step) = match stream.byte()? {
                0 => break,
                255 => (stream.signed()?, stream.signed()?),
                both => (i32::from(both >> 3), i32::from(both & 7)),
            };
            (index, line) = (index.wrapping_add(index_step as u16), line.wrapping_add(line_step as u16));
            lines.push((index, line));
        }
        lines.sort_by_key(|line| line.0);
        lines.dedup_by_key(|line| line.0);
        Some(lines.into())
    }
}
