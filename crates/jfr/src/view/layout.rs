//! Fits a view's rows into a table or a form of some width.

use std::io::{self, Write};

/// The widths that a table takes when left to itself.
const NARROW: usize = 40;
const USUAL: usize = 80;
const WIDEST: usize = 120;

/// Which end of a text gives way when its cell is too small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truncate {
    /// `...ArrayList`
    Beginning,
    /// `java.util...`
    End,
}

/// How a column is drawn.
pub(super) struct Heading {
    /// One line, or two if the second names the source.
    pub lines: Vec<String>,
    pub right_aligned: bool,
    /// Whether it takes a share of the width that is left over.
    pub stretches: bool,
    /// The most lines that one cell may take.
    pub height: usize,
    pub truncate: Truncate,
}

/// A text, and a shorter spelling for when it does not fit.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Label {
    pub full: String,
    pub short: Option<String>,
}

impl Label {
    pub fn within(&self, room: usize) -> &str {
        self.short.as_ref().filter(|_| length(&self.full) > room).unwrap_or(&self.full)
    }
}

impl From<String> for Label {
    fn from(full: String) -> Self {
        Self { full, short: None }
    }
}

/// What a cell shows: its label, or in a column of several lines its `items`, one to a line, if it has any.
#[derive(Default)]
pub(super) struct Content {
    pub label: Label,
    pub items: Vec<Label>,
}

pub(super) fn length(text: &str) -> usize {
    text.chars().count()
}

/// A table whose widths are settled. Each includes the space that follows its column.
pub(super) struct Table<'a> {
    headings: &'a [Heading],
    widths: Vec<usize>,
}

impl<'a> Table<'a> {
    /// Shares `width` among columns whose longest texts are `longest`, or `None` if it is too small for so many.
    pub fn fit(headings: &'a [Heading], longest: &[usize], width: Option<usize>) -> Option<Self> {
        if headings.len() * 2 > width.unwrap_or(WIDEST) {
            return None;
        }
        let titles = headings.iter().map(|heading| heading.lines.iter().map(|line| length(line)).max().unwrap_or(0));
        let wanted: Vec<usize> = titles.zip(longest).map(|(title, &text)| title.max(text) + 1).collect();
        let total = width.unwrap_or_else(|| match wanted.iter().sum::<usize>() {
            ..NARROW if headings.len() < 3 => NARROW,
            sum => sum.clamp(USUAL, WIDEST),
        });
        // Columns grow a whole round at a time, so that equals stay equal, even if that overshoots a little.
        let mut widths = vec![2; headings.len()];
        while widths.iter().sum::<usize>() < total {
            let cramped = widths.iter().zip(&wanted).any(|(width, wanted)| width < wanted);
            let rigid = !headings.iter().any(|heading| heading.stretches);
            for ((width, wanted), heading) in widths.iter_mut().zip(&wanted).zip(headings) {
                *width += usize::from(if cramped { *width < *wanted } else { heading.stretches || rigid });
            }
        }
        Some(Self { headings, widths })
    }

    /// Writes the centred title, the headings and the rule under them.
    pub fn head(&self, title: Option<&str>, out: &mut impl Write) -> io::Result<()> {
        if let Some(title) = title {
            let margin = self.widths.iter().sum::<usize>().saturating_sub(length(title)) / 2;
            writeln!(out, "\n{}{title}\n", " ".repeat(margin))?;
        }
        let plain = |text: String| Content { label: text.into(), items: Vec::new() };
        for line in 0..self.headings.first().map_or(0, |heading| heading.lines.len()) {
            self.row(self.headings.iter().map(|heading| plain(heading.lines[line].clone())), out)?;
        }
        self.row(self.widths.iter().map(|width| plain("-".repeat(width - 1))), out)
    }

    /// Writes one row, on as many lines as its tallest cell needs.
    pub fn row(&self, cells: impl Iterator<Item = Content>, out: &mut impl Write) -> io::Result<()> {
        let columns = self.headings.iter().zip(&self.widths);
        let cells: Vec<_> =
            cells.zip(columns).map(|(cell, (heading, width))| lines(&cell, heading, width - 1)).collect();
        let mut text = String::new();
        for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            for (cell, width) in cells.iter().zip(&self.widths) {
                let part = cell.get(line).map_or("", String::as_str);
                text.push_str(part);
                text.extend(std::iter::repeat_n(' ', width - length(part)));
            }
            text.pop();
            text.push('\n');
        }
        out.write_all(text.as_bytes())
    }
}

/// The lines of a cell, none longer than `width`.
fn lines(cell: &Content, heading: &Heading, width: usize) -> Vec<String> {
    if heading.height > 1 && !cell.items.is_empty() {
        let items = cell.items.iter().take(heading.height);
        return items.map(|item| shorten(item.within(width), width, heading.truncate)).collect();
    }
    let room = width.saturating_mul(heading.height);
    let text = shorten(cell.label.within(room), room, heading.truncate);
    match width.checked_sub(length(&text)) {
        Some(spare) if heading.right_aligned => vec![" ".repeat(spare) + &text],
        Some(_) => vec![text],
        None => pieces(&text, width),
    }
}

fn shorten(text: &str, room: usize, truncate: Truncate) -> String {
    let (length, kept) = (length(text), room.saturating_sub(3));
    let dots = "...".chars().take(room);
    match truncate {
        _ if length <= room => text.into(),
        Truncate::Beginning => dots.chain(text.chars().skip(length - kept)).collect(),
        Truncate::End => text.chars().take(kept).chain(dots).collect(),
    }
}

fn pieces(text: &str, width: usize) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(width).map(String::from_iter).collect()
}

/// Writes one row as `Name: value` paragraphs.
pub(super) fn form(
    title: &str,
    fields: &[(&str, String)],
    width: Option<usize>,
    out: &mut impl Write,
) -> io::Result<()> {
    let width = width.unwrap_or(USUAL);
    if fields.iter().any(|(name, _)| length(name) + 5 > width) {
        return writeln!(out, "\nColumns are too wide to fit width {width}.");
    }
    writeln!(out, "\n{title}\n{}", "-".repeat(length(title)))?;
    for (name, value) in fields {
        let indent = length(name) + 2;
        let room = width - indent - 1;
        writeln!(out, "\n{name}: {}", pieces(value, room).join(&format!("\n{}", " ".repeat(indent))))?;
        // In the JDK's layout a full line always ends in a break of its own.
        if !value.is_empty() && length(value).is_multiple_of(room) {
            writeln!(out)?;
        }
    }
    Ok(())
}

/// Names in sorted order, down so many columns.
pub(super) fn columns(mut names: Vec<String>, count: usize) -> String {
    names.sort();
    let height = names.len().div_ceil(count).max(1);
    let mut lines = vec![String::new(); height];
    for column in names.chunks(height) {
        let width = column.iter().map(|name| length(name)).max().unwrap_or(0);
        for (line, name) in lines.iter_mut().zip(column) {
            *line += &format!(" {name}{}", " ".repeat(width - length(name)));
        }
    }
    lines.join("\n") + "\n"
}
