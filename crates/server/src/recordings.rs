//! Recordings that are kept until they are deleted: `ID.jfr`, with its description in `ID.json`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use jlume_linux::MappedFile;
use jlume_model::{Profile, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use crate::chunks::{self, ChunkFile};
use crate::config::{Event, Limits};
use crate::refusal::Refusal;
use crate::sampler::{CHUNK_TIME, Sink, Subscription, Want};
use crate::targets::Target;
use crate::{Log, State, entries, lock};

/// Tiny recordings must not pile up without bound either.
const MOST_RECORDINGS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    Running,
    Finished,
    /// It ended early, and has what was sampled until then.
    Interrupted,
}

/// What is stored and served about a recording. Times are seconds since 1970.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    pub id: String,
    pub pid: u32,
    pub service: String,
    pub event: Event,
    pub state: Stage,
    pub start: f64,
    /// While it runs, when it is to end.
    pub end: f64,
    pub bytes: u64,
    /// What set off a trigger, whose recording is copied from the history.
    pub trigger: Option<String>,
    pub error: Option<String>,
}

/// Seconds since 1970.
pub(crate) fn seconds(time: Timestamp) -> f64 {
    (time.nanos() / 1_000_000) as f64 / 1e3
}

fn moment(seconds: f64) -> Timestamp {
    Timestamp::from_nanos((seconds * 1e9) as u64)
}

type Entry = (Description, Option<Arc<Subscription>>);

pub(crate) struct Recordings {
    folder: PathBuf,
    all: Mutex<BTreeMap<String, Entry>>,
}

impl Recordings {
    /// Takes up what an earlier run has left.
    pub fn open(folder: PathBuf, log: Log) -> Self {
        let recordings = Self { folder, all: Mutex::default() };
        for path in entries(&recordings.folder).filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
            match fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Description>(&bytes)?)) {
                Ok(mut found) => {
                    let file = recordings.path(&found.id, "jfr").metadata().ok();
                    found.bytes = file.as_ref().map_or(0, fs::Metadata::len);
                    if found.state == Stage::Running && found.trigger.is_none() {
                        let written = file.and_then(|file| file.modified().ok()?.elapsed().ok());
                        found.end = written.map_or(found.start, |ago| seconds(Timestamp::now()) - ago.as_secs_f64());
                        (found.state, found.error) = (Stage::Interrupted, Some("the server was killed".to_owned()));
                    }
                    lock(&recordings.all).insert(found.id.clone(), (found, None));
                }
                Err(error) => log(&format!("Warning: cannot read {}: {error}", path.display())),
            }
        }
        recordings
    }

    fn path(&self, id: &str, ending: &str) -> PathBuf {
        self.folder.join(format!("{id}.{ending}"))
    }

    /// Newest first.
    pub fn list(&self) -> Vec<Description> {
        let mut list: Vec<_> = lock(&self.all).values().map(|entry| entry.0.clone()).collect();
        list.sort_by(|left, right| right.start.total_cmp(&left.start));
        list
    }

    pub fn get(&self, id: &str) -> Result<Entry, Refusal> {
        let entry = lock(&self.all).get(id).cloned();
        entry.ok_or_else(|| Refusal::not_found("there is no such recording; /v1/recordings lists them"))
    }

    pub fn bytes(&self) -> u64 {
        lock(&self.all).values().map(|entry| entry.0.bytes).sum()
    }

    fn check_room(&self, limits: &Limits) -> Result<(), Refusal> {
        if self.bytes() < limits.recordings_size.0 {
            return Ok(());
        }
        Err(Refusal::conflict("the recordings have reached limits.recordings_size; delete some"))
    }

    fn create(
        &self,
        target: &Target,
        event: Event,
        times: [f64; 2],
        trigger: Option<String>,
    ) -> Result<String, Refusal> {
        let (id, pid, service, [start, end]) =
            (crate::random_hex::<8>(), target.identity.0, target.service.clone(), times);
        let state = Stage::Running;
        let new =
            Description { id: id.clone(), pid, service, event, state, start, end, bytes: 0, trigger, error: None };
        let mut all = lock(&self.all);
        if all.len() >= MOST_RECORDINGS {
            return Err(Refusal::conflict(format!("there are {MOST_RECORDINGS} recordings; delete some")));
        }
        self.save(&new)?;
        all.insert(id.clone(), (new, None));
        Ok(id)
    }

    fn save(&self, description: &Description) -> io::Result<()> {
        crate::private_folder(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(description)?)?;
        Ok(file.persist(self.path(&description.id, "json")).map(drop)?)
    }

    /// Changes a recording, unless it has been deleted.
    fn change(&self, id: &str, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = lock(&self.all).get_mut(id) {
            change(entry);
        }
    }

    fn close(&self, id: &str, outcome: &Result<(), Refusal>) {
        self.change(id, |(description, subscription)| {
            *subscription = None;
            description.state = if outcome.is_ok() { Stage::Finished } else { Stage::Interrupted };
            description.end = description.end.min(seconds(Timestamp::now()));
            description.error = outcome.as_ref().err().map(Refusal::to_string);
            // On a full disk it stays `running` there, which the next start repairs.
            let _ = self.save(description);
        });
    }

    /// Has a recording end now.
    pub fn stop(&self, id: &str) {
        self.change(id, |(description, subscription)| {
            description.end = description.end.min(seconds(Timestamp::now()));
            subscription.iter().for_each(|subscription| subscription.stop());
        });
    }

    pub fn delete(&self, id: &str) -> Result<(), Refusal> {
        self.get(id)?;
        self.stop(id);
        let mut all = lock(&self.all);
        for ending in ["jfr", "json"] {
            match fs::remove_file(self.path(id, ending)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        all.remove(id);
        Ok(())
    }

    /// Its whole chunks so far. They are mapped, as they may be larger than the server's memory.
    pub fn contents(&self, id: &str) -> Result<Bytes, Refusal> {
        let empty = || Refusal::conflict("the recording holds nothing yet; try again in a few seconds, or stop it");
        let written = Some(self.get(id)?.0.bytes as usize).filter(|bytes| *bytes > 0).ok_or_else(empty)?;
        let mut bytes = Bytes::from_owner(MappedFile::new(&fs::File::open(self.path(id, "jfr"))?)?);
        bytes.truncate(written);
        bytes.truncate(chunks::whole_chunks(&bytes, None).iter().map(|chunk| chunk.len()).sum());
        if bytes.is_empty() { Err(empty()) } else { Ok(bytes) }
    }
}

/// Starts a recording, and returns its id.
pub(crate) fn start(
    state: &Arc<State>,
    target: &Arc<Target>,
    want: Want,
    permit: OwnedSemaphorePermit,
) -> Result<(String, Arc<Subscription>), Refusal> {
    let (recordings, now) = (&state.recordings, Timestamp::now());
    recordings.check_room(&state.config.limits)?;
    let id = recordings.create(
        target,
        want.event,
        [now, now.after(want.duration.unwrap_or_default())].map(seconds),
        None,
    )?;
    let file = ChunkFile::create(&recordings.path(&id, "jfr")).inspect_err(|_| drop(recordings.delete(&id)))?;
    let sink = Recorder { state: state.clone(), id: id.clone(), file, _permit: permit };
    let subscription = Arc::new(state.samplers.subscribe(target, want, sink));
    recordings.change(&id, |entry| entry.1 = (entry.0.state == Stage::Running).then(|| subscription.clone()));
    Ok((id, subscription))
}

struct Recorder {
    state: Arc<State>,
    id: String,
    file: ChunkFile,
    _permit: OwnedSemaphorePermit,
}

impl Sink for Recorder {
    fn add(&mut self, piece: Profile) -> Result<(), Refusal> {
        self.state.recordings.check_room(&self.state.config.limits)?;
        self.file.append(&piece)?;
        self.state.recordings.change(&self.id, |entry| entry.0.bytes = self.file.len());
        Ok(())
    }

    fn end(self: Box<Self>, outcome: &Result<(), Refusal>) {
        self.state.recordings.close(&self.id, outcome);
    }
}

/// Notes that the history around this moment is to be kept, unless that of an earlier trigger covers it.
pub(crate) fn trigger(state: &State, target: &Target, reason: String) {
    let (recordings, settings, now) = (&state.recordings, &state.config.triggers, seconds(Timestamp::now()));
    let earlier: Vec<_> = recordings.list().into_iter().filter(|one| one.trigger.is_some()).collect();
    if earlier.iter().any(|one| one.pid == target.identity.0 && one.end >= now) {
        return;
    }
    (state.log)(&format!("Trigger for {} (process {}): {reason}", target.service, target.identity.0));
    let times = [now - settings.before.0.as_secs_f64(), now + settings.after.0.as_secs_f64()];
    if let Err(error) = recordings.create(target, Event::All, times, Some(reason)) {
        return (state.log)(&format!("Warning: the trigger keeps nothing: {error}"));
    }
    let surplus = earlier.iter().filter(|one| one.state != Stage::Running).skip(usize::from(settings.keep.get()) - 1);
    surplus.for_each(|one| drop(recordings.delete(&one.id)));
}

/// Copies the history of each trigger whose time is over, also of those from before a restart.
pub(crate) fn settle_triggers(state: &State) {
    const LATENESS: Duration = Duration::from_secs(2);
    let recordings = &state.recordings;
    let is_due = |one: &Description| {
        one.trigger.is_some()
            && one.state == Stage::Running
            && moment(one.end).after(CHUNK_TIME + LATENESS) < Timestamp::now()
    };
    let due: Vec<_> =
        lock(&recordings.all).values().filter(|entry| is_due(&entry.0)).map(|entry| entry.0.clone()).collect();
    for one in due {
        let copy = || {
            recordings.check_room(&state.config.limits)?;
            let profile =
                state.history.read(&one.service, Some(one.pid), one.event, &(moment(one.start)..moment(one.end)))?;
            let mut all = lock(&recordings.all);
            let Some(entry) = all.get_mut(&one.id) else { return Ok(()) };
            let mut file = ChunkFile::create(&recordings.path(&one.id, "jfr"))?;
            file.append(&profile)?;
            entry.0.bytes = file.len();
            Ok(())
        };
        recordings.close(&one.id, &copy());
    }
}
