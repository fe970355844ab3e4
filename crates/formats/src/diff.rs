//! The files that show a diff.

use std::io::{self, BufWriter, Write};

use hashbrown::HashMap;
use inferno::flamegraph::color::Color;
use jlume_analysis::Diff;
use jlume_model::{CallTree, Labels, Sample, SampleTable};

use crate::{Caption, Format, collapsed, html, svg};

/// The formats that can show a diff.
pub const DIFF_FORMATS: [Format; 3] = [Format::Html, Format::Svg, Format::Collapsed];

/// Writes `diff` in one of the [`DIFF_FORMATS`] to `out`, which need not be buffered.
pub fn write_diff(diff: &Diff, caption: &Caption, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(128 << 10, out);
    match format {
        Format::Html => html::write_diff(diff, caption, &mut out)?,
        Format::Svg => write_svg(diff, caption, &mut out)?,
        Format::Collapsed => write_columns(diff, &mut out)?,
        _ => return Err(io::ErrorKind::Unsupported.into()),
    }
    out.flush()
}

/// Each stack with its weight before, scaled, and after: what flamegraph.pl and inferno take for a diff.
fn write_columns(diff: &Diff, out: &mut impl Write) -> io::Result<()> {
    let (before, after) = (&diff.profile.tables[0], &diff.profile.tables[1]);
    // No two rows have the same labels, so the tree can carry each row's number as its weight.
    let numbers = after.samples.iter().zip(1..).map(|(sample, number)| Sample::new(sample.stack, number));
    let numbered = SampleTable { event: after.event.clone(), samples: numbers.collect() };
    let tree = CallTree::new(&diff.profile.symbols, &numbered, Labels::default());
    let labels: Vec<_> = tree.labels.iter().map(|(_, text)| collapsed::escape(text)).collect();
    // Each line passes what its rounding left over to the next, so that subtrees keep their sums.
    let mut rest = 0.0;
    collapsed::each_stack(&tree, &labels, &tree.self_weights, |stack, number| {
        let row = number as usize - 1;
        let scaled = before.samples[row].weight as f64 * diff.scale + rest;
        let rounded = (scaled + 0.5).floor();
        rest = scaled - rounded;
        writeln!(out, "{stack} {} {}", rounded as u64, after.samples[row].weight)
    })
}

/// The second run's flame graph, with the methods that changed in colour.
fn write_svg(diff: &Diff, caption: &Caption, out: &mut impl Write) -> io::Result<()> {
    let after = &diff.profile.tables[1];
    let tree = CallTree::new(&diff.profile.symbols, after, Labels::default());
    let changed: HashMap<_, _> = diff.changed.iter().map(|row| (row.method.as_str(), row)).collect();
    let dress = |label: &str, _| {
        let Some(row) = changed.get(label) else { return (label.to_owned(), Color::new(222, 224, 228)) };
        let strength = 0.3 + 0.7 * (row.change.abs() / row.before.max(row.after)).sqrt();
        let full = if row.change > 0.0 { [240.0, 110.0, 50.0] } else { [70.0, 155.0, 230.0] };
        let [red, green, blue] = full.map(|channel| (255.0 - (255.0 - channel) * strength) as u8);
        (format!("{label} ({:+.1}%)", row.change), Color::new(red, green, blue))
    };
    let legend = "widths: after; orange: the method grew, blue: it shrank, grey: within noise";
    svg::draw(&tree, after.event.unit, &caption.title, legend, dress, out)
}
