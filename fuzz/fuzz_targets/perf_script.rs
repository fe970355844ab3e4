#![no_main]

mod convert;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| convert::convert(b"java 7 1.000001: cycles:\n", bytes));
