//! The fixed bytes at the start of a chunk, and its clock.

use super::input::Input;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The header of a chunk in format 1.0 or later. Offsets count from the start of the chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The format's major version.
    pub major: u16,
    /// The format's minor version.
    pub minor: u16,
    /// The chunk's length with this header; while it is being written, the length at the last flush.
    pub size: u64,
    /// Where the last checkpoint is, or 0.
    pub checkpoint_offset: u64,
    /// Where the last metadata is, or 0.
    pub metadata_offset: u64,
    /// When the chunk began, in nanoseconds since the epoch.
    pub start_nanos: i64,
    /// How long it lasted.
    pub duration_nanos: i64,
    /// What the clock read at `start_nanos`.
    pub start_ticks: i64,
    /// The clock's rate.
    pub ticks_per_second: u64,
    /// 0 once the chunk is finished, [`Header::UPDATING`], or a number that changes at each flush.
    pub generation: u8,
    /// Bits such as [`Header::COMPRESSED_INTEGERS`].
    pub flags: u8,
}

impl Header {
    /// This header with the clock of the chunk before it, by which the JDK tells time. Unlike the JDK it keeps its own
    /// if the two are a tenth of a second apart, as those of two JVMs would be.
    pub(crate) fn on_clock_of(self, previous: &Self) -> Self {
        let Self { start_nanos, start_ticks, ticks_per_second, .. } = *previous;
        let drift = previous.epoch_nanos(self.start_ticks).abs_diff(self.start_nanos);
        if drift < 100_000_000 { Self { start_nanos, start_ticks, ticks_per_second, ..self } } else { self }
    }

    /// Its length in bytes.
    pub const SIZE: usize = 68;
    /// How every chunk begins.
    pub const MAGIC: [u8; 4] = *b"FLR\0";
    /// The generation while the JVM rewrites the header, whose other fields then mean nothing.
    pub const UPDATING: u8 = 255;
    /// The flag that integers are varints.
    pub const COMPRESSED_INTEGERS: u8 = 1;

    /// The header at the start of `bytes`, if they are long enough and begin with the magic.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut input = Input::new(bytes.strip_prefix(&Self::MAGIC)?, 0);
        let header = Self {
            major: u16::from_be_bytes(input.array()?),
            minor: u16::from_be_bytes(input.array()?),
            size: u64::from_be_bytes(input.array()?),
            checkpoint_offset: u64::from_be_bytes(input.array()?),
            metadata_offset: u64::from_be_bytes(input.array()?),
            start_nanos: i64::from_be_bytes(input.array()?),
            duration_nanos: i64::from_be_bytes(input.array()?),
            start_ticks: i64::from_be_bytes(input.array()?),
            ticks_per_second: u64::from_be_bytes(input.array()?),
            ..Self::default()
        };
        let [generation, _, _, flags] = input.array()?;
        Some(Self { generation, flags, ..header })
    }

    /// The major and minor version at the start of a chunk in any format.
    pub(crate) fn version(bytes: &[u8]) -> Option<(u16, u16)> {
        let mut input = Input::new(bytes, Self::MAGIC.len());
        Some((u16::from_be_bytes(input.array()?), u16::from_be_bytes(input.array()?)))
    }

    /// The inverse of [`Header::parse`].
    pub fn to_bytes(&self) -> Vec<u8> {
        [
            &Self::MAGIC[..],
            &self.major.to_be_bytes(),
            &self.minor.to_be_bytes(),
            &self.size.to_be_bytes(),
            &self.checkpoint_offset.to_be_bytes(),
            &self.metadata_offset.to_be_bytes(),
            &self.start_nanos.to_be_bytes(),
            &self.duration_nanos.to_be_bytes(),
            &self.start_ticks.to_be_bytes(),
            &self.ticks_per_second.to_be_bytes(),
            &[self.generation, 0, 0, self.flags],
        ]
        .concat()
    }

    /// Whether its writer closed the chunk.
    pub fn is_finished(&self) -> bool {
        self.generation == 0 && self.checkpoint_offset != 0 && self.metadata_offset != 0
    }

    /// A span of ticks in nanoseconds, rounded as the JDK rounds it.
    #[inline]
    pub fn nanos(&self, ticks: i64) -> i64 {
        if self.ticks_per_second == NANOS_PER_SECOND {
            return ticks;
        }
        (ticks as f64 / (self.ticks_per_second as f64 / NANOS_PER_SECOND as f64)) as i64
    }

    /// A reading of the clock in nanoseconds since the epoch.
    #[inline]
    pub fn epoch_nanos(&self, ticks: i64) -> i64 {
        self.start_nanos.wrapping_add(self.nanos(ticks.wrapping_sub(self.start_ticks)))
    }
}
