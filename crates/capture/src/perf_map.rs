//! The names of a JVM's generated code, for tools that read `/tmp/perf-PID.map`.

use std::ops::Range;

use jlume_linux::Process;
use jlume_model::Symbols;
use jlume_unwind::Modules;

use crate::Error;
use crate::tracked::Tracked;

/// Each piece of code that the JVM has generated so far, by rising address. With `unfold`, the code of inlined methods
/// is a piece of its own, named `caller->callee`.
pub fn code_map(process: &Process, unfold: bool) -> Result<Vec<(Range<u64>, String)>, Error> {
    let Tracked { target, mut unwinder, .. } = Tracked::attach(process, Modules::default())?;
    let jvm = unwinder.hotspot(&target)?.ok_or(Error::NoGeneratedCode(process.pid()))?;
    Ok(jvm.code_map(unfold, &target, &mut Symbols::default()))
}
