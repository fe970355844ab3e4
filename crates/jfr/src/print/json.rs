//! Events as JSON, in the JDK's layout to the byte.

use super::printer::{Format, Printed, Printer};
use crate::notation::{Meaning, Scalar};
use crate::{Event, Field, Object, Value};

pub(super) const START: &str = "{\n  \"recording\": {\n    \"events\": [";
pub(super) const END: &str = "]\n  }\n}";

impl<'c> Printer<'c> {
    pub(super) fn json_event(&mut self, event: &Event<'c>) -> Printed {
        self.level = 2;
        self.json_braces(|printer| {
            printer.json_name("type", true);
            printer.json_string(&event.ty().name);
            printer.json_name("values", false);
            printer.json_object(event)
        })?;
        if self.format == Format::JsonLines {
            self.out.push('\n');
        }
        Ok(())
    }

    fn json_braces(&mut self, members: impl FnOnce(&mut Self) -> Printed) -> Printed {
        self.out.push('{');
        self.indented(members)?;
        self.json_break();
        self.out.push('}');
        Ok(())
    }

    fn json_break(&mut self) {
        if self.format == Format::Json {
            self.new_line();
        }
    }

    fn json_name(&mut self, name: &str, is_first: bool) {
        if !is_first {
            self.out.push_str(", ");
        }
        self.json_break();
        self.json_string(name);
        self.out.push_str(": ");
    }

    fn json_object(&mut self, object: &Object<'c>) -> Printed {
        self.json_braces(|printer| {
            printer.fields(object).enumerate().try_for_each(|(position, (field, meaning, value))| {
                printer.json_name(&field.name, position == 0);
                printer.json_value(field, meaning, value)
            })
        })
    }

    fn json_value(&mut self, field: &Field, meaning: Meaning, value: Value<'c>) -> Printed {
        match self.acyclic(value)? {
            Value::String(text) => self.json_string(&text),
            Value::Object(object) => self.nested(&object, |printer| printer.json_object(&object))?,
            Value::Array(array) => {
                self.out.push('[');
                self.within_array(|printer| {
                    printer.items(field, array).enumerate().try_for_each(|(index, item)| {
                        printer.out.push_str(if index > 0 { ", " } else { "" });
                        printer.json_value(field, meaning, item)
                    })
                })?;
                self.out.push(']');
            }
            value => match meaning.read(&value, self.chunk.header()) {
                Some(Scalar::Char(unit)) => {
                    self.out.push('"');
                    self.json_unit(unit);
                    self.out.push('"');
                }
                Some(time @ (Scalar::Span(_) | Scalar::Moment(_))) => {
                    self.out.push('"');
                    self.put_scalar(time);
                    self.out.push('"');
                }
                Some(scalar) if scalar.real().is_none_or(f64::is_finite) => self.put_scalar(scalar),
                _ => self.out.push_str("null"),
            },
        }
        Ok(())
    }

    fn json_string(&mut self, text: &str) {
        self.out.push('"');
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'/')) {
            self.out.push_str(text);
        } else {
            text.encode_utf16().for_each(|unit| self.json_unit(unit));
        }
        self.out.push('"');
    }

    fn json_unit(&mut self, unit: u16) {
        match u8::try_from(unit) {
            Ok(0x08) => self.out.push_str("\\b"),
            Ok(0x0c) => self.out.push_str("\\f"),
            Ok(b'\n') => self.out.push_str("\\n"),
            Ok(b'\r') => self.out.push_str("\\r"),
            Ok(b'\t') => self.out.push_str("\\t"),
            Ok(byte @ (b'"' | b'\\' | b'/')) => self.out.extend(['\\', byte.into()]),
            Ok(byte @ b' '..=b'~') => self.out.push(byte.into()),
            _ => self.put(format_args!("\\u{unit:04x}")),
        }
    }
}
