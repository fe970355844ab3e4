//! One pass over a recording that writes as it reads, with one chunk in hand at a time.

use std::io;

use crate::{Chunk, Damage, Error, Recording};

/// Why a recording could not be printed or rewritten.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum PassError {
    #[error(transparent)]
    Read(#[from] Error),
    #[error(transparent)]
    Write(#[from] io::Error),
    #[error(
        "an event of type {0} is nested more than 1024 deep, or takes more than 256 MiB to print; \
         leave it out with --events, or lower --stack-depth"
    )]
    TooLarge(String),
    #[error("no view or event type is called {0}; `jfr view --help` lists the views, and `jfr view types` the types")]
    NoSuchView(String),
}

/// The readable chunks of a recording, in order.
pub(crate) struct Pass<'r, 'a> {
    recording: &'r Recording<'a>,
    next: usize,
    /// What was lost. Whoever takes a chunk adds its damage when done with it.
    pub damage: Vec<Damage>,
}

impl<'r, 'a> Pass<'r, 'a> {
    /// Fails if no chunk is readable.
    pub fn new(recording: &'r Recording<'a>) -> Result<Self, Error> {
        if !recording.chunks().any(|chunk| chunk.is_ok()) {
            recording.chunk(0)?;
        }
        Ok(Self { recording, next: 0, damage: recording.damage().to_vec() })
    }

    pub fn next_chunk(&mut self) -> Option<Chunk<'a>> {
        while self.next < self.recording.chunk_ranges().len() {
            // The caller may still hold the last one.
            self.next.checked_sub(2).inspect(|done| self.recording.release(*done));
            self.next += 1;
            match self.recording.chunk(self.next - 1) {
                Ok(chunk) => return Some(chunk),
                Err(error) => self.damage.push(Damage::Chunk(error)),
            }
        }
        None
    }
}
