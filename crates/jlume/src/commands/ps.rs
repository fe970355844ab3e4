//! `jlume ps`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use jlume_capture::discovery::Runtime;
use jlume_capture::listing::{self, Listed};
use jlume_model::Unit;
use jlume_model::names::printable;

use crate::say;
use crate::summary::{WIDEST_COLUMN, amount};

/// As many digits as `docker ps` shows.
const SHORT_ID: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// List only processes with this in their main class, jar or image name
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let listed = listing::list(|name| args.name.as_ref().is_none_or(|part| name.contains(part)))?;
    if args.json {
        writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&listed)?)?;
    } else if listed.is_empty() {
        say("No Java process found; from a container, jlume sees only those in its PID namespace");
    } else {
        io::stdout().write_all(table(&listed).as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

type Column = (&'static str, fn(&Listed) -> Option<String>);

const COLUMNS: [Column; 9] = [
    ("PID", |row| Some(row.pid.to_string())),
    ("USER", |row| Some(row.user.clone())),
    ("RUNTIME", |row| Some(if row.runtime == Runtime::HotSpot { "hotspot" } else { "image" }.to_owned())),
    ("VERSION", |row| row.version.clone()),
    ("UP", |row| Some(age(row.uptime_seconds as u64))),
    ("RSS", |row| Some(amount(row.resident_bytes, Unit::Bytes))),
    ("CONTAINER", |row| Some(row.container.as_ref()?.chars().take(SHORT_ID).collect())),
    ("POD", |row| {
        let pod = row.pod.as_ref()?;
        let namespace = pod.namespace.as_ref().map_or_else(String::new, |namespace| format!("{namespace}/"));
        Some(namespace + pod.name.as_ref().unwrap_or(&pod.uid))
    }),
    ("NAME", |row| Some(row.name.clone())),
];

fn table(listed: &[Listed]) -> String {
    let mut lines = vec![String::new(); listed.len() + 1];
    for (heading, cell) in COLUMNS {
        let cells = listed.iter().map(|row| cell(row).map_or_else(|| "-".to_owned(), |text| printable(&text).into()));
        let cells: Vec<_> = std::iter::once(heading.to_owned()).chain(cells).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or_default().min(WIDEST_COLUMN);
        lines.iter_mut().zip(cells).for_each(|(line, cell)| *line += &format!("{cell:width$}  "));
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// In the largest unit of which there are at least two.
fn age(seconds: u64) -> String {
    let unit = [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= 2 * size);
    let (size, letter) = unit.unwrap_or((1, 's'));
    format!("{}{letter}", seconds / size)
}
