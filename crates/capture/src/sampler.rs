//! The choice of what takes CPU samples: perf, or where that is denied ptrace. Flight Recorder stands in when neither
//! is allowed.

use std::process::Child;

use jlume_linux::perf::{Attributes, EventCode};
use jlume_linux::{Process, ptrace};

use crate::perf::PerfSource;
use crate::ptrace::PtraceSource;
use crate::recorder::Recorder;
use crate::source::Source;
use crate::{Error, Options, Rate, Sampler};

/// A sampler that works from outside.
enum Choice {
    Perf,
    /// With the reason why it was chosen.
    Ptrace(String),
}

/// Whether this user may use the perf sampler on processes of their own.
pub(crate) fn check_perf() -> Result<(), Error> {
    let period = Rate::default().period().as_nanos() as u64;
    Attributes::new(EventCode::CPU_CLOCK).sampling(period).user_only().probe().map_err(Error::opening_event)
}

/// The same for the ptrace sampler.
pub(crate) fn check_ptrace() -> Result<(), Error> {
    ptrace::probe().map_err(|_| Error::PtraceDenied)
}

fn choose(options: &Options) -> Result<Choice, Error> {
    match options.sampler {
        Some(Sampler::Ptrace) => check_ptrace().map(|()| Choice::Ptrace("as asked".to_owned())),
        Some(_) => Ok(Choice::Perf),
        None => match check_perf() {
            Err(denied @ Error::PerfDenied(_)) if check_ptrace().is_ok() => {
                Ok(Choice::Ptrace(format!("because {denied}")))
            }
            checked => checked.map(|()| Choice::Perf),
        },
    }
}

/// Samples a running process, without its children.
pub(crate) fn attach(process: &Process, options: &Options, recorder: &mut Recorder) -> Result<Box<dyn Source>, Error> {
    Ok(match choose(options)? {
        Choice::Perf => Box::new(PerfSource::attach(process, options, recorder)?),
        Choice::Ptrace(why) => Box::new(PtraceSource::attach(process, options, &why, recorder)?),
    })
}

/// Samples the process that `spawn` starts, and all its descendants.
pub(crate) fn launch(
    options: &Options,
    recorder: &mut Recorder,
    spawn: impl FnOnce() -> Result<Child, Error> + Send,
) -> Result<(Box<dyn Source>, Child), Error> {
    Ok(match choose(options)? {
        Choice::Perf => {
            PerfSource::launch(options, recorder, spawn).map(|(perf, child)| (Box::new(perf) as _, child))?
        }
        Choice::Ptrace(why) => {
            let child = spawn()?;
            (Box::new(PtraceSource::launched(&child, options, &why, recorder)), child)
        }
    })
}
