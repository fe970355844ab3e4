//! The capture loop.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jlume_linux::{Process, host};
use jlume_model::Profile;

use crate::jfr::{self, JfrSource, Wanted};
use crate::options::is_counted;
use crate::perf::{PerfSource, Scope};
use crate::recorder::Recorder;
use crate::source::Source;
use crate::tracked::Tracked;
use crate::{Error, Options, discovery, launch, sampler, watch};

/// Whether the target is still there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It runs, or is stopped.
    Running,
    /// It has ended.
    Ended,
}

/// A recording in progress. Sampling stops when it is finished or dropped.
pub struct Capture {
    sources: Vec<Box<dyn Source>>,
    recorder: Recorder,
    process: Process,
    /// Readable once the process has ended, on kernels that have it.
    exit_notice: Option<OwnedFd>,
    /// Whether to go on while a process lives that the launched command has left behind.
    follows_survivors: bool,
}

impl Capture {
    /// Starts sampling a running process.
    pub fn attach(process: &Process, options: &Options) -> Result<Self, Error> {
        let (mut wanted, outside) = Wanted::split(options);
        check(&outside)?;
        let mut recorder = Recorder::new(options.low_memory);
        recorder.modules.share();
        recorder.profile.provenance.target = discovery::name(process);
        // The JVM works for a while to start Flight Recorder, which is no part of the profile.
        let mut jfr = JfrSource::attach(process, &wanted, &mut recorder)?;
        let mut start = host::monotonic();
        let mut sources = match attach_outside(process, &outside, &mut recorder) {
            Err(denied) if wanted.stand_in(&denied, &outside) => {
                drop(jfr);
                jfr = JfrSource::instead(process, &wanted, denied, &mut recorder).map(Some)?;
                start = host::monotonic();
                Vec::new()
            }
            sources => sources?,
        };
        sources.extend(jfr.map(JfrSource::boxed));
        Ok(Self::new(sources, recorder, process.clone(), start))
    }

    /// Starts a program, and samples it and every process that it starts from their first instruction.
    pub fn launch(program: &OsString, arguments: &[OsString], options: &Options) -> Result<(Self, Child), Error> {
        let (wanted, outside) = Wanted::split(options);
        check(&outside)?;
        if outside.has("malloc") {
            return Err(Error::NeedsTarget("malloc".to_owned()));
        }
        let mut recorder = Recorder::new(options.low_memory);
        let words: Vec<_> =
            std::iter::once(program).chain(arguments).map(|word| word.to_string_lossy().into_owned()).collect();
        recorder.profile.provenance.target = discovery::command_name(&words);
        let preset = jfr::preset(program, arguments, &wanted)?;
        let flags = preset.iter().flat_map(|(preset, _)| preset.flags()).map(OsString::from);
        let mut command =
            launch::command(program, &flags.chain(arguments.iter().cloned()).collect::<Vec<_>>(), options);
        let failed = |error| Error::Launch(words[0].clone(), error);
        let start = host::monotonic();
        let (mut sources, child) = launch_outside(&outside, &mut recorder, || command.spawn().map_err(failed))?;
        let process = Process::open(child.id()).map_err(failed)?;
        sources.extend(JfrSource::launched(&process, &wanted, preset).map(JfrSource::boxed));
        Ok((
            Self { follows_survivors: options.duration.is_some(), ..Self::new(sources, recorder, process, start) },
            child,
        ))
    }

    /// Starts sampling every process, or those of the cgroup with this folder.
    pub fn all(cgroup: Option<&Path>, options: &Options) -> Result<Self, Error> {
        check(options)?;
        if let Some(event) = options.events.iter().find(|event| *event != "cpu" && !is_counted(event)) {
            return Err(Error::NeedsTarget(event.clone()));
        }
        let open = |path: &Path| {
            let folder = File::open(path).ok().filter(|_| path.join("cgroup.procs").exists());
            folder.map(Arc::new).ok_or_else(|| Error::NoCgroup(path.display().to_string()))
        };
        let (scope, mut recorder) = (Scope::Cpus(cgroup.map(open).transpose()?), Recorder::new(options.low_memory));
        // Each process that is sampled is held by a descriptor.
        host::raise_descriptor_limit();
        let start = host::monotonic();
        let cpu = options.for_clocks().map(|options| PerfSource::cpu(&scope, &options, &mut recorder)).transpose()?;
        let sources = cpu.into_iter().chain(PerfSource::counted(&scope, options, &mut recorder)?).map(boxed).collect();
        // Only jlume's own end ends such a capture.
        let own = Process::open(std::process::id()).map_err(Error::Perf)?;
        let mut capture = Self::new(sources, recorder, own, start);
        let provenance = &mut capture.recorder.profile.provenance;
        (provenance.pid, provenance.target) =
            (None, Some(cgroup.map_or("every process".into(), Path::to_string_lossy).into_owned()));
        Ok(capture)
    }

    fn new(sources: Vec<Box<dyn Source>>, mut recorder: Recorder, process: Process, start: Duration) -> Self {
        let start = recorder.timestamp(start);
        let provenance = &mut recorder.profile.provenance;
        (provenance.pid, provenance.host, provenance.start) = (Some(process.pid()), host::name(), Some(start));
        Self { sources, recorder, exit_notice: process.exit_notice().ok(), process, follows_survivors: false }
    }

    /// The process that is sampled.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Waits until there are samples to collect, a signal arrives or `deadline` passes, and collects what is due.
    pub fn advance(&mut self, deadline: Instant) -> Result<State, Error> {
        let due = self.sources.iter().map(|source| source.due()).fold(deadline, Instant::min);
        let watched: Vec<_> = self.sources.iter().map(|source| source.descriptors()).collect();
        let counts: Vec<_> = watched.iter().map(Vec::len).collect();
        let descriptors: Vec<_> =
            watched.into_iter().flatten().chain(self.exit_notice.as_ref().map(AsFd::as_fd)).collect();
        let mut readable = host::wait(&descriptors, due.saturating_duration_since(Instant::now())).into_iter();
        let now = Instant::now();
        for (source, count) in self.sources.iter_mut().zip(counts) {
            if readable.by_ref().take(count).filter(|is_readable| *is_readable).count() > 0 || source.due() <= now {
                source.collect(&mut self.recorder)?;
            }
        }
        let has_ended = readable.next().unwrap_or_else(|| !self.process.is_alive());
        if has_ended { self.after_the_end() } else { Ok(State::Running) }
    }

    fn after_the_end(&mut self) -> Result<State, Error> {
        if self.exit_notice.take().is_some() {
            self.sources.iter_mut().try_for_each(|source| source.collect(&mut self.recorder))?;
        }
        let Some(survivor) = self.recorder.running().find(|process| process.is_alive()).map(Process::pid) else {
            return Ok(State::Ended);
        };
        if self.follows_survivors {
            return Ok(State::Running);
        }
        let note =
            format!("Process {survivor} outlived the command that started it; with -d it is sampled for that long.");
        self.recorder.profile.provenance.note(note);
        Ok(State::Ended)
    }

    /// What has been collected since the start, or since [`Self::clear_recorded`].
    pub fn profile(&mut self) -> &Profile {
        let pids: Vec<_> = self.recorder.processes.keys().copied().collect();
        pids.into_iter().for_each(|pid| self.recorder.describe(pid));
        self.recorder.profile.provenance.end = Some(self.recorder.timestamp(host::monotonic()));
        &self.recorder.profile
    }

    /// Drops what [`Self::profile`] has just returned, so that a long recording has bounded memory.
    pub fn clear_recorded(&mut self) {
        self.recorder.clear_recorded();
    }

    /// Stops sampling. A source that fails to finish leaves a note, and costs nothing that was collected.
    pub fn finish(mut self) -> Profile {
        let end = self.profile().provenance.end;
        for source in std::mem::take(&mut self.sources) {
            if let Err(error) = source.finish(&mut self.recorder) {
                self.recorder.profile.provenance.note(format!("The last samples are missing: {error}."));
            }
        }
        self.profile();
        self.recorder.profile.provenance.end = end;
        self.recorder.profile
    }
}

/// The sources that sample a running process from outside.
fn attach_outside(
    process: &Process,
    options: &Options,
    recorder: &mut Recorder,
) -> Result<Vec<Box<dyn Source>>, Error> {
    if options.events.is_empty() && !options.precise {
        return Ok(Vec::new());
    }
    let mut tracked = Tracked::attach(process, recorder.modules.clone())?;
    if options.precise {
        tracked.make_precise(process)?;
    }
    recorder.processes.insert(process.pid(), tracked);
    let mut sources =
        Vec::from_iter(PerfSource::counted(&Scope::Process(process.clone()), options, recorder)?.map(boxed));
    if options.has("malloc") {
        sources.push(boxed(PerfSource::malloc(process, recorder)?));
    }
    if let Some(options) = options.for_clocks() {
        let sampler = sampler::attach(process, &options, recorder)?;
        sources.extend(watch::around(sampler, &options, recorder));
    }
    Ok(sources)
}

/// The sources that sample the process that `spawn` starts from outside.
fn launch_outside(
    options: &Options,
    recorder: &mut Recorder,
    spawn: impl FnOnce() -> Result<Child, Error> + Send,
) -> Result<(Vec<Box<dyn Source>>, Child), Error> {
    let mut counted = PerfSource::counted(&Scope::Descendants, options, recorder)?;
    let events = counted.as_mut().map(PerfSource::events);
    let spawn = || match events {
        Some(events) => events.spawn(spawn),
        None => spawn(),
    };
    let (mut sources, child) = match options.for_clocks() {
        Some(options) => {
            let (sampler, child) = sampler::launch(&options, recorder, spawn)?;
            (watch::around(sampler, &options, recorder), child)
        }
        None => (Vec::new(), spawn()?),
    };
    sources.extend(counted.map(boxed));
    Ok((sources, child))
}

fn boxed(source: PerfSource) -> Box<dyn Source> {
    Box::new(source)
}

fn check(options: &Options) -> Result<(), Error> {
    if options.for_clocks().is_some_and(|options| options.rate.is_too_fast()) { Err(Error::TooFast) } else { Ok(()) }
}
