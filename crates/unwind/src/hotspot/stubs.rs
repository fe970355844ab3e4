//! Frames of code that the JVM generates for no one method: intrinsics, adapters and calls into the runtime.

use std::collections::BTreeMap;
use std::ops::Range;

use jlume_model::FrameKind;

use super::code_cache::{Blob, Kind};
use super::structs::c_string;
use super::{HotSpot, Stepped};
use crate::Memory;
use crate::arch::{Point, Registers, Verdict, explore};
use crate::native::{Space, follows_call};
use crate::walk::{End, Walk};

/// Unrolled hashes and ciphers run for thousands of instructions.
const SIMULATION_BUDGET: usize = 20_000;
const MOST_STUBS: usize = 4096;

/// The names of the routines that share a `StubRoutines` blob. Only a JVM that has its symbols gives them away.
pub(super) struct StubNames {
    /// The address of the head of the JVM's list.
    list: Option<u64>,
    /// The head when the list was last read.
    head: u64,
    /// By first address: the end and the name.
    known: BTreeMap<u64, (u64, String)>,
}

impl StubNames {
    pub const LIST_SYMBOL: &str = "_ZN12StubCodeDesc5_listE";

    pub fn new(list: Option<u64>) -> Self {
        Self { list, head: 0, known: BTreeMap::new() }
    }

    fn find(&mut self, pc: u64, memory: &dyn Memory, is_code: impl Fn(u64) -> bool) -> Option<&str> {
        let holds =
            |known: &BTreeMap<u64, (u64, String)>| known.range(..=pc).next_back().is_some_and(|(_, stub)| pc < stub.0);
        if !holds(&self.known) {
            self.read_new(memory, is_code);
        }
        self.known.range(..=pc).next_back().filter(|(_, stub)| pc < stub.0).map(|(_, stub)| stub.1.as_str())
    }

    /// The routines that lie in `addresses`, in order.
    pub fn within(
        &mut self,
        addresses: &Range<u64>,
        memory: &dyn Memory,
        is_code: impl Fn(u64) -> bool,
    ) -> impl Iterator<Item = (Range<u64>, &str)> {
        self.read_new(memory, is_code);
        self.known.range(addresses.clone()).map(|(&start, (end, name))| (start..*end, name.as_str()))
    }

    /// An entry is the next entry, a group, a name, in JDK 8 an index, and then the stub's first and last address.
    fn read_new(&mut self, memory: &dyn Memory, is_code: impl Fn(u64) -> bool) -> Option<()> {
        let head = memory.word(self.list?).ok()?;
        let (mut entry, seen) = (head, std::mem::replace(&mut self.head, head));
        for _ in 0..MOST_STUBS {
            if entry == seen || entry == 0 {
                break;
            }
            let bytes = memory.bytes(entry, 48).ok()?;
            let words: Vec<u64> = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
            if let Some(range) = words[3..].windows(2).find(|range| is_code(range[0]) && is_code(range[1])) {
                self.known.insert(range[0], (range[1], c_string(memory, words[2]).ok()?));
            }
            entry = words[0];
        }
        Some(())
    }
}

impl HotSpot {
    pub(super) fn step_stub(&mut self, blob: &Blob, walk: &mut Walk<'_>, space: &Space) -> Result<(), End> {
        let pc = walk.registers.pc();
        // Nothing calls the barrier through which a virtual thread gets its next frames back from the heap.
        if matches!(blob.kind, Kind::Continuation) && !walk.interrupted && !follows_call(pc, walk.target) {
            return Err(End::HeapFrames);
        }
        let name = match blob.kind {
            Kind::Dispatch if &*blob.name == "vtable chunks" => Some("vtable or itable stub"),
            Kind::Stub | Kind::Continuation => {
                self.stub_names.find(pc, walk.target, |address| self.code.contains(address))
            }
            _ => None,
        };
        let name = name.unwrap_or(&blob.name);
        walk.push_named(name, FrameKind::Stub);
        let dispatches_exception = name.contains("exception") || name.contains("Exception");
        let caller = self.caller_of_stub(blob, dispatches_exception, walk, space);
        let caller = match (&blob.kind, caller) {
            (Kind::Deoptimisation, Ok(caller)) if self.is_interpreted(caller.pc(), walk.target) => {
                self.pass_unfilled(caller, walk)?
            }
            (Kind::Deoptimisation, Err(End::BetweenFrames)) => return Err(End::Deoptimising),
            (Kind::Continuation, Err(End::BetweenFrames)) => return Err(End::HeapFrames),
            (_, caller) => caller?,
        };
        walk.return_to(caller)?;
        // The handler of a poll goes back to just after it, where there is no record.
        walk.interrupted = matches!(blob.kind, Kind::Safepoint) && !self.is_java_return(caller.pc(), walk.target);
        Ok(())
    }

    fn caller_of_stub(
        &mut self,
        blob: &Blob,
        dispatches_exception: bool,
        walk: &Walk<'_>,
        space: &Space,
    ) -> Result<Registers, End> {
        let target = walk.target;
        let is_caller = |jvm: &mut Self, caller: &Registers| match blob.kind {
            Kind::Safepoint => jvm.is_compiled(caller.pc(), target) || jvm.is_java_return(caller.pc(), target),
            _ if jvm.contains(caller.pc()) => {
                jvm.is_java_return(caller.pc(), target) || follows_call(caller.pc(), target)
            }
            Kind::Stub => space.is_return_address(caller.pc(), target),
            _ => false,
        };
        let by_size = (blob.frame_size > 0).then(|| walk.caller_at(walk.registers.sp().wrapping_add(blob.frame_size)));
        let certain = match blob.kind {
            Kind::Dispatch => Some(walk.caller_of_frameless()),
            _ => by_size.filter(|_| !walk.interrupted),
        };
        if let Some(caller) = certain.transpose()?.filter(|caller| is_caller(self, caller)) {
            return Ok(caller);
        }
        let mut has_run_out = false;
        let simulated = explore(blob.code(target), walk.machine(), SIMULATION_BUDGET, |machine, point| {
            has_run_out |= machine.has_run_out;
            let caller = match point {
                Point::Call(_) => return Verdict::GoOn,
                Point::Return(pc) => pc.map(|pc| machine.registers_at(pc)),
                Point::Jump(Some(pc)) if self.is_java_return(pc, target) => Some(machine.registers_at(pc)),
                // An adapter that enters the interpreter has made room for arguments below its compiled caller.
                Point::Jump(pc)
                    if matches!(blob.kind, Kind::Adapter) && pc.is_none_or(|pc| self.is_interpreted(pc, target)) =>
                {
                    machine.caller().map(|mut caller| {
                        if self.is_compiled(caller.pc(), target) {
                            caller.set_sp(caller.get(self.conventions.sender_sp).unwrap_or_default());
                        }
                        caller
                    })
                }
                // Exception dispatch pops the return address, and jumps to a handler in that caller instead.
                Point::Jump(None) if dispatches_exception => {
                    let thrown_at = [machine.last_popped, machine.registers.get(self.conventions.exception_pc)];
                    thrown_at
                        .into_iter()
                        .flatten()
                        .find(|&pc| self.is_java_return(pc, target))
                        .map(|pc| machine.registers_at(pc))
                }
                Point::Jump(_) => machine.caller(),
            };
            caller.filter(|caller| is_caller(self, caller)).into()
        });
        if let Some(caller) = simulated {
            return Ok(caller);
        }
        let frameless = walk.interrupted.then(|| walk.caller_of_frameless());
        let mut guesses = by_size.into_iter().chain(frameless).flatten();
        let by_pointer = walk.caller_by_frame_pointer().ok().filter(|_| !walk.interrupted);
        let caller =
            guesses.find(|caller| is_caller(self, caller)).or(by_pointer.filter(|caller| is_caller(self, caller)));
        caller.ok_or(if has_run_out { End::CopyExhausted } else { End::BetweenFrames })
    }

    fn is_interpreted(&mut self, address: u64, memory: &dyn Memory) -> bool {
        self.code.blob(address, memory).is_some_and(|blob| matches!(blob.kind, Kind::Interpreter))
    }

    fn is_compiled(&mut self, address: u64, memory: &dyn Memory) -> bool {
        self.code.blob(address, memory).is_some_and(|blob| matches!(blob.kind, Kind::Method(_)))
    }

    /// Steps out of the stub through which native code calls Java.
    pub(super) fn step_entry(&mut self, walk: &mut Walk<'_>) -> Result<Stepped, End> {
        let fp = walk.registers.fp().ok_or(End::BadFrame)?;
        let wrapper = walk.word(fp.wrapping_add_signed(self.conventions.call_wrapper_slot * 8))?;
        if wrapper <= fp {
            return Err(End::BadFrame);
        }
        let anchor = self
            .anchor
            .registers(|offset| walk.word(wrapper.wrapping_add(self.entry.anchor + offset)), |at| walk.word(at))?;
        if anchor.is_some_and(|anchor| anchor.sp() <= wrapper) {
            return Err(End::BadFrame);
        }
        walk.return_to(walk.caller_by_frame_pointer()?)?;
        Ok(Stepped::OutOfJava(anchor))
    }
}
