//! Any bytes as a recording: every value is decoded, and the profile is read, stored and read again.
//!
//! Seed it with small recordings, such as crates/jfr/tests/fixtures.

#![no_main]

use jlume_jfr::{ReadOptions, Recording, Times, Value, read_profile, write_profile};

/// Constants may refer to each other in a circle, so the walk has a budget.
fn visit(value: Value, depth: u32, budget: &mut u32) {
    if depth > 6 || *budget == 0 {
        return;
    }
    *budget -= 1;
    match value {
        Value::Object(object) => object.fields().take(32).for_each(|(_, value)| visit(value, depth + 1, budget)),
        Value::Array(items) => items.take(4).for_each(|item| visit(item, depth + 1, budget)),
        _ => {}
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(recording) = Recording::open(bytes) else { return };
    for chunk in recording.chunks().flatten() {
        let mut budget = 2000;
        chunk.events().for_each(|event| visit(Value::Object(event.object), 0, &mut budget));
        chunk.damage();
    }
    let times = [Times::Exact, Times::Bounded, Times::Dropped][bytes.len() % 3];
    let Ok(profile) = read_profile(bytes, &ReadOptions { times, ..ReadOptions::default() }) else { return };
    // A row that counts millions would be written as that many events.
    if profile.tables.iter().flat_map(|table| &table.samples).all(|sample| sample.count < 100) {
        let mut stored = Vec::new();
        write_profile(&profile, &mut stored).expect("memory can be written to");
        let copy = read_profile(&stored, &ReadOptions::default()).expect("what jlume stores, it reads");
        assert_eq!(copy.spans.len(), profile.spans.len());
    }
});
