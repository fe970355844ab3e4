//! Printing, views and scrubbing, on jlume's own files and on damaged ones.

use std::io::sink;

use jlume_jfr::print::{self, Format};
use jlume_jfr::{Header, Recording, Summary, Type, TypeFilter, scrub, view};
use proptest::prelude::*;

use crate::read;
use crate::stored::{VERSION_1, meaning, seeded};

#[test]
fn a_stored_profile_is_the_same_after_scrubbing() {
    let mut clean = Vec::new();
    scrub::remove_secrets(VERSION_1, &mut clean).unwrap();
    assert_eq!(meaning(&read(&clean)), meaning(&read(VERSION_1)));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_garbled_file_prints_valid_json_and_scrubs_to_a_whole_one(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
    ) {
        let header = Header::parse(VERSION_1).unwrap();
        let mut bytes = VERSION_1.to_vec();
        let metadata = Recording::open(VERSION_1).unwrap().chunk(0).unwrap().records_from(header.metadata_offset as usize).next();
        let places: Vec<_> = (Header::SIZE..header.size as usize).filter(|at| !metadata.unwrap().range().contains(at)).collect();
        changes.into_iter().for_each(|(index, byte)| bytes[*index.get(&places)] = byte);
        let recording = Recording::open(&bytes).unwrap();

        let chunk = recording.chunk(0).unwrap();
        let is_wanted = |ty: &Type| ty.id.is_multiple_of(3);
        let filtered: Vec<_> = chunk.events().filter(|event| is_wanted(event.ty())).map(|event| event.record).collect();
        prop_assert_eq!(chunk.events_of(is_wanted).map(|event| event.record).collect::<Vec<_>>(), filtered);

        let mut json = Vec::new();
        let options = |format| print::Options { format, filter: TypeFilter::default(), stack_depth: 5 };
        print::events(&recording, &options(Format::Json), &mut json).unwrap();
        prop_assert!(serde_json::from_slice::<serde_json::Value>(&json).is_ok());
        print::events(&recording, &options(Format::Text), sink()).unwrap();
        let zone = jiff::tz::TimeZone::UTC;
        let options = view::Options { width: None, cell_height: None, truncate: None, verbose: false, zone };
        view::write(&recording, "all-events", &options, sink()).unwrap();

        let (mut once, mut twice) = (Vec::new(), Vec::new());
        scrub::remove_secrets(&bytes, &mut once).unwrap();
        scrub::remove_secrets(&once, &mut twice).unwrap();
        prop_assert!(once == twice);
        prop_assert_eq!(Summary::of(&Recording::open(&once).unwrap()).unwrap().1, []);
    }
}
