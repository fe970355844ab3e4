//! The values in a view's rows, which outlive their chunk, and their text.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jlume_model::names::printable;

use super::layout::{Content, Label};
use crate::notation::number::{grouped, grouped_fraction};
use crate::notation::time::Span;
use crate::notation::{Scalar, Unit};

/// A string, or the name of a class, method or thread.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Name {
    pub label: Label,
    /// What tells it from others of the same label.
    pub identity: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Cell {
    #[default]
    Missing,
    Scalar(Scalar),
    Name(Arc<Name>),
    /// Methods, innermost first. On one line it shows the first.
    Stack(Arc<[Cell]>),
    List(Arc<[Cell]>),
}

impl Cell {
    pub fn text(text: &str) -> Self {
        Self::name(text, None, String::new())
    }

    pub fn name(full: &str, short: Option<&str>, identity: String) -> Self {
        let label = Label { full: one_line(full), short: short.map(one_line) };
        Self::Name(Arc::new(Name { label, identity }))
    }

    pub fn count(count: usize) -> Self {
        Self::Scalar(Scalar::Integer(count as i128))
    }

    /// A number, or a span's nanoseconds, if finite.
    pub fn real(&self) -> Option<f64> {
        if let Self::Scalar(scalar) = self { scalar.real().filter(|real| real.is_finite()) } else { None }
    }
}

pub(super) fn one_line(text: &str) -> String {
    printable(&text.replace(['\n', '\r', '\t'], " ")).into_owned()
}

/// How the cells of one column become text.
pub(super) struct Spelling<'a> {
    pub unit: Unit,
    /// What numbers are shown as shares of.
    pub total: Option<f64>,
    pub missing: &'a str,
    /// The decimals of milliseconds, if they are fixed.
    pub decimals: Option<u8>,
    pub zone: &'a TimeZone,
}

impl Spelling<'_> {
    /// With `is_tall`, stacks and lists also give their items.
    pub fn content(&self, cell: &Cell, is_tall: bool) -> Content {
        let items = match cell {
            Cell::Stack(items) | Cell::List(items) if is_tall => items.iter().map(|item| self.label(item)).collect(),
            _ => Vec::new(),
        };
        Content { label: self.label(cell), items }
    }

    pub fn label(&self, cell: &Cell) -> Label {
        match cell {
            Cell::Missing => self.missing.to_owned().into(),
            Cell::Scalar(scalar) => self.scalar(*scalar).into(),
            Cell::Name(name) => name.label.clone(),
            Cell::Stack(methods) => self.label(methods.first().unwrap_or(&Cell::Missing)),
            Cell::List(items) => {
                let labels: Vec<_> = items.iter().map(|item| self.label(item)).collect();
                let within = |room| labels.iter().map(|label| label.within(room)).collect::<Vec<_>>().join(", ");
                Label { full: within(usize::MAX), short: Some(within(0)) }
            }
        }
    }

    fn scalar(&self, scalar: Scalar) -> String {
        if let Some(total) = self.total {
            let share = scalar.real().map(|real| real / total).filter(|share| share.is_finite());
            let share = share.and_then(|share| Scalar::Double(share).with_unit(Unit::Share, false));
            return share.unwrap_or_else(|| self.missing.into());
        }
        match scalar {
            Scalar::Span(span) if span >= Span::FOREVER => "Indefinite".into(),
            Scalar::Span(span) => span.rounded(self.decimals),
            Scalar::Moment(moment) => {
                let instant = jiff::Timestamp::from_nanosecond(moment.0).unwrap_or_default();
                moment.at_offset(self.zone.to_offset(instant).seconds()).time(0)
            }
            _ => scalar.with_unit(self.unit, false).unwrap_or_else(|| match scalar {
                Scalar::Integer(_) => grouped(&scalar.to_string()),
                _ => scalar.real().map_or_else(|| one_line(&scalar.to_string()), grouped_fraction),
            }),
        }
    }
}
