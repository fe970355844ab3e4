//! Copies of the stacks of threads that do not move: those that sleep, and those whose Java frames stand still while
//! they run other code. Nothing stops the thread, so each copy is checked afterwards.

use std::time::Duration;

use jlume_linux::thread::{Cause, Sleep};
use jlume_linux::{Process, host};
use jlume_model::{FrameId, FrameKind, Symbols};
use jlume_unwind::hotspot::{Activity, HotSpot, JavaThread, ReadAhead, Rest};
use jlume_unwind::{End, Found, Memory, Registers, Snapshot, StackCopy};

use crate::tracked::Tracked;

/// No thread's stack is copied beyond this.
const MOST_BYTES: u64 = 64 << 20;
/// Where only the walk can tell how far a stack goes, this much is copied first.
const FIRST_BYTES: usize = 16 << 10;
const GROWTH: usize = 16;
/// How long after its first sighting a thread may still belong to a JVM whose tables are not filled.
const STARTING_TIME: Duration = Duration::from_secs(1);

/// The stack of a thread at one moment.
pub(crate) struct Still {
    pub tid: u32,
    /// What it was asleep in, if it was.
    pub cause: Option<Cause>,
    /// What it was doing, if it is a HotSpot thread.
    pub activity: Option<Activity>,
    pub rest: Rest,
    pub registers: Registers,
    /// See [`Snapshot::interrupted`].
    pub interrupted: bool,
    /// From the stack pointer up.
    pub bytes: Vec<u8>,
}

/// The frames of a [`Still`].
pub(crate) struct Walked {
    /// Innermost first.
    pub frames: Vec<FrameId>,
    pub end: End,
    pub found: Found,
}

impl Walked {
    fn has_unknown_code(&self, symbols: &Symbols) -> bool {
        self.frames.first().is_none_or(|top| symbols[*top].kind == FrameKind::Marker)
            || self.frames.iter().any(|frame| symbols[*frame].kind == FrameKind::Unknown)
    }

    /// Whether a later copy may be whole although the thread sleeps on, which [`Tracked::walk_stills`] cannot wait for.
    /// A JVM's first threads may go to sleep for good before its tables are filled.
    pub fn may_mend(&self, first_seen: Duration) -> bool {
        self.end == End::BadFrame && host::monotonic() < first_seen + STARTING_TIME
    }

    /// The frames as a stack has them: outermost first, under the marker of an incomplete one.
    pub fn outermost_first(&self, symbols: &mut Symbols) -> impl Iterator<Item = FrameId> + use<'_> {
        let marker = self.end.reason().map(|reason| symbols.incomplete(reason));
        marker.into_iter().chain(self.frames.iter().rev().copied())
    }
}

impl Still {
    /// A thread that a sampler has caught at an arbitrary instruction.
    pub fn interrupted(tid: u32, registers: Registers, stack: &[u8]) -> Self {
        Self {
            tid,
            cause: None,
            activity: None,
            rest: Rest::default(),
            registers,
            interrupted: true,
            bytes: stack.to_vec(),
        }
    }

    fn snapshot(&self) -> Snapshot<'_> {
        let stack = StackCopy { base: self.registers.sp(), bytes: &self.bytes };
        Snapshot { registers: self.registers, interrupted: self.interrupted, stack, rest: Some(&self.rest) }
    }
}

/// Reads more of a Java thread while it is known not to move.
pub(crate) trait Meanwhile<T>: FnOnce(&mut HotSpot, &Activity, &dyn Memory) -> Option<T> {}
impl<T, F: FnOnce(&mut HotSpot, &Activity, &dyn Memory) -> Option<T>> Meanwhile<T> for F {}

impl Tracked {
    /// A thread that is asleep or stopped, with its native frames; `None` if it is not, or moves.
    pub fn copy_sleeping<T>(
        &mut self,
        tid: u32,
        java: Option<JavaThread>,
        meanwhile: impl Meanwhile<T>,
    ) -> Option<(Still, Option<T>)> {
        let (target, process) = (&self.target, self.target.process()?);
        let probe = process.sleep_probe(tid).ok()?;
        let sleep @ Sleep { cause, sp, pc } = probe.read().ok()?.filter(|sleep| sleep.sp != 0)?;
        let jvm = java.and_then(|_| self.unwinder.hotspot(target).ok().flatten());
        let activity = java.zip(jvm.as_deref()).and_then(|(java, jvm)| jvm.activity(java, target));
        let bytes = match activity.as_ref().filter(|activity| activity.stack.contains(&sp)) {
            Some(activity) => copy(process, sp, activity.stack.end)?,
            None => copy_available(process, sp, FIRST_BYTES)?,
        };
        let (mut rest, mut more) = (Rest::default(), None);
        if let Some((jvm, activity)) = jvm.zip(activity.as_ref()) {
            (rest, more) = (jvm.rest(activity, target), meanwhile(jvm, activity, &ReadAhead::new(target)));
            jvm.activity(activity.thread, target).filter(|again| again == activity)?;
        }
        probe.read().ok()?.filter(|again| *again == sleep)?;
        // After a system call the pc is past an instruction, as it is after a call.
        let (registers, interrupted) = (Registers::new(pc, sp, None), cause == Cause::Trap);
        Some((Still { tid, cause: Some(cause), activity, rest, registers, interrupted, bytes }, more))
    }

    /// The Java frames of a thread that may be running, as long as it is outside Java code; `None` if it is not, or
    /// goes back.
    pub fn copy_from_anchor<T>(
        &mut self,
        tid: u32,
        java: JavaThread,
        meanwhile: impl Meanwhile<T>,
    ) -> Option<(Still, Option<T>)> {
        let (target, jvm) = (&self.target, self.unwinder.hotspot(&self.target).ok()??);
        let activity = jvm.activity(java, target)?;
        let registers = activity.anchor.filter(|anchor| activity.stack.contains(&anchor.sp()))?;
        let bytes = copy(target.process()?, registers.sp(), activity.stack.end)?;
        let (rest, more) = (jvm.rest(&activity, target), meanwhile(jvm, &activity, &ReadAhead::new(target)));
        jvm.activity(java, target).filter(|again| again.anchor == activity.anchor)?;
        Some((Still { tid, cause: None, activity: Some(activity), rest, registers, interrupted: false, bytes }, more))
    }

    /// Walks copies that have just been made.
    pub fn walk_stills<'a>(
        &mut self,
        stills: impl Iterator<Item = &'a mut Still>,
        symbols: &mut Symbols,
    ) -> Vec<Walked> {
        let mut stills: Vec<_> = stills.collect();
        let mut walked = self.walk_copies(stills.iter().map(|still| &**still), symbols);
        for (still, walked) in stills.iter_mut().zip(&mut walked) {
            // A thread may sleep for long in a library that has only just been loaded.
            if still.cause.is_some() && walked.has_unknown_code(symbols) && self.refresh_code(true) {
                *walked = self.walk_copies([&**still].into_iter(), symbols).remove(0);
            }
            while walked.end == End::CopyExhausted && self.copy_more(still).is_some() {
                *walked = self.walk_copies([&**still].into_iter(), symbols).remove(0);
            }
        }
        walked
    }

    fn walk_copies<'a>(&mut self, stills: impl Iterator<Item = &'a Still>, symbols: &mut Symbols) -> Vec<Walked> {
        let snapshots: Vec<_> = stills.map(Still::snapshot).collect();
        let mut walks = self.unwinder.walk(&snapshots, &self.target, symbols);
        let found = std::mem::take(&mut walks.found);
        walks.iter().zip(found).map(|((frames, end), found)| Walked { frames: frames.to_vec(), end, found }).collect()
    }

    /// Extends the copy of a sleeping thread whose stack has no known end, if the thread is still where it was.
    fn copy_more(&self, still: &mut Still) -> Option<()> {
        let (process, sp) = (self.target.process()?, still.registers.sp());
        let len = Some(still.bytes.len() * GROWTH).filter(|&len| len as u64 <= MOST_BYTES)?;
        let bytes = copy_available(process, sp, len).filter(|bytes| bytes.len() > still.bytes.len())?;
        let sleep = process.sleep_probe(still.tid).ok()?.read().ok()??;
        (still.activity.is_none() && sleep.sp == sp && bytes.starts_with(&still.bytes)).then(|| still.bytes = bytes)
    }
}

fn copy(process: &Process, start: u64, end: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (end - start).min(MOST_BYTES) as usize];
    process.read(start, &mut bytes).ok().map(|()| bytes)
}

fn copy_available(process: &Process, start: u64, most: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; most];
    let len = process.read_available(start, &mut bytes).ok()?;
    bytes.truncate(len);
    Some(bytes)
}
