//! Where the JVM and other writers put the environment, system properties and command lines.

use crate::notation::java;
use crate::{Event, Type};

/// What becomes of the secrets in an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Secret {
    /// The whole event goes.
    Event,
    /// These fields become null.
    Fields(&'static [&'static str]),
}

/// The one field that keeps its first word, which is the main class or jar and names the program.
pub(super) const PROGRAM: &str = "javaArguments";

/// What is secret in events of a type.
pub(super) fn of(ty: &Type) -> Option<Secret> {
    Some(match java::builtin(ty)? {
        "InitialEnvironmentVariable" | "InitialSystemProperty" | "InitialSecurityProperty" | "SystemProcess" => {
            Secret::Event
        }
        // JRockit's.
        "Environment" | "SystemProperties" | "Processes" => Secret::Event,
        "JVMInformation" => Secret::Fields(&["jvmArguments", "jvmFlags", PROGRAM]),
        "JavaAgent" | "NativeAgent" => Secret::Fields(&["options"]),
        "ProcessStart" => Secret::Fields(&["command"]),
        "SecurityPropertyModification" | "StringFlag" => Secret::Fields(&["value"]),
        "StringFlagChanged" => Secret::Fields(&["oldValue", "newValue"]),
        _ => return None,
    })
}

/// Whether an event tells of a flag that nobody set, and whose value is thus no secret.
pub(super) fn is_default_flag(event: &Event) -> bool {
    java::builtin(event.ty()) == Some("StringFlag") && event.get("origin").as_str() == Some("Default")
}
