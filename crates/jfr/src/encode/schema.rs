//! Declaring types, and writing them as a metadata record.

use hashbrown::HashMap;
use jlume_model::Strings;

use super::Output;
use crate::{Kind, Record, Type};

const ANNOTATION: &str = "java.lang.annotation.Annotation";
const CONTENT_TYPE: &str = "jdk.jfr.ContentType";
const LABEL: &str = "jdk.jfr.Label";
const DESCRIPTION: &str = "jdk.jfr.Description";
const CATEGORY: &str = "jdk.jfr.Category";

/// What a number means: an annotation's type and value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Content(&'static str, Option<&'static str>);

impl Content {
    pub const TIME: Self = Self("jdk.jfr.Timestamp", Some("TICKS"));
    pub const EPOCH_MILLIS: Self = Self("jdk.jfr.Timestamp", Some("MILLISECONDS_SINCE_EPOCH"));
    pub const TICKS: Self = Self("jdk.jfr.Timespan", Some("TICKS"));
    pub const MILLIS: Self = Self("jdk.jfr.Timespan", Some("MILLISECONDS"));
    pub const NANOS: Self = Self("jdk.jfr.Timespan", Some("NANOSECONDS"));
    pub const BYTES: Self = Self("jdk.jfr.DataAmount", Some("BYTES"));
    pub const ADDRESS: Self = Self("jdk.jfr.MemoryAddress", None);
    pub const PERCENTAGE: Self = Self("jdk.jfr.Percentage", None);
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FieldDeclaration {
    pub name: String,
    /// The name of a type in the same schema.
    pub ty: String,
    pub is_array: bool,
    pub is_pooled: bool,
    pub label: String,
    pub description: String,
    pub content: Option<Content>,
}

impl FieldDeclaration {
    /// `ty` is written `NAME`, `&NAME` for a pooled one, or `NAME[]`. The label is the name in capitalised words.
    pub fn new(name: &str, ty: &str) -> Self {
        let mut label = String::new();
        for c in name.chars() {
            label.extend((c.is_uppercase() && !label.is_empty()).then_some(' '));
            label.push(if label.is_empty() { c.to_ascii_uppercase() } else { c });
        }
        Self {
            name: name.to_owned(),
            ty: ty.trim_start_matches('&').trim_end_matches("[]").to_owned(),
            is_array: ty.ends_with("[]"),
            is_pooled: ty.starts_with('&'),
            label,
            ..Self::default()
        }
    }

    /// A `long` with a meaning.
    pub fn amount(name: &str, content: Content) -> Self {
        Self { content: Some(content), ..Self::new(name, "long") }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TypeDeclaration {
    pub name: String,
    pub super_type: Option<&'static str>,
    pub is_simple: bool,
    pub label: String,
    pub description: String,
    pub categories: Vec<String>,
    pub fields: Vec<FieldDeclaration>,
}

impl TypeDeclaration {
    pub fn new(name: &str, fields: impl IntoIterator<Item = FieldDeclaration>) -> Self {
        Self { name: name.to_owned(), fields: fields.into_iter().collect(), ..Self::default() }
    }

    /// An event type. Its first field, `startTime`, is added here.
    pub fn event(name: &str, label: &str, fields: impl IntoIterator<Item = FieldDeclaration>) -> Self {
        let fields = [FieldDeclaration::amount("startTime", Content::TIME)].into_iter().chain(fields);
        Self { super_type: Some(Type::EVENT), label: label.to_owned(), ..Self::new(name, fields) }
    }

    /// A type that stands for one string.
    pub fn simple(name: &str, field: &str) -> Self {
        Self { is_simple: true, ..Self::new(name, [FieldDeclaration::new(field, "java.lang.String")]) }
    }
}

/// The types of a chunk. The primitives and annotations are always among them.
#[derive(Debug)]
pub(crate) struct Schema {
    types: Vec<(u64, TypeDeclaration)>,
    ids: HashMap<String, u64>,
    next_id: u64,
}

impl Schema {
    /// Types are numbered from `first_id` unless they bring an id.
    pub fn new(first_id: u64) -> Self {
        let mut schema = Self { types: Vec::new(), ids: HashMap::new(), next_id: first_id };
        for (name, _) in Kind::PRIMITIVES {
            schema.add(TypeDeclaration::new(name, []));
        }
        let text = Some("java.lang.String");
        let contents = [Content::TIME, Content::TICKS, Content::BYTES, Content::ADDRESS, Content::PERCENTAGE];
        let annotations =
            [(CONTENT_TYPE, None), (LABEL, text), (DESCRIPTION, text), (CATEGORY, Some("java.lang.String[]"))];
        for (name, value) in annotations.into_iter().chain(contents.map(|content| (content.0, content.1.and(text)))) {
            let field = value.map(|ty| FieldDeclaration { label: String::new(), ..FieldDeclaration::new("value", ty) });
            schema.add(TypeDeclaration { super_type: Some(ANNOTATION), ..TypeDeclaration::new(name, field) });
        }
        schema
    }

    pub fn add(&mut self, declaration: TypeDeclaration) -> u64 {
        self.next_id += 1;
        self.add_with_id(self.next_id - 1, declaration)
    }

    pub fn add_with_id(&mut self, id: u64, declaration: TypeDeclaration) -> u64 {
        self.ids.entry(declaration.name.clone()).or_insert(id);
        self.types.push((id, declaration));
        id
    }

    /// The id of the first type with this name. An undeclared name gets 0, which readers refuse.
    pub fn id(&self, name: &str) -> u64 {
        self.ids.get(name).copied().unwrap_or(0)
    }

    /// Writes the metadata record. The JDK takes chunks with the same `id` to have the same types.
    pub fn write(&self, out: &mut Output, id: u64, locale: &str, gmt_offset_millis: i32) {
        let classes = self.types.iter().map(|(id, declaration)| self.class(*id, declaration)).collect();
        let region = Element::new("region").with("locale", locale).with("gmtOffset", gmt_offset_millis);
        let children = vec![Element { children: classes, ..Element::new("metadata") }, region];
        let (mut strings, mut tree) = (Strings::default(), Output::default());
        Element { children, ..Element::new("root") }.write(&mut strings, &mut tree);
        out.record(Record::METADATA, |out| {
            out.varints([0, 0, id, strings.len() as u64]);
            strings.iter().for_each(|(_, text)| _ = out.string(text));
            out.raw(&tree.bytes);
        });
    }

    fn class(&self, id: u64, ty: &TypeDeclaration) -> Element {
        let mut class = Element::new("class").with("id", id).with("name", &ty.name);
        class.attributes.extend(ty.super_type.map(|name| ("superType".to_owned(), name.to_owned())));
        class.attributes.extend(flag("simpleType", ty.is_simple));
        class.children.extend(ty.fields.iter().map(|field| self.field(field)));
        class.children.extend(self.texts(&ty.label, &ty.description));
        if !ty.categories.is_empty() {
            let item = |category: Element, (index, name)| category.with(&format!("value-{index}"), name);
            class.children.push(ty.categories.iter().enumerate().fold(self.annotation(CATEGORY), item));
        }
        if ty.super_type == Some(ANNOTATION) && ![CONTENT_TYPE, LABEL, DESCRIPTION, CATEGORY].contains(&&*ty.name) {
            class.children.push(self.annotation(CONTENT_TYPE));
        }
        class
    }

    fn field(&self, field: &FieldDeclaration) -> Element {
        let mut element = Element::new("field").with("name", &field.name).with("class", self.id(&field.ty));
        element.attributes.extend(flag("constantPool", field.is_pooled));
        element.attributes.extend(field.is_array.then(|| ("dimension".to_owned(), "1".to_owned())));
        element.children.extend(self.texts(&field.label, &field.description));
        element.children.extend(field.content.map(|Content(ty, value)| {
            value.into_iter().fold(self.annotation(ty), |annotation, value| annotation.with("value", value))
        }));
        element
    }

    fn texts(&self, label: &str, description: &str) -> Vec<Element> {
        let texts = [(LABEL, label), (DESCRIPTION, description)].into_iter().filter(|(_, text)| !text.is_empty());
        texts.map(|(ty, text)| self.annotation(ty).with("value", text)).collect()
    }

    fn annotation(&self, ty: &str) -> Element {
        Element::new("annotation").with("class", self.id(ty))
    }
}

fn flag(name: &str, is_set: bool) -> Option<(String, String)> {
    is_set.then(|| (name.to_owned(), "true".to_owned()))
}

struct Element {
    name: &'static str,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
}

impl Element {
    fn new(name: &'static str) -> Self {
        Self { name, attributes: Vec::new(), children: Vec::new() }
    }

    fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.attributes.push((key.to_owned(), value.to_string()));
        self
    }

    fn write(&self, strings: &mut Strings, out: &mut Output) {
        let mut index = |text: &str| strings.intern(text).index() as u64;
        out.varints([index(self.name), self.attributes.len() as u64]);
        self.attributes.iter().for_each(|(key, value)| _ = out.varints([index(key), index(value)]));
        out.varint(self.children.len() as u64);
        self.children.iter().for_each(|child| child.write(strings, out));
    }
}
