//! The line that shows a recording going on.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use jlume_capture::Capture;

use crate::summary::grouped;

const REFRESH: Duration = Duration::from_secs(1);

/// One line, rewritten in place. It is only shown on a terminal that no launched command is writing to.
pub struct Progress {
    start: Instant,
    duration: Option<Duration>,
    due: Option<Instant>,
}

impl Progress {
    pub fn new(duration: Option<Duration>, has_terminal_to_itself: bool) -> Self {
        let start = Instant::now();
        Self { start, duration, due: (has_terminal_to_itself && io::stderr().is_terminal()).then_some(start + REFRESH) }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Rewrites the line if it is due. `earlier` samples are no longer in the capture.
    pub fn update(&mut self, capture: &mut Capture, earlier: u64) {
        let Some(due) = self.due.as_mut().filter(|due| **due <= Instant::now()) else { return };
        *due += REFRESH;
        let samples = earlier + capture.profile().tables.iter().map(|table| table.samples.len() as u64).sum::<u64>();
        let of = self.duration.map(|duration| format!(" of {}", duration.as_secs())).unwrap_or_default();
        let _ = write!(io::stderr(), "\r\x1b[K{}{of} s, {} samples", self.start.elapsed().as_secs(), grouped(samples));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.due.is_some() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
