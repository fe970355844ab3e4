//! A target's address space, and the copy of one thread's stack.

/// An address range could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read the target's memory at {address:#x}")]
pub struct ReadError {
    /// Where the read began.
    pub address: u64,
}

/// The address space of a little-endian 64-bit process. It may change between any two reads.
pub trait Memory {
    /// Fills all of `buffer` from `address`.
    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), ReadError>;

    /// Reads `size` bytes at each address into consecutive parts of `buffer`, in as few calls as the source allows.
    fn read_each(&self, addresses: &[u64], size: usize, buffer: &mut [u8]) -> Result<(), ReadError> {
        addresses.iter().zip(buffer.chunks_exact_mut(size)).try_for_each(|(address, part)| self.read(*address, part))
    }

    /// Reads `len` bytes. The caller bounds `len`.
    fn bytes(&self, address: u64, len: usize) -> Result<Vec<u8>, ReadError> {
        let mut buffer = vec![0; len];
        self.read(address, &mut buffer).map(|()| buffer)
    }

    /// Reads an unsigned integer of `size` bytes, at most eight.
    fn uint(&self, address: u64, size: usize) -> Result<u64, ReadError> {
        let mut buffer = [0; 8];
        self.read(address, buffer.get_mut(..size).ok_or(ReadError { address })?)?;
        Ok(u64::from_le_bytes(buffer))
    }

    /// Reads a pointer or any other 64-bit word.
    fn word(&self, address: u64) -> Result<u64, ReadError> {
        self.uint(address, 8)
    }
}

/// The bytes of a thread's stack from `base` upwards, as they were at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackCopy<'a> {
    /// The address of the first byte, usually the stack pointer.
    pub base: u64,
    /// The bytes.
    pub bytes: &'a [u8],
}

impl StackCopy<'_> {
    /// The word at `address`, if the copy holds it.
    #[inline]
    pub fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.base)?).ok()?;
        Some(u64::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?))
    }

    /// The first address past the copy.
    pub fn end(&self) -> u64 {
        self.base.saturating_add(self.bytes.len() as u64)
    }
}

/// An unsigned number of at most eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}
