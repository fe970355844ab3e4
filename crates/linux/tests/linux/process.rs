use std::process::Command;

use jlume_linux::Process;
use jlume_testkit::{Running, native_program, wait_until};

#[test]
fn a_process_is_read_after_its_first_thread_has_ended() {
    let program = native_program("cc", "outliving").canonicalize().unwrap();
    let running = Running::ready(Command::new(&program).arg("word"));
    let process = Process::open(running.pid()).unwrap();
    wait_until("the first thread has ended", || process.stat().unwrap().state == 'Z');
    assert_eq!(process.arguments().unwrap()[1], "word");
    assert_eq!(process.executable().unwrap(), program);
    let mappings = process.mappings().unwrap();
    let library = mappings.iter().find(|mapping| mapping.path.contains("/libc.")).unwrap();
    process.open_mapped(library).unwrap();
    let mut magic = [0; 4];
    process.read(library.start, &mut magic).unwrap();
    assert_eq!(&magic, b"\x7fELF");
}
