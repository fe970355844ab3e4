//! `jlume jfr scrub`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jlume_jfr::Patterns;
use jlume_jfr::scrub::{self, Filter, Outcome, Report, Subject};
use jlume_model::names::printable;

use super::files;
use crate::destination::Destination;
use crate::{Usage, say};

#[derive(clap::Args)]
#[command(after_help = "A FILTER is a list of names with commas, in which * and ? are wildcards. \
                        An event stays if it passes every filter.")]
pub struct Args {
    /// Keep only events of these types
    #[arg(long, value_name = "FILTER")]
    include_events: Vec<Patterns>,
    /// Remove events of these types
    #[arg(long, value_name = "FILTER")]
    exclude_events: Vec<Patterns>,
    /// Keep only events in these categories
    #[arg(long, value_name = "FILTER")]
    include_categories: Vec<Patterns>,
    /// Remove events in these categories
    #[arg(long, value_name = "FILTER")]
    exclude_categories: Vec<Patterns>,
    /// Keep only events that these threads wrote
    #[arg(long, value_name = "FILTER")]
    include_threads: Vec<Patterns>,
    /// Remove events that these threads wrote
    #[arg(long, value_name = "FILTER")]
    exclude_threads: Vec<Patterns>,
    /// Leave environment variables, system properties and command lines in
    #[arg(long)]
    keep_secrets: bool,
    /// A recording, plain or compressed, a repository folder, or - for standard input
    input: PathBuf,
    /// The new recording, or - for standard output [default: INPUT-scrubbed.jfr]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let is_named = args.output.is_some() || args.input == Path::new("-");
    let output = args.output.unwrap_or_else(|| beside(&args.input));
    let identity = |path: &Path| path.canonicalize().ok().filter(|_| path != "-");
    if identity(&output).is_some_and(|file| Some(file) == identity(&args.input)) {
        bail!(Usage(format!("{} is the input itself; name another output", output.display())));
    }
    let destination = if is_named { Destination::new(&output) } else { Destination::by_default(&output) }?;
    if destination.is_terminal() {
        bail!(Usage("a recording is not text; name an output file, or pipe it somewhere".into()));
    }
    let lists = [
        (Subject::Events, true, args.include_events),
        (Subject::Events, false, args.exclude_events),
        (Subject::Categories, true, args.include_categories),
        (Subject::Categories, false, args.exclude_categories),
        (Subject::Threads, true, args.include_threads),
        (Subject::Threads, false, args.exclude_threads),
    ];
    let filters = lists.into_iter().flat_map(|(subject, include, list)| {
        list.into_iter().map(move |patterns| Filter { subject, patterns, include })
    });
    let options = scrub::Options { filters: filters.collect(), keep_secrets: args.keep_secrets };
    let report = files::read(&args.input, &output.to_string_lossy(), |recording| {
        let mut draft = destination.open()?;
        let report = scrub::scrub(recording, &options, &mut draft)?;
        draft.publish()?;
        Ok(report)
    })?;
    files::warn(&report.damage);
    for filter in &report.unmatched {
        say(&format!("warning: no event type matches the filter {}", filter.patterns));
    }
    if destination.is_stdout() {
        changes(&report).lines().for_each(say);
        return Ok(());
    }
    let path = output.canonicalize().unwrap_or(output);
    let path = path.to_string_lossy();
    Ok(write!(io::stdout(), "Scrubbed recording file written to:\n{}\n{}", printable(&path), changes(&report))?)
}

/// `app-scrubbed.jfr` for `app.jfr` or `app.jfr.gz`.
fn beside(input: &Path) -> PathBuf {
    if input == "-" {
        return input.into();
    }
    // A folder may be named by a dot.
    let input = if input.is_dir() { input.canonicalize().unwrap_or(input.into()) } else { input.into() };
    let name = input.file_name().unwrap_or_default().to_string_lossy();
    input.with_file_name(format!("{}-scrubbed.jfr", name.rsplit_once(".jfr").map_or(&*name, |(stem, _)| stem)))
}

fn changes(report: &Report) -> String {
    let list = |heading: &str, count: fn(&Outcome) -> u64| {
        let changed = report.types.iter().filter(|(_, outcome)| count(outcome) > 0);
        let rows: Vec<_> =
            changed.map(|(name, outcome)| (printable(name), format!("{}/{}", count(outcome), outcome.total))).collect();
        let names = rows.iter().map(|(name, _)| name.chars().count()).max()?.min(crate::summary::WIDEST_COLUMN);
        let shares = rows.iter().map(|(_, share)| share.len()).max()?;
        Some(
            rows.iter().fold(format!("{heading}:\n"), |text, (name, share)| {
                text + &format!("{name:names$} {share:>shares$}\n")
            }),
        )
    };
    list("Removed events", |outcome| outcome.removed).unwrap_or("No events removed.\n".into())
        + &list("Removed secret values from events", |outcome| outcome.redacted).unwrap_or_default()
}
