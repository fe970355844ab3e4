//! The code tables of published native images, whole and damaged.

use std::cell::RefCell;
use std::ops::Range;

use hashbrown::HashSet;
use jlume_model::names::graal_name;
use jlume_testkit::Image;
use jlume_unwind::native_image::{Error, ImageFile, Tables};
use jlume_unwind::{Memory, ReadError};
use object::{Object, ObjectSection, ObjectSymbol};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

#[test]
fn tables_name_every_method_of_each_release() {
    for (image, version, known) in [
        (Image::CE_24_2, "GraalVM CE 24.0", "com.google.javascript.jscomp.CommandLineRunner"),
        (Image::CE_25_0, "GraalVM CE 25.0.2", "com.google.javascript.jscomp.CommandLineRunner"),
        (Image::ORACLE_25_0, "Oracle GraalVM 25.0.4", "com.powsybl.iidm.network.impl.NetworkImpl"),
        (Image::CE_25_4, "GraalVM CE 25.4", "com.arcadedb.database.LocalDatabase"),
    ] {
        let bytes = std::fs::read(image.file()).unwrap();
        let file = ImageFile::parse(&bytes).unwrap();
        assert!(file.version().unwrap().starts_with(version), "{:?}", file.version());
        let tables = file.tables().unwrap();
        let names: Vec<_> = tables.methods().filter_map(|method| method.name).collect();
        assert!(names.len() * 1000 >= tables.methods().len() * 999, "{image:?}");
        assert!(names.iter().any(|name| name.class == known), "{image:?}");
        assert!(names.iter().any(|name| (name.class, name.method) == ("java.util.HashMap", "resize")), "{image:?}");
    }
}

/// A library exports its entry points under names that say which method each is.
#[test]
fn names_agree_with_exported_symbols() {
    for image in [Image::ORACLE_25_0, Image::CE_25_4] {
        let bytes = std::fs::read(image.file()).unwrap();
        let tables = ImageFile::parse(&bytes).unwrap().tables().unwrap();
        let mut checked = 0;
        for symbol in object::File::parse(&*bytes).unwrap().dynamic_symbols() {
            let Some(stub) = symbol.name().unwrap().strip_prefix("IsolateEnterStub__") else { continue };
            let method = tables.method_at(symbol.address()).unwrap();
            assert!(method.is_entered_from_c && method.code.start == symbol.address(), "{stub}");
            let plain = |name| graal_name("", name).replace("_0024", "$").replace('_', "");
            assert_eq!(plain(method.name.unwrap().method), plain(stub));
            checked += 1;
        }
        assert!(checked > 20, "{image:?}");
    }
}

#[test]
fn other_files_are_not_images() {
    assert!(ImageFile::parse(&std::fs::read("/bin/sh").unwrap()).is_none());
    assert!(ImageFile::parse(&std::fs::read(Image::CE_25_0.file()).unwrap()[..30 << 20]).is_none());
}

/// An image with some bytes replaced, which notes what is read of it.
struct Altered<'a> {
    file: &'a ImageFile<'a>,
    at: u64,
    bytes: &'a [u8],
    reads: RefCell<Vec<Range<u64>>>,
}

impl Memory for Altered<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.file.read(address, buffer)?;
        let end = address + buffer.len() as u64;
        for at in address.max(self.at)..end.min(self.at + self.bytes.len() as u64) {
            buffer[(at - address) as usize] = self.bytes[(at - self.at) as usize];
        }
        self.reads.borrow_mut().push(address..end);
        Ok(())
    }
}

/// An image, and where in its heap the tables are.
struct Subject<'a> {
    file: ImageFile<'a>,
    text: Range<u64>,
    heap: Range<u64>,
    /// Each large array, and last all the small objects together.
    parts: Vec<Vec<Range<u64>>>,
    whole: Tables,
}

impl<'a> Subject<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let elf = object::File::parse(bytes).unwrap();
        let [text, heap] = [".text", ".svm_heap"].map(|name| {
            let section = elf.section_by_name(name).unwrap();
            section.address()..section.address() + section.size()
        });
        let file = ImageFile::parse(bytes).unwrap();
        let memory = Altered { file: &file, at: 0, bytes: &[], reads: RefCell::default() };
        let whole = Tables::find(&memory, text.clone(), heap.clone()).unwrap();
        // The search reads the heap in windows that start on pages.
        let reads = memory.reads.take().into_iter().filter(|read| heap.contains(&read.start) && read.start % 4096 != 0);
        let (large, small): (Vec<_>, Vec<_>) =
            reads.filter(|read| !read.is_empty()).partition(|r| r.end - r.start > 4096);
        let parts = large.into_iter().map(|array| vec![array]).chain([small]).collect();
        Self { file, text, heap, parts, whole }
    }

    /// Writes `bytes` over a part of the tables that three random numbers choose.
    fn damaged(&self, (part, piece, offset): (usize, usize, u64), bytes: &[u8]) -> Result<Tables, Error> {
        let part = &self.parts[part % self.parts.len()];
        let piece = &part[piece % part.len()];
        self.altered(piece.start + offset % (piece.end - piece.start), bytes)
    }

    fn altered(&self, at: u64, bytes: &[u8]) -> Result<Tables, Error> {
        let memory = Altered { file: &self.file, at, bytes, reads: RefCell::default() };
        Tables::find(&memory, self.text.clone(), self.heap.clone())
    }

    /// The first address at which `damaged` gives a name that the whole tables do not.
    fn wrong_name(&self, damaged: &Tables) -> Option<u64> {
        let is_wrong = |address: &u64| {
            let (frames, whole) = (damaged.frames_at(*address), self.whole.frames_at(*address));
            !frames.is_empty() && frames.len() != whole.len()
                || frames.iter().zip(whole).any(|(frame, whole)| frame.name != whole.name)
        };
        let mut methods = damaged.methods().filter(|method| method.name.is_some());
        let method = methods.find(|method| self.whole.method_at(method.code.end - 1).unwrap().name != method.name);
        method.map(|method| method.code.start).or_else(|| damaged.return_addresses().find(is_wrong))
    }
}

/// Every class and method name that the tables give.
fn texts(tables: &Tables) -> HashSet<&str> {
    let frames = tables.return_addresses().flat_map(|address| tables.frames_at(address));
    let names = frames.map(|frame| frame.name).chain(tables.methods().filter_map(|method| method.name));
    names.flat_map(|name| [name.class, name.method]).collect()
}

fn runner(cases: u32) -> TestRunner {
    // `PROPTEST_CASES` asks for a longer run.
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { Config::default().cases } else { cases };
    let rng_seed = RngSeed::Fixed(5);
    TestRunner::new(Config { cases, rng_seed, max_shrink_iters: 0, failure_persistence: None, ..Config::default() })
}

/// Runs of zeros, ones or noise, as a bad disk or a bad copy leaves them.
#[test]
fn overwritten_tables_never_give_a_wrong_name() {
    for (image, cases) in [(Image::CE_25_0, 96), (Image::CE_25_4, 24)] {
        let bytes = std::fs::read(image.file()).unwrap();
        let subject = Subject::new(&bytes);
        let filled = (prop_oneof![Just(0), Just(0xff)], 16..4096usize).prop_map(|(byte, n)| vec![byte; n]);
        let run = prop_oneof![filled, prop::collection::vec(any::<u8>(), 16..64)];
        let result = runner(cases).run(&(any::<(usize, usize, u64)>(), run), |(place, run)| {
            prop_assert_eq!(subject.damaged(place, &run).ok().and_then(|tables| subject.wrong_name(&tables)), None);
            Ok(())
        });
        result.unwrap();
    }
}

/// The format has no checksum, so one changed byte can turn a method's number into another's. It cannot do more.
#[test]
fn a_changed_byte_never_panics_or_makes_up_a_name() {
    let bytes = std::fs::read(Image::CE_25_0.file()).unwrap();
    let subject = Subject::new(&bytes);
    let known = texts(&subject.whole);
    let result = runner(48).run(&(any::<(usize, usize, u64)>(), any::<u8>()), |(place, byte)| {
        let Ok(tables) = subject.damaged(place, &[byte]) else { return Ok(()) };
        for text in texts(&tables).difference(&known) {
            prop_assert!(memchr::memmem::find(&bytes, text.as_bytes()).is_some(), "{}", text);
        }
        Ok(())
    });
    result.unwrap();
}

/// Some linkers leave the word that holds the address of the code to a relocation.
#[test]
fn code_is_found_without_its_stored_address() {
    let bytes = std::fs::read(Image::CE_25_0.file()).unwrap();
    let subject = Subject::new(&bytes);
    let code = subject.whole.code();
    let slot = subject.parts.last().unwrap().iter().rfind(|read| subject.file.word(read.start) == Ok(code.start));
    for stored in [0, code.start + 16] {
        assert_eq!(subject.altered(slot.unwrap().start, &stored.to_le_bytes()).unwrap().code(), code);
    }
}
