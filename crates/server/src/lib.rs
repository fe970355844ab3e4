//! Serves profiles over HTTP, keeps their history and pushes them on.
//!
//! Only `http` is asynchronous. Each sampler has a thread, as have the monitor, which follows the targets, and the
//! sender of each push queue.

mod chunks;
pub mod config;
mod history;
mod http;
mod metrics;
mod monitor;
mod push;
mod recordings;
mod refusal;
mod sampler;
mod share;
mod targets;
mod token;
mod triggers;

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ring::rand::{SecureRandom, SystemRandom};
use tokio::sync::Semaphore;

use self::config::Config;
use self::history::History;
use self::metrics::Tally;
use self::recordings::Recordings;
use self::sampler::Samplers;
use self::targets::Targets;
use self::token::Token;

/// Why the server cannot start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("{0}")]
    Config(String),
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: String },
    #[error("another jlume serves from {0}; stop it, or give this one its own --data-dir")]
    InUse(PathBuf),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
}

impl Error {
    fn file<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Takes the audit lines and warnings, one at a time.
pub type Log = fn(&str);

/// What the server's threads share.
struct State {
    config: Config,
    log: Log,
    token: Token,
    targets: Targets,
    samplers: Samplers,
    history: History,
    recordings: Recordings,
    queues: Vec<Arc<push::Queue>>,
    tally: Arc<Tally>,
    /// One permit for each profile or recording in progress.
    captures: Arc<Semaphore>,
    /// One for each answer that is being computed from stored data or a thread dump.
    readers: Arc<Semaphore>,
}

/// A running server.
pub struct Server {
    state: Arc<State>,
    listener: http::Listener,
    monitor: monitor::Monitor,
    _lock: File,
}

impl Server {
    /// Opens the data folder, and starts to listen and to follow the targets.
    pub fn start(config: Config, log: Log) -> Result<Self, Error> {
        config.check().map_err(Error::Config)?;
        let folder = config.data_folder()?;
        private_folder(&folder).map_err(Error::file(&folder))?;
        let lock = File::open(&folder).map_err(Error::file(&folder))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(folder.clone()),
            TryLockError::Error(error) => Error::file(&folder)(error),
        })?;
        let tally = Arc::<Tally>::default();
        let state = Arc::new(State {
            log,
            token: Token::load(&config.token_file.clone().unwrap_or_else(|| folder.join("token")), log)?,
            targets: Targets::new(&config.allow),
            samplers: Samplers::new(tally.clone()),
            history: History::new(folder.join("history")),
            recordings: Recordings::open(folder.join("recordings"), log),
            queues: push::start(&config.push, &folder.join("queue"), log)?,
            tally,
            captures: Arc::new(Semaphore::new(config.limits.concurrent.get().into())),
            readers: Arc::new(Semaphore::new(http::MOST_READERS)),
            config,
        });
        let listener = http::Listener::start(state.clone())?;
        Ok(Self { monitor: monitor::Monitor::start(state.clone()), state, listener, _lock: lock })
    }

    /// Where it listens.
    pub fn url(&self) -> &str {
        &self.listener.url
    }

    /// Ends every capture, and stores what they have.
    pub fn stop(self) {
        self.listener.stop();
        self.monitor.stop();
        self.state.samplers.stop();
    }
}

fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The paths in a folder; none if it is not there.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A panic in one request must not stop the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn ciphers() -> Arc<rustls::crypto::CryptoProvider> {
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange, and builds without CMake")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A moment in RFC 3339, to the second.
fn date(time: jlume_model::Timestamp) -> String {
    format!("{:.0}", jiff::Timestamp::from_nanosecond(time.nanos().into()).unwrap_or_default())
}

/// So many random bytes, in hexadecimal.
fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).expect("the kernel has random numbers");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
