//! Paths bound to the types of one chunk, and the cells at their ends.

use hashbrown::HashMap;

use super::cell::Cell;
use super::definition::step;
use crate::notation::java::{self, Shape};
use crate::notation::{Meaning, Unit};
use crate::reader::input::text_allowance;
use crate::{Chunk, Event, Field, Kind, Metadata, Object, Type, TypeIndex, Value};

#[derive(Clone, Copy)]
enum Step {
    Field(usize),
    /// From a stack to the first method that passes a test.
    Method(fn(&Value) -> bool),
    EventLabel,
    TypeLabel,
}

/// What a column takes from the field that it shows.
#[derive(Clone, Debug, Default)]
pub(super) struct Look {
    pub label: String,
    pub unit: Unit,
    pub right_aligned: bool,
    pub stretches: bool,
}

pub(super) struct Path {
    steps: Vec<Step>,
    meaning: Meaning,
    pub look: Look,
}

impl Path {
    /// `None` if events of this type have no such value.
    pub fn bind(path: &str, event: &Type, metadata: &Metadata) -> Option<Self> {
        let named = |label: &str| Look { label: label.into(), stretches: true, ..Look::default() };
        let field_of = |owner: &Type, name| owner.field(name).map(|field| &metadata[field.ty]);
        let mut bound = Self { steps: Vec::new(), meaning: Meaning::default(), look: Look::default() };
        let mut ty = event;
        for name in path.split('.') {
            let step = match name {
                step::TOP => Step::Method(|_| true),
                step::MAKER => Step::Method(|method| method.get("name").as_str() != Some("<init>")),
                step::APPLICATION => Step::Method(|method| {
                    let loader = method.get("type").get("classLoader");
                    loader.as_object().is_some() && loader.get("name").as_str() != Some("bootstrap")
                }),
                step::EVENT_LABEL => Step::EventLabel,
                step::TYPE_LABEL => Step::TypeLabel,
                _ => Step::Field(ty.position(name)?),
            };
            match step {
                Step::Field(position) => {
                    let field = &ty.fields[position];
                    (bound.meaning, bound.look) = (Meaning::of(field), Look::of(field, ty, metadata));
                    ty = &metadata[field.ty];
                }
                Step::Method(_) => (ty, bound.look) = (field_of(field_of(ty, "frames")?, "method")?, named("Method")),
                Step::EventLabel | Step::TypeLabel => bound.look = named("Event Type"),
            }
            bound.steps.push(step);
        }
        Some(bound)
    }

    /// The stored bytes of the event that decide where it leads.
    #[inline]
    pub fn source<'c>(&self, event: &Event<'c>) -> &'c [u8] {
        let Some(&Step::Field(position)) = self.steps.first() else { return &[] };
        let bytes = || {
            let mut input = event.seek(position)?;
            let start = input.position;
            event.chunk.metadata().skip_field(&mut input, &event.ty().fields[position], 0)?;
            Some(&event.chunk.bytes()[start..input.position])
        };
        bytes().unwrap_or_default()
    }

    #[inline]
    pub fn value<'c>(&self, event: &Event<'c>) -> Value<'c> {
        let label = |ty: &'c Type| Value::String(ty.annotations.label().unwrap_or(&ty.name).into());
        self.steps.iter().fold(Value::Object(event.object), |value, step| match *step {
            Step::Field(position) => value.as_object().map(|object| object.at(position)).unwrap_or_default(),
            Step::Method(test) => methods(&value).find(test).unwrap_or_default(),
            Step::EventLabel => label(event.ty()),
            Step::TypeLabel => {
                let ty = value.as_i64().and_then(|id| event.chunk.metadata().by_id(id.cast_unsigned()));
                ty.map(label).unwrap_or_default()
            }
        })
    }

    /// Whether it leads to this string or boolean.
    pub fn is(&self, event: &Event, text: &str) -> bool {
        match self.value(event) {
            Value::Boolean(flag) => text.parse() == Ok(flag),
            value => value.as_str() == Some(text),
        }
    }
}

fn methods<'c>(stack: &Value<'c>) -> impl Iterator<Item = Value<'c>> + use<'c> {
    stack.get("frames").items().filter_map(|frame| java::frame_method(&frame))
}

impl Look {
    pub fn of(field: &Field, owner: &Type, metadata: &Metadata) -> Self {
        let label = match &*field.name {
            "gcId" => "GC ID",
            "compilerId" => "Compiler ID",
            "startTime" if owner.field("duration").is_none() => "Time",
            name => field.annotations.label().unwrap_or(name),
        };
        let (ty, unit) = (java::underlying(metadata, &metadata[field.ty]), Meaning::of(field).unit);
        let is_name = matches!(ty.kind, Kind::String | Kind::Struct);
        let right_aligned = !is_name && ty.kind != Kind::Char && !matches!(unit, Unit::Moment(_) | Unit::Address);
        Self { label: label.into(), unit, right_aligned, stretches: is_name }
    }
}

/// Makes cells of a chunk's values, and each name once.
pub(super) struct Cells<'c> {
    chunk: &'c Chunk<'c>,
    names: HashMap<(TypeIndex, usize), Cell>,
    text_left: usize,
}

impl<'c> Cells<'c> {
    pub fn new(chunk: &'c Chunk<'c>) -> Self {
        Self { chunk, names: HashMap::new(), text_left: text_allowance(chunk.bytes().len()) }
    }

    #[inline]
    pub fn at(&mut self, path: &Path, event: &Event<'c>) -> Cell {
        match path.value(event) {
            Value::Array(items) => Cell::List(items.map(|item| self.single(item, path.meaning)).collect()),
            value => self.single(value, path.meaning),
        }
    }

    #[inline]
    fn single(&mut self, value: Value<'c>, meaning: Meaning) -> Cell {
        match value {
            Value::String(text) => self.within_allowance(|| Cell::text(&text)),
            Value::Object(object) => self.object(object),
            // They stand for no value also in a field that is called unsigned.
            Value::Int(i32::MIN) | Value::Long(i64::MIN) => Cell::Missing,
            value => {
                let scalar = meaning.read(&value, self.chunk.header()).filter(|scalar| !scalar.is_missing());
                scalar.map_or(Cell::Missing, Cell::Scalar)
            }
        }
    }

    fn within_allowance(&mut self, make: impl FnOnce() -> Cell) -> Cell {
        let cell = if self.text_left > 0 { make() } else { Cell::text("[names too long to be real]") };
        if let Cell::Name(name) = &cell {
            self.text_left = self.text_left.saturating_sub(name.label.full.len() + name.identity.len());
        }
        cell
    }

    fn object(&mut self, object: Object<'c>) -> Cell {
        let key = (object.ty().index, object.offset());
        if let Some(cell) = self.names.get(&key) {
            return cell.clone();
        }
        let cell = match Shape::of(object.ty()) {
            Shape::Stack => {
                let is_method = |method: &Object| Shape::of(method.ty()) == Shape::Method;
                let methods = methods(&Value::Object(object)).map(|method| method.as_object().filter(is_method));
                Cell::Stack(
                    methods.map(|method| method.map(|method| self.object(method)).unwrap_or_default()).collect(),
                )
            }
            shape => self.within_allowance(|| name(shape, &object)),
        };
        self.names.insert(key, cell.clone());
        cell
    }
}

fn name(shape: Shape, object: &Object) -> Cell {
    let class = |class: &Value, identity| {
        let name = java::class_name(class, None);
        Cell::name(&name, Some(java::simple(&name)), identity)
    };
    match shape {
        Shape::Class => class(&Value::Object(*object), String::new()),
        Shape::ClassLoader => match object.get("type") {
            Value::Null => Cell::Missing,
            ty => class(&ty, java::text(object.get("name")).into_owned()),
        },
        Shape::Method => {
            let (name, parameters) = java::method(object);
            let short = (!parameters.is_empty()).then(|| format!("{name}(...)"));
            let descriptor = java::text(object.get("descriptor")).into_owned();
            Cell::name(&format!("{name}({parameters})"), short.as_deref(), descriptor)
        }
        Shape::Thread => {
            // A compiler thread that is started again keeps its id in Java.
            let ids = ["javaThreadId", "osThreadId"].map(|field| object.get(field).as_i64());
            Cell::name(&java::thread_name(object), None, format!("{ids:?}"))
        }
        _ => object.get("name").as_str().map_or(Cell::Missing, Cell::text),
    }
}
