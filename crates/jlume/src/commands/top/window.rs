//! The samples of the last few seconds, and the rows that `top` shows of them.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use jlume_model::names::printable;
use jlume_model::{FrameKind, HotFunction, Profile, SampleTable, StackId, StringId, Thread, Weight, hot_functions};

use crate::summary::{self, percent};

pub struct Window {
    length: Duration,
    /// One for each refresh, oldest first.
    parts: VecDeque<Profile>,
    /// All of them together.
    pub profile: Profile,
}

/// A thread by what stays the same while it lives.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadKey {
    pub name: String,
    pub id: Option<u32>,
}

pub struct ThreadRow {
    pub key: ThreadKey,
    /// Its share of one CPU if the event is CPU time, and otherwise of all samples.
    pub share: String,
    /// The method in which it has most weight.
    pub busiest: String,
}

impl Window {
    pub fn new(length: Duration) -> Self {
        Self { length, parts: VecDeque::new(), profile: Profile::default() }
    }

    /// Adds the newest samples, and drops those that have become too old.
    pub fn add(&mut self, newest: &Profile) {
        let mut part = Profile::default();
        part.merge(newest);
        self.parts.push_back(part);
        let age = |part: &Profile| newest.provenance.end.zip(part.provenance.end).map(|(now, then)| now.since(then));
        self.parts.retain(|part| age(part).is_none_or(|age| age < self.length));
        self.profile = Profile::default();
        // The newest part knows most of the runtime.
        self.parts.iter().rev().for_each(|part| self.profile.merge(part));
    }

    /// The target, its runtime and its process id.
    pub fn title(&self) -> String {
        let provenance = &self.profile.provenance;
        let pid = provenance.pid.map(|pid| format!("process {pid}"));
        let parts: Vec<_> = [&provenance.target, &pid, &provenance.runtime].into_iter().flatten().cloned().collect();
        printable(&parts.join(", ")).into()
    }

    /// How many samples there are, how good they are, and what took them.
    pub fn quality(&self) -> String {
        let table = self.profile.main_table();
        table.map_or_else(String::new, |table| printable(&summary::quality(&self.profile, table)).into())
    }

    /// The samples of one thread, or of all.
    pub fn samples(&self, thread: Option<&ThreadKey>) -> Option<SampleTable> {
        let mut table = self.profile.main_table()?.clone();
        if let Some(wanted) = thread {
            let matches: Vec<_> =
                self.profile.symbols.threads.iter().map(|(_, one)| self.key(one) == *wanted).collect();
            table.samples.retain(|sample| sample.thread.is_some_and(|id| matches[id.index()]));
        }
        Some(table)
    }

    pub fn methods(&self, table: &SampleTable, by_total: bool) -> Vec<HotFunction> {
        let mut rows = hot_functions(&self.profile.symbols, table);
        if by_total {
            rows.sort_by_key(|row| Reverse(row.total_weight));
        } else {
            rows.retain(|row| row.self_weight > 0);
        }
        rows
    }

    pub fn name(&self, name: StringId) -> String {
        printable(&self.profile.symbols[name]).into()
    }

    /// The threads that have samples, busiest first.
    pub fn threads(&self) -> Vec<ThreadRow> {
        let (Some(table), symbols) = (self.profile.main_table(), &self.profile.symbols) else { return Vec::new() };
        let keys: Vec<_> = symbols.threads.iter().map(|(_, thread)| self.key(thread)).collect();
        let mut weights = HashMap::<&ThreadKey, HashMap<Option<StringId>, u64>>::new();
        for sample in &table.samples {
            let Some(thread) = sample.thread else { continue };
            // The innermost Java method says more than the system call that it has made.
            let innermost = |is_wanted: fn(FrameKind) -> bool| {
                self.callers(sample.stack).find(|(_, kind)| is_wanted(*kind)).map(|(name, _)| name)
            };
            let method = innermost(FrameKind::is_java).or_else(|| innermost(|_| true));
            *weights.entry(&keys[thread.index()]).or_default().entry(method).or_default() += sample.weight;
        }
        let mut threads: Vec<_> = weights.iter().map(|(key, methods)| (methods.values().sum::<u64>(), key)).collect();
        threads.sort_by_key(|&(weight, key)| (Reverse(weight), key));
        let (total, of_a_cpu) = (table.total(Weight::Event), self.cpu_share_of_one_sample());
        let row = |(weight, key): (u64, &&ThreadKey)| {
            let busiest = weights[key].iter().max_by_key(|(name, weight)| (**weight, name.map(|name| &symbols[name])));
            ThreadRow {
                key: (*key).clone(),
                share: of_a_cpu
                    .map_or_else(|| percent(weight, total), |one| format!("{:.1}%", 100.0 * one * weight as f64)),
                busiest: busiest.and_then(|(name, _)| *name).map(|name| self.name(name)).unwrap_or_default(),
            }
        };
        threads.into_iter().map(row).collect()
    }

    /// The heading of [`ThreadRow::share`].
    pub fn share_heading(&self) -> &'static str {
        if self.cpu_share_of_one_sample().is_some() { "CPU" } else { "Share" }
    }

    fn cpu_share_of_one_sample(&self) -> Option<f64> {
        let period = self.profile.main_table().filter(|table| table.event.name == "cpu")?.event.period?;
        Some(period.div_duration_f64(self.profile.provenance.duration()?))
    }

    /// The callers of a method in its heaviest stack, innermost first, with recursion shown once.
    pub fn usual_callers(&self, table: &SampleTable, method: StringId) -> Vec<String> {
        let symbols = &self.profile.symbols;
        let mut weights = HashMap::<StackId, u64>::new();
        for sample in &table.samples {
            let mut stacks = std::iter::successors(sample.stack, |stack| symbols[*stack].parent);
            let place = stacks.find(|stack| symbols[symbols[symbols[*stack].frame].function].name == method);
            if let Some(callers) = place.and_then(|place| symbols[place].parent) {
                *weights.entry(callers).or_default() += sample.weight;
            }
        }
        let heaviest = weights.into_iter().max_by_key(|(stack, weight)| (*weight, stack.index()));
        let mut callers: Vec<_> = self.callers(heaviest.map(|(stack, _)| stack)).map(|(name, _)| name).collect();
        callers.dedup();
        callers.into_iter().map(|name| self.name(name)).collect()
    }

    fn callers(&self, stack: Option<StackId>) -> impl Iterator<Item = (StringId, FrameKind)> {
        let symbols = &self.profile.symbols;
        let frames = std::iter::successors(stack, |stack| symbols[*stack].parent).map(|id| symbols[symbols[id].frame]);
        frames.map(|frame| (symbols[frame.function].name, frame.kind))
    }

    fn key(&self, thread: &Thread) -> ThreadKey {
        ThreadKey { name: printable(&self.profile.symbols.thread_name(thread)).into(), id: thread.os_id }
    }
}
