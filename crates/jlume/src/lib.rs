//! A profiler for JVMs and GraalVM native images that stays outside its target.
//!
//! Everything goes through a [`model::Profile`]: `record` or [`read`] gives one, [`analysis`] says what it shows, and
//! [`formats::write`] stores it. For more control over a recording, drive a `capture::Capture`. `stream::Stream` follows
//! a JVM's Flight Recorder events. The `examples` folder has a program for each. What touches a process needs Linux.
//!
//! ```
//! use jlume::formats::{Format, ReadOptions, WriteOptions, write};
//!
//! let profile = jlume::read(b"shop.Main.main;shop.Cart.total 3\n", &ReadOptions::default())?;
//! let mut svg = Vec::new();
//! write(&profile, Format::Svg, &WriteOptions::default(), &mut svg)?;
//! assert!(String::from_utf8(svg)?.contains("shop.Cart.total"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use jlume_analysis as analysis;
pub use jlume_formats as formats;
pub use jlume_jfr as jfr;
pub use jlume_model as model;
#[cfg(target_os = "linux")]
pub use {
    jlume_capture as capture,
    jlume_control::{jmx, recorder, stream},
    jlume_linux::Process,
};

/// Reads a profile in any format that jlume knows, compressed or not.
pub fn read(bytes: &[u8], options: &formats::ReadOptions) -> Result<model::Profile, formats::Error> {
    formats::read(bytes, &with_perf_data(options))
}

/// Like [`read`], without holding all of a text input in memory.
pub fn read_stream(
    input: &mut dyn std::io::Read,
    options: &formats::ReadOptions,
) -> Result<model::Profile, formats::Error> {
    formats::read_stream(input, &with_perf_data(options))
}

fn with_perf_data(options: &formats::ReadOptions) -> formats::ReadOptions {
    formats::ReadOptions {
        #[cfg(target_os = "linux")]
        perf_data: Some(|bytes| capture::perf_data::read(bytes).map_err(|error| error.to_string())),
        ..options.clone()
    }
}

/// Samples a process for `duration`, or until it ends. `target` is a process id, or part of the name of one Java process.
#[cfg(target_os = "linux")]
pub fn record(
    target: &str,
    duration: std::time::Duration,
    options: &capture::Options,
) -> Result<model::Profile, capture::Error> {
    use std::time::Instant;
    let options = capture::Options { duration: Some(duration), ..options.clone() };
    let mut capture = capture::Capture::attach(&capture::discovery::resolve(target)?, &options)?;
    let end = Instant::now() + duration;
    while Instant::now() < end && capture.advance(end)? == capture::State::Running {}
    Ok(capture.finish())
}
