use std::io::{Cursor, Read, Write};

use jlume_formats::{Error, ReadOptions, read_stream, unpack};

use crate::{folded, read};

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn lz4(text: &str) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_part_of_a_packed_input_is_read() {
    for packed in [
        [gzip("a 1\n"), gzip("b 2\n")].concat(),
        [lz4("a 1\n"), lz4("b 2\n")].concat(),
        zip(&[("a", b"a 1\n"), ("__MACOSX/._a", b"\0\x05"), ("b.gz", &gzip("b 2\n"))]),
    ] {
        assert_eq!(folded(&read(&packed).unwrap()), "a 1\nb 2\n");
        assert_eq!(unpack(&packed).unwrap().concat(), b"a 1\nb 2\n");
    }
    let with_readme = read(zip(&[("README", b"Our profiles"), ("a", b"a 1\n")])).unwrap();
    assert_eq!(with_readme.provenance.notes, ["Files in the archive that are not profiles: 1."]);
}

#[test]
fn a_cut_stream_gives_what_it_has_and_says_so() {
    let packed = gzip((0..5000).map(|index| format!("frame{index} 1\n")).collect::<String>());
    let profile = read(&packed[..packed.len() / 2]).unwrap();
    assert!((1000..4000).contains(&profile.tables[0].samples.len()));
    assert!(profile.provenance.notes.iter().any(|note| note.contains("cut short")));
}

#[test]
fn inputs_past_the_limits_are_refused() {
    let bomb = [gzip("FLR\0"), gzip(vec![0; 4 << 20]).repeat(2000)].concat();
    assert!(matches!(read(&bomb), Err(Error::ExpandsTooFar(_))));
    assert!(matches!(read(gzip(gzip(gzip(gzip("a 1\n"))))), Err(Error::TooManyLayers)));
    let endless = |byte| read_stream(&mut b"a".chain(std::io::repeat(byte)), &ReadOptions::default());
    assert!(matches!(endless(b'a'), Err(Error::LineTooLong)));
    assert!(matches!(endless(0), Err(Error::Unrecognised)));
}
