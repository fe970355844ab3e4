//! A table's samples merged into a tree of labels: what collapsed text and flame graphs show.

use std::fmt::Write;

use crate::intern::{Child, Forest, Id, StringId, Strings};
use crate::names;
use crate::samples::{SampleTable, Weight};
use crate::symbols::{FrameId, FrameKind, StackId, Symbols, ThreadId};

/// What the labels of a [`CallTree`] say, and so which frames are merged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Labels {
    /// Put `[thread name]` first.
    pub threads: bool,
    /// Add `:LINE`.
    pub lines: bool,
    /// Add flamegraph.pl's `_[j]`, `_[i]` and `_[k]`.
    pub annotate: bool,
    /// Which number to add up.
    pub weight: Weight,
}

/// The id of a [`Node`].
pub type NodeId = Id<Node>;

/// A label below a parent. A parent's id is always lower than its child's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// `None` at the top.
    pub parent: Option<NodeId>,
    /// Its text in [`CallTree::labels`].
    pub label: StringId,
}

impl Child for Node {
    #[inline]
    fn parent(&self) -> Option<NodeId> {
        self.parent
    }
}

/// Stacks with equal labels merged.
#[derive(Debug, Default)]
pub struct CallTree {
    /// The text of the labels, unescaped.
    pub labels: Strings,
    /// By label index, the kind of the first frame that had the label.
    pub kinds: Vec<FrameKind>,
    /// The nodes.
    pub nodes: Forest<Node>,
    /// By node index, the weight of the samples that end there.
    pub self_weights: Vec<u64>,
}

impl CallTree {
    /// Merges the samples of `table`.
    pub fn new(symbols: &Symbols, table: &SampleTable, options: Labels) -> Self {
        let mut builder = Builder {
            tree: Self::default(),
            symbols,
            options,
            frame_labels: vec![None; symbols.frames.len()],
            thread_roots: vec![None; symbols.threads.len()],
            placed: vec![None; symbols.stacks.len()],
            pending: Vec::new(),
        };
        let mut rows: Vec<_> = table
            .samples
            .iter()
            .map(|sample| (builder.root(sample.thread), sample.stack, options.weight.of(sample)))
            .collect();
        // `placed` remembers one root for each stack, so all of a root's samples come together.
        rows.sort_unstable_by_key(|row| row.0);
        for (root, stack, weight) in rows {
            let node = builder.place(root, stack).index();
            builder.tree.self_weights[node] = builder.tree.self_weights[node].saturating_add(weight);
        }
        builder.tree
    }

    /// By node index, the weight of the samples that pass through or end there.
    pub fn total_weights(&self) -> Vec<u64> {
        let mut totals = self.self_weights.clone();
        // Parents precede children, so one backward pass yields totals.
        for (id, node) in self.nodes.iter().rev() {
            if let Some(parent) = node.parent {
                totals[parent.index()] = totals[parent.index()].saturating_add(totals[id.index()]);
            }
        }
        totals
    }

    /// Every node with its depth, each before its children, and siblings in the order of their labels.
    pub fn depth_first(&self) -> Vec<(NodeId, usize)> {
        let mut labels: Vec<_> = self.labels.iter().collect();
        labels.sort_unstable_by_key(|(_, text)| *text);
        let mut ranks = vec![0u32; labels.len()];
        labels.iter().zip(0..).for_each(|((id, _), rank)| ranks[id.index()] = rank);

        // Sibling lists are threaded through two arrays. Slot 0 of `first_child` is the top, and adding in
        // falling order of label leaves each list rising.
        let mut by_label: Vec<_> = self.nodes.iter().map(|(id, node)| (ranks[node.label.index()], id)).collect();
        by_label.sort_unstable_by_key(|(rank, _)| std::cmp::Reverse(*rank));
        let mut first_child = vec![None; self.nodes.len() + 1];
        let mut next_sibling = vec![None; self.nodes.len()];
        for (_, id) in by_label {
            let slot = self.nodes[id].parent.map_or(0, |parent| parent.index() + 1);
            next_sibling[id.index()] = first_child[slot].replace(id);
        }

        let mut order = Vec::with_capacity(self.nodes.len());
        let mut pending: Vec<(NodeId, usize)> = first_child[0].map(|id| (id, 0)).into_iter().collect();
        while let Some((id, depth)) = pending.pop() {
            order.push((id, depth));
            pending.extend(next_sibling[id.index()].map(|sibling| (sibling, depth)));
            pending.extend(first_child[id.index() + 1].map(|child| (child, depth + 1)));
        }
        order
    }

    fn label(&mut self, text: &str, kind: FrameKind) -> StringId {
        let label = self.labels.intern(text);
        self.kinds.resize(self.labels.len(), kind);
        label
    }

    fn child(&mut self, parent: Option<NodeId>, label: StringId) -> NodeId {
        let node = self.nodes.intern(Node { parent, label });
        self.self_weights.resize(self.nodes.len(), 0);
        node
    }

    fn marker(&mut self, parent: Option<NodeId>, text: &str) -> NodeId {
        let label = self.label(text, FrameKind::Marker);
        self.child(parent, label)
    }
}

struct Builder<'a> {
    tree: CallTree,
    symbols: &'a Symbols,
    options: Labels,
    frame_labels: Vec<Option<StringId>>,
    thread_roots: Vec<Option<Option<NodeId>>>,
    /// By stack index, the root under which the stack was last placed, and its node there.
    placed: Vec<Option<(Option<NodeId>, NodeId)>>,
    pending: Vec<StackId>,
}

impl Builder<'_> {
    /// The node of a thread's process and name, as far as they are shown.
    fn root(&mut self, thread: Option<ThreadId>) -> Option<NodeId> {
        let id = thread?;
        *self.thread_roots[id.index()].get_or_insert_with(|| {
            let thread = &self.symbols[id];
            let process = thread.process.map(|name| self.tree.marker(None, &self.symbols[name]));
            if !self.options.threads {
                return process;
            }
            Some(self.tree.marker(process, &format!("[{}]", self.symbols.thread_name(thread))))
        })
    }

    fn place(&mut self, root: Option<NodeId>, stack: Option<StackId>) -> NodeId {
        let mut node = root;
        let mut next = stack;
        while let Some(id) = next {
            if let Some((_, known)) = self.placed[id.index()].filter(|(under, _)| *under == root) {
                node = Some(known);
                break;
            }
            self.pending.push(id);
            next = self.symbols[id].parent;
        }
        while let Some(id) = self.pending.pop() {
            let label = self.frame_label(self.symbols[id].frame);
            let child = self.tree.child(node, label);
            self.placed[id.index()] = Some((root, child));
            node = Some(child);
        }
        node.filter(|_| stack.is_some()).unwrap_or_else(|| self.tree.marker(root, names::NO_STACK))
    }

    fn frame_label(&mut self, id: FrameId) -> StringId {
        *self.frame_labels[id.index()].get_or_insert_with(|| {
            let frame = self.symbols[id];
            let mut text = self.symbols.name(id).to_owned();
            if let Some(line) = frame.line.filter(|_| self.options.lines) {
                let _ = write!(text, ":{line}");
            }
            text.push_str(match frame.kind {
                _ if !self.options.annotate => "",
                FrameKind::Inlined => "_[i]",
                FrameKind::Kernel => "_[k]",
                kind if kind.is_java() => "_[j]",
                _ => "",
            });
            self.tree.label(&text, frame.kind)
        })
    }
}
