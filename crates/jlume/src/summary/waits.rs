//! Where wall-clock time went. Its innermost frames are all the same few system calls, so it is listed by state, the
//! application's method, the lock and the holder.

use std::collections::HashMap;
use std::fmt::Write;

use jlume_analysis::Ownership;
use jlume_model::names::{self, printable};
use jlume_model::{Detail, Profile, SampleTable, StackId, ThreadState};

use super::{grouped, percent};

pub(super) fn table(profile: &Profile, table: &SampleTable, rows: usize) -> String {
    let symbols = &profile.symbols;
    let sites = Ownership::infer(profile, &[]).sites(symbols);
    let (mut weights, mut idle) = (HashMap::<_, u64>::new(), 0u64);
    for sample in &table.samples {
        let detail = sample.detail.map_or_else(Detail::default, |detail| symbols[detail]);
        let innermost = |stack: StackId| symbols[symbols[symbols[stack].frame].function].name;
        let method = sample.stack.map(|stack| sites[stack.index()].unwrap_or_else(|| innermost(stack)));
        let sum = if detail.state == Some(ThreadState::Idle) {
            &mut idle
        } else {
            weights.entry((method, detail)).or_default()
        };
        *sum = sum.saturating_add(sample.weight);
    }
    let mut places = HashMap::<_, u64>::new();
    for ((method, Detail { subject, state, holder }), weight) in weights {
        let lock = subject.map(|lock| format!(", on {}", &symbols[lock])).unwrap_or_default();
        let holder = holder.map(|thread| format!(" held by {}", names::pool(&symbols.thread_name(&symbols[thread]))));
        let place =
            format!("{}{lock}{}", method.map_or(names::NO_STACK, |name| &symbols[name]), holder.unwrap_or_default());
        let sum = places.entry((state.map_or("", ThreadState::name), place)).or_default();
        *sum = sum.saturating_add(weight);
    }
    let total = places.values().fold(0u64, |sum, weight| sum.saturating_add(*weight));
    let mut places: Vec<_> = places.into_iter().collect();
    places.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let mut text = if places.is_empty() { String::new() } else { " Share    Samples  State     Method\n".to_owned() };
    for ((state, place), weight) in places.into_iter().take(rows) {
        let _ =
            writeln!(text, "{:>6}  {:>9}  {state:<8}  {}", percent(weight, total), grouped(weight), printable(&place));
    }
    if idle > 0 {
        let _ = writeln!(text, "The shares leave out {} samples of idle threads.", grouped(idle));
    }
    text + "\n"
}
