//! Whether a process can be asked to attach without coming to harm. The request is a SIGQUIT, which kills a process
//! that has no handler, and means "exit" to many that have one.

use std::thread::sleep;
use std::time::Duration;

use jlume_linux::{MappedFile, Process};
use nix::sys::signal::Signal;

use super::Error;
use crate::hsperf::{self, PerfData};

/// Fails for a stopped or frozen process, which would carry out a request long after its sender gave up.
pub(super) fn check_running(process: &Process) -> Result<(), Error> {
    // A sampling tracer stops a thread for a moment, and a debugger for long.
    for _ in 0..20 {
        if !process.is_alive() {
            return Err(Error::Ended);
        }
        let waits_in = process.proc_text("wchan").unwrap_or_default();
        match process.stat()?.state {
            'T' => break,
            't' => sleep(Duration::from_millis(5)),
            _ if waits_in.contains("freezer") || waits_in.contains("refrigerator") => break,
            _ => return Ok(()),
        }
    }
    Err(Error::Stopped(process.pid()))
}

/// Fails unless the process runs a JVM now. One that has gone on to another program leaves its socket to that.
pub(super) fn check_is_jvm(process: &Process) -> Result<(), Error> {
    let mappings = process.mappings()?;
    if mappings.is_empty() {
        return Err(Error::Ended);
    }
    let has = |library: &str| mappings.iter().any(|mapping| mapping.path.contains(library));
    if has("/libj9vm") {
        return Err(Error::NoAttachMechanism);
    }
    if !has("/libjvm.so") && !is_image_with_attach(process) {
        return Err(if is_launcher(process) { Error::Starting } else { Error::NoAttachMechanism });
    }
    Ok(())
}

/// Fails unless a SIGQUIT would now start the attach listener.
pub(super) fn check_listens_for_signal(process: &Process) -> Result<(), Error> {
    check_is_jvm(process)?;
    let options = match PerfData::open(process).and_then(|data| data.read()) {
        Err(hsperf::Error::Starting) => return Err(Error::Starting),
        Ok(counters) if counters.text("sun.rt.jvmCapabilities").is_some_and(|bits| bits.starts_with('0')) => {
            return Err(Error::Disabled);
        }
        Ok(counters) => counters.text("java.rt.vmArgs").unwrap_or_default().to_owned(),
        // `JAVA_TOOL_OPTIONS` and its like hold flags too.
        Err(_) => process.proc_text("cmdline")? + &process.proc_text("environ")?,
    };
    let has_flag = |flag: &str| options.split(['\0', ' ', '=']).any(|word| word == flag);
    if has_flag("-XX:+DisableAttachMechanism") {
        return Err(Error::Disabled);
    }
    // Under these flags a handler, if there is one, is not the JVM's.
    if has_flag("-Xrs") || has_flag("-XX:+ReduceSignalUsage") {
        return Err(Error::NoSignalHandler);
    }
    let is_caught = process.status()?.sigcgt >> (Signal::SIGQUIT as u32 - 1) & 1 == 1;
    if is_caught { Ok(()) } else { Err(Error::NoSignalHandler) }
}

/// The launcher loads the JVM only after it has read its arguments.
fn is_launcher(process: &Process) -> bool {
    process.executable().is_ok_and(|path| path.ends_with("java"))
}

/// A native image holds the names of the classes that were built into it.
fn is_image_with_attach(process: &Process) -> bool {
    let executable = process.open_executable().and_then(|file| MappedFile::new(&file));
    executable.is_ok_and(|bytes| {
        let has = |text: &[u8]| memchr::memmem::find(bytes.as_ref(), text).is_some();
        has(b"com.oracle.svm.core.attach.") && has(b".attach_pid")
    })
}
