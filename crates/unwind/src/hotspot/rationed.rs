//! An end to walks over structures that each have a limit, and whose limits multiply.

use std::cell::Cell;

use crate::{Memory, ReadError};

/// A read takes about as long as copying this many bytes, and counts once more for each such part.
const PART: u64 = 4096;

/// Memory that cannot be read any more after a number of reads.
pub(super) struct Rationed<'a> {
    memory: &'a dyn Memory,
    left: Cell<u64>,
}

impl<'a> Rationed<'a> {
    pub fn new(memory: &'a dyn Memory, reads: u64) -> Self {
        Self { memory, left: Cell::new(reads) }
    }

    pub fn is_spent(&self) -> bool {
        self.left.get() == 0
    }

    fn spend(&self, address: u64, len: usize) -> Result<(), ReadError> {
        self.left.set(self.left.get().saturating_sub(1 + len as u64 / PART));
        if self.is_spent() { Err(ReadError { address }) } else { Ok(()) }
    }
}

impl Memory for Rationed<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.spend(address, buffer.len()).and_then(|()| self.memory.read(address, buffer))
    }

    fn read_each(&self, addresses: &[u64], size: usize, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.spend(0, buffer.len()).and_then(|()| self.memory.read_each(addresses, size, buffer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A list that leads in a circle.
    struct Circle;

    impl Memory for Circle {
        fn read(&self, _: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
            buffer.fill(8);
            Ok(())
        }
    }

    #[test]
    fn a_walk_ends_with_its_ration_and_long_reads_take_more() {
        let memory = Rationed::new(&Circle, 100);
        assert_eq!(std::iter::successors(Some(8), |node| memory.word(*node).ok()).count(), 100);
        assert!(memory.is_spent() && Rationed::new(&Circle, 100).bytes(8, 1 << 20).is_err());
    }
}
