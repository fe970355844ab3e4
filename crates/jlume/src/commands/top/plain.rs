//! One refresh as text, for pipes and logs.

use std::fmt::Write;

use super::gauges::Gauges;
use super::window::Window;
use crate::summary;

const METHODS: usize = 15;
const THREADS: usize = 10;

pub fn text(window: &Window, gauges: &Gauges) -> String {
    let figures: Vec<_> = gauges.figures().into_iter().map(|(name, value)| format!("{name} {value}")).collect();
    let mut text = format!("{} {}\n{}\n\n", jiff::Zoned::now().strftime("%T"), window.title(), figures.join("   "));
    if let Some(table) = window.profile.main_table() {
        text += &summary::hottest_table(&window.profile, table, METHODS);
    }
    let threads = window.threads();
    let threads = &threads[..threads.len().min(THREADS)];
    if let Some(width) =
        threads.iter().map(|row| row.key.name.chars().count().clamp("Thread".len(), summary::WIDEST_COLUMN)).max()
    {
        let _ = writeln!(text, "{:>6}  {:width$}  Mostly in", window.share_heading(), "Thread");
        text.extend(threads.iter().map(|row| format!("{:>6}  {:width$}  {}\n", row.share, row.key.name, row.busiest)));
        text += "\n";
    }
    text + &window.quality() + "\n\n"
}
