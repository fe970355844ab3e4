//! Adding one profile to another.

use crate::intern::{Id, StringId};
use crate::profile::{Profile, Provenance, Span};
use crate::samples::Sample;
use crate::symbols::{Detail, DetailId, Frame, FrameId, Function, FunctionId, StackId, Symbols, Thread, ThreadId};

impl Profile {
    /// Adds everything that `other` recorded. Tables with one name become one, and must have one unit.
    pub fn merge(&mut self, other: &Profile) {
        let mut import = Import::new(&other.symbols);
        for table in &other.tables {
            let mut samples = std::mem::take(&mut self.table_mut(&table.event).samples);
            let had_samples = !samples.is_empty();
            samples.extend(table.samples.iter().map(|sample| import.sample(sample, &mut self.symbols)));
            let merged = self.table_mut(&table.event);
            merged.samples = samples;
            if !had_samples {
                merged.event = table.event.clone();
            } else if !table.samples.is_empty() && merged.event.period != table.event.period {
                merged.event.period = None;
            }
        }
        self.spans.extend(other.spans.iter().map(|span| import.span(span, &mut self.symbols)));
        for counter in &other.counters {
            self.counter_mut(&counter.name, counter.unit).points.extend(&counter.points);
        }
        self.provenance.merge(&other.provenance);
    }
}

impl Provenance {
    /// Widens the time range, adds the losses and notes, and fills in what is unknown.
    pub fn merge(&mut self, other: &Self) {
        for (ours, theirs) in [
            (&mut self.target, &other.target),
            (&mut self.host, &other.host),
            (&mut self.runtime, &other.runtime),
            (&mut self.sampler, &other.sampler),
        ] {
            if ours.is_none() {
                ours.clone_from(theirs);
            }
        }
        self.pid = self.pid.or(other.pid);
        self.start = self.start.into_iter().chain(other.start).min();
        self.end = self.end.max(other.end);
        other.losses.iter().for_each(|loss| self.lose(&loss.reason, loss.samples));
        other.notes.iter().for_each(|note| self.note(note));
    }
}

/// Copies symbols from one profile to another when they are first used, and remembers their new ids.
pub struct Import<'a> {
    from: &'a Symbols,
    strings: Vec<Option<StringId>>,
    functions: Vec<Option<FunctionId>>,
    frames: Vec<Option<FrameId>>,
    stacks: Vec<Option<StackId>>,
    threads: Vec<Option<ThreadId>>,
    details: Vec<Option<DetailId>>,
    pending: Vec<StackId>,
}

impl<'a> Import<'a> {
    /// Prepares to copy from these symbols, always to the same others.
    pub fn new(from: &'a Symbols) -> Self {
        fn unmapped<T: ?Sized>(len: usize) -> Vec<Option<Id<T>>> {
            vec![None; len]
        }
        Self {
            from,
            strings: unmapped(from.strings.len()),
            functions: unmapped(from.functions.len()),
            frames: unmapped(from.frames.len()),
            stacks: unmapped(from.stacks.len()),
            threads: unmapped(from.threads.len()),
            details: unmapped(from.details.len()),
            pending: Vec::new(),
        }
    }

    /// `sample` with the ids of `to`.
    pub fn sample(&mut self, sample: &Sample, to: &mut Symbols) -> Sample {
        Sample {
            stack: self.stack(sample.stack, to),
            thread: sample.thread.map(|id| self.thread(id, to)),
            detail: sample.detail.map(|id| self.detail(id, to)),
            ..*sample
        }
    }

    /// `span` with the ids of `to`.
    pub fn span(&mut self, span: &Span, to: &mut Symbols) -> Span {
        Span {
            name: self.string(span.name, to),
            description: span.description.map(|id| self.string(id, to)),
            thread: span.thread.map(|id| self.thread(id, to)),
            ..*span
        }
    }

    fn stack(&mut self, stack: Option<StackId>, to: &mut Symbols) -> Option<StackId> {
        let mut next = stack;
        while let Some(id) = next.filter(|id| self.stacks[id.index()].is_none()) {
            self.pending.push(id);
            next = self.from[id].parent;
        }
        let mut copy = next.and_then(|id| self.stacks[id.index()]);
        while let Some(id) = self.pending.pop() {
            let frame = self.frame(self.from[id].frame, to);
            copy = Some(to.push(copy, frame));
            self.stacks[id.index()] = copy;
        }
        copy
    }

    fn frame(&mut self, id: FrameId, to: &mut Symbols) -> FrameId {
        self.frames[id.index()].unwrap_or_else(|| {
            let frame = Frame { function: self.function(self.from[id].function, to), ..self.from[id] };
            *self.frames[id.index()].insert(to.frames.intern(frame))
        })
    }

    fn function(&mut self, id: FunctionId, to: &mut Symbols) -> FunctionId {
        self.functions[id.index()].unwrap_or_else(|| {
            let Function { name, descriptor, module } = self.from[id];
            let function = Function {
                name: self.string(name, to),
                descriptor: descriptor.map(|id| self.string(id, to)),
                module: module.map(|id| self.string(id, to)),
            };
            *self.functions[id.index()].insert(to.functions.intern(function))
        })
    }

    fn thread(&mut self, id: ThreadId, to: &mut Symbols) -> ThreadId {
        self.threads[id.index()].unwrap_or_else(|| {
            let thread = self.from[id];
            let name = thread.name.map(|id| self.string(id, to));
            let process = thread.process.map(|id| self.string(id, to));
            *self.threads[id.index()].insert(to.threads.intern(Thread { name, process, ..thread }))
        })
    }

    fn detail(&mut self, id: DetailId, to: &mut Symbols) -> DetailId {
        self.details[id.index()].unwrap_or_else(|| {
            let detail = self.from[id];
            let subject = detail.subject.map(|id| self.string(id, to));
            let holder = detail.holder.map(|id| self.thread(id, to));
            *self.details[id.index()].insert(to.details.intern(Detail { subject, holder, ..detail }))
        })
    }

    fn string(&mut self, id: StringId, to: &mut Symbols) -> StringId {
        *self.strings[id.index()].get_or_insert_with(|| to.strings.intern(&self.from[id]))
    }
}
