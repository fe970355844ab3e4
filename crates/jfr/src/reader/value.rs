//! Values of any type, decoded as far as they are looked at.

use std::borrow::Cow;
use std::fmt;

use super::chunk::Chunk;
use super::input::{Input, Text};
use super::metadata::{Field, Kind, MAX_DEPTH, Metadata, Type};

/// A field's value. References are followed, and a simple type gives the value of its field.
///
/// Constants may refer to each other in a circle, so a walk over a whole value must limit its depth.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "Java's types of the same names")]
pub enum Value<'c> {
    /// No value, or a reference to a constant that the chunk lacks.
    #[default]
    Null,
    Boolean(bool),
    Byte(i8),
    Char(u16),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    String(Cow<'c, str>),
    Object(Object<'c>),
    Array(Array<'c>),
}

impl<'c> Value<'c> {
    /// The field of an object; `Null` for anything else, so that calls can be chained.
    pub fn get(&self, field: &str) -> Value<'c> {
        self.as_object().map_or(Value::Null, |object| object.get(field))
    }

    /// Any integer, with its sign extended.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Byte(value) => Some(value.into()),
            Self::Char(value) => Some(value.into()),
            Self::Short(value) => Some(value.into()),
            Self::Int(value) => Some(value.into()),
            Self::Long(value) => Some(value),
            _ => None,
        }
    }

    /// Any number.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value.into()),
            Self::Double(value) => Some(value),
            _ => self.as_i64().map(|value| value as f64),
        }
    }

    /// Whether it is the boolean `true`.
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Boolean(true))
    }

    /// A string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// A string that outlives the value.
    pub fn into_str(self) -> Option<Cow<'c, str>> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// An object.
    pub fn as_object(&self) -> Option<Object<'c>> {
        if let Self::Object(object) = self { Some(*object) } else { None }
    }

    /// The items of an array; none for anything else.
    pub fn items(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        if let Self::Array(array) = self { Some(array.clone()) } else { None }.into_iter().flatten()
    }
}

/// An event, or a value with fields.
#[derive(Clone, Copy)]
pub struct Object<'c> {
    pub(crate) chunk: &'c Chunk<'c>,
    ty: &'c Type,
    pub(crate) input: Input<'c>,
}

impl<'c> Object<'c> {
    #[inline]
    pub(crate) fn new(chunk: &'c Chunk<'c>, ty: &'c Type, input: Input<'c>) -> Self {
        Self { chunk, ty, input }
    }

    /// Its type.
    #[inline]
    pub fn ty(&self) -> &'c Type {
        self.ty
    }

    /// Where in the chunk its first field is. With its type this identifies it, so it serves as a cache's key.
    #[inline]
    pub fn offset(&self) -> usize {
        self.input.position
    }

    /// Its fields with their values. Those that a damaged or short event lacks are left out.
    pub fn fields(&self) -> Fields<'c> {
        Fields { chunk: self.chunk, fields: self.ty.fields.iter(), input: self.input }
    }

    /// The field with this name, or `Null`.
    pub fn get(&self, field: &str) -> Value<'c> {
        self.ty.position(field).map_or(Value::Null, |position| self.at(position))
    }

    /// The field at a position from [`Type::position`], or `Null`.
    #[inline]
    pub fn at(&self, position: usize) -> Value<'c> {
        let value = || self.chunk.read_field(&mut self.seek(position)?, self.ty.fields.get(position)?, 0);
        value().unwrap_or_default()
    }

    /// The stored bits of an integer field, or the key in a pooled one, without touching any pool.
    #[inline]
    pub fn raw(&self, position: usize) -> Option<u64> {
        self.ty.fields.get(position).filter(|field| field.is_varint())?;
        self.seek(position)?.varint()
    }

    /// Where in the chunk the field at a position is stored.
    pub fn field_range(&self, position: usize) -> Option<std::ops::Range<usize>> {
        Some(self.seek(position)?.position..self.seek(position + 1)?.position)
    }

    /// The input at the start of the field at a position.
    #[inline]
    pub(crate) fn seek(&self, position: usize) -> Option<Input<'c>> {
        let mut input = self.input;
        for field in self.ty.fields.get(..position)? {
            self.chunk.metadata().skip_field(&mut input, field, 0)?;
        }
        Some(input)
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.ty.name, self.offset())
    }
}

/// The fields of an [`Object`].
#[derive(Clone)]
pub struct Fields<'c> {
    chunk: &'c Chunk<'c>,
    fields: std::slice::Iter<'c, Field>,
    input: Input<'c>,
}

impl<'c> Iterator for Fields<'c> {
    type Item = (&'c Field, Value<'c>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let field = self.fields.next()?;
        Some((field, self.chunk.read_field(&mut self.input, field, 0)?))
    }
}

/// An array, which iterates over its items.
#[derive(Clone)]
pub struct Array<'c> {
    chunk: &'c Chunk<'c>,
    field: &'c Field,
    input: Input<'c>,
    left: usize,
}

impl<'c> Iterator for Array<'c> {
    type Item = Value<'c>;

    #[inline]
    fn next(&mut self) -> Option<Value<'c>> {
        self.left = self.left.checked_sub(1)?;
        Some(self.chunk.read_item(&mut self.input, self.field, 0).unwrap_or_default())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Array<'_> {}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{} items]", self.left)
    }
}

impl<'c> Chunk<'c> {
    /// The constant of a type that has this key, or `Null`.
    pub fn constant(&'c self, ty: &'c Type, key: u64) -> Value<'c> {
        self.follow(ty, key, 0)
    }

    #[inline]
    fn follow(&'c self, ty: &'c Type, key: u64, depth: u32) -> Value<'c> {
        let pool = self.pool(ty.index);
        match pool.slot(key) {
            Some(slot) if depth < MAX_DEPTH => {
                self.stored(ty, Input::new(self.bytes(), pool.range(slot).start), depth + 1)
            }
            _ => Value::Null,
        }
    }

    /// Like `read_value`, but spares finding the end of an object.
    #[inline]
    fn stored(&'c self, ty: &'c Type, mut input: Input<'c>, depth: u32) -> Value<'c> {
        if ty.kind == Kind::Struct && !ty.is_simple {
            return Value::Object(Object::new(self, ty, input));
        }
        self.read_value(&mut input, ty, depth).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn read_field(&'c self, input: &mut Input<'c>, field: &'c Field, depth: u32) -> Option<Value<'c>> {
        if !field.is_array {
            return self.read_item(input, field, depth);
        }
        let mut items = *input;
        self.metadata().skip_field(input, field, depth)?;
        Some(Value::Array(Array { chunk: self, field, left: items.count()?, input: items }))
    }

    #[inline]
    fn read_item(&'c self, input: &mut Input<'c>, field: &'c Field, depth: u32) -> Option<Value<'c>> {
        let ty = &self.metadata()[field.ty];
        if field.is_pooled { Some(self.follow(ty, input.varint()?, depth)) } else { self.read_value(input, ty, depth) }
    }

    fn read_value(&'c self, input: &mut Input<'c>, ty: &'c Type, depth: u32) -> Option<Value<'c>> {
        Some(match ty.kind {
            Kind::Boolean => Value::Boolean(input.byte()? != 0),
            Kind::Byte => Value::Byte(input.byte()?.cast_signed()),
            Kind::Char => Value::Char(input.varint()? as u16),
            Kind::Short => Value::Short(input.varint()? as i16),
            Kind::Int => Value::Int(input.varint()? as i32),
            Kind::Long => Value::Long(input.varint()?.cast_signed()),
            Kind::Float => Value::Float(f32::from_be_bytes(input.array()?)),
            Kind::Double => Value::Double(f64::from_be_bytes(input.array()?)),
            Kind::String => match input.text()? {
                Text::Null => Value::Null,
                Text::Inline(text) => Value::String(text),
                Text::Pooled(key) => self.follow(&self.metadata()[self.metadata().string_type?], key, depth),
            },
            Kind::Struct if depth >= MAX_DEPTH => return None,
            Kind::Struct if ty.is_simple => self.read_field(input, &ty.fields[0], depth + 1)?,
            Kind::Struct => {
                let object = Object::new(self, ty, *input);
                self.metadata().skip_value(input, ty, depth)?;
                Value::Object(object)
            }
        })
    }
}

impl Metadata {
    #[inline]
    pub(crate) fn skip_field(&self, input: &mut Input, field: &Field, depth: u32) -> Option<()> {
        if field.is_varint() {
            return input.varint().map(drop);
        }
        let ty = &self[field.ty];
        let count = if field.is_array { input.count()? } else { 1 };
        match if field.is_pooled { 1 } else { ty.varints } {
            // Every item must take a byte, or a few bytes could stand for any amount of work.
            0 if ty.kind == Kind::Struct && ty.fields.is_empty() && count > 0 => None,
            0 => (0..count).try_for_each(|_| self.skip_value(input, ty, depth)),
            varints => input.skip_varints(count.checked_mul(varints)?),
        }
    }

    pub(crate) fn skip_value(&self, input: &mut Input, ty: &Type, depth: u32) -> Option<()> {
        match ty.kind {
            Kind::Boolean | Kind::Byte => input.byte().map(drop),
            Kind::Char | Kind::Short | Kind::Int | Kind::Long => input.varint().map(drop),
            Kind::Float => input.take(4).map(drop),
            Kind::Double => input.take(8).map(drop),
            Kind::String => input.skip_text(),
            Kind::Struct if depth >= MAX_DEPTH => None,
            Kind::Struct => ty.fields.iter().try_for_each(|field| self.skip_field(input, field, depth + 1)),
        }
    }
}
