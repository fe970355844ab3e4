//! The formats, against public files, other tools and themselves.

mod collapsed;
mod corpus;
mod packed;
mod perf_script;
mod protobuf;
mod svg;

use jlume_formats::{Error, Format, ReadOptions, WriteOptions};
use jlume_model::{Labels, Profile};

fn read(bytes: impl AsRef<[u8]>) -> Result<Profile, Error> {
    jlume_formats::read(bytes.as_ref(), &ReadOptions::default())
}

fn written(profile: &Profile, format: Format, options: &WriteOptions) -> Vec<u8> {
    let mut bytes = Vec::new();
    jlume_formats::write(profile, format, options, &mut bytes).unwrap();
    bytes
}

fn folded_with(profile: &Profile, labels: Labels) -> String {
    String::from_utf8(written(profile, Format::Collapsed, &WriteOptions { labels, ..Default::default() })).unwrap()
}

fn folded(profile: &Profile) -> String {
    folded_with(profile, Labels::default())
}

fn with_threads() -> Labels {
    Labels { threads: true, ..Labels::default() }
}

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
