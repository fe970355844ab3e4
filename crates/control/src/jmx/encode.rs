//! The few Java objects that a JMX call needs, in serialized form.

use super::tag;

/// A serializable class: what its `ObjectStreamClass` says.
struct Class {
    name: &'static str,
    version: i64,
    has_write_method: bool,
    /// Type descriptors and names, primitives first and each kind sorted by name.
    fields: &'static [(&'static str, &'static str)],
    parent: Option<&'static Class>,
}

impl Class {
    const fn plain(name: &'static str, version: i64, fields: &'static [(&'static str, &'static str)]) -> Self {
        Self { name, version, has_write_method: false, fields, parent: None }
    }

    const fn with_write_method(self) -> Self {
        Self { has_write_method: true, ..self }
    }

    const fn extending(self, parent: &'static Self) -> Self {
        Self { parent: Some(parent), ..self }
    }
}

/// The reader only checks that a field holds some reference.
const ANY: &str = "Ljava/lang/Object;";

const NUMBER: Class = Class::plain("java.lang.Number", -8742448824652078965, &[]);
const LONG: Class = Class::plain("java.lang.Long", 4290774380558885855, &[("J", "value")]).extending(&NUMBER);
const BOOLEAN: Class = Class::plain("java.lang.Boolean", -3665804199014368530, &[("Z", "value")]);
const ARRAY_LIST: Class =
    Class::plain("java.util.ArrayList", 8683452581122892189, &[("I", "size")]).with_write_method();
const HASH_MAP: Class =
    Class::plain("java.util.HashMap", 362498820763181265, &[("F", "loadFactor"), ("I", "threshold")])
        .with_write_method();
const TREE_MAP: Class =
    Class::plain("java.util.TreeMap", 919286545866124006, &[(ANY, "comparator")]).with_write_method();
const MARSHALLED_OBJECT: Class = Class::plain(
    "java.rmi.MarshalledObject",
    8988374069173025854,
    &[("I", "hash"), ("[B", "locBytes"), ("[B", "objBytes")],
);
const OBJECT_NAME: Class = Class::plain("javax.management.ObjectName", 1081892073854801359, &[]).with_write_method();
const OPEN_TYPE: Class = Class::plain(
    "javax.management.openmbean.OpenType",
    -9195195325186646468,
    &[(ANY, "className"), (ANY, "description"), (ANY, "typeName")],
);
const SIMPLE_TYPE: Class =
    Class::plain("javax.management.openmbean.SimpleType", 2215577471957694503, &[]).extending(&OPEN_TYPE);
const COMPOSITE_TYPE: Class = Class::plain(
    "javax.management.openmbean.CompositeType",
    -5366242454346948798,
    &[(ANY, "nameToDescription"), (ANY, "nameToType")],
)
.extending(&OPEN_TYPE);
const TABULAR_TYPE: Class = Class::plain(
    "javax.management.openmbean.TabularType",
    6554071860220659261,
    &[(ANY, "indexNames"), (ANY, "rowType")],
)
.extending(&OPEN_TYPE);
const COMPOSITE_DATA: Class = Class::plain(
    "javax.management.openmbean.CompositeDataSupport",
    8003518976613702244,
    &[(ANY, "compositeType"), (ANY, "contents")],
);
const TABULAR_DATA: Class = Class::plain(
    "javax.management.openmbean.TabularDataSupport",
    5720150593236309827,
    &[(ANY, "dataMap"), (ANY, "tabularType")],
);

const STRING: &str = "java.lang.String";
const TABULAR: &str = "javax.management.openmbean.TabularData";
const STRING_MAP: &str = "java.util.Map<java.lang.String, java.lang.String>";
const COLUMNS: [&str; 2] = ["key", "value"];

/// An argument of an MBean operation.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// A `long`.
    Long(i64),
    /// A `boolean`.
    Boolean(bool),
    /// A `String`.
    Text(&'a str),
    /// A `String[]`.
    Texts(&'a [&'a str]),
    /// A `Map<String, String>` of an MXBean.
    Map(&'a [(&'a str, String)]),
}

impl Argument<'_> {
    /// Its type in an operation's signature.
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Long(_) => "long",
            Self::Boolean(_) => "boolean",
            Self::Text(_) => STRING,
            Self::Texts(_) => "[Ljava.lang.String;",
            Self::Map(_) => TABULAR,
        }
    }
}

/// Writes one stream. It never refers back, as calls are small.
pub(super) struct Encoder {
    pub(super) bytes: Vec<u8>,
    /// RMI follows each class with its code base, which a `MarshalledObject` keeps apart.
    with_code_base: bool,
}

impl Encoder {
    /// Starts the stream of an RMI call.
    pub(super) fn new() -> Self {
        Self { bytes: tag::HEADER.into(), with_code_base: true }
    }

    /// Up to 255 bytes of primitives.
    pub(super) fn block(&mut self, parts: &[&[u8]]) {
        let data = parts.concat();
        self.bytes.extend([tag::BLOCK, data.len() as u8]);
        self.bytes.extend(data);
    }

    pub(super) fn null(&mut self) {
        self.bytes.push(tag::NULL);
    }

    pub(super) fn text(&mut self, text: &str) {
        let encoded = to_modified_utf8(text);
        if let Ok(length) = u16::try_from(encoded.len()) {
            self.bytes.push(tag::STRING);
            self.bytes.extend(length.to_be_bytes());
        } else {
            self.bytes.push(tag::LONG_STRING);
            self.bytes.extend((encoded.len() as u64).to_be_bytes());
        }
        self.bytes.extend(encoded);
    }

    pub(super) fn texts(&mut self, texts: &[&str]) {
        self.array("[Ljava.lang.String;", texts.len());
        texts.iter().for_each(|text| self.text(text));
    }

    pub(super) fn object_name(&mut self, name: &str) {
        self.object(&OBJECT_NAME);
        self.text(name);
        self.bytes.push(tag::END_OF_BLOCKS);
    }

    /// A `MarshalledObject` that holds an `Object[]`.
    pub(super) fn marshalled(&mut self, arguments: &[Argument]) {
        let mut inner = Self { with_code_base: false, ..Self::new() };
        inner.array("[Ljava.lang.Object;", arguments.len());
        arguments.iter().for_each(|argument| inner.argument(argument));
        self.object(&MARSHALLED_OBJECT);
        self.int(0);
        self.null();
        self.array("[B", inner.bytes.len());
        self.bytes.extend(inner.bytes);
    }

    fn argument(&mut self, argument: &Argument) {
        match *argument {
            Argument::Long(number) => {
                self.object(&LONG);
                self.bytes.extend(number.to_be_bytes());
            }
            Argument::Boolean(flag) => {
                self.object(&BOOLEAN);
                self.bytes.push(flag.into());
            }
            Argument::Text(text) => self.text(text),
            Argument::Texts(texts) => self.texts(texts),
            Argument::Map(rows) => self.table(rows),
        }
    }

    fn table(&mut self, rows: &[(&str, String)]) {
        self.object(&TABULAR_DATA);
        self.object(&HASH_MAP);
        self.bytes.extend(0.75f32.to_be_bytes());
        self.int(12);
        self.block(&[&16u32.to_be_bytes(), &(rows.len() as u32).to_be_bytes()]);
        for (key, value) in rows {
            self.list_of(key);
            self.object(&COMPOSITE_DATA);
            self.row_type();
            self.columns([key, value.as_str()], Self::text);
        }
        self.bytes.push(tag::END_OF_BLOCKS);
        self.open_type(&TABULAR_TYPE, TABULAR, STRING_MAP);
        self.list_of(COLUMNS[0]);
        self.row_type();
    }

    fn row_type(&mut self) {
        self.open_type(&COMPOSITE_TYPE, "javax.management.openmbean.CompositeData", STRING_MAP);
        self.columns(COLUMNS, Self::text);
        self.columns([STRING; 2], |encoder, name| encoder.open_type(&SIMPLE_TYPE, name, name));
    }

    fn open_type(&mut self, class: &Class, class_name: &str, type_name: &str) {
        self.object(class);
        [class_name, type_name, type_name].into_iter().for_each(|text| self.text(text));
    }

    /// A `TreeMap` with an entry for each column.
    fn columns(&mut self, values: [&str; 2], write: fn(&mut Self, &str)) {
        self.object(&TREE_MAP);
        self.null();
        self.block(&[&2u32.to_be_bytes()]);
        for (column, value) in COLUMNS.into_iter().zip(values) {
            self.text(column);
            write(self, value);
        }
        self.bytes.push(tag::END_OF_BLOCKS);
    }

    fn list_of(&mut self, only: &str) {
        self.object(&ARRAY_LIST);
        self.int(1);
        self.block(&[&1u32.to_be_bytes()]);
        self.text(only);
        self.bytes.push(tag::END_OF_BLOCKS);
    }

    fn int(&mut self, number: usize) {
        self.bytes.extend((number as u32).to_be_bytes());
    }

    fn object(&mut self, class: &Class) {
        self.bytes.push(tag::OBJECT);
        self.class(class);
    }

    /// The version of an array class is not checked.
    fn array(&mut self, name: &'static str, length: usize) {
        self.bytes.push(tag::ARRAY);
        self.class(&Class::plain(name, 0, &[]));
        self.int(length);
    }

    fn class(&mut self, class: &Class) {
        const SERIALIZABLE: u8 = 2;
        self.bytes.push(tag::CLASS_DESCRIPTION);
        self.bytes.extend(identifier(class.name));
        self.bytes.extend(class.version.to_be_bytes());
        self.bytes.extend([SERIALIZABLE | u8::from(class.has_write_method), 0, class.fields.len() as u8]);
        for (descriptor, name) in class.fields {
            self.bytes.push(descriptor.as_bytes()[0]);
            self.bytes.extend(identifier(name));
            if descriptor.len() > 1 {
                self.text(descriptor);
            }
        }
        if self.with_code_base {
            self.null();
        }
        self.bytes.push(tag::END_OF_BLOCKS);
        match class.parent {
            Some(parent) => self.class(parent),
            None => self.null(),
        }
    }
}

/// What `writeUTF` writes for a short ASCII name.
pub(super) fn identifier(name: &str) -> Vec<u8> {
    [&(name.len() as u16).to_be_bytes(), name.as_bytes()].concat()
}

fn to_modified_utf8(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for unit in text.encode_utf16() {
        let tail = |shift: u16| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::decode::Decoder;
    use super::*;

    fn table(rows: &[(&str, String)]) -> Vec<u8> {
        let mut encoder = Encoder::new();
        encoder.table(rows);
        encoder.bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_survives_a_round_trip(key: String, value: String) {
            let reply = Decoder::new(&table(&[(&key, value.clone())])[..]).unwrap().object().unwrap();
            prop_assert_eq!(reply.value().string_map().collect::<Vec<_>>(), [(key.as_str(), value.as_str())]);
        }

        #[test]
        fn a_cut_reply_is_an_error_and_a_damaged_one_does_not_panic(at: prop::sample::Index, byte: u8) {
            let mut bytes = table(&[("name", "value".into())]);
            let at = at.index(bytes.len());
            prop_assert!(Decoder::new(&bytes[..at]).and_then(Decoder::object).is_err());
            bytes[at] = byte;
            if let Ok(reply) = Decoder::new(&bytes[..]).and_then(Decoder::object) {
                prop_assert!(reply.value().string_map().count() <= 1);
            }
        }
    }

    #[test]
    fn replies_past_a_limit_are_refused() {
        let refusal = |write: fn(&mut Encoder)| {
            let mut encoder = Encoder::new();
            write(&mut encoder);
            Decoder::new(&encoder.bytes[..]).unwrap().object().unwrap_err().to_string()
        };
        assert!(refusal(|encoder| encoder.array("[B", 1 << 31)).contains("64 MiB"));
        assert!(refusal(|encoder| (0..1000).for_each(|_| encoder.array("[[B", 1))).contains("nested"));
        let nulls = |encoder: &mut Encoder| {
            encoder.array("[[B", 3 << 20);
            encoder.bytes.resize(4 << 20, tag::NULL);
        };
        assert!(refusal(nulls).contains("two million"));
    }
}
