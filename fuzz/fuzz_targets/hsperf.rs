#![no_main]

use jlume_control::hsperf::Counters;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(counters) = Counters::parse(&[&[0xca, 0xfe, 0xc0, 0xc0], bytes].concat()) {
        let figures = counters.figures();
        let _ = (figures.gc_count(), figures.gc_time());
    }
});
