//! Free space where a JVM writes. It shuts down if Flight Recorder finds its disk full.

use jlume_linux::Process;

use super::Error;
use crate::attach::room_in;

/// What a JVM needs to start a recording: a chunk of the usual size, and a little more.
pub(super) const LEAST: u64 = 16 << 20;
/// What a JVM keeps of a recording that has no limits.
const USUAL_SIZE: u64 = 250 << 20;

/// The folders that a recording writes in, each with the most bytes that it has had free since that began.
#[derive(Default)]
pub(super) struct Room(Vec<(String, u64)>);

impl Room {
    /// Fails if one of the folders is nearly full.
    pub fn to_start(process: &Process, folders: impl IntoIterator<Item = String>) -> Result<Self, Error> {
        let known = folders.into_iter().filter_map(|folder| room_in(process, &folder).map(|free| (folder, free)));
        let checked =
            known.map(|(folder, free)| if free < LEAST { Err(Error::NoRoom(folder)) } else { Ok((folder, free)) });
        checked.collect::<Result<_, _>>().map(Self)
    }

    /// On a small disk, the size to keep a recording to that nobody watches. It also grows by a chunk, and is copied.
    pub fn most_to_keep(&self) -> Option<u64> {
        self.0.iter().map(|(_, free)| free / 4).min().filter(|size| *size < USUAL_SIZE)
    }

    /// Whether the recording should end now. That makes the JVM copy all of it, which may be all the space that has
    /// gone, and more may come before it does.
    pub fn is_running_out(&mut self, process: &Process) -> bool {
        let (mut least_free, mut gone) = (u64::MAX, 0);
        for (folder, most) in &mut self.0 {
            let Some(free) = room_in(process, folder) else { continue };
            *most = free.max(*most);
            (least_free, gone) = (least_free.min(free), gone.max(*most - free));
        }
        least_free < gone.saturating_mul(2).saturating_add(LEAST / 2)
    }
}
