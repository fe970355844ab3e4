//! Files that are cut, unfinished, joined or garbled.

use jlume_jfr::{Chunk, Damage, Error, Header, ReadOptions, Recording, read_profile};
use jlume_model::{Profile, Weight};
use jlume_testkit::{Running, jdks, newest_jdk, wait_until};
use proptest::prelude::*;

use crate::profiles::planted;
use crate::{read, stored};

fn samples(profile: &Profile) -> u64 {
    profile.tables.iter().map(|table| table.total(Weight::Samples)).sum()
}

fn notes(profile: &Profile) -> String {
    profile.provenance.notes.join(" ")
}

#[test]
fn what_is_no_recording_is_refused_with_the_reason() {
    let error = |bytes: &[u8]| read_profile(bytes, &ReadOptions::default()).unwrap_err();
    let mut bytes = stored::bytes(&stored::example());
    assert_eq!([error(b""), error(b"hello"), error(&bytes[..30])], [Error::NotJfr, Error::NotJfr, Error::NoHeader]);
    assert_eq!(error(&bytes[..200]), Error::NoMetadata { offset: 0 });
    bytes[5] = 3;
    assert_eq!(error(&bytes), Error::Version { major: 3, minor: 0 });
}

#[test]
fn a_cut_file_gives_what_came_before_the_cut() {
    for jdk in jdks() {
        let bytes = planted(jdk);
        let chunks = Recording::open(bytes).unwrap().chunk_ranges().to_vec();
        let (last, whole) = (chunks.last().unwrap(), samples(&read(bytes)));
        let before = samples(&read(&bytes[..last.start]));
        let mut saved = Vec::new();
        for cut in (last.start + 1..last.end).step_by(last.len() / 20) {
            let profile = read(&bytes[..cut]);
            assert!(["cut short", "skipped"].iter().any(|word| notes(&profile).contains(word)), "{}", notes(&profile));
            saved.push(samples(&profile));
        }
        // The second report of each of 7 errors is told by its stack, which a cut chunk may lack.
        assert!(
            saved[0] == before && saved[19] > before && saved[19] <= whole + 7,
            "{jdk:?}: {before}, then {saved:?} of {whole}"
        );
    }
}

#[test]
fn chunks_after_damage_are_still_read() {
    let whole = stored::bytes(&stored::example());
    let once = samples(&read(&whole));
    let joined = [&whole[..], b"FLR\0 and other rubbish", &whole, &whole[..300], &whole].concat();
    let recording = Recording::open(&joined).unwrap();
    let cut = Damage::Cut { offset: 2 * whole.len() + 22, missing: whole.len() as u64 - 300 };
    assert_eq!(recording.damage(), [Damage::Skipped { offset: whole.len(), length: 22 }, cut]);
    assert_eq!(samples(&read(&joined)), 3 * once);
}

#[test]
fn the_repository_of_a_killed_jvm_is_read_up_to_its_last_flush() {
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 17) {
        let folder = tempfile::tempdir().unwrap();
        let repository = format!("-XX:FlightRecorderOptions:maxchunksize=1g,repository={}", folder.path().display());
        let mut java = jdk.workload("RecordingLoad", &[&repository, "-Xmx256m"]);
        let running = Running::start(java.args(["events", "1000"]).arg(folder.path()));
        let chunk = || {
            let files = folder.path().read_dir().ok()?.next()?.ok()?.path().read_dir().ok()?;
            std::fs::read(files.flatten().map(|file| file.path()).min()?).ok()
        };
        let has_work =
            |profile: &Profile| profile.symbols.strings.iter().any(|(_, name)| name == "RecordingLoad.route");
        let flushed = || read_profile(&chunk()?, &ReadOptions::default()).ok();
        wait_until("the JVM has flushed samples", || flushed().as_ref().is_some_and(has_work));
        drop(running);
        let bytes = chunk().unwrap();
        assert_eq!(Recording::open(&bytes).unwrap().chunk_ranges().len(), 1);
        let profile = read(&bytes);
        assert!(notes(&profile).contains("never finished"), "{jdk:?}: {}", notes(&profile));
        assert!(has_work(&profile), "{jdk:?}");
    }
}

#[test]
fn a_chunk_that_grows_yields_each_event_once() {
    let bytes = planted(newest_jdk());
    let bytes = Recording::open(bytes).unwrap().raw_chunks().next().unwrap();
    let whole = Chunk::new(bytes).unwrap();
    let middle = whole.records().find(|record| record.type_id == 0).unwrap();
    let early =
        Header { size: middle.end as u64, metadata_offset: middle.start as u64, generation: 1, ..*whole.header() };
    let mut chunk = Chunk::new([&early.to_bytes(), &bytes[Header::SIZE..middle.end]].concat()).unwrap();
    let before = chunk.events().inspect(|event| _ = event.get("eventThread")).count();
    let from = chunk.grow(*whole.header(), &bytes[middle.end..]).unwrap();
    assert_eq!(before + chunk.events_from(from).count(), whole.events().count());
    let constants = |chunk: &Chunk| chunk.metadata().types.iter().map(|ty| chunk.pool(ty.index).len()).sum::<usize>();
    assert_eq!(constants(&chunk), constants(&whole));
}

proptest! {
    #![proptest_config(stored::seeded(300))]

    #[test]
    fn garbled_bytes_never_panic(changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        let mut bytes = stored::VERSION_1.to_vec();
        for (index, byte) in changes {
            // Metadata is most of the file, and the least forgiving, so aim past it half of the time.
            let start = if byte % 2 == 0 { 0 } else { Header::parse(stored::VERSION_1).unwrap().checkpoint_offset as usize };
            let position = start + index.index(bytes.len() - start);
            bytes[position] = byte;
        }
        if let Ok(profile) = read_profile(&bytes, &ReadOptions::default()) {
            prop_assert!(profile.tables.iter().map(|table| table.samples.len()).sum::<usize>() < bytes.len());
        }
    }
}
