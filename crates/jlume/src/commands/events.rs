//! `jlume events`: what can be counted and sampled here.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use jlume_capture::discovery;
use jlume_capture::stat::{Unavailable, availability};
use jlume_linux::perf::{EventGroup, NamedEvent, Pmu};
use jlume_linux::{Process, host};
use serde_json::{Value, json};

/// The events of `record` that are jlume's own.
const OWN: [(&str, &str); 8] = [
    ("cpu", "time on a CPU"),
    ("wall", "time on and off the CPU"),
    ("alloc", "bytes allocated on the Java heap"),
    ("lock", "time spent waiting for locks"),
    ("leak", "allocations that stay alive"),
    ("malloc", "native allocations"),
    ("mem", "loads and stores"),
    ("all", "cpu, wall, alloc, lock and leak together"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Check that this process can be reached too: its id, or part of its main class, jar or image name
    target: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Entry {
    name: String,
    group: EventGroup,
    /// The name under which it opens, which has a `u` added if only user mode can be counted.
    status: Result<String, Unavailable>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(target) = &args.target {
        check_reach(&discovery::resolve(target)?)?;
    }
    let status = |event: &NamedEvent| availability(event).map(|opened| opened.name);
    let entry = |event: NamedEvent| Entry { status: status(&event), name: event.name, group: event.group };
    let mut entries: Vec<_> = NamedEvent::all().into_iter().map(entry).collect();
    let tracepoints = NamedEvent::tracepoints();
    let names = tracepoints.as_deref().unwrap_or_default();
    // Closing a tracepoint takes the kernel tens of milliseconds. Counting one needs the rights of any event that happens
    // in the kernel, and to read its id.
    if let Some(first) = names.first() {
        NamedEvent::parse(first)?;
        let outcome = status(&NamedEvent::parse("context-switches")?);
        let entry = |name: &String| Entry {
            name: name.clone(),
            group: EventGroup::Tracepoint,
            status: outcome.clone().map(|_| name.clone()),
        };
        entries.extend(names.iter().map(entry));
    }
    let no_tracepoints = tracepoints.err().map(|error| error.to_string());
    let text =
        if args.json { format!("{:#}\n", json(&entries, no_tracepoints)) } else { text(&entries, no_tracepoints) };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// The kernel lets a user open events on a process under the same rule as read its mappings.
fn check_reach(process: &Process) -> Result<()> {
    if process.mappings().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
        let owner = host::user_name(process.status()?.euid);
        bail!(
            "no event can be opened on process {}, which belongs to {owner}; run as that user, or as root",
            process.pid()
        );
    }
    Ok(())
}

const GROUPS: [(EventGroup, &str, &str); 5] = [
    (EventGroup::Hardware, "hardware", "Hardware events"),
    (EventGroup::Cache, "cache", "Cache events"),
    (EventGroup::Software, "software", "Software events"),
    (EventGroup::Pmu, "pmu", "Named PMU events"),
    (EventGroup::Tracepoint, "tracepoint", "Tracepoints"),
];

/// The forms that raw events take on this machine.
fn raw_forms() -> Vec<String> {
    let pmus = Pmu::all();
    let with_terms = pmus.iter().filter(|pmu| pmu.terms().iter().any(|term| term == "event"));
    let forms = with_terms.map(|pmu| format!("{}/{}=N/", pmu.name, pmu.terms().join("=N,")));
    pmus.iter().any(Pmu::is_core).then(|| "rHEX".to_owned()).into_iter().chain(forms).collect()
}

fn text(entries: &[Entry], no_tracepoints: Option<String>) -> String {
    let mut text = "Profiles, for record (`jlume doctor` says what each needs here)\n".to_owned();
    for (name, meaning) in OWN {
        let _ = writeln!(text, "  {name:34} {meaning}");
    }
    for (group, _, heading) in GROUPS {
        if group == EventGroup::Tracepoint {
            text += "\nRaw events\n";
            text.extend(raw_forms().iter().map(|form| format!("  {form}\n")));
        }
        let _ = writeln!(text, "\n{heading}");
        for entry in entries.iter().filter(|entry| entry.group == group) {
            let status = match &entry.status {
                Ok(opened) if *opened == entry.name => "available".to_owned(),
                Ok(_) => "available in user mode".to_owned(),
                Err(Unavailable::NeedsPrivilege) if is_counted_anyway(&entry.name) => {
                    format!("available to stat; to record, {}", Unavailable::NeedsPrivilege)
                }
                Err(why) => format!("unavailable: {why}"),
            };
            let _ = writeln!(text, "  {:34} {status}", entry.name);
        }
    }
    text + &no_tracepoints.map_or(String::new(), |why| format!("  unavailable: {why}\n"))
}

fn is_counted_anyway(name: &str) -> bool {
    matches!(name, "context-switches" | "cpu-migrations")
}

fn json(entries: &[Entry], no_tracepoints: Option<String>) -> Value {
    let entry = |entry: &Entry| {
        json!({
            "name": entry.name,
            "group": GROUPS.iter().find(|(group, ..)| *group == entry.group).map(|(_, word, _)| word),
            "opens_as": entry.status.as_ref().ok(),
            "unavailable": entry.status.as_ref().err().map(ToString::to_string),
        })
    };
    json!({
        "profiles": OWN.map(|(name, _)| name),
        "events": entries.iter().map(entry).collect::<Value>(),
        "raw": raw_forms(),
        "tracepoints_unavailable": no_tracepoints,
    })
}
