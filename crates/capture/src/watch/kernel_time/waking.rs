//! Whether a thread that has lost its CPU to jlume did so at an arbitrary place.
//!
//! If the timer's interrupt takes the CPU, the thread stands where the tick found it. But the scheduler may let it run
//! on, and then switches in the next call that consults it, such as one that reads a CPU clock or wakes a thread. Those
//! places say nothing of where time goes. The first kind of switch comes at a steady delay, and the second at any.

use std::time::Duration;

/// No switch that comes later is the interrupt's.
const LONGEST_DELAY: Duration = Duration::from_micros(250);
/// A switch may take this many times the usual delay: a system call that is under way first reaches a place for it.
const TOLERANCE: u32 = 3;
/// The usual delay follows the measured ones in steps of one part in this many.
const STEP: u32 = 32;

pub(super) struct Waking {
    /// About a third of the delays are shorter.
    usual: Duration,
}

impl Default for Waking {
    fn default() -> Self {
        Self { usual: LONGEST_DELAY / 10 }
    }
}

impl Waking {
    /// Whether a switch at `switched` was the interrupt's for a look that was `due`, and is made `now`.
    pub fn is_prompt(&mut self, due: Duration, switched: Duration, now: Duration) -> bool {
        let Some(delay) = switched.checked_sub(due).filter(|_| now < due + LONGEST_DELAY) else { return false };
        let step = self.usual / STEP;
        self.usual = if delay < self.usual { self.usual - 2 * step } else { self.usual + step };
        delay <= self.usual * TOLERANCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_that_were_put_off_are_told_from_prompt_ones_on_fast_and_slow_machines() {
        for usual in [3, 10, 50] {
            let (mut waking, due) = (Waking::default(), Duration::from_secs(1));
            let mut is_prompt = |micros| {
                let switched = due + Duration::from_micros(micros);
                waking.is_prompt(due, switched, switched)
            };
            let rounds: Vec<_> = (0..100).map(|_| [usual, 4 * usual, usual, 2 * usual].map(&mut is_prompt)).collect();
            assert!(rounds[50..].iter().all(|round| *round == [true, false, true, true]), "{usual}: {rounds:?}");
        }
    }
}
