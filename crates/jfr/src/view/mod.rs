//! Tables of a recording's events, in the layout of the JDK's `jfr view`.
//!
//! Every view is an entry in `catalog`, or is made from the fields of an event type. `scan` fills it and `layout`
//! draws it.

mod catalog;
mod cell;
mod definition;
mod fold;
mod layout;
mod path;
mod render;
mod scan;

use std::collections::BTreeMap;
use std::io::Write;

use jiff::tz::TimeZone;
use jlume_model::names::printable;

use self::definition::{Column, Events, View};
use self::fold::Fold;
pub use self::layout::Truncate;
use self::path::Look;
use crate::notation::java::{self, Shape};
use crate::pass::{Pass, PassError};
use crate::{Damage, Kind, Metadata, Recording, Summary, Type};

/// How to draw a view. What is `None` is up to the view.
#[derive(Clone, Debug)]
pub struct Options {
    /// The width in characters.
    pub width: Option<usize>,
    /// The most lines in a cell.
    pub cell_height: Option<usize>,
    /// Which end of a long text gives way.
    pub truncate: Option<Truncate>,
    /// Whether to say which fields and events each table is made of.
    pub verbose: bool,
    /// Where the times of day are those of.
    pub zone: TimeZone,
}

/// The names of the views in columns, under the heading of each group.
pub fn listing() -> String {
    let group = |(heading, views): (&str, Vec<View>)| {
        format!("{heading}:\n{}", layout::columns(views.iter().map(|view| view.name.into()).collect(), 3))
    };
    catalog::groups().map(group).join("\n")
}

/// Writes the view or the event type called `name`, or `types`, `all-views` or `all-events`. Returns what was lost
/// from the recording.
pub fn write(
    recording: &Recording,
    name: &str,
    options: &Options,
    mut out: impl Write,
) -> Result<Vec<Damage>, PassError> {
    let mut views: Vec<_> = catalog::groups().into_iter().flat_map(|(_, views)| views).collect();
    let lower_case = name.to_ascii_lowercase();
    match lower_case.as_str() {
        "types" => return types(recording, out),
        "all-views" => views.sort_by_key(|view| view.name),
        "all-events" => views = of_types(recording, |_| true)?,
        name => views.retain(|view| view.name == name),
    }
    if views.is_empty() {
        views = of_types(recording, |ty| &*ty.name == name)?;
    }
    if views.is_empty() {
        let suffix = format!(".{name}");
        views = of_types(recording, |ty| ty.name.ends_with(&suffix))?;
    }
    if views.is_empty() {
        return Err(PassError::NoSuchView(name.into()));
    }
    let (found, damage) = scan::scan(recording, &views)?;
    for (view, found) in views.iter().zip(found) {
        render::render(view, found, options, &mut out)?;
        if lower_case == "all-events" {
            writeln!(out)?;
        }
    }
    Ok(damage)
}

fn types(recording: &Recording, mut out: impl Write) -> Result<Vec<Damage>, PassError> {
    let (summary, damage) = Summary::of(recording)?;
    let names = summary.types.iter().filter(|ty| ty.is_event && !ty.is_experimental).map(|ty| {
        let name = printable(java::simple(&ty.name));
        if ty.count == 0 { name.into() } else { format!("{name} ({})", ty.count) }
    });
    write!(out, "Event Types (number of events):\n\n{}", layout::columns(names.collect(), 2))?;
    Ok(damage)
}

/// A view of every field for each event type that is `wanted`, in the order of their names.
fn of_types(recording: &Recording, wanted: impl Fn(&Type) -> bool) -> Result<Vec<View>, PassError> {
    let mut views = BTreeMap::new();
    let mut pass = Pass::new(recording)?;
    while let Some(chunk) = pass.next_chunk() {
        for ty in chunk.metadata().types.iter().filter(|ty| ty.is_event() && wanted(ty)) {
            views.entry(ty.name.clone()).or_insert_with(|| of_type(ty, chunk.metadata()));
        }
    }
    Ok(views.into_values().collect())
}

/// A field whose value has fields of its own, and no name, becomes a column for each of those.
fn of_type(ty: &Type, metadata: &Metadata) -> View {
    let is_record = |ty: &Type| {
        ty.kind == Kind::Struct && !ty.is_simple && matches!(Shape::of(ty), Shape::Other | Shape::OldObject)
    };
    let mut columns = Vec::new();
    for field in &ty.fields {
        let inner = &metadata[field.ty];
        if java::builtin(ty) == Some("ActiveSetting") && &*field.name == "id" {
            columns.push(Column::new(field.annotations.label().unwrap_or(""), Fold::Last, "id.@type"));
            continue;
        }
        if field.is_array || !is_record(inner) {
            columns.push(Column::new("", Fold::Last, &field.name));
            continue;
        }
        for part in inner.fields.iter().filter(|part| !is_record(&metadata[part.ty])) {
            let heading =
                format!("{} : {}", Look::of(field, ty, metadata).label, Look::of(part, inner, metadata).label);
            columns.push(Column::new(&heading, Fold::Last, &format!("{}.{}", field.name, part.name)));
        }
    }
    let columns =
        columns.into_iter().enumerate().map(|(index, column)| if index == 0 { column.rising() } else { column });
    let title = ty.annotations.label().map(String::from);
    View { title, events: Events::Named(ty.name.to_string()), ..View::table("", "", &[]).show(columns) }
}
