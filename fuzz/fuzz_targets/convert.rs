//! What the targets for imported formats share.

use jlume_formats::{Format, ReadOptions, WriteOptions};

/// Reads `bytes` after `prefix`, which steers detection to one reader, and writes whatever that gives.
pub fn convert(prefix: &[u8], bytes: &[u8]) {
    let Ok(profile) = jlume_formats::read(&[prefix, bytes].concat(), &ReadOptions::default()) else { return };
    let mut options = WriteOptions::default();
    options.labels.threads = true;
    for format in [Format::Collapsed, Format::Svg, Format::Otlp] {
        let _ = jlume_formats::write(&profile, format, &options, &mut std::io::sink());
    }
}
