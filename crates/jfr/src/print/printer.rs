//! What the formats share: the walk into nested values, and its limits.

use std::cell::OnceCell;
use std::fmt::{Display, Write};
use std::rc::Rc;

use hashbrown::HashMap;

use crate::notation::java::Shape;
use crate::notation::time::Moment;
use crate::notation::{Meaning, Scalar};
use crate::pass::PassError;
use crate::{Array, Chunk, Event, Field, Object, Type, TypeIndex, Value};

/// A chain of references from a leaked object to its root, the deepest that a JVM writes, takes about 400.
const MAX_NESTING: usize = 1024;
/// Constants that share other constants can make a few bytes print as any number.
const MAX_EVENT_BYTES: usize = 256 << 20;
/// How much printed text is kept for reuse.
const CACHE_BYTES: usize = 32 << 20;

/// How events are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// For people, with rounded numbers.
    #[default]
    Text,
    /// The same, with every digit.
    Exact,
    /// Indented JSON.
    Json,
    /// The same objects, each on one line.
    JsonLines,
    /// XML.
    Xml,
}

/// An event has passed [`MAX_NESTING`] or [`MAX_EVENT_BYTES`].
pub(super) struct TooLarge;

pub(super) type Printed = Result<(), TooLarge>;

/// Prints the events of one chunk, one at a time, as the JDK's `jfr print` does.
pub struct Printer<'c> {
    pub(super) chunk: &'c Chunk<'c>,
    pub(super) format: Format,
    pub(super) stack_depth: usize,
    /// How far the writer's clock was ahead of UTC, in seconds.
    pub(super) zone_offset: i32,
    pub(super) out: String,
    /// The indentation, in steps of two spaces.
    pub(super) level: usize,
    /// The objects that are being printed, outermost first.
    path: Vec<(TypeIndex, usize)>,
    /// How many arrays are being printed that did not add to the level.
    arrays: usize,
    meanings: Vec<OnceCell<Rc<[Meaning]>>>,
    /// The text of stacks, methods and threads, which recur, by type, offset and level.
    cache: HashMap<(TypeIndex, usize, usize), Box<str>>,
    cached_bytes: usize,
}

impl<'c> Printer<'c> {
    /// A printer that shows `stack_depth` frames of each stack.
    pub fn new(chunk: &'c Chunk<'c>, format: Format, stack_depth: usize) -> Self {
        let offsets = chunk.metadata().region.iter().filter(|(name, _)| matches!(&**name, "gmtOffset" | "dst"));
        let millis: i64 = offsets.filter_map(|(_, value)| value.parse::<i32>().ok()).map(i64::from).sum();
        Self {
            chunk,
            format,
            stack_depth,
            zone_offset: Some(millis / 1000).filter(|seconds| seconds.abs() <= 18 * 3600).unwrap_or(0) as i32,
            out: String::new(),
            level: 0,
            path: Vec::new(),
            arrays: 0,
            meanings: vec![OnceCell::new(); chunk.metadata().types.len()],
            cache: HashMap::new(),
            cached_bytes: 0,
        }
    }

    /// The text of one of the chunk's events. It ends in a line break, except in [`Format::Json`].
    pub fn event(&mut self, event: &Event<'c>) -> Result<&str, PassError> {
        self.event_in(event, "")
    }

    /// Like [`Self::event`], with lines from [`Self::context`] first among the fields.
    pub(super) fn event_in(&mut self, event: &Event<'c>, context: &str) -> Result<&str, PassError> {
        self.text_of(event, |printer| match printer.format {
            Format::Text | Format::Exact => printer.text_event(event, context),
            Format::Json | Format::JsonLines => printer.json_event(event),
            Format::Xml => printer.xml_event(event),
        })
    }

    pub(super) fn text_of(
        &mut self,
        event: &Event,
        print: impl FnOnce(&mut Self) -> Printed,
    ) -> Result<&str, PassError> {
        self.out.clear();
        self.path.clear();
        (self.level, self.arrays) = (0, 0);
        print(self).map_err(|TooLarge| PassError::TooLarge(event.ty().name.to_string()))?;
        Ok(&self.out)
    }

    pub(super) fn meanings(&self, ty: &Type) -> Rc<[Meaning]> {
        self.meanings[ty.index].get_or_init(|| ty.fields.iter().map(Meaning::of).collect()).clone()
    }

    /// Every declared field of an object. Those that a damaged object lacks are null.
    pub(super) fn fields(
        &self,
        object: &Object<'c>,
    ) -> impl Iterator<Item = (&'c Field, Meaning, Value<'c>)> + use<'c> {
        let meanings = self.meanings(object.ty());
        let values = object.fields().map(|(_, value)| value).fuse().chain(std::iter::repeat(Value::Null));
        let fields = object.ty().fields.iter().zip(values).enumerate();
        fields.map(move |(position, (field, value))| (field, meanings[position], value))
    }

    /// The items of an array in `field`, less the frames beyond the stack depth.
    pub(super) fn items(&self, field: &Field, array: Array<'c>) -> std::iter::Take<Array<'c>> {
        let is_frames = Shape::of(&self.chunk.metadata()[field.ty]) == Shape::Frame;
        array.take(if is_frames { self.stack_depth } else { usize::MAX })
    }

    /// `value`, or null if it is an object that is already being printed.
    pub(super) fn acyclic(&self, value: Value<'c>) -> Result<Value<'c>, TooLarge> {
        match value {
            _ if self.level + self.arrays > MAX_NESTING || self.out.len() > MAX_EVENT_BYTES => Err(TooLarge),
            Value::Object(object) if self.path.contains(&(object.ty().index, object.offset())) => Ok(Value::Null),
            value => Ok(value),
        }
    }

    /// Lets `print` write an object, unless what it wrote the last time can be copied.
    pub(super) fn nested(&mut self, object: &Object<'c>, print: impl FnOnce(&mut Self) -> Printed) -> Printed {
        let recurs = matches!(Shape::of(object.ty()), Shape::Stack | Shape::Method | Shape::Thread | Shape::Class);
        let key = (object.ty().index, object.offset(), self.level);
        if let Some(text) = recurs.then(|| self.cache.get(&key)).flatten() {
            self.out.push_str(text);
            return Ok(());
        }
        let start = self.out.len();
        self.path.push((key.0, key.1));
        print(self)?;
        self.path.pop();
        if recurs {
            if self.cached_bytes > CACHE_BYTES {
                self.cache.clear();
                self.cached_bytes = 0;
            }
            self.cached_bytes += self.out.len() - start;
            self.cache.insert(key, self.out[start..].into());
        }
        Ok(())
    }

    /// Lets `print` write one level further in.
    pub(super) fn indented(&mut self, print: impl FnOnce(&mut Self) -> Printed) -> Printed {
        self.level += 1;
        print(self)?;
        self.level -= 1;
        Ok(())
    }

    /// Lets `print` write the items of an array at the present level. A simple type can be an array of itself.
    pub(super) fn within_array(&mut self, print: impl FnOnce(&mut Self) -> Printed) -> Printed {
        self.arrays += 1;
        print(self)?;
        self.arrays -= 1;
        Ok(())
    }

    pub(super) fn new_line(&mut self) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", self.level));
    }

    pub(super) fn put(&mut self, text: impl Display) {
        let _ = write!(self.out, "{text}");
    }

    /// Writes a scalar for programs to read.
    pub(super) fn put_scalar(&mut self, scalar: Scalar) {
        match scalar {
            Scalar::Moment(moment) if moment != Moment::UNKNOWN => self.put(moment.at_offset(self.zone_offset)),
            _ => self.put(scalar),
        }
    }
}
