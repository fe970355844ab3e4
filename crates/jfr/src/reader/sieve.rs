//! Passes records of unwanted types without decoding their frames.

use std::ops::Range;

use super::chunk::Record;

/// Each record's place depends on the size of the one before, so a CPU walks this many runs nearly as fast as one.
pub(super) const LANES: usize = 4;

/// By the two bytes after a record's size, whether they show that it is unwanted.
pub(super) struct Sieve(Box<[[bool; 256]; 256]>);

impl Sieve {
    pub fn new(wanted_ids: impl Iterator<Item = u64>) -> Self {
        let mut unwanted = Box::new([[true; 256]; 256]);
        // An id that takes three bytes or more may be any.
        unwanted[0x80..].iter_mut().for_each(|row| row[0x80..].fill(false));
        for id in wanted_ids.filter(|id| *id < 1 << 14).map(|id| id as usize) {
            unwanted[0x80 | id & 0x7f][id >> 7] = false;
            if id < 0x80 {
                unwanted[id].fill(false);
            }
        }
        Self(unwanted)
    }

    /// Where the records start that may be wanted, in runs of records. `None` if one does not end with its run.
    pub fn sift(&self, bytes: &[u8], mut runs: [Range<usize>; LANES]) -> Option<[Vec<usize>; LANES]> {
        let mut found: [Vec<usize>; LANES] = Default::default();
        while runs.iter().any(|run| !run.is_empty()) {
            // Locals, so that they stay in registers.
            let mut starts = runs.each_ref().map(|run| run.start);
            let lane = 'passing: loop {
                let before = starts;
                for lane in 0..LANES {
                    if starts[lane] < runs[lane].end {
                        let Some(size) = self.unwanted_size(bytes, starts[lane]) else { break 'passing Some(lane) };
                        starts[lane] += size;
                    }
                }
                if (0..LANES).all(|lane| starts[lane] == before[lane]) {
                    break None;
                }
            };
            runs.iter_mut().zip(starts).for_each(|(run, start)| run.start = start);
            if let Some(lane) = lane {
                found[lane].push(runs[lane].start);
                runs[lane].start = Record::at(bytes, runs[lane].start)?.end;
            }
        }
        runs.iter().all(|run| run.start == run.end).then_some(found)
    }

    /// The size of the record at `position`, if that takes one byte and the record is unwanted.
    #[inline(always)]
    fn unwanted_size(&self, bytes: &[u8], position: usize) -> Option<usize> {
        let &[size @ 3..0x80, low, high] = bytes.get(position..position + 3)? else { return None };
        self.0[usize::from(low)][usize::from(high)].then_some(size.into())
    }
}
