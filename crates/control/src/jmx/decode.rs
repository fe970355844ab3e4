//! Java's serialization format, read as plain data. No class name has any effect on the parser.

use std::io::{self, Read};

use super::tag;

/// The most bytes in one reply. A block of a recording is 1 MiB, and a list of recordings 50 KiB for each.
const MAX_BYTES: u64 = 64 << 20;
/// The most fields, array items and objects in one reply.
const MAX_VALUES: usize = 2 << 20;
/// The deepest nesting, and the longest chain of superclasses.
const MAX_DEPTH: usize = 100;

const HAS_WRITE_METHOD: u8 = 1;
const EXTERNALIZABLE: u8 = 4;
const EXTERNAL_IN_BLOCKS: u8 = 8;

/// Why a reply could not be read.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The connection failed or ended.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The bytes break the format or one of its limits.
    #[error("{0}")]
    Malformed(&'static str),
}

type Result<T> = std::result::Result<T, DecodeError>;
use DecodeError::Malformed;

/// A field or an array item. Booleans and the bits of floats are integers too.
#[derive(Clone, Copy, Debug)]
enum Slot {
    Null,
    Integer(i64),
    Node(usize),
}

#[derive(Debug)]
struct Class {
    name: String,
    flags: u8,
    /// The type code and name of each field.
    fields: Vec<(u8, String)>,
    parent: Option<usize>,
}

/// What one class of an object's hierarchy wrote.
#[derive(Debug)]
struct Part {
    class: usize,
    fields: Vec<Slot>,
    /// What its `writeObject` added: primitives, and objects.
    data: Vec<u8>,
    objects: Vec<Slot>,
}

/// Something with a handle. Its index in the reply is that handle.
#[derive(Debug)]
enum Node {
    /// Still being read, or of no interest.
    Opaque,
    Class(Class),
    Text(String),
    Bytes(Vec<u8>),
    Array(Vec<Slot>),
    Object {
        class: usize,
        parts: Vec<Part>,
    },
}

/// One decoded stream: leading primitives, then at most one object.
#[derive(Debug)]
pub struct Reply {
    nodes: Vec<Node>,
    root: Slot,
}

impl Reply {
    /// The object that was read.
    pub fn value(&self) -> Value<'_> {
        Value { nodes: &self.nodes, slot: self.root }
    }
}

/// A value in a [`Reply`]. Values may form cycles.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    nodes: &'a [Node],
    slot: Slot,
}

impl<'a> Value<'a> {
    fn node(self) -> &'a Node {
        match self.slot {
            Slot::Node(index) => &self.nodes[index],
            _ => &Node::Opaque,
        }
    }

    fn at(self, slot: Slot) -> Self {
        Self { slot, ..self }
    }

    fn parts(self) -> &'a [Part] {
        if let Node::Object { parts, .. } = self.node() { parts } else { &[] }
    }

    /// Whether it is `null`.
    pub fn is_null(self) -> bool {
        matches!(self.slot, Slot::Null)
    }

    /// The name of an object's class.
    pub fn class(self) -> Option<&'a str> {
        let Node::Object { class, .. } = self.node() else { return None };
        Some(&class_at(self.nodes, *class).ok()?.name)
    }

    /// The characters of a string.
    pub fn text(self) -> Option<&'a str> {
        if let Node::Text(text) = self.node() { Some(text) } else { None }
    }

    /// The contents of a `byte[]`.
    pub fn bytes(self) -> Option<&'a [u8]> {
        if let Node::Bytes(bytes) = self.node() { Some(bytes) } else { None }
    }

    /// The number in a `Long`, `Integer` or `Boolean`.
    pub fn integer(self) -> Option<i64> {
        if let Slot::Integer(number) = self.field("value")?.slot { Some(number) } else { None }
    }

    /// An object's field, unless it is absent or `null`.
    pub fn field(self, name: &str) -> Option<Self> {
        let slot = self.parts().iter().find_map(|part| {
            let fields = &class_at(self.nodes, part.class).ok()?.fields;
            part.fields.get(fields.iter().position(|field| field.1 == name)?)
        });
        slot.map(|&slot| self.at(slot)).filter(|value| !value.is_null())
    }

    /// The items of an array, or the objects that `writeObject` added.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let array = if let Node::Array(items) = self.node() { items.as_slice() } else { &[] };
        array.iter().chain(self.parts().iter().flat_map(|part| &part.objects)).map(move |&slot| self.at(slot))
    }

    /// The primitives that `writeObject` added.
    pub fn data(self) -> &'a [u8] {
        self.parts().iter().map(|part| part.data.as_slice()).find(|data| !data.is_empty()).unwrap_or_default()
    }

    /// The keys and values of a map.
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> {
        let mut items = self.items();
        std::iter::from_fn(move || items.next().zip(items.next()))
    }

    /// An item of a `CompositeData`.
    pub fn item(self, name: &str) -> Option<Self> {
        self.field("contents")?.entries().find(|(key, _)| key.text() == Some(name)).map(|(_, value)| value)
    }

    /// The rows of a `TabularData` that stands for a map of strings.
    pub fn string_map(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let rows = self.field("dataMap").into_iter().flat_map(Self::entries);
        rows.filter_map(|(_, row)| row.item("key")?.text().zip(row.item("value")?.text()))
    }
}

fn class_at(nodes: &[Node], index: usize) -> Result<&Class> {
    if let Node::Class(class) = &nodes[index] { Ok(class) } else { Err(Malformed("a class was expected")) }
}

/// Reads one stream, and not a byte more.
pub struct Decoder<R> {
    input: io::Take<R>,
    nodes: Vec<Node>,
    values: usize,
    depth: usize,
}

impl<R: Read> Decoder<R> {
    /// Checks the stream's header.
    pub fn new(input: R) -> Result<Self> {
        let mut decoder = Self { input: input.take(MAX_BYTES), nodes: Vec::new(), values: 0, depth: 0 };
        if decoder.array()? != tag::HEADER {
            return Err(Malformed("it is not serialized Java data"));
        }
        Ok(decoder)
    }

    /// Reads one block of primitives.
    pub fn block(&mut self) -> Result<Vec<u8>> {
        let tag = self.byte()?;
        self.block_after(tag)?.ok_or(Malformed("primitive data was expected"))
    }

    /// Reads the object that ends the stream.
    pub fn object(mut self) -> Result<Reply> {
        let root = self.value()?;
        Ok(Reply { nodes: self.nodes, root })
    }

    /// Ends a stream that holds no object.
    pub fn nothing(self) -> Reply {
        Reply { nodes: self.nodes, root: Slot::Null }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.check_room(N as u64)?;
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn byte(&mut self) -> Result<u8> {
        Ok(self.array::<1>()?[0])
    }

    fn short(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    fn int(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn check_room(&self, length: u64) -> Result<()> {
        if length > self.input.limit() { Err(Malformed("it is longer than 64 MiB")) } else { Ok(()) }
    }

    /// Memory grows with the bytes that arrive, not with the length that is claimed.
    fn bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        self.check_room(length)?;
        let mut bytes = Vec::new();
        if (&mut self.input).take(length).read_to_end(&mut bytes)? as u64 != length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        Ok(bytes)
    }

    fn text(&mut self) -> Result<String> {
        let length = self.short()?;
        Ok(from_modified_utf8(&self.bytes(length.into())?))
    }

    fn block_after(&mut self, tag: u8) -> Result<Option<Vec<u8>>> {
        let length = match tag {
            tag::BLOCK => self.byte()?.into(),
            tag::LONG_BLOCK => self.int()?.into(),
            _ => return Ok(None),
        };
        self.bytes(length).map(Some)
    }

    fn count_value(&mut self) -> Result<()> {
        self.values += 1;
        if self.values > MAX_VALUES { Err(Malformed("it holds over two million values")) } else { Ok(()) }
    }

    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn value(&mut self) -> Result<Slot> {
        let tag = self.byte()?;
        self.value_after(tag)
    }

    fn value_after(&mut self, tag: u8) -> Result<Slot> {
        self.count_value()?;
        if tag == tag::NULL {
            return Ok(Slot::Null);
        }
        if self.depth == MAX_DEPTH {
            return Err(Malformed("it is nested over 100 deep"));
        }
        self.depth += 1;
        let node = self.node(tag)?;
        self.depth -= 1;
        Ok(Slot::Node(node))
    }

    fn node(&mut self, tag: u8) -> Result<usize> {
        match tag {
            tag::REFERENCE => {
                let index = self.int()?.wrapping_sub(tag::FIRST_HANDLE) as usize;
                (index < self.nodes.len()).then_some(index).ok_or(Malformed("it refers to an unknown object"))
            }
            tag::STRING => self.text().map(|text| self.add(Node::Text(text))),
            tag::LONG_STRING => {
                let length = u64::from_be_bytes(self.array()?);
                self.bytes(length).map(|bytes| self.add(Node::Text(from_modified_utf8(&bytes))))
            }
            tag::CLASS_DESCRIPTION | tag::PROXY_DESCRIPTION => self.class_description(tag),
            tag::CLASS => self.class().map(|_| self.add(Node::Opaque)),
            tag::ENUM => {
                self.class()?;
                let handle = self.add(Node::Opaque);
                self.value().map(|_| handle)
            }
            tag::ARRAY | tag::OBJECT => {
                let class = self.class()?.ok_or(Malformed("an object has no class"))?;
                let handle = self.add(Node::Opaque);
                self.nodes[handle] = if tag == tag::ARRAY { self.items(class)? } else { self.parts(class)? };
                Ok(handle)
            }
            _ => Err(Malformed("it has an unknown tag")),
        }
    }

    /// A class that is still being read is refused, so no class is its own ancestor.
    fn class(&mut self) -> Result<Option<usize>> {
        let Slot::Node(index) = self.value()? else { return Ok(None) };
        class_at(&self.nodes, index).map(|_| Some(index))
    }

    fn class_description(&mut self, tag: u8) -> Result<usize> {
        let handle = self.add(Node::Opaque);
        let mut class = Class { name: String::new(), flags: 0, fields: Vec::new(), parent: None };
        if tag == tag::PROXY_DESCRIPTION {
            for _ in 0..self.int()? {
                self.text()?;
            }
        } else {
            class.name = self.text()?;
            let [_version @ .., flags] = self.array::<9>()?;
            class.flags = flags;
            for _ in 0..self.short()? {
                self.count_value()?;
                let code = self.byte()?;
                class.fields.push((code, self.text()?));
                if matches!(code, b'L' | b'[') {
                    self.value()?;
                }
            }
        }
        self.additions()?;
        class.parent = self.class()?;
        self.nodes[handle] = Node::Class(class);
        Ok(handle)
    }

    /// Primitives and objects up to the end marker.
    fn additions(&mut self) -> Result<(Vec<u8>, Vec<Slot>)> {
        let (mut data, mut objects) = (Vec::new(), Vec::new());
        loop {
            let tag = self.byte()?;
            match self.block_after(tag)? {
                Some(block) => data.extend(block),
                None if tag == tag::END_OF_BLOCKS => return Ok((data, objects)),
                None => objects.push(self.value_after(tag)?),
            }
        }
    }

    fn items(&mut self, class: usize) -> Result<Node> {
        let code = class_at(&self.nodes, class)?.name.as_bytes().get(1).copied().unwrap_or(0);
        let length = self.int()?;
        if code == b'B' {
            return self.bytes(length.into()).map(Node::Bytes);
        }
        (0..length).map(|_| self.typed(code)).collect::<Result<_>>().map(Node::Array)
    }

    fn parts(&mut self, class: usize) -> Result<Node> {
        let mut hierarchy = Vec::new();
        let mut next = Some(class);
        while let Some(index) = next {
            if hierarchy.len() == MAX_DEPTH {
                return Err(Malformed("a class has over 100 ancestors"));
            }
            self.count_value()?;
            hierarchy.push(index);
            let class = class_at(&self.nodes, index)?;
            // An externalizable object writes its whole hierarchy at once.
            next = class.parent.filter(|_| class.flags & EXTERNALIZABLE == 0);
        }
        let parts = hierarchy.into_iter().rev().map(|class| self.part(class)).collect::<Result<_>>()?;
        Ok(Node::Object { class, parts })
    }

    fn part(&mut self, class: usize) -> Result<Part> {
        let Class { flags, ref fields, .. } = *class_at(&self.nodes, class)?;
        if flags & (EXTERNALIZABLE | EXTERNAL_IN_BLOCKS) == EXTERNALIZABLE {
            return Err(Malformed("only its own class can read one of its objects"));
        }
        let codes: Vec<u8> = fields.iter().map(|field| field.0).collect();
        let fields = codes.into_iter().map(|code| self.typed(code)).collect::<Result<_>>()?;
        let has_additions = flags & (HAS_WRITE_METHOD | EXTERNALIZABLE) != 0;
        let (data, objects) = if has_additions { self.additions()? } else { Default::default() };
        Ok(Part { class, fields, data, objects })
    }

    fn typed(&mut self, code: u8) -> Result<Slot> {
        let number = match code {
            b'L' | b'[' => return self.value(),
            b'B' | b'Z' => self.byte()?.cast_signed().into(),
            b'C' => self.short()?.into(),
            b'S' => self.short()?.cast_signed().into(),
            b'I' | b'F' => self.int()?.cast_signed().into(),
            b'J' | b'D' => i64::from_be_bytes(self.array()?),
            _ => return Err(Malformed("a field has an unknown type")),
        };
        self.count_value().map(|()| Slot::Integer(number))
    }
}

/// Java writes each UTF-16 unit as its own UTF-8 sequence.
pub(super) fn from_modified_utf8(bytes: &[u8]) -> String {
    let sequences = bytes.chunk_by(|_, next| next & 0xc0 == 0x80);
    let units = sequences.map(|sequence| match *sequence {
        [a @ ..0x80] => a.into(),
        [a @ 0xc0..0xe0, b] => u16::from(a & 0x1f) << 6 | u16::from(b & 0x3f),
        [a @ 0xe0..0xf0, b, c] => u16::from(a & 0x0f) << 12 | u16::from(b & 0x3f) << 6 | u16::from(c & 0x3f),
        _ => char::REPLACEMENT_CHARACTER as u16,
    });
    char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}
