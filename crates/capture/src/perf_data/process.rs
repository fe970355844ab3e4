//! The code that one recorded process had mapped, and the frames of its addresses.

use std::cell::OnceCell;
use std::rc::Rc;

use hashbrown::HashMap;
use jlume_model::{FrameId, Symbols};
use jlume_unwind::{Arch, Bytes, End, Memory, ReadError, Region, Snapshot, Target, Unwinder};

use super::disk::{self, Disk};
use super::generated::Generated;

pub(super) struct Recorded {
    pub unwinder: Unwinder,
    /// How many of its mappings it has copied from its parent.
    pub inherited: usize,
    pid: u32,
    jitdumps: Vec<String>,
    generated: OnceCell<Generated>,
    /// The frames of each address, innermost first.
    known: HashMap<u64, Rc<[FrameId]>>,
    /// Those of each piece of generated code.
    pieces: HashMap<usize, Rc<[FrameId]>>,
}

/// A recorded process has files, but no memory.
struct View<'a> {
    disk: &'a Disk,
    generated: &'a Generated,
    time: u64,
}

impl Memory for View<'_> {
    fn read(&self, address: u64, _: &mut [u8]) -> Result<(), ReadError> {
        Err(ReadError { address })
    }
}

impl Target for View<'_> {
    fn arch(&self) -> Arch {
        self.disk.arch
    }

    fn mapped_file(&self, region: &Region) -> Option<Bytes> {
        self.disk.binary(&region.path)
    }

    fn debug_file(&self, path: &str) -> Option<Bytes> {
        disk::open(path)
    }

    fn generated_frames(&self, address: u64, symbols: &mut Symbols) -> Option<Vec<FrameId>> {
        self.generated.find(address, self.time).map(|(_, piece)| frames_of(&piece.name, symbols))
    }
}

fn frames_of(name: &str, symbols: &mut Symbols) -> Vec<FrameId> {
    symbols.perf_frames(name, "perf-.map").into_iter().rev().collect()
}

impl Recorded {
    pub fn new(pid: u32, unwinder: Unwinder) -> Self {
        let (jitdumps, generated, known, pieces) = Default::default();
        Self { unwinder, inherited: 0, pid, jitdumps, generated, known, pieces }
    }

    pub fn map(&mut self, region: Region) {
        let name = region.path.rsplit('/').next().unwrap_or_default();
        if name.starts_with("jit-") && name.ends_with(".dump") && self.jitdumps.len() < 4 {
            self.jitdumps.push(region.path.clone());
            (self.generated, self.pieces) = Default::default();
        }
        if region.file_id.1 != 0 {
            self.known = HashMap::new();
        }
        self.unwinder.map(region);
    }

    fn generated<'a>(cell: &'a OnceCell<Generated>, pid: u32, jitdumps: &[String], disk: &Disk) -> &'a Generated {
        cell.get_or_init(|| {
            let mut generated = Generated::default();
            disk.perf_map(pid).into_iter().for_each(|map| generated.add_map((*map).as_ref()));
            jitdumps.iter().filter_map(disk::open).for_each(|dump| generated.add_jitdump((*dump).as_ref()));
            generated
        })
    }

    /// Adds the frames of the instruction at `address`, innermost first.
    pub fn extend(&mut self, address: u64, time: u64, disk: &Disk, symbols: &mut Symbols, frames: &mut Vec<FrameId>) {
        if let Some(known) = self.known.get(&address) {
            return frames.extend_from_slice(known);
        }
        let view = View { disk, generated: Self::generated(&self.generated, self.pid, &self.jitdumps, disk), time };
        let native = self.unwinder.native_frame(address, &view, symbols);
        let found = match (native, view.generated.find(address, time)) {
            (Some(frame), _) => Rc::from([frame]),
            (None, Some((place, piece))) => {
                self.pieces.entry(place).or_insert_with(|| frames_of(&piece.name, symbols).into()).clone()
            }
            (None, None) => symbols.perf_frames("", "").into(),
        };
        frames.extend_from_slice(&found);
        // A jitdump may put other code at this address later.
        if native.is_some() || self.jitdumps.is_empty() {
            self.known.insert(address, found);
        }
    }

    /// Adds the frames of a stack copy, innermost first.
    pub fn walk(
        &mut self,
        snapshot: Snapshot<'_>,
        time: u64,
        disk: &Disk,
        symbols: &mut Symbols,
        frames: &mut Vec<FrameId>,
    ) -> End {
        let view = View { disk, generated: Self::generated(&self.generated, self.pid, &self.jitdumps, disk), time };
        let walks = self.unwinder.walk(&[snapshot], &view, symbols);
        walks.iter().inspect(|(walked, _)| frames.extend_from_slice(walked)).last().map_or(End::Root, |(_, end)| end)
    }
}
