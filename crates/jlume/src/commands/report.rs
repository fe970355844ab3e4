//! `jlume report`: a profile's findings and hottest methods.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jlume_analysis::{Finding, Ownership, findings};
use jlume_model::names::printable;
use jlume_model::{Profile, Provenance, Quality, SampleTable, Timestamp, Weight};
use serde_json::{Value, json};

use crate::selection::{Selection, local};
use crate::summary;

#[derive(clap::Args)]
pub struct Args {
    /// A profile in any format that `convert` reads. Several are added up
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// How many methods to list
    #[arg(short = 'n', long, default_value_t = 20, value_name = "N")]
    top: usize,
    /// The application's own package, whose methods the findings blame; may repeat [default: inferred]
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
    app: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let selected = args.selection.read(&args.inputs, false)?;
    let (profile, table) = (&selected.profile, selected.table());
    let ownership = Ownership::infer(profile, &args.app);
    if !args.app.is_empty() && ownership.culprits(&profile.symbols).iter().all(Option::is_none) {
        crate::say(&format!("No sampled method is in {}; check --app", args.app.join(" or ")));
    }
    let findings = findings(profile, &ownership);
    let text = if args.json {
        format!("{:#}\n", json(profile, table, &findings, ownership.packages(), args.top))
    } else {
        text(profile, table, &findings, args.top)
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn text(profile: &Profile, table: &SampleTable, findings: &[Finding], rows: usize) -> String {
    let mut text = heading(&profile.provenance);
    text += &summary::findings(findings);
    text += &summary::text(profile, table, rows);
    if let Some(line) = summary::other_events(profile, table) {
        text += &format!("{}\n", printable(&line));
    }
    text
}

/// perf counts from the machine's start, which would read as a day in the 1970s.
fn is_date(time: &Timestamp) -> bool {
    local(*time).year() >= 2000
}

fn heading(provenance: &Provenance) -> String {
    let parts = [
        provenance.target.clone(),
        provenance.pid.map(|pid| format!("pid {pid}")),
        provenance.host.clone(),
        provenance.runtime.clone(),
        provenance.start.filter(is_date).map(|start| local(start).strftime("%F %T %:z").to_string()),
    ];
    let line = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    if line.is_empty() { line } else { format!("{}\n\n", printable(&line)) }
}

fn json(profile: &Profile, table: &SampleTable, findings: &[Finding], app: &[String], rows: usize) -> Value {
    let provenance = &profile.provenance;
    let time = |time: Option<Timestamp>| time.filter(is_date).map(|time| local(time).timestamp().to_string());
    let total = table.total(Weight::Event);
    let hot_methods = summary::hottest(profile, table, rows).into_iter().map(|row| {
        json!({
            "name": &profile.symbols[row.name],
            "self": row.self_weight,
            "total": row.total_weight,
            "self_share": row.self_weight as f64 / total as f64,
            "total_share": row.total_weight as f64 / total as f64,
        })
    });
    json!({
        "findings": findings,
        "app": app,
        "provenance": {
            "target": provenance.target,
            "pid": provenance.pid,
            "host": provenance.host,
            "runtime": provenance.runtime,
            "sampler": provenance.sampler,
            "start": time(provenance.start),
            "end": time(provenance.end),
            "losses": provenance.losses,
            "notes": provenance.notes,
        },
        "event": table.event.name,
        "events": profile.tables.iter().map(|table| event_json(profile, table)).collect::<Value>(),
        "hot_methods": hot_methods.collect::<Value>(),
    })
}

fn event_json(profile: &Profile, table: &SampleTable) -> Value {
    let quality = Quality::new(&profile.symbols, table);
    let incomplete = quality.incomplete.iter().map(|(reason, samples)| json!({"reason": reason, "samples": samples}));
    json!({
        "name": table.event.name,
        "unit": table.event.unit,
        "period_seconds": table.event.period.map(|period| period.as_secs_f64()),
        "weight": table.total(Weight::Event),
        "samples": quality.samples,
        "incomplete": incomplete.collect::<Value>(),
    })
}
