//! Flight Recorder through `FlightRecorderMXBean`.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use super::feeds::{Download, Feed, Rotation};
use super::{Base, Configuration, Error, Limits, Recorder, Recording, Settings, State};
use crate::jmx::Argument::{self, Boolean, Long, Map, Text, Texts};
use crate::jmx::{self, Client, Login, Reply, Value};

const RECORDER: &str = "jdk.management.jfr:type=FlightRecorder";
const RUNTIME: &str = "java.lang:type=Runtime";
const COMMANDS: &str = "com.sun.management:type=DiagnosticCommand";

/// What `JFR.start` gives a recording that has no limit. The bean gives none.
const DEFAULT_MAX_SIZE: u64 = 250 << 20;

/// The Flight Recorder of a JVM or native image with a JMX agent.
pub struct Remote(Client);

impl Remote {
    /// Connects and logs in.
    pub fn connect(login: Login) -> Result<Self, Error> {
        Ok(Self(Client::connect(login)?))
    }

    /// The JVM's main class or jar, and never one of its arguments.
    pub fn service(&mut self) -> Option<String> {
        let properties = self.0.attribute(RUNTIME, "SystemProperties").ok()?;
        let (_, command) = properties.value().string_map().find(|(name, _)| *name == "sun.java.command")?;
        let main = command.split(' ').next()?.rsplit('/').next()?;
        let is_class = main.rsplit('.').next()?.starts_with(char::is_uppercase);
        (is_class || main.ends_with(".jar")).then(|| main.to_owned())
    }

    /// The name that the JVM has for its machine, which behind a port forward is not the one connected to.
    pub fn host(&mut self) -> String {
        let name = self.0.attribute(RUNTIME, "Name").ok();
        let host = name.as_ref().and_then(|name| name.value().text()?.split_once('@'));
        host.map_or(self.0.address().host.as_str(), |(_, host)| host).to_owned()
    }

    fn invoke(&mut self, operation: &str, arguments: &[Argument]) -> Result<Reply, Error> {
        self.0.invoke(RECORDER, operation, arguments).map_err(unavailable_or_other)
    }

    fn number(&mut self, operation: &str, arguments: &[Argument]) -> Result<i64, Error> {
        Ok(self.invoke(operation, arguments)?.value().integer().ok_or(jmx::Error::Reply("a number was expected"))?)
    }

    /// A native image lacks the bean, and keeps its depth.
    fn deepen_stacks(&mut self) {
        let reply = self.0.invoke(COMMANDS, "jfrConfigure", &[Texts(&[])]).ok();
        let output = reply.as_ref().and_then(|reply| reply.value().text()).unwrap_or_default();
        if Configuration(output.to_owned()).can_deepen() {
            let _ = self.0.invoke(COMMANDS, "jfrConfigure", &[Texts(&[Configuration::DEEPEN])]);
        }
    }

    fn configure(&mut self, id: Argument, settings: &Settings) -> Result<(), Error> {
        match &settings.base {
            Base::Named(name) => drop(self.invoke("setPredefinedConfiguration", &[id, Text(name)])?),
            Base::Jfc(text) => drop(self.invoke("setConfiguration", &[id, Text(text)])?),
            Base::Empty => {}
        }
        if settings.has_changes() {
            let mut merged = Settings::default();
            for (key, value) in self.invoke("getRecordingSettings", &[id])?.value().string_map() {
                let (event, setting) = key.rsplit_once('#').unwrap_or_default();
                merged.set(event, setting, value);
            }
            merged.extend(settings);
            self.invoke("setConfiguration", &[id, Text(&merged.changes_as_jfc())])?;
        }
        Ok(())
    }

    /// Moves the end of a running recording to `duration` after its start.
    pub(crate) fn extend(&mut self, recording: &Recording, duration: Duration) -> Result<(), Error> {
        self.invoke("setRecordingOptions", &[id_of(recording), Map(&[("duration", timespan(duration))])]).map(drop)
    }

    /// Opens the data of a recording: as it is written if `is_ongoing`, otherwise of one that has stopped.
    pub(crate) fn open_stream(&mut self, recording: &Recording, is_ongoing: bool) -> Result<i64, Error> {
        let options = [("blockSize", (1 << 20).to_string()), ("streamVersion", "1.0".to_owned())];
        self.number("openStream", &[id_of(recording), Map(&options[..1 + usize::from(is_ongoing)])])
    }

    /// The next block as a `byte[]`, which is empty while the JVM has no more, or `null` at the end.
    pub(crate) fn read_stream(&mut self, stream: i64) -> Result<Reply, Error> {
        self.invoke("readStream", &[Long(stream)])
    }

    fn fetch(&mut self, stopped: &Recording) -> Result<File, Error> {
        let mut file = tempfile::tempfile()?;
        let stream = self.open_stream(stopped, false)?;
        while let Some(block) = self.read_stream(stream)?.value().bytes().filter(|block| !block.is_empty()) {
            file.write_all(block)?;
            if file.metadata()?.len() > super::MAX_RECORDING {
                return Err(Error::TooLarge);
            }
        }
        self.invoke("closeStream", &[Long(stream)])?;
        Ok(file)
    }
}

fn unavailable_or_other(error: jmx::Error) -> Error {
    match error {
        jmx::Error::Thrown { class, .. } if class.ends_with(".InstanceNotFoundException") => Error::Unavailable,
        other => other.into(),
    }
}

fn id_of(recording: &Recording) -> Argument<'static> {
    Long(recording.id.map_or(-1, u64::cast_signed))
}

fn timespan(duration: Duration) -> String {
    format!("{} s", super::seconds(duration))
}

fn parse_recording(info: Value) -> Option<Recording> {
    let positive = |name: &str| u64::try_from(info.item(name)?.integer()?).ok().filter(|&number| number > 0);
    let time = |name: &str| positive(name).map(Duration::from_secs);
    Some(Recording {
        id: Some(positive("id")?),
        name: info.item("name")?.text()?.to_owned(),
        state: State::named(info.item("state")?.text()?),
        limits: Limits { duration: time("duration"), max_age: time("maxAge"), max_size: positive("maxSize") },
    })
}

impl Recorder for Remote {
    fn java_version(&mut self) -> Result<u32, Error> {
        let version = self.0.attribute(RUNTIME, "SpecVersion")?;
        Ok(version
            .value()
            .text()
            .and_then(super::feature_release)
            .ok_or(jmx::Error::Reply("a version was expected"))?)
    }

    fn list(&mut self) -> Result<Vec<Recording>, Error> {
        let reply = self.0.attribute(RECORDER, "Recordings").map_err(unavailable_or_other)?;
        let recordings: Option<_> = reply.value().items().map(parse_recording).collect();
        Ok(recordings.ok_or(jmx::Error::Reply("a recording was expected"))?)
    }

    fn start(&mut self, name: &str, settings: &Settings, mut limits: Limits) -> Result<Recording, Error> {
        super::check_name(name)?;
        self.deepen_stacks();
        if limits == Limits::default() {
            limits.max_size = Some(DEFAULT_MAX_SIZE);
        }
        let mut options = vec![("name", name.to_owned()), ("disk", "true".to_owned())];
        options.extend(limits.duration.map(|duration| ("duration", timespan(duration))));
        options.extend(limits.max_age.map(|age| ("maxAge", timespan(age))));
        options.extend(limits.max_size.map(|size| ("maxSize", size.to_string())));
        let recording = Recording::started(self.number("newRecording", &[])?.cast_unsigned(), name, limits);
        let id = id_of(&recording);
        let started = self.invoke("setRecordingOptions", &[id, Map(&options)]).and_then(|_| {
            self.configure(id, settings)?;
            self.invoke("startRecording", &[id])
        });
        started.inspect_err(|_| _ = self.discard(&recording)).map(|_| recording)
    }

    fn dump(&mut self, recording: &Recording) -> Result<File, Error> {
        if recording.state != State::Running {
            return self.fetch(recording);
        }
        let id = self.number("cloneRecording", &[id_of(recording), Boolean(true)])?;
        let clone = Recording { id: Some(id.cast_unsigned()), ..recording.clone() };
        let file = self.fetch(&clone);
        self.discard(&clone).and(file)
    }

    fn finish(&mut self, recording: &Recording) -> Result<File, Error> {
        match self.invoke("stopRecording", &[id_of(recording)]) {
            // It has reached its deadline.
            Err(Error::Jmx(jmx::Error::Thrown { class, .. })) if class.ends_with(".IllegalStateException") => {}
            result => drop(result?),
        }
        let file = self.fetch(recording)?;
        self.discard(recording).map(|()| file)
    }

    fn discard(&mut self, recording: &Recording) -> Result<(), Error> {
        self.invoke("closeRecording", &[id_of(recording)]).map(drop)
    }

    fn is_alive(&mut self) -> bool {
        // The second call logs in anew, in case only the connection broke.
        self.java_version().is_ok() || self.java_version().is_ok()
    }

    fn feed(mut self: Box<Self>, settings: Settings) -> Result<Box<dyn Feed>, Error> {
        // The bean serves a recording that is still running from JDK 16 on.
        if self.java_version()? < 16 {
            return Ok(Box::new(Rotation::start(self, settings)?));
        }
        Ok(Box::new(Download::start(*self, &settings)?))
    }
}
