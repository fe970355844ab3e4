//! The columns of sample tables and spans.

use jlume_model::{Profile, Sample, SampleTable, SpanKind, Timestamp};

use super::{Column, Columns, Stacks, Texts};

/// How times become small numbers.
#[derive(Clone, Copy)]
pub struct Clock {
    /// The earliest moment of the profile.
    pub origin: Timestamp,
    /// The resolution of samples' times, in nanoseconds.
    pub tick: u64,
}

impl Clock {
    pub fn of(profile: &Profile) -> Self {
        let samples = profile.tables.iter().flat_map(|table| &table.samples).filter_map(|sample| sample.time);
        let times = samples.chain(profile.spans.iter().map(|span| span.start)).chain(profile.provenance.start);
        // Fine times double the size of a sample, and only tell whether it lies inside a short span on its thread.
        let needs_fine_times = profile.spans.iter().any(|span| span.kind == SpanKind::Custom);
        Self {
            origin: times.min().unwrap_or(Timestamp::from_nanos(0)),
            tick: if needs_fine_times { 1000 } else { 1_000_000 },
        }
    }

    fn ticks(self, time: Timestamp) -> u64 {
        (time.nanos() - self.origin.nanos()) / self.tick
    }
}

/// The rows of a table in the order of thread and time, where times are regular and neighbours alike.
pub fn encode(group: &str, table: &SampleTable, stacks: &Stacks, texts: &Texts, clock: Clock) -> Columns {
    let (ranks, stack_steps, stack_classes) = rank_stacks(table, stacks);
    let (mut rows, thread_rows) = by_thread(table, texts);
    let [mut stack_ranks, mut time_steps, mut details, mut counts, mut weights] = <[Column; 5]>::default();
    let mut rest = &mut rows[..];
    let mut last_weight = 1;
    for &count in &thread_rows {
        let rows = rest.split_off_mut(..count).expect("the counts add up to the rows");
        rows.sort_by_key(|sample| sample.time);
        let mut last_time = 0;
        for sample in rows {
            stack_ranks.push(ranks[stacks.position(sample.stack)].into());
            let time = sample.time.map(|time| clock.ticks(time));
            time_steps.push(time.map_or(0, |time| time - std::mem::replace(&mut last_time, time) + 1));
            details.push(texts.detail(sample.detail));
            counts.push(sample.count.into());
            weights.push(if sample.weight == last_weight { 0 } else { sample.weight.saturating_add(1) });
            last_weight = sample.weight;
        }
    }
    let columns = [
        ("stackStep", stack_steps),
        ("stackClass", stack_classes),
        ("threadRows", thread_rows.into_iter().map(|count| count as u64).collect()),
        ("stackRank", stack_ranks),
        ("timeStep", time_steps),
        ("detail", details),
        ("count", counts),
        ("weight", weights),
    ];
    Columns::default().with(group, columns)
}

/// The samples grouped by thread number, and how many each thread has.
fn by_thread(table: &SampleTable, texts: &Texts) -> (Vec<Sample>, Vec<usize>) {
    let mut counts = vec![0; texts.thread_count()];
    table.samples.iter().for_each(|sample| counts[texts.thread(sample.thread) as usize] += 1);
    let mut next: Vec<usize> = counts.iter().scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count))).collect();
    let mut rows = table.samples.clone();
    for sample in &table.samples {
        let next = &mut next[texts.thread(sample.thread) as usize];
        rows[*next] = *sample;
        *next += 1;
    }
    (rows, counts)
}

/// Ranks the table's stacks by falling class, which is the logarithm of their number of rows, and then by position.
/// Returns the ranks by position, and the steps between the positions in use with their classes.
fn rank_stacks(table: &SampleTable, stacks: &Stacks) -> (Vec<u32>, Column, Column) {
    let mut uses = vec![0u32; stacks.len()];
    table.samples.iter().for_each(|sample| uses[stacks.position(sample.stack)] += 1);
    let (mut steps, mut classes) = (Column::default(), Column::default());
    let mut by_class = vec![Vec::new(); 32];
    let mut last = 0;
    for (position, count) in uses.iter().enumerate() {
        if let Some(class) = count.checked_ilog2() {
            steps.push((position - std::mem::replace(&mut last, position)) as u64);
            classes.push(class.into());
            by_class[class as usize].push(position);
        }
    }
    let mut ranks = uses;
    by_class.iter().rev().flatten().zip(0..).for_each(|(&position, rank)| ranks[position] = rank);
    (ranks, steps, classes)
}

/// The spans in the order of their starts, with times in microseconds.
pub fn encode_spans(profile: &Profile, texts: &Texts, clock: Clock) -> Columns {
    let mut spans: Vec<_> = profile.spans.iter().collect();
    spans.sort_by_key(|span| span.start);
    let clock = Clock { tick: 1000, ..clock };
    let starts = || spans.iter().map(|span| clock.ticks(span.start));
    let ends = spans.iter().map(|span| clock.ticks(span.start.after(span.duration)));
    let kind_code = |kind| match kind {
        SpanKind::GcPause => 0,
        SpanKind::Safepoint => 1,
        SpanKind::Throttling => 2,
        SpanKind::Custom => 3,
    };
    let columns = [
        ("kind", spans.iter().map(|span| kind_code(span.kind)).collect()),
        ("name", spans.iter().map(|span| texts.string(Some(span.name))).collect()),
        ("description", spans.iter().map(|span| texts.string(span.description)).collect()),
        ("thread", spans.iter().map(|span| texts.thread(span.thread)).collect()),
        ("startStep", starts().zip([0].into_iter().chain(starts())).map(|(start, last)| start - last).collect()),
        ("duration", ends.zip(starts()).map(|(end, start)| end - start).collect()),
    ];
    Columns::default().with("spans", columns)
}
