//! Frames of the bytecode interpreter.

use std::ops::Range;

use jlume_model::FrameKind;

use super::structs::{Field, Structs, c_string};
use super::{Error, HotSpot};
use crate::Memory;
use crate::arch::{Machine, Point, Registers, Verdict, explore};
use crate::hotspot::code_cache::{Blob, LARGEST_BLOB};
use crate::native::Space;
use crate::walk::{End, Walk};

/// Enough instructions to get through a method's entry, which is the longest stretch without a frame.
const SIMULATION_BUDGET: usize = 400;

pub(super) struct Interpreter {
    queue: Field,
    buffer: Field,
    used: Field,
    codelet_size: Field,
    description: Field,
    pub sender_sp_slot: i64,
    /// The codelets that calls return to; read once the interpreter has run.
    return_entries: Option<Vec<(Range<u64>, Resumption)>>,
}

/// After what an interpreted frame goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Resumption {
    Call,
    Deoptimisation,
}

impl Interpreter {
    pub fn new(structs: &Structs) -> Result<Self, Error> {
        Ok(Self {
            queue: structs.field(&["AbstractInterpreter::_code"])?,
            buffer: structs.field(&["StubQueue::_stub_buffer"])?,
            used: structs.field(&["StubQueue::_queue_end"])?,
            codelet_size: structs.field(&["InterpreterCodelet::_size"])?,
            description: structs.field(&["InterpreterCodelet::_description"])?,
            sender_sp_slot: structs.constant(&["frame::interpreter_frame_sender_sp_offset"]).unwrap_or(-1),
            return_entries: None,
        })
    }

    /// Whether a Java method that the interpreter has called returns to `address`.
    pub fn is_return_entry(&mut self, address: u64, memory: &dyn Memory) -> bool {
        self.resumption(address, memory).is_some()
    }

    fn resumption(&mut self, address: u64, memory: &dyn Memory) -> Option<Resumption> {
        if self.return_entries.is_none() {
            self.return_entries = self.read_return_entries(memory);
        }
        self.return_entries.iter().flatten().find(|(codelet, _)| codelet.contains(&address)).map(|entry| entry.1)
    }

    fn read_return_entries(&self, memory: &dyn Memory) -> Option<Vec<(Range<u64>, Resumption)>> {
        let queue = self.queue.read(memory, 0).ok()?;
        let mut codelet = self.buffer.read(memory, queue).ok()?;
        let end = codelet.checked_add(self.used.read(memory, queue).ok()?.min(LARGEST_BLOB))?;
        let mut entries = Vec::new();
        while codelet < end {
            let next = codelet.checked_add(self.codelet_size.read(memory, codelet).ok().filter(|&size| size >= 16)?)?;
            let description = c_string(memory, self.description.read(memory, codelet).ok()?).unwrap_or_default();
            if description.ends_with("return entry points") {
                entries.push((codelet..next, Resumption::Call));
            } else if description == "deoptimization entry points" {
                entries.push((codelet..next, Resumption::Deoptimisation));
            }
            codelet = next;
        }
        Some(entries)
    }
}

/// Where interrupted interpreter code stands.
enum Stage<'a> {
    /// Its frame is whole, or will be in this state.
    InFrame(Machine<'a>),
    /// It has left its frame, or never makes one.
    Returning(Registers),
}

impl HotSpot {
    pub(super) fn step_interpreted(&mut self, blob: &Blob, walk: &mut Walk<'_>, space: &Space) -> Result<(), End> {
        let stage = if walk.interrupted { self.stage(blob, walk, space) } else { None };
        let machine = match stage {
            Some(Stage::Returning(caller)) => return walk.return_to(caller),
            Some(Stage::InFrame(machine)) => machine,
            None => walk.machine(),
        };
        let fp = machine.registers.fp().ok_or(End::BadFrame)?;
        let slot = |words: i64| {
            let address = fp.wrapping_add_signed(words * 8);
            machine.load(address).ok_or_else(|| walk.missing(address))
        };
        let (saved_pointer, method) =
            (slot(self.conventions.bytecode_pointer_slot), slot(self.conventions.method_slot)?);
        let caller = slot(1)
            .map(|signed| walk.arch.unsigned(signed, walk.stack.base))
            .and_then(|pc| Ok(Registers::new(pc, slot(self.interpreter.sender_sp_slot)?, slot(0).ok())));
        let method = self.methods.get(method, walk.target, walk.symbols).ok_or(End::BadFrame)?;
        // The slot is only written before calls.
        let live_pointer = walk.registers.get(self.conventions.bytecode_pointer).filter(|_| walk.interrupted);
        let pointer = live_pointer.into_iter().chain(saved_pointer).find(|pointer| method.code.contains(pointer));
        let index = pointer.map(|pointer| pointer - method.code.start);
        walk.frames.push(method.frame(index, FrameKind::Interpreted, walk.symbols));
        walk.return_to(caller?)
    }

    /// Passes the frames that replace a compiled one. They are linked first and filled in later, outermost first, and
    /// until then hold whatever was on the stack. One that is filled in and has a callee returns as after any call.
    pub(super) fn pass_unfilled(&mut self, mut frame: Registers, walk: &mut Walk<'_>) -> Result<Registers, End> {
        walk.push_named("[deoptimising]", FrameKind::Marker);
        while self.interpreter.resumption(frame.pc(), walk.target) == Some(Resumption::Deoptimisation) {
            let fp = frame.fp().filter(|&fp| fp >= frame.sp()).ok_or(End::Deoptimising)?;
            frame = walk.caller_at(fp.wrapping_add(16))?;
            let sp = walk.word(fp.wrapping_add_signed(self.interpreter.sender_sp_slot * 8))?;
            frame.set_sp(Some(sp).filter(|&sp| sp > fp).ok_or(End::Deoptimising)?);
        }
        Some(frame).filter(|frame| self.is_java_return(frame.pc(), walk.target)).ok_or(End::Deoptimising)
    }

    /// Runs ahead to the next call or dispatch. Entry code builds its frame on the way, and exit code that has
    /// already left its frame arrives at a return address without leaving another.
    fn stage<'a>(&mut self, blob: &Blob, walk: &Walk<'a>, space: &Space) -> Option<Stage<'a>> {
        let start = walk.machine();
        // Leaving takes two instructions on some processors, and the first gives up all but the top of the frame.
        let has_frame = walk.registers.fp() != Some(walk.registers.sp());
        explore(blob.code(walk.target), start.clone(), SIMULATION_BUDGET, |machine, point| match point {
            _ if machine.has_left_frame && has_frame => Verdict::Found(Stage::InFrame(start.clone())),
            Point::Return(Some(pc)) | Point::Jump(Some(pc)) if self.is_java_return(pc, walk.target) => {
                Verdict::Found(Stage::Returning(machine.registers_at(pc)))
            }
            // The way to a stub that throws StackOverflowError, which few calls take.
            Point::Jump(Some(pc)) if !blob.instructions.contains(&pc) && (self.contains(pc) || space.contains(pc)) => {
                Verdict::GoOn
            }
            _ => Verdict::Found(Stage::InFrame(machine.clone())),
        })
    }
}
