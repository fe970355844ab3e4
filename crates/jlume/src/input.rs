//! What a command reads: a file, `-`, or a folder of Flight Recorder chunks.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jlume_formats::{ReadOptions, UNNAMED_EVENT};
use jlume_jfr::{Recording, is_recording};
use jlume_linux::MappedFile;
use jlume_model::{CPU_CLOCKS, Profile, SampleTable, Timestamp};

/// Enough of a file to tell a recording or an archive.
const HEAD: u64 = 4;

/// The content of one file.
pub enum Bytes {
    Mapped(MappedFile),
    Owned(Vec<u8>),
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Mapped(file) => file.as_ref(),
            Self::Owned(bytes) => bytes,
        }
    }
}

/// The unpacked content of an input: one part for a file, and one for each file in a folder or a zip archive.
pub fn bytes(path: &Path) -> Result<Vec<Bytes>> {
    let mut parts = Vec::new();
    for path in files(path)? {
        parts.extend(unpacked(&path).with_context(|| cannot_read(&path))?);
    }
    Ok(parts)
}

fn unpacked(path: &Path) -> Result<Vec<Bytes>> {
    let (mut file, mapped) = open(path)?;
    let bytes = match mapped {
        Some(mapped) => Bytes::Mapped(mapped),
        None => {
            let mut bytes = Vec::new();
            // A device need never end.
            (&mut file).take(HEAD).read_to_end(&mut bytes)?;
            if is_recording(&bytes) || jlume_formats::is_packed(&bytes) {
                file.read_to_end(&mut bytes)?;
            }
            Bytes::Owned(bytes)
        }
    };
    let parts = jlume_formats::unpack(bytes.as_ref())?;
    if matches!(parts[..], [Cow::Borrowed(_)]) {
        return Ok(vec![bytes]);
    }
    Ok(parts.into_iter().map(|part| Bytes::Owned(part.into_owned())).collect())
}

/// The sum of the profiles in these inputs. One that does not name its event is taken to hold `options.event`.
pub fn profile(paths: &[PathBuf], options: &ReadOptions) -> Result<Profile> {
    let mut sum: Option<Profile> = None;
    for path in paths {
        let recording = recording(path);
        for path in if recording.is_some() { vec![path.clone()] } else { files(path)? } {
            let profile =
                recording.as_deref().map_or_else(|| read(&path, options), |files| read_recording(files, options));
            let mut profile = profile.with_context(|| cannot_read(&path))?;
            options.event.iter().for_each(|event| answer_to(event, &mut profile));
            match &mut sum {
                Some(sum) => {
                    jlume_formats::merge(sum, profile).with_context(|| format!("cannot add {}", name(&path)))?
                }
                None => sum = Some(profile),
            }
        }
    }
    Ok(sum.unwrap_or_default())
}

/// The start and end of these inputs, if their headers tell: that is, if all are whole Flight Recorder files.
pub fn time_range(paths: &[PathBuf]) -> Option<(Timestamp, Timestamp)> {
    let files: Vec<_> = paths.iter().map(|path| recording(path)).collect::<Option<_>>()?;
    let files: Vec<_> = files.iter().flatten().map(AsRef::as_ref).collect();
    let range = Recording::open_files(&files).ok().filter(|recording| recording.damage().is_empty())?.time_range()?;
    Some((Timestamp::from_nanos(range.start.try_into().ok()?), Timestamp::from_nanos(range.end.try_into().ok()?)))
}

/// An input's files, if they are all uncompressed Flight Recorder files. A folder's are read as one recording.
fn recording(path: &Path) -> Option<Vec<MappedFile>> {
    // Opening a named pipe twice would lose what its writer sent the first time.
    let map = |path: &PathBuf| (path == "-" || path.is_file()).then(|| open(path).ok()?.1)?;
    files(path).ok()?.iter().map(|path| map(path).filter(|file| is_recording(file.as_ref()))).collect()
}

fn read_recording(files: &[MappedFile], options: &ReadOptions) -> Result<Profile> {
    let bytes: Vec<_> = files.iter().map(AsRef::as_ref).collect();
    Ok(jlume_formats::read_jfr(&bytes, options, Some(&|part| files.iter().for_each(|file| file.release(part))))?)
}

/// Gives the name `event` to the table that is meant by it: an unnamed one, or a CPU clock under another name.
fn answer_to(event: &str, profile: &mut Profile) {
    let is_meant = |name: &str| name == UNNAMED_EVENT || (CPU_CLOCKS.contains(&name) && CPU_CLOCKS.contains(&event));
    if profile.table(event).is_none()
        && let Some(table) = profile.tables.iter_mut().find(|table| is_meant(&table.event.name))
    {
        event.clone_into(&mut table.event.name);
    }
}

/// The table of `event`, or the main one, or an error that lists the events there are.
pub fn table<'a>(profile: &'a Profile, event: Option<&str>) -> Result<&'a SampleTable> {
    let names: Vec<_> = profile.tables.iter().map(|table| table.event.name.as_str()).collect();
    match event {
        Some(event) if !names.is_empty() => profile
            .table(event)
            .with_context(|| format!("the input has no {event} samples; its events are {}", names.join(", "))),
        _ => profile.main_table().context("the input has no samples"),
    }
}

fn read(path: &Path, options: &ReadOptions) -> Result<Profile> {
    Ok(match open(path)? {
        (_, Some(mapped)) if !jlume_formats::is_streamed(mapped.as_ref()) => jlume::read(mapped.as_ref(), options)?,
        (mut file, _) => jlume::read_stream(&mut file, options)?,
    })
}

/// The file, and its mapping unless it is a pipe or the like.
fn open(path: &Path) -> Result<(File, Option<MappedFile>)> {
    let file = if path == "-" { crate::platform::file_of(io::stdin())? } else { File::open(path)? };
    ensure!(!file.is_terminal(), "it is a terminal; name a file, or pipe one in");
    let mapped = MappedFile::new(&file).ok().filter(|mapped| !mapped.as_ref().is_empty());
    Ok((file, mapped))
}

/// The path itself, or a folder's recordings in the order of their names, which for chunks is that of time.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.with_context(|| cannot_read(path))?;
    entries.sort();
    let is_chunk = |path: &&PathBuf| {
        let name = path.to_string_lossy();
        // A JVM that died may have made its last chunk's file and written nothing to it.
        [".jfr", ".part", ".jfr.gz"].iter().any(|ending| name.ends_with(ending))
            && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
    };
    let chunks: Vec<_> = entries.iter().filter(is_chunk).cloned().collect();
    if chunks.is_empty() {
        let hint = entries.iter().rfind(|entry| entry.is_dir()).map(|inner| format!("; try {}", inner.display()));
        bail!("the folder {} has no .jfr files{}", path.display(), hint.unwrap_or_default());
    }
    Ok(chunks)
}

fn name(path: &Path) -> Cow<'_, str> {
    if path == "-" { "standard input".into() } else { path.to_string_lossy() }
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", name(path))
}
