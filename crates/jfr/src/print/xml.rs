//! Events as XML, in the JDK's layout.

use super::printer::{Printed, Printer};
use crate::notation::java::underlying;
use crate::notation::{Meaning, Scalar};
use crate::{Event, Field, Kind, Object, Value};

pub(super) const START: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
                                <recording xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">\n  <events>\n";
pub(super) const END: &str = "  </events>\n</recording>\n";

impl<'c> Printer<'c> {
    pub(super) fn xml_event(&mut self, event: &Event<'c>) -> Printed {
        self.level = 2;
        self.out.push_str("    <event type=\"");
        self.xml_text(&event.ty().name);
        self.out.push_str("\">");
        self.xml_fields(event)?;
        self.out.push_str("</event>\n\n");
        Ok(())
    }

    fn xml_fields(&mut self, object: &Object<'c>) -> Printed {
        self.indented(|printer| {
            printer
                .fields(object)
                .try_for_each(|(field, meaning, value)| printer.xml_element(field, None, meaning, value))
        })?;
        self.new_line();
        Ok(())
    }

    /// Writes a field's value, or the item at `index` in it.
    fn xml_element(&mut self, field: &Field, index: Option<usize>, meaning: Meaning, value: Value<'c>) -> Printed {
        let metadata = self.chunk.metadata();
        let tag = match underlying(metadata, &metadata[field.ty]).kind {
            _ if field.is_array && index.is_none() => "array",
            Kind::Struct => "struct",
            _ => "value",
        };
        self.new_line();
        self.out.extend(["<", tag]);
        if let Some(index) = index {
            self.put(format_args!(" index=\"{index}\""));
        } else {
            self.out.push_str(" name=\"");
            self.xml_text(&field.name);
            self.out.push('"');
        }
        let value = self.acyclic(value)?;
        match &value {
            Value::Null => {
                self.out.push_str(" xsi:nil=\"true\"/>");
                return Ok(());
            }
            Value::Array(array) => self.put(format_args!(" size=\"{}\">", array.len())),
            _ => self.out.push('>'),
        }
        match value {
            Value::String(text) => self.xml_text(&text),
            Value::Object(object) => self.nested(&object, |printer| printer.xml_fields(&object))?,
            Value::Array(array) => {
                let mut items = self.items(field, array).enumerate();
                self.indented(|printer| {
                    items.try_for_each(|(index, item)| printer.xml_element(field, Some(index), meaning, item))
                })?;
                self.new_line();
            }
            value => match meaning.read(&value, self.chunk.header()) {
                Some(letter @ Scalar::Char(_)) => self.xml_text(&letter.to_string()),
                scalar => scalar.into_iter().for_each(|scalar| self.put_scalar(scalar)),
            },
        }
        self.out.extend(["</", tag, ">"]);
        Ok(())
    }

    fn xml_text(&mut self, text: &str) {
        for c in text.chars() {
            match c {
                '"' => self.out.push_str("&quot;"),
                '&' => self.out.push_str("&amp;"),
                '\'' => self.out.push_str("&apos;"),
                '<' => self.out.push_str("&lt;"),
                '>' => self.out.push_str("&gt;"),
                '\t' | '\n' | ' '..='~' => self.out.push(c),
                // XML has no way to hold these, not even by number.
                '\0'..' ' | '\u{fffe}' | '\u{ffff}' if c != '\r' => self.put(c.escape_unicode()),
                _ => self.put(format_args!("&#{};", u32::from(c))),
            }
        }
    }
}
