//! `jlume diff`: what changed between two runs.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use jlume_analysis::{Basis, Change, Diff, Measure, Side};
use jlume_formats::{Caption, DIFF_FORMATS, Format, UNNAMED_EVENT};
use jlume_model::names::printable;
use jlume_model::{SampleTable, Weight};
use serde_json::{Value, json};

use crate::destination::Destination;
use crate::selection::{Selected, Selection};
use crate::{Usage, input, say, summary};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier profile, in any format that `convert` reads
    before: PathBuf,
    /// The later one
    after: PathBuf,
    /// Also write this file; may repeat. .html and .svg are differential flame graphs; .collapsed, .folded and `-`
    /// have two numbers on each line
    #[arg(short, long = "output", value_name = "FILE")]
    outputs: Vec<PathBuf>,
    /// Exit with status 1 if a method grew beyond noise, and by more than this percentage of the earlier total
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    /// What is equal in the two runs [default: whichever leaves the fewest methods changed]
    #[arg(long, value_enum, value_name = "BASIS")]
    by: Option<By>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How many changes to list
    #[arg(short = 'n', long, default_value_t = 15, value_name = "N")]
    top: usize,
    /// The application's own package, whose methods are blamed first; may repeat [default: inferred]
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
    app: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    /// A second of each run: for a service under the same load
    Second,
    /// The sum of all samples: where the load or the machine differs
    Share,
    /// The whole run: for a job that does the same work to its end
    Run,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse::<f64>().ok();
    number.filter(|number| number.is_finite() && *number >= 0.0).ok_or("write a percentage such as 3 or 2.5%")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outputs = args.outputs.iter().map(|path| output(path)).collect::<Result<Vec<_>>>()?;
    let on_stdout = outputs.iter().filter(|(_, destination)| destination.is_stdout()).count();
    if on_stdout + usize::from(args.json) > 1 {
        return Err(Usage("only one of --json and -o - can use standard output".to_owned()).into());
    }
    if args.before == Path::new("-") && args.after == Path::new("-") {
        return Err(Usage("only one profile can come from standard input".to_owned()).into());
    }
    let read = |path: &PathBuf| args.selection.read(std::slice::from_ref(path), false);
    let (before, after) = (read(&args.before)?, read(&args.after)?);
    let table =
        same_event(before.table(), &after).with_context(|| format!("cannot compare {}", args.after.display()))?;
    let sides = [(&before.profile, before.table()), (&after.profile, table)];
    let basis = args.by.map(|by| match by {
        By::Second => Basis::Second,
        By::Share => Basis::Share,
        By::Run => Basis::Run,
    });
    let diff = Diff::new(sides[0], sides[1], basis, &args.app)?;

    let caption = caption(&args, sides, &diff);
    let report = if args.json { format!("{:#}\n", json(&args, sides, &diff)) } else { text(&caption, &diff, args.top) };
    let mut results = Vec::new();
    for (format, destination) in &outputs {
        let result = destination.write(|draft| Ok(jlume_formats::write_diff(&diff, &caption, *format, draft)?));
        if result.is_ok() && destination.is_file() {
            say(&format!("Wrote {}", destination.path().display()));
        }
        results.push(result);
    }
    if on_stdout > 0 {
        report.lines().for_each(say);
    } else {
        results.push(io::stdout().write_all(report.as_bytes()).map_err(Into::into));
    }
    // A reader that has left, such as `head`, must not turn a failed gate into a success.
    results.into_iter().filter(|result| !result.as_ref().is_err_and(crate::reader_left)).collect::<Result<()>>()?;
    if let Some((limit, row)) = args.fail_above.and_then(|limit| Some((limit, diff.growth_above(limit)?))) {
        bail!("{} grew by {:.1}% of the total, which is above the limit of {limit}%", row.method, row.change);
    }
    if let Some(Change { method, change, noise, .. }) = args.fail_above.and_then(|limit| diff.doubt_above(limit)) {
        say(&format!("{method} is up {change:.1}%, but its noise is {noise:.1}%; record for longer to tell."));
    }
    Ok(ExitCode::SUCCESS)
}

fn output(path: &Path) -> Result<(Format, Destination)> {
    let destination = Destination::new(path)?;
    let format = Format::of_path(path).or((!destination.is_file()).then_some(Format::Collapsed));
    let Some(format) = format.filter(|format| DIFF_FORMATS.contains(format)) else {
        let endings = DIFF_FORMATS.map(Format::endings).concat().join(", ");
        return Err(Usage(format!("a diff cannot be written as {}; use {endings}", path.display())).into());
    };
    Ok((format, destination))
}

/// The table of `after` that goes with `before`. Collapsed text names no event, and so goes with any.
fn same_event<'a>(before: &SampleTable, after: &'a Selected) -> Result<&'a SampleTable> {
    let names = [&before.event.name, &after.table().event.name];
    if names[0] == names[1] || names.iter().any(|name| *name == UNNAMED_EVENT) || before.samples.is_empty() {
        return Ok(after.table());
    }
    input::table(&after.profile, Some(names[0]))
}

fn caption(args: &Args, sides: [Side; 2], diff: &Diff) -> Caption {
    let name = |path: &Path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    let [before, after] = sides.map(|(profile, table)| summary::extent(profile, table));
    let basis = match diff.basis {
        Basis::Second => "Compared per second",
        Basis::Share => "Compared by share of all samples",
        Basis::Run => "Compared as whole runs",
    };
    let overall =
        diff.rate_ratio.map(|ratio| format!("; the total per second changed by {:+.1}%", (ratio - 1.0) * 100.0));
    let verdict = match diff.changes.iter().filter(|row| row.significant).count() {
        0 => "No method changed beyond noise.".to_owned(),
        1 => "1 change is beyond noise.".to_owned(),
        count => format!("{count} changes are beyond noise."),
    };
    let basis = format!("{basis}{}.", overall.unwrap_or_default());
    Caption {
        title: format!("{} → {}", name(&args.before), name(&args.after)),
        summary: vec![format!("Before: {before}."), format!("After: {after}."), basis, verdict],
    }
}

fn text(caption: &Caption, diff: &Diff, rows: usize) -> String {
    let mut text = String::new();
    let notes = diff.profile.provenance.notes.iter().map(|note| format!("Note: {note}"));
    for line in caption.summary.iter().cloned().chain(notes) {
        let _ = writeln!(text, "{}", printable(&line));
    }
    let listed = &diff.changes[..rows.min(diff.changes.len())];
    let (real, noise) = listed.split_at(listed.partition_point(|row| row.significant));
    if !listed.is_empty() {
        text += "\n  Change    Noise   Before    After  Of     Method\n";
    }
    real.iter().for_each(|row| text += &line(row));
    if !noise.is_empty() {
        text += "Within noise:\n";
    }
    noise.iter().for_each(|row| text += &line(row));
    text
}

fn line(row: &Change) -> String {
    let Change { change, before, after, .. } = row;
    let noise = format!("±{:.1}%", row.noise);
    let measure = if row.measure == Measure::Own { "self" } else { "total" };
    let caller = row.caller.as_ref().filter(|_| row.significant).map(|caller| format!("  (below {caller})"));
    let method = format!("{}{}", row.method, caller.unwrap_or_default());
    format!("{change:>+7.1}% {noise:>8} {before:>7.1}% {after:>7.1}%  {measure:<5}  {}\n", printable(&method))
}

fn json(args: &Args, sides: [Side; 2], diff: &Diff) -> Value {
    let [before, after] = sides.map(|(profile, table)| {
        json!({
            "event": table.event.name,
            "unit": table.event.unit,
            "samples": table.total(Weight::Samples),
            "weight": table.total(Weight::Event),
            "seconds": profile.provenance.duration().map(|duration| duration.as_secs_f64()),
        })
    });
    json!({
        "before": before,
        "after": after,
        "basis": diff.basis,
        "scale": diff.scale,
        "rate_ratio": diff.rate_ratio,
        "significant": diff.changes.iter().filter(|row| row.significant).count(),
        "failed": args.fail_above.map(|limit| diff.growth_above(limit).is_some()),
        "changes": diff.changes[..args.top.min(diff.changes.len())],
        "notes": diff.profile.provenance.notes,
    })
}
