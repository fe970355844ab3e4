//! AArch64. The ignored tests run in the rig of scripts/arm64/run; the replay that they leave runs anywhere.

use std::path::{Path, PathBuf};
use std::process::Command;

use jlume_testkit::{Running, newest_jdk};
use jlume_unwind::Arch;

use crate::jlume;
use crate::recording::{Recording, let_run};
use crate::replay::Replay;
use crate::stacks::PRECISE;

#[test]
fn every_instruction_of_an_arm64_jvm_gives_its_own_call_chain() {
    Replay::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/replays/aarch64-jdk17.gz"), Arch::Aarch64).check();
}

#[test]
#[ignore = "it needs the rig"]
fn records_a_replay() {
    let replay = Replay::of_every_instruction(newest_jdk(), &PRECISE);
    replay.save(Path::new("/out/aarch64-jdk17.gz"));
    replay.check();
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
