//! Flight Recorder through diagnostic commands.
//!
//! A JVM hands over data only by writing a file, so each is made ahead in its `/tmp`, and held open here. It can then
//! be read even after the JVM, and its container, have ended.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use jlume_linux::Process;
use tempfile::{NamedTempFile, TempPath};

use super::feeds::{Feed, Repository, Rotation};
use super::room::Room;
use super::{Base, Configuration, Error, Limits, Recorder, Recording, Settings, State};
use crate::attach::{self, Attached, TempFolder, names_in, open_written};

/// How long a JVM that ends a recording by itself may take to write it.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// A file that is younger than this may be about to be claimed.
const CLAIM_TIME: Duration = Duration::from_secs(1);

/// The Flight Recorder of a JVM on this machine.
pub struct Local {
    jvm: Attached,
    /// How the names of our files begin. The start time tells this JVM from an earlier one with its id.
    prefix: String,
    /// The files that the recordings started here write when they end, by recording name.
    destinations: HashMap<String, File>,
    room: Room,
    /// The files that the JVM was started with, which go when this does.
    _preset: Vec<TempPath>,
}

impl Local {
    /// Attaches to a JVM.
    pub fn attach(process: &Process) -> Result<Self, Error> {
        Self::new(Attached::to(process)?)
    }

    /// For a JVM that starts `recording` by itself. It may end before it is ever attached to.
    pub(super) fn adopt(
        process: &Process,
        recording: &Recording,
        destination: NamedTempFile,
        jfc: NamedTempFile,
        room: Room,
    ) -> Result<Self, Error> {
        let (file, path) = destination.into_parts();
        let destinations = [(recording.name.clone(), file)].into();
        Ok(Self {
            destinations,
            room,
            _preset: vec![path, jfc.into_temp_path()],
            ..Self::new(Attached::later(process)?)?
        })
    }

    fn new(jvm: Attached) -> Result<Self, Error> {
        let prefix = format!(".jlume-{}-{}-", jvm.inner_pid(), jvm.process().stat()?.starttime);
        Ok(Self { jvm, prefix, destinations: HashMap::new(), room: Room::default(), _preset: Vec::new() })
    }

    /// The folder where the JVM writes its chunks, once it has one.
    pub(crate) fn repository(jvm: &Attached) -> Option<String> {
        configuration(jvm).repository().map(str::to_owned)
    }

    /// Runs a command, and returns what follows `success` in its output. The JVM reports failure with status 0.
    fn command(&self, line: &str, success: &str) -> Result<String, Error> {
        let output = match self.jvm.command(line) {
            Err(attach::Error::Refused(why)) if why.contains("Unknown diagnostic command") => Err(Error::Unavailable),
            Ok(output) if output.contains("Flight Recorder can not be enabled") => Err(Error::Unavailable),
            result => Ok(result?),
        }?;
        let (_, rest) = output.split_once(success).ok_or_else(|| attach::Error::refusal(&output))?;
        Ok(rest.to_owned())
    }

    fn version(&self) -> Result<u32, Error> {
        let version = self.command("VM.version", "\nJDK ")?;
        Ok(super::feature_release(&version).ok_or_else(|| attach::Error::refusal(&version))?)
    }

    fn destination(&self, recording_name: &str) -> String {
        format!("{}{recording_name}.jfr", self.prefix)
    }

    fn scratch_name(&self) -> String {
        let nanos = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        format!("{}{nanos}-{}.tmp", self.prefix, std::process::id())
    }

    fn in_jvm(&self) -> Result<Vec<Recording>, Error> {
        // Newer JDKs would load Flight Recorder just to find nothing, and so fix its stack depth. Older ones load
        // nothing for `JFR.check`, and do for `JFR.configure`.
        if self.version().is_ok_and(|version| version > 11) && configuration(&self.jvm).is_untouched() {
            return Ok(Vec::new());
        }
        let output = self.command("JFR.check", "")?;
        let recordings: Vec<_> = output.lines().filter_map(parse_recording).collect();
        if recordings.is_empty() && !output.contains("No available recordings") {
            return Err(attach::Error::refusal(&output).into());
        }
        Ok(recordings)
    }

    fn open_destination(&self, recording: &Recording) -> io::Result<File> {
        open_written(self.jvm.process(), &TempFolder::path(&self.destination(&recording.name)))
    }

    fn written_len(&self, name: &str) -> io::Result<u64> {
        Ok(open_written(self.jvm.process(), &TempFolder::path(name))?.metadata()?.len())
    }

    /// Stops a recording, or waits while the JVM does so at its deadline or on its way out.
    fn end(&self, recording: &Recording) -> Result<(), Error> {
        let name = match (recording.id, recording.state) {
            (Some(id), _) => id.to_string(),
            (None, State::Running) => recording.name.clone(),
            (None, _) => return Ok(()),
        };
        let is_it = |other: &Recording| recording.id.map_or(other.name == name, |id| other.id == Some(id));
        let Err(failure) = self.command(&format!("JFR.stop name={name}"), "Stopped recording") else { return Ok(()) };
        let start = Instant::now();
        while self.jvm.process().is_alive() {
            match self.in_jvm().map(|all| all.into_iter().find(is_it)) {
                Ok(None) | Err(Error::Attach(attach::Error::NoAttachMechanism)) => break,
                Ok(Some(Recording { state: State::Running | State::Waiting, .. })) => return Err(failure),
                Err(Error::Attach(attach::Error::Stopped(_))) => return Err(failure),
                _ if start.elapsed() > WRITE_TIMEOUT => return Err(failure),
                _ => sleep(Duration::from_millis(20)),
            }
        }
        Ok(())
    }

    /// Removes what a killed jlume left. One that lives holds its file open, and loses nothing.
    fn remove_leftovers(&mut self) -> Result<(), Error> {
        // The JVM takes commands in turn, so it has carried out the last one of a dead jlume before it lists.
        let abandoned =
            self.jvm.folder().abandoned(&self.prefix, CLAIM_TIME).map_err(|error| self.jvm.unless_ended(error))?;
        let recordings = self.list()?;
        let is_listed = |name: &String| recordings.iter().any(|recording| self.destination(&recording.name) == *name);
        let is_empty = |name: &String| self.written_len(name).is_ok_and(|len| len == 0);
        let unused =
            abandoned.into_iter().filter(|name| name.ends_with(".tmp") || (!is_listed(name) && is_empty(name)));
        let lapsed = recordings.iter().filter(|recording| recording.id.is_none() && recording.is_leased());
        let names = lapsed.map(|recording| self.destination(&recording.name)).chain(unused);
        names.chain([self.jvm.trigger_name()]).for_each(|name| self.jvm.folder().remove(&name));
        Ok(())
    }

    /// The JVM writes to its repository, which it makes in `java.io.tmpdir`, and copies that to our file.
    fn check_room(&mut self, configuration: &Configuration) -> Result<(), Error> {
        let repository = configuration.repository().map(str::to_owned).or_else(|| {
            let properties = self.jvm.command("VM.system_properties").ok()?;
            properties.lines().find_map(|line| line.strip_prefix("java.io.tmpdir=")).map(str::to_owned)
        });
        self.room.admit(self.jvm.process(), repository.into_iter().chain([TempFolder::path("")]))
    }

    fn start_with(&self, mut line: String, settings: &Settings) -> Result<u64, Error> {
        let mut texts = Vec::new();
        match &settings.base {
            Base::Named(name) => line += &format!(" settings=\"{name}\""),
            Base::Jfc(text) => texts.push(text.clone()),
            Base::Empty => {}
        }
        if settings.has_changes() || settings.base == Base::Empty {
            texts.push(settings.changes_as_jfc());
        }
        let mut files = Vec::new();
        for text in texts {
            let mut file = self.jvm.folder().scratch(self.scratch_name()).map_err(attach::Error::TempFolder)?;
            file.file.write_all(text.as_bytes()).map_err(attach::Error::TempFolder)?;
            // A later file overrides an earlier one.
            line += &format!(" settings={}", file.path());
            files.push(file);
        }
        let rest = self.command(&line, "Started recording ").map_err(|error| match (error, files.first()) {
            (Error::Attach(attach::Error::Refused(why)), Some(file)) => {
                attach::Error::Refused(why.replace(&format!(" '{}'", file.path()), "")).into()
            }
            (error, _) => error,
        })?;
        Ok(rest.split('.').next().and_then(|id| id.parse().ok()).ok_or_else(|| attach::Error::refusal(&rest))?)
    }
}

/// Empty for a native image, which lacks the command.
fn configuration(jvm: &Attached) -> Configuration {
    Configuration(jvm.command("JFR.configure").unwrap_or_default())
}

/// The target could change or cut its file while it is parsed.
fn private_copy(file: &File) -> Result<File, Error> {
    let length = Some(jlume_linux::checked_len(file)?)
        .filter(|&length| length <= super::MAX_RECORDING)
        .ok_or(Error::TooLarge)?;
    let mut copy = tempfile::tempfile()?;
    match io::copy(&mut file.take(length), &mut copy)? {
        0 => Err(Error::Empty),
        _ => Ok(copy),
    }
}

impl Recorder for Local {
    fn java_version(&mut self) -> Result<u32, Error> {
        self.version()
    }

    fn list(&mut self) -> Result<Vec<Recording>, Error> {
        let mut recordings = self.in_jvm()?;
        let files = names_in(self.jvm.process(), &TempFolder::path(""));
        for file in files.map_err(|error| self.jvm.unless_ended(error))? {
            let Some(name) = file.strip_prefix(&self.prefix).and_then(|rest| rest.strip_suffix(".jfr")) else {
                continue;
            };
            let ended = Recording { id: None, name: name.to_owned(), state: State::Stopped, limits: Limits::default() };
            let is_written = || self.written_len(&file).is_ok_and(|len| len > 0);
            if recordings.iter().all(|recording| recording.name != name) && is_written() {
                recordings.push(ended);
            }
        }
        Ok(recordings)
    }

    fn start(&mut self, name: &str, settings: &Settings, mut limits: Limits) -> Result<Recording, Error> {
        super::check_name(name)?;
        let configuration = configuration(&self.jvm);
        self.remove_leftovers()?;
        self.check_room(&configuration)?;
        if !name.contains(super::lease::NAME) {
            limits.max_size = limits.max_size.or(self.room.most_to_keep());
        }
        if configuration.can_deepen() {
            self.jvm.command(&format!("JFR.configure {}", Configuration::DEEPEN))?;
        }
        let mut line = format!("JFR.start name=\"{name}\" disk=true");
        line.extend(limits.max_age.map(|age| format!(" maxage={}s", super::seconds(age))));
        line.extend(limits.max_size.map(|size| format!(" maxsize={size}")));
        let Some(duration) = limits.duration else {
            return Ok(Recording::started(self.start_with(line, settings)?, name, limits));
        };
        // Without a file to end in, a recording stays in the JVM for good, or lands in its working folder.
        let destination = self.destination(name);
        let file = self.jvm.folder().create(&destination).map_err(attach::Error::TempFolder)?;
        line += &format!(" duration={}s filename=\"{}\"", super::seconds(duration), TempFolder::path(&destination));
        let id = self.start_with(line, settings).inspect_err(|_| self.jvm.folder().remove(&destination))?;
        self.destinations.insert(name.to_owned(), file);
        Ok(Recording::started(id, name, limits))
    }

    fn dump(&mut self, recording: &Recording) -> Result<File, Error> {
        let Some(id) = recording.id else { return private_copy(&self.open_destination(recording)?) };
        let dump = self.jvm.folder().scratch(self.scratch_name()).map_err(attach::Error::TempFolder)?;
        self.command(&format!("JFR.dump name={id} filename={}", dump.path()), "Dumped recording")?;
        private_copy(&dump.file)
    }

    fn finish(&mut self, recording: &Recording) -> Result<File, Error> {
        let file = self.destinations.remove(&recording.name).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        self.discard(recording)?;
        private_copy(&file)
    }

    fn discard(&mut self, recording: &Recording) -> Result<(), Error> {
        self.end(recording)?;
        self.destinations.remove(&recording.name);
        // Any other name is not one that a file of ours bears.
        if super::check_name(&recording.name).is_ok() {
            self.jvm.folder().remove(&self.destination(&recording.name));
        }
        Ok(())
    }

    fn is_alive(&mut self) -> bool {
        self.jvm.process().is_alive()
    }

    fn is_short_of_room(&mut self, age: Duration) -> bool {
        self.room.is_running_out(self.jvm.process(), SystemTime::now() - age, || Self::repository(&self.jvm))
    }

    fn feed(mut self: Box<Self>, settings: Settings) -> Result<Box<dyn Feed>, Error> {
        // Before JDK 14 a chunk can only be read once it is finished.
        if self.java_version()? < 14 || configuration(&self.jvm).value("Repository path").is_none() {
            return Ok(Box::new(Rotation::start(self, settings)?));
        }
        Ok(Box::new(Repository::start(self.jvm.clone(), self, settings)?))
    }
}

/// Reads `Recording 1: name=shop duration=2m maxsize=1.2MB maxage=90s (running)`.
fn parse_recording(line: &str) -> Option<Recording> {
    const SECONDS: &[(&str, f64)] =
        &[("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)];
    const BYTES: &[(&str, f64)] =
        &[("bytes", 1.0), ("kB", 1024.0), ("MB", 1048576.0), ("GB", 1073741824.0), ("TB", 1099511627776.0)];
    let (id, rest) = line.strip_prefix("Recording ")?.split_once(": name=")?;
    let (mut rest, state) = rest.strip_suffix(')')?.rsplit_once(" (")?;
    let mut take = |label: &str, units: &[(&str, f64)]| {
        let (before, amount) = rest.rsplit_once(label)?;
        // The decimal mark is that of the JVM's locale.
        let number = |unit: &str| amount.strip_suffix(unit)?.replace(',', ".").parse::<f64>().ok();
        let amount = units.iter().find_map(|(unit, factor)| Some(number(unit)? * factor))?;
        rest = before;
        Some(amount)
    };
    let time = |seconds: f64| Duration::try_from_secs_f64(seconds).ok();
    let max_age = take(" maxage=", SECONDS).and_then(time);
    let max_size = take(" maxsize=", BYTES).map(|bytes| bytes as u64);
    let limits = Limits { duration: take(" duration=", SECONDS).and_then(time), max_age, max_size };
    Some(Recording { id: Some(id.parse().ok()?), name: rest.to_owned(), state: State::named(state), limits })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_the_fields_that_follow_it() {
        let line = "Recording 7: name=a (b) maxage=c duration=2m maxsize=1,5MB (delayed)";
        let limits = Limits { duration: Some(Duration::from_secs(120)), max_age: None, max_size: Some(3 << 19) };
        let expected = Recording { id: Some(7), name: "a (b) maxage=c".into(), state: State::Waiting, limits };
        assert_eq!(parse_recording(line), Some(expected));
    }
}
