//! Sending continuous profiles to Pyroscope and over OTLP, through a bounded queue on disk.
//!
//! Each file of a queue is the body of one request.

mod encode;
mod messages;
mod send;

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use jlume_model::{Profile, Timestamp};

use self::encode::Protocol;
use self::send::{Client, Failure};
use crate::config::Push;
use crate::targets::Target;
use crate::{Error, Log, entries, lock};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub(crate) struct Queue {
    protocol: Protocol,
    folder: PathBuf,
    most_bytes: u64,
    waiting: Mutex<Waiting>,
    added: Condvar,
    outcomes: Mutex<BTreeMap<&'static str, u64>>,
}

/// The files with their sizes, oldest first, and the sum of those.
#[derive(Default)]
struct Waiting(VecDeque<(PathBuf, u64)>, u64);

impl Waiting {
    fn push(&mut self, path: PathBuf, bytes: u64) {
        self.0.push_back((path, bytes));
        self.1 += bytes;
    }

    fn delete_oldest(&mut self) {
        if let Some((path, bytes)) = self.0.pop_front() {
            self.1 -= bytes;
            let _ = fs::remove_file(path);
        }
    }
}

/// Opens the queue of each receiver, and starts to send what is in it.
pub(crate) fn start(settings: &Push, folder: &Path, log: Log) -> Result<Vec<Arc<Queue>>, Error> {
    let mut queues = Vec::new();
    for (protocol, receiver) in [(Protocol::Pyroscope, &settings.pyroscope), (Protocol::Otlp, &settings.otlp)] {
        let Some(receiver) = receiver else { continue };
        let client = Client::new(protocol, receiver)?;
        let queue = Arc::new(Queue::open(protocol, folder.join(protocol.name()), settings.queue_size.0));
        queues.push(queue.clone());
        std::thread::spawn(move || queue.send_for_ever(&client, log));
    }
    Ok(queues)
}

impl Queue {
    fn open(protocol: Protocol, folder: PathBuf, most_bytes: u64) -> Self {
        let (mut paths, mut waiting) = (entries(&folder).collect::<Vec<_>>(), Waiting::default());
        paths.sort();
        for path in paths {
            match path.metadata() {
                Ok(file) if path.extension().is_some_and(|ending| ending == "request") => {
                    waiting.push(path, file.len())
                }
                // A killed server was writing it.
                _ => drop(fs::remove_file(path)),
            }
        }
        let outcomes = Mutex::new(["sent", "rejected", "dropped"].map(|outcome| (outcome, 0)).into());
        Self { protocol, folder, most_bytes, waiting: Mutex::new(waiting), added: Condvar::new(), outcomes }
    }

    pub fn name(&self) -> &'static str {
        self.protocol.name()
    }

    pub fn bytes(&self) -> u64 {
        lock(&self.waiting).1
    }

    pub fn outcomes(&self) -> BTreeMap<&'static str, u64> {
        lock(&self.outcomes).clone()
    }

    fn count(&self, outcome: &'static str) {
        *lock(&self.outcomes).entry(outcome).or_default() += 1;
    }

    /// Queues a piece of a target's profile. A full queue drops its oldest.
    pub fn add(&self, target: &Target, piece: &Profile) {
        for request in self.protocol.requests(target, piece) {
            let Ok(path) = self.store(&request) else {
                self.count("dropped");
                continue;
            };
            let mut waiting = lock(&self.waiting);
            waiting.push(path, request.len() as u64);
            while waiting.1 > self.most_bytes {
                waiting.delete_oldest();
                self.count("dropped");
            }
            self.added.notify_one();
        }
    }

    fn store(&self, request: &[u8]) -> io::Result<PathBuf> {
        crate::private_folder(&self.folder)?;
        let path = self.folder.join(format!("{:020}-{}.request", Timestamp::now().nanos(), crate::random_hex::<4>()));
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(request)?;
        file.persist(&path)?;
        Ok(path)
    }

    fn send_for_ever(&self, client: &Client, log: Log) {
        let (mut patience, mut last_fault) = (FIRST_RETRY, None);
        loop {
            let waiting = self.added.wait_while(lock(&self.waiting), |waiting| waiting.0.is_empty());
            let path = waiting.unwrap_or_else(PoisonError::into_inner).0[0].0.clone();
            let read = fs::read(&path).map_err(|error| Failure::Final(format!("cannot read the queue: {error}")));
            let sent = read.and_then(|request| client.send(&request));
            // A receiver's words differ from one profile to the next, so only the first of a run is logged.
            let fault = sent.as_ref().err().map(std::mem::discriminant);
            if let Some(new) = sent.as_ref().err().filter(|_| fault != last_fault) {
                log(&format!("Warning: cannot push to {}: {new}", self.name()));
            }
            last_fault = fault;
            if let Err(Failure::Passing(_, asked)) = sent {
                std::thread::sleep(asked.unwrap_or_default().max(patience));
                patience = LONGEST_RETRY.min(patience * 2);
                continue;
            }
            patience = FIRST_RETRY;
            let mut waiting = lock(&self.waiting);
            if waiting.0.front().is_some_and(|oldest| oldest.0 == path) {
                waiting.delete_oldest();
                self.count(if sent.is_ok() { "sent" } else { "rejected" });
            }
        }
    }
}
