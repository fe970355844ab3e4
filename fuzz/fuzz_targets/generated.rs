//! Perf maps and jitdump files. Their reader is private, and perf.data only reaches it through files on disk.
#![no_main]

#[allow(dead_code)]
#[path = "../../crates/capture/src/perf_data/bytes.rs"]
mod bytes;
#[path = "../../crates/capture/src/perf_data/generated.rs"]
mod generated;

libfuzzer_sys::fuzz_target!(|input: (u64, u64, &[u8])| {
    let (address, time, bytes) = input;
    let mut generated = generated::Generated::default();
    generated.add_map(bytes);
    generated.add_jitdump(&[b"DTiJ", bytes].concat());
    let _ = generated.find(address, time).map(|(_, piece)| piece.name.len());
});
