//! An image's code tables, checked as a whole and indexed by address.

use std::num::NonZeroU32;
use std::ops::Range;

use super::Error;
use super::entries::{Entries, Entry, FrameWord, IndexForm};
use super::locate::{self, Holder};
use super::names::{MethodId, Names};
use super::records::{Layout, Records};
use super::thread_names::HeapLayout;
use crate::Memory;

/// Real tables have a third of a frame for each byte of entries. This bounds the time to check any other.
const MAX_FRAMES_PER_BYTE: usize = 8;

/// How many call sites decide where the code starts.
const PROBED_CALLS: usize = 128;

/// How far into its section the Java code may start, in pages. Linkers put it first.
const PROBED_PAGES: usize = 4096;

/// A Java method's name, as the image has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodName<'a> {
    /// With its package, as `Class.getName` spells it.
    pub class: &'a str,
    /// The method alone.
    pub method: &'a str,
}

/// A compiled method.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method<'a> {
    /// Its code, and the padding after it.
    pub code: Range<u64>,
    /// The bytes of its frame, the return address included.
    pub frame_size: u64,
    /// Whether its caller is C code.
    pub is_entered_from_c: bool,
    /// Before GraalVM 23.1, a method that makes no calls has no name.
    pub name: Option<MethodName<'a>>,
}

/// One of the methods that are active at a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceFrame<'a> {
    /// The method.
    pub name: MethodName<'a>,
    /// The line of the call.
    pub line: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Debug)]
struct MethodRow {
    start: u32,
    frame: FrameWord,
    id: Option<MethodId>,
}

#[derive(Clone, Copy, Debug)]
struct CallRow {
    returns_to: u32,
    record: u32,
}

/// What an image knows about its own code. Addresses are those of the memory that it was read from.
#[derive(Debug)]
pub struct Tables {
    code: Range<u64>,
    methods: Vec<MethodRow>,
    calls: Vec<CallRow>,
    records: Records,
    names: Names,
    pub(super) heap: HeapLayout,
}

impl Tables {
    /// Finds the tables in `heap`, for Java code that lies somewhere in `text`.
    ///
    /// Every entry and record is checked against the others, and one disagreement refuses them all.
    pub fn find(memory: &dyn Memory, text: Range<u64>, heap: Range<u64>) -> Result<Self, Error> {
        let mut error = Error::NoTables;
        let read = |holder| Self::read(&holder, &text).map_err(|part| error = Error::Mismatch(part)).ok();
        let tables = locate::search(memory, &heap, text.end.saturating_sub(text.start), read);
        tables.ok_or(error)
    }

    /// Fails with the part that does not fit.
    fn read(holder: &Holder, text: &Range<u64>) -> Result<Self, &'static str> {
        // The holder's references: the index, the entries, in the packed form their defaults, the collector's maps,
        // the records, constants, classes, names, and from GraalVM 24.1 signatures and the method table.
        let packed = holder.form == IndexForm::Packed;
        let array = |n: u64| holder.array(n + u64::from(packed));
        let bytes = |array: Option<u64>| holder.heap.elements(array?, 1);
        let entries = Entries {
            form: holder.form,
            index: bytes(holder.array(0)).ok_or("index items")?,
            stream: bytes(holder.array(1)).ok_or("entries")?,
            defaults: if packed { bytes(holder.array(2)).ok_or("entries")? } else { Vec::new() },
            code_size: holder.code_size,
        };
        let padded = [false, true].into_iter().find(|padded| entries.walk(*padded, |_, _| Some(())).is_some());
        let padded = padded.ok_or("entries")?;
        let names = array(5).zip(array(6)).and_then(|(classes, methods)| Names::read(&holder.heap, classes, methods));
        let names = names.ok_or("names")?;
        let signatures = array(7).and_then(|signatures| holder.heap.length(signatures));
        let rows = signatures.and_then(|count| Some(names.rows(&bytes(array(8))?, count as usize))).unwrap_or_default();
        let mut records = Records { bytes: bytes(array(3)).ok_or("frame records")?, layout: Layout::Row, rows };
        let indexed =
            [Layout::Row, Layout::WithIndexAndId, Layout::WithId, Layout::Bare].into_iter().find_map(|layout| {
                records.layout = layout;
                index(&entries, padded, &records, &names)
            });
        let (methods, calls) = indexed.ok_or("frame records")?;
        let start = code_start(holder, text, &calls).ok_or("call sites")?;
        let heap = HeapLayout::new(holder, names.string_fields, &entries.index).ok_or("index items")?;
        Ok(Self { code: start..start + u64::from(holder.code_size), methods, calls, records, names, heap })
    }

    /// Tables that were read from a process, in the addresses of its file.
    pub(super) fn without_bias(self, bias: u64) -> Self {
        Self { code: self.code.start - bias..self.code.end - bias, ..self }
    }

    /// Where the Java code is. C code that was linked into the image lies outside.
    pub fn code(&self) -> Range<u64> {
        self.code.clone()
    }

    /// Every compiled method, by rising address.
    pub fn methods(&self) -> impl ExactSizeIterator<Item = Method<'_>> {
        (0..self.methods.len()).map(|n| self.method(n))
    }

    /// The address that each call returns to, rising.
    pub fn return_addresses(&self) -> impl ExactSizeIterator<Item = u64> {
        self.calls.iter().map(|call| self.code.start + u64::from(call.returns_to))
    }

    /// The compiled method that holds `address`.
    pub fn method_at(&self, address: u64) -> Option<Method<'_>> {
        let offset = self.offset(address)?;
        Some(self.method(self.methods.partition_point(|method| method.start <= offset).checked_sub(1)?))
    }

    /// Whether a call that the tables list returns to exactly this address.
    pub fn is_return_address(&self, address: u64) -> bool {
        self.call(address).is_some()
    }

    /// The methods that are active at the call that returns to `address`, from the innermost inlined one to the
    /// compiled one. Empty if the tables do not say.
    pub fn frames_at(&self, address: u64) -> Vec<SourceFrame<'_>> {
        let mut frames = Vec::new();
        self.call(address).and_then(|call| {
            self.records.decode(call.record, |frame| {
                frames.push(SourceFrame { name: self.name(frame.method)?, line: frame.line });
                Some(())
            })
        });
        frames
    }

    fn call(&self, address: u64) -> Option<CallRow> {
        let found = self.calls.binary_search_by_key(&self.offset(address)?, |call| call.returns_to);
        Some(self.calls[found.ok()?])
    }

    fn offset(&self, address: u64) -> Option<u32> {
        self.code.contains(&address).then(|| (address - self.code.start) as u32)
    }

    fn method(&self, n: usize) -> Method<'_> {
        let row = self.methods[n];
        let start = |row: &MethodRow| self.code.start + u64::from(row.start);
        Method {
            code: start(&row)..self.methods.get(n + 1).map_or(self.code.end, start),
            frame_size: row.frame.size(),
            is_entered_from_c: row.frame.is_entered_from_c(),
            name: row.id.and_then(|id| self.name(id)),
        }
    }

    fn name(&self, id: MethodId) -> Option<MethodName<'_>> {
        self.names.get(id).map(|(class, method)| MethodName { class, method })
    }
}

/// Lists methods and calls, unless a record is malformed or two records of one method name different methods.
fn index(entries: &Entries, padded: bool, records: &Records, names: &Names) -> Option<(Vec<MethodRow>, Vec<CallRow>)> {
    let (mut methods, mut calls) = (Vec::<MethodRow>::new(), Vec::new());
    let mut frames_left = entries.stream.len() * MAX_FRAMES_PER_BYTE;
    entries.walk(padded, |offset, entry| {
        let record = match entry {
            Entry::Method(frame) => {
                methods.push(MethodRow { start: offset, frame, id: None });
                return Some(());
            }
            Entry::Call(record) => {
                calls.push(CallRow { returns_to: offset, record });
                record
            }
            Entry::Enclosing(record) => record,
        };
        let mut outermost = None;
        records.decode(record, |frame| {
            frames_left = frames_left.checked_sub(1)?;
            outermost = Some(frame.method);
            names.get(frame.method).map(drop)
        })?;
        let method = methods.last_mut()?;
        outermost.is_none_or(|id| *method.id.get_or_insert(id) == id).then_some(())
    })?;
    Some((methods, calls))
}

/// The address from which most return addresses follow a direct call.
///
/// The holder has it, unless the linker left that word to a relocation. Then it is one of the pages of `text`.
fn code_start(holder: &Holder, text: &Range<u64>, calls: &[CallRow]) -> Option<u64> {
    let memory = holder.heap.memory;
    let starts = text.start..=text.end.checked_sub(holder.code_size.into())?;
    let probes = calls.iter().step_by(calls.len() / PROBED_CALLS + 1);
    let fits = |start: &u64| {
        // x86-64's `call` is five bytes that start with 0xe8; AArch64's `bl` is four whose highest six bits are fixed.
        [(5, 0xff, 0xe8), (1, 0xfc, 0x94)].into_iter().any(|(back, mask, opcode)| {
            let byte = |call: &CallRow| memory.uint((start + u64::from(call.returns_to)).wrapping_sub(back), 1);
            let mut others = probes.clone().filter(|call| !byte(call).is_ok_and(|byte| byte & mask == opcode));
            others.nth(probes.len() / 3).is_none()
        })
    };
    let stored = memory.word(holder.code_slot).ok().filter(|start| starts.contains(start));
    let pages = (text.start.checked_next_multiple_of(4096)?..=*starts.end()).step_by(4096).take(PROBED_PAGES);
    stored.into_iter().chain(pages).find(fits).filter(|_| !calls.is_empty())
}
