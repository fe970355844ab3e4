//! The flags that choose which samples of an input count.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use jiff::{Zoned, civil};
use jlume_formats::ReadOptions;
use jlume_model::{Event, Filter, Profile, SampleTable, Timestamp, Unit};
use regex::Regex;

use crate::{Usage, duration, input};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// The event to use, such as cpu, wall, alloc or lock [default: cpu, or else the one with most samples]
    #[arg(short, long)]
    pub event: Option<String>,
    /// Drop samples before this time: after the start (10s), before the end (-10s), or by the clock (14:30:05,
    /// 2026-03-01T14:30:05Z)
    #[arg(long, value_name = "T", allow_hyphen_values = true, value_parser = Moment::parse)]
    from: Option<Moment>,
    /// Drop samples from this time on
    #[arg(long, value_name = "T", allow_hyphen_values = true, value_parser = Moment::parse)]
    to: Option<Moment>,
    /// Keep only samples with a frame or thread name that this regular expression matches; may repeat
    #[arg(long, value_name = "RE")]
    include: Vec<Regex>,
    /// Drop samples with a frame or thread name that this regular expression matches; may repeat
    #[arg(long, value_name = "RE")]
    exclude: Vec<Regex>,
}

/// A filtered profile, and the event to show of it.
pub struct Selected {
    pub profile: Profile,
    /// Has the event's name, and stands in for its table in a recording without samples.
    blank: SampleTable,
}

impl Selected {
    /// The table of the chosen event, or of the input's main one.
    pub fn table(&self) -> &SampleTable {
        self.profile.table(&self.blank.event.name).unwrap_or(&self.blank)
    }
}

impl Selection {
    /// Reads and adds up the inputs, and keeps the chosen samples. With `sums_only`, other events than the chosen
    /// one and the samples' times may be missing.
    pub fn read(&self, paths: &[PathBuf], sums_only: bool) -> Result<Selected> {
        self.read_with(paths, ReadOptions { sums_only, is_bounded: true, ..ReadOptions::default() })
    }

    /// Like [`Selection::read`], with every sample and span as it is, however much memory that takes.
    pub fn read_exact(&self, paths: &[PathBuf]) -> Result<Selected> {
        self.read_with(paths, ReadOptions::default())
    }

    fn read_with(&self, paths: &[PathBuf], mut options: ReadOptions) -> Result<Selected> {
        let has_range = self.from.is_some() || self.to.is_some();
        options.event.clone_from(&self.event);
        options.sums_only &= !has_range;
        // Where the range is known beforehand, the reader cuts at exact times and keeps nothing outside.
        let early_range = has_range.then(|| input::time_range(paths)).flatten();
        let early_range = early_range.map(|(start, end)| self.range(start, end)).transpose()?;
        match early_range {
            Some(range) => (options.from, options.to) = range,
            None => options.is_bounded &= !has_range,
        }
        let mut profile = input::profile(paths, &options)?;
        if self.event.is_some() {
            input::table(&profile, self.event.as_deref())?;
        }
        let mut filter = Filter { include: self.include.clone(), exclude: self.exclude.clone(), ..Filter::default() };
        if has_range {
            let (start, end) = self.extent(&profile)?;
            (filter.from, filter.to) = early_range.map_or_else(|| self.range(start, end), Ok)?;
        }
        // The event is chosen first, so that a filter cannot turn a graph of CPU time into one of bytes.
        let main = early_range.and(profile.table("cpu")).or(profile.main_table()).map(|table| table.event.name.clone());
        let event = self.event.clone().or(main).unwrap_or_else(|| "cpu".to_owned());
        filter.apply(&mut profile);
        Ok(Selected { profile, blank: SampleTable { event: Event::new(event, Unit::Samples), samples: Vec::new() } })
    }

    fn extent(&self, profile: &Profile) -> Result<(Timestamp, Timestamp)> {
        let table = input::table(profile, self.event.as_deref())?;
        ensure!(
            table.samples.iter().all(|sample| sample.time.is_some()),
            "--from and --to need the time of every sample, which collapsed text and pprof do not keep"
        );
        let times = || profile.tables.iter().flat_map(|table| &table.samples).filter_map(|sample| sample.time);
        let start = profile.provenance.start.or_else(|| times().min()).context("the input has no times")?;
        Ok((start, profile.provenance.end.or_else(|| times().max()).unwrap_or(start)))
    }

    fn range(&self, start: Timestamp, end: Timestamp) -> Result<(Option<Timestamp>, Option<Timestamp>)> {
        let resolve = |moment: Option<Moment>| moment.map(|moment| moment.resolve(start, end)).transpose();
        let (from, to) = (resolve(self.from)?, resolve(self.to)?);
        if from.zip(to).is_some_and(|(from, to)| from >= to) {
            return Err(Usage("--from must be earlier than --to".to_owned()).into());
        }
        ensure!(
            from.is_none_or(|from| from <= end) && to.is_none_or(|to| to > start),
            "the time range is outside the recording, which runs for {:.1?} from {}",
            end.since(start),
            local(start).strftime("%F %T %:z"),
        );
        Ok((from, to))
    }
}

/// A time as the user gave it.
#[derive(Clone, Copy)]
enum Moment {
    AfterStart(Duration),
    BeforeEnd(Duration),
    TimeOfDay(civil::Time),
    Exact(jiff::Timestamp),
}

impl Moment {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let in_local_zone = || text.parse::<civil::DateTime>().ok()?.to_zoned(TimeZone::system()).ok();
        let moment = if let Ok(exact) = text.parse() {
            Some(Self::Exact(exact))
        } else if let Some(offset) = text.strip_prefix('-') {
            duration::parse(offset).ok().map(Self::BeforeEnd)
        } else if text.contains('-') {
            in_local_zone().map(|zoned| Self::Exact(zoned.timestamp()))
        } else if text.contains(':') {
            format!("{text:0>0$}", 2 + text.len() - text.find(':').unwrap_or(0).min(2))
                .parse()
                .ok()
                .map(Self::TimeOfDay)
        } else {
            duration::parse(text).ok().map(Self::AfterStart)
        };
        moment.ok_or("write an offset such as 10s or -10s, or a clock time such as 14:30:05 or 2026-03-01T14:30:05Z")
    }

    fn resolve(self, start: Timestamp, end: Timestamp) -> Result<Timestamp> {
        let of = |time: jiff::Timestamp| Timestamp::from_nanos(time.as_nanosecond().clamp(0, u64::MAX.into()) as u64);
        Ok(match self {
            Self::AfterStart(offset) => start.after(offset),
            Self::BeforeEnd(offset) => Timestamp::from_nanos(end.nanos().saturating_sub(offset.as_nanos() as u64)),
            Self::Exact(time) => of(time),
            Self::TimeOfDay(time) => {
                // A recording may pass midnight, so take the day on which this time is nearest to it.
                let first = local(start).with().time(time).build()?;
                let days = [of(first.timestamp()), of(first.tomorrow()?.timestamp())];
                let distance = |time: Timestamp| start.since(time).max(time.since(end));
                days[usize::from(distance(days[1]) < distance(days[0]))]
            }
        })
    }
}

/// A moment in the user's time zone.
pub fn local(time: Timestamp) -> Zoned {
    jiff::Timestamp::from_nanosecond(time.nanos().into()).unwrap_or_default().to_zoned(TimeZone::system())
}
