//! Makes each thread's allocation samples add up to the JVM's own count of the bytes that it allocated.
//!
//! They can be far off either way. A thread's first sample, however late it comes, weighs all that the thread has
//! allocated since it began. And what follows its last sample is in none, nor on JDK 8 is what C1's code allocates.

use hashbrown::HashMap;
use jlume_jfr::{Chunk, Error, Event, Recording};
use jlume_model::{Profile, Sample};

/// A sample stands for a buffer of up to a few megabytes, so smaller differences are only rounding.
const SLACK_BYTES: u64 = 4 << 20;
/// So is this fraction of a thread's bytes.
const SLACK_DIVISOR: u64 = 20;

/// A thread's count at the start and at the end. One that began in between counts from zero.
#[derive(Clone, Copy, Default)]
struct Count {
    start: u64,
    end: Option<u64>,
}

/// By Java thread id.
fn counts(recording: &Recording) -> Result<HashMap<u64, Count>, Error> {
    let first = readings(&recording.chunk(0)?);
    let last = readings(&recording.chunk(recording.chunk_ranges().len() - 1)?);
    let mut counts = HashMap::<_, Count>::new();
    if let (Some([at_start, _]), Some([_, at_end])) = (first, last) {
        at_start.into_iter().for_each(|(thread, bytes)| counts.entry(thread).or_default().start = bytes);
        at_end.into_iter().for_each(|(thread, bytes)| counts.entry(thread).or_default().end = Some(bytes));
    }
    Ok(counts)
}

/// Each thread's count as the chunk began, and as it ended.
fn readings(chunk: &Chunk) -> Option<[HashMap<u64, u64>; 2]> {
    let ty = chunk.metadata().by_name("jdk.ThreadAllocationStatistics")?;
    let reading = |event: Event| {
        let thread = event.get("thread").get("javaThreadId").as_i64().filter(|id| *id > 0)?.cast_unsigned();
        Some((event.start_nanos()?, thread, event.get("allocated").as_i64()?.cast_unsigned()))
    };
    let mut readings: Vec<_> =
        chunk.events().filter(|event| event.ty().index == ty.index).filter_map(reading).collect();
    readings.sort_unstable();
    // The two rounds are told apart by a thread that is in both.
    let mut seen = HashMap::new();
    let middle = readings.iter().find_map(|&(time, thread, _)| Some(seen.insert(thread, time)?.midpoint(time)))?;
    let (early, late) = readings.split_at(readings.partition_point(|&(time, ..)| time <= middle));
    Some([early, late].map(|round| round.iter().map(|&(_, thread, bytes)| (thread, bytes)).collect()))
}

pub(super) fn reconcile(recording: &Recording, profile: &mut Profile) -> Result<(), Error> {
    let Some(table) = profile.tables.iter_mut().find(|table| table.event.name == "alloc") else { return Ok(()) };
    let counts = counts(recording)?;
    // Each thread's total, and where its first sample is.
    let mut sampled = HashMap::new();
    for (index, sample) in table.samples.iter().enumerate() {
        let Some(thread) = sample.thread.and_then(|thread| profile.symbols[thread].java_id) else { continue };
        let (total, first) = sampled.entry(thread).or_insert((0u64, index));
        *total = total.saturating_add(sample.weight);
        if sample.time < table.samples[*first].time {
            *first = index;
        }
    }
    for (thread, (total, first)) in sampled {
        let Some(&Count { start, end }) = counts.get(&thread) else { continue };
        let first = &mut table.samples[first];
        let Some(allocated) = end.map(|end| end.saturating_sub(start)) else {
            // The thread has ended, so only its past is known.
            first.weight = first.weight.checked_sub(start).unwrap_or(first.weight);
            continue;
        };
        if total.abs_diff(allocated) <= SLACK_BYTES.max(allocated / SLACK_DIVISOR) {
            continue;
        }
        if total > allocated {
            first.weight = first.weight.saturating_sub(total - allocated);
        } else {
            let marker = profile.symbols.incomplete("not sampled by the JVM");
            let stack = profile.symbols.stack([marker]);
            let rest = Sample { stack, detail: None, count: 1, weight: allocated - total, ..*first };
            table.samples.push(rest);
        }
    }
    Ok(())
}
