//! Notices when the JVM has freed or reused something that is cached.

use std::cell::Cell;

use hashbrown::HashSet;

use super::structs::Field;
use crate::Memory;

/// Some bytes that keep their value for as long as a cached object is the same object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Guard {
    address: u64,
    size: usize,
    value: u64,
}

impl Guard {
    pub fn new(object: u64, field: Field, value: u64) -> Self {
        Self { address: object.wrapping_add(field.offset), size: field.size, value }
    }

    fn holds(&self, word: &[u8]) -> bool {
        Field { offset: 0, size: self.size }.get(word) == Some(self.value)
    }
}

/// Those of `guards` that no longer hold, found with one read if all are still mapped.
pub(super) fn broken<'a>(guards: impl Iterator<Item = &'a Guard>, memory: &dyn Memory) -> HashSet<Guard> {
    let guards: HashSet<&Guard> = guards.collect();
    let addresses: Vec<_> = guards.iter().map(|guard| guard.address).collect();
    let mut words = vec![0; addresses.len() * 8];
    if memory.read_each(&addresses, 8, &mut words).is_err() {
        for (guard, word) in guards.iter().zip(words.chunks_exact_mut(8)) {
            if memory.read(guard.address, &mut word[..guard.size]).is_err() {
                word.copy_from_slice(&(!guard.value).to_le_bytes());
            }
        }
    }
    guards
        .iter()
        .zip(words.chunks_exact(8))
        .filter(|(guard, word)| !guard.holds(word))
        .map(|(guard, _)| **guard)
        .collect()
}

/// Code that has run within this many rounds may well have run until just now.
const STEADY_ROUNDS: u64 = 8;

/// The last two rounds of walks that used a cached object.
#[derive(Debug, Default)]
pub(super) struct Uses(Cell<(u64, u64)>);

impl Uses {
    /// The uses of an object that was read in `round`, and so needs no check in it.
    pub fn read_in(round: u64) -> Self {
        Self(Cell::new((0, round)))
    }

    /// Records a use, and says whether it is the first in this round.
    #[inline]
    pub fn add(&self, round: u64) -> bool {
        let (_, last) = self.0.get();
        if last != round {
            self.0.set((last, round));
        }
        last != round
    }

    pub fn last(&self) -> u64 {
        self.0.get().1
    }

    /// Whether its last use closely followed the one before.
    pub fn is_steady(&self) -> bool {
        let (before, last) = self.0.get();
        before > 0 && last - before <= STEADY_ROUNDS
    }
}
