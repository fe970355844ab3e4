//! Makes a stretch of the JVM's recording fit the capture that it joins.

use hashbrown::HashMap;
use jlume_jfr::{ReadOptions, Recording, Times};
use jlume_linux::Process;
use jlume_model::{
    Detail, Event, Frame, FrameKind, Profile, Provenance, Sample, Symbols, Thread, ThreadId, ThreadState, Unit, names,
};

use super::allocated;
use super::wanted::Wanted;

/// The ids of a process's threads on this host, by their ids in its own PID namespace.
pub(super) struct ThreadIds {
    process: Process,
    /// `None` where the two are the same.
    outer: Option<HashMap<u32, u32>>,
}

impl ThreadIds {
    pub fn of(process: &Process) -> Self {
        let is_nested = process.inner_thread_id(process.pid()).is_ok_and(|inner| inner != process.pid());
        let mut ids = Self { process: process.clone(), outer: is_nested.then(HashMap::new) };
        ids.update();
        ids
    }

    /// Learns of the threads that live now.
    pub fn update(&mut self) {
        let Some(outer) = &mut self.outer else { return };
        let threads = self.process.threads().unwrap_or_default();
        outer.extend(threads.into_iter().filter_map(|tid| Some((self.process.inner_thread_id(tid).ok()?, tid))));
    }

    /// The thread as the samplers outside know it, so that it is one thread in the profile.
    fn translate(&self, id: ThreadId, symbols: &mut Symbols) -> ThreadId {
        let thread = symbols[id];
        let os_id = thread.os_id.and_then(|id| self.outer.as_ref().map_or(Some(id), |outer| outer.get(&id).copied()));
        symbols.threads.intern(Thread { os_id, pid: Some(self.process.pid()), ..thread })
    }
}

/// Every stretch reports the live objects and the method timings anew, so only the last one's count.
pub(super) fn read(bytes: &[u8], wanted: &Wanted, ids: &ThreadIds, is_last: bool) -> Result<Profile, jlume_jfr::Error> {
    let recording = Recording::open(bytes)?;
    let mut profile = jlume_jfr::to_profile(&recording, &ReadOptions { times: Times::Bounded, ..Default::default() })?;
    profile.tables.retain(|table| wanted.keeps(&table.event.name) && (is_last || table.event.name != "leak"));
    if is_last && wanted.extra.has_changes() {
        add_method_timings(&recording, &mut profile)?;
    }
    allocated::reconcile(&recording, &mut profile)?;
    let Profile { symbols, tables, spans, .. } = &mut profile;
    let is_overhead = symbols.fold_stacks(|caller, frame| caller == Some(true) || is_recorder(symbols.name(frame)));
    for table in tables {
        if table.event.name != "cpu" {
            table.samples.retain(|sample| sample.stack.is_none_or(|stack| !is_overhead[stack.index()]));
        }
        if table.event.name == "lock" {
            table.samples.retain(|sample| sample.detail.is_some_and(|detail| is_contention(symbols[detail], symbols)));
        }
        for sample in &mut table.samples {
            sample.thread = sample.thread.map(|id| ids.translate(id, symbols));
            if let Some((detail, holder)) = sample.detail.and_then(|id| Some((symbols[id], symbols[id].holder?))) {
                let holder = Some(ids.translate(holder, symbols));
                sample.detail = Some(symbols.details.intern(Detail { holder, ..detail }));
            }
        }
    }
    spans.iter_mut().for_each(|span| span.thread = span.thread.map(|id| ids.translate(id, symbols)));
    let Provenance { runtime, losses, notes, .. } = profile.provenance;
    Ok(Profile { provenance: Provenance { runtime, losses, notes, ..Provenance::default() }, ..profile })
}

/// What Flight Recorder allocates, writes and throws while it is driven would pass for the application's.
fn is_recorder(method: &str) -> bool {
    method
        .strip_prefix("jdk.jfr.internal.")
        .is_some_and(|rest| rest.starts_with("dcmd.") || rest.starts_with("PlatformRecorder"))
}

/// A thread that waits for work, a result or a timer parks just as one that waits for a lock, and far longer.
fn is_contention(detail: Detail, symbols: &Symbols) -> bool {
    let class = detail.subject.map_or("", |subject| &symbols.strings[subject]);
    let class = class.rsplit('.').next().unwrap_or(class);
    match detail.state {
        Some(ThreadState::Parked) => ["Lock", "Semaphore", "Mutex"].iter().any(|word| class.contains(word)),
        state => state == Some(ThreadState::Monitor),
    }
}

/// A table with one row for each timed method: its calls, and the time that they took together.
fn add_method_timings(recording: &Recording, profile: &mut Profile) -> Result<(), jlume_jfr::Error> {
    const TIMING: &str = "jdk.MethodTiming";
    let chunk = recording.chunk(recording.chunk_ranges().len() - 1)?;
    for event in chunk.events().filter(|event| &*event.ty().name == TIMING) {
        let number = |field| event.get(field).as_i64().filter(|number| *number > 0);
        let (Some(calls), Some(average)) = (number("invocations"), number("average")) else { continue };
        let method = event.get("method");
        let (class, name) = (method.get("type").get("name"), method.get("name"));
        let class = names::java_class(class.as_str().unwrap_or_default());
        let symbols = &mut profile.symbols;
        let function =
            symbols.java_method(&class, name.as_str().unwrap_or_default(), method.get("descriptor").as_str());
        let frame = symbols.frames.intern(Frame { function, line: None, kind: FrameKind::Compiled });
        let weight = chunk.header().nanos(average).saturating_mul(calls).cast_unsigned();
        let sample =
            Sample { count: calls.try_into().unwrap_or(u32::MAX), ..Sample::new(symbols.stack([frame]), weight) };
        profile.table_mut(&Event::new(TIMING, Unit::Nanoseconds)).samples.push(sample);
    }
    Ok(())
}
