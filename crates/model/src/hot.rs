//! Self and total weight by function name.

use crate::intern::StringId;
use crate::samples::SampleTable;
use crate::symbols::{FrameKind, StackId, Symbols};

/// How much of a table one function accounts for. Overloads count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HotFunction {
    /// Its name.
    pub name: StringId,
    /// The kind of one of its frames.
    pub kind: FrameKind,
    /// The weight of samples in which it is the innermost frame.
    pub self_weight: u64,
    /// The weight of samples in which it is any frame. Recursion counts once.
    pub total_weight: u64,
}

/// Every function that `table` has a sample in, by falling self weight.
pub fn hot_functions(symbols: &Symbols, table: &SampleTable) -> Vec<HotFunction> {
    let mut own = vec![0u64; symbols.stacks.len()];
    for sample in &table.samples {
        if let Some(stack) = sample.stack {
            own[stack.index()] = own[stack.index()].saturating_add(sample.weight);
        }
    }
    let mut totals = own.clone();
    let mut first_child: Vec<Option<StackId>> = vec![None; own.len()];
    let mut next_sibling = first_child.clone();
    let mut pending = Vec::new();
    for (id, stack) in symbols.stacks.iter().rev() {
        match stack.parent {
            _ if totals[id.index()] == 0 => {}
            Some(parent) => {
                totals[parent.index()] = totals[parent.index()].saturating_add(totals[id.index()]);
                next_sibling[id.index()] = first_child[parent.index()].replace(id);
            }
            None => pending.push(Visit::Enter(id)),
        }
    }

    let mut rows: Vec<Option<HotFunction>> = vec![None; symbols.strings.len()];
    let mut on_path = vec![false; symbols.strings.len()];
    while let Some(visit) = pending.pop() {
        match visit {
            Visit::Leave(name) => on_path[name.index()] = false,
            Visit::Enter(id) => {
                let frame = symbols[symbols[id].frame];
                let name = symbols[frame.function].name;
                let blank = HotFunction { name, kind: frame.kind, self_weight: 0, total_weight: 0 };
                let row = rows[name.index()].get_or_insert(blank);
                row.self_weight = row.self_weight.saturating_add(own[id.index()]);
                if !std::mem::replace(&mut on_path[name.index()], true) {
                    row.total_weight = row.total_weight.saturating_add(totals[id.index()]);
                    pending.push(Visit::Leave(name));
                }
                let children = std::iter::successors(first_child[id.index()], |child| next_sibling[child.index()]);
                pending.extend(children.map(Visit::Enter));
            }
        }
    }
    let mut rows: Vec<_> = rows.into_iter().flatten().collect();
    rows.sort_unstable_by_key(|row| (std::cmp::Reverse((row.self_weight, row.total_weight)), &symbols[row.name]));
    rows
}

enum Visit {
    Enter(StackId),
    /// The outermost frame with this name is done.
    Leave(StringId),
}
