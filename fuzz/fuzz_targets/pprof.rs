#![no_main]

mod convert;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| convert::convert(b"\x32\x00", bytes));
