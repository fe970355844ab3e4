//! `jlume record`.

mod progress;
mod store;

use std::collections::HashSet;
use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use jlume_analysis::{Ownership, findings};
use jlume_capture::{Capture, Error, Options, Rate, Sampler, State, discovery};
use jlume_linux::host;
use jlume_linux::perf::{NameError, NamedEvent};

use self::progress::Progress;
use self::store::Store;
use crate::interrupt::Interrupt;
use crate::jfr_settings::ChangeArgs;
use crate::output::{OutputArgs, Outputs};
use crate::{Usage, duration, launch, say, summary};

const SUMMARY_ROWS: usize = 10;

const EXAMPLES: &str = "\
Without -o, it writes NAME-HOST-TIMESTAMP.jfr and .html.

Examples:
  jlume record shop.jar -d 30s -o cpu.html
  jlume record shop.jar -e all -d 60s
  jlume record -o start.html -- java -jar shop.jar";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).args(["target", "pid", "command", "all", "cgroup"]))]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A process id, or part of the main class, jar or image name of one process
    target: Option<String>,
    /// The same as TARGET, as perf spells it
    #[arg(short, long)]
    pid: Option<String>,
    /// perf's flag for stacks, which jlume always takes
    #[arg(short = 'g', hide = true)]
    _call_graph: bool,
    /// Run this command, and sample it and every process that it starts
    #[arg(last = true)]
    command: Vec<OsString>,
    /// Sample every process
    #[arg(short, long, conflicts_with_all = ["sampler", "precise"])]
    all: bool,
    /// Sample every process of this cgroup: a folder, or a path as /proc/PID/cgroup gives it
    #[arg(long, value_name = "PATH", conflicts_with_all = ["sampler", "precise"])]
    cgroup: Option<PathBuf>,
    /// Stop after this long [default: at Ctrl-C, or when the target ends]
    #[arg(short, long, value_parser = duration::parse_positive)]
    duration: Option<Duration>,
    /// What to sample: cpu, wall, alloc, lock, leak, all (those five), malloc, mem, or a name from `jlume events`; may
    /// repeat
    #[arg(short, long = "event", value_name = "EVENT", default_value = "cpu")]
    events: Vec<String>,
    /// Samples a second, on each thread [default: 99]
    #[arg(short = 'F', long = "freq", value_name = "HZ")]
    frequency: Option<NonZeroU32>,
    /// Take one sample in this many events; for cpu, nanoseconds
    #[arg(short, long, conflicts_with = "frequency")]
    count: Option<NonZeroU64>,
    /// What takes CPU samples: perf, ptrace or jfr [default: the best that works here]
    #[arg(long)]
    sampler: Option<Sampler>,
    /// Turn on DebugNonSafepoints in a running JVM, so that code compiled from then on has exact inlined frames. This
    /// writes one byte to the JVM
    #[arg(long)]
    precise: bool,
    /// Stay under 32 MiB, for a small device: write only a .jfr file, to be viewed elsewhere
    #[arg(long)]
    low_memory: bool,
    /// Do not set JAVA_TOOL_OPTIONS for the command, which makes JVMs print a line that some scripts trip over
    #[arg(long, requires = "command")]
    keep_env: bool,
    #[command(flatten)]
    flight_recorder: ChangeArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    fn options(&self, outputs: &Outputs) -> Options {
        let rate = self.frequency.map(Rate::Hertz).or(self.count.map(Rate::Count)).unwrap_or_default();
        let mut events: Vec<_> =
            self.events.iter().flat_map(|list| NamedEvent::split(list)).map(str::to_owned).collect();
        let mut seen = HashSet::new();
        events.retain(|event| seen.insert(event.clone()));
        Options {
            events,
            rate,
            sampler: self.sampler,
            precise: self.precise,
            low_memory: self.low_memory,
            keeps_environment: self.keep_env,
            needs_standard_output: outputs.iter().any(|(_, destination)| destination.is_stdout()),
            duration: self.duration,
            flight_recorder: self.flight_recorder.settings(),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let process = args.target.as_deref().or(args.pid.as_deref()).map(discovery::resolve).transpose()?;
    let words: Vec<_> = args.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let name = process.as_ref().map_or_else(|| discovery::command_name(&words), discovery::name);
    let name = name.unwrap_or_else(|| "all".to_owned());
    let outputs = args.output.prepare(&default_outputs(&name)[..2 - usize::from(args.low_memory)])?;
    let options = args.options(&outputs);
    let mut store = Store::new(outputs, args.low_memory)?;
    let interrupt = Interrupt::catch()?;
    let (mut capture, child) = match (&process, args.command.split_first()) {
        (Some(process), _) => (Capture::attach(process, &options).map_err(usage)?, None),
        (None, Some((program, arguments))) => Capture::launch(program, arguments, &options)
            .map(|(capture, child)| (capture, Some(child)))
            .map_err(usage)?,
        (None, None) => {
            (Capture::all(args.cgroup.as_deref().map(cgroup_folder).as_deref(), &options).map_err(usage)?, None)
        }
    };
    let provenance = &capture.profile().provenance;
    let (subject, end) = match provenance.pid {
        Some(pid) => (format!("{name} (process {pid})"), "until it ends"),
        None => (provenance.target.clone().unwrap_or_default(), "from now on"),
    };
    let until = args.duration.map_or_else(|| end.to_owned(), |duration| format!("for {duration:?}"));
    say(&format!("Sampling {subject} {until}; Ctrl-C stops early"));

    let recorded = record(&mut capture, &mut store, &interrupt, args.duration, child.is_none());
    let (profile, written) = store.finish(capture.finish());
    if let Some(table) = profile.main_table() {
        say("");
        summary::findings(&findings(&profile, &Ownership::infer(&profile, &args.output.app))).lines().for_each(say);
        summary::text(&profile, table, SUMMARY_ROWS).lines().for_each(say);
        if profile.tables.len() == 1 && table.event.name == "cpu" && table.samples.is_empty() {
            say("There are no samples. If it was idle, put it under load, or see where it waits with -e wall");
        }
    }
    let status = child.map(|child| launch::wait(child, &interrupt)).transpose()?;
    recorded.and(written).map(|()| status.unwrap_or(ExitCode::SUCCESS))
}

fn record(
    capture: &mut Capture,
    store: &mut Store,
    interrupt: &Interrupt,
    duration: Option<Duration>,
    is_attached: bool,
) -> Result<()> {
    let end = duration.map(|duration| Instant::now() + duration);
    let mut progress = Progress::new(duration, is_attached);
    while interrupt.signal().is_none() && store.has_outputs() && end.is_none_or(|end| Instant::now() < end) {
        if capture.advance(end.into_iter().chain(progress.due()).fold(store.due(), Instant::min))? == State::Ended {
            break;
        }
        store.update(capture);
        progress.update(capture, store.samples());
    }
    Ok(())
}

/// The folder of a cgroup, given as that or by its path inside a hierarchy.
fn cgroup_folder(path: &Path) -> PathBuf {
    let inside = path.strip_prefix("/").unwrap_or(path);
    let roots = ["/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"];
    let mut folders = [path.to_owned()].into_iter().chain(roots.map(|root| Path::new(root).join(inside)));
    folders.find(|folder| folder.join("cgroup.procs").exists()).unwrap_or_else(|| path.to_owned())
}

/// Tells wrong options, which exit with status 2, from failures.
pub(super) fn usage(error: Error) -> anyhow::Error {
    match error {
        Error::UnknownEvent(NameError::Unknown(_) | NameError::Term { .. } | NameError::Value(_))
        | Error::NeedsTarget(_)
        | Error::TooFast => Usage(error.to_string()).into(),
        error => error.into(),
    }
}

/// `NAME-HOST-TIMESTAMP.jfr` and `.html`.
fn default_outputs(name: &str) -> [PathBuf; 2] {
    let stem = crate::output::default_stem(name, &host::name().unwrap_or_default());
    ["jfr", "html"].map(|ending| format!("{stem}.{ending}").into())
}
