//! Collapsed text: one stack a line, root first, frames joined by `;`, then a space and a number.

use std::io::{self, Write};

use hashbrown::HashMap;
use jlume_model::names::printable;
use jlume_model::{CallTree, Event, FrameId, Profile, Sample, SampleTable, StackId, Symbols, Unit};

use crate::limits::MAX_LINE;
use crate::packed::Meter;
use crate::text::{self, Blocks};
use crate::{Error, WriteOptions};

/// The name of the event of an input that does not say what it sampled.
pub const UNNAMED_EVENT: &str = "samples";

pub(crate) const BILLION: u64 = 1_000_000_000;

pub(crate) fn write(
    profile: &Profile,
    table: &SampleTable,
    options: &WriteOptions,
    out: &mut impl Write,
) -> io::Result<()> {
    let (labels, unit) = options.labels_for(table);
    let tree = CallTree::new(&profile.symbols, table, labels);
    let labels: Vec<_> = tree.labels.iter().map(|(_, text)| escape(text)).collect();
    each_stack(&tree, &labels, &tree.self_weights, |stack, weight| {
        out.write_all(stack.as_bytes())?;
        match (unit, weight % BILLION) {
            (Unit::Billionths, 0) => writeln!(out, " {}", weight / BILLION),
            (Unit::Billionths, rest) => {
                writeln!(out, " {}.{}", weight / BILLION, format!("{rest:09}").trim_end_matches('0'))
            }
            _ => writeln!(out, " {weight}"),
        }
    })
}

/// A label that no reader can take for a separator, a comment or the end of a line.
pub(crate) fn escape(label: &str) -> String {
    match printable(label).trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').replace(';', ":") {
        label if label.is_empty() => "[unknown]".to_owned(),
        label if label == "#" || label.starts_with("# ") => format!("[{label}]"),
        label => label,
    }
}

/// Calls `visit` with the joined labels of each node that has a weight, in the order of the labels.
pub(crate) fn each_stack(
    tree: &CallTree,
    labels: &[String],
    weights: &[u64],
    mut visit: impl FnMut(&str, u64) -> io::Result<()>,
) -> io::Result<()> {
    let mut path = String::new();
    let mut ends = vec![0];
    for (id, depth) in tree.depth_first() {
        ends.truncate(depth + 1);
        path.truncate(ends[depth]);
        path.push(';');
        path.push_str(&labels[tree.nodes[id].label.index()]);
        if path.len() > MAX_LINE {
            let advice = "leave it out with --exclude, or write .html";
            return Err(io::Error::other(format!("one stack's names take more than {} MiB; {advice}", MAX_LINE >> 20)));
        }
        ends.push(path.len());
        if weights[id.index()] > 0 {
            visit(&path[1..], weights[id.index()])?;
        }
    }
    Ok(())
}

pub(crate) fn read(text: Blocks, meter: &Meter) -> Result<Profile, Error> {
    let mut reader = Reader::default();
    text.each_line(|line| {
        reader.line(line).and_then(|()| meter.admit(reader.rows.len() + reader.symbols.stacks.len()))
    })?;
    reader.finish()
}

#[derive(Default)]
struct Reader {
    symbols: Symbols,
    frames: HashMap<Box<[u8]>, FrameId>,
    /// The previous stack's text, and for each of its frames where it ends there and the stack so far. Sorted
    /// files share most of each line with the line before.
    previous: (Vec<u8>, Vec<(usize, StackId)>),
    /// Each line's stack and number, in billionths.
    rows: Vec<(Option<StackId>, u128)>,
    total: u128,
    /// Whether some stack does not end in a number of its own, as all do in a file that compares two profiles.
    has_single_number: bool,
    lines: u64,
    skipped: u64,
    first_skipped: u64,
}

impl Reader {
    fn line(&mut self, line: &[u8]) -> Result<(), Error> {
        self.lines += 1;
        let trimmed = line.trim_ascii();
        if trimmed.is_empty() || trimmed.starts_with(b"# ") {
            return Ok(());
        }
        match split_number(line) {
            Some((stack, number)) => {
                self.total = self.total.saturating_add(number);
                if self.total / u128::from(BILLION) > u128::from(u64::MAX) {
                    return Err(Error::WeightTooLarge { line: self.lines });
                }
                self.has_single_number = self.has_single_number || split_number(stack).is_none();
                let stack = self.stack(stack);
                self.rows.push((stack, number));
            }
            None if trimmed.starts_with(b"#") || trimmed.starts_with(b"//") => {}
            None => {
                self.first_skipped = if self.skipped == 0 { self.lines } else { self.first_skipped };
                self.skipped += 1;
                if self.skipped > 1000 + self.rows.len() as u64 {
                    return Err(Error::Unrecognised);
                }
            }
        }
        Ok(())
    }

    fn stack(&mut self, text: &[u8]) -> Option<StackId> {
        let (previous, path) = &mut self.previous;
        let shared = text::shared_prefix(previous, text);
        path.truncate(path.partition_point(|(end, _)| *end < shared));
        let mut start = path.last().map_or(0, |(end, _)| end + 1);
        let from = start;
        for end in memchr::memchr_iter(b';', &text[from..]).map(|index| from + index).chain([text.len()]) {
            let name = &text[std::mem::replace(&mut start, end + 1)..end];
            if name.is_empty() {
                continue;
            }
            let frame = self.frames.get(name).copied().unwrap_or_else(|| {
                let frame = self.symbols.imported_frame(&String::from_utf8_lossy(name));
                self.frames.insert(name.into(), frame);
                frame
            });
            path.push((end, self.symbols.push(path.last().map(|(_, stack)| *stack), frame)));
        }
        text.clone_into(previous);
        path.last().map(|(_, stack)| *stack)
    }

    /// Takes the first of a line's two numbers off the name of its last frame.
    fn drop_first_numbers(&mut self) {
        let names: HashMap<_, _> = self.frames.iter().map(|(text, frame)| (*frame, text)).collect();
        for stack in self.rows.iter_mut().filter_map(|(stack, _)| stack.as_mut()) {
            let leaf = self.symbols[*stack];
            if let Some((name, _)) = split_number(names[&leaf.frame]) {
                let frame = self.symbols.imported_frame(&String::from_utf8_lossy(name));
                *stack = self.symbols.push(leaf.parent, frame);
            }
        }
    }

    fn finish(mut self) -> Result<Profile, Error> {
        if self.rows.is_empty() || self.skipped > 2 * self.rows.len() as u64 {
            return Err(if self.skipped == 0 { Error::Empty } else { Error::Unrecognised });
        }
        let mut profile = Profile::default();
        if !self.has_single_number {
            self.drop_first_numbers();
            profile.provenance.note("Each line has two numbers, before and after a change; the second is used.");
        }
        if self.skipped > 0 {
            let (count, first) = (self.skipped, self.first_skipped);
            profile
                .provenance
                .note(format!("Lines left out for lack of a weight: {count}, the first at line {first}."));
        }
        let billion = u128::from(BILLION);
        let has_fractions = self.rows.iter().any(|(_, number)| number % billion != 0);
        let keeps_fractions = has_fractions && u64::try_from(self.total).is_ok();
        if has_fractions && !keeps_fractions {
            profile.provenance.note("Fractions are rounded, because the weights add up to more than 18 billion.");
        }
        let samples = self.rows.iter().map(|&(stack, number)| {
            let whole = u64::try_from((number + billion / 2) / billion).unwrap_or(u64::MAX);
            let weight = if keeps_fractions { number as u64 } else { whole };
            Sample { count: u32::try_from(whole.max(1)).unwrap_or(u32::MAX), ..Sample::new(stack, weight) }
        });
        let event = Event::new(UNNAMED_EVENT, if keeps_fractions { Unit::Billionths } else { Unit::Samples });
        profile.tables.push(SampleTable { event, samples: samples.filter(|sample| sample.weight > 0).collect() });
        profile.symbols = self.symbols;
        Ok(profile)
    }
}

/// What precedes a line's last word, and that word as a number of billionths.
fn split_number(line: &[u8]) -> Option<(&[u8], u128)> {
    let line = line.trim_ascii_end();
    let space = line.iter().rposition(u8::is_ascii_whitespace)?;
    let word =
        str::from_utf8(&line[space + 1..]).ok().filter(|word| word.starts_with(|c| matches!(c, '0'..='9' | '.')))?;
    let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
    let number = match (whole.parse::<u64>(), fraction.bytes().all(|byte| byte.is_ascii_digit())) {
        (Ok(whole), true) if fraction.len() <= 9 => {
            let billionths = fraction.parse().unwrap_or(0) * 10u128.pow(9 - fraction.len() as u32);
            u128::from(whole) * u128::from(BILLION) + billionths
        }
        _ => (word.parse::<f64>().ok()? * 1e9).round() as u128,
    };
    Some((line[..space].trim_ascii(), number))
}
