//! Public recordings from many writers.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::Path;

use jlume_jfr::Recording;

/// A file's bytes, unpacked.
pub fn unpacked(path: &Path) -> Vec<u8> {
    let bytes = std::fs::read(path).unwrap();
    let mut plain = Vec::new();
    match bytes[..2] {
        [0x1f, 0x8b] => flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut plain),
        [0x04, 0x22] => lz4_flex::frame::FrameDecoder::new(&bytes[..]).read_to_end(&mut plain),
        [b'P', b'K'] => zip::ZipArchive::new(Cursor::new(&bytes)).unwrap().by_index(0).unwrap().read_to_end(&mut plain),
        _ => return bytes,
    }
    .unwrap();
    plain
}

/// The number of events of each type in a file that must have no damage. Every field must be there.
///
/// Like the JDK's `jfr summary` it names a type id after the first chunk that has it, even where chunks disagree.
fn counts_by_first_name(bytes: &[u8]) -> BTreeMap<String, u64> {
    let mut by_id = BTreeMap::new();
    let recording = Recording::open(bytes).unwrap();
    for chunk in recording.chunks().map(Result::unwrap) {
        for ty in chunk.metadata().types.iter().filter(|ty| ty.is_event()) {
            by_id.entry(ty.id).or_insert((ty.name.to_string(), 0));
        }
        for record in chunk.records() {
            by_id.entry(record.type_id).and_modify(|(_, count)| *count += 1);
        }
        for event in chunk.events().step_by(7) {
            assert_eq!(event.fields().count(), event.ty().fields.len(), "{event:?}");
        }
        assert_eq!((recording.damage(), chunk.damage()), (&[][..], vec![]));
    }
    let mut counts = BTreeMap::new();
    for (name, count) in by_id.into_values().filter(|(_, count)| *count > 0) {
        *counts.entry(name).or_default() += count;
    }
    counts
}

#[test]
fn counts_equal_the_jdks() {
    let Some(corpus) = jlume_testkit::corpus() else { return };
    let expected = std::fs::read(corpus.join("jfr-event-counts.json")).unwrap();
    let expected: BTreeMap<String, BTreeMap<String, u64>> = serde_json::from_slice(&expected).unwrap();
    assert!(expected.len() > 30);
    for (file, mut expected) in expected {
        expected.retain(|name, _| !name.ends_with("jdk.Metadata") && !name.ends_with("jdk.Checkpoint"));
        assert_eq!(counts_by_first_name(&unpacked(&corpus.join("jfr").join(&file))), expected, "{file}");
    }
}
