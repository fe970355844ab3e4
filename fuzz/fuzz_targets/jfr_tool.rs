//! Any bytes as a recording to summarise, print, view and scrub.
//!
//! Seed it with small recordings, such as crates/jfr/tests/fixtures.

#![no_main]

use jlume_jfr::print::{self, Format};
use jlume_jfr::{Recording, Summary, TypeFilter, scrub, view};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(recording) = Recording::open(bytes) else { return };
    let Ok((summary, _)) = Summary::of(&recording) else { return };
    // Output that fills this fails, as on a full disk.
    let mut out = vec![0; 1 << 18];
    let turn = bytes.iter().fold(0, |sum, byte| sum + usize::from(*byte));
    match turn % 8 {
        0 => drop((summary.to_string(), print::declarations(&recording, &TypeFilter::default()))),
        1 | 2 => {
            let zone = jiff::tz::TimeZone::UTC;
            let options = view::Options { width: None, cell_height: Some(3), truncate: None, verbose: true, zone };
            drop(view::write(&recording, ["all-views", "all-events"][turn % 2], &options, &mut out[..]));
        }
        3 => {
            let mut clean = Vec::new();
            scrub::remove_secrets(bytes, &mut clean).expect("what has a summary can be scrubbed");
            let (_, damage) = Summary::of(&Recording::open(&clean).expect("it opens")).expect("it has a summary");
            assert_eq!(damage, []);
        }
        _ => {
            let format = [Format::Text, Format::Exact, Format::Json, Format::Xml][turn % 4];
            let options = print::Options { format, filter: TypeFilter::default(), stack_depth: 5 };
            drop(print::events(&recording, &options, &mut out[..]));
        }
    }
});
