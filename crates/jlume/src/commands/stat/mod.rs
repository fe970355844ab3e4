//! `jlume stat`: a process's counters, and what they say limits it.

mod csv;
mod json;
mod text;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jlume_capture::discovery;
use jlume_capture::stat::{Counting, DEFAULT_EVENTS, Report, Snapshot, Verdict};
use jlume_linux::perf::{NameError, NamedEvent};
use jlume_linux::{Process, host};

use crate::destination::{Destination, Draft};
use crate::interrupt::Interrupt;
use crate::{Usage, duration, launch, say};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).args(["target", "pid", "command"]))]
pub struct Args {
    /// A process id, or part of a main class, jar or image name
    target: Option<String>,
    /// The same as TARGET, as perf spells it
    #[arg(short, long)]
    pid: Option<String>,
    /// How long to count [default: 10s, or until COMMAND ends]
    #[arg(short, long, value_parser = duration::parse_positive)]
    duration: Option<Duration>,
    /// Count this event from `jlume events`; may repeat, or be a list [default: those of perf stat -d -d -d]
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Print the counts of each interval
    #[arg(short = 'I', long, value_parser = duration::parse_positive)]
    interval: Option<Duration>,
    /// Print perf stat's columns, with this between them
    #[arg(short = 'x', long, value_name = "SEP", conflicts_with = "json")]
    field_separator: Option<String>,
    /// Print JSON; with -I, one object a line
    #[arg(long)]
    json: bool,
    /// Count every event for each thread pool too, which takes twice as many hardware counters
    #[arg(long)]
    pools: bool,
    /// Write to this file
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Run this command, count it and all that it starts, and exit with its status
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// What is being counted.
struct Subject {
    process: Process,
    name: String,
    /// The arguments that make `record` sample the same thing.
    for_record: String,
    child: Option<Child>,
}

impl Subject {
    fn next_command(&self, verdict: &Verdict) -> String {
        format!("jlume record -e {0} -o {0}.html {1}", verdict.event, self.for_record)
    }
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.target = args.target.or(args.pid.take());
    let events = args.events()?;
    let destination = Destination::new(&args.output)?;
    let interrupt = Interrupt::catch()?;
    let (subject, counting, first) = match &args.target {
        Some(target) => attach(target, events, &args)?,
        None => start(events, &args)?,
    };
    let counted = destination.write(|out| count(&args, &subject, (counting, first), &interrupt, out));
    let status = subject.child.map(|child| launch::wait(child, &interrupt)).transpose()?;
    counted.map(|()| status.unwrap_or(ExitCode::SUCCESS))
}

impl Args {
    fn events(&self) -> Result<Vec<NamedEvent>> {
        let list = if self.events.is_empty() { DEFAULT_EVENTS.to_owned() } else { self.events.join(",") };
        let parse = |name| match NamedEvent::parse(if name == "cpu" { "task-clock" } else { name }) {
            Err(error @ (NameError::TracingDenied | NameError::NoTracing)) => Err(error.into()),
            parsed => parsed.map_err(|error| Usage(error.to_string()).into()),
        };
        NamedEvent::split(&list).map(parse).collect()
    }

    fn duration(&self) -> Option<Duration> {
        self.duration.or(self.target.as_ref().map(|_| Duration::from_secs(10)))
    }

    /// The output for one interval, given when it ended, or for the whole time.
    fn render(&self, subject: &Subject, report: &Report, interval_end: Option<Duration>) -> String {
        match (&self.field_separator, interval_end) {
            _ if self.json => json::render(subject, report, interval_end),
            (Some(separator), _) => csv::render(report, interval_end, separator, self),
            (None, Some(end)) => text::interval(report, end),
            (None, None) => text::whole(subject, report),
        }
    }
}

fn attach(target: &str, events: Vec<NamedEvent>, args: &Args) -> Result<(Subject, Counting, Snapshot)> {
    let process = discovery::resolve(target)?;
    let pid = process.pid();
    let (counting, start) = Counting::attach(process.clone(), events, args.pools).map_err(|error| {
        let owner = process.status().map_or("another user".to_owned(), |status| host::user_name(status.euid));
        match error.kind() {
            io::ErrorKind::PermissionDenied => {
                anyhow!("process {pid} belongs to {owner}; run as that user, or as root")
            }
            _ => anyhow!("cannot count in process {pid}: {error}"),
        }
    })?;
    let name = discovery::name(&process).unwrap_or_default();
    Ok((Subject { process, name, for_record: format!("-d 30s {pid}"), child: None }, counting, start))
}

fn start(events: Vec<NamedEvent>, args: &Args) -> Result<(Subject, Counting, Snapshot)> {
    let mut started = None;
    let spawn = || {
        let child = Command::new(&args.command[0]).args(&args.command[1..]).spawn()?;
        let process = Process::open(child.id())?;
        Ok(started.insert((child, process)).1.clone())
    };
    let launched = Counting::launch(events, args.pools, spawn);
    let (counting, start) = launched.with_context(|| format!("cannot run {}", args.command[0].display()))?;
    let (child, process) = started.context("the command did not start")?;
    let words: Vec<_> = args.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let name = discovery::command_name(&words).unwrap_or_default();
    // The command's arguments may be secret.
    Ok((Subject { process, name, for_record: "-- COMMAND".to_owned(), child: Some(child) }, counting, start))
}

/// Counts until the time is up, the process ends or the user has had enough.
fn count(
    args: &Args,
    subject: &Subject,
    (mut counting, start): (Counting, Snapshot),
    interrupt: &Interrupt,
    out: &mut Draft,
) -> Result<()> {
    let began = start.at;
    let end = args.duration().map(|duration| began + duration);
    if let (Some(duration), None) = (args.duration(), &subject.child) {
        say(&format!(
            "Counting {} (pid {}) for {duration:?}; Ctrl-C ends it sooner",
            subject.name,
            subject.process.pid()
        ));
    }
    let exit = subject.process.exit_notice().ok();
    let mut interval_end = args.interval.map(|interval| began + interval);
    let mut last = start.clone();
    loop {
        counting.wait(interval_end.into_iter().chain(end).min(), exit.as_ref().map(AsFd::as_fd));
        let now = Instant::now();
        let is_over = interrupt.signal().is_some() || end.is_some_and(|end| now >= end) || !subject.process.is_alive();
        if is_over || interval_end.is_some_and(|end| now >= end) {
            let snapshot = counting.snapshot();
            if let (Some(interval), Some(next)) = (args.interval, &mut interval_end) {
                let report = counting.report(&last, &snapshot);
                out.write_all(args.render(subject, &report, Some(snapshot.at - began)).as_bytes())?;
                out.publish()?;
                *next = (*next + interval).max(now);
            }
            last = snapshot;
        }
        if is_over {
            break;
        }
    }
    let report = counting.report(&start, &last);
    if args.interval.is_none() || (args.field_separator.is_none() && !args.json) {
        out.write_all(args.render(subject, &report, None).as_bytes())?;
    }
    if args.field_separator.is_some() {
        report.notes.iter().for_each(|note| say(&format!("Note: {note}")));
    }
    Ok(())
}
