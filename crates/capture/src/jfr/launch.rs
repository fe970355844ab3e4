//! Recording a JVM that jlume starts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use jlume_control::recorder::{Preset, feature_release};
use jlume_linux::Process;

use super::wanted::Wanted;
use crate::{Error, discovery};

/// The flags that make `java` record from its start, and its feature release. Before JDK 17 they would make it print
/// on standard output, and without the module `jdk.jfr` they would keep it from starting.
pub(crate) fn preset(
    program: &OsString,
    arguments: &[OsString],
    wanted: &Wanted,
) -> Result<Option<(Preset, u32)>, Error> {
    let inherited = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"].map(|name| env::var_os(name).unwrap_or_default());
    let may_clash = arguments.iter().chain(&inherited).any(|words| {
        ["FlightRecorder", "--limit-modules"].iter().any(|option| words.to_string_lossy().contains(option))
    });
    let is_java = program.to_str().is_some_and(discovery::is_launcher) && !may_clash && wanted.is_anything();
    let Some(version) = is_java.then(|| version_with_recorder(program)).flatten().filter(|&version| version >= 17)
    else {
        return Ok(None);
    };
    let settings = wanted.settings(version);
    settings.check_supported_by(version)?;
    let inherited = inherited.iter().filter_map(|words| words.to_str()).flat_map(str::split_whitespace);
    let mut words = inherited.chain(arguments.iter().filter_map(|word| word.to_str())).rev();
    let repository = words.find_map(|word| std::path::absolute(word.strip_prefix("-Djava.io.tmpdir=")?).ok());
    match Preset::new(settings, wanted.duration, repository.as_deref().and_then(|folder| folder.to_str())) {
        // Attaching fails likewise, and `all` can go on without.
        Err(jlume_control::recorder::Error::NoRoom(_)) => Ok(None),
        preset => Ok(Some((preset?, version))),
    }
}

fn version_with_recorder(program: &OsString) -> Option<u32> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_bare = program == "java";
    let java = if is_bare {
        env::split_paths(&path).map(|folder| folder.join("java")).find(|java| java.is_file())?
    } else {
        PathBuf::from(program)
    };
    fs::metadata(java.canonicalize().ok()?.ancestors().nth(2)?.join("lib/jfr/default.jfc")).ok()?;
    // This option answers without starting a JVM.
    let banner = Command::new(program).arg("-fullversion").output().ok()?.stderr;
    feature_release(str::from_utf8(&banner).ok()?.split('"').nth(1)?)
}

/// A process that runs Java code: `root`, or failing that one of its descendants.
pub(super) fn java_process_under(root: &Process) -> Option<Process> {
    if discovery::runtime(root).is_some() {
        return Some(root.clone());
    }
    let lists = root.threads().ok()?.into_iter().flat_map(|tid| root.proc_text(&format!("task/{tid}/children")));
    let children = lists.flat_map(|list| list.split_whitespace().flat_map(str::parse).collect::<Vec<_>>());
    children.flat_map(Process::open).find_map(|child| java_process_under(&child))
}
