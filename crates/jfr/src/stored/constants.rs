//! The constant pools of one stored chunk, which hold only what its events use.

use std::borrow::Cow;

use hashbrown::HashMap;
use jlume_model::{FrameId, FrameKind, FunctionId, StackId, Symbols, ThreadId, ThreadState};

use super::types::{CLASS, FRAME_TYPE, METHOD, OLD_OBJECT, STACK_TRACE, SYMBOL, THREAD, THREAD_STATE};
use super::{CPU_STATES, FRAME_KINDS, FRAME_TYPES, HAS_JAVA_ID, HAS_OS_ID, HAS_PID, NO_DESCRIPTOR, STATES};
use crate::encode::{Output, PoolOutput, Schema};

/// The modifier of a Java method that is declared `native`.
const ACC_NATIVE: u64 = 0x100;

#[derive(Clone, Copy)]
enum Pool {
    Symbol,
    Class,
    Method,
    Stack,
    Thread,
    OldObject,
}

const POOL_TYPES: [&str; 6] = [SYMBOL, CLASS, METHOD, STACK_TRACE, THREAD, OLD_OBJECT];

/// The last key given out in each pool.
///
/// The JDK takes a key that it saw in the previous chunk to mean the same again, so keys count on from chunk to chunk.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keys([u64; POOL_TYPES.len()]);

impl Keys {
    pub const START: Self = Self([NO_DESCRIPTOR; POOL_TYPES.len()]);
    /// async-profiler's converter needs keys that fit in an `int`.
    const WRAP_AFTER: u64 = 1 << 28;
}

pub(super) struct Constants<'p> {
    from: &'p Symbols,
    keys: Keys,
    pools: [PoolOutput; POOL_TYPES.len()],
    symbols: HashMap<Cow<'p, str>, u64>,
    /// By the values of their fields.
    classes: HashMap<[u64; 4], u64>,
    subjects: HashMap<&'p str, u64>,
    objects: HashMap<u64, u64>,
    methods: HashMap<(FunctionId, Option<&'static str>, bool), u64>,
    /// The fields of each frame.
    frames: HashMap<FrameId, [u64; 4]>,
    stacks: HashMap<StackId, u64>,
    threads: HashMap<ThreadId, u64>,
}

impl<'p> Constants<'p> {
    pub fn new(from: &'p Symbols, keys: Keys) -> Self {
        let keys = Keys(keys.0.map(|key| if key > Keys::WRAP_AFTER { NO_DESCRIPTOR } else { key }));
        let (pools, symbols, classes, subjects, objects, methods, frames, stacks, threads) = Default::default();
        let mut new = Self { from, keys, pools, symbols, classes, subjects, objects, methods, frames, stacks, threads };
        // This comes first, as the first symbol must not be empty.
        new.pools[Pool::Symbol as usize].add(NO_DESCRIPTOR).utf8("()V");
        new
    }

    /// Writes the checkpoint, and returns the keys to go on from.
    pub fn write(self, out: &mut Output, schema: &Schema, ticks: u64) -> Keys {
        let (mut frame_types, mut states) = <(PoolOutput, PoolOutput)>::default();
        for (_, name, key) in &FRAME_KINDS[..FRAME_TYPES] {
            frame_types.add(*key).string(*name);
        }
        for (key, state) in (0..).zip(STATES) {
            let name = format!("STATE_{}", state.map_or("unknown", ThreadState::name).to_uppercase());
            states.add(key).string(&*name);
            states.add(key + CPU_STATES).string("STATE_DEFAULT");
        }
        let pools =
            POOL_TYPES.into_iter().zip(&self.pools).chain([(FRAME_TYPE, &frame_types), (THREAD_STATE, &states)]);
        out.checkpoint(ticks, pools.map(|(ty, pool)| (schema.id(ty), pool)));
        self.keys
    }

    fn add(&mut self, pool: Pool) -> (u64, &mut Output) {
        let key = &mut self.keys.0[pool as usize];
        *key += 1;
        (*key, self.pools[pool as usize].add(*key))
    }

    /// The key of a text, or 0 for none. So it is with all that follow.
    pub fn symbol(&mut self, text: Option<impl Into<Cow<'p, str>>>) -> u64 {
        let Some(text) = text.map(Into::into) else { return 0 };
        self.symbols.get(&*text).copied().unwrap_or_else(|| {
            let (key, out) = self.add(Pool::Symbol);
            out.utf8(&text);
            self.symbols.insert(text, key);
            key
        })
    }

    /// Whether a name survives being stored as a class, with slashes for dots.
    pub fn is_class_name(name: &str) -> bool {
        !name.is_empty() && !name.starts_with('[') && !name.contains('/')
    }

    /// The class that a sample is about. Its name must pass [`Constants::is_class_name`].
    pub fn subject(&mut self, name: Option<&'p str>) -> u64 {
        let Some(name) = name else { return 0 };
        self.subjects.get(name).copied().unwrap_or_else(|| {
            let symbol = self.symbol(Some(name.replace('.', "/")));
            let key = self.class([symbol, 1, 0, 0]);
            self.subjects.insert(name, key);
            key
        })
    }

    /// An old object of which only the class is known.
    pub fn object(&mut self, class: u64) -> u64 {
        self.objects.get(&class).copied().unwrap_or_else(|| {
            let (key, out) = self.add(Pool::OldObject);
            out.varints([0, class]).string(None);
            self.objects.insert(class, key);
            key
        })
    }

    fn class(&mut self, fields: [u64; 4]) -> u64 {
        self.classes.get(&fields).copied().unwrap_or_else(|| {
            let [name, is_java, library, frame_kind] = fields;
            let (key, out) = self.add(Pool::Class);
            out.varints([0, name, 0, 0, 0, is_java, library, frame_kind]);
            self.classes.insert(fields, key);
            key
        })
    }

    fn method(&mut self, id: FunctionId, kind: FrameKind, kind_name: Option<&'static str>) -> u64 {
        let identity = (id, kind_name, kind.is_java());
        if let Some(key) = self.methods.get(&identity) {
            return *key;
        }
        let (from, function) = (self.from, self.from[id]);
        let library = function.module.map(|module| &from[module]);
        let full_name = &from[function.name];
        let java = full_name.rsplit_once('.').filter(|(class, _)| kind.is_java() && Self::is_class_name(class));
        let (class, name) = match java {
            Some((class, method)) => (Cow::from(class.replace('.', "/")), method),
            // Native code has its library in place of a class, as in async-profiler's files.
            None => (library.filter(|name| !name.starts_with('[')).unwrap_or_default().into(), full_name),
        };
        let class = [self.symbol(Some(class)), java.is_some().into(), self.symbol(library), self.symbol(kind_name)];
        let descriptor = function.descriptor.map_or(NO_DESCRIPTOR, |text| self.symbol(Some(&from[text])));
        let modifiers = if kind == FrameKind::NativeMethod { ACC_NATIVE } else { 0 };
        let fields = [self.class(class), self.symbol(Some(name)), descriptor, modifiers, 0];
        let (key, out) = self.add(Pool::Method);
        out.varints(fields);
        self.methods.insert(identity, key);
        key
    }

    fn frame(&mut self, id: FrameId) -> [u64; 4] {
        self.frames.get(&id).copied().unwrap_or_else(|| {
            let frame = self.from[id];
            let position = FRAME_KINDS.iter().position(|(kind, ..)| *kind == frame.kind);
            let position = position.expect("every kind of frame is listed");
            let (_, name, frame_type) = FRAME_KINDS[position];
            let method = self.method(frame.function, frame.kind, (position >= FRAME_TYPES).then_some(name));
            let fields = [method, frame.line.map_or(0, |line| line.get().into()), 0, frame_type];
            self.frames.insert(id, fields);
            fields
        })
    }

    pub fn stack(&mut self, stack: Option<StackId>) -> u64 {
        let Some(id) = stack else { return 0 };
        self.stacks.get(&id).copied().unwrap_or_else(|| {
            let (from, mut frames) = (self.from, Output::default());
            let (mut depth, mut outermost) = (0, from[id].frame);
            for frame in from.frames_of(stack) {
                frames.varints(self.frame(frame));
                (depth, outermost) = (depth + 1, frame);
            }
            let (key, out) = self.add(Pool::Stack);
            out.byte(from.incomplete_reason(outermost).is_some().into()).varint(depth).raw(&frames.bytes);
            self.stacks.insert(id, key);
            key
        })
    }

    pub fn thread(&mut self, thread: Option<ThreadId>) -> u64 {
        let Some(id) = thread else { return 0 };
        self.threads.get(&id).copied().unwrap_or_else(|| {
            let (from, thread) = (self.from, self.from[id]);
            let name = thread.name.map(|name| &from[name]);
            let process = self.symbol(thread.process.map(|name| &from[name]));
            let ids = [
                (thread.os_id.map(u64::from), HAS_OS_ID),
                (thread.java_id, HAS_JAVA_ID),
                (thread.pid.map(u64::from), HAS_PID),
            ];
            let known = ids.iter().filter_map(|(id, flag)| id.and(Some(flag))).sum();
            let [os_id, java_id, pid] = ids.map(|(id, _)| id.unwrap_or(0));
            let (key, out) = self.add(Pool::Thread);
            out.string(name).varint(os_id).string(name).varints([
                java_id,
                0,
                thread.is_virtual.into(),
                pid,
                process,
                known,
            ]);
            self.threads.insert(id, key);
            key
        })
    }
}
