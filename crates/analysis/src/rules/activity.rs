//! What each thread did and when, from wall-clock samples or, failing those, from the events that time a wait.

use hashbrown::HashMap;
use jlume_model::{Profile, Sample, SampleTable, SpanKind, StackId, StringId, ThreadId, ThreadState, Unit};

use super::signs::Signs;
use super::stacks::Reading;
use super::sums::{Stretch, common, stretch, union};
use crate::figures::seconds;

/// The tables whose samples each time a wait.
pub const IO_EVENTS: [&str; 2] = ["socket-io", "file-io"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Doing {
    Running,
    Lock,
    /// Waits for a pool's member.
    Borrow,
    /// Waits for a queue, or for some other condition.
    Queue,
    Result,
    Io,
    Sleep,
    Idle,
}

impl Doing {
    /// Sources tell few states apart, or none, so the frames say what a wait is for.
    pub fn of(reading: &Reading, state: Option<ThreadState>) -> Self {
        use ThreadState as State;
        let has = |signs| reading.inner.has(signs);
        let doing = match state {
            Some(State::Running | State::Runnable) => Self::Running,
            Some(State::Idle) => Self::Idle,
            Some(State::Monitor) => Self::Lock,
            _ if has(Signs::MONITOR) => Self::Lock,
            _ if has(Signs::LISTEN) => Self::Idle,
            _ if has(Signs::SLEEP) => Self::Sleep,
            // The JVM itself holds the thread, as it does for a collection.
            Some(State::Waiting) if !has(Signs::PARK) => Self::Running,
            _ if has(Signs::SOCKET.with(Signs::FILE)) => Self::Io,
            // Nothing tells the threads of the JVM and of frameworks that run from those that wait for work.
            None if reading.culprit.is_none() && !has(Signs::LOCK) => Self::Idle,
            Some(State::Io) => Self::Io,
            Some(State::Sleeping) if !has(Signs::PARK) => Self::Io,
            None if !has(Signs::PARK) => Self::Running,
            _ if has(Signs::LOCK) => Self::Lock,
            _ if has(Signs::BORROW) => Self::Borrow,
            _ if has(Signs::RESULT) => Self::Result,
            _ => Self::Queue,
        };
        if reading.culprit.is_none() && !matches!(doing, Self::Running | Self::Lock) { Self::Idle } else { doing }
    }
}

/// One thread's unbroken time in one place.
#[derive(Clone, Debug)]
pub struct Activity {
    pub thread: Option<ThreadId>,
    pub stack: Option<StackId>,
    pub subject: Option<StringId>,
    pub holder: Option<ThreadId>,
    pub doing: Doing,
    /// Empty if it is not known.
    pub when: Stretch,
    /// Seconds if [`Activities::is_timed`], otherwise samples.
    pub weight: f64,
    /// Whether someone waits for the work that it is part of, as against a background loop or timer.
    pub serves: bool,
}

#[derive(Default)]
pub struct Activities {
    /// All but idleness, by thread and time.
    pub all: Vec<Activity>,
    pub idle: HashMap<Option<ThreadId>, f64>,
    /// The weight of running and of serving.
    pub work: f64,
    pub is_timed: bool,
    /// The name of the wall-clock table, if they come from one.
    pub wall: Option<String>,
}

impl Activities {
    pub fn new(profile: &Profile, readings: &[Reading], wall: Option<&SampleTable>, cpu: Option<&SampleTable>) -> Self {
        let is_timed = wall.is_none_or(|wall| seconds(&wall.event).is_some());
        let mut this = Self { is_timed, wall: wall.map(|wall| wall.event.name.clone()), ..Self::default() };
        wall.inspect(|wall| this.add(profile, readings, wall, None, |_| true));
        if let Some(cpu) = cpu.filter(|cpu| wall.is_none() && seconds(&cpu.event).is_some()) {
            this.add(profile, readings, cpu, Some(ThreadState::Running), |_| true);
        }
        // A virtual thread that waits has left its carrier, and so is in no wall-clock sample.
        let is_unseen = |it: &Sample| wall.is_none() || it.thread.is_some_and(|id| profile.symbols[id].is_virtual);
        let timed = IO_EVENTS.iter().chain(wall.is_none().then_some(&"lock")).filter_map(|name| profile.table(name));
        for table in timed.filter(|table| is_timed && table.event.unit == Unit::Nanoseconds) {
            this.add(profile, readings, table, Some(ThreadState::Monitor), is_unseen);
        }
        this.all.sort_unstable_by_key(|it| (it.thread, it.when.start));
        if let Some(period) = wall.and_then(|wall| wall.event.period) {
            this.join(period.as_nanos() as u64 / 2);
        }
        let pauses = profile.spans.iter().filter(|span| matches!(span.kind, SpanKind::GcPause | SpanKind::Safepoint));
        let pauses = union(pauses.map(stretch), 0);
        for it in &mut this.all {
            // While the JVM has stopped everyone, no lock, pool or peer is to blame for a wait.
            if it.doing != Doing::Running {
                it.weight = (it.weight - common(&pauses, &it.when)).max(0.0);
            }
            let reading = it.stack.map_or_else(Reading::default, |stack| readings[stack.index()]);
            let is_virtual = it.thread.is_some_and(|id| profile.symbols[id].is_virtual);
            let takes_tasks = reading.all.has(Signs::WORKER) && this.idle.contains_key(&it.thread);
            it.serves = !reading.all.has(Signs::TIMER) && (reading.is_dispatched || takes_tasks || is_virtual);
            this.work += if it.serves || it.doing == Doing::Running { it.weight } else { 0.0 };
        }
        this
    }

    fn add(
        &mut self,
        profile: &Profile,
        readings: &[Reading],
        table: &SampleTable,
        usual_state: Option<ThreadState>,
        is_wanted: impl Fn(&Sample) -> bool,
    ) {
        let scale = seconds(&table.event);
        for sample in table.samples.iter().filter(|sample| is_wanted(sample)) {
            let detail = sample.detail.map(|id| profile.symbols[id]).unwrap_or_default();
            let reading = sample.stack.map_or_else(Reading::default, |stack| readings[stack.index()]);
            let state = detail.state.filter(|_| usual_state != Some(ThreadState::Running)).or(usual_state);
            let (doing, weight) = (Doing::of(&reading, state), sample.weight as f64 * scale.unwrap_or(1.0));
            if doing == Doing::Idle {
                *self.idle.entry(sample.thread).or_default() += weight;
                continue;
            }
            let waits = if table.event.unit == Unit::Nanoseconds { sample.count.max(1).into() } else { 1.0 };
            let start = sample.time.filter(|_| scale.is_some()).map(|time| time.nanos());
            let when = start.map_or(0..0, |start| start..start.saturating_add((weight / waits * 1e9) as u64));
            let (thread, stack, subject, holder) = (sample.thread, sample.stack, detail.subject, detail.holder);
            self.all.push(Activity { thread, stack, subject, holder, doing, when, weight, serves: false });
        }
    }

    /// A long wait is stored as several rows.
    fn join(&mut self, slack: u64) {
        self.all.dedup_by(|next, last| {
            let key = |it: &Activity| (it.thread, it.stack, it.holder, it.doing);
            let joins =
                key(next) == key(last) && !next.when.is_empty() && next.when.start.abs_diff(last.when.end) <= slack;
            if joins {
                (last.when.end, last.weight) = (next.when.end, last.weight + next.weight);
            }
            joins
        });
    }

    /// What a thread did at a moment.
    pub fn at(&self, thread: ThreadId, moment: u64) -> Option<&Activity> {
        let after = self.all.partition_point(|it| (it.thread, it.when.start) <= (Some(thread), moment));
        self.all[..after].last().filter(|it| it.thread == Some(thread) && it.when.contains(&moment))
    }

    pub fn doing(&self, doing: Doing) -> impl Iterator<Item = &Activity> {
        self.all.iter().filter(move |it| it.doing == doing)
    }
}

pub fn total(activities: &[&Activity]) -> f64 {
    activities.iter().map(|it| it.weight).sum()
}
