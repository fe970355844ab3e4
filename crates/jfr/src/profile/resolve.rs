//! A chunk's constants as the model's symbols. Each is decoded once, when a sample first uses it.

use std::borrow::Cow;
use std::num::NonZeroU32;

use hashbrown::HashMap;
use jlume_model::{
    Frame, FrameId, FrameKind, Function, FunctionId, Provenance, StackId, Symbols, Thread, ThreadId, names,
};

use super::stacks::Stacks;
use crate::reader::input::text_allowance;
use crate::{Chunk, Field, Object, Type, TypeIndex, Value, stored};

pub(super) struct Resolver<'c> {
    pub symbols: Symbols,
    chunk: &'c Chunk<'c>,
    is_stored: bool,
    stacks: Option<Box<Stacks<'c>>>,
    /// By key and kind of frame, with one kind for all that are Java.
    methods: HashMap<(u64, FrameKind), (FunctionId, Option<FrameKind>)>,
    /// By the offset of the class.
    class_names: HashMap<usize, String>,
    threads: HashMap<(TypeIndex, u64), Option<ThreadId>>,
    text_left: usize,
    notes: Vec<&'static str>,
}

impl<'c> Resolver<'c> {
    pub fn new(chunk: &'c Chunk<'c>, is_stored: bool, symbols: Symbols) -> Self {
        Self {
            symbols,
            chunk,
            is_stored,
            stacks: None,
            methods: HashMap::new(),
            class_names: HashMap::new(),
            threads: HashMap::new(),
            text_left: text_allowance(chunk.bytes().len()),
            notes: Vec::new(),
        }
    }

    pub fn finish(self, provenance: &mut Provenance) -> Symbols {
        self.notes.into_iter().for_each(|note| provenance.note(note));
        self.symbols
    }

    pub fn note(&mut self, sentence: &'static str) {
        if !self.notes.contains(&sentence) {
            self.notes.push(sentence);
        }
    }

    /// Decodes text, unless the chunk has already yielded too much.
    pub fn text<'a>(&mut self, decode: impl FnOnce() -> Option<Cow<'a, str>>) -> Option<Cow<'a, str>> {
        if self.text_left == 0 {
            self.note("The file's names are too long to be real, and some were left out.");
            return None;
        }
        decode().inspect(|text| self.text_left = self.text_left.saturating_sub(text.len()))
    }

    fn string(&mut self, owner: &Value<'c>, field: &str) -> Option<Cow<'c, str>> {
        self.text(|| owner.get(field).into_str())
    }

    /// The class or the text in an event's field. An old object stands for its class.
    pub fn subject(&mut self, event: &Object<'c>, field: &str) -> Option<Cow<'c, str>> {
        let position = event.ty().position(field)?;
        let mut class = None;
        let text = self.text(|| {
            let value = event.at(position);
            class = value.get("type").as_object().or(value.as_object());
            value.into_str()
        });
        text.or_else(|| self.class_name(class?).map(|name| name.to_owned().into()))
    }

    fn class_name(&mut self, class: Object<'c>) -> Option<&str> {
        if !self.class_names.contains_key(&class.offset()) {
            let name = self.text(|| class.get("name").into_str())?;
            let name = if self.is_stored { name.replace('/', ".") } else { names::java_class(&name) };
            self.class_names.insert(class.offset(), name);
        }
        let name = &self.class_names[&class.offset()];
        self.text_left = self.text_left.checked_sub(1)?.saturating_sub(name.len());
        Some(name)
    }

    /// The thread with this key, in the pool that `field` refers to.
    pub fn thread(&mut self, field: Option<&Field>, key: u64) -> Option<ThreadId> {
        let ty = &self.chunk.metadata()[field.filter(|field| field.is_pooled)?.ty];
        if let Some(known) = self.threads.get(&(ty.index, key)) {
            return *known;
        }
        let value = self.chunk.constant(ty, key);
        let thread =
            value.as_object().map(|_| self.new_thread(&value)).filter(|it| self.is_stored || *it != Thread::default());
        let id = thread.map(|thread| self.symbols.threads.intern(thread));
        self.threads.insert((ty.index, key), id);
        id
    }

    fn new_thread(&mut self, value: &Value<'c>) -> Thread {
        let number = |field| value.get(field).as_i64().map(i64::cast_unsigned);
        // Other writers put 0 for an id that a thread lacks. jlume says which it has.
        let id = |field, flag| match number("knownIds").filter(|_| self.is_stored) {
            Some(known) => number(field).filter(|_| known & flag != 0),
            None => number(field).filter(|id| *id != 0),
        };
        let small = |id: Option<u64>| id.and_then(|id| u32::try_from(id).ok());
        let (os_id, pid) = (small(id("osThreadId", stored::HAS_OS_ID)), small(id("pid", stored::HAS_PID)));
        let java_id = id("javaThreadId", stored::HAS_JAVA_ID);
        let name = self.string(value, "javaName").or_else(|| self.string(value, "osName"));
        let process = self.string(value, "process");
        Thread {
            name: name.map(|name| self.symbols.strings.intern(&name)),
            os_id,
            java_id,
            is_virtual: value.get("virtual").is_true(),
            pid,
            process: process.map(|name| self.symbols.strings.intern(&name)),
        }
    }

    /// A stack of nothing but the reason why there is none.
    pub fn broken_stack(&mut self, reason: &str) -> StackId {
        let marker = self.symbols.incomplete(reason);
        self.symbols.push(None, marker)
    }

    /// The stack with this key, in the pool that `field` refers to.
    #[inline]
    pub fn stack(&mut self, field: Option<&Field>, key: u64) -> Option<StackId> {
        let ty = field?.ty;
        let slot = self.chunk.pool(ty).slot(key);
        let stacks = self.stacks.as_ref().filter(|stacks| stacks.ty.index == ty);
        match (slot, stacks.zip(slot).and_then(|(stacks, slot)| stacks.resolved[slot])) {
            (_, Some(known)) => known,
            (None, _) if key == 0 => None,
            (None, _) => Some(self.broken_stack("stack missing from the file")),
            (Some(slot), None) => self.new_stack(ty, slot),
        }
    }

    fn new_stack(&mut self, ty: TypeIndex, slot: usize) -> Option<StackId> {
        let stacks = self.stacks.take().or_else(|| Stacks::new(self.chunk, &self.chunk.metadata()[ty]).map(Box::new));
        let stack = stacks.and_then(|mut stacks| {
            let stack = (stacks.ty.index == ty).then(|| stacks.decode(slot, self)).flatten();
            self.stacks = Some(stacks);
            stack
        });
        stack.unwrap_or_else(|| Some(self.broken_stack("stack in an unknown form")))
    }

    /// What stands outside the frames of a truncated stack. A stored stack has it among its frames.
    pub fn cut_root(&mut self) -> Option<StackId> {
        (!self.is_stored).then(|| {
            self.note("Some stacks lack their outer frames; -XX:FlightRecorderOptions:stackdepth=2048 records more.");
            self.broken_stack("cut at the JVM's stack depth")
        })
    }

    /// A frame of the method with this key in the pool of `methods`, given the kind that its frame type names.
    pub fn frame(&mut self, methods: &'c Type, key: u64, kind: FrameKind, line: u64) -> FrameId {
        let identity = (key, if kind.is_java() { FrameKind::Compiled } else { kind });
        let (function, true_kind) = self.methods.get(&identity).copied().unwrap_or_else(|| {
            let method = self.chunk.constant(methods, key);
            let found = if self.is_stored { self.stored_method(&method) } else { self.method(&method, kind) };
            self.methods.insert(identity, found);
            found
        });
        let line = NonZeroU32::new(line as u32).filter(|line| self.is_stored || line.get().cast_signed() > 0);
        self.symbols.frames.intern(Frame { function, line, kind: true_kind.unwrap_or(kind) })
    }

    /// A method's function, and the kind of its frames where their frame type does not tell.
    fn method(&mut self, method: &Value<'c>, kind: FrameKind) -> (FunctionId, Option<FrameKind>) {
        let Some(name) = self.string(method, "name") else {
            return (self.symbols.function("[unknown method]"), Some(FrameKind::Unknown));
        };
        if kind.is_java()
            && let Some(function) = self.java_method(method, &name)
        {
            return (function, None);
        }
        if let Some(reason) = failed_walk(&name) {
            let marker = self.symbols.incomplete(&format!("async-profiler's {reason}"));
            return (self.symbols[marker].function, Some(FrameKind::Marker));
        }
        // Native code has its library in place of a class.
        let library = self.string(&method.get("type"), "name").filter(|library| !library.is_empty());
        let kind = match kind {
            kind if kind.is_java() => FrameKind::Stub,
            FrameKind::Vm if library.as_deref().is_some_and(|name| !name.starts_with("libjvm.")) => FrameKind::Native,
            FrameKind::Native if library.as_deref().is_some_and(|name| name.starts_with("libjvm.")) => FrameKind::Vm,
            kind => kind,
        };
        let name = self.symbols.strings.intern(&name);
        let module = library.map(|library| self.symbols.strings.intern(&library));
        (self.symbols.functions.intern(Function { name, descriptor: None, module }), Some(kind))
    }

    fn java_method(&mut self, method: &Value<'c>, name: &str) -> Option<FunctionId> {
        let name = self.qualified(method, name)?;
        let name = self.symbols.strings.intern(&name);
        let descriptor = self.string(method, "descriptor").map(|text| self.symbols.strings.intern(&text));
        Some(self.symbols.functions.intern(Function { name, descriptor, module: None }))
    }

    fn qualified(&mut self, method: &Value<'c>, name: &str) -> Option<String> {
        let class = self.class_name(method.get("type").as_object()?).filter(|class| !class.is_empty())?;
        Some([class, name].join("."))
    }

    fn stored_method(&mut self, method: &Value<'c>) -> (FunctionId, Option<FrameKind>) {
        let class = method.get("type");
        let name = self.string(method, "name").unwrap_or_default();
        let name =
            class.get("isJava").is_true().then(|| self.qualified(method, &name)).flatten().map_or(name, Cow::from);
        let key = method.as_object().and_then(|it| it.raw(it.ty().position("descriptor")?));
        let descriptor = self.string(method, "descriptor").filter(|_| key != Some(stored::NO_DESCRIPTOR));
        let library = self.string(&class, "library");
        let kind = self.string(&class, "frameKind").and_then(|name| stored::frame_kind(&name));
        let strings = &mut self.symbols.strings;
        let function = Function {
            name: strings.intern(&name),
            descriptor: descriptor.map(|text| strings.intern(&text)),
            module: library.map(|text| strings.intern(&text)),
        };
        (self.symbols.functions.intern(function), kind)
    }
}

/// The name, if it is one that async-profiler puts where it could walk no further.
fn failed_walk(name: &str) -> Option<&str> {
    let is_failure = ["break_", "not_walkable_"].iter().any(|stem| name.starts_with(stem))
        || ["unknown_Java", "unknown_nmethod", "unknown_state", "GC_active", "deoptimization", "truncated"]
            .contains(&name);
    is_failure.then_some(name)
}
