//! Flight Recorder as a source: allocation, locks, leaks and the rest of what only the JVM itself knows.
//!
//! Talking to the JVM can take seconds, so a thread does it, and the other sources never wait.

mod allocated;
mod launch;
mod part;
mod wanted;

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jlume_control::attach;
use jlume_control::recorder::{self, Lease, Local, Part, Preset, Recorder as _};
use jlume_linux::Process;
use jlume_model::Profile;

pub(crate) use self::launch::preset;
use self::part::ThreadIds;
pub(crate) use self::wanted::Wanted;
use crate::Error;
use crate::recorder::Recorder;
use crate::source::Source;

const POLL: Duration = Duration::from_millis(250);
/// How long a burst of costly events lasts, and the time from one to the next.
const BURST: Duration = Duration::from_millis(200);
const BURST_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct JfrSource {
    parts: Receiver<Profile>,
    /// A message asks the worker to finish. Dropping this makes it discard the recording.
    requests: Option<Sender<()>>,
    worker: Option<JoinHandle<Result<(), Error>>>,
    due: Instant,
}

impl JfrSource {
    /// Starts recording in a running JVM. `None` if nothing is wanted, or `all` has to do without.
    pub fn attach(process: &Process, wanted: &Wanted, recorder: &mut Recorder) -> Result<Option<Self>, Error> {
        if !wanted.is_anything() {
            return Ok(None);
        }
        match Session::attach(process, wanted) {
            Ok(session) => Ok(Some(Self::spawn(move |parts, requests| session.run(parts, requests)))),
            Err(error) => excuse(error, wanted, &mut recorder.profile).map(|()| None),
        }
    }

    /// Starts recording in place of the samplers outside. If that fails too, `denied` is what the user has to mend.
    pub fn instead(process: &Process, wanted: &Wanted, denied: Error, recorder: &mut Recorder) -> Result<Self, Error> {
        let Ok(Some(source)) = Self::attach(process, wanted, recorder) else { return Err(denied) };
        let missing = if wanted.is_all { ", and there are no wall-clock samples" } else { "" };
        recorder.profile.provenance.note(format!("Flight Recorder took the CPU samples{missing}: {denied}."));
        Ok(source)
    }

    pub fn boxed(self) -> Box<dyn Source> {
        Box::new(self)
    }

    /// Records a command that has just been started: from its start if that was with the flags of `preset`, and
    /// otherwise from when its first JVM can be attached to.
    pub fn launched(process: &Process, wanted: &Wanted, preset: Option<(Preset, u32)>) -> Option<Self> {
        let (process, wanted) = (process.clone(), wanted.is_anything().then(|| wanted.clone())?);
        let adopted =
            preset.map(|(preset, version)| Ok(Session::new(preset.adopt(&process)?, &process, &wanted, version)));
        Some(Self::spawn(move |parts, requests| {
            let mut first = Profile::default();
            let session = adopted.unwrap_or_else(|| Session::attach_when_up(&process, &wanted, requests, &mut first));
            let session = session.map(Some).or_else(|error| excuse(error, &wanted, &mut first).map(|()| None))?;
            let _ = parts.send(first);
            session.map_or(Ok(()), |session| session.run(parts, requests))
        }))
    }

    fn spawn(work: impl FnOnce(&Sender<Profile>, &Receiver<()>) -> Result<(), Error> + Send + 'static) -> Self {
        let ((sender, parts), (requests, receiver)) = (channel(), channel());
        let worker = thread::spawn(move || work(&sender, &receiver));
        Self { parts, requests: Some(requests), worker: Some(worker), due: Instant::now() }
    }

    fn join(&mut self) -> Result<(), Error> {
        self.requests = None;
        let outcome = self.worker.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Lets `all` go on without Flight Recorder.
fn excuse(error: recorder::Error, wanted: &Wanted, profile: &mut Profile) -> Result<(), Error> {
    if wanted.is_required() {
        return Err(error.into());
    }
    profile.provenance.note(format!(
        "Allocation, lock, leak, GC, I/O and custom events are missing, as Flight Recorder is unavailable: {error}."
    ));
    Ok(())
}

impl Source for JfrSource {
    fn due(&self) -> Instant {
        self.due
    }

    fn collect(&mut self, recorder: &mut Recorder) -> Result<(), Error> {
        self.due = Instant::now() + POLL;
        let outcome = if self.worker.as_ref().is_some_and(JoinHandle::is_finished) { self.join() } else { Ok(()) };
        self.parts.try_iter().for_each(|part| recorder.profile.merge(&part));
        outcome
    }

    fn finish(mut self: Box<Self>, recorder: &mut Recorder) -> Result<(), Error> {
        self.requests.as_ref().inspect(|requests| _ = requests.send(()));
        let outcome = self.join();
        self.collect(recorder).and(outcome)
    }
}

impl Drop for JfrSource {
    fn drop(&mut self) {
        let _ = self.join();
    }
}

/// A recording in progress.
struct Session {
    lease: Lease,
    wanted: Wanted,
    java_version: u32,
    ids: ThreadIds,
}

impl Session {
    fn new(lease: Lease, process: &Process, wanted: &Wanted, java_version: u32) -> Self {
        Self { lease, wanted: wanted.clone(), java_version, ids: ThreadIds::of(process) }
    }

    fn attach(process: &Process, wanted: &Wanted) -> Result<Self, recorder::Error> {
        let mut local = Local::attach(process)?;
        let version = local.java_version()?;
        let settings = wanted.settings(version);
        settings.check_supported_by(version)?;
        Ok(Self::new(Lease::start(Box::new(local), settings, wanted.duration)?, process, wanted, version))
    }

    fn attach_when_up(
        command: &Process,
        wanted: &Wanted,
        requests: &Receiver<()>,
        profile: &mut Profile,
    ) -> Result<Self, recorder::Error> {
        let start = Instant::now();
        let mut failure = attach::Error::NoAttachMechanism.into();
        while requests.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
            let Some(jvm) = launch::java_process_under(command) else { continue };
            match Self::attach(&jvm, wanted) {
                // A script may ask `java` for its version before it starts the real thing.
                Err(_) if !jvm.is_alive() => failure = attach::Error::Ended.into(),
                result => {
                    let (pid, delay) = (jvm.pid(), start.elapsed().as_secs_f64());
                    return result.inspect(|_| {
                        profile.provenance.note(format!(
                            "Flight Recorder's events are only those of process {pid}, from {delay:.1} s after the start; \
                             they are there from the start if the command is java itself, of JDK 17 or later."
                        ));
                    });
                }
            }
        }
        Err(failure)
    }

    /// Keeps recording until there is a request, or nobody left to make one.
    fn run(mut self, parts: &Sender<Profile>, requests: &Receiver<()>) -> Result<(), Error> {
        let _ = parts.send(self.opening());
        let burst = self.wanted.burst(self.java_version);
        let mut next_burst = Instant::now() + Duration::from_secs(1);
        let mut ending = Profile::default();
        loop {
            match requests.recv_timeout(POLL) {
                Ok(()) => break,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.lease.is_due() {
                self.note_lapse(&mut ending);
                self.ids.update();
                match self.lease.renew() {
                    Ok(part) => _ = parts.send(read(&part, &self.wanted, &self.ids, false)?),
                    Err(recorder::Error::NoRoom(_)) => {
                        if !self.make_room(parts)? {
                            _ = parts.send(ending);
                            return Ok(());
                        }
                    }
                    // A JVM that is stopped or busy is asked again, and a lapse noted if it comes to one.
                    Err(_) if self.lease.is_due() => {}
                    Err(error) => {
                        ending.provenance.note(format!("Some of Flight Recorder's events are missing: {error}."))
                    }
                }
            }
            if let Some(settings) = burst.as_ref().filter(|_| next_burst <= Instant::now()) {
                next_burst = Instant::now() + BURST_INTERVAL;
                let _ = self.lease.add_briefly(settings, BURST);
            }
        }
        self.note_lapse(&mut ending);
        self.ids.update();
        let _ = parts.send(ending);
        let mut last = read(&self.lease.finish()?, &self.wanted, &self.ids, true)?;
        if self.wanted.has("leak") && last.table("leak").is_none() {
            last.provenance
                .note("There are no leak samples, as no sampled object lived through a collection; record for longer.");
        }
        let _ = parts.send(last);
        Ok(())
    }

    /// Takes the events out of a JVM whose disk is too full for a second recording, and says whether it records again.
    fn make_room(&mut self, parts: &Sender<Profile>) -> Result<bool, Error> {
        let (part, resumed) = (self.lease.pause()?, self.lease.resume());
        let mut profile = read(&part, &self.wanted, &self.ids, resumed.is_err())?;
        profile.provenance.note(match &resumed {
            Ok(()) => "Flight Recorder's events are missing for moments in which its small disk was freed.".to_owned(),
            Err(error) => format!("Flight Recorder was stopped early: {error}."),
        });
        let _ = parts.send(profile);
        Ok(resumed.is_ok())
    }

    fn opening(&self) -> Profile {
        let mut profile = Profile::default();
        profile.provenance.sampler = self.wanted.has("cpu").then(|| "Flight Recorder".to_owned());
        self.wanted.tables(self.java_version).for_each(|event| _ = profile.table_mut(&event));
        self.wanted.notes(self.java_version).for_each(|note| profile.provenance.note(note));
        profile
    }

    fn note_lapse(&mut self, profile: &mut Profile) {
        if self.lease.has_lapsed() && self.lease.is_alive() {
            profile.provenance.note(
                "Flight Recorder's events are missing for part of the time: jlume or the JVM was held up for so long \
                 that the recording ended by itself.",
            );
        }
    }
}

fn read(part: &Part, wanted: &Wanted, ids: &ThreadIds, is_last: bool) -> Result<Profile, recorder::Error> {
    let mut profile = part::read(part.as_ref(), wanted, ids, is_last)?;
    if wanted.is_all && profile.table("exceptions").is_some() {
        profile.provenance.note(
            "The exception stacks are a sample, to keep a storm cheap; the counter exceptions.created has the total.",
        );
    }
    Ok(profile)
}
