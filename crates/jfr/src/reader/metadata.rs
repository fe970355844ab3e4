//! The types that a chunk declares.

use std::ops::Index;
use std::sync::Arc;

use hashbrown::HashMap;

use super::input::{Input, Text, text_allowance};

/// The deepest nesting of elements, and of values stored inside each other. The JDK needs five.
pub(crate) const MAX_DEPTH: u32 = 16;

/// The most fields of one type. They are looked up by name, so each costs time in every event.
const MAX_FIELDS: usize = 1024;

/// The most types of a chunk, and event types of a profile. The JDK has about 300, and some work is done for each pair.
pub(crate) const MAX_TYPES: usize = 1 << 14;
/// Every field and annotation of a type stands for its name.
const MAX_TYPE_NAME: usize = 4096;
/// Type ids below this are looked up in an array.
const DENSE_IDS: u64 = 1 << 12;

/// The position of a [`Type`] in [`Metadata::types`]. It means nothing in another chunk.
pub type TypeIndex = usize;

/// How a type's values are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "Java's types of the same names")]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    String,
    /// Its fields, one after another.
    #[default]
    Struct,
}

impl Kind {
    /// The name of each primitive type.
    pub(crate) const PRIMITIVES: [(&str, Self); 9] = [
        ("boolean", Self::Boolean),
        ("byte", Self::Byte),
        ("char", Self::Char),
        ("short", Self::Short),
        ("int", Self::Int),
        ("long", Self::Long),
        ("float", Self::Float),
        ("double", Self::Double),
        ("java.lang.String", Self::String),
    ];

    fn is_varint(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long)
    }
}

/// An annotation on a type, field or setting.
#[derive(Clone, Debug, Default)]
pub struct Annotation {
    /// Its type.
    pub ty: TypeIndex,
    /// Its type's name, such as `jdk.jfr.Label`.
    pub name: Arc<str>,
    /// Its elements with their values as text. An array's items are called `value-0`, `value-1` and so on.
    pub values: Vec<(Arc<str>, Arc<str>)>,
}

impl Annotation {
    /// The value of an element that is not an array.
    pub fn get(&self, element: &str) -> Option<&str> {
        self.values.iter().find(|(name, _)| &**name == element).map(|(_, value)| &**value)
    }

    /// The items of an element that is an array.
    pub fn array(&self, element: &str) -> Vec<&str> {
        let position = |name: &str| name.strip_prefix(element)?.strip_prefix('-')?.parse::<usize>().ok();
        let mut items: Vec<_> =
            self.values.iter().filter_map(|(name, value)| Some((position(name)?, &**value))).collect();
        items.sort_unstable();
        items.into_iter().map(|(_, value)| value).collect()
    }
}

/// The annotations of one thing, in the file's order.
#[derive(Clone, Debug, Default)]
pub struct Annotations(pub Vec<Annotation>);

impl Annotations {
    /// The annotation of the type with this name.
    pub fn get(&self, name: &str) -> Option<&Annotation> {
        self.0.iter().find(|annotation| &*annotation.name == name)
    }

    /// The `value` element of the annotation with this name.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.get(name)?.get("value")
    }

    /// The name for people.
    pub fn label(&self) -> Option<&str> {
        self.value("jdk.jfr.Label")
    }

    /// The categories, outermost first.
    pub fn categories(&self) -> Vec<&str> {
        self.get("jdk.jfr.Category").map(|category| category.array("value")).unwrap_or_default()
    }
}

/// A field of a type.
#[derive(Clone, Debug, Default)]
pub struct Field {
    /// Its name.
    pub name: Arc<str>,
    /// Its type, or that of its items.
    pub ty: TypeIndex,
    /// The kind of that type.
    pub kind: Kind,
    /// Whether it holds a count and that many items.
    pub is_array: bool,
    /// Whether it holds keys into the constant pool of its type.
    pub is_pooled: bool,
    /// Its annotations.
    pub annotations: Annotations,
}

impl Field {
    /// Whether it is stored as one varint.
    #[inline]
    pub(crate) fn is_varint(&self) -> bool {
        !self.is_array && (self.is_pooled || self.kind.is_varint())
    }
}

/// A setting of an event type.
#[derive(Clone, Debug)]
pub struct Setting {
    /// Its name.
    pub name: Arc<str>,
    /// Its type.
    pub ty: TypeIndex,
    /// Its value unless a recording sets another.
    pub default_value: Option<Arc<str>>,
    /// Its annotations.
    pub annotations: Annotations,
}

/// An event type, a value type, an annotation type or a setting type.
#[derive(Clone, Debug, Default)]
pub struct Type {
    /// What events and pools call it.
    pub id: u64,
    /// Its place in the metadata.
    pub index: TypeIndex,
    /// Its full name.
    pub name: Arc<str>,
    /// `jdk.jfr.Event`, `java.lang.annotation.Annotation`, `jdk.jfr.SettingControl`, or none.
    pub super_type: Option<Arc<str>>,
    /// Whether it stands for its only field, as a symbol stands for its string.
    pub is_simple: bool,
    /// How it is stored.
    pub kind: Kind,
    /// Its fields, in the order of their storage.
    pub fields: Vec<Field>,
    /// Its settings.
    pub settings: Vec<Setting>,
    /// Its annotations.
    pub annotations: Annotations,
    /// If a value is nothing but varints, how many; otherwise 0.
    pub(crate) varints: usize,
}

impl Type {
    /// The super type of events.
    pub(crate) const EVENT: &str = "jdk.jfr.Event";

    /// Whether it is an event type.
    pub fn is_event(&self) -> bool {
        self.super_type.as_deref() == Some(Self::EVENT)
    }

    /// The position of the field with this name.
    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|candidate| &*candidate.name == field)
    }

    /// The field with this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|position| &self.fields[position])
    }
}

/// Everything that a chunk declares. Index it with a [`TypeIndex`].
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// The number that its writer raises when types are added.
    pub id: u64,
    /// The types, in the file's order.
    pub types: Vec<Type>,
    /// The attributes of the writer's region: `locale`, and in milliseconds `gmtOffset` and `dst`.
    pub region: Vec<(Arc<str>, Arc<str>)>,
    dense_ids: Vec<Option<u32>>,
    sparse_ids: HashMap<u64, TypeIndex>,
    pub(super) string_type: Option<TypeIndex>,
}

impl Index<TypeIndex> for Metadata {
    type Output = Type;

    #[inline]
    fn index(&self, index: TypeIndex) -> &Type {
        &self.types[index]
    }
}

impl Metadata {
    /// The type with this id.
    #[inline]
    pub fn by_id(&self, id: u64) -> Option<&Type> {
        self.index_of(id).map(|index| &self.types[index])
    }

    /// The index of the type with this id.
    #[inline]
    pub fn index_of(&self, id: u64) -> Option<TypeIndex> {
        match usize::try_from(id).ok().and_then(|id| self.dense_ids.get(id)) {
            Some(index) => index.map(|index| index as usize),
            None => self.sparse_ids.get(&id).copied(),
        }
    }

    /// The first type with this name. An event class that was loaded twice has two.
    pub fn by_name(&self, name: &str) -> Option<&Type> {
        self.types.iter().find(|ty| &*ty.name == name)
    }

    /// Decodes a metadata record from after its size and type.
    pub(super) fn parse(mut input: Input) -> Option<Self> {
        let mut text_left = text_allowance(input.remaining());
        input.skip_varints(2)?;
        let mut metadata = Self { id: input.varint()?, ..Self::default() };
        let strings = (0..input.count()?).map(|_| match input.text()? {
            Text::Inline(text) => Some(Arc::from(text)),
            Text::Null | Text::Pooled(_) => Some(Arc::from("")),
        });
        let strings: Vec<Arc<str>> = strings.collect::<Option<_>>()?;
        let root = Element::parse(&mut input, &strings, &mut text_left, 0)?;
        metadata.region = root.children("region").flat_map(|region| region.attributes_except("")).collect();

        // Types refer to later ones, so all are named before any is filled in.
        let classes: Vec<_> = root.children("metadata").flat_map(|element| element.children("class")).collect();
        for class in &classes {
            metadata.declare(class)?;
        }
        for (index, class) in classes.iter().enumerate() {
            let fields: Vec<_> = class.children("field").map(|field| metadata.field(field)).collect::<Option<_>>()?;
            if fields.len() > MAX_FIELDS {
                return None;
            }
            let settings = class.children("setting").filter_map(|setting| metadata.setting(setting)).collect();
            let annotations = metadata.annotations(class);
            let ty = &mut metadata.types[index];
            ty.varints = match ty.kind {
                Kind::Struct if fields.iter().all(Field::is_varint) => fields.len(),
                kind => kind.is_varint().into(),
            };
            ty.is_simple &= fields.len() == 1;
            (ty.fields, ty.settings, ty.annotations) = (fields, settings, annotations);
        }
        metadata.string_type = metadata.types.iter().position(|ty| ty.kind == Kind::String);
        Some(metadata)
    }

    fn declare(&mut self, class: &Element) -> Option<()> {
        let (id, index) = (class.number("id")?, self.types.len());
        let name = class.get("name").filter(|name| name.len() <= MAX_TYPE_NAME && index < MAX_TYPES)?.clone();
        let primitive = Kind::PRIMITIVES.iter().find(|(primitive, _)| *primitive == &*name);
        if id < DENSE_IDS {
            self.dense_ids.resize(self.dense_ids.len().max(id as usize + 1), None);
            self.dense_ids[id as usize] = Some(u32::try_from(index).ok()?);
        } else {
            self.sparse_ids.insert(id, index);
        }
        self.types.push(Type {
            id,
            index,
            name,
            super_type: class.get("superType").cloned(),
            is_simple: class.flag("simpleType"),
            kind: primitive.map_or(Kind::Struct, |(_, kind)| *kind),
            ..Type::default()
        });
        Some(())
    }

    fn type_of(&self, element: &Element) -> Option<&Type> {
        self.by_id(element.number("class")?)
    }

    fn field(&self, element: &Element) -> Option<Field> {
        let ty = self.type_of(element)?;
        Some(Field {
            name: element.get("name")?.clone(),
            ty: ty.index,
            kind: ty.kind,
            is_array: element.number("dimension").is_some_and(|dimension| dimension > 0),
            is_pooled: element.flag("constantPool"),
            annotations: self.annotations(element),
        })
    }

    fn setting(&self, element: &Element) -> Option<Setting> {
        Some(Setting {
            name: element.get("name")?.clone(),
            ty: self.type_of(element)?.index,
            default_value: element.get("defaultValue").cloned(),
            annotations: self.annotations(element),
        })
    }

    fn annotations(&self, owner: &Element) -> Annotations {
        let annotation = |element: &Element| {
            let ty = self.type_of(element)?;
            Some(Annotation {
                ty: ty.index,
                name: ty.name.clone(),
                values: element.attributes_except("class").collect(),
            })
        };
        Annotations(owner.children("annotation").filter_map(annotation).collect())
    }
}

/// A node of the tree in which metadata is stored.
struct Element<'s> {
    name: &'s str,
    attributes: Vec<(&'s Arc<str>, &'s Arc<str>)>,
    children: Vec<Element<'s>>,
}

impl<'s> Element<'s> {
    fn parse(input: &mut Input, strings: &'s [Arc<str>], text_left: &mut usize, depth: u32) -> Option<Self> {
        let mut string = |input: &mut Input| {
            let text = strings.get(usize::try_from(input.varint()?).ok()?)?;
            *text_left = text_left.checked_sub(text.len())?;
            Some(text)
        };
        let name = string(input).filter(|_| depth < MAX_DEPTH)?;
        let attributes = (0..input.count()?).map(|_| Some((string(input)?, string(input)?))).collect::<Option<_>>()?;
        let children =
            (0..input.count()?).map(|_| Self::parse(input, strings, text_left, depth + 1)).collect::<Option<_>>()?;
        Some(Self { name, attributes, children })
    }

    fn children(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    fn get(&self, name: &str) -> Option<&'s Arc<str>> {
        self.attributes.iter().find(|(key, _)| &***key == name).map(|(_, value)| *value)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    fn flag(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| &**value == "true")
    }

    fn attributes_except(&self, name: &'static str) -> impl Iterator<Item = (Arc<str>, Arc<str>)> {
        let wanted = self.attributes.iter().filter(move |(key, _)| &***key != name);
        wanted.map(|&(key, value)| (key.clone(), value.clone()))
    }
}
