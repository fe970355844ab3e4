//! What the rules share: the profile, read once, and the wording of what they find in it.

use jlume_model::{
    CPU_CLOCKS, Profile, Sample, SampleTable, Span, SpanKind, StackId, StringId, ThreadId, Timestamp, names,
};

use super::activity::{Activities, Activity, Doing, total};
use super::signs::Signs;
use super::stacks::{self, Reading};
use super::sums::{Stretch, commonest, heaviest, length, percent, stretch};
use crate::figures::seconds;
use crate::{Cost, Evidence, Finding, FindingKind, Ownership};

/// The table of an input that does not say what it sampled.
const UNNAMED: &str = "samples";
/// With this share of parked or sleeping threads, such a table is of wall-clock time.
const WAITING_SHARE: f64 = 0.3;

pub struct Facts<'a> {
    pub profile: &'a Profile,
    readings: Vec<Reading>,
    pub activities: Activities,
    pub cpu: Cpu<'a>,
    /// The time that was recorded, where it is known.
    pub extent: Option<Stretch>,
}

/// The samples of running threads.
#[derive(Default)]
pub struct Cpu<'a> {
    pub table: Option<&'a SampleTable>,
    pub samples: Vec<&'a Sample>,
    pub weight: f64,
}

impl<'a> Facts<'a> {
    pub fn new(profile: &'a Profile, ownership: &Ownership) -> Self {
        let readings = stacks::read(&profile.symbols, ownership);
        let reading = |sample: &Sample| sample.stack.map_or_else(Reading::default, |stack| readings[stack.index()]);
        let table = |name: &str| profile.table(name).filter(|table| !table.samples.is_empty());
        let is_wall = |table: &&SampleTable| {
            let waiting = table.samples.iter().filter(|it| reading(it).inner.has(Signs::PARK.with(Signs::SLEEP)));
            weight(waiting) >= WAITING_SHARE * weight(&table.samples)
        };
        let wall = table("wall").or_else(|| table(UNNAMED).filter(is_wall));
        let clock = CPU_CLOCKS.into_iter().chain(["execution", "cycles"]).find_map(table);
        let clock = clock.or_else(|| table(UNNAMED).filter(|_| wall.is_none()));
        let state = |sample: &Sample| sample.detail.and_then(|detail| profile.symbols[detail].state);
        let runs = |it: &&Sample| clock.is_some() || Doing::of(&reading(it), state(it)) == Doing::Running;
        let samples: Vec<_> = clock.or(wall).iter().flat_map(|table| &table.samples).filter(runs).collect();
        let cpu = Cpu { table: clock.or(wall), weight: weight(samples.iter().copied()), samples };
        let activities = Activities::new(profile, &readings, wall, clock);
        let extent = profile.provenance.start.zip(profile.provenance.end).map(|(from, to)| from.nanos()..to.nanos());
        Self { profile, readings, activities, cpu, extent: extent.filter(|extent| !extent.is_empty()) }
    }

    pub fn of(&self, stack: Option<StackId>) -> Reading {
        stack.map_or_else(Reading::default, |stack| self.readings[stack.index()])
    }

    /// The application methods of a stack, innermost first.
    pub fn own_methods(&self, stack: Option<StackId>) -> impl Iterator<Item = StringId> {
        std::iter::successors(Some(self.of(stack)), |it| Some(self.of(it.caller))).map_while(|it| it.culprit)
    }

    /// A name, or what stands for a culprit where there is none.
    pub fn name(&self, name: Option<StringId>) -> &'a str {
        name.map_or("Code outside the application", |name| &self.profile.symbols[name])
    }

    pub fn text(&self, name: Option<StringId>) -> Option<String> {
        name.map(|name| self.profile.symbols[name].to_owned())
    }

    /// The words around a name, or nothing if there is none.
    pub fn phrase(&self, before: &str, name: Option<StringId>, after: &str) -> String {
        name.map_or_else(String::new, |name| format!("{before}{}{after}", &self.profile.symbols[name]))
    }

    pub fn subject(&self, sample: &Sample) -> Option<StringId> {
        self.profile.symbols[sample.detail?].subject
    }

    pub fn samples(&self, table: &str) -> &'a [Sample] {
        self.profile.table(table).map_or(&[], |table| &table.samples)
    }

    /// The culprit with most weight.
    pub fn blame<'s>(&self, samples: impl IntoIterator<Item = &'s Sample>) -> Option<StringId> {
        commonest(samples.into_iter().map(|it| (self.of(it.stack).culprit, it.weight as f64)))
    }

    /// The recording's length.
    pub fn seconds(&self) -> Option<f64> {
        self.extent.as_ref().map(length)
    }

    pub fn readings(&self, counter: &str) -> &'a [(Timestamp, f64)] {
        self.profile.counters.iter().find(|it| it.name == counter).map_or(&[], |it| &it.points)
    }

    /// How much a counter rose each second.
    pub fn rate(&self, counter: &str) -> Option<f64> {
        let [first, .., last] = self.readings(counter) else { return None };
        (last.0 > first.0).then(|| (last.1 - first.1).max(0.0) / last.0.since(first.0).as_secs_f64())
    }

    pub fn spans(&self, kind: SpanKind) -> impl Iterator<Item = (&'a Span, Stretch)> {
        let spans = self.profile.spans.iter().filter(move |span| span.kind == kind);
        spans.map(|span| (span, stretch(span)))
    }

    /// The CPU samples with one of these signs.
    pub fn cpu_with(&self, signs: Signs) -> impl Iterator<Item = &'a Sample> {
        self.cpu.samples.iter().copied().filter(move |it| self.of(it.stack).all.has(signs))
    }

    /// How many CPUs this much of the CPU samples' weight kept busy.
    pub fn cores(&self, weight: f64) -> Option<f64> {
        Some(weight * seconds(&self.cpu.table?.event)? / self.seconds()?)
    }

    pub fn cpu_event(&self) -> &'a str {
        self.cpu.table.map_or("cpu", |table| &table.event.name)
    }

    pub fn cpu_cost(&self, weight: f64) -> Cost {
        let share = weight / self.cpu.weight.max(1.0);
        let what = if CPU_CLOCKS.contains(&self.cpu_event()) { "CPU" } else { "running threads' samples" };
        Cost { share, text: format!("{} of {what}", percent(share)) }
    }

    /// The share of the work that some waits take, and how many threads wait on average.
    pub fn waiting(&self, waits: &[&Activity]) -> (Cost, Option<f64>) {
        let in_background: f64 = waits.iter().filter(|it| !it.serves).map(|it| it.weight).sum();
        let share = total(waits) / (self.activities.work + in_background).max(f64::MIN_POSITIVE);
        let threads = self.seconds().filter(|_| self.activities.is_timed).map(|seconds| total(waits) / seconds);
        let average = threads.map_or_else(String::new, |threads| format!(", {threads:.1} threads on average"));
        (Cost { share, text: format!("{} of working time{average}", percent(share)) }, threads)
    }

    /// The table that shows a wait.
    pub fn wait_event(&self, wait: &Activity) -> &str {
        let is_virtual = wait.thread.is_some_and(|thread| self.profile.symbols[thread].is_virtual);
        match (&self.activities.wall, wait.doing) {
            (Some(wall), doing) if doing != Doing::Io || !is_virtual => wall,
            (_, Doing::Running) => self.cpu_event(),
            (_, Doing::Io) if self.of(wait.stack).inner.has(Signs::SOCKET) => "socket-io",
            (_, Doing::Io) => "file-io",
            _ => "lock",
        }
    }

    /// What threads do, as a verb and its object: `sleeps`, `waits for I/O in java.io.FileDescriptor.sync`.
    pub fn describe(&self, activities: &[&Activity]) -> String {
        let doing = commonest(activities.iter().map(|it| (Some(it.doing), it.weight)));
        let alike = activities.iter().filter(|it| Some(it.doing) == doing);
        let callee = heaviest(alike.map(|it| (self.of(it.stack).callee, it.weight))).and_then(|it| it.0);
        let verb = match doing {
            Some(Doing::Sleep) => return "sleeps".to_owned(),
            Some(Doing::Io) => "waits for I/O",
            Some(Doing::Lock) => "waits for another lock",
            Some(Doing::Result) => "waits for another thread",
            Some(Doing::Running) => "computes",
            _ => "waits",
        };
        format!("{verb}{}", self.phrase(" in ", callee, ""))
    }

    pub fn pool(&self, thread: ThreadId) -> String {
        names::pool(&self.profile.symbols.thread_name(&self.profile.symbols[thread])).into_owned()
    }

    /// A finding that is no alarm, and whose evidence is the culprit's samples of `event`.
    pub fn finding(
        &self,
        kind: FindingKind,
        culprit: Option<StringId>,
        event: &str,
        mut cost: Cost,
        summary: String,
    ) -> Finding {
        cost.share = cost.share.clamp(0.0, 1.0);
        let event = self.profile.table(event).map(|table| table.event.name.clone());
        let evidence = Evidence { event, frame: self.text(culprit), ..Evidence::default() };
        Finding { kind, summary, culprit: self.text(culprit), cost, alarm: false, also: Vec::new(), evidence }
    }
}

pub fn weight<'s>(samples: impl IntoIterator<Item = &'s Sample>) -> f64 {
    samples.into_iter().map(|sample| sample.weight as f64).sum()
}
