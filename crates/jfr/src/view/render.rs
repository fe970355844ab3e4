//! Sorts what a view found, and hands its text to the layout.

use std::cmp::Ordering;
use std::io::{self, Write};

use super::Options;
use super::cell::{Cell, Spelling, one_line};
use super::definition::{Column, Events, Order, View};
use super::fold::Fold;
use super::layout::{self, Heading, Table};
use super::path::Look;
use super::scan::Found;
use crate::notation::Unit;

pub(super) fn render(view: &View, mut found: Found, options: &Options, out: &mut impl Write) -> io::Result<()> {
    let looks = std::mem::take(&mut found.looks);
    let looks: Vec<_> = view.columns.iter().zip(looks).map(|(column, field)| look(column, field)).collect();
    let warning = if found.is_experimental { " (Experimental)" } else { "" };
    let title = view.title.as_deref().map(one_line);
    let mut rows = found.into_rows(view);
    if rows.is_empty() || view.columns.is_empty() {
        return writeln!(out, "\nNo events found for '{}'.", title.unwrap_or_else(|| events(view)));
    }
    rows.sort_by(|left, right| compare(view, left, right));
    let spelling = |(index, (column, look)): (usize, (&Column, &Look))| Spelling {
        unit: look.unit,
        total: column.is_share.then(|| rows.iter().filter_map(|row| row[index].real()).sum()),
        missing: column.missing,
        decimals: column.decimals,
        zone: &options.zone,
    };
    let spellings: Vec<_> = view.columns.iter().zip(&looks).enumerate().map(spelling).collect();
    if view.is_form {
        let values = spellings.iter().zip(&rows[0]).map(|(spelling, cell)| spelling.label(cell).full);
        let fields: Vec<_> = looks.iter().map(|look| look.label.as_str()).zip(values).collect();
        layout::form(&title.unwrap_or_default(), &fields, options.width, out)?;
    } else {
        let headings: Vec<_> =
            view.columns.iter().zip(looks).map(|(column, look)| heading(column, look, options)).collect();
        let longest = |(index, spelling): (usize, &Spelling)| {
            rows.iter().map(|row| layout::length(&spelling.label(&row[index]).full)).max().unwrap_or(0)
        };
        let longest: Vec<_> = spellings.iter().enumerate().map(longest).collect();
        let Some(table) = Table::fit(&headings, &longest, options.width) else {
            return writeln!(out, "\nToo many columns to fit width.");
        };
        table.head(title.map(|title| title + warning).as_deref(), out)?;
        for row in rows.iter().take(view.limit) {
            let cells = row.iter().zip(&spellings).zip(&headings);
            table.row(cells.map(|((cell, spelling), heading)| spelling.content(cell, heading.height > 1)), out)?;
        }
    }
    if options.verbose {
        let keys = view.keys.filter(|keys| !keys.is_empty()).map(|keys| format!(", grouped by {}", keys.join(" and ")));
        writeln!(out, "\nEvents: {}{}", events(view), keys.unwrap_or_default())?;
    }
    Ok(())
}

fn events(view: &View) -> String {
    match &view.events {
        Events::All => "all".into(),
        Events::Builtin(names) => names.join(", "),
        Events::Named(name) => one_line(name),
    }
}

/// Groups that the view leaves tied go by their cells from the left, and events by their place in the file.
fn compare(view: &View, left: &[Cell], right: &[Cell]) -> Ordering {
    let pairs = view.columns.iter().zip(left.iter().zip(right));
    let mut orderings = pairs.map(|(column, (left, right))| match column.order {
        Some(Order::Rising) => left.cmp(right),
        Some(Order::Falling) => right.cmp(left),
        None => Ordering::Equal,
    });
    let tie = || if view.keys.is_some() { left.cmp(right) } else { Ordering::Equal };
    orderings.find(|ordering| ordering.is_ne()).unwrap_or_else(tie)
}

/// The look of a column, from that of its field if the recording has it.
fn look(column: &Column, field: Option<Look>) -> Look {
    let field = field.unwrap_or_else(|| Look { label: column.path.clone(), ..Look::default() });
    let is_count = matches!(column.fold, Fold::Count | Fold::Distinct);
    Look {
        label: one_line(column.heading.as_ref().unwrap_or(&field.label)),
        unit: if is_count { Unit::Plain } else { field.unit },
        right_aligned: (is_count || field.right_aligned) && !column.is_left,
        stretches: field.stretches || column.stretches,
    }
}

fn heading(column: &Column, look: Look, options: &Options) -> Heading {
    let source = options.verbose.then(|| format!("({})", one_line(&column.path)));
    Heading {
        lines: [look.label].into_iter().chain(source).collect(),
        right_aligned: look.right_aligned,
        stretches: look.stretches,
        height: options.cell_height.unwrap_or(column.height).max(1),
        truncate: options.truncate.unwrap_or(column.truncate),
    }
}
