//! `jlume jfr start`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jlume_control::recorder::{Lease, Limits, Recorder, Settings};

use super::settings::SettingsArgs;
use super::target::TargetArgs;
use super::{DEFAULT_NAME, fetch};
use crate::interrupt::Interrupt;
use crate::{duration, say};

/// How often the JVM and its disk are looked at.
const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    /// End the recording after this long
    #[arg(short, long, value_parser = duration::parse_positive)]
    duration: Option<Duration>,
    /// With -d, wait for the end or for Ctrl-C, and write this file
    #[arg(short, long, value_name = "FILE", requires = "duration")]
    output: Option<PathBuf>,
    /// The recording's name [default: jlume]
    #[arg(long)]
    name: Option<String>,
    /// Drop data that is older than this
    #[arg(long, visible_alias = "maxage", value_parser = duration::parse_positive, value_name = "DURATION")]
    max_age: Option<Duration>,
    /// Drop the oldest data beyond this size, such as 500M [default without other limits: 250M; less on a small disk]
    #[arg(long, visible_alias = "maxsize", value_parser = parse_size, value_name = "SIZE")]
    max_size: Option<u64>,
    /// Keep environment variables, system properties and command lines in the file
    #[arg(long, requires = "output")]
    keep_secrets: bool,
}

pub fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let mut settings = Settings::new(args.settings.base()?);
    settings.extend(&args.settings.changes());
    let destination = args.output.as_deref().map(fetch::prepare).transpose()?;
    let mut recorder = args.target.connect()?.recorder;
    settings.check_supported_by(recorder.java_version()?)?;
    let name = free_name(&mut *recorder, args.name.as_deref())?;
    ensure!(interrupt.signal().is_none(), "interrupted before the recording started");
    // With an output, the JVM's own deadline only matters if jlume is killed.
    let grace = if destination.is_some() { Lease::GRACE } else { Duration::ZERO };
    let duration = args.duration.map(|duration| duration + grace);
    let limits = Limits { duration, max_age: args.max_age, max_size: args.max_size };
    let recording = recorder.start(&name, &settings, limits)?;
    if let Some(size) = recording.limits.max_size.filter(|_| args.max_size.is_none()) {
        say(&format!("The JVM's disk is small, so it keeps the last {} MiB; --max-size changes that.", size >> 20));
    }
    let Some((destination, duration)) = destination.zip(args.duration) else {
        say(&format!("Started recording \"{name}\". `jlume jfr dump` copies it, and `jlume jfr stop` ends it."));
        return Ok(());
    };
    let end = Instant::now() + duration;
    say(&format!("Recording \"{name}\" for {duration:?}. Ctrl-C ends it sooner."));
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        if interrupt.wait(left.min(POLL)) || !recorder.is_alive() {
            break;
        }
        if recorder.is_short_of_room(duration - left) {
            say("The recording ends early, as the JVM's disk is filling up; make room there.");
            break;
        }
    }
    let file = recorder.finish(&recording).context("cannot fetch the recording")?;
    fetch::save(&file, &destination, args.keep_secrets)
}

fn free_name(recorder: &mut dyn Recorder, wanted: Option<&str>) -> Result<String> {
    let recordings = recorder.list()?;
    let is_free = |name: &str| recordings.iter().all(|recording| recording.name != name);
    if let Some(name) = wanted {
        ensure!(is_free(name), "the JVM already has a recording \"{name}\"; choose another --name");
        return Ok(name.to_owned());
    }
    let numbered = (2..).map(|number| format!("{DEFAULT_NAME}-{number}"));
    Ok([DEFAULT_NAME.to_owned()].into_iter().chain(numbered).find(|name| is_free(name)).unwrap_or_default())
}

/// Units are powers of 1,024, as the JVM's are.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|prefix| *prefix == unit.trim().trim_end_matches(['i', 'b']));
    let size = number.parse::<i64>().ok().zip(power).and_then(|(number, power)| number.checked_mul(1 << (10 * power)));
    size.filter(|&size| size > 0).map(i64::cast_unsigned).ok_or("write a size such as 500M or 2G")
}
