//! Published GraalVM native images, sampled as users sample them.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use jlume_capture::discovery::{self, Runtime};
use jlume_linux::Process;
use jlume_model::Sample;
use jlume_testkit::{Image, Running, Stacks, compile_c, jdk, run};

use crate::jlume;
use crate::recording::{let_run, sample};

fn assert_whole_and_named(stacks: &Stacks, messages: &str) {
    let flawed = stacks.filter(|stack| ["[incomplete", "[unnamed", "[unknown"].iter().any(|flaw| stack.contains(flaw)));
    assert!(stacks.total() > 500 && flawed.total() * 100 <= stacks.total(), "{messages}{flawed}");
}

/// Checks each sampled line of three classes against the line tables of the JDK that the image was built from.
fn assert_lines(stacks: &Stacks, release: u32) {
    let Some(jdk) = jdk(release) else { return };
    let mut lines = HashSet::new();
    let classes = ["java.util.HashMap", "java.util.concurrent.FutureTask", "java.util.ArrayList"];
    for class in classes {
        let mut method = "";
        for line in run(jdk.tool("javap").args(["-p", "-c", "-l", class])).lines() {
            if let Some((number, _)) = line.trim().strip_prefix("line ").and_then(|rest| rest.split_once(':')) {
                lines.insert(format!("{class}.{method}:{number}"));
            } else if let Some((head, _)) = line.split_once('(').filter(|_| !line.starts_with("   ")) {
                method = head.rsplit(' ').next().unwrap();
            }
        }
    }
    // GraalVM replaces some constructors with its own.
    let frames = stacks
        .0
        .iter()
        .flat_map(|(stack, _)| stack.split(';'))
        .filter(|frame| frame.contains(':') && !frame.contains("<init>"));
    let frames = frames.map(|frame| frame.trim_end_matches("_[j]").trim_end_matches("_[i]"));
    let sampled: HashSet<_> =
        frames.filter(|frame| classes.contains(&frame.rsplit_once('.').unwrap_or_default().0)).collect();
    // FutureTask.run is in every stack, and the others depend on the phase that the compiler is in.
    assert!(!sampled.is_empty(), "{stacks}");
    assert_eq!(sampled.iter().find(|frame| !lines.contains(**frame)), None);
}

/// Samples an image, and checks what holds for all of them. `busy` is a class that most of its work is under.
fn check(image: Image, jdk: Option<u32>, busy: &str) -> Stacks {
    let program = Image::start(&mut image.workload(20));
    assert_eq!(discovery::runtime(&Process::open(program.pid()).unwrap()), Some(Runtime::NativeImage));
    let (stacks, messages) = sample(program.pid(), 1.5, &["--threads", "--lines", "--annotate"]);
    drop(program);
    assert_whole_and_named(&stacks, &messages);
    assert!(stacks.percent(busy) > 30.0 && stacks.percent("_[i];") > 30.0, "{stacks}");
    if !messages.contains("Kernel frames are missing") {
        assert!(stacks.with(busy).percent("_[k]") > 0.0, "{stacks}");
    }
    jdk.into_iter().for_each(|release| assert_lines(&stacks, release));
    stacks
}

const CLOSURE: &str = ";com.google.javascript.jscomp.Compiler.";

#[test]
fn a_packed_executable_of_23_1_is_read_from_memory() {
    check(Image::CE_23_1, Some(21), CLOSURE);
}

#[test]
fn a_static_executable_of_24_2() {
    check(Image::CE_24_2, None, CLOSURE);
}

#[test]
fn a_static_executable_of_25_0() {
    check(Image::CE_25_0, Some(25), CLOSURE);
}

#[test]
fn oracles_library_with_g1_is_walked_out_into_its_host() {
    let stacks = check(Image::ORACLE_25_0, Some(25), ";com.powsybl.iidm.");
    assert!(stacks.with(";com.powsybl.iidm.").percent("];_start;") > 90.0, "{stacks}");
}

#[test]
fn a_library_with_a_packed_index_has_whole_thread_names() {
    let stacks = check(Image::CE_25_4, Some(25), ";com.arcadedb.query.");
    assert!(stacks.with(";com.arcadedb.query.").percent("];_start;") > 90.0, "{stacks}");
    let flusher = stacks.with("PageManagerFlushThread.run");
    assert!(flusher.percent("[ArcadeDB AsyncFlush];") > 90.0, "{flusher}");
}

#[test]
fn a_launched_image_is_sampled_from_its_start() {
    let workload = Image::CE_25_0.workload(3);
    let mut record = jlume();
    record.args(["record", "-F", "997", "-o", "-", "--"]).arg(workload.get_program()).args(workload.get_args());
    let stacks = Stacks::parse(&run(&mut record));
    assert_whole_and_named(&stacks, "");
    assert!(stacks.percent(";com.google.javascript.jscomp.CommandLineRunner.main;") > 0.0, "{stacks}");
}

#[test]
fn a_deleted_image_with_a_damaged_name_is_declined() {
    let mut bytes = fs::read(Image::CE_25_0.file()).unwrap();
    let name = b"traverseBranch";
    let at = bytes.windows(name.len()).position(|text| text == name).unwrap();
    bytes[at] = b'T';
    let folder = tempfile::tempdir().unwrap();
    let (draft, copy) = (folder.path().join("draft"), folder.path().join("compiler"));
    fs::write(&draft, bytes).unwrap();
    // A file that this process has had open for writing may still be open in a child of another test.
    run(Command::new("install").args([&draft, &copy]));
    let program = Image::start(Command::new(&copy).args(Image::CE_25_0.workload(20).get_args()));
    drop(folder);
    let (stacks, messages) = sample(program.pid(), 0.3, &["--annotate"]);
    assert!(messages.contains("the names of its code tables are damaged"), "{messages}");
    assert_eq!((stacks.percent("_[j]"), stacks.percent("_[i]")), (0.0, 0.0), "{stacks}");
}

#[test]
fn without_tables_symbols_name_only_their_own_methods() {
    // One build has `.debug_frame`, and the other only frame pointers.
    for flags in [["-g", "-fomit-frame-pointer"], ["-g0", "-fno-omit-frame-pointer"]] {
        let flags = [&flags[..], &["-O0", "-fno-asynchronous-unwind-tables"]].concat();
        let program = Running::ready(&mut Command::new(compile_c("cc", "image_without_tables", &flags, "shop")));
        let (stacks, messages) = sample(program.pid(), 0.3, &["--annotate"]);
        assert!(messages.contains("its code tables were not found"), "{messages}");
        assert!(stacks.percent(";main;shop.Till.checkout_[j];Cart.total_[j];") > 99.0, "{stacks}");
        assert_eq!(stacks.percent("IsolateEnterStub"), 0.0, "{stacks}");
    }
}

/// A static image has no unwind tables for its C library, and the kernel gives only two registers of a sleeping thread.
#[test]
fn wall_clock_samples_have_the_stacks_and_states_of_sleeping_threads() {
    let program = Image::start(&mut Image::CE_25_0.workload(20));
    let_run(program.pid(), 1.0);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("wall.jfr");
    run(jlume().args(["record", &program.pid().to_string(), "-e", "wall", "-d", "500ms", "-o"]).arg(&path));
    drop(program);
    let profile = jlume_jfr::read_profile(&fs::read(path).unwrap(), &Default::default()).unwrap();
    let symbols = &profile.symbols;
    let describe = |sample: &Sample| {
        let frames: Vec<_> = symbols.frames_of(sample.stack).map(|frame| symbols.name(frame)).collect();
        let (thread, state) = (&symbols[sample.thread.unwrap()], symbols[sample.detail.unwrap()].state.unwrap());
        (format!("{} {}: {}", symbols.thread_name(thread), state.name(), frames.join(" ")), sample.weight)
    };
    let stacks = Stacks(profile.table("wall").unwrap().samples.iter().map(describe).collect());
    for (thread, frame) in [
        ("Reference Handler idle:", "ReferenceHandlerThread.run"),
        ("Signal Dispatcher idle:", "DispatcherThread.run"),
        ("compiler parked:", "CommandLineRunner.main"),
    ] {
        assert!(stacks.with(thread).percent(frame) == 100.0, "{thread} {stacks}");
        assert!(stacks.with(thread).percent("[incomplete") == 0.0, "{thread} {stacks}");
    }
}

/// An image that waits for input.
fn idle(image: Image) -> Running {
    Image::start(Command::new(image.file()).stderr(std::process::Stdio::null()))
}

#[test]
fn threads_dumps_an_image() {
    for image in [Image::CE_23_1, Image::CE_25_0] {
        let program = idle(image);
        let mut dump = String::new();
        jlume_testkit::wait_until("it reads its input", || {
            dump = run(jlume().args(["threads", &program.pid().to_string()]));
            dump.contains("java.io.FileInputStream.readBytes")
        });
        assert!(dump.contains("\"Reference Handler\"") && dump.contains("CommandLineRunner.main"), "{dump}");
        assert!(!dump.contains("incomplete"), "{dump}");
    }
}
