//! Preparing a command so that the JVMs it starts record exact inlining.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use crate::tracked::PRECISE_FLAG;
use crate::{Options, discovery};

const OPTIONS_VARIABLE: &str = "JAVA_TOOL_OPTIONS";

/// The command for `program` and `arguments`, with the flag for every JVM that it is known to start.
pub(crate) fn command(program: &OsString, arguments: &[OsString], wanted: &Options) -> Command {
    let flags = ["-XX:+UnlockDiagnosticVMOptions".to_owned(), format!("-XX:+{PRECISE_FLAG}")];
    let mut command = Command::new(program);
    if program.to_str().is_some_and(discovery::is_launcher) {
        // Unlike the variable, arguments do not make the JVM print a line about them.
        command.args(flags);
    } else if !wanted.keeps_environment {
        // The user's own options come last, and so win.
        let mut options = OsString::from(flags.join(" "));
        if let Some(own) = env::var_os(OPTIONS_VARIABLE) {
            options.push(" ");
            options.push(own);
        }
        command.env(OPTIONS_VARIABLE, options);
    }
    if wanted.needs_standard_output {
        command.stdout(std::io::stderr());
    }
    command.args(arguments);
    command
}
