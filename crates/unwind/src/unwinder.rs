//! Walks the stacks of one process, handing each frame to the unwinder that knows its code.

use std::ops::Range;

use jlume_model::{FrameId, FrameKind, Symbols};

use crate::arch::Registers;
use crate::hotspot::{self, Freshness, HotSpot, Rest, Stepped};
use crate::native::{Modules, Role, Space};
use crate::native_image::Image;
use crate::snapshot::Snapshot;
use crate::tails::Tails;
use crate::walk::{End, Found, NATIVE_FRAMES, Walk};
use crate::{Region, Target};

/// More frames than fit on any stack that can be copied.
const MOST_FRAMES: usize = 1 << 20;

/// How often stacks are walked again because the JVM has changed under them.
const MOST_REPEATS: usize = 4;

/// The unwinder of one process.
pub struct Unwinder {
    space: Space,
    jvm: Jvm,
}

enum Jvm {
    /// None is loaded, or it has not generated its code yet.
    NotYet,
    Ready(Box<HotSpot>),
    Unsupported(hotspot::Error),
}

/// The results of [`Unwinder::walk`], in the order of its snapshots.
#[derive(Default)]
pub struct Walks {
    frames: Vec<FrameId>,
    walks: Vec<(Range<usize>, End)>,
    /// What else each walk has found.
    pub found: Vec<Found>,
}

impl Walks {
    /// Each stack's frames, innermost first, and why they end.
    pub fn iter(&self) -> impl Iterator<Item = (&[FrameId], End)> {
        self.walks.iter().map(|(range, end)| (&self.frames[range.clone()], *end))
    }

    fn push(&mut self, frames: impl IntoIterator<Item = FrameId>, end: End) {
        let start = self.frames.len();
        self.frames.extend(frames);
        self.walks.push((start..self.frames.len(), end));
    }
}

impl Unwinder {
    /// An unwinder for a process that has nothing mapped yet.
    pub fn new(modules: Modules) -> Self {
        Self { space: Space::new(modules), jvm: Jvm::NotYet }
    }

    /// An unwinder for a process that this one has forked.
    pub fn fork(&self) -> Self {
        Self { space: self.space.fork(), jvm: Jvm::NotYet }
    }

    /// How many regions of code it knows.
    pub fn regions(&self) -> usize {
        self.space.regions()
    }

    /// Records that the process has mapped code.
    pub fn map(&mut self, region: Region) {
        self.space.map(region);
    }

    /// The process's JVM, once it has one that has started.
    pub fn hotspot(&mut self, target: &dyn Target) -> Result<Option<&mut HotSpot>, hotspot::Error> {
        if matches!(self.jvm, Jvm::NotYet) {
            // A launcher may map a library of this name that only forwards to the real one.
            let mut found = Ok(None);
            for (path, loaded) in self.space.jvms(target) {
                if !matches!(found, Ok(Some(_))) {
                    found = loaded
                        .ok_or_else(|| hotspot::Error::Unreadable(path.to_owned()))
                        .and_then(|jvm| HotSpot::open(jvm, path, self.space.modules.is_frugal, target));
                }
            }
            self.jvm =
                found.map_or_else(Jvm::Unsupported, |jvm| jvm.map_or(Jvm::NotYet, |jvm| Jvm::Ready(Box::new(jvm))));
        }
        match &mut self.jvm {
            Jvm::NotYet => Ok(None),
            Jvm::Ready(jvm) => Ok(Some(jvm)),
            Jvm::Unsupported(error) => Err(error.clone()),
        }
    }

    /// Reads the tables of every native image now, so that the first samples need not wait for that.
    pub fn prepare_images(&mut self, target: &dyn Target) {
        self.space.prepare_images(target);
    }

    /// The native images that have been read, each with its file's name and what loading added to its addresses.
    pub fn images(&self) -> impl Iterator<Item = (&str, u64, &Image)> {
        self.space.images()
    }

    /// The libraries whose files are gone, and that have been read from memory with only their exported symbols.
    pub fn rebuilt_modules(&self) -> impl Iterator<Item = &str> {
        self.space.rebuilt()
    }

    /// A number that grows while the runtime is seen to compile or free code, which is when stacks must be walked soon.
    pub fn code_changes(&self) -> u64 {
        if let Jvm::Ready(jvm) = &self.jvm { jvm.code_changes() } else { 0 }
    }

    /// The frame of a native instruction, for sources that have addresses and no stack bytes.
    pub fn native_frame(&mut self, address: u64, target: &dyn Target, symbols: &mut Symbols) -> Option<FrameId> {
        self.space.frame(address, target, symbols)
    }

    /// Walks stacks. Call it soon after they were copied, and always with the same `symbols`.
    ///
    /// What is cached of the JVM's code and classes may have been freed and reused. So the stacks are walked with the
    /// cache, everything that they used is checked in one read, and only on a mismatch are they walked again.
    pub fn walk(&mut self, snapshots: &[Snapshot<'_>], target: &dyn Target, symbols: &mut Symbols) -> Walks {
        let cached = self.walk_each(snapshots, target, symbols);
        let (mut fresh, mut was_in_use) = (None, false);
        // Code that is read anew may refer to a cached method that is stale as well.
        for _ in 0..MOST_REPEATS {
            let Jvm::Ready(jvm) = &mut self.jvm else { break };
            let Freshness::Stale { was_in_use: steady } = jvm.confirm(target) else { break };
            was_in_use |= steady;
            fresh = Some(self.walk_each(snapshots, target, symbols));
        }
        let Some(fresh) = fresh else { return cached };
        let mut walks = Walks::default();
        for ((old, old_end), (new, new_end)) in cached.iter().zip(fresh.iter()) {
            let same_function = |(a, b): &(&FrameId, &FrameId)| symbols[**a].function == symbols[**b].function;
            let shared = old.iter().rev().zip(new.iter().rev()).take_while(same_function).count();
            if old_end == End::Root && new_end != End::Root {
                // The sample is older than the change.
                walks.push(old.iter().copied(), old_end);
            } else if was_in_use && old_end == End::Root && shared < new.len() {
                // The old and the new code both fit, and either could have been running.
                let marker = symbols.frame("[code replaced]", FrameKind::Marker);
                walks.push(std::iter::once(marker).chain(new[new.len() - shared..].iter().copied()), new_end);
            } else {
                walks.push(new.iter().copied(), new_end);
            }
        }
        Walks { found: fresh.found, ..walks }
    }

    fn walk_each(&mut self, snapshots: &[Snapshot<'_>], target: &dyn Target, symbols: &mut Symbols) -> Walks {
        let mut walks = Walks::default();
        let (mut tails, mut may_look_for_jvm) = (Tails::default(), true);
        for &Snapshot { registers, interrupted, stack, rest } in snapshots {
            let start = walks.frames.len();
            let found =
                Found { monitors: rest.filter(|rest| rest.wants_monitors).map(|_| Vec::new()), ..Found::default() };
            let mut walk = Walk {
                target,
                arch: target.arch(),
                symbols,
                stack,
                frames: &mut walks.frames,
                registers,
                interrupted,
                found,
            };
            tails.begin(stack);
            let end = self.walk_one(&mut walk, rest, &mut tails, &mut may_look_for_jvm);
            let mut found = walk.found;
            found.monitors.iter_mut().flatten().for_each(|held| held.depth -= start);
            walks.found.push(found);
            walks.walks.push((start..walks.frames.len(), end));
        }
        walks
    }

    fn walk_one<'a>(
        &mut self,
        walk: &mut Walk<'a>,
        rest: Option<&'a Rest>,
        tails: &mut Tails<'_>,
        may_look_for_jvm: &mut bool,
    ) -> End {
        match (rest, &mut self.jvm) {
            (Some(rest), Jvm::Ready(jvm)) if rest.is_unmounted => return jvm.walk_unmounted(walk, rest),
            (Some(Rest { anchor: Some(anchor), .. }), _) => self.reach_anchor(walk, *anchor),
            _ => {}
        }
        // What lies beyond the stack is not the same just because the stack is.
        let mut is_plain = rest.is_none();
        for _ in 0..MOST_FRAMES {
            let is_complete = is_plain && tails.complete(walk);
            let stepped = if is_complete { Err(End::Root) } else { self.step(walk, may_look_for_jvm) };
            is_plain &= walk.found.continuation.is_none() && stepped != Err(End::HeapFrames);
            let stepped = match (stepped, &mut self.jvm) {
                (Err(End::HeapFrames), Jvm::Ready(jvm)) => jvm.cross_heap_frames(walk, rest),
                _ => stepped,
            };
            if is_plain && stepped == Err(End::Root) {
                tails.keep(walk, is_complete);
            }
            if let Err(end) = stepped {
                return end;
            }
        }
        End::BadFrame
    }

    /// Walks the native frames of a thread that has left Java code, and goes on where the JVM says that it did.
    fn reach_anchor(&mut self, walk: &mut Walk<'_>, anchor: Registers) {
        while !Self::is_generated(&self.jvm, walk.registers.pc()) && walk.registers.sp() < anchor.sp() {
            if self.step_native(walk).1.is_err() {
                walk.push_named(NATIVE_FRAMES, FrameKind::Marker);
                break;
            }
        }
        (walk.registers, walk.interrupted) = (anchor, false);
    }

    fn step(&mut self, walk: &mut Walk<'_>, may_look_for_jvm: &mut bool) -> Result<(), End> {
        let pc = walk.registers.pc();
        // Code that is in no file is the first sign that a JVM has started.
        if matches!(self.jvm, Jvm::NotYet) && !self.space.contains(pc) && std::mem::take(may_look_for_jvm) {
            let _ = self.hotspot(walk.target);
        }
        match &mut self.jvm {
            Jvm::Ready(jvm) if jvm.contains(pc) => match jvm.step(walk, &self.space)? {
                Stepped::ToCaller => Ok(()),
                Stepped::OutOfJava(earlier) => self.cross_native_frames(walk, earlier),
            },
            _ => self.step_native(walk).1,
        }
    }

    fn is_generated(jvm: &Jvm, address: u64) -> bool {
        matches!(jvm, Jvm::Ready(jvm) if jvm.contains(address))
    }

    fn step_native(&mut self, walk: &mut Walk<'_>) -> (Role, Result<(), End>) {
        self.space.step(walk, &|address| Self::is_generated(&self.jvm, address))
    }

    /// Walks the native code that called into Java, up to the `earlier` Java frame or the thread's root.
    fn cross_native_frames(&mut self, walk: &mut Walk<'_>, earlier: Option<Registers>) -> Result<(), End> {
        let java_frames = walk.frames.len();
        let mut is_plumbing = true;
        let end = loop {
            if Self::is_generated(&self.jvm, walk.registers.pc()) || walk.frames.len() - java_frames > MOST_FRAMES {
                break None;
            }
            let (role, stepped) = self.step_native(walk);
            is_plumbing &= role != Role::Other;
            if let Err(end) = stepped {
                break Some(end);
            }
        };
        match (earlier, end) {
            (Some(_), None) => Ok(()),
            (Some(earlier), Some(_)) => {
                walk.push_named(NATIVE_FRAMES, FrameKind::Marker);
                (walk.registers, walk.interrupted) = (earlier, false);
                Ok(())
            }
            // Foreign functions that call back leave no anchor.
            (None, None) => Ok(()),
            (None, Some(end)) => {
                // How the JVM starts a thread is the same in every stack, unlike a program that embeds a JVM.
                if is_plumbing || end != End::Root {
                    walk.frames.truncate(java_frames);
                }
                Err(End::Root)
            }
        }
    }
}
