//! A recording's types, written like Java classes.

use std::collections::BTreeSet;
use std::fmt::Write;

use hashbrown::HashSet;
use jlume_model::names::printable;

use crate::notation::java::{simple, underlying};
use crate::pass::Pass;
use crate::{Annotation, Annotations, Damage, Error, Kind, Metadata, Recording, Type, TypeFilter};

/// The declarations of the types that `filter` takes, as the JDK's `jfr metadata` prints them.
pub fn declarations(recording: &Recording, filter: &TypeFilter) -> Result<(String, Vec<Damage>), Error> {
    let (mut seen, mut declarations) = (HashSet::new(), BTreeSet::new());
    let mut pass = Pass::new(recording)?;
    while let Some(chunk) = pass.next_chunk() {
        for ty in chunk.metadata().types.iter().filter(|ty| filter.takes(ty) && seen.insert((ty.id, ty.name.clone()))) {
            let group = match ty.super_type.as_deref() {
                None => 0,
                Some("java.lang.annotation.Annotation") => 2,
                Some("jdk.jfr.SettingControl") => 3,
                Some(_) if ty.is_event() => 4,
                Some(_) => 1,
            };
            let package = ty.name[..ty.name.len() - simple(&ty.name).len()].to_owned();
            declarations.insert((group, package, ty.name.clone(), declaration(chunk.metadata(), ty)));
        }
    }
    Ok((declarations.into_iter().map(|(.., text)| text).collect(), pass.damage))
}

fn declaration(metadata: &Metadata, ty: &Type) -> String {
    let mut lines = Vec::new();
    if ty.name.contains('.') {
        lines.push(format!("@Name(\"{}\")", ty.name));
    }
    lines.extend(annotations(metadata, &ty.annotations));
    let extends = ty.super_type.as_ref().map(|name| format!(" extends {name}")).unwrap_or_default();
    lines.push(format!("class {}{extends} {{", simple(&ty.name)));
    for (position, field) in ty.fields.iter().enumerate() {
        lines.extend((position > 0).then(String::new));
        lines.extend(annotations(metadata, &field.annotations).map(|line| format!("  {line}")));
        let type_name = simple(&underlying(metadata, &metadata[field.ty]).name);
        lines.push(format!("  {type_name}{} {};", if field.is_array { "[]" } else { "" }, field.name));
    }
    lines.iter().fold(String::new(), |text, line| text + &printable(line) + "\n") + "}\n\n"
}

fn annotations(metadata: &Metadata, annotations: &Annotations) -> impl Iterator<Item = String> {
    let shown = annotations.0.iter().filter(|annotation| &*annotation.name != "jdk.jfr.Name");
    shown.map(|annotation| format!("@{}{}", simple(&annotation.name), arguments(metadata, annotation)))
}

fn arguments(metadata: &Metadata, annotation: &Annotation) -> String {
    let elements = &metadata[annotation.ty].fields;
    let mut text = String::new();
    for element in elements {
        text += if text.is_empty() { "(" } else { ", " };
        if elements.len() > 1 || &*element.name != "value" {
            let _ = write!(text, "{}=", element.name);
        }
        let values = if element.is_array {
            annotation.array(&element.name)
        } else {
            annotation.get(&element.name).into_iter().collect()
        };
        let quote = if element.kind == Kind::String { "\"" } else { "" };
        let list = values.iter().map(|value| format!("{quote}{value}{quote}")).collect::<Vec<_>>().join(", ");
        text += &if values.len() == 1 { list } else { format!("{{{list}}}") };
    }
    if text.is_empty() { text } else { text + ")" }
}
