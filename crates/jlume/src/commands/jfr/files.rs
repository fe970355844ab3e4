//! The `jfr` commands that show what is in a file.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jlume_jfr::print::Format;
use jlume_jfr::{Damage, PassError, Patterns, Recording, Summary, TypeFilter, print, view};

use crate::{input, say};

const FILE: &str = "A recording, plain or compressed, a repository folder, or - for standard input";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Count the events of each type in a recording
    Summary {
        #[arg(help = FILE)]
        file: PathBuf,
    },
    /// Print a recording's events as text, JSON or XML
    Print(PrintArgs),
    /// Show a recording's events as a table
    #[command(after_help = views_help())]
    View(ViewArgs),
    /// Print the types of a recording's events, with their fields and annotations
    Metadata {
        #[command(flatten)]
        filter: FilterArgs,
        #[arg(help = FILE)]
        file: PathBuf,
    },
}

#[derive(Clone, clap::Args)]
pub struct FilterArgs {
    /// Only event types with one of these names, such as CPULoad,'jdk.GC*'
    #[arg(long, value_name = "FILTER")]
    events: Option<Patterns>,
    /// Only event types in one of these categories, such as GC,JVM,'Java*'
    #[arg(long, value_name = "FILTER")]
    categories: Option<Patterns>,
}

#[derive(clap::Args)]
pub struct PrintArgs {
    /// Print JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Print XML
    #[arg(long, group = "format")]
    xml: bool,
    /// Print text with every digit of numbers and times
    #[arg(long, group = "format")]
    exact: bool,
    #[command(flatten)]
    filter: FilterArgs,
    /// How many frames of each stack to print
    #[arg(long, value_name = "DEPTH", default_value_t = 5)]
    stack_depth: usize,
    #[arg(help = FILE)]
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct ViewArgs {
    /// Also name the fields and events that the view is made of
    #[arg(long)]
    verbose: bool,
    /// The width in characters [default: up to 120, as the view needs]
    #[arg(long)]
    width: Option<u16>,
    /// Which end of a text to cut when its cell is too small
    #[arg(long, value_name = "MODE", ignore_case = true)]
    truncate: Option<Truncate>,
    /// The most lines in a cell
    #[arg(long, value_name = "LINES")]
    cell_height: Option<usize>,
    /// One of the views below, or an event type
    view: String,
    #[arg(help = FILE)]
    file: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Truncate {
    Beginning,
    End,
}

fn views_help() -> String {
    view::listing()
        + "\nThe view `types` lists a recording's event types. `all-views` and `all-events` show everything."
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Summary { file } => show(&file, |recording, out| {
            let (summary, damage) = Summary::of(recording)?;
            write!(out, "{summary}")?;
            out.flush()?;
            for (ty, listed) in summary.misnamed() {
                let (count, name) = (ty.count, &ty.name);
                say(&format!(
                    "warning: the row {listed} includes {count} of {name}, which another writer gave the same id"
                ));
            }
            Ok(damage)
        }),
        Command::Print(args) => {
            let formats = [(args.json, Format::Json), (args.xml, Format::Xml), (args.exact, Format::Exact)];
            let format = formats.into_iter().find_map(|(chosen, format)| chosen.then_some(format)).unwrap_or_default();
            let options = print::Options { format, filter: args.filter.into(), stack_depth: args.stack_depth };
            show(&args.file, |recording, out| print::events(recording, &options, out))
        }
        Command::View(args) => {
            let options = view::Options {
                width: args.width.map(usize::from).filter(|width| *width > 0),
                cell_height: args.cell_height.filter(|height| *height > 0),
                truncate: args.truncate.map(|mode| match mode {
                    Truncate::Beginning => view::Truncate::Beginning,
                    Truncate::End => view::Truncate::End,
                }),
                verbose: args.verbose,
                zone: jiff::tz::TimeZone::system(),
            };
            show(&args.file, |recording, out| view::write(recording, &args.view, &options, out))
        }
        Command::Metadata { filter, file } => show(&file, |recording, out| {
            let (text, damage) = print::declarations(recording, &filter.into())?;
            out.write_all(text.as_bytes())?;
            Ok(damage)
        }),
    }
}

impl From<FilterArgs> for TypeFilter {
    fn from(FilterArgs { events, categories }: FilterArgs) -> Self {
        Self { events, categories }
    }
}

/// Lets `write` describe a recording on standard output, then warns of what it found lost.
fn show(file: &Path, write: impl FnOnce(&Recording, &mut dyn Write) -> Result<Vec<Damage>, PassError>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let damage = read(file, "standard output", |recording| write(recording, &mut out))?;
    out.flush()?;
    warn(&damage);
    Ok(())
}

/// Runs `pass` on the recording in a file, a folder or an archive. It writes to `output`.
pub fn read<T>(file: &Path, output: &str, pass: impl FnOnce(&Recording) -> Result<T, PassError>) -> Result<T> {
    let parts = input::bytes(file)?;
    let release = |done: &[u8]| {
        for part in &parts {
            if let input::Bytes::Mapped(file) = part {
                file.release(done);
            }
        }
    };
    let recording = Recording::open_files(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    match recording.map_err(PassError::Read).and_then(|recording| pass(&recording.releasing(&release))) {
        Err(PassError::Read(error)) => Err(error).context(input::cannot_read(file)),
        Err(PassError::Write(error)) => Err(error).context(format!("cannot write {output}")),
        outcome => Ok(outcome?),
    }
}

pub fn warn(damage: &[Damage]) {
    Damage::sentences(damage).iter().for_each(|sentence| say(&format!("warning: {sentence}")));
}
