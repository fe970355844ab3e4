//! Fewer system calls for objects that are read a field at a time.

use std::cell::RefCell;

use crate::{Memory, ReadError};

/// Copying this much costs little beside the call.
const AHEAD: u64 = 512;
const PAGE: u64 = 4096;

/// Reads a little more than is asked for, and answers later reads from that. It is for reading one object: what it
/// holds is never refreshed.
pub struct ReadAhead<'a> {
    memory: &'a dyn Memory,
    copies: RefCell<Vec<(u64, Vec<u8>)>>,
}

impl<'a> ReadAhead<'a> {
    /// One that holds nothing yet.
    pub fn new(memory: &'a dyn Memory) -> Self {
        Self { memory, copies: RefCell::default() }
    }
}

impl Memory for ReadAhead<'_> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        let mut copies = self.copies.borrow_mut();
        let len = buffer.len();
        let held = copies
            .iter()
            .find_map(|(start, bytes)| bytes.get(usize::try_from(address.checked_sub(*start)?).ok()?..)?.get(..len));
        if let Some(bytes) = held {
            buffer.copy_from_slice(bytes);
            return Ok(());
        }
        // The next page may not be mapped.
        let ahead = AHEAD.min(PAGE - address % PAGE) as usize;
        if len >= ahead {
            return self.memory.read(address, buffer);
        }
        let bytes = self.memory.bytes(address, ahead)?;
        buffer.copy_from_slice(&bytes[..len]);
        copies.push((address, bytes));
        Ok(())
    }
}
