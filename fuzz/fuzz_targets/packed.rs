#![no_main]

mod convert;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| convert::convert(b"", bytes));
