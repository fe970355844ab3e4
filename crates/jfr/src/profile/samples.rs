//! Turning the events of one type into samples.

use std::borrow::Cow;
use std::time::Duration;

use hashbrown::HashMap;
use jlume_model::{Detail, DetailId, Filter, Sample, StackId, ThreadState, Timestamp};

use super::facts::is_native_image_sampler;
use super::first_allocations::FirstAllocations;
use super::layout::Layout;
use super::resolve::Resolver;
use super::routing::{Context, Route, Target};
use super::shape::Shape;
use super::sources::{ALLOCATION_SAMPLE, EXCEPTION_THROW, EXECUTION_SAMPLE, Source, Weigh};
use super::tables::{Bucket, Tables};
use crate::stored::timestamp;
use crate::{Chunk, Event, Kind, Object, Record, Type, stored};

// The slots of a plan's layout.
const TIME: usize = 0;
const THREAD: usize = 1;
const STACK: usize = 2;
const AMOUNT: usize = 3;
/// A stored sample's count, Datadog's scale, or a CPU-time sample's period.
const FACTOR: usize = 4;
/// Whether a CPU-time sample failed, or a stored sample has no time.
const FLAG: usize = 5;
// These four decide the table and the detail.
const SUBJECT: usize = 6;
const HOLDER: usize = 7;
const STATE: usize = 8;
const TABLE: usize = 9;
const SLOTS: usize = 10;

/// What is done to a type's stacks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stacks {
    AsRecorded,
    /// The sampler's own frames are on top.
    FromNativeImage,
    /// The JVM reports an `Error` twice: from `Throwable`'s constructor, and again from its own.
    OfThrowables,
}

/// An event's table and detail, or `None` if that table is not wanted.
type Class = Option<(Target, Option<DetailId>)>;

/// The events of one identity: what they resolve to, and those of them that have yet to be added to their table.
struct Pending {
    target: Target,
    /// Its count is 0 if there are none.
    sample: Sample,
    bucket: Bucket,
}

impl Pending {
    /// Adds what is pending to the table, and begins anew with an event that does not go with it.
    #[inline(never)]
    fn restart(&mut self, time: Timestamp, count: u32, weight: u64, tables: &mut Tables) {
        let table = &mut tables[self.target.table];
        if self.sample.count > 0 {
            table.add(self.sample);
        }
        self.sample = Sample { count, weight, time: self.target.is_timed.then_some(time), ..self.sample };
        self.bucket = table.bucket(time);
        if !self.bucket.takes(time, weight) {
            table.add(self.sample);
            (self.sample.count, self.bucket) = (0, Bucket::default());
        }
    }
}

/// How to read the events of one type in one chunk.
pub(super) struct Plan<'c> {
    chunk: &'c Chunk<'c>,
    ty: &'c Type,
    source: Source,
    layout: Layout<'c, SLOTS>,
    /// Set if events of equal identity differ only in time and amount.
    shape: Option<Shape>,
    route: Route,
    stacks: Stacks,
    is_stored: bool,
    /// The subject is text in the event itself, so no key stands for it.
    has_inline_subject: bool,
    first_allocations: Option<FirstAllocations>,
    details: HashMap<[u64; 4], Class>,
    pending: Vec<Pending>,
    /// By identity, the position in `pending`; `None` for events that are left out.
    identities: HashMap<(u64, u64), Option<u32>>,
}

impl<'c> Plan<'c> {
    pub fn new(context: &Context<'_, 'c>, ty: &'c Type, source: Source, route: Route) -> Self {
        let is_stored = context.facts.is_stored;
        let (amount, factor, flag) = match source.weigh {
            Weigh::Ticks(field) => (field, "samplingPeriod", "failed"),
            Weigh::Once => ("", "", ""),
            Weigh::Duration => ("duration", "", ""),
            Weigh::Bytes(field) => (field, "weight", ""),
            Weigh::Stored => ("weight", "count", "timeless"),
        };
        let thread = if ty.field("sampledThread").is_some() { "sampledThread" } else { "eventThread" };
        let state = if is_stored || ["cpu", "wall"].contains(&source.table) { "state" } else { "" };
        let (holder, table) = if source.ty.is_empty() { ("", "") } else { ("previousOwner", "table") };
        let names = [source.time, thread, "stackTrace", amount, factor, flag, source.subject, holder, state, table];
        let layout = Layout::new(context.chunk.metadata(), ty, names).trimmed();
        let may_weigh_the_past = source.ty == ALLOCATION_SAMPLE
            && context.chunk.offset() == 0
            && !(is_stored || context.facts.began_with_the_jvm);
        let first_allocations = may_weigh_the_past.then(|| FirstAllocations::find(context.chunk, ty)).flatten();
        let has_inline_subject = layout.field(SUBJECT).is_none() && ty.field(source.subject).is_some();
        let position = |slot| ty.position(&layout.field(slot)?.name);
        let is_plain = !has_inline_subject && layout.field(FACTOR).is_none() && source.table != "leak";
        let identity = [THREAD, STACK, FLAG, SUBJECT, HOLDER, STATE, TABLE].into_iter().filter_map(position);
        Self {
            chunk: context.chunk,
            ty,
            stacks: match source.ty {
                EXECUTION_SAMPLE if context.facts.is_native_image => Stacks::FromNativeImage,
                EXCEPTION_THROW if !is_stored => Stacks::OfThrowables,
                _ => Stacks::AsRecorded,
            },
            shape: Shape::new(ty, position(AMOUNT), identity)
                .filter(|_| is_plain && first_allocations.is_none() && position(TIME) == Some(0)),
            has_inline_subject,
            first_allocations,
            source,
            layout,
            route,
            is_stored,
            details: HashMap::new(),
            pending: Vec::new(),
            identities: HashMap::new(),
        }
    }

    /// Adds an event to its table, at the latest in [`Plan::finish`]. `None` means that it cannot be decoded.
    #[inline(always)]
    pub fn add(
        &mut self,
        record: Record,
        resolver: &mut Resolver<'c>,
        tables: &mut Tables,
        range: &Filter,
    ) -> Option<()> {
        let parts = self.shape.as_mut().and_then(|shape| shape.split(self.chunk.bytes(), record.body..record.end));
        let Some(parts) = parts else { return self.add_decoded(record, None, resolver, tables, range) };
        let (time, (count, weight)) = (self.time(parts.time), self.weigh(parts.amount));
        let Some(known) = self.identities.get(&parts.identity) else {
            return self.add_decoded(record, Some(parts.identity), resolver, tables, range);
        };
        let pending = known.map(|position| &mut self.pending[position as usize]);
        let Some(pending) = pending.filter(|it| !it.target.is_timed || range.covers(time)) else { return Some(()) };
        match pending.sample.count.checked_add(count) {
            Some(total) if pending.bucket.takes(time, weight) => {
                pending.sample.count = total;
                pending.sample.weight = pending.sample.weight.saturating_add(weight);
            }
            _ => pending.restart(time, count, weight, tables),
        }
        Some(())
    }

    pub fn finish(self, tables: &mut Tables) {
        for pending in self.pending.into_iter().filter(|pending| pending.sample.count > 0) {
            tables[pending.target.table].add(pending.sample);
        }
    }

    /// Adds an event field by field, and remembers what its identity stands for.
    #[inline(never)]
    fn add_decoded(
        &mut self,
        record: Record,
        identity: Option<(u64, u64)>,
        resolver: &mut Resolver<'c>,
        tables: &mut Tables,
        range: &Filter,
    ) -> Option<()> {
        let event = Event { record, object: Object::new(self.chunk, self.ty, record.input(self.chunk.bytes())) };
        let values = self.layout.read(&mut { event.input })?;
        let Some((target, detail)) = self.classify(&values, &event, resolver) else {
            self.identities.extend(identity.map(|identity| (identity, None)));
            return Some(());
        };
        let is_timed = target.is_timed && self.layout.field(TIME).is_some() && !(self.is_stored && values[FLAG] != 0);
        let time = is_timed.then(|| self.time(values[TIME]));
        if time.is_some_and(|time| !range.covers(time)) {
            return Some(());
        }
        let Some(stack) = self.stack(&values, resolver) else { return Some(()) };
        let thread = resolver.thread(self.layout.field(THREAD), values[THREAD]);
        let (count, weight) = self.weigh_decoded(&values, &event, resolver);
        let sample = Sample { stack, thread, detail, count, weight, time };
        let table = &mut tables[target.table];
        if let Some(identity) = identity {
            let mut pending = Pending { target, sample: Sample { count: 0, ..sample }, bucket: Bucket::default() };
            pending.restart(self.time(values[TIME]), count, weight, tables);
            self.identities.insert(identity, Some(self.pending.len().try_into().ok()?));
            self.pending.push(pending);
        } else if self.source.table == "leak" && !self.is_stored {
            table.add_object(sample, values[TIME]);
        } else {
            if matches!(self.source.weigh, Weigh::Ticks(_)) && self.layout.field(FACTOR).is_some() {
                let nanos = self.chunk.header().nanos(values[FACTOR].cast_signed());
                table.set_period(nanos.try_into().ok().map(Duration::from_nanos));
            }
            table.add(sample);
        }
        Some(())
    }

    #[inline(always)]
    fn time(&self, ticks: u64) -> Timestamp {
        timestamp(self.chunk.header().epoch_nanos(ticks.cast_signed()))
    }

    /// An event's count and weight, as far as its amount tells.
    #[inline(always)]
    fn weigh(&self, amount: u64) -> (u32, u64) {
        let nonnegative = |number: i64| if self.is_stored { number } else { number.max(0) }.cast_unsigned();
        match self.source.weigh {
            Weigh::Once => (1, 1),
            Weigh::Ticks(_) => {
                let ticks = u32::try_from(amount).unwrap_or(1).max(1);
                (ticks, ticks.into())
            }
            Weigh::Duration => (1, nonnegative(self.chunk.header().nanos(amount.cast_signed()))),
            Weigh::Bytes(_) | Weigh::Stored => (1, nonnegative(amount.cast_signed())),
        }
    }

    fn weigh_decoded(&self, values: &[u64; SLOTS], event: &Event, resolver: &mut Resolver) -> (u32, u64) {
        let (amount, factor) = (values[AMOUNT], values[FACTOR] as u32);
        if let Some(weight) = self.first_allocations.as_ref().and_then(|firsts| firsts.weight(event)) {
            resolver.note(FirstAllocations::NOTE);
            return (1, weight);
        }
        match self.source.weigh {
            Weigh::Stored => (factor, amount),
            Weigh::Bytes(_) if self.layout.field(FACTOR).is_some_and(|field| field.kind == Kind::Float) => {
                (1, (amount as f64 * f64::from(f32::from_bits(factor))) as u64)
            }
            _ => self.weigh(amount),
        }
    }

    /// `None` if the event is to be left out.
    #[inline]
    fn stack(&self, values: &[u64; SLOTS], resolver: &mut Resolver<'c>) -> Option<Option<StackId>> {
        if values[FLAG] != 0 && !self.is_stored {
            return Some(Some(resolver.broken_stack("the JVM could not walk the stack")));
        }
        let stack = resolver.stack(self.layout.field(STACK), values[STACK]);
        let symbols = &resolver.symbols;
        let top = |stack: StackId| symbols.name(symbols[stack].frame);
        match self.stacks {
            Stacks::AsRecorded => Some(stack),
            Stacks::OfThrowables => stack.is_none_or(|stack| top(stack) != "java.lang.Error.<init>").then_some(stack),
            Stacks::FromNativeImage => {
                let mut callers = std::iter::successors(stack, |stack| symbols[*stack].parent);
                Some(callers.find(|stack| !is_native_image_sampler(top(*stack))))
            }
        }
    }

    #[inline]
    fn classify(&mut self, values: &[u64; SLOTS], event: &Event<'c>, resolver: &mut Resolver<'c>) -> Class {
        let key = [values[SUBJECT], values[HOLDER], values[STATE], values[TABLE]];
        if let Some(known) = self.details.get(&key) {
            return *known;
        }
        let found = self.classify_anew(values, event, resolver);
        if !self.has_inline_subject {
            self.details.insert(key, found);
        }
        found
    }

    fn classify_anew(&self, values: &[u64; SLOTS], event: &Event<'c>, resolver: &mut Resolver<'c>) -> Class {
        let state = match self.layout.field(STATE) {
            Some(_) if self.is_stored => stored::state_of_key(values[STATE]),
            Some(_) => resolver.text(|| event.get("state").into_str()).and_then(|name| thread_state(&name)),
            None => None,
        };
        let target = match &self.route {
            Route::Always(target) => *target,
            Route::ByState { wall, .. } if state.is_some() => (*wall)?,
            Route::ByState { stateless, .. } => (*stateless)?,
            Route::ByName(tables) => *tables.get(&*resolver.text(|| event.get("table").into_str())?)?,
        };
        let subject = match self.source.subject {
            "host" => resolver.text(|| endpoint(event)),
            field => resolver.subject(event, field),
        };
        let detail = Detail {
            subject: subject.map(|text| resolver.symbols.strings.intern(&text)),
            state: self.source.state.or(state.filter(|_| target.has_states)),
            holder: resolver.thread(self.layout.field(HOLDER), values[HOLDER]),
        };
        Some((target, (detail != Detail::default()).then(|| resolver.symbols.details.intern(detail))))
    }
}

/// The states that async-profiler and Datadog's profiler give wall-clock samples.
fn thread_state(name: &str) -> Option<ThreadState> {
    Some(match name.strip_prefix("STATE_").unwrap_or(name) {
        "RUNNABLE" => ThreadState::Running,
        "CONTENDED" => ThreadState::Monitor,
        "PARKED" => ThreadState::Parked,
        "SYSCALL" => ThreadState::Io,
        "SLEEPING" if !name.starts_with("STATE_") => ThreadState::Sleeping,
        // async-profiler calls every thread that is off the CPU sleeping.
        "SLEEPING" | "WAITING" => ThreadState::Waiting,
        _ => return None,
    })
}

/// The other end of a socket.
fn endpoint<'c>(event: &Event<'c>) -> Option<Cow<'c, str>> {
    let host =
        event.get("host").into_str().filter(|host| !host.is_empty()).or_else(|| event.get("address").into_str())?;
    Some(match event.get("port").as_i64() {
        Some(port @ 1..) => format!("{host}:{port}").into(),
        _ => host,
    })
}
