//! Spans and counters: what happened beside the samples.

use std::cmp::Reverse;
use std::fmt::Write;
use std::time::Duration;

use hashbrown::HashMap;
use jlume_model::{Filter, Profile, Span, SpanKind, StringId, ThreadId, Timestamp, Unit};

use super::Times;
use super::facts::modern_name;
use super::resolve::Resolver;
use crate::stored::timestamp;
use crate::{Chunk, Event, Record, Type, Value, stored};

/// How many custom spans a bounded profile keeps.
const CUSTOM_SPANS: usize = 50_000;
/// The longest text of one field in a custom span's description, in characters.
const FIELD_CHARS: usize = 200;

/// A field whose readings make a counter.
pub(super) struct Gauge {
    ty: &'static str,
    field: &'static str,
    counter: &'static str,
    unit: Unit,
    scale: f64,
}

const fn gauge(ty: &'static str, field: &'static str, counter: &'static str, unit: Unit) -> Gauge {
    Gauge { ty, field, counter, unit, scale: 1.0 }
}

const GAUGES: [Gauge; 10] = [
    gauge("jdk.CPULoad", "jvmUser", "cpu.user", Unit::Ratio),
    gauge("jdk.CPULoad", "jvmSystem", "cpu.system", Unit::Ratio),
    gauge("jdk.CPULoad", "machineTotal", "cpu.machine", Unit::Ratio),
    Gauge { scale: 1e6, ..gauge("jdk.CompilerStatistics", "totalTimeSpent", "compilation.time", Unit::Nanoseconds) },
    gauge("jdk.ExceptionStatistics", "throwables", "exceptions.created", Unit::Count),
    gauge("jdk.JavaThreadStatistics", "activeCount", "threads.live", Unit::Count),
    gauge("jdk.ClassLoadingStatistics", "loadedClassCount", "classes.loaded", Unit::Count),
    gauge("jdk.CodeCacheFull", "fullCount", "code-cache.full", Unit::Count),
    gauge("jdk.DirectBufferStatistics", "memoryUsed", "memory.direct", Unit::Bytes),
    gauge("jdk.ResidentSetSize", "size", "memory.resident", Unit::Bytes),
];

/// What a type's events add to the timeline.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Gauges,
    Heap,
    Throttling,
    Collection,
    Pause,
    SafepointEntry,
    Operation,
    Custom,
    StoredSpan,
    StoredReading,
}

impl Role {
    fn of(ty: &Type, is_stored: bool) -> Option<Self> {
        /// The events of the JDK and of profilers, as against an application's.
        const BUILT_IN: [&str; 5] = ["jdk.", "profiler.", "datadog.", "com.datadog.", "jlume."];

        Some(match modern_name(ty) {
            name if is_stored && stored::SPANS.contains(&name) => Self::StoredSpan,
            stored::READING => Self::StoredReading,
            "jdk.GCHeapSummary" => Self::Heap,
            "jdk.ContainerCPUThrottling" => Self::Throttling,
            "jdk.GarbageCollection" => Self::Collection,
            "jdk.GCPhasePause" => Self::Pause,
            "jdk.SafepointBegin" => Self::SafepointEntry,
            "jdk.ExecuteVMOperation" => Self::Operation,
            "profiler.Span" | "profiler.Window" | "datadog.Endpoint" => Self::Custom,
            name if GAUGES.iter().any(|gauge| gauge.ty == name) => Self::Gauges,
            name if ty.is_event() && !BUILT_IN.iter().any(|prefix| name.starts_with(prefix)) => Self::Custom,
            _ => return None,
        })
    }
}

pub(super) struct Timeline {
    times: Times,
    custom: Vec<Span>,
    /// Custom events of the present chunk, of which only the longest may be worth describing.
    candidates: Vec<(Duration, Record)>,
    /// Once custom spans have been dropped, the length that a new one must exceed.
    shortest: Option<Duration>,
    /// The present chunk's pauses, as the id of their collection and their index among the spans.
    pauses: Vec<(i64, usize)>,
    causes: HashMap<i64, StringId>,
    /// The cgroup's total of throttled nanoseconds.
    throttling: Vec<(Timestamp, u64)>,
}

impl Timeline {
    pub fn new(times: Times) -> Self {
        let (custom, candidates, pauses, causes, throttling) = Default::default();
        Self { times, custom, candidates, shortest: None, pauses, causes, throttling }
    }

    /// By type index.
    pub fn roles(&self, chunk: &Chunk) -> Vec<Option<Role>> {
        let is_stored = stored::is_stored(chunk);
        let role = |ty| (self.times != Times::Dropped).then(|| Role::of(ty, is_stored))?;
        chunk.metadata().types.iter().map(role).collect()
    }

    /// An event that lacks what its role needs is left out, which is what `None` says.
    pub fn add<'c>(
        &mut self,
        role: Role,
        event: &Event<'c>,
        range: &Filter,
        resolver: &mut Resolver<'c>,
        profile: &mut Profile,
    ) -> Option<()> {
        let start = timestamp(event.start_nanos()?);
        let duration = duration(event);
        let mut read = |name: &str, unit, value: Value, scale| {
            value.as_f64().inspect(|value| profile.counter_mut(name, unit).points.push((start, value * scale)));
        };
        let span = |kind, name| Span { kind, name, description: None, thread: None, start, duration };
        match role {
            Role::Custom => {
                let is_inside =
                    range.covers(start) || range.from.is_some_and(|from| start < from && start.after(duration) >= from);
                if is_inside && self.shortest.is_none_or(|shortest| duration > shortest) {
                    self.candidates.push((duration, event.record));
                    self.shortest = self.shortest.max(trim(&mut self.candidates, self.times, 2, |it| it.0));
                }
            }
            Role::Gauges => {
                for gauge in GAUGES.iter().filter(|gauge| gauge.ty == modern_name(event.ty())) {
                    read(gauge.counter, gauge.unit, event.get(gauge.field), gauge.scale);
                }
            }
            Role::Heap => {
                read("heap.used", Unit::Bytes, event.get("heapUsed"), 1.0);
                if resolver.text(|| event.get("when").into_str())? == "After GC" {
                    read("heap.used.after-gc", Unit::Bytes, event.get("heapUsed"), 1.0);
                    read("heap.committed", Unit::Bytes, event.get("heapSpace").get("committedSize"), 1.0);
                }
            }
            Role::Throttling => self.throttling.push((start, event.get("cpuThrottledTime").as_i64()?.try_into().ok()?)),
            Role::Collection => _ = self.causes.insert(event.get("gcId").as_i64()?, text(event, "cause", resolver)?),
            Role::Pause => {
                let pause = span(SpanKind::GcPause, text(event, "name", resolver)?);
                self.pauses.extend(event.get("gcId").as_i64().map(|id| (id, profile.spans.len())));
                profile.spans.push(pause);
            }
            Role::SafepointEntry => {
                profile.spans.push(span(SpanKind::Safepoint, resolver.symbols.strings.intern("Reaching a safepoint")));
            }
            Role::Operation if !event.get("safepoint").is_true() => {}
            Role::Operation => profile.spans.push(span(SpanKind::Safepoint, text(event, "operation", resolver)?)),
            Role::StoredSpan => {
                let (kind, name) = stored::span_kind(event)?;
                profile.spans.push(Span {
                    description: text(event, "description", resolver),
                    thread: thread(event, resolver),
                    duration: Duration::from_nanos(event.raw(1)?),
                    ..span(kind, text(event, name, resolver)?)
                });
            }
            Role::StoredReading => {
                let name = resolver.text(|| event.get("name").into_str())?;
                let counter = profile.counters.iter_mut().find(|counter| counter.name == name)?;
                counter.points.push((start, event.get("value").as_f64()?));
            }
        }
        Some(())
    }

    pub fn finish_chunk<'c>(&mut self, chunk: &'c Chunk<'c>, resolver: &mut Resolver<'c>, profile: &mut Profile) {
        for (id, index) in self.pauses.drain(..) {
            profile.spans[index].description = self.causes.get(&id).copied();
        }
        self.causes.clear();
        self.shortest = self.shortest.max(trim(&mut self.candidates, self.times, 1, |it| it.0));
        let events = self.candidates.drain(..).filter_map(|(_, record)| chunk.event(record));
        self.custom.extend(events.filter_map(|event| custom_span(&event, resolver)));
        self.shortest = self.shortest.max(trim(&mut self.custom, self.times, 1, |span| span.duration));
    }

    pub fn merge(&mut self, later: Self, import: impl FnMut(&Span) -> Span) {
        self.custom.extend(later.custom.iter().map(import));
        let trimmed = trim(&mut self.custom, self.times, 1, |span| span.duration);
        self.shortest = self.shortest.max(later.shortest).max(trimmed);
        self.throttling.extend(later.throttling);
    }

    pub fn finish(mut self, profile: &mut Profile) {
        if let Some(shortest) = self.shortest {
            profile.provenance.note(format!(
                "To bound memory, only the {CUSTOM_SPANS} longest custom events are spans, from {shortest:.1?} up; \
                 a part chosen with --from and --to has shorter ones."
            ));
        }
        profile.spans.append(&mut self.custom);
        self.throttling.sort_unstable();
        for (time, total) in &self.throttling {
            profile.counter_mut("cpu.throttled", Unit::Nanoseconds).points.push((*time, *total as f64));
        }
        // The JVM reads only the total, so where the stops lay between two readings is not known.
        for pair in self.throttling.windows(2).filter(|pair| pair[1].1 > pair[0].1) {
            let (start, interval) = (pair[0].0, pair[1].0.since(pair[0].0));
            let strings = &mut profile.symbols.strings;
            profile.spans.push(Span {
                kind: SpanKind::Throttling,
                name: strings.intern("CPU throttled"),
                description: Some(strings.intern(&format!("the sum of all stops in the next {interval:.1?}"))),
                thread: None,
                start,
                duration: Duration::from_nanos(pair[1].1 - pair[0].1).min(interval),
            });
        }
        profile.spans.sort_by_key(|span| span.start);
        profile.counters.iter_mut().for_each(|counter| counter.points.sort_by_key(|(time, _)| *time));
    }
}

/// In a bounded profile, once there are more than `slack` times too many items, keeps the longest. Returns the length
/// of the longest that it dropped.
fn trim<T>(items: &mut Vec<T>, times: Times, slack: usize, length: impl Fn(&T) -> Duration) -> Option<Duration> {
    if times != Times::Bounded || items.len() <= slack * CUSTOM_SPANS {
        return None;
    }
    let dropped = length(items.select_nth_unstable_by_key(CUSTOM_SPANS, |item| Reverse(length(item))).1);
    items.truncate(CUSTOM_SPANS);
    Some(dropped)
}

#[inline]
fn duration(event: &Event) -> Duration {
    Duration::from_nanos(event.duration_nanos().and_then(|nanos| nanos.try_into().ok()).unwrap_or(0))
}

fn text<'c>(event: &Event<'c>, field: &str, resolver: &mut Resolver<'c>) -> Option<StringId> {
    resolver.text(|| event.get(field).into_str()).map(|text| resolver.symbols.strings.intern(&text))
}

fn thread(event: &Event, resolver: &mut Resolver) -> Option<ThreadId> {
    let position = event.ty().position("eventThread")?;
    resolver.thread(event.ty().fields.get(position), event.raw(position)?)
}

fn custom_span<'c>(event: &Event<'c>, resolver: &mut Resolver<'c>) -> Option<Span> {
    let name = resolver.text(|| Some((*event.ty().name).into()))?;
    let mut description = String::new();
    let mut fields = event.fields();
    // The budget for text is charged with each field's name and whole value, however little of it is kept.
    while let Some(entry) = resolver.text(|| {
        let is_own = |name: &str| !["startTime", "duration", "eventThread", "stackTrace"].contains(&name);
        let (field, value) = fields.find(|(field, _)| is_own(&field.name))?;
        Some(field_text(&value).map(|text| format!("{}={text}", field.name)).unwrap_or_default().into())
    }) {
        let end = entry.char_indices().nth(FIELD_CHARS).map_or(entry.len(), |(at, _)| at);
        let separator = if description.is_empty() || entry.is_empty() { "" } else { ", " };
        let _ = write!(description, "{separator}{}", &entry[..end]);
    }
    Some(Span {
        kind: SpanKind::Custom,
        name: resolver.symbols.strings.intern(&name),
        description: (!description.is_empty()).then(|| resolver.symbols.strings.intern(&description)),
        thread: thread(event, resolver),
        start: timestamp(event.start_nanos()?),
        duration: duration(event),
    })
}

/// A primitive's value, a class's name or a thread's.
fn field_text(value: &Value) -> Option<String> {
    Some(match value {
        Value::String(text) => text.to_string(),
        Value::Boolean(flag) => flag.to_string(),
        Value::Char(unit) => String::from_utf16_lossy(&[*unit]),
        Value::Float(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        Value::Object(object) => match object.get("name").as_str() {
            Some(class) => class.replace('/', "."),
            None => object.get("javaName").as_str()?.to_owned(),
        },
        _ => value.as_i64()?.to_string(),
    })
}
