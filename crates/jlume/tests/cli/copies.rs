//! Raw samples of a process, for tests and benchmarks that drive unwinders themselves.

use std::time::Duration;

use jlume_capture::Live;
use jlume_linux::perf::{Attributes, Body, EventCode, EventSet, Place, Request, Rings, Subject};
use jlume_linux::{Process, host};
use jlume_model::{FrameKind, Symbols};
use jlume_unwind::{End, Modules, Registers, Snapshot, StackCopy, Unwinder};

/// Calls `each` with batches of samples, taken at 2 kHz, until it returns false.
pub fn sample(pid: u32, mut each: impl FnMut(&[Snapshot<'_>]) -> bool) {
    let mut rings = Rings::new(&host::cpus().unwrap(), 8 << 20).unwrap();
    let attributes = Attributes::new(EventCode::CPU_CLOCK).sampling(500_009).user_only().inherited();
    let mut events = EventSet::new(rings.outputs().map(|output| output.1));
    for tid in Process::open(pid).unwrap().threads().unwrap() {
        let place = |cpu| Place { subject: Subject::Thread(tid), cpu: Some(cpu) };
        let requests = rings.outputs().map(|(cpu, ring)| Request { attributes, place: place(cpu), ring: Some(ring) });
        events.open(&requests.collect::<Vec<_>>()).unwrap();
    }
    loop {
        host::wait(&rings.descriptors().collect::<Vec<_>>(), Duration::from_millis(20));
        let batch = rings.batch();
        let snapshots = batch.records().filter_map(|record| {
            let Body::Sample(sample) = record.body else { return None };
            let registers = Registers::from_perf(sample.registers())?;
            Some(Snapshot::interrupted(registers, StackCopy { base: registers.sp(), bytes: sample.stack }))
        });
        if !each(&snapshots.collect::<Vec<_>>()) {
            return;
        }
    }
}

pub fn unwinder(target: &Live) -> Unwinder {
    let mut unwinder = Unwinder::new(Modules::default());
    target.map_code(&mut unwinder).unwrap();
    unwinder
}

/// How attribution without DebugNonSafepoints compares with that with it, on samples whose top frame is C2's.
#[derive(Debug, Default)]
pub struct Verdict {
    pub samples: usize,
    /// The samples that name a method that was not running.
    pub wrong: usize,
    /// The frames that are inlined into the interrupted method, and how many of those are named.
    pub inlined: usize,
    pub named: usize,
}

impl Verdict {
    /// Walks `samples` C2 samples of a JVM that has the flag twice, once with the flag's records hidden.
    pub fn of(pid: u32, samples: usize) -> Self {
        let target = Live::new(Process::open(pid).unwrap());
        let (mut informed, mut blind, mut symbols) = (unwinder(&target), unwinder(&target), Symbols::default());
        blind.hotspot(&target).unwrap().unwrap().hide_non_safepoint_records();
        let mut verdict = Self::default();
        sample(pid, |snapshots| {
            let truths = informed.walk(snapshots, &target, &mut symbols);
            let guesses = blind.walk(snapshots, &target, &mut symbols);
            for ((truth, end), (guess, _)) in truths.iter().zip(guesses.iter()) {
                let top = |frames: &[_]| -> Vec<_> {
                    let frames = frames.iter().map(|&frame: &jlume_model::FrameId| symbols[frame]);
                    frames
                        .clone()
                        .take(1 + frames.take_while(|frame| frame.kind == FrameKind::Inlined).count())
                        .collect()
                };
                let (truth, guess) = (top(truth), top(guess));
                if end != End::Root || truth.last().is_none_or(|frame| frame.kind != FrameKind::Compiled) {
                    continue;
                }
                let shared =
                    truth.iter().rev().zip(guess.iter().rev()).take_while(|(a, b)| a.function == b.function).count();
                verdict.samples += 1;
                verdict.wrong +=
                    usize::from(guess.iter().any(|named| truth.iter().all(|frame| frame.function != named.function)));
                verdict.inlined += truth.len() - 1;
                verdict.named += shared.saturating_sub(1);
            }
            verdict.samples < samples
        });
        verdict
    }

    pub fn wrong_percent(&self) -> f64 {
        100.0 * self.wrong as f64 / self.samples as f64
    }

    pub fn named_percent(&self) -> f64 {
        100.0 * self.named as f64 / self.inlined as f64
    }
}
