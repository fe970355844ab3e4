//! What must be known of a chunk before its samples can be understood.

use std::time::Duration;

use hashbrown::HashSet;
use jlume_model::Provenance;

use crate::stored::timestamp;
use crate::{Chunk, Event, Record, Recording, Type, Value, stored};

/// Types that describe the recording, and have few events.
const DESCRIBING: [&str; 5] = [
    "jdk.ActiveSetting",
    "jdk.JVMInformation",
    "jdk.DataLoss",
    "jdk.CPUTimeSamplesLost",
    "datadog.DatadogProfilerConfig",
];

/// async-profiler's interval for CPU time and for wall-clock time, where its settings say 0.
const DEFAULT_CPU_INTERVAL: Duration = Duration::from_millis(10);
const DEFAULT_WALL_INTERVAL: Duration = Duration::from_millis(50);

/// Whether a type has this name of today's. JDK 9 and 10 put `com.oracle.` before it.
pub(super) fn is_named(ty: &Type, name: &str) -> bool {
    modern_name(ty) == name
}

pub(super) fn modern_name(ty: &Type) -> &str {
    ty.name.strip_prefix("com.oracle.").filter(|name| name.starts_with("jdk.")).unwrap_or(&ty.name)
}

/// What one quick pass over a chunk finds.
pub(super) struct Census<'c> {
    /// The types that have events.
    names: HashSet<&'c str>,
    /// By type index.
    pub counts: Vec<u64>,
    /// By type index, whether any event has a stack.
    pub has_stack: Vec<bool>,
    /// The events that describe the recording.
    pub rare: Vec<Event<'c>>,
}

impl<'c> Census<'c> {
    pub fn take(chunk: &'c Chunk<'c>) -> Self {
        let types = &chunk.metadata().types;
        let describes = |ty: &Type| DESCRIBING.contains(&modern_name(ty)) || stored::is_declaration(ty);
        // Until a type is settled, its events are looked at. Then they are only counted.
        let is_rare: Vec<_> = types.iter().map(describes).collect();
        let stack_fields: Vec<_> = types.iter().map(|ty| ty.position("stackTrace")).collect();
        let mut is_settled: Vec<_> =
            types.iter().map(|ty| !is_rare[ty.index] && stack_fields[ty.index].is_none()).collect();
        let (mut counts, mut has_stack, mut rare) = (vec![0; types.len()], vec![false; types.len()], Vec::new());
        for record in chunk.records().filter(|record| record.type_id > Record::CHECKPOINT) {
            let Some(index) = chunk.metadata().index_of(record.type_id) else { continue };
            counts[index] += 1;
            if is_settled[index] {
                continue;
            }
            let event = chunk.event(record);
            if is_rare[index] {
                rare.extend(event);
            } else if event.zip(stack_fields[index]).and_then(|(event, at)| event.raw(at)).is_some_and(|key| key != 0) {
                (has_stack[index], is_settled[index]) = (true, true);
            }
        }
        let names = types.iter().filter(|ty| counts[ty.index] > 0).map(modern_name).collect();
        Self { names, counts, has_stack, rare }
    }

    /// Whether the chunk has an event of this type.
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    fn of_type(&self, name: &'static str) -> impl Iterator<Item = &Event<'c>> {
        self.rare.iter().filter(move |event| is_named(event.ty(), name))
    }
}

/// The settings of async-profiler, which writes them only in the first chunk of a recording.
#[derive(Clone, Debug, Default)]
pub(super) struct ProfilerSettings {
    /// What its execution samples are samples of.
    pub event: String,
    interval: Option<Duration>,
    /// Set if it took wall-clock samples beside those of `event`.
    pub wall: Option<Duration>,
}

impl ProfilerSettings {
    fn read<'c>(events: impl Iterator<Item = Event<'c>>) -> Option<Self> {
        let mut settings: Option<Self> = None;
        for event in events.filter(|event| is_named(event.ty(), "jdk.ActiveSetting")) {
            let (settings, value) = (settings.get_or_insert_default(), event.get("value"));
            let nanos = value.as_str().and_then(|text| text.parse().ok()).map(Duration::from_nanos);
            match event.get("name").as_str() {
                Some("event") => settings.event = value.as_str().unwrap_or_default().to_owned(),
                Some("interval") => settings.interval = nanos.filter(|nanos| !nanos.is_zero()),
                Some("wall") => settings.wall = nanos.map(|it| if it.is_zero() { DEFAULT_WALL_INTERVAL } else { it }),
                _ => {}
            }
        }
        settings
    }

    /// The period of its wall-clock samples.
    pub fn wall_period(&self) -> Option<Duration> {
        self.wall.or_else(|| (self.event == "wall").then(|| self.interval.unwrap_or(DEFAULT_WALL_INTERVAL)))
    }

    /// The table that its execution samples belong in, and their period.
    pub fn table(&self) -> (&str, Option<Duration>) {
        match self.event.as_str() {
            "" if self.wall.is_some() => ("wall", self.wall),
            "" => ("cpu", None),
            "cpu" | "cpu-clock" | "itimer" | "ctimer" => ("cpu", self.interval.or(Some(DEFAULT_CPU_INTERVAL))),
            "wall" => ("wall", self.wall_period()),
            event => (event, None),
        }
    }
}

/// What is known of the writer of the present chunk.
#[derive(Debug, Default)]
pub(super) struct Facts {
    /// jlume wrote it.
    pub is_stored: bool,
    /// async-profiler wrote it, or Datadog's profiler, which descends from it.
    pub is_async_profiler: bool,
    pub is_native_image: bool,
    pub profiler: ProfilerSettings,
    /// The period of the JDK's or Datadog's execution samples.
    pub cpu_period: Option<Duration>,
    /// The period of Datadog's wall-clock samples.
    pub wall_period: Option<Duration>,
    /// The JVM was told to record from its start.
    pub began_with_the_jvm: bool,
}

fn is_async_profiler(chunk: &Chunk) -> bool {
    chunk.metadata().by_name("profiler.types.LogLevel").is_some()
}

impl Facts {
    /// What the chunks before the one at `index` say of it.
    pub fn before(recording: &Recording, index: usize) -> Self {
        /// The settings come right after a few events about the machine.
        const LEADING_EVENTS: usize = 200;

        let chunks = (0..=index).rev().map_while(|index| recording.chunk(index).ok().filter(is_async_profiler));
        let profiler = chunks.filter_map(|chunk| ProfilerSettings::read(chunk.events().take(LEADING_EVENTS))).next();
        Self { profiler: profiler.unwrap_or_default(), ..Self::default() }
    }

    pub fn update(&mut self, chunk: &Chunk, census: &Census) {
        self.is_stored = stored::is_stored(chunk);
        self.is_async_profiler = is_async_profiler(chunk);
        if let Some(settings) = ProfilerSettings::read(census.rare.iter().copied()).filter(|_| self.is_async_profiler) {
            self.profiler = settings;
        }
        let jvm = census.of_type("jdk.JVMInformation").next();
        self.is_native_image = jvm.is_some_and(|jvm| jvm.get("jvmName").as_str() == Some("Substrate VM"))
            || (jvm.is_none() && begins_in_native_image_sampler(chunk, census));
        self.began_with_the_jvm = jvm
            .is_some_and(|jvm| jvm.get("jvmArguments").as_str().is_some_and(|it| it.contains("StartFlightRecording")));

        let datadog = census.of_type("datadog.DatadogProfilerConfig").next();
        let interval = |field| {
            let millis = datadog?.get(field).as_i64().filter(|millis| *millis > 0)?;
            Some(Duration::from_millis(millis.cast_unsigned()))
        };
        self.cpu_period = interval("cpuInterval").or_else(|| execution_period(chunk, census));
        self.wall_period = interval("wallInterval");
    }

    /// Where a chunk from another writer came from, and what it says it lost.
    pub fn provenance(&self, chunk: &Chunk, census: &Census) -> Provenance {
        let header = chunk.header();
        let sampler = match self.is_async_profiler {
            true if chunk.metadata().by_name("datadog.ExecutionSample").is_some() => "Datadog's profiler",
            true => "async-profiler",
            false => "Flight Recorder",
        };
        let start = Some(timestamp(header.start_nanos)).filter(|_| header.start_nanos > 0);
        let end = if header.is_finished() {
            header.start_nanos.checked_add(header.duration_nanos)
        } else {
            chunk.events().filter_map(|event| event.start_nanos()).max()
        };
        let end = end.filter(|end| *end > 0).map(timestamp).max(start);
        let mut provenance = Provenance { sampler: Some(sampler.to_owned()), start, end, ..Provenance::default() };
        if let Some(jvm) = census.of_type("jdk.JVMInformation").next() {
            // A native image lists only its arguments there.
            provenance.target = jvm.get("javaArguments").as_str().filter(|_| !self.is_native_image).and_then(program);
            provenance.pid = jvm.get("pid").as_i64().and_then(|pid| pid.try_into().ok());
            provenance.runtime = runtime(&jvm.get("jvmName"), &jvm.get("jvmVersion"));
        }
        for lost in census.of_type("jdk.CPUTimeSamplesLost") {
            let samples = lost.get("lostSamples").as_i64().and_then(|count| count.try_into().ok());
            provenance.lose("the JVM's queue of CPU-time samples was full", samples.unwrap_or(0));
        }
        if self.is_native_image && census.has("jdk.ExecutionSample") {
            provenance.note(
                "A native image's execution samples are not CPU time: they also count threads that mostly sleep. \
                 For CPU time, use jlume record on the process.",
            );
        }
        if census.has("jdk.DataLoss") {
            provenance.note(
                "The JVM dropped events that it could not write in time; \
                 give it more room with -XX:FlightRecorderOptions:memorysize.",
            );
        }
        provenance
    }
}

/// The classes in which a native image takes an execution sample at a safepoint check.
pub(super) fn is_native_image_sampler(name: &str) -> bool {
    name.strip_prefix("com.oracle.svm.core.thread.").is_some_and(|class| {
        ["ThreadingSupportImpl", "RecurringCallbackSupport", "Safepoint"].iter().any(|stem| class.starts_with(stem))
    })
}

fn begins_in_native_image_sampler(chunk: &Chunk, census: &Census) -> bool {
    let top_class = || {
        let sample = chunk.events().find(|event| is_named(event.ty(), "jdk.ExecutionSample"))?;
        let frame = sample.get("stackTrace").get("frames").items().next()?;
        Some(frame.get("method").get("type").get("name").as_str()?.replace('/', "."))
    };
    census.has("jdk.ExecutionSample") && top_class().is_some_and(|class| is_native_image_sampler(&class))
}

/// The `period` setting of the JDK's execution samples.
fn execution_period(chunk: &Chunk, census: &Census) -> Option<Duration> {
    let id = chunk.metadata().types.iter().find(|ty| is_named(ty, "jdk.ExecutionSample"))?.id.cast_signed();
    let periods = census.of_type("jdk.ActiveSetting").filter(|it| it.get("id").as_i64() == Some(id)).filter_map(|it| {
        // Format 0.9 has a field for each setting.
        if let Some(millis) = it.get("period").as_i64() {
            return Some(Duration::from_millis(millis.try_into().ok()?));
        }
        (it.get("name").as_str()? == "period").then(|| timespan(it.get("value").as_str()?))?
    });
    periods.filter(|period| !period.is_zero()).last()
}

/// A setting such as `20 ms`.
fn timespan(text: &str) -> Option<Duration> {
    text.parse::<jiff::SignedDuration>().ok()?.as_nanos().try_into().ok().map(Duration::from_nanos)
}

/// The main class, module or jar, without its folder or the arguments after it.
fn program(command: &str) -> Option<String> {
    let first = command.split_whitespace().next().filter(|word| !word.starts_with('-'))?;
    first.rsplit(['/', '\\']).next().map(str::to_owned)
}

/// HotSpot's version repeats its name, and goes on to say how it was built.
fn runtime(name: &Value, version: &Value) -> Option<String> {
    let (name, version) = (name.as_str()?, version.as_str().unwrap_or_default());
    let version = version.split(" for ").next()?.trim_start_matches(name).trim().trim_matches(['(', ')']);
    Some(format!("{name} {version}").trim().to_owned())
}
