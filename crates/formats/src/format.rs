//! The formats that can be written.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::str::FromStr;

use jlume_model::{Event, Profile, SampleTable, Unit};

use crate::{WriteOptions, collapsed, html, otlp, pprof, svg};

/// A format that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The self-contained page.
    Html,
    /// A flame graph.
    Svg,
    /// Flight Recorder's format, in which jlume stores whole profiles.
    Jfr,
    /// One stack a line.
    Collapsed,
    /// pprof's gzipped protocol buffer.
    Pprof,
    /// An OpenTelemetry export request.
    Otlp,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 6] = [Self::Html, Self::Svg, Self::Jfr, Self::Collapsed, Self::Pprof, Self::Otlp];

    /// The word for it on the command line and in URLs.
    pub fn name(self) -> &'static str {
        &self.endings()[0][1..]
    }

    /// The endings of file names that pick it.
    pub fn endings(self) -> &'static [&'static str] {
        match self {
            Self::Html => &[".html"],
            Self::Svg => &[".svg"],
            Self::Jfr => &[".jfr"],
            Self::Collapsed => &[".collapsed", ".folded"],
            Self::Pprof => &[".pprof", ".pb.gz"],
            Self::Otlp => &[".otlp"],
        }
    }

    /// The format that a path's ending picks, in either case.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        Self::ALL.into_iter().find(|format| format.endings().iter().any(|ending| name.ends_with(ending)))
    }

    /// Whether it holds every event of a profile. The others hold one.
    pub fn keeps_all_events(self) -> bool {
        matches!(self, Self::Html | Self::Jfr)
    }

    /// Whether it is text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Html | Self::Svg | Self::Collapsed)
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::of_path(format!(".{name}").as_ref())
            .ok_or_else(|| format!("the formats are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// Writes `profile` to `out`, which need not be buffered. An event that it lacks is written as having no samples.
pub fn write(profile: &Profile, format: Format, options: &WriteOptions, out: &mut dyn Write) -> io::Result<()> {
    let event = Event::new(options.event.as_deref().unwrap_or("cpu"), Unit::Samples);
    let blank = SampleTable { event, samples: Vec::new() };
    let table = options.table(profile).unwrap_or(&blank);
    let mut out = BufWriter::with_capacity(128 << 10, out);
    match format {
        Format::Collapsed => collapsed::write(profile, table, options, &mut out)?,
        Format::Svg => svg::write(profile, table, options, &mut out)?,

        Format::Html => html::write(profile, options, &mut out)?,

        Format::Jfr => jlume_jfr::write_profile(profile, &mut out)?,

        Format::Pprof => pprof::write(profile, table, options, &mut out)?,
        Format::Otlp => otlp::write(profile, table, options, &mut out)?,
    }
    out.flush()
}
