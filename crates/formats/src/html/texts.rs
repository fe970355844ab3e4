//! The threads and details that samples and spans use, and the texts that they refer to.

use hashbrown::HashMap;
use jlume_model::{DetailId, Id, Profile, StringId, Strings, Symbols, ThreadId, ThreadState, names};

use super::{Column, Columns};

/// Numbers from 1 for the ids in use, so that nothing that a filter dropped reaches the page. 0 stands for none.
struct Numbers<T: ?Sized> {
    by_index: Vec<u32>,
    ids: Vec<Id<T>>,
}

impl<T: ?Sized> Numbers<T> {
    fn new(len: usize) -> Self {
        Self { by_index: vec![0; len], ids: Vec::new() }
    }

    #[inline]
    fn add(&mut self, id: Option<Id<T>>) {
        if let Some(id) = id.filter(|id| self.by_index[id.index()] == 0) {
            self.ids.push(id);
            self.by_index[id.index()] = self.ids.len() as u32;
        }
    }

    #[inline]
    fn of(&self, id: Option<Id<T>>) -> u64 {
        id.map_or(0, |id| self.by_index[id.index()].into())
    }
}

pub struct Texts {
    threads: Numbers<jlume_model::Thread>,
    details: Numbers<jlume_model::Detail>,
    strings: Numbers<str>,
}

impl Texts {
    pub fn new(profile: &Profile) -> Self {
        let symbols = &profile.symbols;
        let mut threads = Numbers::new(symbols.threads.len());
        let mut details = Numbers::new(symbols.details.len());
        let mut strings = Numbers::new(symbols.strings.len());
        for sample in profile.tables.iter().flat_map(|table| &table.samples) {
            threads.add(sample.thread);
            details.add(sample.detail);
        }
        for span in &profile.spans {
            threads.add(span.thread);
            strings.add(Some(span.name));
            strings.add(span.description);
        }
        for &detail in &details.ids {
            threads.add(symbols[detail].holder);
            strings.add(symbols[detail].subject);
        }
        threads.ids.iter().for_each(|&thread| strings.add(symbols[thread].process));
        Self { threads, details, strings }
    }

    /// How many numbers threads take, with the one for none.
    pub fn thread_count(&self) -> usize {
        self.threads.ids.len() + 1
    }

    pub fn thread(&self, id: Option<ThreadId>) -> u64 {
        self.threads.of(id)
    }

    pub fn detail(&self, id: Option<DetailId>) -> u64 {
        self.details.of(id)
    }

    pub fn string(&self, id: Option<StringId>) -> u64 {
        self.strings.of(id)
    }

    /// The texts from number 1 on, and the columns of threads and details from number 1 on.
    pub fn encode(&self, symbols: &Symbols) -> (Vec<String>, Columns) {
        let mut texts = Strings::default();
        for &id in &self.strings.ids {
            texts.intern(&symbols[id]);
        }
        let [mut thread_names, mut pools, mut processes, mut aliases] = <[Column; 4]>::default();
        let mut first_numbers = HashMap::new();
        for (&id, number) in self.threads.ids.iter().zip(1u64..) {
            let thread = symbols[id];
            let name = symbols.thread_name(&thread);
            thread_names.push(texts.intern(&name).index() as u64 + 1);
            pools.push(texts.intern(&names::pool(&name)).index() as u64 + 1);
            processes.push(self.string(thread.process));
            // A thread that was renamed, or that two samplers saw, has several entries. Each points back to the first.
            let identity = if thread.is_virtual { thread.java_id } else { thread.os_id.map(u64::from) };
            let first = identity.map(|identity| *first_numbers.entry((thread.is_virtual, identity)).or_insert(number));
            aliases.push(number - first.unwrap_or(number));
        }
        let details = || self.details.ids.iter().map(|&id| symbols[id]);
        let state_code = |state| ThreadState::ALL.iter().position(|known| Some(*known) == state).map_or(0, |at| at + 1);
        let threads = [("name", thread_names), ("pool", pools), ("process", processes), ("alias", aliases)];
        let details = [
            ("subject", details().map(|detail| self.string(detail.subject)).collect()),
            ("state", details().map(|detail| state_code(detail.state) as u64).collect()),
            ("holder", details().map(|detail| self.thread(detail.holder)).collect()),
        ];
        let columns = Columns::default().with("threads", threads).with("details", details);
        (texts.iter().map(|(_, text)| text.to_owned()).collect(), columns)
    }
}
