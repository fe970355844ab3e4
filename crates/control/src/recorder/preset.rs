//! A lease on a JVM that has yet to start, so that it records from its first instruction.

use std::io::Write;
use std::time::Duration;

use jlume_linux::Process;
use tempfile::{Builder, NamedTempFile};

use super::room::Room;
use super::{Configuration, Error, Lease, Limits, Local, Recording, Settings, State};
use crate::attach::{TempFolder, claim};

const PREFIX: &str = ".jlume-launch-";

/// The files and flags for a JVM of JDK 17 or later, which shares jlume's user and `/tmp`.
pub struct Preset {
    name: String,
    settings: Settings,
    duration: Option<Duration>,
    jfc: NamedTempFile,
    destination: NamedTempFile,
    room: Room,
}

impl Preset {
    /// Prepares what [`Lease::start`] would start. The settings have no base. `repository` is the JVM's
    /// `java.io.tmpdir`, if that is set.
    pub fn new(settings: Settings, duration: Option<Duration>, repository: Option<&str>) -> Result<Self, Error> {
        let own = Process::open(std::process::id())?;
        remove_leftovers(&own);
        let mut room = Room::default();
        room.admit(&own, repository.map(str::to_owned).into_iter().chain([TempFolder::path("")]))?;
        let file = |ending| {
            let file = Builder::new().prefix(PREFIX).suffix(ending).tempfile_in(TempFolder::path(""));
            file.inspect(|file| claim(file.as_file()))
        };
        let mut jfc = file(".jfc")?;
        jfc.write_all(settings.changes_as_jfc().as_bytes())?;
        Ok(Self { name: Lease::new_name(), settings, duration, jfc, destination: file(".jfr")?, room })
    }

    /// The flags to give `java`.
    pub fn flags(&self) -> [String; 3] {
        let (name, seconds) = (&self.name, super::seconds(Lease::term(self.duration)));
        let (jfc, destination) = (self.jfc.path().display(), self.destination.path().display());
        [
            format!("-XX:FlightRecorderOptions:{}", Configuration::DEEPEN),
            format!("-XX:StartFlightRecording:name={name},settings={jfc},filename={destination},duration={seconds}s"),
            "-Xlog:jfr+startup=off".to_owned(),
        ]
    }

    /// Takes over the recording of the process that has just been started with the flags.
    pub fn adopt(self, process: &Process) -> Result<Lease, Error> {
        let limits = Limits { duration: Some(Lease::term(self.duration)), ..Limits::default() };
        let recording = Recording { id: None, name: self.name, state: State::Running, limits };
        let local = Local::adopt(process, &recording, self.destination, self.jfc, self.room)?;
        Ok(Lease::adopt(Box::new(local), self.settings, self.duration, recording))
    }
}

/// Removes the files of a killed jlume, once the JVM that it started has long been done with them.
fn remove_leftovers(own: &Process) -> Option<()> {
    let folder = TempFolder::of(own).ok()?;
    folder.abandoned(PREFIX, 2 * Lease::TERM).ok().map(|names| names.iter().for_each(|name| folder.remove(name)))
}
