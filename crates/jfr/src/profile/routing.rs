//! Deciding which of a chunk's event types are read, and into which tables.

use std::time::Duration;

use hashbrown::{HashMap, HashSet};

use super::facts::{Census, Facts, modern_name};
use super::samples::Plan;
use super::sources::{ALLOCATION_SAMPLE, EXECUTION_SAMPLE, OUTSIDE_TLAB, SOURCES, Source, Weigh};
use super::tables::{TableIndex, Tables};
use crate::stored::Declared;
use crate::{Chunk, Type};

#[derive(Clone, Copy)]
pub(super) struct Target {
    pub table: TableIndex,
    /// The times in the file are the samples' own.
    pub is_timed: bool,
    /// The events' thread states say something. The JVM calls every thread runnable that it takes a sample of.
    pub has_states: bool,
}

/// Which table an event goes to. `None` is a table that was not asked for.
pub(super) enum Route {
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
        // A built-in type is declared once. Further types of its name would each cost a pass over the chunk.
        let mut planned = HashSet::new();
        let plan = |ty: &'c Type| {
            let source = self.source(ty)?;
            let is_costly = source.ty == ALLOCATION_SAMPLE || source.weigh == Weigh::Stored;
            if is_costly && !planned.insert(source.ty) {
                return None;
            }
            let route = match source.weigh {
                Weigh::Stored => Route::ByName(stored.clone()),
                _ if self.facts.is_stored => Route::Always(*stored.get(source.table)?),
                _ => self.route(ty, &source, tables)?,
            };
            if let Route::Always(target) = route {
                tables.expect(target.table, self.census.counts[ty.index], self.chunk.bytes().len());
            }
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
