#![no_main]

mod convert;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| convert::convert(b"main;run 1\n", bytes));
