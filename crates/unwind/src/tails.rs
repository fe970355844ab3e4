//! The outer frames that a thread's samples share, which are walked once in each batch.
//!
//! A walk that reaches the registers which an earlier one had, with the same bytes above them, must end as that did.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::StackCopy;
use crate::walk::Walk;

/// Stacks are compared this many bytes at a time.
const BLOCK: usize = 128;
/// A step from a frame of no size reads this far below the stack pointer.
const BELOW: u64 = 16;

/// A frame that is stopped at a call.
#[derive(Clone, Copy)]
struct Mark {
    /// Its pc, stack pointer and frame pointer.
    registers: (u64, u64, Option<u64>),
    /// In a [`Tail`] the number of frames from it on; before that, its position among the batch's frames.
    frames: usize,
}

/// The last walk of a thread that reached its root.
#[derive(Default)]
struct Tail {
    /// Outermost first.
    marks: Vec<Mark>,
    /// Where its frames end among the batch's.
    end: usize,
}

/// The tails of one batch.
#[derive(Default)]
pub(crate) struct Tails<'a> {
    /// With their copies, by the stack pointer of their root.
    known: BTreeMap<u64, (Tail, StackCopy<'a>)>,
    /// The copy of the present walk.
    stack: StackCopy<'a>,
    /// The part of its thread's tail that the present walk has not passed.
    ahead: Tail,
    /// The addresses, up to that tail's root, at which both copies are the same.
    same: Range<u64>,
    /// What the present walk has passed, innermost first.
    passed: Vec<Mark>,
}

impl<'a> Tails<'a> {
    /// Starts a walk of `stack`.
    pub fn begin(&mut self, stack: StackCopy<'a>) {
        self.stack = stack;
        self.passed.clear();
        let root = self.known.range(stack.base..=stack.end()).next().map(|(root, _)| *root);
        (self.ahead, self.same) = match root.and_then(|root| self.known.remove_entry(&root)) {
            Some((root, (tail, earlier))) => (tail, same_below(root, [stack, earlier])),
            None => Default::default(),
        };
    }

    /// Adds the rest of the walk's frames if they are known, and says whether they were.
    #[inline]
    pub fn complete(&mut self, walk: &mut Walk<'_>) -> bool {
        let Some(registers @ (_, sp, _)) = walk.registers.of_call().filter(|_| !walk.interrupted) else { return false };
        while self.ahead.marks.pop_if(|mark| mark.registers.1 < sp).is_some() {}
        match self.ahead.marks.last() {
            Some(mark) if mark.registers == registers && self.same.contains(&sp.wrapping_sub(BELOW)) => {
                walk.frames.extend_from_within(self.ahead.end - mark.frames..self.ahead.end);
                walk.registers.set_sp(self.same.end);
                true
            }
            _ => {
                self.passed.push(Mark { registers, frames: walk.frames.len() });
                false
            }
        }
    }

    /// Keeps the walk for the next one. It has reached its root by nothing but its copy and its registers.
    pub fn keep(&mut self, walk: &Walk<'_>, was_completed: bool) {
        let (mut marks, end, root) = (std::mem::take(&mut self.ahead.marks), walk.frames.len(), walk.registers.sp());
        if !was_completed {
            marks.clear();
        }
        marks.extend(self.passed.iter().rev().map(|mark| Mark { frames: end - mark.frames, ..*mark }));
        if (self.stack.base..=self.stack.end()).contains(&root) {
            self.known.insert(root, (Tail { marks, end }, self.stack));
        }
    }
}

/// The addresses just below `root`, which both copies reach, where they are the same.
fn same_below(root: u64, copies: [StackCopy<'_>; 2]) -> Range<u64> {
    let [one, other] = copies.map(|copy| copy.bytes[..(root - copy.base) as usize].rchunks_exact(BLOCK));
    root - (one.zip(other).take_while(|(one, other)| one == other).count() * BLOCK) as u64..root
}
