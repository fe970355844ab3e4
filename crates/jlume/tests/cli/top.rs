//! `jlume top`, in a pipe and on a real terminal.

use std::process::Command;

use jlume_testkit::{Image, Running, newest_jdk, run, skip, wait_until};
use nix::sys::signal::Signal;

use crate::jlume;
use crate::recording::let_run;
use crate::stacks::scenes;

/// A tmux server of its own, with one shell.
struct Terminal(tempfile::TempDir);

impl Terminal {
    fn open() -> Option<Self> {
        if Command::new("tmux").arg("-V").output().is_err() {
            skip("tmux is not installed");
            return None;
        }
        let terminal = Self(tempfile::tempdir().unwrap());
        terminal.tmux(&["new-session", "-d", "-x", "110", "-y", "30", "sh"]);
        Some(terminal)
    }

    fn command(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        tmux
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        run(self.command().args(arguments))
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    fn wait_for(&self, texts: &[&str]) -> String {
        let mut screen = String::new();
        wait_until(&format!("the screen shows {texts:?}"), || {
            screen = self.tmux(&["capture-pane", "-p"]);
            texts.iter().all(|text| screen.contains(text))
        });
        screen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").status();
    }
}

#[test]
fn on_a_terminal_it_follows_the_keys_and_leaves_it_as_it_was() {
    let Some(terminal) = Terminal::open() else { return };
    let program = scenes(newest_jdk(), &[], &["spin hot\x1b[2J <wide>", "compress"]);
    let top = format!("{} top {} -I 200ms; echo status=$?", env!("CARGO_BIN_EXE_jlume"), program.pid());
    terminal.press(&[&top, "Enter"]);
    terminal.wait_for(&["Scenes, process", "▼Self", "Scenes.spin", "hot\\u{1b}[2J 漢字", "compress", "heap ", " ← "]);
    terminal.press(&["Space", "s"]);
    let screen = terminal.wait_for(&["PAUSED", "▼Total", "java.lang.Thread.run"]);
    let mut threads = screen.lines().skip_while(|line| !line.contains("Mostly in")).skip(1);
    let rows_down = threads.position(|line| line.contains("compress")).unwrap();
    terminal.press(&[&["Tab"][..], &vec!["Down"; rows_down], &["Enter"]].concat());
    let screen = terminal.wait_for(&["Method, in compress", "Scenes.compress"]);
    assert!(!screen.split("Mostly in").next().unwrap().contains("Scenes.spin"), "{screen}");
    terminal.tmux(&["resize-window", "-x", "8", "-y", "3"]);
    terminal.press(&["Down", "PageUp"]);
    terminal.tmux(&["resize-window", "-x", "110", "-y", "60"]);
    terminal.press(&["q"]);
    terminal.wait_for(&["status=0", "whole stacks"]);
    terminal.press(&["echo still $((6 * 7))", "Enter"]);
    terminal.wait_for(&["echo still", "still 42"]);
}

#[test]
fn in_a_pipe_it_prints_a_block_at_each_refresh_until_the_target_ends() {
    let mut program = scenes(newest_jdk(), &["-Xmx128m"], &["allocate the worker"]);
    let mut top = Running::start(jlume().args(["top", &program.pid().to_string(), "-I", "300ms"]));
    top.expect("CPU ");
    let_run(program.pid(), 0.5);
    let figures = top.expect("CPU ");
    assert!(figures.contains("/s)") && figures.contains(" of 12") && !figures.contains("n/a"), "{figures}");
    assert!(top.expect("  Self").ends_with("Method") && top.expect("   CPU  Thread") == "Mostly in");
    program.wait();
    assert!(top.wait().success());
}

#[test]
fn a_native_image_has_methods_and_no_made_up_heap() {
    let program = Image::start(&mut Image::CE_25_0.workload(20));
    let mut top = jlume();
    top.args(["top", &program.pid().to_string(), "-I", "1h"]).stdout(std::process::Stdio::piped());
    let top = top.spawn().unwrap();
    let watcher = jlume_linux::Process::open(top.id()).unwrap();
    wait_until("it samples", || watcher.proc_text("maps").is_ok_and(|maps| maps.contains("perf_event")));
    let_run(program.pid(), 0.5);
    watcher.signal(Signal::SIGTERM).unwrap();
    let text = String::from_utf8(top.wait_with_output().unwrap().stdout).unwrap();
    assert!(text.contains("Native image") && text.contains("heap n/a") && text.contains("com."), "{text}");
    assert!(!text.contains('\x1b'));
}
