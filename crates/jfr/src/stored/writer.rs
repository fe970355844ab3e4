//! A profile as one chunk.

use std::io::{self, Write};
use std::time::Duration;

use jlume_model::{Detail, Profile, Sample, SampleTable, Span, SpanKind, ThreadState, Timestamp, Unit, Weight};

use super::constants::{Constants, Keys};
use super::types::{
    self, ALLOCATION_SAMPLE, EXCEPTION_THROW, EXECUTION_SAMPLE, MALLOC, MONITOR_ENTER, MONITOR_WAIT, OLD_OBJECT_SAMPLE,
    THREAD_PARK, THREAD_SLEEP, WALL_CLOCK_SAMPLE,
};
use super::{
    ABSENT, COUNTER, CPU_STATES, GC_PAUSE, LOSS, NOTE, OPERATION, READING, RECORDING, SAMPLE, SPAN, STATES, TABLE,
    THROTTLING, VERSION,
};
use crate::Header;
use crate::encode::{Output, Schema};

/// Far from the small numbers of JVMs, so that the JDK never takes a JVM's metadata for ours in a joined file. Raise it
/// with any change to the types.
const METADATA_ID: u64 = 0x6a6c_0001;

/// A row that stands for several samples becomes that many standard events, unless the table would gain more than this.
const MAX_REPEATS: u64 = 4_000_000;

/// Writes a whole profile as a file of one chunk.
pub fn write_profile(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    Writer::new().write_chunk(profile, out)
}

/// Writes a recording piece by piece. Use one writer for all the chunks that may be read together.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let mut profile = jlume_model::Profile::default();
/// let (mut writer, mut file) = (jlume_jfr::Writer::new(), Vec::new());
/// for _ in 0..3 {
///     // Record for a few seconds, then:
///     writer.write_chunk(&profile, &mut file)?;
///     profile.clear_recorded();
/// }
/// let whole = jlume_jfr::read_profile(&file, &Default::default())?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Writer {
    schema: Schema,
    keys: Keys,
    /// The moment of tick 0. The JDK converts all of a file's ticks by its first chunk's clock.
    origin: Option<u64>,
}

impl Default for Writer {
    fn default() -> Self {
        Self::new()
    }
}

impl Writer {
    /// A writer for a new recording.
    pub fn new() -> Self {
        Self { schema: types::schema(), keys: Keys::START, origin: None }
    }

    /// Appends everything that `profile` holds as one self-contained chunk, with only the symbols that it uses.
    pub fn write_chunk(&mut self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        let (start, end) = extent(profile);
        let origin = *self.origin.get_or_insert(start);
        let start_ticks = start.wrapping_sub(origin);
        let constants = Constants::new(&profile.symbols, self.keys);
        let mut events =
            Events { profile, schema: &self.schema, constants, origin, start_ticks, out: Output::default() };
        events.provenance();
        profile.tables.iter().for_each(|table| events.table(table));
        profile.spans.iter().for_each(|span| events.span(span));
        events.counters();

        // Types and constants come first, so that a chunk that is cut short keeps every event before the cut.
        let mut front = Output::default();
        self.schema.write(&mut front, METADATA_ID, "en_US", 0);
        let checkpoint = front.bytes.len();
        self.keys = events.constants.write(&mut front, &self.schema, start_ticks);
        let header = Header {
            major: 2,
            minor: 0,
            size: (Header::SIZE + front.bytes.len() + events.out.bytes.len()) as u64,
            checkpoint_offset: (Header::SIZE + checkpoint) as u64,
            metadata_offset: Header::SIZE as u64,
            start_nanos: start.cast_signed(),
            duration_nanos: end.saturating_sub(start).cast_signed(),
            start_ticks: start_ticks.cast_signed(),
            ticks_per_second: 1_000_000_000,
            generation: 0,
            flags: Header::COMPRESSED_INTEGERS,
        };
        [header.to_bytes(), front.bytes, events.out.bytes].iter().try_for_each(|part| out.write_all(part))?;
        out.flush()
    }
}

/// The profile's start and end in nanoseconds since the epoch; failing those, the times of its samples.
fn extent(profile: &Profile) -> (u64, u64) {
    let times = || profile.tables.iter().flat_map(|table| &table.samples).filter_map(|sample| sample.time);
    let start = profile.provenance.start.or_else(|| times().min()).map_or(0, Timestamp::nanos);
    (start, profile.provenance.end.or_else(|| times().max()).map_or(start, Timestamp::nanos))
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The event type in which a sample is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Execution,
    WallClock,
    Allocation,
    OldObject,
    Malloc,
    Exception,
    MonitorEnter,
    MonitorWait,
    Park,
    Sleep,
    /// Holds any sample.
    Own,
}

/// By `Form`.
const FORM_TYPES: [&str; 11] = [
    EXECUTION_SAMPLE,
    WALL_CLOCK_SAMPLE,
    ALLOCATION_SAMPLE,
    OLD_OBJECT_SAMPLE,
    MALLOC,
    EXCEPTION_THROW,
    MONITOR_ENTER,
    MONITOR_WAIT,
    THREAD_PARK,
    THREAD_SLEEP,
    SAMPLE,
];

impl Form {
    /// The standard event that holds all that is known of a sample, if there is one.
    fn of(table: &SampleTable, sample: &Sample, subject: Option<&str>, detail: Detail, may_repeat: bool) -> Self {
        let is_one = sample.count == 1;
        let repeats = is_one || (may_repeat && sample.count > 0);
        let is_counted = sample.weight == u64::from(sample.count);
        if !subject.is_none_or(Constants::is_class_name) {
            return Self::Own;
        }
        match (&*table.event.name, table.event.unit, subject, detail.state, detail.holder) {
            ("cpu", Unit::Samples, None, _, None) if is_counted && repeats => Self::Execution,
            ("wall", Unit::Samples, None, _, None) if is_counted && sample.count.cast_signed() > 0 => Self::WallClock,
            ("alloc", Unit::Bytes, _, None, None) if repeats => Self::Allocation,
            ("leak", Unit::Bytes, _, None, None) if is_one => Self::OldObject,
            ("malloc", Unit::Bytes, None, None, None) if repeats => Self::Malloc,
            ("exceptions", Unit::Count, _, None, None) if is_counted && repeats => Self::Exception,
            ("lock", Unit::Nanoseconds, _, Some(ThreadState::Monitor), _) if is_one => Self::MonitorEnter,
            ("lock", Unit::Nanoseconds, _, Some(ThreadState::Waiting), None) if is_one => Self::MonitorWait,
            ("lock", Unit::Nanoseconds, _, Some(ThreadState::Parked), None) if is_one => Self::Park,
            ("lock", Unit::Nanoseconds, None, Some(ThreadState::Sleeping), None) if is_one => Self::Sleep,
            _ => Self::Own,
        }
    }
}

/// The events of the chunk in the making.
struct Events<'p> {
    profile: &'p Profile,
    schema: &'p Schema,
    constants: Constants<'p>,
    origin: u64,
    start_ticks: u64,
    out: Output,
}

impl<'p> Events<'p> {
    fn ticks(&self, time: Timestamp) -> u64 {
        time.nanos().wrapping_sub(self.origin)
    }

    /// Writes an event that describes the chunk, and so has its start as its time.
    fn declare(&mut self, ty: &str, fill: impl FnOnce(&mut Output) -> &mut Output) {
        self.out.record(self.schema.id(ty), |out| _ = fill(out.varint(self.start_ticks)));
    }

    fn provenance(&mut self) {
        let provenance = &self.profile.provenance;
        let times = [provenance.start, provenance.end].map(|time| time.map_or(ABSENT, |time| self.ticks(time)));
        self.declare(RECORDING, |out| {
            out.varint(VERSION).string(provenance.target.as_deref()).varint(provenance.pid.map_or(ABSENT, u64::from));
            out.string(provenance.host.as_deref()).string(provenance.runtime.as_deref());
            out.string(provenance.sampler.as_deref()).varints(times)
        });
        for loss in &provenance.losses {
            self.declare(LOSS, |out| out.string(&*loss.reason).varint(loss.samples));
        }
        provenance.notes.iter().for_each(|note| self.declare(NOTE, |out| out.string(&**note)));
    }

    fn table(&mut self, table: &'p SampleTable) {
        let (event, symbols) = (&table.event, &self.profile.symbols);
        let is_timed = table.samples.iter().any(|sample| sample.time.is_some());
        self.declare(TABLE, |out| {
            out.string(&*event.name)
                .string(event.unit.name())
                .varint(event.period.map_or(ABSENT, nanos))
                .byte(is_timed.into())
        });
        let may_repeat = table.total(Weight::Samples) <= MAX_REPEATS + table.samples.len() as u64;
        let type_ids = FORM_TYPES.map(|ty| self.schema.id(ty));
        for sample in &table.samples {
            let detail = sample.detail.map(|id| symbols[id]).unwrap_or_default();
            let subject = detail.subject.map(|id| &symbols[id]);
            let has_its_tables_timing = sample.time.is_some() == is_timed;
            let form =
                if has_its_tables_timing { Form::of(table, sample, subject, detail, may_repeat) } else { Form::Own };
            self.sample(form, type_ids[form as usize], &event.name, sample, subject, detail);
        }
    }

    fn sample(
        &mut self,
        form: Form,
        type_id: u64,
        table: &'p str,
        sample: &Sample,
        subject: Option<&'p str>,
        detail: Detail,
    ) {
        let time = sample.time.map_or(self.start_ticks, |time| self.ticks(time));
        let constants = &mut self.constants;
        let (thread, stack) = (constants.thread(sample.thread), constants.stack(sample.stack));
        let holder = constants.thread(detail.holder);
        let state = STATES.iter().position(|state| *state == detail.state).expect("every state is listed") as u64;
        let subject = if form == Form::Own { constants.symbol(subject) } else { constants.subject(subject) };
        let count = u64::from(sample.count);
        let events = if matches!(form, Form::Own | Form::WallClock) { 1 } else { count };
        for index in 0..events {
            let weight = sample.weight / events + u64::from(index < sample.weight % events);
            self.out.record(type_id, |out| {
                match form {
                    Form::Execution => out.varints([time, thread, stack, state + CPU_STATES]),
                    Form::WallClock => out.varints([time, thread, stack, state, count]),
                    Form::Allocation => out.varints([time, thread, stack, subject, weight]),
                    Form::OldObject => out.varints([time, thread, stack, time, weight, constants.object(subject)]),
                    Form::Malloc => out.varints([time, thread, stack, 0, weight]),
                    Form::Exception => out.varints([time, thread, stack]).string(None).varint(subject),
                    Form::MonitorEnter => out.varints([time, weight, thread, stack, subject, holder, 0]),
                    Form::MonitorWait => out.varints([time, weight, thread, stack, subject]),
                    Form::Park => out.varints([time, weight, thread, stack, subject, ABSENT, ABSENT, 0]),
                    Form::Sleep => out.varints([time, weight, thread, stack]),
                    Form::Own => out
                        .varints([
                            time,
                            thread,
                            stack,
                            constants.symbol(Some(table)),
                            count,
                            weight,
                            subject,
                            state,
                            holder,
                        ])
                        .byte(sample.time.is_none().into()),
                };
            });
        }
    }

    fn span(&mut self, span: &Span) {
        let symbols = &self.profile.symbols;
        let ty = match span.kind {
            SpanKind::GcPause => GC_PAUSE,
            SpanKind::Safepoint => OPERATION,
            SpanKind::Throttling => THROTTLING,
            SpanKind::Custom => SPAN,
        };
        let [name, description] =
            [Some(span.name), span.description].map(|id| self.constants.symbol(id.map(|id| &symbols[id])));
        let fields =
            [self.ticks(span.start), nanos(span.duration), self.constants.thread(span.thread), name, description];
        self.out.record(self.schema.id(ty), |out| {
            out.varints(fields);
            if ty == OPERATION {
                out.byte(true.into());
            }
        });
    }

    fn counters(&mut self) {
        let type_id = self.schema.id(READING);
        for counter in &self.profile.counters {
            self.declare(COUNTER, |out| out.string(&*counter.name).string(counter.unit.name()));
            let name = self.constants.symbol(Some(&*counter.name));
            for (time, value) in &counter.points {
                let fields = [self.ticks(*time), name];
                self.out.record(type_id, |out| _ = out.varints(fields).raw(&value.to_be_bytes()));
            }
        }
    }
}
