//! `jlume convert`: profiles in any format, filtered and added up, to other formats.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jlume_formats::Format;

use crate::output::OutputArgs;
use crate::selection::Selection;
use crate::{say, summary};

#[derive(clap::Args)]
#[command(mut_arg("outputs", |outputs| outputs.required(true)))]
pub struct Args {
    /// JFR, perf.data, perf script text, collapsed stacks or pprof, packed or not; a folder of JFR chunks; or `-`.
    /// Several are added up
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outputs = args.output.prepare(&[])?;
    let sums_only = !outputs.iter().any(|(format, _)| format.keeps_all_events());
    let selected = if outputs.iter().any(|(format, _)| *format == Format::Jfr) {
        args.selection.read_exact(&args.inputs)?
    } else {
        args.selection.read(&args.inputs, sums_only)?
    };
    let (profile, table) = (&selected.profile, selected.table());
    outputs.write(profile, Some(&table.event.name))?;
    if args.selection.event.is_none() {
        outputs.say_other_events(profile, table);
    }
    say(&summary::quality(profile, table));
    profile.provenance.notes.iter().for_each(|note| say(&format!("Note: {note}")));
    Ok(ExitCode::SUCCESS)
}
