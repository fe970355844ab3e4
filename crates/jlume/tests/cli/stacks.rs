//! The stacks that `record` finds in real JVMs.

use std::process::Command;

use jlume_testkit::{Jdk, Program, Running, Stacks, cached, jdk, jdks, newest_jdk, run};

use crate::jlume;
use crate::recording::{Recording, let_run, sample};

pub const PRECISE: [&str; 2] = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"];

pub fn scenes(jdk: &Jdk, flags: &[&str], scenes: &[&str]) -> Running {
    let mut program = Running::ready(&mut jdk.workload("Scenes", flags));
    scenes.iter().for_each(|scene| play(&mut program, scene));
    program
}

pub fn play(program: &mut Running, scene: &str) {
    program.send(scene);
    program.expect("started");
}

/// For code that is freed within milliseconds, when other tests must not keep jlume from a CPU.
fn prompt_jlume() -> Command {
    let mut nice = Command::new("nice");
    nice.args(["-n", "-15"]).arg(jlume().get_program());
    nice
}

fn assert_whole(stacks: &Stacks, percent: f64, jdk: &Jdk) {
    let whole = 100.0 - stacks.percent("[incomplete");
    assert!(whole >= percent, "JDK {}: {whole:.2}% are whole{}", jdk.version, stacks.with("[incomplete"));
}

/// Starts workloads/Chain.java, and returns it with the JVM's own view of its call chain.
pub fn chain(jdk: &Jdk, flags: &[&str]) -> (Running, String) {
    let commands = ["quiet", "exclude,Chain::interpreted*", "dontinline,Chain::compiled*"];
    let commands = commands.map(|command| format!("-XX:CompileCommand={command}"));
    let flags: Vec<&str> = commands.iter().map(String::as_str).chain(flags.iter().copied()).collect();
    let mut program = Running::start(&mut jdk.workload("Chain", &flags));
    let chain = program.expect("chain");
    let_run(program.pid(), 0.2);
    (program, chain)
}

/// Whether Java frames with their lines, outermost first, are the start of that chain.
pub fn is_in_chain(java: &[&str], chain: &str) -> bool {
    let truth: Vec<_> = chain.split(';').collect();
    let method = |frame: &str| frame.split(':').next().unwrap().to_owned();
    let Some((leaf, callers)) = java.split_last() else { return false };
    // The line of an interrupted method may be unknown, and then so may be those of the frames inlined with it.
    let fits = |(depth, (found, known)): (usize, (&&str, &&str))| {
        found == known || **found == method(known) && depth + 3 >= callers.len()
    };
    callers.iter().zip(&truth).enumerate().all(fits)
        && truth.get(callers.len()).is_some_and(|known| method(known) == method(leaf))
}

#[test]
fn a_known_call_chain_comes_back_exact() {
    for jdk in jdks() {
        for flags in [&PRECISE[..], &["-XX:TieredStopAtLevel=1"]] {
            let (program, chain) = chain(jdk, flags);
            let stacks = sample(program.pid(), 0.7, &["--threads", "--lines", "--annotate"]).0.with("[main]");
            assert_whole(&stacks, 99.5, jdk);
            assert!(stacks.percent("_[i]") > 50.0, "{stacks}");
            for (stack, _) in &stacks.filter(|stack| !stack.contains("[incomplete")).0 {
                let java =
                    stack.split(';').filter_map(|frame| frame.strip_suffix("_[j]").or(frame.strip_suffix("_[i]")));
                assert!(is_in_chain(&java.collect::<Vec<_>>(), &chain), "JDK {} {flags:?}: {stack}", jdk.version);
            }
        }
    }
}

#[test]
fn every_collector_gives_whole_stacks_and_full_thread_names() {
    let name = "an allocating thread with a long name";
    for jdk in jdks() {
        let collectors = ["Serial", "Parallel", "G1", "Z", "Shenandoah"].map(|name| format!("-XX:+Use{name}GC"));
        let others = ["-XX:-UseCompressedOops", "-XX:+UseCompactObjectHeaders", "-XX:+UseZGC -XX:+ZGenerational"];
        for choice in collectors.iter().map(String::as_str).chain(others) {
            let flags: Vec<_> =
                ["-Xmx128m", "-XX:+UnlockExperimentalVMOptions"].into_iter().chain(choice.split(' ')).collect();
            if !jdk.tool("java").args(&flags).arg("-version").output().unwrap().status.success() {
                continue;
            }
            let mut program = scenes(jdk, &flags, &[]);
            let recording = Recording::start(prompt_jlume(), program.pid(), &["-F", "997", "--threads"]);
            play(&mut program, &format!("allocate {name}"));
            let_run(program.pid(), 0.5);
            let (stacks, _) = recording.stop();
            // A small heap collects so often that first-tier code is freed within milliseconds.
            assert_whole(&stacks.with(name), 95.0, jdk);
            assert!(
                stacks.with("Scenes.allocate").percent(&format!("[{name}];java.lang.Thread.run;")) > 99.0,
                "{choice}{stacks}"
            );
            let collector = stacks.filter(|stack| !stack.contains("Scenes.") && !stack.contains("Compiler"));
            assert!(collector.percent("::") > 50.0, "{choice}{collector}");
        }
    }
}

#[test]
fn names_stay_right_while_code_and_classes_are_replaced() {
    for jdk in jdks() {
        let classes = jdk.compile(&["Churn.java"]);
        let agent = cached("churn-agent", |folder| {
            std::fs::write(folder.join("manifest"), "Premain-Class: Churn\nCan-Redefine-Classes: true\n").unwrap();
            run(jdk.tool("jar").current_dir(folder).args(["cfm", "agent.jar", "manifest"]));
        });
        let agent = format!("-javaagent:{}/agent.jar", agent.display());
        let program =
            Running::ready(jdk.workload("Churn", &[&agent, "-XX:ReservedCodeCacheSize=5m", "-Xmx32m"]).arg(classes));
        let recording = Recording::start(prompt_jlume(), program.pid(), &["-F", "997", "--threads"]);
        let_run(program.pid(), 2.5);
        let (stacks, _) = recording.stop();
        assert_whole(&stacks.with("[main]"), 98.0, jdk);
        let generated = stacks.filter(|stack| stack.contains("Churn.lane") && stack.contains(";Gen"));
        let number = |stack: &str, after: &str, len| stack.split_once(after).unwrap().1[..len].parse::<u32>().unwrap();
        let stale = generated.filter(|stack| number(stack, ";Gen", 5) % 4 != number(stack, "Churn.lane", 1));
        assert!(generated.total() > 500, "{stacks}");
        assert!(
            stale.total() * 200 <= generated.total(),
            "JDK {}: {} of {}{stale}",
            jdk.version,
            stale.total(),
            generated.total()
        );
    }
}

#[test]
fn threads_and_libraries_that_come_later_are_covered() {
    for jdk in jdks() {
        let mut program = scenes(jdk, &[], &[]);
        let recording = Recording::start(jlume(), program.pid(), &["-F", "997", "--threads"]);
        play(&mut program, "spin late <wide> thread, with a name beyond fifteen bytes");
        play(&mut program, "compress");
        let_run(program.pid(), 0.6);
        let (stacks, _) = recording.stop();
        let late = stacks.with("[late 漢字 😀 thread, with a name beyond fifteen bytes]");
        assert!(late.percent("Scenes$$Lambda.run;Scenes.lambda$start$") > 90.0, "{stacks}");
        assert!(stacks.with("[compress]").percent(";Java_java_util_zip_Deflater_deflateBytes") > 50.0, "{stacks}");
        assert_whole(&stacks, 99.0, jdk);
    }
}

#[test]
fn a_stack_beyond_the_copy_keeps_its_weight_and_says_so() {
    let program = scenes(newest_jdk(), &["-Xint"], &["deep 3000"]);
    let stacks = sample(program.pid(), 0.3, &["--threads"]).0.with("[deep]").with("Scenes.spin");
    assert_eq!(stacks.percent("[deep];[incomplete: stack deeper than 64 KiB];Scenes.deep;"), 100.0, "{stacks}");
    assert!(stacks.with("Thread.run").0.is_empty(), "{stacks}");
}

#[test]
fn frames_that_are_being_rebuilt_are_passed_and_never_misnamed() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let program = scenes(jdk, &["-XX:-OmitStackTraceInFastThrow", "-XX:-TieredCompilation"], &["stumble"]);
        let mut rebuilt = Stacks::default();
        jlume_testkit::wait_until("samples have met a deoptimisation", || {
            rebuilt.0.extend(sample(program.pid(), 0.5, &[]).0.with("Deoptimization::unpack_frames").0);
            rebuilt.total() >= 20
        });
        assert_whole(&rebuilt, 90.0, jdk);
        for (stack, _) in rebuilt.filter(|stack| !stack.starts_with("[incomplete")).0 {
            let callers = stack.split_once(";[deoptimising];").unwrap_or_else(|| panic!("{stack}")).0;
            let own = callers.split(';').filter(|frame| frame.starts_with("Scenes.") && !frame.contains("ambda"));
            let own: Vec<_> = own.collect();
            assert!(["Scenes.stumble", "Scenes.guarded"].starts_with(&own), "{stack}");
            assert!(callers.starts_with("java.lang.Thread.run"), "{stack}");
        }
    }
}

#[test]
fn a_virtual_threads_gap_is_marked_and_never_joined() {
    for jdk in [21, 25].into_iter().filter_map(jdk) {
        let program = scenes(jdk, &[], &["virtual"]);
        let stacks = sample(program.pid(), 0.6, &[]).0.with("Scenes.spin");
        let whole = stacks.filter(|stack| !stack.starts_with("[incomplete: virtual thread frames in heap];"));
        assert!(whole.total() < stacks.total(), "{stacks}");
        let joined =
            whole.filter(|stack| !stack.starts_with("[incomplete") && stack.matches("Scenes.yielding").count() != 61);
        assert!(joined.0.is_empty(), "{joined}");
    }
}

#[test]
fn a_loop_inlined_into_a_stream_lambda_is_not_blamed_on_the_lambda() {
    for jdk in jdks() {
        for flags in [&PRECISE[..], &[]] {
            let program = scenes(jdk, flags, &["stream"]);
            let_run(program.pid(), 0.5);
            let stacks = sample(program.pid(), 0.3, &[]).0.with("Scenes.stream");
            let in_loop = stacks.percent(";Scenes.hotLoop");
            // Without the flag the loop may leave no evidence, and is then the self time of one of its callers.
            let wrong = stacks.filter(|stack| stack.contains("Long.sum") || stack.contains("ReducingSink"));
            assert!(wrong.total() * 20 < stacks.total(), "JDK {} {flags:?}{stacks}", jdk.version);
            assert!(flags.is_empty() || in_loop > 85.0, "JDK {}: {in_loop:.0}%{stacks}", jdk.version);
        }
    }
}

#[test]
fn real_programs_give_whole_stacks_from_a_cold_start() {
    for (program, version) in [(Program::Javac, 8), (Program::Javac, 17), (Program::H2, 21), (Program::SpringBoot, 25)]
    {
        let Some(jdk) = jdk(version) else { continue };
        let running = Running::ready(&mut program.command(jdk, &[], 600));
        let (stacks, _) = sample(running.pid(), 5.0, &["--threads"]);
        assert_whole(&stacks, 99.5, jdk);
        assert!(stacks.with("CompilerThread").percent("CompileBroker::compiler_thread_loop") > 99.0, "{stacks}");
    }
}
