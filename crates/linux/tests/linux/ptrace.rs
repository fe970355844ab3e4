use jlume_linux::Process;
use jlume_linux::ptrace::{LONGEST_HOLD, Outcome, Request, Tracer};
use jlume_testkit::{Running, native_program, wait_until};
use nix::sys::signal::Signal;

fn fragile() -> (Running, Process) {
    let running = Running::ready(&mut std::process::Command::new(native_program("cc", "fragile")));
    let process = Process::open(running.pid()).unwrap();
    (running, process)
}

fn thread(process: &Process, name: &str) -> u32 {
    process.threads().unwrap().into_iter().find(|tid| process.thread_name(*tid).unwrap() == name).unwrap()
}

fn state(process: &Process, tid: u32) -> char {
    process.thread_stat(tid).unwrap().state
}

#[test]
fn stops_fail_no_call_and_lose_no_signal() {
    let (mut running, process) = fragile();
    let mut tracer = Tracer::default();
    for name in ["polling", "receiving", "signalling"] {
        let tid = thread(&process, name);
        let mut stops = 0;
        while stops < 300 {
            if let Outcome::Stopped(stopped) = tracer.stop(&process, tid, Request::default()).unwrap() {
                assert!((64..64 << 10).contains(&stopped.stack().len()), "{}", stopped.stack().len());
                stops += 1;
            }
        }
    }
    running.send("");
    assert_eq!(running.expect("faults"), "0");
}

#[test]
fn a_sleeping_declined_or_foreign_thread_is_left_alone() {
    let (_running, process) = fragile();
    let mut tracer = Tracer::default();
    wait_until("the first thread reads", || state(&process, process.pid()) == 'S');
    assert!(matches!(tracer.stop(&process, process.pid(), Request::default()).unwrap(), Outcome::Asleep));
    assert!(matches!(tracer.stop(&process, std::process::id(), Request::default()).unwrap(), Outcome::Ended));
    let unless = Some((process.mappings().unwrap()[0].start, u32::from_ne_bytes(*b"\x7fELF")));
    let outcome = tracer.stop(&process, thread(&process, "signalling"), Request { unless, ..Request::default() });
    assert!(matches!(outcome.unwrap(), Outcome::Declined));
}

#[test]
fn a_job_control_stop_outlasts_the_look() {
    let (running, process) = fragile();
    let tid = thread(&process, "signalling");
    running.signal(Signal::SIGSTOP);
    wait_until("it is stopped", || state(&process, tid) == 'T');
    let mut tracer = Tracer::default();
    let mut look = || {
        let outcome = tracer.stop(&process, tid, Request::default()).unwrap();
        let Outcome::Stopped(stopped) = outcome else { panic!("{outcome:?}") };
        wait_until("it is stopped again", || state(&process, tid) == 'T');
        (stopped.registers().collect::<Vec<_>>(), stopped.stack().to_vec())
    };
    assert_eq!(look(), look());
}

#[test]
fn a_hold_ends_by_itself() {
    let (mut running, process) = fragile();
    let mut tracer = Tracer::default();
    let tid = thread(&process, "signalling");
    let hold = Request { hold: true, ..Request::default() };
    wait_until("a hold is short enough", || {
        let Outcome::Stopped(mut stopped) = tracer.stop(&process, tid, hold).unwrap() else { return false };
        let state = state(&process, tid);
        stopped.release() && state == 't'
    });
    let Outcome::Stopped(mut stopped) = tracer.stop(&process, tid, hold).unwrap() else { panic!("it never sleeps") };
    std::thread::sleep(LONGEST_HOLD);
    running.send("");
    assert_eq!(running.expect("faults"), "0");
    assert!(!stopped.release());
}
