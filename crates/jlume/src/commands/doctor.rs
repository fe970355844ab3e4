//! `jlume doctor`.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use jlume_capture::discovery;
use jlume_capture::doctor::{self, Check, Status};
use jlume_linux::host;
use jlume_model::names::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Check this process too: its id, or part of its main class, jar or image name
    target: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let process = args.target.as_deref().map(discovery::resolve).transpose()?;
    let report = doctor::examine(process.as_ref());
    let mut text = String::new();
    if args.json {
        text = serde_json::to_string_pretty(&report)? + "\n";
    } else {
        text += &section(&format!("This machine, as {}", host::user_name(host::own_uid())), &report.machine);
        if let Some(process) = &process {
            let name = discovery::name(process).unwrap_or_default();
            text += &section(&format!("{name} (process {})", process.pid()), &report.target);
        }
        text += &match report.sampler {
            Some(sampler) => format!("`jlume record` will use the {sampler} sampler.\n"),
            None if process.is_some() => "`jlume record` cannot sample this process as things are.\n".to_owned(),
            None => {
                "No sampler works from outside; `jlume doctor TARGET` says whether Flight Recorder does.\n".to_owned()
            }
        };
    }
    io::stdout().write_all(text.as_bytes())?;
    Ok(if report.sampler.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn section(heading: &str, checks: &[Check]) -> String {
    let mut text = format!("{}\n", printable(heading));
    for check in checks {
        let status = match check.status {
            Status::Ok => "ok",
            Status::Limited => "limited",
            Status::Missing => "missing",
        };
        let _ = writeln!(text, "  {status:8} {:20} {}", check.name, printable(&check.detail));
        for fix in &check.fixes {
            let _ = writeln!(text, "{:13}{:18} {}", "", format!("fix ({})", fix.place), fix.action);
        }
    }
    text + "\n"
}
