//! A compiled method's debug records: which Java frames an address stands for.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;
use jlume_model::{FrameId, FrameKind};

use super::Error;
use super::code_cache::{LARGEST_BLOB, Place};
use super::inlining::Flow;
use super::methods::Methods;
use super::release::Release;
use super::structs::{Field, Structs};
use crate::Memory;
use crate::walk::Walk;

/// Far more than the JIT inlines.
const DEEPEST_INLINING: usize = 1024;
/// Tiers up to this one are C1's.
const LAST_C1_TIER: u64 = 3;

/// Where an nmethod keeps its tables.
enum Tables {
    /// After its code, in the order metadata, scopes, records, dependencies, handlers, null checks.
    Inside { scopes: Place, records_end: Field, end: Field },
    /// From JDK 23, in a separate allocation, in the order null checks, handlers, records, scopes.
    Outside { data: Field, size: Field, scopes: Field, handlers: Field },
}

enum Metadata {
    /// At this offset, counted from the blob or, if there is a second field, from where that says the data begins.
    Inside(Field, Option<Field>),
    /// From JDK 25, after the relocations in a separate allocation.
    Outside { data: Field, size: Field, relocations: Field },
}

pub(super) struct NmethodLayout {
    /// The size of the C++ object, which is the largest kind of blob.
    pub header: u64,
    pub compile_id: Field,
    /// Makes every method look as it would without DebugNonSafepoints.
    pub hides_non_safepoint_records: bool,
    release: Release,
    method: Field,
    tier: Field,
    frame_complete: Field,
    /// A pointer, or an offset from the code.
    verified_entry: Place,
    stubs: Field,
    deopt_handlers: [Place; 2],
    original_pc: Field,
    tables: Tables,
    metadata: Metadata,
    records: Field,
    null_checks: Field,
    record_size: usize,
    record_pc: Field,
    record_scope: Field,
    oop_maps: Field,
    oop_map_count: Field,
}

/// The scope of the instructions that end at `offset` in the code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub offset: u32,
    pub scope: u32,
}

/// One frame of a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Site {
    /// The method's place in the nmethod's metadata.
    pub method: u32,
    /// The index of its bytecode.
    pub index: u32,
}

/// The Java frames at one address, innermost first.
pub(super) type Frames = Rc<[FrameId]>;

/// A compiled method, or the wrapper of a native one.
pub(super) struct Nmethod {
    method: u64,
    kind: FrameKind,
    /// The first address at which its frame is complete.
    pub frame_complete: u64,
    /// The last address at which it has not touched the stack.
    pub verified_entry: u64,
    /// Where its trampolines and handlers begin.
    pub stubs: u64,
    /// The return addresses that the JVM puts in place of the real one in a frame that is to be deoptimised.
    pub deopt_handlers: [u64; 2],
    /// Where in the frame it then keeps the real one.
    pub original_pc: u64,
    /// By rising offset.
    pub records: Box<[Record]>,
    /// Whether there are records between safepoints too, as DebugNonSafepoints makes.
    pub is_detailed: bool,
    /// Where the table of implicit null checks is.
    null_checks: Range<u64>,
    release: Release,
    pub scopes: Box<[u8]>,
    metadata: Box<[u8]>,
    pub flow: OnceCell<Flow>,
    /// The frames of each scope that has been decoded.
    pub decoded: RefCell<HashMap<u32, Frames>>,
}

impl NmethodLayout {
    pub fn new(structs: &Structs, release: Release) -> Result<Self, Error> {
        let field = |name| structs.field(&[name]);
        let data = structs.find(&["nmethod::_immutable_data"]);
        let tables = match data {
            Some(data) => Tables::Outside {
                data,
                size: field("nmethod::_immutable_data_size")?,
                scopes: field("nmethod::_scopes_data_offset")?,
                handlers: field("nmethod::_handler_table_offset")?,
            },
            None => Tables::Inside {
                scopes: Place::new(
                    structs,
                    &["CompiledMethod::_scopes_data_begin"],
                    &["nmethod::_scopes_data_offset"],
                )?,
                records_end: field("nmethod::_dependencies_offset")?,
                end: field("nmethod::_nmethod_end_offset")?,
            },
        };
        let metadata = match structs.find(&["nmethod::_metadata_offset"]) {
            Some(offset) => Metadata::Inside(offset, data.and(structs.find(&["CodeBlob::_data_offset"]))),
            None => Metadata::Outside {
                data: field("CodeBlob::_mutable_data")?,
                size: field("CodeBlob::_mutable_data_size")?,
                relocations: field("CodeBlob::_relocation_size")?,
            },
        };
        let handler =
            ["nmethod::_deopt_handler_offset", "nmethod::_deopt_handler_entry_offset", "nmethod::_deoptimize_offset"];
        let handler = Place::new(structs, &["CompiledMethod::_deopt_handler_begin"], &handler)?;
        let second = ["nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset"];
        let second = Place::new(structs, &["CompiledMethod::_deopt_mh_handler_begin"], &second).unwrap_or(handler);
        Ok(Self {
            header: structs.size("nmethod")?,
            compile_id: field("nmethod::_compile_id")?,
            hides_non_safepoint_records: false,
            release,
            method: structs.field(&["nmethod::_method", "CompiledMethod::_method"])?,
            tier: field("nmethod::_comp_level")?,
            frame_complete: field("CodeBlob::_frame_complete_offset")?,
            verified_entry: Place::new(
                structs,
                &["nmethod::_verified_entry_point"],
                &["nmethod::_verified_entry_offset"],
            )?,
            stubs: field("nmethod::_stub_offset")?,
            deopt_handlers: [handler, second],
            original_pc: field("nmethod::_orig_pc_offset")?,
            tables,
            metadata,
            records: field("nmethod::_scopes_pcs_offset")?,
            null_checks: field("nmethod::_nul_chk_table_offset")?,
            record_size: structs.size("PcDesc")? as usize,
            record_pc: field("PcDesc::_pc_offset")?,
            record_scope: field("PcDesc::_scope_decode_offset")?,
            oop_maps: field("CodeBlob::_oop_maps")?,
            oop_map_count: structs.field(&["ImmutableOopMapSet::_count", "OopMapSet::_om_count"])?,
        })
    }

    /// Reads the nmethod at `blob`, given a copy of its C++ object.
    pub fn read(
        &self,
        blob: u64,
        header: &[u8],
        code: &Range<u64>,
        is_wrapper: bool,
        memory: &dyn Memory,
    ) -> Option<Nmethod> {
        let [first, second] = self.deopt_handlers.map(|place| place.get(blob, header).filter(|_| !is_wrapper));
        let mut nmethod = Nmethod {
            method: self.method.get(header)?,
            kind: if self.tier.get(header)? <= LAST_C1_TIER { FrameKind::C1 } else { FrameKind::Compiled },
            frame_complete: Place::Offset(self.frame_complete).get(code.start, header)?,
            verified_entry: self.verified_entry.get(code.start, header)?,
            stubs: Place::Offset(self.stubs)
                .get(blob, header)
                .filter(|at| !is_wrapper && code.contains(at))
                .unwrap_or(code.end),
            deopt_handlers: [first.unwrap_or(0), second.unwrap_or(0)],
            original_pc: self.original_pc.get(header)?,
            records: Box::default(),
            is_detailed: false,
            null_checks: 0..0,
            release: self.release,
            scopes: Box::default(),
            metadata: Box::default(),
            flow: OnceCell::new(),
            decoded: RefCell::default(),
        };
        if !is_wrapper {
            self.read_tables(&mut nmethod, blob, header, code, memory)?;
        }
        Some(nmethod)
    }

    fn read_tables(
        &self,
        nmethod: &mut Nmethod,
        blob: u64,
        header: &[u8],
        code: &Range<u64>,
        memory: &dyn Memory,
    ) -> Option<()> {
        let at = |base: u64, field: Field| Some(base.wrapping_add(field.get(header)?));
        let read = |start: u64, end: u64| match end.checked_sub(start).filter(|&len| len <= LARGEST_BLOB)? {
            0 => Some(Vec::new()),
            len => memory.bytes(start, len as usize).ok(),
        };
        let (records, scopes, blob_tables) = match self.tables {
            Tables::Inside { scopes, records_end, end } => {
                let (scopes, records) = (scopes.get(blob, header)?, at(blob, self.records)?);
                nmethod.null_checks = at(blob, self.null_checks)?..at(blob, end)?;
                (read(records, at(blob, records_end)?)?, read(scopes, records)?, Some(scopes))
            }
            Tables::Outside { data, size, scopes, handlers } => {
                let data = data.get(header)?;
                nmethod.null_checks = at(data, self.null_checks)?..at(data, handlers)?;
                let scopes = at(data, scopes)?;
                (read(at(data, self.records)?, scopes)?, read(scopes, at(data, size)?)?, None)
            }
        };
        nmethod.scopes = scopes.into();
        nmethod.metadata = match self.metadata {
            Metadata::Inside(offset, data) => {
                let start = at(data.map_or(Some(blob), |data| at(blob, data))?, offset)?;
                // Where nothing marks its end, a method has fewer references than bytes of code and scopes.
                let most = start.wrapping_add((code.end - code.start + nmethod.scopes.len() as u64).min(1 << 16));
                read(start, blob_tables.unwrap_or(most))?
            }
            Metadata::Outside { data, size, relocations } => {
                read(at(data.get(header)?, relocations)?, at(data.get(header)?, size)?)?
            }
        }
        .into();
        let records = records.chunks_exact(self.record_size).filter_map(|record| {
            let offset = u32::try_from(self.record_pc.get_signed(record)?).ok()?;
            Some(Record { offset, scope: self.record_scope.get(record).filter(|&scope| scope != 0)? as u32 })
        });
        let mut records: Vec<_> = records.collect();
        // Every safepoint has a map of its references, and no other record does.
        let oop_maps = self.oop_maps.get(header)?;
        let safepoints = if oop_maps == 0 { 0 } else { self.oop_map_count.read(memory, oop_maps).ok()? };
        if self.hides_non_safepoint_records {
            let maps = read(oop_maps + 8, oop_maps + 8 + safepoints * 8)?;
            let offsets: Vec<_> = maps.as_chunks::<4>().0.iter().step_by(2).map(|at| u32::from_le_bytes(*at)).collect();
            records.retain(|record| offsets.binary_search(&record.offset).is_ok());
        }
        nmethod.is_detailed = records.len() as u64 > safepoints;
        nmethod.records = records.into();
        Some(())
    }
}

impl Nmethod {
    pub fn footprint(&self) -> usize {
        2 * size_of_val(&*self.records) + self.scopes.len() + self.metadata.len()
    }

    /// The record at exactly this offset in the code.
    #[inline]
    pub fn record_at(&self, offset: u32) -> Option<Record> {
        self.records.binary_search_by_key(&offset, |record| record.offset).ok().map(|index| self.records[index])
    }

    /// Whether C2 or Graal compiled it.
    pub fn is_optimised(&self) -> bool {
        self.kind == FrameKind::Compiled
    }

    /// The offset of each load that stands in for a null check, and of the code that handles its fault.
    pub fn null_checks(&self, memory: &dyn Memory) -> impl Iterator<Item = (u32, u32)> {
        let Range { start, end } = self.null_checks;
        let len = end.checked_sub(start).filter(|len| (4..=LARGEST_BLOB).contains(len));
        let table = len.and_then(|len| memory.bytes(start, len as usize).ok()).unwrap_or_default();
        let numbers: Vec<_> = table.as_chunks().0.iter().map(|number| u32::from_le_bytes(*number)).collect();
        let count = numbers.first().map_or(0, |&count| (count as usize).min((numbers.len() - 1) / 2));
        (0..count).map(move |index| (numbers[1 + 2 * index], numbers[2 + 2 * index]))
    }

    /// The sites of a scope, outermost first. Scope 0 has none.
    pub fn sites(&self, mut scope: u32) -> Option<Vec<Site>> {
        let mut sites = Vec::new();
        while scope != 0 && sites.len() < DEEPEST_INLINING {
            // The parent's offset, the method's one-based place in the metadata, and the bytecode index plus one.
            let mut stream = self.release.integers(self.scopes.get(scope as usize..)?);
            scope = stream.unsigned()?;
            sites
                .push(Site { method: stream.unsigned()?.checked_sub(1)?, index: stream.unsigned()?.saturating_sub(1) });
        }
        sites.reverse();
        (scope == 0).then_some(sites)
    }

    /// The frames of a scope. Scope 0 is the method itself, at no line.
    #[inline]
    pub fn frames(&self, scope: u32, methods: &mut Methods, walk: &mut Walk<'_>) -> Option<Frames> {
        if let Some(frames) = self.decoded.borrow().get(&scope) {
            return Some(frames.clone());
        }
        let mut frame = |method: u64, index: Option<u64>, kind| {
            Some(methods.get(method, walk.target, walk.symbols)?.frame(index, kind, walk.symbols))
        };
        let frames: Frames = if scope == 0 {
            Rc::new([frame(self.method, None, self.kind)?])
        } else {
            let frames = self.sites(scope)?.into_iter().enumerate().rev().map(|(depth, site)| {
                let method = Field { offset: u64::from(site.method) * 8, size: 8 }.get(&self.metadata)?;
                frame(method, Some(site.index.into()), if depth == 0 { self.kind } else { FrameKind::Inlined })
            });
            frames.collect::<Option<_>>()?
        };
        self.decoded.borrow_mut().insert(scope, frames.clone());
        Some(frames)
    }
}
