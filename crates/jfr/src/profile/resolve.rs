//! A chunk's constants as the model's symbols. Each is decoded once, when a sample first uses it.

use std::borrow::Cow;
use std::num::NonZeroU32;

use hashbrown::HashMap;
use jlume_model::{
    Frame, FrameId, FrameKind, Function, FunctionId, Provenance, StackId, Symbols, Thread, ThreadId, names,
};

use super::layout::Layout;
use crate::reader::input::Input;
use crate::{Chunk, Field, Object, Type, TypeIndex, Value, stored};

/// The text made from a chunk may be this many times its size, plus `MIN_TEXT`. Constants can be combined into far
/// more text than they hold; real recordings make less than their size.
const TEXT_PER_BYTE: usize = 64;
const MIN_TEXT: usize = 16 << 20;

/// How stacks are laid out in one chunk.
struct Stacks<'c> {
    ty: &'c Type,
    truncated: Option<usize>,
    frames: usize,
    frame: Layout<'c, 3>,
    /// By slot in the pool.
    resolved: Vec<Option<Option<StackId>>>,
    /// By the keys of method and frame type, and the line.
    known_frames: HashMap<[u64; 3], FrameId>,
    /// The frame types are async-profiler's, for which `Native` means C and not a native Java method.
    has_native_code: bool,
    scratch: Vec<FrameId>,
}

impl<'c> Stacks<'c> {
    fn new(chunk: &'c Chunk<'c>, ty: &'c Type) -> Option<Self> {
        let metadata = chunk.metadata();
        let frames = ty.position("frames").filter(|at| ty.fields[*at].is_array && !ty.fields[*at].is_pooled)?;
        let frame_type = &metadata[ty.fields[frames].ty];
        let frame = Layout::new(metadata, frame_type, ["method", "type", "lineNumber"]);
        let has_native_code = frame.field(1).is_some_and(|field| {
            let (ty, pool) = (&metadata[field.ty], chunk.pool(field.ty));
            (0..pool.len().min(16)).any(|slot| chunk.value_at(ty, pool.range(slot).start).as_str() == Some("Kernel"))
        });
        frame.field(0)?;
        Some(Self {
            ty,
            truncated: ty.position("truncated"),
            frames,
            frame,
            resolved: vec![None; chunk.pool(ty.index).len()],
            known_frames: HashMap::new(),
            has_native_code,
            scratch: Vec::new(),
        })
    }
}

pub(super) struct Resolver<'c> {
    pub symbols: Symbols,
    chunk: &'c Chunk<'c>,
    is_stored: bool,
    stacks: Option<Box<Stacks<'c>>>,
    /// By method key and frame type key.
    methods: HashMap<(u64, u64), (FunctionId, FrameKind)>,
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
            text_left: chunk.bytes().len().saturating_mul(TEXT_PER_BYTE).saturating_add(MIN_TEXT),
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
            let stack = (stacks.ty.index == ty).then(|| self.decode_stack(&mut stacks, slot)).flatten();
            stack.inspect(|stack| stacks.resolved[slot] = Some(*stack));
            self.stacks = Some(stacks);
            stack
        });
        stack.unwrap_or_else(|| Some(self.broken_stack("stack in an unknown form")))
    }

    fn decode_stack(&mut self, stacks: &mut Stacks<'c>, slot: usize) -> Option<Option<StackId>> {
        let start = self.chunk.pool(stacks.ty.index).range(slot).start;
        let object = Object::new(self.chunk, stacks.ty, Input::new(self.chunk.bytes(), start));
        let mut input = object.seek(stacks.frames)?;
        stacks.scratch.clear();
        for _ in 0..input.count()? {
            let key = stacks.frame.read(&mut input)?;
            let frame = match stacks.known_frames.get(&key) {
                Some(frame) => *frame,
                None => self.new_frame(stacks, key),
            };
            stacks.scratch.push(frame);
        }
        // A stored stack has its marker among its frames.
        if !self.is_stored && stacks.truncated.is_some_and(|position| object.at(position).is_true()) {
            stacks.scratch.push(self.symbols.incomplete("cut at the JVM's stack depth"));
            self.note("Some stacks lack their outer frames; -XX:FlightRecorderOptions:stackdepth=2048 records more.");
        }
        Some(self.symbols.stack(stacks.scratch.iter().rev().copied()))
    }

    #[cold]
    fn new_frame(&mut self, stacks: &mut Stacks<'c>, key: [u64; 3]) -> FrameId {
        let [method, frame_type, line] = key;
        let (function, kind) = self.methods.get(&(method, frame_type)).copied().unwrap_or_else(|| {
            let constant = |slot, key| {
                let ty = stacks.frame.field(slot).map(|field| &self.chunk.metadata()[field.ty]);
                ty.map(|ty| self.chunk.constant(ty, key)).unwrap_or_default()
            };
            let value = constant(0, method);
            let kind = match self.text(|| constant(1, frame_type).into_str()).as_deref() {
                Some("Native") if !stacks.has_native_code => FrameKind::NativeMethod,
                description => description.and_then(stored::frame_kind).unwrap_or(FrameKind::Compiled),
            };
            let found = if self.is_stored { self.stored_method(&value, kind) } else { self.method(&value, kind) };
            self.methods.insert((method, frame_type), found);
            found
        });
        let line = NonZeroU32::new(line as u32).filter(|line| self.is_stored || line.get().cast_signed() > 0);
        let frame = self.symbols.frames.intern(Frame { function, line, kind });
        stacks.known_frames.insert(key, frame);
        frame
    }

    fn method(&mut self, method: &Value<'c>, kind: FrameKind) -> (FunctionId, FrameKind) {
        let Some(name) = self.string(method, "name") else {
            return (self.symbols.function("[unknown method]"), FrameKind::Unknown);
        };
        if kind.is_java()
            && let Some(function) = self.java_method(method, &name)
        {
            return (function, kind);
        }
        if let Some(reason) = failed_walk(&name) {
            let marker = self.symbols.incomplete(&format!("async-profiler's {reason}"));
            return (self.symbols[marker].function, FrameKind::Marker);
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
        (self.symbols.functions.intern(Function { name, descriptor: None, module }), kind)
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

    fn stored_method(&mut self, method: &Value<'c>, kind: FrameKind) -> (FunctionId, FrameKind) {
        let class = method.get("type");
        let name = self.string(method, "name").unwrap_or_default();
        let name =
            class.get("isJava").is_true().then(|| self.qualified(method, &name)).flatten().map_or(name, Cow::from);
        let key = method.as_object().and_then(|it| it.raw(it.ty().position("descriptor")?));
        let descriptor = self.string(method, "descriptor").filter(|_| key != Some(stored::NO_DESCRIPTOR));
        let library = self.string(&class, "library");
        let kind = self.string(&class, "frameKind").and_then(|name| stored::frame_kind(&name)).unwrap_or(kind);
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
