//! The types of an old chunk, declared in today's form.

use super::metadata::{EventType, Field, Metadata, Storage};
use super::{BUFFER_LOST, JAVA_THREADS, STACKS, THREADS, VM_THREADS, names};
use crate::encode::{Content, FieldDeclaration, Schema, TypeDeclaration};

/// Events keep their ids, which have 32 bits, because their settings refer to them. Other types come after.
const FIRST_TYPE_ID: u64 = 1 << 32;

const THREAD: &str = "java.lang.Thread";
const STACK_FRAME: &str = "jdk.types.StackFrame";

/// What a number with this content id means, unless the id is that of a pool.
fn unit(content: u64) -> Option<Content> {
    Some(match content {
        1 => Content::BYTES,
        2 => Content::EPOCH_MILLIS,
        3 => Content::MILLIS,
        4 => Content::NANOS,
        5 => Content::TICKS,
        6 => Content::ADDRESS,
        11 => Content::PERCENTAGE,
        _ => return None,
    })
}

/// The names of a chunk's pools and structures.
pub(super) struct Types<'m> {
    old: &'m Metadata<'m>,
    pools: hashbrown::HashMap<u64, String>,
    structures: Vec<String>,
}

impl<'m> Types<'m> {
    pub fn new(old: &'m Metadata<'m>) -> Self {
        let mut pools: hashbrown::HashMap<_, _> = old.pools.iter().map(|it| (it.id, names::pool(&it.name))).collect();
        // The three kinds of thread become one.
        pools.extend([THREADS, JAVA_THREADS, VM_THREADS].map(|id| (id, THREAD.to_owned())));
        let mut structures: Vec<_> =
            (0..old.structures.len()).map(|index| format!("jdk.types.Struct{index}")).collect();
        let stacks = old.pools.iter().find(|pool| pool.id == STACKS);
        for field in stacks.iter().flat_map(|pool| &old.structures[pool.structure]) {
            if let Storage::Struct(index) = field.storage {
                STACK_FRAME.clone_into(&mut structures[index]);
            }
        }
        Self { old, pools, structures }
    }

    /// The new type of the pool that a field refers to.
    pub fn pool_of(&self, field: &Field) -> Option<&str> {
        let is_key = matches!(field.storage, Storage::Integer { .. }) && unit(field.content).is_none();
        self.pool(field.content).filter(|_| is_key)
    }

    pub fn pool(&self, id: u64) -> Option<&str> {
        self.pools.get(&id).map(String::as_str)
    }

    pub fn schema(&self) -> Schema {
        let mut schema = Schema::new(FIRST_TYPE_ID);
        let (text, long) = ("java.lang.String", "long");
        let thread = [("osName", text), ("osThreadId", long), ("javaName", text), ("javaThreadId", long)];
        schema.add(TypeDeclaration::new(THREAD, thread.map(|(name, ty)| FieldDeclaration::new(name, ty))));
        for pool in self.old.pools.iter().filter(|pool| self.pools[&pool.id] != THREAD) {
            let mut ty = self.structure(&self.pools[&pool.id], pool.structure);
            ty.is_simple = matches!(&ty.fields[..], [only] if only.ty == text && !only.is_array);
            schema.add(ty);
        }
        let fields = self.old.structures.iter().flatten();
        let inline =
            fields.filter_map(|field| if let Storage::Struct(index) = field.storage { Some(index) } else { None });
        for index in inline.collect::<std::collections::BTreeSet<_>>() {
            schema.add(self.structure(&self.structures[index], index));
        }
        let lost = [
            FieldDeclaration::new("eventThread", "&java.lang.Thread"),
            FieldDeclaration::amount("amount", Content::BYTES),
        ];
        schema.add_with_id(BUFFER_LOST, TypeDeclaration::event("jdk.DataLoss", "Data Loss", lost));
        for event in self.old.events.iter().filter(|event| event.id > BUFFER_LOST) {
            schema.add_with_id(event.id, self.event(event));
        }
        schema
    }

    fn event(&self, event: &EventType) -> TypeDeclaration {
        let name = names::event(&event.path, event.is_built_in);
        let common = [
            event.has_duration.then(|| FieldDeclaration::amount("duration", Content::TICKS)),
            event.has_thread.then(|| FieldDeclaration::new("eventThread", "&java.lang.Thread")),
            event.has_stack.then(|| FieldDeclaration::new("stackTrace", "&jdk.types.StackTrace")),
        ];
        let fields = common.into_iter().flatten().chain(self.structure(&name, event.structure).fields);
        let folders = event.path.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/'));
        TypeDeclaration {
            description: event.description.to_string(),
            categories: folders.map(names::capitalised).collect(),
            ..TypeDeclaration::event(&name, &event.label, fields)
        }
    }

    fn structure(&self, name: &str, index: usize) -> TypeDeclaration {
        TypeDeclaration::new(name, self.old.structures[index].iter().map(|field| self.field(name, field)))
    }

    fn field(&self, owner: &str, field: &Field) -> FieldDeclaration {
        let ty = self.pool_of(field).unwrap_or(match field.storage {
            Storage::Boolean => "boolean",
            Storage::Integer { bytes: 1 | 2, .. } | Storage::Integer { bytes: 4, is_signed: true } => "int",
            Storage::Integer { .. } => "long",
            Storage::Float => "float",
            Storage::Double => "double",
            Storage::Utf8 | Storage::Utf16 => "java.lang.String",
            Storage::Struct(index) => &self.structures[index],
        });
        FieldDeclaration {
            name: names::field(owner, &field.name).to_owned(),
            ty: ty.to_owned(),
            is_array: field.is_array,
            is_pooled: self.pool_of(field).is_some(),
            label: field.label.to_string(),
            description: field.description.to_string(),
            content: unit(field.content),
        }
    }
}
