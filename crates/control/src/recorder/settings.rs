//! What a recording records.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Error;

/// The settings that changes are applied to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Base {
    /// None of the JDK's events. The application's own are on unless they say otherwise.
    #[default]
    Empty,
    /// One of the JVM's own: `default` or `profile`.
    Named(String),
    /// The text of a `.jfc` file.
    Jfc(String),
}

/// A base, and changes to single settings. A JVM ignores those of events that it lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// What the changes apply to.
    pub base: Base,
    /// Values by event and setting.
    changes: BTreeMap<(String, String), String>,
}

impl Settings {
    /// A base with no changes.
    pub fn new(base: Base) -> Self {
        Self { base, changes: BTreeMap::new() }
    }

    /// Changes one setting, such as `threshold` of `jdk.FileRead` to `1 ms`.
    pub fn set(&mut self, event: &str, setting: &str, value: &str) {
        self.changes.insert((event.to_owned(), setting.to_owned()), value.to_owned());
    }

    /// Turns an event on, with these settings.
    pub fn enable(&mut self, event: &str, settings: &[(&str, &str)]) {
        self.set(event, "enabled", "true");
        settings.iter().for_each(|(setting, value)| self.set(event, setting, value));
    }

    /// Applies the changes of `other`.
    pub fn extend(&mut self, other: &Self) {
        self.changes.extend(other.changes.clone());
    }

    /// Whether any single setting is changed.
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Refuses what the JVM would silently ignore although it was asked for by name.
    pub fn check_supported_by(&self, java_version: u32) -> Result<(), Error> {
        let filters_methods = |event: &str| self.changes.contains_key(&(event.to_owned(), "filter".to_owned()));
        if java_version < 25 && (filters_methods("jdk.MethodTiming") || filters_methods("jdk.MethodTrace")) {
            return Err(Error::NoMethodTracing(java_version));
        }
        Ok(())
    }

    /// The changes as the text of a `.jfc` file.
    pub(super) fn changes_as_jfc(&self) -> String {
        let escape =
            |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
        let mut jfc = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration version=\"2.0\">\n");
        for ((event, setting), value) in &self.changes {
            let [event, setting, value] = [event, setting, value].map(|text| escape(text));
            let _ = writeln!(jfc, "<event name=\"{event}\"><setting name=\"{setting}\">{value}</setting></event>");
        }
        jfc + "</configuration>\n"
    }
}
