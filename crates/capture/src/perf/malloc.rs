//! Native allocations, and those that are never freed, through uprobes on the allocator.
//!
//! A function's entry tells the size, and its return the address and the stack.

use std::io;
use std::time::Duration;

use hashbrown::HashMap;
use jlume_linux::perf::{Attributes, Probes};
use jlume_linux::{Process, host};
use jlume_model::{Event, FrameId, FrameKind, Sample, StackId, Symbols, Unit, names};
use jlume_unwind::Modules;

use super::drain::snapshot;
use super::meaning::{Meaning, Tick};
use super::{Plan, Scope};
use crate::live::region;
use crate::recorder::Recorder;
use crate::{Error, Live};

/// Beyond this many allocations that are not freed, new ones are not followed.
const MOST_LIVE: usize = 4 << 20;

/// The libraries that may provide `malloc`. One that is preloaded comes before the C library.
const ALLOCATORS: [&str; 6] = ["libjemalloc", "libtcmalloc", "libmimalloc", "libc.so", "libc-", "ld-musl"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Probe {
    /// The return of any function that allocates.
    Return,
    Malloc,
    Calloc,
    Realloc,
    Aligned,
    /// Returns an error number, and stores the address through its first argument.
    PosixAligned,
    Free,
}

const FUNCTIONS: [(&str, Probe); 7] = [
    ("malloc", Probe::Malloc),
    ("calloc", Probe::Calloc),
    ("realloc", Probe::Realloc),
    ("aligned_alloc", Probe::Aligned),
    ("memalign", Probe::Aligned),
    ("posix_memalign", Probe::PosixAligned),
    ("free", Probe::Free),
];

/// A call that has not yet returned.
struct Request {
    size: u64,
    /// Where it stores the block's address, if that is not its result.
    slot: Option<u64>,
}

struct Malloc {
    /// By kind of event.
    probes: Vec<Probe>,
    /// What each thread is asking for. Where one function calls another, the inner return takes it.
    requests: HashMap<u32, Request>,
    /// The blocks whose samples are still to be walked, by thread and time.
    unwalked: HashMap<(u32, u64), u64>,
    /// By address: when it was allocated, and its sample once that has been walked, with a stack in `stacks`.
    live: HashMap<u64, (u64, Option<Sample>)>,
    /// Only its stacks are used. The profile's own end with each chunk.
    stacks: Symbols,
    is_full: bool,
    /// When ticks were last missed, on the monotonic clock. An older block may have been freed unseen.
    missed_at: u64,
    _definitions: Probes,
}

pub(super) fn plan(process: &Process, scope: &Scope, recorder: &mut Recorder) -> Result<Plan, Error> {
    if Probes::endangers(process) {
        return Err(Error::UnsafeProbes(process.pid()));
    }
    let (path, functions) = allocator(process, &recorder.modules).ok_or(Error::NoAllocator(process.pid()))?;
    let define = || -> io::Result<_> {
        let definitions = Probes::new()?;
        let mut codes = Vec::new();
        for &(offset, probe) in &functions {
            let returns = (probe != Probe::Free).then_some(Probe::Return);
            for probe in returns.into_iter().chain([probe]) {
                let code = definitions.add(&format!("probe{}", probe as u8), &path, offset, probe == Probe::Return)?;
                codes.extend(codes.iter().all(|(known, _)| *known != probe).then_some((probe, code)));
            }
        }
        Ok((definitions, codes))
    };
    let (definitions, codes) = define().map_err(Error::Uprobes)?;
    let attributes = |&(probe, code)| match probe {
        Probe::Return => Attributes::new(code).sampling(1).tracking(),
        _ => Attributes::new(code).sampling(1).without_stack(),
    };
    let kinds = codes.iter().map(attributes).map(|attributes| scope.extend(attributes)).collect();
    recorder.profile.table_mut(&table("malloc"));
    let probes = codes.iter().map(|code| code.0).collect();
    let (requests, unwalked, live, stacks, is_full, missed_at) = Default::default();
    let meaning =
        Box::new(Malloc { probes, requests, unwalked, live, stacks, is_full, missed_at, _definitions: definitions });
    Ok(Plan { kinds, spacing: Duration::from_micros(10), meaning })
}

fn table(name: &str) -> Event {
    Event::new(name, Unit::Bytes)
}

/// A path to the allocator's file, and where in it each function is.
fn allocator(process: &Process, modules: &Modules) -> Option<(String, Vec<(u64, Probe)>)> {
    let (mappings, target) = (process.mappings().ok()?, Live::new(process.clone()));
    let named = |stem: &'static str| {
        mappings
            .iter()
            .filter(move |map| map.executable && map.path.rsplit('/').next().is_some_and(|name| name.starts_with(stem)))
    };
    ALLOCATORS.into_iter().flat_map(named).find_map(|mapping| {
        let region = region(mapping.clone());
        let module = modules.open(&region, &target)?;
        let file_start = region.start.wrapping_sub(region.file_offset);
        let offset = |name| Some(module.exported(name)?.wrapping_add(module.bias(&region)?).wrapping_sub(file_start));
        offset("malloc")?;
        let mut functions: Vec<_> =
            FUNCTIONS.iter().filter_map(|(name, probe)| Some((offset(name)?, *probe))).collect();
        functions.dedup();
        Some((format!("/proc/{}/map_files/{:x}-{:x}", process.pid(), mapping.start, mapping.end), functions))
    })
}

impl Malloc {
    /// The size of the block that a call has just returned, which is followed from now on.
    fn returned(&mut self, tick: &Tick<'_>) -> Option<u64> {
        let (Request { size, slot }, result) = (self.requests.remove(&tick.tid)?, tick.sample.result()?);
        let address = match slot {
            None if result != 0 => Some(result),
            // A slot outside the stack's copy may have changed since, so that block is only counted.
            Some(slot) if result as u32 == 0 => snapshot(&tick.sample).and_then(|copy| copy.stack.word(slot)),
            _ => return None,
        };
        self.is_full |= self.live.len() >= MOST_LIVE;
        if let Some(address) = address.filter(|_| !self.is_full) {
            self.live.insert(address, (tick.time, None));
            self.unwalked.insert((tick.tid, tick.time), address);
        }
        Some(size)
    }
}

impl Meaning for Malloc {
    fn weigh(&mut self, tick: &Tick<'_>) -> Option<u64> {
        let [first, second, third] = tick.sample.arguments()?;
        let probe = self.probes[tick.kind];
        if matches!(probe, Probe::Free | Probe::Realloc) {
            self.live.remove(&first);
        }
        let size = match probe {
            Probe::Free => return None,
            Probe::Malloc => first,
            Probe::Calloc => first.saturating_mul(second),
            Probe::Realloc | Probe::Aligned => second,
            Probe::PosixAligned => third,
            Probe::Return => return self.returned(tick),
        };
        self.requests.insert(tick.tid, Request { size, slot: (probe == Probe::PosixAligned).then_some(first) });
        None
    }

    fn record(&mut self, tick: &Tick<'_>, mut sample: Sample, recorder: &mut Recorder) {
        let symbols = &mut recorder.profile.symbols;
        let frame = symbols.frame("malloc", FrameKind::Native);
        sample.stack = Some(symbols.push(sample.stack, frame));
        let address = self.unwalked.remove(&(tick.tid, tick.time));
        if let Some((_, kept)) = address.and_then(|at| self.live.get_mut(&at)).filter(|live| live.0 == tick.time) {
            *kept = Some(Sample { stack: copy(None, sample.stack, symbols, &mut self.stacks), ..sample });
        }
        recorder.profile.table_mut(&table("malloc")).samples.push(sample);
    }

    fn missed(&mut self) {
        self.missed_at = host::monotonic().as_nanos() as u64;
    }

    fn finish(&mut self, recorder: &mut Recorder) {
        let symbols = &mut recorder.profile.symbols;
        let doubt = symbols.incomplete(names::FREE_LOST);
        let leak = |(time, sample): (u64, Option<Sample>)| {
            let marker = (time < self.missed_at).then_some(doubt);
            sample.map(|sample| Sample { stack: copy(marker, sample.stack, &self.stacks, symbols), ..sample })
        };
        let leaks: Vec<_> = std::mem::take(&mut self.live).into_values().filter_map(leak).collect();
        recorder.profile.table_mut(&table("malloc-leak")).samples.extend(leaks);
        if self.is_full {
            recorder
                .profile
                .provenance
                .note(format!("malloc-leak stops at the first {MOST_LIVE} allocations that were not freed."));
        }
    }
}

/// The same frames as a stack of other symbols, under `root` if there is one.
fn copy(root: Option<FrameId>, stack: Option<StackId>, from: &Symbols, to: &mut Symbols) -> Option<StackId> {
    to.stack(from.frames_of(stack).chain(root).collect::<Vec<_>>().into_iter().rev())
}
