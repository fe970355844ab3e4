//! `jlume jfr stream`

use std::io::{self, BufWriter, Write};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jlume_control::recorder::{Base, Settings};
use jlume_control::stream::{Batch, Stream};
use jlume_jfr::print::{Format, Printer};
use jlume_jfr::{Patterns, Type, TypeFilter, scrub};

use super::settings::SettingsArgs;
use super::target::TargetArgs;
use crate::commands::jfr::files::FilterArgs;
use crate::interrupt::Interrupt;
use crate::{duration, say};

/// The events that each chunk repeats by the hundred, or at the price of a safepoint.
const REPEATED: [&str; 21] = [
    "jdk.ThreadDump",
    "jdk.ClassLoaderStatistics",
    "jdk.FinalizerStatistics",
    "jdk.SymbolTableStatistics",
    "jdk.StringTableStatistics",
    "jdk.SystemProcess",
    "jdk.NativeLibrary",
    "jdk.ModuleExport",
    "jdk.ModuleRequire",
    "jdk.InitialEnvironmentVariable",
    "jdk.InitialSystemProperty",
    "jdk.InitialSecurityProperty",
    "jdk.ActiveSetting",
    "jdk.OldObjectSample",
    "jdk.BooleanFlag",
    "jdk.DoubleFlag",
    "jdk.IntFlag",
    "jdk.LongFlag",
    "jdk.StringFlag",
    "jdk.UnsignedIntFlag",
    "jdk.UnsignedLongFlag",
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    filter: FilterArgs,
    /// Print each event as one line of JSON
    #[arg(long)]
    json: bool,
    /// How many frames of each stack to show
    #[arg(long, default_value_t = 5, value_name = "FRAMES")]
    stack_depth: usize,
    /// End after this long [default: at Ctrl-C, or when the JVM ends]
    #[arg(short, long, value_parser = duration::parse_positive)]
    duration: Option<Duration>,
    #[command(flatten)]
    settings: SettingsArgs,
    /// Also show the events that hold environment variables, system properties and command lines
    #[arg(long)]
    keep_secrets: bool,
}

pub fn run(args: Args, interrupt: Interrupt) -> Result<()> {
    let filter = TypeFilter::from(args.filter.clone());
    let settings = args.recording_settings(&filter)?;
    let mut recorder = args.target.connect()?.recorder;
    settings.check_supported_by(recorder.java_version()?)?;
    let stream = Stream::start(recorder, settings)?;
    say("Streaming events. Ctrl-C ends it.");
    let (stopper, duration) = (stream.stopper(), args.duration);
    thread::spawn(move || {
        interrupt.wait(duration.unwrap_or(Duration::MAX));
        stopper.stop();
    });
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut shown = 0;
    for batch in stream {
        shown += args.print(&batch?, &filter, &mut out)?;
        out.flush()?;
    }
    if shown == 0 {
        say("No event matched. Those that may hold secrets are shown only with --keep-secrets.");
    }
    Ok(())
}

impl Args {
    fn recording_settings(&self, filter: &TypeFilter) -> Result<Settings> {
        let mut settings = Settings::new(self.settings.base()?);
        if matches!(settings.base, Base::Named(_)) {
            let is_asked_for = |name: &str| {
                let matches =
                    |events: &Patterns| events.matches(name) || events.matches(name.trim_start_matches("jdk."));
                filter.events.as_ref().is_some_and(matches)
            };
            REPEATED.iter().filter(|name| !is_asked_for(name)).for_each(|name| settings.set(name, "enabled", "false"));
        }
        // An event that is asked for by its name is wanted even if the settings have it off.
        let wanted = filter.events.as_ref().map(Patterns::to_string).unwrap_or_default();
        for name in wanted.split(',').map(str::trim).filter(|name| !name.is_empty() && !name.contains(['*', '?'])) {
            settings.enable(name, &[]);
            if !name.contains('.') {
                settings.enable(&format!("jdk.{name}"), &[]);
            }
        }
        settings.extend(&self.settings.changes());
        Ok(settings)
    }

    /// Returns how many events it printed.
    fn print(&self, batch: &Batch, filter: &TypeFilter, out: &mut impl Write) -> Result<u64> {
        if let Some(gap) = batch.gap() {
            say(&format!("warning: {gap:.1?} of events are missing, as jlume or the JVM was suspended for too long."));
        }
        let is_shown = |ty: &Type| filter.takes(ty) && (self.keep_secrets || !scrub::may_hold_secrets(ty));
        let is_shown: Vec<_> = batch.chunk().metadata().types.iter().map(is_shown).collect();
        let format = if self.json { Format::JsonLines } else { Format::Text };
        let mut printer = Printer::new(batch.chunk(), format, self.stack_depth);
        let mut shown = 0;
        for event in batch.events().filter(|event| is_shown[event.ty().index]) {
            out.write_all(printer.event(&event)?.as_bytes())?;
            shown += 1;
        }
        Ok(shown)
    }
}
