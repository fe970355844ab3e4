//! Frames of compiled methods.

use super::HotSpot;
use super::code_cache::Blob;
use super::nmethod::{Frames, Nmethod};
use crate::arch::{Point, Registers, Verdict, explore};
use crate::walk::{End, Walk};

/// Enough instructions to reach a call or a return from nearly anywhere.
const SIMULATION_BUDGET: usize = 600;
/// The cache of interrupted instructions is emptied at this size.
const MOST_LEAVES: usize = 100_000;

/// What is known of an instruction in a compiled method that was interrupted with its frame whole.
pub(super) struct Leaf {
    /// Keeps the blob's allocation, so that its address names this very blob.
    blob: std::rc::Weak<Blob>,
    frames: Frames,
}

impl HotSpot {
    pub(super) fn step_compiled(
        &mut self,
        blob: &std::rc::Rc<Blob>,
        nmethod: &Nmethod,
        walk: &mut Walk<'_>,
    ) -> Result<(), End> {
        let (mut pc, sp) = (walk.registers.pc(), walk.registers.sp());
        let top = sp.wrapping_add(blob.frame_size);
        if !walk.interrupted {
            if nmethod.deopt_handlers.contains(&pc) {
                pc = walk.word(sp.wrapping_add(nmethod.original_pc))?;
                walk.registers.set_pc(pc);
            }
            if let Some(record) = nmethod.record_at(pc.wrapping_sub(blob.instructions.start) as u32) {
                let frames = nmethod.frames(record.scope, &mut self.methods, walk).ok_or(End::CodeReplaced)?;
                walk.frames.extend_from_slice(&frames);
                // A call out of a barrier may have a record too, and has moved the stack pointer.
                let caller = walk.caller_at(top)?;
                if self.contains(caller.pc()) && !nmethod.is_detailed || self.is_java_return(caller.pc(), walk.target) {
                    return walk.return_to(caller);
                }
                return walk.return_to(self.caller_of_compiled(blob, nmethod, walk)?);
            }
            // Calls that cannot reach a safepoint have no record, and neither has any call of a native wrapper.
            let follows_call = || {
                let code = blob.code(walk.target);
                let before = code.bytes.get(..pc.wrapping_sub(code.base) as usize).and_then(<[u8]>::last_chunk);
                before.is_some_and(|before| walk.arch.ends_in_call(before))
            };
            if !nmethod.records.is_empty() && !follows_call() {
                return Err(End::CodeReplaced);
            }
        }
        if let Some(leaf) = self.leaves.get(&pc).filter(|leaf| std::ptr::eq(leaf.blob.as_ptr(), &**blob)) {
            walk.frames.extend_from_slice(&leaf.frames);
            return walk.return_to(walk.caller_at(top)?);
        }
        // A trampoline runs after its call has pushed a return address into the same method.
        if pc >= nmethod.stubs
            && let Ok(caller) = walk.caller_of_frameless()
            && (blob.instructions.start..nmethod.stubs).contains(&caller.pc())
        {
            return walk.return_to(caller);
        }
        let frames = self.interrupted_frames(blob, nmethod, pc, walk).ok_or(End::CodeReplaced)?;
        walk.frames.extend_from_slice(&frames);
        let caller = self.caller_of_compiled(blob, nmethod, walk)?;
        if caller.sp() == top && blob.frame_size > 8 && (nmethod.frame_complete..nmethod.stubs).contains(&pc) {
            if self.leaves.len() >= crate::cache_limit(MOST_LEAVES, self.is_frugal) {
                self.leaves.clear();
            }
            self.leaves.insert(pc, Leaf { blob: std::rc::Rc::downgrade(blob), frames });
        }
        walk.return_to(caller)
    }

    /// The caller of a method that is anywhere: in its prologue, its epilogue, or code that has moved the stack pointer.
    fn caller_of_compiled(&mut self, blob: &Blob, nmethod: &Nmethod, walk: &Walk<'_>) -> Result<Registers, End> {
        let mut is_caller = |caller: &Registers| self.is_java_return(caller.pc(), walk.target);
        // The entry may have been overwritten with a jump, and method handle intrinsics have no frame at all.
        if walk.registers.pc() <= nmethod.verified_entry || blob.frame_size == 0 {
            let caller = walk.caller_of_frameless()?;
            return Some(caller).filter(is_caller).ok_or(End::BetweenFrames);
        }
        let simulated = explore(blob.code(walk.target), walk.machine(), SIMULATION_BUDGET, |machine, point| {
            let caller = match point {
                Point::Return(pc) => pc.map(|pc| machine.registers_at(pc)),
                Point::Jump(Some(_)) => machine.caller(),
                Point::Call(next) if nmethod.record_at(next.wrapping_sub(blob.instructions.start) as u32).is_some() => {
                    machine.caller_at(machine.registers.sp().wrapping_add(blob.frame_size))
                }
                Point::Call(_) | Point::Jump(None) => return Verdict::GoOn,
            };
            caller.filter(&mut is_caller).into()
        });
        let by_size = walk.caller_at(walk.registers.sp().wrapping_add(blob.frame_size));
        // Only native wrappers keep a frame pointer.
        let by_pointer = walk.caller_by_frame_pointer().ok().filter(|_| nmethod.records.is_empty());
        let caller = simulated.or_else(|| by_size.into_iter().chain(by_pointer).find(is_caller));
        caller.ok_or(by_size.err().unwrap_or(End::BetweenFrames))
    }
}
