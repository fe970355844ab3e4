//! The server's settings, as its TOML file has them. docs/server.md describes each.
#![expect(missing_docs, reason = "the manual lists the fields")]

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jlume_capture::Rate;
use jlume_formats::duration;
use serde::{Deserialize, Deserializer, de};

use crate::Error;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    pub token_file: Option<PathBuf>,
    pub data_dir: Option<PathBuf>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub behind_proxy: bool,
    pub allow: Vec<String>,
    pub limits: Limits,
    pub continuous: Continuous,
    pub triggers: Triggers,
    pub push: Push,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub profile_time: Time,
    pub recording_time: Time,
    pub hertz: NonZeroU32,
    pub concurrent: NonZeroU16,
    pub recordings_size: Size,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Continuous {
    pub enabled: bool,
    pub events: Vec<Event>,
    pub hertz: NonZeroU32,
    pub fallback: bool,
    pub max_age: Time,
    pub max_size: Size,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Triggers {
    pub cpu: Option<f64>,
    pub cpu_for: Time,
    pub gc_pause: Option<Time>,
    pub stall: Option<Time>,
    pub before: Time,
    pub after: Time,
    pub keep: NonZeroU16,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Push {
    pub pyroscope: Option<Receiver>,
    pub otlp: Option<Receiver>,
    pub queue_size: Size,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receiver {
    pub url: String,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub authorization_file: Option<PathBuf>,
}

/// What can be recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    #[default]
    Cpu,
    Wall,
    Alloc,
    Lock,
    Leak,
    All,
}

impl Event {
    pub const NAMES: [&str; 6] = ["cpu", "wall", "alloc", "lock", "leak", "all"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// The table that holds it, unless it fills several.
    pub fn table(self) -> Option<&'static str> {
        (self != Self::All).then(|| self.name())
    }
}

/// A duration such as `"90s"`.
#[derive(Clone, Copy)]
pub struct Time(pub Duration);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        duration::parse_positive(&String::deserialize(input)?).map(Self).map_err(de::Error::custom)
    }
}

/// A number of bytes such as `"512MiB"`.
#[derive(Clone, Copy)]
pub struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        let bytes = [("KiB", 10), ("MiB", 20), ("GiB", 30)]
            .into_iter()
            .find_map(|(unit, shift)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(1 << shift));
        bytes.map(Self).ok_or_else(|| de::Error::custom("write a size such as 64KiB, 512MiB or 2GiB"))
    }
}

fn seconds(count: u64) -> Time {
    Time(Duration::from_secs(count))
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 7433).into(),
            token_file: None,
            data_dir: None,
            tls_cert: None,
            tls_key: None,
            behind_proxy: false,
            allow: vec!["*".to_owned()],
            limits: Limits::default(),
            continuous: Continuous::default(),
            triggers: Triggers::default(),
            push: Push::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            profile_time: seconds(300),
            recording_time: seconds(3600),
            hertz: const { NonZeroU32::new(1000).unwrap() },
            concurrent: const { NonZeroU16::new(8).unwrap() },
            recordings_size: Size(1 << 30),
        }
    }
}

impl Default for Continuous {
    fn default() -> Self {
        Self {
            enabled: true,
            events: vec![Event::Cpu],
            hertz: const { NonZeroU32::new(19).unwrap() },
            fallback: false,
            max_age: seconds(86_400),
            max_size: Size(1 << 30),
        }
    }
}

impl Default for Triggers {
    fn default() -> Self {
        Self {
            cpu: None,
            cpu_for: seconds(10),
            gc_pause: None,
            stall: None,
            before: seconds(300),
            after: seconds(120),
            keep: const { NonZeroU16::new(20).unwrap() },
        }
    }
}

impl Default for Push {
    fn default() -> Self {
        Self { pyroscope: None, otlp: None, queue_size: Size(64 << 20) }
    }
}

impl Triggers {
    pub(crate) fn any(&self) -> bool {
        self.cpu.is_some() || self.gc_pause.is_some() || self.stall.is_some()
    }
}

impl Config {
    /// Reads a TOML file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = std::fs::read_to_string(path).map_err(Error::file(path))?;
        // The parser's own message quotes the line, which may hold a receiver's password.
        toml::from_str(&text).map_err(|error| {
            let line = 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&c| c == b'\n').count();
            Error::Config(format!("{}, line {line}: {}", path.display(), error.message()))
        })
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let (continuous, has_tls) = (&self.continuous, self.tls_cert.is_some());
        let needs_history = self.triggers.any() || self.push.pyroscope.is_some() || self.push.otlp.is_some();
        let mut events = continuous.events.iter().enumerate();
        let faults = [
            (has_tls != self.tls_key.is_some(), "TLS needs both --tls-cert and --tls-key"),
            (
                !self.listen.ip().to_canonical().is_loopback() && !has_tls && !self.behind_proxy,
                "beyond loopback the token would travel in the clear; give --tls-cert and --tls-key, or \
                 --behind-proxy if a proxy ends TLS",
            ),
            (self.limits.hertz.max(continuous.hertz).get() > Rate::MOST_HERTZ, "hertz is too high; lower it"),
            (
                self.limits.profile_time.0.min(self.limits.recording_time.0).as_secs() == 0,
                "limits.profile_time and limits.recording_time must be 1s or more",
            ),
            (
                events.any(|(at, event)| {
                    matches!(event, Event::Leak | Event::All) || continuous.events[..at].contains(event)
                }),
                "continuous.events takes cpu, wall, alloc and lock, each once",
            ),
            (needs_history && !continuous.enabled, "triggers and push need continuous profiling; turn it on"),
            (self.triggers.cpu.is_some_and(|cores| cores.is_nan() || cores <= 0.0), "triggers.cpu must be above 0"),
        ];
        faults.into_iter().find(|(is_wrong, _)| *is_wrong).map_or(Ok(()), |(_, fault)| Err(fault.to_owned()))
    }

    pub(crate) fn data_folder(&self) -> Result<PathBuf, Error> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let state = variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        let folder = self.data_dir.clone().or_else(|| Some(state?.join("jlume")));
        folder.ok_or_else(|| Error::Config("HOME is not set; give --data-dir".to_owned()))
    }
}
