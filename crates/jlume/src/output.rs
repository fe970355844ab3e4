//! The output flags that commands share, and the writing of a profile as they ask.

use std::path::PathBuf;

use anyhow::Result;
use jlume_formats::{Format, WriteOptions};
use jlume_model::{Labels, Profile, SampleTable, Weight};

use crate::destination::Destination;
use crate::{Usage, say};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Write this file; may repeat. The ending picks the format: .html, .svg, .jfr, .collapsed or .folded,
    /// .pb.gz or .pprof, .otlp. `-` is standard output
    #[arg(short, long = "output", value_name = "FILE")]
    pub outputs: Vec<PathBuf>,
    /// The format for `-`, and for a file whose ending picks none: html, svg, jfr, collapsed, pprof or otlp
    /// [default for `-`: collapsed]
    #[arg(long)]
    format: Option<Format>,
    /// Put the thread's name first in each stack
    #[arg(long)]
    threads: bool,
    /// Add line numbers to frames
    #[arg(long)]
    lines: bool,
    /// Add flamegraph.pl's _[j], _[i] and _[k] to Java, inlined and kernel frames
    #[arg(long)]
    annotate: bool,
    /// What to add up
    #[arg(long, value_enum, default_value = "event")]
    weight: WeightArg,
    /// The application's own package, which the page and the findings put first; may repeat [default: inferred]
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
    pub app: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum WeightArg {
    /// The event's own unit: samples, bytes, nanoseconds or its count
    Event,
    /// The number of samples
    Samples,
}

/// The places to write a profile to, each found writable.
pub struct Outputs {
    files: Vec<(Format, Destination)>,
    labels: Labels,
    app: Vec<String>,
}

impl OutputArgs {
    /// How the flags name and weigh frames.
    pub fn labels(&self) -> Labels {
        let weight = match self.weight {
            WeightArg::Event => Weight::Event,
            WeightArg::Samples => Weight::Samples,
        };
        Labels { threads: self.threads, lines: self.lines, annotate: self.annotate, weight }
    }

    /// Checks every output before any work is done. `defaults` stand in where there is no `-o`.
    pub fn prepare(&self, defaults: &[PathBuf]) -> Result<Outputs> {
        let defaults = defaults.iter().filter(|_| self.outputs.is_empty()).map(|path| Destination::by_default(path));
        let destinations = self.outputs.iter().map(|path| Destination::new(path)).chain(defaults);
        let files = destinations.map(|destination| self.check(destination?)).collect::<Result<Vec<_>>>()?;
        if files.iter().filter(|(_, destination)| destination.is_stdout()).count() > 1 {
            return Err(Usage("only one -o can be standard output".to_owned()).into());
        }
        Ok(Outputs { files, labels: self.labels(), app: self.app.clone() })
    }

    fn check(&self, destination: Destination) -> Result<(Format, Destination)> {
        let path = destination.path();
        let for_streams = (!destination.is_file()).then_some(Format::Collapsed);
        let Some(format) = Format::of_path(path).or(self.format).or(for_streams) else {
            let endings = Format::ALL.map(Format::endings).concat().join(", ");
            return Err(Usage(format!("{} has no known ending; use {endings}, or --format", path.display())).into());
        };
        if destination.is_terminal() && !format.is_text() {
            return Err(Usage(format!("{} is binary; send it to a file or a pipe", format.name())).into());
        }
        Ok((format, destination))
    }
}

impl Outputs {
    /// Each output's format and place.
    pub fn iter(&self) -> impl Iterator<Item = &(Format, Destination)> {
        self.files.iter()
    }

    /// Takes out the outputs of one format, for the caller to write as it goes.
    pub fn take(&mut self, format: Format) -> Vec<Destination> {
        self.files.extract_if(.., |file| file.0 == format).map(|(_, destination)| destination).collect()
    }

    /// Writes every output, even after one has failed. Formats that hold one event get `event`, or the main one.
    pub fn write(&self, profile: &Profile, event: Option<&str>) -> Result<()> {
        let options = WriteOptions {
            event: event.map(str::to_owned),
            labels: self.labels,
            app: self.app.clone(),
            resource: Vec::new(),
        };
        let mut failure: Option<anyhow::Error> = None;
        for (format, destination) in &self.files {
            match destination.write(|draft| Ok(jlume_formats::write(profile, *format, &options, draft)?)) {
                Ok(()) if destination.is_file() => say(&format!("Wrote {}", destination.path().display())),
                Ok(()) => {}
                // A reader that has left is no failure, and must not hide one.
                Err(error) if crate::reader_left(&error) => {}
                Err(error) => failure.replace(error).iter().for_each(|earlier| say(&format!("jlume: {earlier:#}"))),
            }
        }
        if let (None, Some(table)) = (event, profile.main_table()) {
            self.say_other_events(profile, table);
        }
        failure.map_or(Ok(()), Err)
    }

    /// Names the events that were left out of the outputs that hold only `written`.
    pub fn say_other_events(&self, profile: &Profile, written: &SampleTable) {
        if self.files.iter().any(|(format, _)| !format.keeps_all_events()) {
            crate::summary::other_events(profile, written).inspect(|line| say(line));
        }
    }
}

/// `NAME-HOST-TIMESTAMP`, for a file that the user has not named.
pub fn default_stem(name: &str, host: &str) -> String {
    let safe = |text: &str| -> String {
        let text = text.trim_start_matches(['.', '-']).chars().take(60);
        text.map(|c| if c.is_ascii_alphanumeric() || matches!(c, '.' | '-') { c } else { '_' }).collect()
    };
    let (name, host) = (safe(name.trim_end_matches(".jar")), safe(host));
    format!(
        "{}-{host}-{}",
        if name.is_empty() { "process" } else { &name },
        jiff::Zoned::now().strftime("%Y%m%d-%H%M%S")
    )
}
