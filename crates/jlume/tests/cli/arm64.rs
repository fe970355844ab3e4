//! AArch64. The ignored tests run in the rig of scripts/arm64/run; the replay that they leave runs anywhere.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Running, newest_jdk};
use jlume_unwind::{Arch, End};
use nix::sys::signal::Signal;

use crate::recording::{Recording, let_run};
use crate::replay::Replay;
use crate::stacks::{PRECISE, chain, is_in_chain};
use crate::{copies, jlume};

fn check(replay: &Replay) {
    let walks = replay.walk();
    let (whole, broken): (Vec<_>, Vec<_>) = walks.iter().partition(|(_, end)| *end == End::Root);
    assert!(whole.len() >= 100 && broken.len() * 100 <= walks.len(), "{} are whole, and not: {broken:?}", whole.len());
    for (java, _) in whole {
        assert!(is_in_chain(&java.iter().map(String::as_str).collect::<Vec<_>>(), &replay.chain), "{java:?}");
    }
}

#[test]
fn samples_of_an_arm64_jvm_give_its_own_call_chain() {
    check(&Replay::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/replays/aarch64-jdk17.gz"), Arch::Aarch64));
}

#[test]
#[ignore = "it needs the rig"]
fn records_a_replay() {
    let (program, chain) = chain(newest_jdk(), &PRECISE);
    let_run(program.pid(), 0.5);
    let process = Process::open(program.pid()).unwrap();
    let generated: Vec<_> =
        process.mappings().unwrap().into_iter().filter(|map| map.executable && map.inode == 0).collect();
    let (mut samples, mut seen, mut batches) = (Vec::new(), HashSet::new(), 0..500);
    copies::sample(program.pid(), |snapshots| {
        let is_generated = |pc| generated.iter().any(|map| map.path.is_empty() && (map.start..map.end).contains(&pc));
        let new = snapshots
            .iter()
            .filter(|snapshot| is_generated(snapshot.registers.pc()) && seen.insert(snapshot.registers.pc()));
        samples.extend(
            new.map(|snapshot| (snapshot.registers, snapshot.stack.bytes.iter().copied().take(3072).collect())),
        );
        batches.next().is_some()
    });
    program.signal(Signal::SIGSTOP);
    let replay = Replay::record(process, chain, samples);
    replay.save(Path::new("/out/aarch64-jdk17.gz"));
    check(&replay);
}

#[test]
#[ignore = "it needs the rig"]
fn a_native_image_has_named_stacks() {
    let compiler =
        PathBuf::from(std::env::var_os("JLUME_CACHE").unwrap()).join("closure-compiler-arm64/package/compiler");
    let source: String = (0..3000)
        .map(|n| format!("function f{n}(a) {{ return a * {n} + window.g(a); }} window.h(f{n}(1));\n"))
        .collect();
    std::fs::write("/tmp/in.js", source).unwrap();
    let program = Running::start(Command::new(compiler).args([
        "-O",
        "ADVANCED",
        "--js",
        "/tmp/in.js",
        "--js_output_file",
        "/dev/null",
    ]));
    let_run(program.pid(), 0.1);
    let recording = Recording::start(jlume(), program.pid(), &["-F", "499"]);
    let_run(program.pid(), 0.7);
    let (stacks, messages) = recording.stop();
    assert!(stacks.percent("[incomplete") <= 1.0, "{messages}{}", stacks.with("[incomplete"));
    assert!(stacks.percent("com.google.javascript.jscomp.") > 90.0, "{messages}{stacks}");
}
