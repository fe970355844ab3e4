//! The SVG flame graph, drawn by inferno.

use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{Options, from_lines};
use jlume_model::names::{INCOMPLETE_PREFIX, printable};
use jlume_model::{CallTree, FrameKind, Profile, SampleTable, Unit};

use crate::{WriteOptions, collapsed};

/// Frames narrower than this share of the whole, about a tenth of a pixel, are not drawn.
const NARROWEST: u64 = 10_000;

const BLANK: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="60"><text x="50%" y="35" text-anchor="middle" font-family="monospace">No samples</text></svg>"#;

pub(crate) fn write(
    profile: &Profile,
    table: &SampleTable,
    options: &WriteOptions,
    out: &mut impl Write,
) -> io::Result<()> {
    let (labels, unit) = options.labels_for(table);
    let tree = CallTree::new(&profile.symbols, table, labels);
    let title = match &profile.provenance.target {
        Some(target) => format!("{target}: {}", table.event.name),
        None => table.event.name.clone(),
    };
    draw(&tree, unit, &title, LEGEND, |label, kind| (label.to_owned(), colour(label, kind)), out)
}

/// `dress` gives the text and the colour of a label's frames.
pub(crate) fn draw(
    tree: &CallTree,
    unit: Unit,
    title: &str,
    legend: &str,
    dress: impl Fn(&str, FrameKind) -> (String, Color),
    out: &mut impl Write,
) -> io::Result<()> {
    let total = tree.self_weights.iter().try_fold(0u64, |sum, weight| sum.checked_add(*weight));
    let total = total.ok_or_else(|| io::Error::other("the weights add up to more than 2^64"))?;
    if total == 0 {
        return writeln!(out, "{BLANK}");
    }
    let mut palette = PaletteMap::default();
    palette.insert("", Color::new(200, 200, 200));
    let names = tree.labels.iter().map(|(id, label)| {
        let (label, colour) = dress(label, tree.kinds[id.index()]);
        // inferno hides one annotation. Without it, a name that ends in a number would pass for a second weight.
        let is_annotated = ["_[j]", "_[i]", "_[k]"].iter().any(|suffix| label.ends_with(suffix));
        let name = xml_safe(&collapsed::escape(&label)) + if is_annotated { "" } else { "_[w]" };
        palette.insert(&name, colour);
        name
    });
    let names: Vec<_> = names.collect();
    let (divisor, count_name) = scale(tree, unit);
    let mut lines = Vec::new();
    collapsed::each_stack(tree, &names, &visible_weights(tree, total), |stack, weight| {
        lines.push([stack, " ", itoa::Buffer::new().format(weight / divisor)].concat());
        Ok(())
    })?;

    let mut style = Options::default();
    style.title = xml_safe(&printable(title));
    style.subtitle = Some(legend.to_owned());
    style.count_name = count_name.to_owned();
    style.bgcolors = Some(BackgroundColor::Flat(Color::new(255, 255, 255)));
    style.palette_map = Some(&mut palette);
    // The lines are in order already. This mode alone neither sorts nor checks them, and it reverses them.
    style.flame_chart = true;
    from_lines(&mut style, lines.iter().rev().map(String::as_str), out)
}

/// XML has no way to write these two characters.
fn xml_safe(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// inferno takes whole numbers: what to divide the weights by, and what to call the result.
fn scale(tree: &CallTree, unit: Unit) -> (u64, &'static str) {
    let coarser = [(1_000_000_000, "samples"), (1_000_000, "thousandths"), (1000, "millionths")];
    let divides = |(divisor, _): &(u64, _)| tree.self_weights.iter().all(|weight| weight % divisor == 0);
    match unit {
        Unit::Billionths => coarser.into_iter().find(divides).unwrap_or((1, unit.name())),
        Unit::Count => (1, "events"),
        _ => (1, unit.name()),
    }
}

/// Self weights, with those of frames too narrow to draw given to their callers.
fn visible_weights(tree: &CallTree, total: u64) -> Vec<u64> {
    let totals = tree.total_weights();
    let mut weights = tree.self_weights.clone();
    for (id, node) in tree.nodes.iter().rev() {
        if let Some(parent) = node.parent.filter(|_| totals[id.index()] < total.div_ceil(NARROWEST)) {
            weights[parent.index()] += std::mem::take(&mut weights[id.index()]);
        }
    }
    weights
}

const LEGEND: &str = "green: Java, yellow: JVM, red: native, orange: kernel, purple: incomplete";

fn colour(label: &str, kind: FrameKind) -> Color {
    let (red, green, blue) = match kind {
        _ if label.starts_with(INCOMPLETE_PREFIX) => (190, 140, 220),
        // A label without its annotation stands for inlined and compiled frames alike.
        FrameKind::Inlined if label.ends_with("_[i]") => (80, 200, 200),
        FrameKind::Interpreted | FrameKind::C1 | FrameKind::Compiled | FrameKind::Inlined | FrameKind::NativeMethod => {
            (80, 205, 80)
        }
        FrameKind::Vm | FrameKind::Stub => (205, 200, 60),
        FrameKind::Native => (225, 95, 95),
        FrameKind::Kernel => (225, 135, 20),
        FrameKind::Marker => (190, 190, 190),
        FrameKind::Unknown => (205, 175, 145),
    };
    // Neighbours of one kind differ a little, and a name has the same shade in every graph.
    let shade = label.bytes().fold(0u8, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte)) % 30;
    Color::new(red + shade, green + shade, blue + shade)
}
