//! Each method's weights in both runs.

use hashbrown::HashMap;
use jlume_model::{Profile, StackId, StringId, Symbols, hot_functions};

use super::Basis;
use super::noise::{Pair, SUGGESTIVE, Sum};
use super::run::{Row, Run};
use crate::{Owner, Ownership};

/// Methods with less of both runs are not compared.
const SMALLEST_METHOD: f64 = 0.001;

pub struct Method {
    pub name: StringId,
    pub own: Pair,
    pub total: Pair,
    /// By callee, and by the caller to blame, the part of the change in total that goes with it.
    pub callees: HashMap<StringId, f64>,
    pub callers: HashMap<StringId, f64>,
}

/// A method's innermost call on one stack.
struct Call {
    method: usize,
    /// The stack that ends in it.
    stack: StackId,
    callee: Option<StringId>,
}

/// The methods that are compared, numbered.
pub struct Index<'a> {
    pub symbols: &'a Symbols,
    names: Vec<StringId>,
    /// By the index of a name.
    numbers: Vec<Option<usize>>,
}

impl<'a> Index<'a> {
    pub fn new(profile: &'a Profile, runs: &[Run; 2]) -> Self {
        let symbols = &profile.symbols;
        let mut index = Self { symbols, names: Vec::new(), numbers: vec![None; symbols.strings.len()] };
        for (table, run) in profile.tables.iter().zip(runs) {
            for row in hot_functions(symbols, table) {
                if row.total_weight as f64 >= SMALLEST_METHOD * run.total.weight && index.number(row.name).is_none() {
                    index.numbers[row.name.index()] = Some(index.names.len());
                    index.names.push(row.name);
                }
            }
        }
        index
    }

    pub fn number(&self, name: StringId) -> Option<usize> {
        self.numbers[name.index()]
    }

    fn name(&self, stack: StackId) -> StringId {
        self.symbols[self.symbols[self.symbols[stack].frame].function].name
    }

    /// Visits each compared method once for each stack of `run` that it is on.
    fn each_call(&self, run: &Run, mut visit: impl FnMut(Call, &[Row])) {
        let mut last_seen = vec![None; self.names.len()];
        for (leaf, rows) in run.stacks() {
            let mut callee = None;
            for stack in std::iter::successors(Some(leaf), |id| self.symbols[*id].parent) {
                let name = self.name(stack);
                if let Some(method) = self.number(name).filter(|at| last_seen[*at].replace(leaf) != Some(leaf)) {
                    visit(Call { method, stack, callee }, rows);
                }
                callee = Some(name);
            }
        }
    }
}

pub fn measure(index: &Index, runs: &[Run; 2], basis: Basis, scale: f64) -> Vec<Method> {
    let [before, after] = runs.each_ref().map(|run| {
        let mut sums = vec![(Sum::default(), Sum::default()); index.names.len()];
        index.each_call(run, |call, rows| {
            let (own, total) = &mut sums[call.method];
            rows.iter().for_each(|row| total.add(row));
            rows.iter().filter(|_| call.callee.is_none()).for_each(|row| own.add(row));
        });
        sums
    });
    let methods = index.names.iter().zip(before.iter().zip(&after)).map(|(&name, (before, after))| Method {
        name,
        own: Pair::new([&before.0, &after.0], runs, basis, scale),
        total: Pair::new([&before.1, &after.1], runs, basis, scale),
        callees: HashMap::new(),
        callers: HashMap::new(),
    });
    methods.collect()
}

/// Splits the changes that may be real by callee and by caller.
pub fn trace(methods: &mut [Method], index: &Index, ownership: &Ownership, runs: &[Run; 2], scale: f64) {
    // For each stack: its innermost application method, and the next other one further out.
    let owners = index.symbols.fold_stacks(|above: Option<[Option<StringId>; 2]>, frame| {
        let (above, name) = (above.unwrap_or_default(), index.symbols[index.symbols[frame].function].name);
        if ownership.of(name) == Owner::Application && above[0] != Some(name) { [Some(name), above[0]] } else { above }
    });
    let is_traced: Vec<_> =
        methods.iter().map(|method| method.own.score().max(method.total.score()) >= SUGGESTIVE).collect();
    for (run, factor) in runs.iter().zip([-scale, 1.0]) {
        index.each_call(run, |call, rows| {
            if !is_traced[call.method] {
                return;
            }
            let method = &mut methods[call.method];
            let weight = factor * rows.iter().map(|row| row.weight as f64).sum::<f64>();
            let direct = index.symbols[call.stack].parent.map(|parent| index.name(parent));
            let mut callers = owners[call.stack.index()].into_iter().chain([direct]).flatten();
            if let Some(caller) = callers.find(|caller| *caller != method.name) {
                *method.callers.entry(caller).or_default() += weight;
            }
            if let Some(callee) = call.callee {
                *method.callees.entry(callee).or_default() += weight;
            }
        });
    }
}
