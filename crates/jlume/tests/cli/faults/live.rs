//! Targets that end or turn into garbage, and resources that run out.

use std::os::unix::fs::FileExt;
use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Running, as_root, in_pid_namespace, native_program, run, wait_until};
use nix::sys::signal::Signal;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, elf};

use super::target::{ATTACHING, OUTSIDE, Target};
use super::{Dice, Trial, rounds};

/// Half of the commands, so that each round has others.
fn some_commands(dice: &mut Dice) -> Vec<&'static str> {
    OUTSIDE.into_iter().chain(ATTACHING).filter(|_| dice.below(2) == 0).collect()
}

fn verdicts(trials: Vec<Trial>) -> Vec<Option<String>> {
    trials.into_iter().map(Trial::verdict).collect()
}

#[test]
fn every_command_ends_with_a_target_that_exits_or_is_killed() {
    for (round, mut dice) in rounds(2) {
        let mut target = Target::start(round, &[]);
        let trials = target.aim(&some_commands(&mut dice), "10m");
        dice.pause(4000);
        if round % 2 == 0 {
            target.program.send("exit")
        } else {
            target.program.signal(Signal::SIGKILL)
        }
        // Until it is waited for, it is a zombie.
        if dice.below(2) == 0 {
            target.program.wait();
        }
        verdicts(trials);
    }
}

#[test]
fn a_target_that_runs_another_program_goes_on_unharmed() {
    for (round, mut dice) in rounds(1) {
        let mut target = Target::start(round, &[]);
        let trials = target.aim(&some_commands(&mut dice), "1500ms");
        dice.pause(4000);
        target.program.send("exec");
        let name = format!("/proc/{}/comm", target.program.pid());
        wait_until("it is cat", || std::fs::read_to_string(&name).unwrap() == "cat\n");
        verdicts(trials);
        target.assert_unharmed();
    }
}

#[test]
fn commands_that_attach_at_once_all_succeed_and_print_nothing_in_the_target() {
    for (round, _) in rounds(1) {
        let mut target = Target::start(round, &[]);
        assert_eq!(verdicts(target.aim(&["jfr list PID"; 6], "")), [const { None }; 6]);
        target.assert_unharmed();
    }
}

#[test]
fn no_number_of_descriptors_makes_a_target_print_anything() {
    let mut target = Target::start(0, &[]);
    let errors = (6..20).map(|limit| {
        Trial::start(&mut target.command(&["prlimit", &format!("--nofile={limit}")], "jfr list PID", "")).verdict()
    });
    // The second pass finds the socket open.
    assert!(errors.clone().chain(errors).flatten().all(|error| error.contains("Too many open files")));
    target.assert_unharmed();
}

/// The commands are suspended while another JVM, laid out alike, takes the id.
const REUSE: &str = r#"
with_pid=$1 jlume=$2 lines=$3; shift 3
mkfifo first second; exec 3<>first 4<>second
"$with_pid" 5000 setarch -R "$@" <&3 >first.out & first=$!
until grep -qs ready first.out; do sleep 0.02; done
echo started; read -r _
while read -r line; do "$jlume" $line >>results 2>>messages & commands="$commands $!"; done <<END
$lines
END
read -r _
kill -STOP $commands; kill -KILL 5000; wait $first
"$with_pid" 5000 setarch -R "$@" <&4 >second.out &
until grep -qs ready second.out; do sleep 0.02; done
kill -CONT $commands
for command in $commands; do wait $command; [ $? -le 1 ] || echo "status $?" >>second.out; done
echo alive >&4; until grep -q alive second.out; do sleep 0.02; done
echo ended $(cat second.out; grep -h 'Attach\|JFR' /proc/5000/task/*/comm; grep -h panicked messages)
"#;

#[test]
fn a_process_that_takes_the_targets_id_is_left_alone() {
    for (round, mut dice) in rounds(1).filter(|_| as_root()) {
        let folder = tempfile::tempdir().unwrap();
        let java = Target::java(round, &folder);
        // These say when they have found their target.
        let lasting =
            OUTSIDE.into_iter().chain(ATTACHING).filter(|line| line.contains("TIME") && !line.contains("top"));
        let lines: Vec<_> = lasting.filter(|line| line.contains("ptrace") || dice.below(2) == 0).collect();
        let mut script = in_pid_namespace();
        script.args(["sh", "-c", REUSE, "sh"]).current_dir(&folder);
        script.arg(native_program("cc", "with_pid")).arg(env!("CARGO_BIN_EXE_jlume"));
        script.arg(lines.join("\n").replace("PID", "5000").replace("TIME", "10m"));
        let mut script = Running::start(script.arg(java.get_program()).args(java.get_args()));
        script.expect("started");
        script.send("");
        let messages = || std::fs::read_to_string(folder.path().join("messages")).unwrap_or_default();
        wait_until("all run", || {
            messages().matches("Ctrl-C").chain(messages().matches("jlume: ")).count() >= lines.len()
        });
        dice.pause(500);
        script.send("");
        assert_eq!(script.expect("ended"), "ready alive", "{}", messages());
    }
}

#[test]
fn the_memory_of_a_process_that_takes_the_id_is_not_read() {
    let with_pid = native_program("cc", "with_pid");
    if std::env::var_os("IN_NAMESPACE").is_none() {
        // The test runs itself again, in a PID namespace of its own.
        let mut inside = in_pid_namespace();
        inside.arg(std::env::current_exe().unwrap());
        let name = "faults::live::the_memory_of_a_process_that_takes_the_id_is_not_read";
        assert!(!as_root() || run(inside.args(["--exact", name]).env("IN_NAMESPACE", "1")).contains("1 passed"));
        return;
    }
    let start = || Running::ready(Command::new(&with_pid).args(["5000", "sh", "-c", "echo ready; read _"]));
    let mut first = start();
    let ended = Process::open(5000).unwrap();
    first.wait();
    let _second = start();
    let successor = Process::open(5000).unwrap();
    let address = successor.mappings().unwrap()[0].start;
    assert!(successor.read(address, &mut [0]).is_ok() && successor.is_alive());
    assert!(ended.read(address, &mut [0]).is_err() && ended.cpu_time().is_err() && !ended.is_alive());
}

/// Runs commands under the wrapper that `wrap` makes for each, in front of a target that has to survive them.
fn hinder(usual_rounds: u64, wrap: impl Fn(&mut Dice) -> String, judge: fn(Trial)) {
    for (round, mut dice) in rounds(usual_rounds) {
        let mut target = Target::start(round, &[]);
        let start = |line| {
            let script = wrap(&mut dice);
            Trial::start(&mut target.command(&["sh", "-c", &script, "sh"], line, "500ms"))
        };
        let lines = some_commands(&mut Dice(!(round as u64)));
        lines.into_iter().map(start).collect::<Vec<_>>().into_iter().for_each(judge);
        target.assert_unharmed();
        let list = || run(&mut target.command(&[], "jfr list PID --json", ""));
        wait_until("nothing is being recorded", || !list().contains("running"));
    }
}

#[test]
fn descriptors_locked_memory_and_disk_space_may_run_out() {
    let wrap = |dice: &mut Dice| match dice.below(4) {
        0 => format!("exec setpriv --bounding-set -ipc_lock prlimit --memlock={} \"$@\"", dice.below(3) << 16),
        1 => {
            let mount = format!("mount -t tmpfs -o size={}k none . && cd $PWD", 4 << dice.below(6));
            format!("TMPDIR=$PWD exec unshare -m sh -c '{mount} && exec \"$@\" >output' sh \"$@\"")
        }
        _ => format!("exec prlimit --nofile={} \"$@\"", 6 + dice.below(18)),
    };
    if as_root() {
        hinder(1, wrap, |trial| drop(trial.verdict()));
    }
}

#[test]
fn flight_recorder_is_not_started_on_a_disk_that_it_would_fill() {
    for (round, mut dice) in rounds(1).filter(|_| as_root()) {
        let mut target = Target::start(round, &["unshare", "-m"]);
        let (pid, folder) = (target.program.pid().to_string(), target.folder.path());
        let size = format!("size={}k", 4 << dice.below(8));
        run(Command::new("nsenter").args(["-m", "-t", &pid, "mount", "-t", "tmpfs", "-o", &size, "none"]).arg(folder));
        let errors = verdicts(target.aim(&ATTACHING[..4], "100ms"));
        // `all` does without.
        assert!(errors[0].is_none() && errors[1..].iter().all(|error| error.as_ref().unwrap().contains("MiB free")));
        target.assert_unharmed();
    }
}

#[test]
fn standard_output_and_error_may_be_closed_or_full() {
    let wrap = |dice: &mut Dice| {
        // Descriptor 4 is a pipe whose reader has left.
        let broken = "mkfifo pipe$$; exec 3<>pipe$$ 4>pipe$$ 3<&-";
        let streams = [">&-", ">&4", ">/dev/full", "2>&-", "2>&4", "2>/dev/full", ">&4 2>&4"];
        format!("{broken}; exec \"$@\" {}", dice.pick(&streams))
    };
    hinder(1, wrap, |trial| drop(trial.end()));
}

/// Changes bytes of the target's library that are not its code or data: headers, symbols and unwind tables.
fn damage_library(target: &Target, dice: &mut Dice) {
    let path = Target::library(&target.folder);
    let bytes = std::fs::read(&path).unwrap();
    let library = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    let used =
        library.elf_program_headers().iter().filter(|it| it.p_flags(LittleEndian) & (elf::PF_X | elf::PF_W) != 0);
    let used: Vec<_> = used.map(|segment| segment.file_range(LittleEndian)).collect();
    let is_used = |at: u64| used.iter().any(|(start, len)| (*start..start + len).contains(&at));
    let places: Vec<_> = (0..bytes.len() as u64).filter(|at| bytes[*at as usize] != 0 && !is_used(*at)).collect();
    let file = std::fs::File::options().write(true).open(path).unwrap();
    for _ in 0..2 << dice.below(6) {
        let place = dice.pick(&places) + dice.below(4) as u64;
        if !is_used(place) {
            file.write_all_at(&[dice.below(256) as u8], place).unwrap();
        }
    }
}

#[test]
fn a_targets_tables_methods_heap_counters_and_library_may_be_garbage() {
    for (round, mut dice) in rounds(1) {
        let mut target = Target::start(round, &[]);
        target.program.send(&format!("scribble {round}"));
        target.program.expect("");
        damage_library(&target, &mut dice);
        // Some commands meet the garbage as they start, and others as they go.
        let mut trials = target.aim(&OUTSIDE, "1500ms");
        for _ in 0..10 {
            target.program.send("");
            target.program.expect("");
            let other = *dice.pick(&OUTSIDE);
            verdicts(target.aim(&["threads PID", other], "100ms"));
        }
        trials.extend(target.aim(&OUTSIDE, "100ms"));
        verdicts(trials);
        assert!(target.program.is_alive());
        target.program.rest();
    }
}
