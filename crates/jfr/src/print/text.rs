//! Events as text for people, in the JDK's layout.

use jlume_model::names::printable;

use super::printer::{Format, Printed, Printer};
use crate::notation::java::{self, Shape};
use crate::notation::number::Fixed;
use crate::notation::time::Span;
use crate::notation::{MISSING, Meaning, Scalar, Unit};
use crate::pass::PassError;
use crate::{Event, Field, Object, Value};

/// The fields that come last, and are left out when null.
const LATE: [&str; 2] = ["eventThread", "stackTrace"];

/// The most references from a leaked object towards its root that are followed.
const MAX_CHAIN: usize = 1024;

/// Whether a field describes every event that its thread writes while its own event lasts.
pub(super) fn is_contextual(field: &Field) -> bool {
    field.annotations.get("jdk.jfr.Contextual").is_some()
}

/// Where a value is stored.
#[derive(Clone, Copy)]
struct Place<'c> {
    owner: Object<'c>,
    position: usize,
    meaning: Meaning,
}

impl<'c> Printer<'c> {
    pub(super) fn text_event(&mut self, event: &Event<'c>, context: &str) -> Printed {
        self.put_name(&event.ty().name);
        self.out.extend([" {", context]);
        self.level = 1;
        let mut late = [None, None];
        for (position, (field, meaning, value)) in self.fields(event).enumerate() {
            let place = Place { owner: event.object, position, meaning };
            match (LATE.iter().position(|name| *name == &*field.name), value) {
                (Some(_), Value::Null) => {}
                (Some(turn), value) => late[turn] = Some((place, value)),
                (None, Value::Long(0)) if &*field.name == "duration" => {}
                (None, value) => self.text_field("", place, value)?,
            }
        }
        late.into_iter().flatten().try_for_each(|(place, value)| self.text_field("", place, value))?;
        self.out.push_str("\n}\n\n");
        Ok(())
    }

    /// The lines that an event with contextual fields adds to others.
    pub(super) fn context(&mut self, event: &Event<'c>) -> Result<&str, PassError> {
        let prefix = format!("Context: {}.", java::simple(&event.ty().name));
        self.text_of(event, |printer| {
            printer.level = 1;
            let mut fields = printer.fields(event).enumerate().filter(|(_, (field, ..))| is_contextual(field));
            fields.try_for_each(|(position, (_, meaning, value))| {
                printer.text_field(&prefix, Place { owner: event.object, position, meaning }, value)
            })
        })
    }

    fn put_name(&mut self, name: &str) {
        self.out.push_str(&printable(name));
    }

    fn text_field(&mut self, prefix: &str, place: Place<'c>, value: Value<'c>) -> Printed {
        self.new_line();
        self.put_name(prefix);
        self.put_name(&place.owner.ty().fields[place.position].name);
        self.out.push_str(" = ");
        self.text_value(place, value)
    }

    fn text_value(&mut self, place: Place<'c>, value: Value<'c>) -> Printed {
        match self.acyclic(value)? {
            Value::String(text) => self.text_string(&text),
            Value::Object(object) => self.nested(&object, |printer| printer.text_object(place, &object))?,
            Value::Array(array) => self.text_block("[", "]", |printer| {
                let count = array.len();
                array.enumerate().try_for_each(|(index, item)| {
                    printer.new_line();
                    printer.text_value(place, item)?;
                    printer.out.push_str(if index + 1 < count { ", " } else { "" });
                    Ok(())
                })
            })?,
            value => match place.meaning.read(&value, self.chunk.header()).filter(|scalar| !scalar.is_missing()) {
                Some(scalar) if self.is_raw(place, scalar) => self.put_scalar(scalar),
                Some(scalar) => self.text_scalar(scalar, place.meaning.unit),
                None => self.out.push_str(MISSING),
            },
        }
        Ok(())
    }

    /// The JDK ignores a unit that its writer did not declare a content type, as older async-profilers do not.
    fn is_raw(&self, place: Place, scalar: Scalar) -> bool {
        let is_content_type = |ty| self.chunk.metadata()[ty].annotations.get("jdk.jfr.ContentType").is_some();
        let mut annotations = place.owner.ty().fields[place.position].annotations.0.iter();
        !matches!(scalar, Scalar::Char(_)) && !annotations.any(|annotation| is_content_type(annotation.ty))
    }

    fn text_block(&mut self, open: &str, close: &str, lines: impl FnOnce(&mut Self) -> Printed) -> Printed {
        self.out.push_str(open);
        self.indented(lines)?;
        self.new_line();
        self.out.push_str(close);
        Ok(())
    }

    /// Line breaks and tabs stay, because thread dumps and the like are strings.
    fn text_string(&mut self, text: &str) {
        self.out.push('"');
        for piece in text.split_inclusive(['\n', '\t']) {
            let body = piece.strip_suffix("\r\n").or_else(|| piece.strip_suffix(['\n', '\t'])).unwrap_or(piece);
            self.put_name(body);
            self.out.push_str(&piece[body.len()..]);
        }
        self.out.push('"');
    }

    fn text_scalar(&mut self, scalar: Scalar, unit: Unit) {
        let exact = self.format == Format::Exact;
        match scalar {
            Scalar::Span(Span::FOREVER) => self.put("Forever"),
            Scalar::Span(Span(nanos)) if exact => self.put(format_args!("{} s", Fixed(nanos as f64 / 1e9, 9))),
            Scalar::Span(span) => self.put(span.rounded(None)),
            Scalar::Moment(moment) => {
                let clock = moment.at_offset(self.zone_offset);
                self.put(format_args!("{} ({})", clock.time(if exact { 9 } else { 3 }), clock.date()));
            }
            Scalar::Char(_) => self.put_name(&scalar.to_string()),
            _ => match scalar.with_unit(unit, exact) {
                Some(text) => self.put(text),
                None => self.put(scalar),
            },
        }
    }

    fn text_object(&mut self, place: Place<'c>, object: &Object<'c>) -> Printed {
        let name = match Shape::of(object.ty()) {
            Shape::Stack => return self.text_block("[", "]", |printer| printer.text_frames(object)),
            Shape::OldObject => return self.text_block(" [", "]", |printer| printer.text_chain(*object, place.owner)),
            Shape::Thread => thread(object),
            Shape::Class => class(&Value::Object(*object)),
            Shape::ClassLoader => match (object.get("type"), place.owner.raw(place.position)) {
                (Value::Null, _) => "null".into(),
                (class, Some(key)) => format!("{} (id = {})", java::binary_name(&class), key.cast_signed()),
                (class, None) => java::binary_name(&class),
            },
            Shape::Method => {
                let (name, parameters) = java::method(object);
                format!("{name}({parameters})")
            }
            Shape::Frame | Shape::ThreadGroup | Shape::Other => {
                return self.text_block("{", "}", |printer| {
                    printer.fields(object).enumerate().try_for_each(|(position, (_, meaning, value))| {
                        printer.text_field("", Place { owner: *object, position, meaning }, value)
                    })
                });
            }
        };
        self.put_name(&name);
        Ok(())
    }

    fn text_frames(&mut self, stack: &Object<'c>) -> Printed {
        let (mut passed, mut shown) = (0, 0);
        for frame in stack.get("frames").items() {
            if shown == self.stack_depth {
                break;
            }
            passed += 1;
            let Some(method) = java::frame_method(&frame).filter(|method| !method.get("hidden").is_true()) else {
                continue;
            };
            shown += 1;
            self.new_line();
            self.text_value(Place { owner: *stack, position: 0, meaning: Meaning::default() }, method)?;
            if let Some(line) = frame.get("lineNumber").as_i64().filter(|line| *line >= 0) {
                self.put(format_args!(" line: {line}"));
            }
        }
        if stack.get("truncated").is_true() || passed == self.stack_depth {
            self.new_line();
            self.out.push_str("...");
        }
        Ok(())
    }

    /// Writes a leaked object, and under it what refers to it, up to a root.
    fn text_chain(&mut self, leaked: Object<'c>, event: Object<'c>) -> Printed {
        self.new_line();
        self.put_name(&heap_object(&Value::Object(leaked), &event.get("arrayElements")));
        let referrer = |reference: &Value<'c>| Some(reference.get("object").get("referrer"));
        for reference in std::iter::successors(Some(leaked.get("referrer")), referrer).take(MAX_CHAIN) {
            let reference @ Value::Object(_) = self.acyclic(reference)? else { break };
            if reference.get("skip").as_i64() > Some(0) {
                self.new_line();
                self.out.push_str("...");
            }
            let array = reference.get("array");
            let holder = match (reference.get("field"), array.get("index").as_i64()) {
                (field @ Value::Object(_), _) => java::text(field.get("name")).into_owned(),
                (_, index) => index.map(|index| format!("[{index}]")).unwrap_or_default(),
            };
            self.new_line();
            self.put_name(&format!("{holder} : {}", heap_object(&reference.get("object"), &array.get("size"))));
        }
        Ok(())
    }
}

fn thread(thread: &Object) -> String {
    let name = java::thread_name(thread);
    match java::thread_id(thread) {
        Some(id) if thread.get("virtual").is_true() => format!("\"{name}\" (javaThreadId = {id}, virtual)"),
        Some(id) => format!("\"{name}\" (javaThreadId = {id})"),
        None => format!("\"{name}\" (osThreadId = {})", thread.get("osThreadId").as_i64().unwrap_or(-1)),
    }
}

fn class(class: &Value) -> String {
    let loader = class.get("classLoader");
    let loader = loader.get("name").into_str().unwrap_or_else(|| java::binary_name(&loader.get("type")).into());
    format!("{} (classLoader = {loader})", java::class_name(class, None))
}

fn heap_object(object: &Value, array_length: &Value) -> String {
    let class @ Value::Object(_) = object.get("type") else { return String::new() };
    let name = java::class_name(&class, array_length.as_i64().filter(|length| *length > 0));
    object.get("description").as_str().map_or_else(|| name.clone(), |description| format!("{name} {description}"))
}
