//! What one thread did at each tick, kept as spells of equal ticks until they are written as rows.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use jlume_model::{Detail, ThreadId, ThreadState};

use crate::watch::Ticks;
use crate::watch::schedule::Turn;
use crate::watch::tap::{CpuSample, Frames};

/// A thread's stack and state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Sight {
    pub thread: ThreadId,
    pub frames: Frames,
    pub detail: Detail,
}

/// What a thread did during a spell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Doing {
    Seen(Sight),
    /// It ran or was ready to, and a CPU sample is to give the stack.
    Active(ThreadState),
    /// It slept, and has not been read.
    Unread,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Spell {
    pub ticks: Range<u64>,
    pub doing: Doing,
}

pub(super) struct Timeline {
    pub turn: Turn,
    /// The first tick that is in no spell.
    next_tick: u64,
    spells: Vec<Spell>,
    /// Where it was last read asleep, and whether it has not run since.
    sleep: Option<Sight>,
    is_current: bool,
    /// By time.
    samples: VecDeque<CpuSample>,
}

impl Timeline {
    pub fn new(first_tick: u64, turn: Turn) -> Self {
        Self {
            turn,
            next_tick: first_tick,
            spells: Vec::new(),
            sleep: None,
            is_current: false,
            samples: VecDeque::new(),
        }
    }

    /// Gives the ticks before `tick` to what the thread is doing.
    pub fn advance(&mut self, tick: u64) {
        if tick <= self.next_tick {
            return;
        }
        let ticks = std::mem::replace(&mut self.next_tick, tick)..tick;
        let doing = match self.turn {
            Turn::Running => Doing::Active(ThreadState::Running),
            Turn::Ready => Doing::Active(ThreadState::Runnable),
            Turn::Asleep => self.current().cloned().map_or(Doing::Unread, Doing::Seen),
            Turn::Ended => return,
        };
        push(&mut self.spells, Spell { ticks, doing });
    }

    pub fn change(&mut self, tick: u64, turn: Turn) {
        self.advance(tick);
        (self.turn, self.is_current) = (turn, false);
    }

    /// Where it sleeps, if it has been read there.
    pub fn current(&self) -> Option<&Sight> {
        self.sleep.as_ref().filter(|_| self.is_current)
    }

    /// Where it was last read, if it has been.
    pub fn last_read(&self) -> Option<&Sight> {
        self.sleep.as_ref()
    }

    pub fn has_unread(&self) -> bool {
        self.spells.iter().any(|spell| spell.doing == Doing::Unread)
    }

    /// Records where it sleeps now. That also stands for the sleeps that ended before they could be read.
    pub fn read(&mut self, sight: Sight) {
        for spell in self.spells.iter_mut().filter(|spell| spell.doing == Doing::Unread) {
            spell.doing = Doing::Seen(sight.clone());
        }
        (self.sleep, self.is_current) = (Some(sight), true);
    }

    /// Records that at `ticks`, which end a sleep, the thread had been woken and was waiting for a CPU.
    pub fn was_woken(&mut self, ticks: Range<u64>) {
        let Some(place) = self.spells.iter().rposition(|spell| spell.ticks.end == ticks.end) else { return };
        let spell = &mut self.spells[place];
        let start = ticks.start.max(spell.ticks.start);
        let doing = match &spell.doing {
            _ if start == ticks.end => return,
            Doing::Active(_) => return,
            Doing::Unread => Doing::Active(ThreadState::Runnable),
            Doing::Seen(sight) => {
                let detail = Detail { state: Some(ThreadState::Runnable), ..Detail::default() };
                Doing::Seen(Sight { detail, ..sight.clone() })
            }
        };
        spell.ticks.end = start;
        self.spells.insert(place + 1, Spell { ticks: start..ticks.end, doing });
    }

    pub fn add_sample(&mut self, sample: CpuSample) {
        self.samples.insert(self.samples.partition_point(|earlier| earlier.time <= sample.time), sample);
    }

    /// Takes out the spells that are final. Those before `settled` wait no longer for a CPU sample or a reading: they
    /// get the nearest sample or the last reading, and stay as they are only if there is none.
    pub fn take(&mut self, settled: u64, clock: Ticks) -> Vec<Spell> {
        let (mut done, mut waiting) = (Vec::new(), Vec::new());
        for Spell { ticks, doing } in std::mem::take(&mut self.spells) {
            let split = if matches!(doing, Doing::Seen(_)) { ticks.end } else { settled.clamp(ticks.start, ticks.end) };
            push(&mut waiting, Spell { ticks: split..ticks.end, doing: doing.clone() });
            match (doing, &self.sleep) {
                (Doing::Active(state), _) => (ticks.start..split).for_each(|tick| {
                    let doing = self.sampled(clock.time(tick), state).map_or(Doing::Active(state), Doing::Seen);
                    push(&mut done, Spell { ticks: tick..tick + 1, doing });
                }),
                (Doing::Unread, Some(last)) => {
                    push(&mut done, Spell { ticks: ticks.start..split, doing: Doing::Seen(last.clone()) })
                }
                (doing, _) => push(&mut done, Spell { ticks: ticks.start..split, doing }),
            }
        }
        self.spells = waiting;
        let old = self.samples.partition_point(|sample| sample.time < clock.time(settled.min(self.next_tick)));
        self.samples.drain(..old.saturating_sub(1));
        done
    }

    pub fn is_over(&self) -> bool {
        self.turn == Turn::Ended && self.spells.is_empty()
    }

    fn sampled(&self, time: Duration, state: ThreadState) -> Option<Sight> {
        let after = self.samples.partition_point(|sample| sample.time <= time);
        let around = self.samples.range(after.saturating_sub(1)..self.samples.len().min(after + 1));
        let CpuSample { thread, frames, .. } = around.min_by_key(|sample| sample.time.abs_diff(time))?.clone();
        Some(Sight { thread, frames, detail: Detail { state: Some(state), ..Detail::default() } })
    }
}

fn push(spells: &mut Vec<Spell>, spell: Spell) {
    match spells.last_mut() {
        _ if spell.ticks.is_empty() => {}
        Some(last) if last.ticks.end == spell.ticks.start && last.doing == spell.doing => {
            last.ticks.end = spell.ticks.end
        }
        _ => spells.push(spell),
    }
}

#[cfg(test)]
mod tests {
    use jlume_model::{Id, Symbols};

    use super::*;

    const CLOCK: Ticks = Ticks { start: Duration::ZERO, period: Duration::from_millis(10) };

    fn sight(frame: &str, state: ThreadState, symbols: &mut Symbols) -> Sight {
        let frames = [symbols.frame(frame, jlume_model::FrameKind::Native)].into();
        Sight { thread: Id::from_index(0), frames, detail: Detail { state: Some(state), ..Detail::default() } }
    }

    #[test]
    fn each_tick_is_a_sleep_a_wait_for_a_cpu_or_the_nearest_sample() {
        let symbols = &mut Symbols::default();
        let mut timeline = Timeline::new(0, Turn::Asleep);
        timeline.advance(2);
        timeline.read(sight("read", ThreadState::Io, symbols));
        timeline.change(10, Turn::Running);
        timeline.was_woken(7..10);
        timeline.change(14, Turn::Ended);
        for (frame, millis) in [("late", 132), ("early", 101)] {
            let Sight { thread, frames, .. } = sight(frame, ThreadState::Running, symbols);
            timeline.add_sample(CpuSample { tid: 1, thread, time: Duration::from_millis(millis), frames });
        }
        let mut spell = |ticks, frame, state| Spell { ticks, doing: Doing::Seen(sight(frame, state, symbols)) };
        let asleep = [spell(0..7, "read", ThreadState::Io), spell(7..10, "read", ThreadState::Runnable)];
        assert_eq!(timeline.take(5, CLOCK), asleep);
        let running = [spell(10..12, "early", ThreadState::Running), spell(12..14, "late", ThreadState::Running)];
        assert_eq!(timeline.take(20, CLOCK), running);
        assert!(timeline.is_over());
    }
}
