//! A JVM repeats the same metadata in chunk after chunk, so the last that was decoded is kept.

use std::sync::{Arc, Mutex};

use super::input::Input;
use super::metadata::Metadata;

/// The bytes of some metadata, after its time and duration, and what they decode to.
type Known = (Vec<u8>, Arc<Metadata>);

#[derive(Default)]
pub(crate) struct KnownMetadata(Mutex<Option<Known>>);

impl KnownMetadata {
    /// Like [`Metadata::parse`].
    pub fn parse(&self, input: Input) -> Option<Arc<Metadata>> {
        let mut rest = input;
        rest.skip_varints(2)?;
        let bytes = rest.take(rest.remaining())?;
        if let Some((_, metadata)) = self.0.lock().ok()?.as_ref().filter(|(known, _)| known == bytes) {
            return Some(metadata.clone());
        }
        let metadata = Arc::new(Metadata::parse(input)?);
        *self.0.lock().ok()? = Some((bytes.to_vec(), metadata.clone()));
        Some(metadata)
    }
}
