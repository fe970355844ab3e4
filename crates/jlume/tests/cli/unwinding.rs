//! The unwinder on raw samples of real JVMs.

use jlume_capture::Live;
use jlume_linux::Process;
use jlume_model::Symbols;
use jlume_testkit::{Program, Running, jdk, jdks, newest_jdk, noise};
use jlume_unwind::{
    Arch, Bytes, End, Memory, Modules, ReadError, Region, Register, Registers, Snapshot, StackCopy, Target, Unwinder,
};
use nix::sys::signal::Signal;

use crate::copies::{self, Verdict};
use crate::recording::let_run;
use crate::replay::Replay;
use crate::stacks::PRECISE;

#[test]
fn without_the_flag_few_inlined_frames_are_wrong_and_most_are_named() {
    let Some(jdk) = jdk(25) else { return };
    let program = Running::ready(&mut Program::SpringBoot.command(jdk, &PRECISE, 600));
    let_run(program.pid(), 15.0);
    let verdict = Verdict::of(program.pid(), 3000);
    assert!(verdict.wrong_percent() <= 10.0 && verdict.named_percent() >= 60.0, "{verdict:?}");
}

/// The registers and stack bytes of at least this many samples.
fn kept_samples(pid: u32, count: usize) -> Vec<(Registers, Vec<u8>)> {
    let mut samples = Vec::new();
    copies::sample(pid, |snapshots| {
        samples.extend(snapshots.iter().map(|snapshot| (snapshot.registers, snapshot.stack.bytes.to_vec())));
        samples.len() < count
    });
    samples
}

#[test]
fn a_batch_gives_the_stacks_that_its_samples_give_alone() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let program = Running::ready(&mut Program::Javac.command(jdk, &[], 600));
        let samples = kept_samples(program.pid(), 3000);
        program.suspend();
        let live = Live::new(Process::open(program.pid()).unwrap());
        let (mut unwinder, mut symbols) = (copies::unwinder(&live), Symbols::default());
        let snapshots: Vec<_> = samples
            .iter()
            .map(|(registers, bytes)| Snapshot::interrupted(*registers, StackCopy { base: registers.sp(), bytes }))
            .collect();
        let together = unwinder.walk(&snapshots, &live, &mut symbols);
        assert!(together.iter().filter(|(frames, end)| frames.len() > 30 && *end == End::Root).count() > 100);
        for (snapshot, walk) in snapshots.iter().zip(together.iter()) {
            assert_eq!(unwinder.walk(&[*snapshot], &live, &mut symbols).iter().next(), Some(walk));
        }
    }
}

/// Overwrites about one word in `rarity`, always the same ones for one seed.
fn damage(bytes: &mut [u8], address: u64, seed: u64, rarity: u64) {
    for (word, address) in bytes.chunks_mut(8).zip((address..).step_by(8)) {
        // Most words are passed over without hashing, which keeps the test quick.
        if (address / 8).wrapping_mul(0x9e37_79b9_7f4a_7c15 | seed << 8).rotate_left(20).is_multiple_of(rarity) {
            let noise = noise((address, seed));
            let (at, len) = ((noise >> 8) as usize % word.len(), word.len());
            match noise % 4 {
                0 => word.fill(0xff),
                1 => word.fill(0),
                2 => word[at] ^= 1 << (noise >> 16 & 7),
                _ => word.copy_from_slice(&noise.to_le_bytes()[..len]),
            }
        }
    }
}

struct Damaged<'a> {
    live: &'a Live,
    seed: u64,
    rarity: std::cell::Cell<u64>,
}

impl Memory for Damaged<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.live.read(address, buffer).map(|()| damage(buffer, address, self.seed, self.rarity.get()))
    }
}

impl Target for Damaged<'_> {
    fn mapped_file(&self, region: &Region) -> Option<Bytes> {
        self.live.mapped_file(region)
    }

    fn debug_file(&self, _: &str) -> Option<Bytes> {
        None
    }
}

#[test]
fn damaged_samples_and_metadata_end_every_walk_without_a_panic() {
    for jdk in jdks() {
        let program = Running::ready(&mut Program::Javac.command(jdk, &[], 600));
        let_run(program.pid(), 1.0);
        let samples = kept_samples(program.pid(), 60);
        program.signal(Signal::SIGSTOP);
        let live = Live::new(Process::open(program.pid()).unwrap());
        let (modules, mut ends) = (Modules::default(), Vec::new());
        // Holds the modules open for all seeds.
        let mut intact = Unwinder::new(modules.clone());
        live.map_code(&mut intact).unwrap();
        intact.hotspot(&live).unwrap().unwrap();
        for seed in 0..12 {
            // The JVM's description of itself is damaged for some seeds, and for the others only what it describes.
            let target = Damaged { live: &live, seed, rarity: if seed % 3 == 0 { 2000 } else { u64::MAX }.into() };
            let mut unwinder = Unwinder::new(modules.clone());
            live.map_code(&mut unwinder).unwrap();
            let _ = unwinder.hotspot(&target);
            target.rarity.set([10, 100, 1000, 10_000][seed as usize % 4]);
            let mut samples = samples.clone();
            for (index, (registers, bytes)) in samples.iter_mut().enumerate() {
                damage(bytes, registers.sp(), seed, 300);
                let noise = noise((seed, index));
                let register =
                    Arch::HOST.dwarf_register(noise as u16 % 64).filter(|&register| register != Register::SP);
                register.into_iter().for_each(|register| {
                    registers.set(register, registers.get(register).map(|value| value ^ 1 << (noise >> 58)))
                });
            }
            let snapshots = samples
                .iter()
                .map(|(registers, bytes)| Snapshot::interrupted(*registers, StackCopy { base: registers.sp(), bytes }));
            let walks = unwinder.walk(&snapshots.collect::<Vec<_>>(), &target, &mut Symbols::default());
            ends.extend(walks.iter().map(|(_, end)| end));
            if let Ok(Some(jvm)) = unwinder.hotspot(&target) {
                for (_, thread) in jvm.threads.all(&target) {
                    jvm.threads
                        .object(thread, &mut jvm.heap, &target)
                        .map(|object| jvm.heap.thread_identity(&object, &target));
                }
            }
        }
        assert_eq!(ends.len(), 12 * samples.len());
        assert!(ends.contains(&End::Root) && ends.iter().any(|end| *end != End::Root), "{ends:?}");
    }
}

#[test]
fn every_instruction_of_a_known_call_chain_gives_that_chain() {
    for jdk in jdks() {
        for flags in [&PRECISE[..], &["-XX:TieredStopAtLevel=1"]] {
            Replay::of_every_instruction(jdk, flags).check();
        }
    }
}
