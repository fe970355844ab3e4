#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(jlume_capture::perf_data::read(&[b"PERFILE2", bytes].concat())));
