//! Public files, and what FlameGraph and inferno make of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jlume_formats::{Error, ReadOptions, unpack};
use jlume_model::names::native_symbol;
use jlume_model::{Profile, Unit, Weight};

use crate::{folded, folded_with, read, with_threads};

pub fn files(folder: &str) -> Vec<PathBuf> {
    let Some(corpus) = jlume_testkit::corpus() else { return Vec::new() };
    let entries = fs::read_dir(corpus.join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.filter(|path| path.is_file()).collect();
    files.sort();
    assert!(!files.is_empty());
    files
}

fn text_of(path: &Path) -> String {
    let bytes = unpack(&fs::read(path).unwrap()).unwrap().concat();
    let units = |unit: fn([u8; 2]) -> u16| bytes[2..].as_chunks().0.iter().map(|pair| unit(*pair)).collect::<Vec<_>>();
    match bytes[..] {
        [0xff, 0xfe, ..] => String::from_utf16(&units(u16::from_le_bytes)).unwrap(),
        [0xfe, 0xff, ..] => String::from_utf16(&units(u16::from_be_bytes)).unwrap(),
        _ => String::from_utf8_lossy(&bytes).into_owned(),
    }
}

fn last_numbers(text: &str) -> f64 {
    text.lines().filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum()
}

#[test]
fn collapsed_files_keep_their_totals() {
    for path in files("collapsed") {
        let ours = last_numbers(&folded(&read(fs::read(&path).unwrap()).unwrap()));
        assert!((ours - last_numbers(&text_of(&path))).abs() < 1e-6, "{path:?}: {ours}");
    }
}

#[test]
fn perf_script_files_open_with_all_their_samples() {
    let event =
        regex::Regex::new(r"(?m)^[^#\t\n].*\s(cycles|instructions|cpu-clock|task-clock)(:\w+)?:(\s|$)").unwrap();
    for path in files("perf-script") {
        let expected = event.find_iter(&text_of(&path)).count() as u64;
        match read(fs::read(&path).unwrap()) {
            Ok(profile) => {
                let samples: u64 = profile.tables.iter().map(|table| table.total(Weight::Samples)).sum();
                assert_eq!(samples, expected, "{path:?}");
                let options = ReadOptions { sums_only: true, ..ReadOptions::default() };
                let sums = jlume_formats::read(&fs::read(&path).unwrap(), &options).unwrap();
                assert!(folded_with(&sums, with_threads()) == folded_with(&profile, with_threads()), "{path:?}");
            }
            Err(error) => assert!(matches!(error, Error::Empty) && expected == 0, "{path:?}: {error}"),
        }
    }
}

/// Stacks by the letters and digits of their names, which is what the tools' spellings have in common.
fn comparable(text: &str, scale: u64) -> BTreeMap<Vec<String>, u64> {
    let name = |frame: &str| {
        let frame = ["_[j]", "_[i]", "_[k]"].iter().find_map(|mark| frame.strip_suffix(mark)).unwrap_or(frame);
        // Upstream keeps Rust's escapes and the `L` of some Java classes, and cuts names at their first parenthesis.
        let frame = native_symbol(frame).replace("(anonymous namespace)", "");
        frame.trim_start_matches('L').split('(').next().unwrap().chars().filter(char::is_ascii_alphanumeric).collect()
    };
    let mut stacks = BTreeMap::new();
    for (stack, weight) in text.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        let frames = stack.split(';').map(name).filter(|name: &String| !name.is_empty());
        *stacks.entry(frames.collect()).or_default() += weight.parse::<u64>().unwrap() * scale;
    }
    stacks
}

#[test]
fn perf_script_files_fold_as_upstream_expects() {
    let inputs = files("perf-script");
    let blank_symbol = regex::Regex::new(r"(?m)^\t *[0-9a-f]+  \(.*\n").unwrap();
    for expected in files("perf-script/expected") {
        let stem = |path: &Path| {
            let name = path.file_name().unwrap().to_str().unwrap();
            name.split_once("__")
                .unwrap()
                .1
                .split(".txt")
                .next()
                .unwrap()
                .split("-collapsed")
                .next()
                .unwrap()
                .to_owned()
        };
        let input = inputs.iter().find(|input| stem(input) == stem(&expected)).unwrap();
        let mut text = text_of(input);
        // FlameGraph drops a last sample that no blank line follows, and frames whose symbol is blank.
        if expected.to_string_lossy().contains("flamegraph__") {
            text.truncate(text.rfind("\n\n").unwrap());
            text = blank_symbol.replace_all(&text, "").into_owned();
        }
        let profile = read(text).unwrap_or_default();
        // Upstream weighs a clock's samples in nanoseconds.
        let period =
            profile.main_table().filter(|table| table.event.unit == Unit::Samples).and_then(|t| t.event.period);
        let ours =
            comparable(&folded_with(&profile, with_threads()), period.map_or(1, |period| period.as_nanos() as u64));
        let theirs = comparable(&text_of(&expected), 1);
        let differs =
            |a: &BTreeMap<_, _>, b: &BTreeMap<_, _>| format!("{:?}", a.iter().find(|(k, v)| b.get(*k) != Some(*v)));
        assert!(ours == theirs, "{input:?}\nours: {}\ntheirs: {}", differs(&ours, &theirs), differs(&theirs, &ours));
    }
}

#[test]
fn text_saved_elsewhere_gives_the_same_result() {
    let result = |bytes: &[u8]| {
        let profile: Profile = read(bytes).unwrap_or_default();
        (folded_with(&profile, with_threads()), profile.provenance)
    };
    for path in files("collapsed").into_iter().chain(files("perf-script")) {
        let text = text_of(&path).replace("\r\n", "\n");
        if text.len() > 200_000 {
            continue;
        }
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect::<Vec<_>>();
        let clean = result(text.as_bytes());
        assert!(result(text.replace('\n', "\r").as_bytes()) == clean, "{path:?}");
        for variant in
            [&windows.as_bytes()[3..], windows.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes)]
        {
            assert!(result(variant) == clean, "{path:?}");
        }
    }
}
