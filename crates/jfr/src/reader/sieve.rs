//! Passes records of unwanted types without decoding their frames.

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

    /// The position of the first record from `position` on that may be wanted or damaged, or whose size is not one byte.
    #[inline]
    pub fn skip(&self, bytes: &[u8], mut position: usize) -> usize {
        while let Some(&[size @ 3..0x80, low, high, ..]) = bytes.get(position..).and_then(<[u8]>::first_chunk::<0x80>)
            && self.0[usize::from(low)][usize::from(high)]
        {
            position += usize::from(size);
        }
        position
    }
}
