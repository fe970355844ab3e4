//! Small files that stand for vast amounts of data.

use std::io::Write;

use jlume_jfr::Header;

use super::{Trial, capped, is_long_run};

const MIB: usize = 1 << 20;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

/// `head`, then `unit` over and over for about this many MiB, gzipped.
fn repeated(head: &[u8], unit: &[u8], mib: usize) -> Vec<u8> {
    [gzip(head), gzip(&unit.repeat(MIB / unit.len())).repeat(mib)].concat()
}

fn varint(number: usize) -> Vec<u8> {
    if number < 128 { vec![number as u8] } else { [vec![number as u8 | 128], varint(number >> 7)].concat() }
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len()), bytes].concat()
}

/// A pprof profile that has no samples yet, and whose location 1 is in a function of this name.
fn pprof(function: &[u8]) -> Vec<u8> {
    let tables =
        b"\x0a\x04\x08\x01\x10\x01\x2a\x04\x08\x01\x10\x02\x22\x06\x08\x01\x22\x02\x08\x01\x32\x00\x32\x01a\x32";
    [tables, &counted(function)[..]].concat()
}

pub fn perf_record(kind: u32, body: &[u8]) -> Vec<u8> {
    const USER_MODE: u16 = 2;
    [&kind.to_le_bytes()[..], &USER_MODE.to_le_bytes(), &(8 + body.len() as u16).to_le_bytes(), body].concat()
}

/// The start of a perf.data file from a pipe, whose samples have an address and a thread.
pub fn perf_header() -> Vec<u8> {
    let attributes = [64 << 32 | 1, 0, 1, 0b11, 0, 0, 0, 0].map(u64::to_le_bytes);
    [&b"PERFILE2\x10\0\0\0\0\0\0\0"[..], &perf_record(64, attributes.as_flattened())].concat()
}

/// A perf.data file whose compressed records are 117 GiB of one byte.
fn perf_zstd(byte: u8) -> Vec<u8> {
    let runs = perf_record(81, &[2, 0, 16, byte].repeat(16_000));
    [perf_header(), perf_record(81, b"\x28\xb5\x2f\xfd\0\x58"), runs.repeat(60)].concat()
}

fn jfr_text(text: &str) -> Vec<u8> {
    [&[3], &counted(text.as_bytes())[..]].concat()
}

/// A chunk of these records, each of which starts with its type. The first is the metadata.
fn jfr_chunk(records: &[Vec<u8>]) -> Vec<u8> {
    let framed = |body: &Vec<u8>| {
        let size = 4 + body.len();
        [&[0, 7, 14].map(|shift| (size >> shift) as u8 | 128)[..], &[(size >> 21) as u8], body].concat()
    };
    let records: Vec<u8> = records.iter().flat_map(framed).collect();
    let (size, offset) = ((Header::SIZE + records.len()) as u64, Header::SIZE as u64);
    let header =
        Header { major: 2, size, ticks_per_second: 1, flags: Header::COMPRESSED_INTEGERS, ..Header::default() };
    [Header { metadata_offset: offset, checkpoint_offset: offset, ..header }.to_bytes(), records].concat()
}

/// Metadata with `count` classes. Their elements use these strings, which are numbered from 3.
fn jfr_metadata(strings: &[&str], count: usize, classes: &[u8]) -> Vec<u8> {
    let strings: Vec<_> = ["root", "metadata", "class"].iter().chain(strings).map(|text| jfr_text(text)).collect();
    [&[0, 0, 0, 1, strings.len() as u8], &strings.concat()[..], &[0, 0, 1, 1, 0], &varint(count), classes].concat()
}

/// A chunk that has only `count` types, which all have this name.
fn jfr_types(count: usize, name: &str) -> Vec<u8> {
    jfr_chunk(&[jfr_metadata(&["id", "7", "name", name], count, &[2, 2, 3, 4, 5, 6, 0].repeat(count))])
}

/// A chunk with an event of type `E` that has a list of 10,000 texts, all of which are one constant of a MiB.
fn jfr_shared_text() -> Vec<u8> {
    let strings = ["id", "name", "7", "java.lang.String", "8", "E", "superType", "jdk.jfr.Event", "field", "dimension"];
    let classes = [&[2, 2, 3, 5, 4, 6, 0][..], &[2, 3, 3, 7, 4, 8, 9, 10, 1], &[11, 3, 4, 8, 2, 5, 12, 5, 0]].concat();
    let constants = [&[1, 0, 0, 0, 0, 1, 7, 1, 1], &jfr_text(&"x".repeat(MIB))[..]].concat();
    let event = [&[8], &varint(10_000)[..], &[2, 1].repeat(10_000)].concat();
    jfr_chunk(&[jfr_metadata(&strings, 2, &classes), constants, event])
}

fn error(bytes: &[u8], line: &str) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Trial::start(&mut capped(&[], line.replace("FILE", file.path().to_str().unwrap()).split(' '))).verdict()
}

/// The short run tries the first command alone.
fn assert_refused(bytes: &[u8], lines: &[&str], reason: &str) {
    for line in &lines[..if is_long_run() { lines.len() } else { 1 }] {
        let error = error(bytes, line).unwrap_or_default();
        assert!(error.contains(reason), "{line}: {error:?} lacks {reason:?}");
    }
}

const PROFILE: [&str; 3] = ["convert FILE -o - --format html", "report FILE", "diff FILE FILE"];
const RECORDING: [&str; 5] =
    ["jfr summary FILE", "jfr print FILE", "jfr metadata FILE", "jfr view all-views FILE", "jfr scrub FILE -"];

#[test]
fn what_has_to_be_held_whole_may_not_expand_far() {
    let (reason, recording) = ("expands to more than 64 MiB", jfr_types(1, "long"));
    assert_refused(&repeated(&recording, &[0], 500), &[&RECORDING[..], &PROFILE].concat(), reason);
    assert_refused(&gzip(&repeated(&recording, &recording, 4000)), &PROFILE, reason);
    assert_refused(&repeated(&perf_header(), &perf_record(9, &[]), 500), &PROFILE, reason);
    assert_refused(&repeated(&pprof(b"f"), b"\x32\x00", 500), &PROFILE, reason);
}

#[test]
fn a_small_file_may_not_have_millions_of_entries() {
    let reason = "4 for each of its bytes";
    let sample = [b"\x12", &counted(&[b"\x0a", &counted(&[1; 100_000])[..], b"\x10\x01"].concat())[..]].concat();
    let location = [b"\x22", &counted(&b"\x22\x00".repeat(200_000))[..]].concat();
    assert_refused(&repeated(&pprof(b"f"), &location, 60), &PROFILE, reason);
    assert_eq!(error(&repeated(&pprof(b"f"), &sample, 1), PROFILE[0]), None);
    // These take an unoptimised build seconds each.
    if is_long_run() {
        assert_refused(&repeated(&pprof(b"f"), b"\x22\x00", 60), &PROFILE, reason);
        assert_refused(&repeated(b"", b"a 1\n", 500), &PROFILE, reason);
        assert_refused(&[repeated(b"", b"a;", 10), gzip(b"a 1\n")].concat(), &PROFILE, reason);
        assert_refused(&repeated(b"", b"a 1 1.000001: e:\n", 500), &PROFILE[..1], reason);
        assert_refused(&repeated(b"a 1 1.000001: e:\n", b"\t1 a (b)\n", 500), &PROFILE, reason);
    }
}

#[test]
fn compressed_perf_records_end_at_their_limit_or_where_they_are_none() {
    assert_refused(&perf_zstd(8), &PROFILE, "5,000 times their size");
    assert_eq!(error(&perf_zstd(0), PROFILE[0]), None);
}

#[test]
fn one_name_may_not_stand_for_gigabytes() {
    let sample = [b"\x0a", &counted(&[1; 200_000])[..], b"\x10\x01"].concat();
    let profile = [&pprof(&[b'x'; 200_000])[..], b"\x12", &counted(&sample)].concat();
    assert_refused(&profile, &["convert FILE -o -", "convert FILE -o - --format svg"], "names take more than 64 MiB");
    assert_eq!(error(&jfr_shared_text(), "jfr view E FILE"), None);
    if is_long_run() {
        assert_refused(&jfr_shared_text(), &["jfr print --json FILE"], "256 MiB to print");
    }
    let commands = [&RECORDING[..], &PROFILE].concat();
    assert_eq!(error(&jfr_types(100, &"x".repeat(4000)), RECORDING[0]), None);
    for (count, len) in [(10_000, 4000), (1, MIB), (100_000, 1)] {
        assert_refused(&jfr_types(count, &"x".repeat(len)), &commands, "metadata cannot be decoded");
    }
}

#[test]
fn an_input_without_an_end_is_refused() {
    assert_refused(&[], &["jfr summary /dev/zero"], "not a Flight Recorder file");
    assert_refused(&[], &["report /dev/zero"], "not a profile");
    assert_refused(&[], &["jfr start no-such-target --settings /dev/zero"], "more than 16 MiB");
}

#[test]
fn running_out_of_memory_is_an_error_like_any_other() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, repeated(&jfr_types(1, "long"), &[0], 60)).unwrap();
    let mut command = capped(&["prlimit", "--data=30000000"], ["jfr", "summary"]);
    assert!(Trial::start(command.arg(file.path())).error().unwrap().starts_with("out of memory"));
}
