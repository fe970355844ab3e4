//! A table as the protocol-buffer formats want it: equal samples added up, and only the frames in use, numbered.

use hashbrown::HashMap;
use jlume_model::{
    FrameId, FrameKind, Id, Interner, Profile, SampleTable, StackId, Strings, Symbols, Unit, Weight, names,
};

use crate::WriteOptions;

/// A place in a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    /// The index of its function's name in [`Flat::functions`].
    pub function: usize,
    /// The index of its file's name in [`Flat::modules`].
    pub module: Option<usize>,
    pub line: u32,
    pub kind: FrameKind,
}

/// The samples of one stack on threads of one name.
pub(crate) struct Row {
    stack: Option<StackId>,
    /// The markers of the process and the thread, innermost first.
    roots: [Option<Id<Location>>; 2],
    /// The index of the thread's name, unless it is among the frames.
    pub thread: Option<usize>,
    pub count: u64,
    pub weight: u64,
}

pub(crate) struct Flat<'a> {
    symbols: &'a Symbols,
    /// The empty string comes first.
    pub strings: Strings,
    pub functions: Interner<usize>,
    pub modules: Interner<usize>,
    pub locations: Interner<Location>,
    pub rows: Vec<Row>,
    /// The unit of the rows' weights.
    pub unit: Unit,
    /// The nanoseconds that one sample stands for, if the event's weights are samples.
    pub period: Option<u64>,
    of_frame: Vec<Option<Id<Location>>>,
    no_stack: Option<Id<Location>>,
}

impl<'a> Flat<'a> {
    pub fn new(profile: &'a Profile, table: &SampleTable, options: &WriteOptions) -> Self {
        let symbols = &profile.symbols;
        let (labels, unit) = options.labels_for(table);
        let period = table.event.period.filter(|_| table.event.unit == Unit::Samples);
        let mut flat = Self {
            symbols,
            strings: Strings::default(),
            functions: Interner::default(),
            modules: Interner::default(),
            locations: Interner::default(),
            rows: Vec::new(),
            unit,
            period: period.map(|period| period.as_nanos() as u64),
            of_frame: vec![None; symbols.frames.len()],
            no_stack: None,
        };
        flat.string("");
        let mut threads = vec![None; symbols.threads.len()];
        let mut rows = HashMap::new();
        for sample in &table.samples {
            let (roots, thread) = sample.thread.map_or(([None; 2], None), |id| {
                *threads[id.index()].get_or_insert_with(|| {
                    let name = symbols.thread_name(&symbols[id]);
                    let process = symbols[id].process.map(|process| flat.marker(&symbols[process]));
                    let marker = labels.threads.then(|| flat.marker(&format!("[{name}]")));
                    ([marker, process], marker.is_none().then(|| flat.string(&name)))
                })
            });
            let index = *rows.entry((sample.stack, roots, thread)).or_insert_with(|| {
                flat.add_frames(sample.stack);
                flat.rows.push(Row { stack: sample.stack, roots, thread, count: 0, weight: 0 });
                flat.rows.len() - 1
            });
            let row = &mut flat.rows[index];
            row.count = row.count.saturating_add(Weight::Samples.of(sample));
            row.weight = row.weight.saturating_add(labels.weight.of(sample));
        }
        flat
    }

    /// The index of a string, which is added if it is new.
    pub fn string(&mut self, text: &str) -> usize {
        self.strings.intern(text).index()
    }

    /// The indexes of a row's locations, innermost first.
    pub fn stack(&self, row: &Row) -> impl Iterator<Item = usize> {
        let frames = self.symbols.frames_of(row.stack).map(|frame| self.of_frame[frame.index()]);
        frames.chain([self.no_stack.filter(|_| row.stack.is_none())]).chain(row.roots).flatten().map(Id::index)
    }

    /// The word for the unit in both formats.
    pub fn unit_name(&self) -> &'static str {
        if self.unit == Unit::Samples { "count" } else { self.unit.name() }
    }

    fn add_frames(&mut self, stack: Option<StackId>) {
        if stack.is_none() {
            self.no_stack = Some(self.marker(names::NO_STACK));
        }
        for frame in self.symbols.frames_of(stack) {
            if self.of_frame[frame.index()].is_none() {
                self.of_frame[frame.index()] = Some(self.frame(frame));
            }
        }
    }

    fn frame(&mut self, id: FrameId) -> Id<Location> {
        let (symbols, frame) = (self.symbols, self.symbols[id]);
        let module = symbols[frame.function].module.map(|module| &symbols[module]);
        let module = module.or((frame.kind == FrameKind::Kernel).then_some("[kernel.kallsyms]"));
        let module = module.map(|module| self.modules.intern(self.strings.intern(module).index()).index());
        let kind = if frame.kind.is_java() { FrameKind::Compiled } else { frame.kind };
        let function = self.function(symbols.name(id));
        self.locations.intern(Location { function, module, line: frame.line.map_or(0, u32::from), kind })
    }

    fn marker(&mut self, text: &str) -> Id<Location> {
        let function = self.function(text);
        self.locations.intern(Location { function, module: None, line: 0, kind: FrameKind::Marker })
    }

    fn function(&mut self, name: &str) -> usize {
        self.functions.intern(self.strings.intern(name).index()).index()
    }
}

/// Both formats have signed values.
pub(crate) fn value(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// What pprof's users call the weight of an event.
pub(crate) fn sample_type(event: &str) -> &str {
    CONVENTIONS.iter().find(|(name, _)| *name == event).map_or(event, |(_, conventional)| conventional)
}

/// jlume's names for events, and pprof's for their weights.
pub(crate) const CONVENTIONS: [(&str, &str); 3] =
    [("alloc", "alloc_space"), ("leak", "inuse_space"), ("lock", "delay")];
