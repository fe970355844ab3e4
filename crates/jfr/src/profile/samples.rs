//! Turning the events of one type into samples.

use std::borrow::Cow;
use std::time::Duration;

use hashbrown::HashMap;
use jlume_model::{Detail, DetailId, Filter, Sample, StackId, ThreadId, ThreadState};

use super::facts::{Census, Facts, is_native_image_sampler, modern_name};
use super::first_allocations::FirstAllocations;
use super::layout::Layout;
use super::resolve::Resolver;
use super::sources::{ALLOCATION_SAMPLE, EXCEPTION_THROW, EXECUTION_SAMPLE, OUTSIDE_TLAB, SOURCES, Source, Weigh};
use super::tables::{TableIndex, Tables};
use super::timestamp;
use crate::stored::{self, Declared};
use crate::{Chunk, Event, Kind, Type};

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

#[derive(Clone, Copy)]
struct Target {
    table: TableIndex,
    /// The times in the file are the samples' own.
    is_timed: bool,
    /// The events' thread states say something. The JVM calls every thread runnable that it takes a sample of.
    has_states: bool,
}

/// Which table an event goes to. `None` is a table that was not asked for.
enum Route {
    Always(Target),
    /// async-profiler tells its wall-clock samples from its others by giving them a thread state.
    ByState {
        stateless: Option<Target>,
        wall: Option<Target>,
    },
    /// A stored sample names its table.
    ByName(HashMap<String, Target>),
}

/// What plans are made from.
pub(super) struct Context<'a, 'c> {
    pub chunk: &'c Chunk<'c>,
    pub census: &'a Census<'c>,
    pub facts: &'a Facts,
    /// The tables of a stored profile.
    pub declared: &'a [Declared],
    /// The only table or type that is wanted.
    pub event: Option<&'a str>,
}

impl<'c> Context<'_, 'c> {
    /// By type index, the plan for each type that has events which are wanted.
    pub fn plans(&self, tables: &mut Tables) -> Vec<Option<Box<Plan<'c>>>> {
        let wanted = self.declared.iter().filter(|declared| self.wants(&declared.event.name));
        let stored: HashMap<_, _> = wanted
            .map(|it| {
                (
                    it.event.name.clone(),
                    Target { table: tables.declare(&it.event), is_timed: it.is_timed, has_states: true },
                )
            })
            .collect();
        let plan = |ty: &'c Type| {
            let source = self.source(ty)?;
            let route = match source.weigh {
                Weigh::Stored => Route::ByName(stored.clone()),
                _ if self.facts.is_stored => Route::Always(*stored.get(source.table)?),
                _ => self.route(ty, &source, tables)?,
            };
            Some(Box::new(Plan::new(self, ty, source, route)))
        };
        self.chunk.metadata().types.iter().map(plan).collect()
    }

    fn wants(&self, table: &str) -> bool {
        self.event.is_none_or(|event| event == table)
    }

    fn source(&self, ty: &Type) -> Option<Source> {
        if self.census.counts[ty.index] == 0 {
            return None;
        }
        let known = SOURCES.iter().find(|source| source.ty == modern_name(ty)).copied();
        let other = || self.census.has_stack[ty.index].then_some(Source::new("", "", Weigh::Duration, ""));
        let source = known.or_else(other)?;
        Some(match source.weigh {
            Weigh::Duration if ty.field("duration").is_none() => Source { weigh: Weigh::Once, ..source },
            // Before JDK 21, an old-object sample does not say how large the object is.
            Weigh::Bytes(size) if ty.field(size).is_none() => Source { weigh: Weigh::Once, ..source },
            _ => source,
        })
    }

    fn route(&self, ty: &Type, source: &Source, tables: &mut Tables) -> Option<Route> {
        let facts = self.facts;
        let mut target = |name: &str, period: Option<Duration>, claim: Option<&'static str>| {
            let event = jlume_model::Event { name: name.to_owned(), unit: source.weigh.unit(), period };
            let is_wanted = self.wants(name) || claim.is_some_and(|name| self.wants(name));
            let has_states = name == "wall" || source.table == "wall";
            is_wanted.then(|| Target {
                table: tables.open(event, claim, source.ty.is_empty()),
                is_timed: true,
                has_states,
            })
        };
        let name = modern_name(ty);
        let period = match source.table {
            "cpu" => facts.cpu_period.filter(|_| name != "jdk.CPUTimeSample"),
            "wall" => facts.wall_period.or_else(|| facts.profiler.wall_period()),
            _ => None,
        };
        let always = if source.table.is_empty() || self.event == Some(name) {
            target(name, period, None)
        } else if self.is_superseded(source) {
            None
        } else if name == EXECUTION_SAMPLE && facts.is_async_profiler {
            let (table, period) = facts.profiler.table();
            let stateless = target(table, period, None);
            if let Some(period) = facts.profiler.wall.filter(|_| table != "wall") {
                return Some(Route::ByState { stateless, wall: target("wall", Some(period), None) });
            }
            stateless
        } else if name == EXECUTION_SAMPLE && facts.is_native_image {
            target("execution", period, None)
        } else if source.stands_aside {
            target(name, period, Some(source.table))
        } else {
            target(source.table, period, None)
        };
        always.map(Route::Always)
    }

    fn is_superseded(&self, source: &Source) -> bool {
        let yields = |source: &Source| source.yields_to.iter().any(|better| self.census.has(better));
        // Large allocations go with the TLAB events, and so yield only to samples that do not yield to those.
        let samples_yield = || SOURCES.iter().any(|other| other.ty == ALLOCATION_SAMPLE && yields(other));
        yields(source) && !(source.ty == OUTSIDE_TLAB && samples_yield())
    }
}

/// What is done to a type's stacks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stacks {
    AsRecorded,
    /// The sampler's own frames are on top.
    FromNativeImage,
    /// The JVM reports an `Error` twice: from `Throwable`'s constructor, and again from its own.
    OfThrowables,
}

/// How to read the events of one type in one chunk.
pub(super) struct Plan<'c> {
    source: Source,
    layout: Layout<'c, SLOTS>,
    route: Route,
    stacks: Stacks,
    is_stored: bool,
    /// The subject is text in the event itself, so no key stands for it.
    has_inline_subject: bool,
    first_allocations: Option<FirstAllocations>,
    details: HashMap<[u64; 4], Option<(Target, Option<DetailId>)>>,
    last_thread: Option<(u64, Option<ThreadId>)>,
}

impl<'c> Plan<'c> {
    fn new(context: &Context<'_, 'c>, ty: &'c Type, source: Source, route: Route) -> Self {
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
        Self {
            stacks: match source.ty {
                EXECUTION_SAMPLE if context.facts.is_native_image => Stacks::FromNativeImage,
                EXCEPTION_THROW if !is_stored => Stacks::OfThrowables,
                _ => Stacks::AsRecorded,
            },
            has_inline_subject: layout.field(SUBJECT).is_none() && ty.field(source.subject).is_some(),
            first_allocations: may_weigh_the_past.then(|| FirstAllocations::find(context.chunk, ty)).flatten(),
            source,
            layout,
            route,
            is_stored,
            details: HashMap::new(),
            last_thread: None,
        }
    }

    /// Adds an event to its table. `None` means that it cannot be decoded.
    #[inline]
    pub fn add(
        &mut self,
        event: &Event<'c>,
        resolver: &mut Resolver<'c>,
        tables: &mut Tables,
        range: &Filter,
    ) -> Option<()> {
        let values = self.layout.read(&mut { event.input })?;
        let Some((target, detail)) = self.classify(&values, event, resolver) else { return Some(()) };
        let header = event.chunk.header();
        let is_timed = target.is_timed && self.layout.field(TIME).is_some() && !(self.is_stored && values[FLAG] != 0);
        let time =
            (is_timed && tables.needs_times()).then(|| timestamp(header.epoch_nanos(values[TIME].cast_signed())));
        if time.is_some_and(|time| !range.covers(time)) {
            tables[target.table].is_kept = true;
            return Some(());
        }
        let Some(stack) = self.stack(&values, resolver) else { return Some(()) };
        let thread = match self.last_thread {
            Some((key, thread)) if key == values[THREAD] => thread,
            _ => {
                self.last_thread.insert((values[THREAD], resolver.thread(self.layout.field(THREAD), values[THREAD]))).1
            }
        };
        let (count, weight) = self.weigh(&values, event, resolver);
        let table = &mut tables[target.table];
        let sample = Sample { stack, thread, detail, count, weight, time };
        if self.source.table == "leak" && !self.is_stored {
            table.add_object(sample, values[TIME]);
            return Some(());
        }
        if matches!(self.source.weigh, Weigh::Ticks(_)) && self.layout.field(FACTOR).is_some() {
            table.set_period(u64::try_from(header.nanos(values[FACTOR].cast_signed())).ok().map(Duration::from_nanos));
        }
        table.add(sample);
        Some(())
    }

    #[inline]
    fn weigh(&self, values: &[u64; SLOTS], event: &Event, resolver: &mut Resolver) -> (u32, u64) {
        let amount = values[AMOUNT];
        let nonnegative = |number: i64| if self.is_stored { number } else { number.max(0) }.cast_unsigned();
        match self.source.weigh {
            Weigh::Once => (1, 1),
            Weigh::Ticks(_) => {
                let ticks = u32::try_from(amount).unwrap_or(1).max(1);
                (ticks, ticks.into())
            }
            Weigh::Duration => (1, nonnegative(event.chunk.header().nanos(amount.cast_signed()))),
            Weigh::Stored => (values[FACTOR] as u32, amount),
            Weigh::Bytes(_) if self.layout.field(FACTOR).is_some_and(|field| field.kind == Kind::Float) => {
                (1, (amount as f64 * f64::from(f32::from_bits(values[FACTOR] as u32))) as u64)
            }
            Weigh::Bytes(_) => match self.first_allocations.as_ref().and_then(|firsts| firsts.weight(event)) {
                Some(weight) => {
                    resolver.note(FirstAllocations::NOTE);
                    (1, weight)
                }
                None => (1, nonnegative(amount.cast_signed())),
            },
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
    fn classify(
        &mut self,
        values: &[u64; SLOTS],
        event: &Event<'c>,
        resolver: &mut Resolver<'c>,
    ) -> Option<(Target, Option<DetailId>)> {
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

    fn classify_anew(
        &self,
        values: &[u64; SLOTS],
        event: &Event<'c>,
        resolver: &mut Resolver<'c>,
    ) -> Option<(Target, Option<DetailId>)> {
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
