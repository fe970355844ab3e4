//! `jlume jfr dump` and `jlume jfr stop`

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jlume_control::recorder::{Recording, State};
use jlume_linux::MappedFile;

use super::DEFAULT_NAME;
use super::target::{Target, TargetArgs};
use crate::commands::jfr::files;
use crate::destination::Destination;
use crate::{Usage, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The recording's name or id [default: the one that `jlume jfr start` started without a name]
    #[arg(long)]
    name: Option<String>,
    /// Write this file [default: SERVICE-HOST-TIMESTAMP.jfr]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep environment variables, system properties and command lines in the file
    #[arg(long)]
    keep_secrets: bool,
}

#[derive(clap::Args)]
pub struct StopArgs {
    #[command(flatten)]
    fetch: Args,
    /// Drop the recording's data, and write no file
    #[arg(long, conflicts_with_all = ["output", "keep_secrets"])]
    discard: bool,
}

pub fn dump(args: &Args) -> Result<()> {
    let mut target = args.target.connect()?;
    let recordings = target.recorder.list()?;
    // Copying harms nobody's recording, so a JVM's only one needs no name.
    let recording = match (&args.name, recordings.as_slice()) {
        (None, [only]) => only,
        _ => choose(&recordings, args.name.as_deref())?,
    };
    fetch(args, &mut target, recording)
}

pub fn stop(args: &StopArgs) -> Result<()> {
    let mut target = args.fetch.target.connect()?;
    let recordings = target.recorder.list()?;
    let recording = choose(&recordings, args.fetch.name.as_deref())?;
    // The JVM keeps the data until it is safe on this side.
    if !args.discard && recording.state != State::Waiting {
        fetch(&args.fetch, &mut target, recording)?;
    }
    target.recorder.discard(recording)?;
    say(&format!("Stopped recording \"{}\".", recording.name));
    Ok(())
}

fn fetch(args: &Args, target: &mut Target, recording: &Recording) -> Result<()> {
    let default = format!("{}.jfr", crate::output::default_stem(&target.service, &target.host));
    let destination = args.output.as_deref().map_or_else(|| Destination::by_default(default.as_ref()), prepare)?;
    save(&target.recorder.dump(recording)?, &destination, args.keep_secrets)
}

fn choose<'a>(recordings: &'a [Recording], name: Option<&str>) -> Result<&'a Recording> {
    let is_meant = |recording: &&Recording| match name {
        Some(name) => recording.name == name || recording.id.is_some_and(|id| name.parse() == Ok(id)),
        None => recording.name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-') == DEFAULT_NAME,
    };
    let describe = |recording: &Recording| match recording.id {
        Some(id) => format!("\"{}\" (id {id})", recording.name),
        None => format!("\"{}\"", recording.name),
    };
    let all = recordings.iter().map(describe).collect::<Vec<_>>().join(", ");
    match (recordings.iter().filter(is_meant).collect::<Vec<_>>().as_slice(), name) {
        ([only], _) => Ok(only),
        _ if recordings.is_empty() => bail!("the JVM has no recording; `jlume jfr start` starts one"),
        ([], Some(name)) => bail!("the JVM has no recording \"{name}\", only {all}"),
        _ => bail!("say which recording you mean with --name; the JVM has {all}"),
    }
}

/// Checks that a recording can be written to `path`.
pub fn prepare(path: &Path) -> Result<Destination> {
    let destination = Destination::new(path)?;
    if destination.is_terminal() {
        return Err(Usage("a recording is binary; send it to a file or a pipe".to_owned()).into());
    }
    if jlume_formats::Format::of_path(path).is_some_and(|format| format != jlume_formats::Format::Jfr) {
        let advice = "this command writes .jfr files; `jlume convert` makes the other formats from one";
        return Err(Usage(advice.to_owned()).into());
    }
    Ok(destination)
}

pub fn save(recording: &File, destination: &Destination, keep_secrets: bool) -> Result<()> {
    let bytes = MappedFile::new(recording)?;
    destination.write(|draft| {
        let mut out = BufWriter::new(draft);
        if keep_secrets {
            out.write_all(bytes.as_ref())?;
        } else {
            files::warn(&jlume_jfr::scrub::remove_secrets(bytes.as_ref(), &mut out)?.damage);
        }
        Ok(out.flush()?)
    })?;
    if destination.is_file() {
        say(&format!("Wrote {}", destination.path().display()));
    }
    Ok(())
}
