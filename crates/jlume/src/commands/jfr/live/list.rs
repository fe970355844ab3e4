//! `jlume jfr list`

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use jiff::SignedDuration;
use jlume_control::recorder::{Limits, Recording};
use jlume_model::Unit;
use jlume_model::names::printable;
use serde_json::json;

use super::target::TargetArgs;
use crate::{say, summary};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Print a JSON array, with times in seconds and sizes in bytes
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let recordings = args.target.connect()?.recorder.list()?;
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", recordings.iter().map(as_json).collect::<serde_json::Value>())?;
    } else if recordings.is_empty() {
        say("No recordings.");
    } else {
        let header = ["ID", "STATE", "DURATION", "MAX AGE", "MAX SIZE", "NAME"].map(str::to_owned);
        for [id, state, duration, age, size, name] in [header].into_iter().chain(recordings.iter().map(as_row)) {
            writeln!(out, "{id:>4}  {state:8} {duration:10} {age:10} {size:10} {name}")?;
        }
    }
    Ok(())
}

fn as_json(recording: &Recording) -> serde_json::Value {
    let Limits { duration, max_age, max_size } = recording.limits;
    json!({
        "id": recording.id,
        "name": recording.name,
        "state": recording.state.name(),
        "duration": duration.map(|time| time.as_secs()),
        "max_age": max_age.map(|time| time.as_secs()),
        "max_size": max_size,
    })
}

fn as_row(recording: &Recording) -> [String; 6] {
    let time = |time: Duration| Some(format!("{:#}", SignedDuration::try_from(time).ok()?).replace(' ', ""));
    [
        recording.id.map(|id| id.to_string()),
        Some(recording.state.name().to_owned()),
        recording.limits.duration.and_then(time),
        recording.limits.max_age.and_then(time),
        recording.limits.max_size.map(|size| summary::amount(size, Unit::Bytes)),
        Some(printable(&recording.name).into_owned()),
    ]
    .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}
