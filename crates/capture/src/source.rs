//! One way of taking samples.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use crate::Error;
use crate::recorder::Recorder;

/// Something that the capture loop calls when it is due. Dropping it must leave the target as it was.
pub(crate) trait Source {
    /// When it next wants to collect.
    fn due(&self) -> Instant;

    /// Descriptors that make it due early by becoming readable.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// Adds what it has to the profile.
    fn collect(&mut self, recorder: &mut Recorder) -> Result<(), Error>;

    /// Stops, and adds the rest.
    fn finish(self: Box<Self>, recorder: &mut Recorder) -> Result<(), Error>;
}
