//! Virtual threads: which one a carrier runs, and the frames that it has left in the heap.
//!
//! A virtual thread that resumes gets only its innermost frames back. The others stay in a chain of `StackChunk`
//! objects, and the outermost frame on the stack returns to a barrier that fetches more.

use jlume_model::FrameKind;

use super::activity::{Identity, Rest};
use super::code_cache::{Blob, Kind};
use super::nmethod::Nmethod;
use super::structs::{Field, Structs};
use super::{HotSpot, JavaThread, Object};
use crate::arch::Registers;
use crate::walk::{End, Walk};
use crate::{Memory, StackCopy};

/// The method whose frame begins with a `ContinuationEntry`, and so joins a virtual thread to its carrier.
pub const ENTER_CONTINUATION: &str = "jdk.internal.vm.Continuation.enterSpecial";
/// While this runs, frames may be both on the stack and in the heap.
const LEAVE_CONTINUATION: &str = "jdk.internal.vm.Continuation.doYield";

/// A virtual thread's own continuation, as opposed to the field of that name that every thread has.
pub(super) const CONTINUATION: &str = "this.cont";

const MOST_CHUNKS: usize = 4096;
const MOST_HEAP_BYTES: u64 = 64 << 20;
/// How far above the barrier the entry can be: past a method's 255 words of arguments.
const MOST_BYTES_TO_ENTRY: u64 = 8 * 264;
/// The sizes that a `ContinuationEntry` may have, which the JVM's tables leave out; the usual one first.
const ENTRY_SIZES: [u64; 3] = [56, 64, 48];
/// A chunk's frames are walked as if they were at this address.
const CHUNK_BASE: u64 = 1 << 12;

/// The frames in one `StackChunk`, from the two words that link to the innermost.
#[derive(Clone, Debug)]
pub(super) struct Chunk {
    bytes: Vec<u8>,
    /// The offset at which the frames end. The outermost one's arguments follow.
    end: u64,
}

pub(super) struct ContinuationLayout {
    mounted: Field,
    instance_size: Field,
    collected_heap: Field,
    collections: Field,
    is_collecting: Field,
}

impl ContinuationLayout {
    /// The layout, if this JVM has virtual threads.
    pub fn new(structs: &Structs) -> Option<Self> {
        Some(Self {
            mounted: structs.find(&["JavaThread::_vthread"])?,
            instance_size: structs.find(&["Klass::_layout_helper"])?,
            collected_heap: structs.find(&["Universe::_collectedHeap"])?,
            collections: structs.find(&["CollectedHeap::_total_collections"])?,
            is_collecting: structs.find(&["CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active"])?,
        })
    }
}

pub(super) fn is_virtual(thread: &Object) -> bool {
    thread.class.name == "java/lang/VirtualThread"
}

impl HotSpot {
    /// The virtual thread that is mounted on `carrier`.
    pub fn mounted(&mut self, carrier: JavaThread, memory: &dyn Memory) -> Option<Object> {
        let handle = self.continuations.as_ref()?.mounted.read(memory, carrier.0).ok()?;
        self.heap.root(handle, memory).filter(is_virtual)
    }

    /// The virtual thread of the continuation that a walk has found, if no collection has moved that since.
    pub fn virtual_thread_of(&mut self, continuation: u64, memory: &dyn Memory) -> Option<Identity> {
        let object = self.heap.object(continuation, memory)?;
        let task = self.heap.reference(&object, "target", memory)?;
        // The task is an anonymous class or a lambda, which has captured its thread.
        let thread = ["val$vthread", "arg$1"].iter().find_map(|field| self.heap.reference(&task, field, memory))?;
        let is_its_own =
            is_virtual(&thread) && self.heap.reference(&thread, CONTINUATION, memory)?.address == continuation;
        self.identity(&thread, memory).filter(|_| is_its_own)
    }

    /// How many collections have begun, in a JVM that has virtual threads and is not in a pause.
    pub fn collections(&self, memory: &dyn Memory) -> Option<u64> {
        let layout = self.continuations.as_ref()?;
        let heap = layout.collected_heap.read(memory, 0).ok()?;
        let count = layout.collections.read(memory, heap).ok()?;
        (layout.is_collecting.read(memory, heap).ok()? == 0).then_some(count)
    }

    /// Copies the frames that a virtual thread has in the heap.
    pub(super) fn chunks(&mut self, thread: &Object, memory: &dyn Memory) -> Option<Vec<Chunk>> {
        let continuation = self.heap.reference(thread, CONTINUATION, memory)?;
        let tail = self.heap.reference(&continuation, "tail", memory);
        let first = tail.as_ref().map(|tail| tail.address);
        let (mut next, mut chunks, mut room) = (tail, Vec::new(), MOST_HEAP_BYTES);
        for _ in 0..MOST_CHUNKS {
            let Some(chunk) = next else {
                let is_unmoved = self.heap.reference(&continuation, "tail", memory).map(|tail| tail.address) == first;
                return is_unmoved.then_some(chunks);
            };
            let words = |field| self.heap.primitive(&chunk, field, 4, memory);
            let (size, sp) = (words("size")?, words("sp")?);
            let bottom = words("bottom").or_else(|| size.checked_sub(words("argsize")?))?;
            if sp < bottom {
                let header = self.continuations.as_ref()?.instance_size.read(memory, chunk.class.address).ok()? & !7;
                let start = sp.checked_sub(2)?;
                let len = size.checked_sub(start)? * 8;
                room = room.checked_sub(len)?;
                let bytes = memory.bytes(chunk.address.wrapping_add(header + start * 8), len as usize).ok()?;
                chunks.push(Chunk { bytes, end: (bottom - start) * 8 });
            }
            next = self.heap.reference(&chunk, "parent", memory);
        }
        None
    }

    /// Notes the continuation if the frame that was at `sp` has entered one.
    pub(super) fn note_continuation(&mut self, sp: u64, walk: &mut Walk<'_>) {
        if walk.frames.last().is_some_and(|frame| walk.symbols.name(*frame) == ENTER_CONTINUATION) {
            self.find_entry(sp, walk);
        }
    }

    /// Notes the continuation of the entry at or above `sp`, and returns the caller of the frame that it is in.
    ///
    /// A virtual thread's entry begins with no parent, its continuation, a chunk, and a flag of one.
    fn find_entry(&mut self, sp: u64, walk: &mut Walk<'_>) -> Option<Registers> {
        (sp..sp.checked_add(MOST_BYTES_TO_ENTRY)?).step_by(8).find_map(|entry| {
            let word = |index: u64| walk.stack.word(entry.wrapping_add(index * 8));
            let continuation = word(1).filter(|&at| at != 0 && word(0) == Some(0))?;
            word(3).filter(|&flags| flags as u32 == 1)?;
            let mut callers = ENTRY_SIZES.iter().filter_map(|size| walk.caller_at(entry.wrapping_add(size + 16)).ok());
            let caller = callers.find(|caller| self.is_java_return(caller.pc(), walk.target))?;
            walk.found.continuation = Some(continuation);
            Some(caller)
        })
    }

    /// Goes on from the barrier: through the frames in the heap, to those of the carrier.
    pub(crate) fn cross_heap_frames<'a>(&mut self, walk: &mut Walk<'a>, rest: Option<&'a Rest>) -> Result<(), End> {
        let carrier = self.find_entry(walk.registers.sp(), walk).ok_or(End::HeapFrames)?;
        let is_changing = |frame: &_| {
            walk.symbols.name(*frame) == LEAVE_CONTINUATION || walk.symbols.name(*frame).starts_with("Cont thaw")
        };
        let is_steady = !walk.interrupted && !walk.frames.iter().any(is_changing);
        let chunks = rest.and_then(|rest| rest.chunks.as_ref()).filter(|chunks| is_steady && !chunks.is_empty());
        let (stack, frames) = (walk.stack, walk.frames.len());
        if chunks.ok_or(End::HeapFrames)?.iter().try_for_each(|chunk| self.walk_chunk(chunk, walk)).is_none() {
            walk.frames.truncate(frames);
            return Err(End::HeapFrames);
        }
        walk.push_named(ENTER_CONTINUATION, FrameKind::NativeMethod);
        (walk.stack, walk.registers) = (stack, carrier);
        Ok(())
    }

    /// Walks a virtual thread that has all its frames in the heap.
    pub(crate) fn walk_unmounted<'a>(&mut self, walk: &mut Walk<'a>, rest: &'a Rest) -> End {
        let walked = rest.chunks.iter().flatten().try_for_each(|chunk| self.walk_chunk(chunk, walk));
        walked.map_or(End::BadFrame, |()| End::Root)
    }

    /// In a chunk, an interpreted frame's pointers into the stack are counted in words from where they are based.
    fn walk_chunk<'a>(&mut self, chunk: &'a Chunk, walk: &mut Walk<'a>) -> Option<()> {
        walk.stack = StackCopy { base: CHUNK_BASE, bytes: &chunk.bytes };
        let (stack, end) = (walk.stack, CHUNK_BASE + chunk.end);
        let relative = |base: u64, slot: i64| {
            Some(base.wrapping_add(stack.word(base.wrapping_add_signed(slot * 8))?.wrapping_mul(8)))
        };
        // The callee's two linking words are at `link`; a compiled frame may begin above the arguments that follow.
        let (mut link, mut sp) = (CHUNK_BASE, CHUNK_BASE + 16);
        while link + 32 < end {
            let (pc, saved_fp) = (stack.word(link + 8)?, stack.word(link));
            let blob = self.code.blob(pc, walk.target)?;
            let next = if matches!(blob.kind, Kind::Interpreter) {
                let fp = relative(link, 0)?;
                walk.registers = Registers::new(pc, link + 16, Some(fp));
                let is_last = relative(fp, self.conventions.bytecode_pointer_slot + 1)?.saturating_add(8) >= end;
                sp = relative(fp, self.interpreter.sender_sp_slot)?;
                if is_last { end } else { fp }
            } else {
                walk.registers = Registers::new(pc, sp, saved_fp);
                sp = sp.checked_add(blob.frame_size)?;
                sp.checked_sub(16)?
            };
            self.push_frames_at_call(&blob, walk)?;
            link = Some(next).filter(|&next| link < next && next <= end)?;
        }
        Some(())
    }

    /// Adds the Java frames of a frame that is stopped at a call, without looking for its caller.
    fn push_frames_at_call(&mut self, blob: &Blob, walk: &mut Walk<'_>) -> Option<()> {
        self.note_monitors(blob, walk);
        match &blob.kind {
            Kind::Interpreter => {
                let slot = |words: i64| walk.stack.word(walk.registers.fp()?.wrapping_add_signed(words * 8));
                let pointer = slot(self.conventions.bytecode_pointer_slot)?;
                let method = self.methods.get(slot(self.conventions.method_slot)?, walk.target, walk.symbols)?;
                let index = method.code.contains(&pointer).then(|| pointer - method.code.start);
                walk.frames.push(method.frame(index, FrameKind::Interpreted, walk.symbols));
            }
            Kind::Method(nmethod) => {
                let scope = scope_at_call(blob, nmethod, walk).or(nmethod.records.is_empty().then_some(0))?;
                let frames = nmethod.frames(scope, &mut self.methods, walk)?;
                walk.frames.extend_from_slice(&frames);
            }
            _ => {}
        }
        Some(())
    }
}

/// The scope of a compiled frame that is stopped at a call or a safepoint.
pub(super) fn scope_at_call(blob: &Blob, nmethod: &Nmethod, walk: &Walk<'_>) -> Option<u32> {
    let mut pc = walk.registers.pc();
    if nmethod.deopt_handlers.contains(&pc) {
        pc = walk.stack.word(walk.registers.sp().wrapping_add(nmethod.original_pc))?;
    }
    nmethod.record_at(pc.wrapping_sub(blob.instructions.start) as u32).map(|record| record.scope)
}
