//! Decoding a chunk's pool of stacks.
//!
//! Frames are stored innermost first, so stacks with the same callers end in the same bytes. Those bytes are compared
//! a block at a time with earlier stacks, and only the frames before them are decoded.

use hashbrown::HashMap;
use jlume_model::{FrameId, FrameKind, StackId};

use super::layout::Layout;
use super::resolve::Resolver;
use crate::reader::input::Input;
use crate::{Chunk, Object, Type, stored};

const BLOCK: usize = 48;

// The slots of a frame's layout.
const METHOD: usize = 0;
const FRAME_TYPE: usize = 1;

/// The last blocks of some stack.
#[derive(Clone, Copy)]
struct Tail {
    /// 0 and 1 are the empty tails of whole and of truncated stacks.
    id: usize,
    /// The bytes of the frames that lie wholly in those blocks.
    length: usize,
    /// Those frames.
    stack: Option<StackId>,
}

pub(super) struct Stacks<'c> {
    chunk: &'c Chunk<'c>,
    pub ty: &'c Type,
    /// By slot in the pool.
    pub resolved: Vec<Option<Option<StackId>>>,
    truncated_field: Option<usize>,
    frames_field: usize,
    frame: Layout<'c, 3>,
    methods: &'c Type,
    /// By the key of the frame type.
    kinds: HashMap<u64, FrameKind>,
    /// By the keys of method and frame type, and the line.
    frames: HashMap<(u64, u64, u64), FrameId>,
    /// By the id of a tail and the block before it.
    tails: HashMap<(usize, &'c [u8]), Tail>,
    /// The frames of the present stack, each with the distance from its start to the stack's end.
    decoded: Vec<(FrameId, usize)>,
}

impl<'c> Stacks<'c> {
    /// `None` unless the type ends in an array of frames that have methods.
    pub fn new(chunk: &'c Chunk<'c>, ty: &'c Type) -> Option<Self> {
        let metadata = chunk.metadata();
        let frames = ty.fields.last().filter(|field| &*field.name == "frames" && field.is_array && !field.is_pooled)?;
        let frame = Layout::new(metadata, &metadata[frames.ty], ["method", "type", "lineNumber"]);
        Some(Self {
            chunk,
            ty,
            resolved: vec![None; chunk.pool(ty.index).len()],
            truncated_field: ty.position("truncated"),
            frames_field: ty.fields.len() - 1,
            methods: &metadata[frame.field(METHOD)?.ty],
            kinds: frame.field(FRAME_TYPE).map(|field| kinds(chunk, &metadata[field.ty])).unwrap_or_default(),
            frame,
            frames: HashMap::new(),
            tails: HashMap::new(),
            decoded: Vec::new(),
        })
    }

    pub fn decode(&mut self, slot: usize, resolver: &mut Resolver<'c>) -> Option<Option<StackId>> {
        let range = self.chunk.pool(self.ty.index).range(slot);
        let bytes = &self.chunk.bytes()[..range.end];
        let object = Object::new(self.chunk, self.ty, Input::new(bytes, range.start));
        let mut input = object.seek(self.frames_field)?;
        input.count()?;
        let is_truncated = self.truncated_field.is_some_and(|position| object.at(position).is_true());
        let empty =
            Tail { id: is_truncated.into(), length: 0, stack: is_truncated.then(|| resolver.cut_root()).flatten() };

        let mut blocks = bytes[input.position..].rchunks_exact(BLOCK).zip(1..).peekable();
        let mut tail = empty;
        while let Some(known) = blocks.peek().and_then(|(block, _)| self.tails.get(&(tail.id, *block))) {
            tail = *known;
            blocks.next();
        }
        self.decoded.clear();
        while input.remaining() > tail.length {
            let distance = input.remaining();
            let [method, frame_type, line] = self.frame.read(&mut input)?;
            let frame = *self.frames.entry((method, frame_type, line)).or_insert_with(|| {
                let kind = self.kinds.get(&frame_type).copied().unwrap_or(FrameKind::Compiled);
                resolver.frame(self.methods, method, kind, line)
            });
            self.decoded.push((frame, distance));
            // The tail's first frame began in the middle of a frame of this stack, whose bytes only look the same.
            if input.remaining() < tail.length {
                tail = empty;
                blocks.by_ref().count();
            }
        }
        for &(frame, distance) in self.decoded.iter().rev() {
            while let Some((block, _)) = blocks.next_if(|(_, count)| count * BLOCK < distance) {
                let shorter = std::mem::replace(&mut tail.id, self.tails.len() + 2);
                self.tails.insert((shorter, block), tail);
            }
            (tail.stack, tail.length) = (Some(resolver.symbols.push(tail.stack, frame)), distance);
        }
        self.resolved[slot] = Some(tail.stack);
        Some(tail.stack)
    }
}

/// The kinds that frame types name.
fn kinds(chunk: &Chunk, ty: &Type) -> HashMap<u64, FrameKind> {
    /// More than any writer has.
    const KEYS: u64 = 32;

    let kind = |key| Some((key, stored::frame_kind(chunk.constant(ty, key).as_str()?)?));
    let mut kinds: HashMap<_, _> = (0..KEYS).filter_map(kind).collect();
    // Only to profilers that know of kernel frames does `Native` mean C. To the JVM it is a native Java method.
    if !kinds.values().any(|kind| *kind == FrameKind::Kernel) {
        kinds.values_mut().filter(|kind| **kind == FrameKind::Native).for_each(|kind| *kind = FrameKind::NativeMethod);
    }
    kinds
}
