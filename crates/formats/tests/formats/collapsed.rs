use std::collections::BTreeMap;

use jlume_formats::{Error, merge};
use jlume_model::{Event, FrameKind, Labels, Profile, Quality, Sample, Unit, Weight};
use proptest::prelude::*;

use crate::{folded, folded_with, read};

#[test]
fn numbers_stay_as_they_are() {
    let by_samples = Labels { weight: Weight::Samples, ..Labels::default() };
    for text in ["a 31.23\na;b 0.000000001\nc 7\n", "a 18446744073709551614\nb 1\n", "Thread 1;step 2 5\nz 1\n"] {
        assert_eq!(folded_with(&read(text).unwrap(), by_samples), text);
    }
    assert_eq!(folded(&read("a 0.1\na 0.2\nb\t1e3\nc 0\n").unwrap()), "a 0.3\nb 1000\n");
    assert!(matches!(read("a 18446744073709551615\nb 1\n"), Err(Error::WeightTooLarge { line: 2 })));
}

#[test]
fn whole_numbers_and_fractions_add_up_and_unlike_units_do_not() {
    let mut sum = read("a 2\n").unwrap();
    merge(&mut sum, read("a 0.5\n").unwrap()).unwrap();
    assert_eq!(folded(&sum), "a 2.5\n");
    let mut bytes = read("a 2\n").unwrap();
    bytes.tables[0].event.unit = Unit::Bytes;
    assert!(matches!(merge(&mut sum, bytes), Err(Error::UnlikeUnits { .. })));
}

#[test]
fn annotations_lines_and_markers_are_understood() {
    let text = "[main];[incomplete: cut];shop.Cart.add:7_[j];shop.Item.price:9_[i];read_[k] 3\nrun 1\n";
    let profile = read(text).unwrap();
    assert_eq!(folded(&profile), "[main];[incomplete: cut];shop.Cart.add;shop.Item.price;read 3\nrun 1\n");
    assert_eq!(folded_with(&profile, Labels { lines: true, annotate: true, ..Labels::default() }), text);
    assert_eq!(Quality::new(&profile.symbols, &profile.tables[0]).incomplete, [("cut".to_owned(), 3)]);
}

#[test]
fn what_is_left_out_is_said() {
    let profile = read("# made by a tool 2\na 1\nb -4\n\nc 2\n").unwrap();
    assert_eq!(folded(&profile), "a 1\nc 2\n");
    assert_eq!(profile.provenance.notes, ["Lines left out for lack of a weight: 1, the first at line 3."]);
    let compared = read("a;b 1 2\nc_[k] 3 4\n").unwrap();
    assert_eq!((folded(&compared).as_str(), compared.provenance.notes.len()), ("a;b 2\nc 4\n", 1));
    assert!(matches!(read("Dear reader,\nthis is\nno profile.\nPage 1\n"), Err(Error::Unrecognised)));
    assert!(matches!(read(" \r\n"), Err(Error::Empty)));
}

#[test]
fn a_stack_of_any_depth_is_read_and_written() {
    let text = format!("{}leaf 1\n", "recurse;".repeat(200_000));
    assert_eq!(folded(&read(&text).unwrap()), text);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn equal_stacks_add_up(rows in prop::collection::vec((prop::collection::vec("[ab]{1,20}", 1..6), 1..99u64), 1..40)) {
        let text: String = rows.iter().map(|(stack, weight)| format!("{} {weight}\n", stack.join(";"))).collect();
        let mut sums = BTreeMap::<_, u64>::new();
        rows.iter().for_each(|(stack, weight)| *sums.entry(stack).or_default() += weight);
        let expected: String = sums.iter().map(|(stack, weight)| format!("{} {weight}\n", stack.join(";"))).collect();
        prop_assert_eq!(folded(&read(text).unwrap()), expected);
    }

    #[test]
    fn no_name_breaks_a_line(names in prop::collection::vec("[#/; \t\r\n\u{0}\u{feff}a1:]{0,5}", 1..4)) {
        let mut profile = Profile::default();
        let frames: Vec<_> = names.iter().map(|name| profile.symbols.frame(name, FrameKind::Native)).collect();
        let stack = profile.symbols.stack(frames);
        profile.table_mut(&Event::new("cpu", Unit::Samples)).samples.push(Sample::new(stack, 7));
        let again = read(folded(&profile)).unwrap();
        prop_assert_eq!(again.tables[0].total(Weight::Event), 7);
        prop_assert_eq!(again.symbols.frames_of(again.tables[0].samples[0].stack).count(), names.len());
    }
}
