//! The names, frames and stacks that samples use.

use hashbrown::HashMap;
use jlume_analysis::{Owner, Ownership};
use jlume_model::{FrameId, FrameKind, Profile, StackId, StringId, Symbols};

use super::{Column, Columns};

/// The stacks that samples use, in depth-first order below a root that has position 0 and stands for no stack.
pub struct Stacks {
    /// By stack index; 0 for a stack that no sample uses.
    positions: Vec<u32>,
    /// By position, less the root's.
    frames: Vec<FrameId>,
    /// By position.
    child_counts: Vec<u32>,
}

impl Stacks {
    pub fn new(profile: &Profile) -> Self {
        let stacks = &profile.symbols.stacks;
        let slot = |stack: Option<StackId>| stack.map_or(0, |id| id.index() + 1);
        let mut sizes = vec![0u32; stacks.len() + 1];
        for sample in profile.tables.iter().flat_map(|table| &table.samples) {
            sizes[slot(sample.stack)] = 1;
        }
        sizes[0] = 1;
        // Parents precede children, so a backward pass yields the size of each subtree.
        for (id, stack) in stacks.iter().rev() {
            let size = sizes[id.index() + 1];
            if size > 0 {
                let parent = &mut sizes[slot(stack.parent)];
                *parent = (*parent).max(1) + size;
            }
        }

        let count = sizes[0] as usize;
        let mut order = Self {
            positions: vec![0; stacks.len()],
            frames: vec![FrameId::from_index(0); count - 1],
            child_counts: vec![0; count],
        };
        // Once a stack is placed, its slot holds the position of its next child instead.
        let mut next = sizes;
        next[0] = 1;
        for (id, stack) in stacks.iter() {
            let size = next[id.index() + 1];
            if size > 0 {
                let position = next[slot(stack.parent)];
                next[slot(stack.parent)] += size;
                next[id.index() + 1] = position + 1;
                order.positions[id.index()] = position;
                order.frames[position as usize - 1] = stack.frame;
                let parent = order.position(stack.parent);
                order.child_counts[parent] += 1;
            }
        }
        order
    }

    /// How many positions there are.
    pub fn len(&self) -> usize {
        self.child_counts.len()
    }

    #[inline]
    pub fn position(&self, stack: Option<StackId>) -> usize {
        stack.map_or(0, |id| self.positions[id.index()] as usize)
    }

    /// The names of the functions, and the columns of names, frames and stacks.
    pub fn encode<'a>(&self, symbols: &'a Symbols, ownership: &Ownership) -> (Vec<&'a str>, Columns) {
        let (numbers, names, columns) = self.encode_frames(symbols, ownership);
        // A frame calls few others, so each is given by its rank among those seen below the same caller. Rank 0
        // announces a new one, whose number is then the next of `newCallee`.
        let mut ranks: HashMap<(u32, u32), u32> = HashMap::new();
        let mut callee_counts = vec![0u32; symbols.frames.len() + 1];
        let (mut callees, mut new_callees) = (Column::default(), Column::default());
        let mut open = vec![(0, self.child_counts[0])];
        for (frame, &children) in self.frames.iter().zip(&self.child_counts[1..]) {
            while open.pop_if(|(_, left)| *left == 0).is_some() {}
            let (caller, left) = open.last_mut().expect("each stack is some position's child");
            *left -= 1;
            let number = numbers[frame.index()];
            let rank = ranks.entry((*caller, number)).or_insert(0);
            callees.push((*rank).into());
            if *rank == 0 {
                callee_counts[*caller as usize] += 1;
                *rank = callee_counts[*caller as usize];
                new_callees.push(number.into());
            }
            open.push((number, children));
        }
        let children = self.child_counts.iter().map(|&count| count.into()).collect();
        (names, columns.with("stacks", [("children", children), ("callee", callees), ("newCallee", new_callees)]))
    }

    /// Numbers the frames from 1 in the order of their names, and merges overloads.
    fn encode_frames<'a>(&self, symbols: &'a Symbols, ownership: &Ownership) -> (Vec<u32>, Vec<&'a str>, Columns) {
        let name_of = |frame: FrameId| symbols[symbols[frame].function].name;
        let mut is_used = vec![false; symbols.frames.len()];
        self.frames.iter().for_each(|frame| is_used[frame.index()] = true);
        let used = || symbols.frames.iter().filter(|(id, _)| is_used[id.index()]);

        let mut names: Vec<StringId> = used().map(|(id, _)| name_of(id)).collect();
        names.sort_unstable();
        names.dedup();
        names.sort_unstable_by_key(|name| &symbols[*name]);
        let mut name_ranks = vec![0u32; symbols.strings.len()];
        names.iter().zip(0..).for_each(|(name, rank)| name_ranks[name.index()] = rank);

        let key =
            |id: FrameId| (name_ranks[name_of(id).index()], symbols[id].line.map_or(0, u32::from), symbols[id].kind);
        let mut frames: Vec<_> = used().map(|(id, _)| (key(id), id)).collect();
        frames.sort_unstable();
        let mut numbers = vec![0; symbols.frames.len()];
        let [mut name_steps, mut line_steps, mut kinds] = <[Column; 3]>::default();
        let (mut last_name, mut last_line) = (0, 0);
        for (equal, number) in frames.chunk_by(|a, b| a.0 == b.0).zip(1..) {
            equal.iter().for_each(|(_, id)| numbers[id.index()] = number);
            let (name, line, kind) = equal[0].0;
            name_steps.push((name - last_name).into());
            line_steps.push((if name == last_name { line - last_line } else { line }).into());
            kinds.push(kind_code(kind));
            (last_name, last_line) = (name, line);
        }
        let columns = Columns::default()
            .with("names", [("owner", names.iter().map(|name| owner_code(ownership.of(*name))).collect())])
            .with("frames", [("nameStep", name_steps), ("lineStep", line_steps), ("kind", kinds)]);
        (numbers, names.into_iter().map(|name| &symbols[name]).collect(), columns)
    }
}

/// As `Kind` in `viewer/src/data/profile.ts`.
fn kind_code(kind: FrameKind) -> u64 {
    match kind {
        FrameKind::Interpreted => 0,
        FrameKind::C1 => 1,
        FrameKind::Compiled => 2,
        FrameKind::Inlined => 3,
        FrameKind::NativeMethod => 4,
        FrameKind::Stub => 5,
        FrameKind::Vm => 6,
        FrameKind::Native => 7,
        FrameKind::Kernel => 8,
        FrameKind::Marker => 9,
        FrameKind::Unknown => 10,
    }
}

/// As `Owner` in `viewer/src/data/profile.ts`.
fn owner_code(owner: Owner) -> u64 {
    match owner {
        Owner::Application => 0,
        Owner::Framework => 1,
        Owner::Jdk => 2,
        Owner::System => 3,
    }
}
