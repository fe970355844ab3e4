//! Free space where a JVM writes. It shuts down if Flight Recorder finds its disk full.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jlume_linux::Process;

use super::Error;
use crate::attach::{names_in, open_written, room_in};

/// What a JVM needs to start a recording: a chunk of the usual size, and a little more.
pub(super) const LEAST: u64 = 16 << 20;
/// What a JVM keeps of a recording that has no limits.
const USUAL_SIZE: u64 = 250 << 20;

#[derive(Default)]
pub(super) struct Room {
    /// The folders that recordings write in, each with the most bytes that it has had free.
    folders: BTreeMap<String, u64>,
    /// Where the JVM keeps its chunks, once that has been asked.
    repository: Option<String>,
}

impl Room {
    /// Before a recording starts in these folders. Fails if one is nearly full.
    pub fn admit(&mut self, process: &Process, folders: impl IntoIterator<Item = String>) -> Result<(), Error> {
        self.repository = None;
        for folder in folders {
            match room_in(process, &folder) {
                Some(..LEAST) => return Err(Error::NoRoom(folder)),
                Some(free) => _ = self.folders.entry(folder).or_insert(free),
                None => {}
            }
        }
        Ok(())
    }

    /// On a small disk, the size to keep a recording to that nobody watches. It also grows by a chunk, and is copied.
    pub fn most_to_keep(&self) -> Option<u64> {
        self.folders.values().map(|free| free / 4).min().filter(|size| *size < USUAL_SIZE)
    }

    /// Whether a recording that began at `start` should end now. That makes the JVM copy all of it, and more may come
    /// before it does. Only if the space that has gone says so is the JVM asked for its `repository`.
    pub fn is_running_out(
        &mut self,
        process: &Process,
        start: SystemTime,
        repository: impl FnOnce() -> Option<String>,
    ) -> bool {
        let (mut least_free, mut gone) = (u64::MAX, 0);
        for (folder, most) in &mut self.folders {
            let Some(free) = room_in(process, folder) else { continue };
            *most = free.max(*most);
            (least_free, gone) = (least_free.min(free), gone.max(*most - free));
        }
        let is_short = |size: u64| least_free < size.saturating_mul(2).saturating_add(LEAST / 2);
        if !is_short(gone) {
            return false;
        }
        self.repository = self.repository.take().or_else(repository);
        if let Some(size) = self.repository.as_ref().and_then(|folder| written_since(process, folder, start)) {
            return is_short(size);
        }
        // A native image does not tell. What has gone is blamed on one recording only.
        self.folders.values_mut().for_each(|most| *most = 0);
        true
    }
}

fn written_since(process: &Process, folder: &str, start: SystemTime) -> Option<u64> {
    let size = |name: &String| {
        let file = open_written(process, &format!("{folder}/{name}")).ok()?.metadata().ok()?;
        (file.modified().ok()? >= start).then_some(file.len())
    };
    Some(names_in(process, folder).ok()?.iter().filter_map(size).fold(0, u64::saturating_add))
}
