//! HotSpot's attach protocol, as `jcmd` speaks it, across namespaces and users.

mod folder;
mod safety;

use std::fs::TryLockError;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

pub(crate) use folder::{TempFolder, claim, names_in, open_written, room_in};
use jlume_linux::{Process, host};
use nix::errno::Errno;
use nix::sys::signal::Signal;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr, sockopt};

/// How long a JVM may take to finish starting, and again to open its socket.
const START_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a JVM that is starting may go without a signal handler.
const HANDLER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a command may take. Dumping a large recording is the slowest.
pub(crate) const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLY: usize = 64 << 20;
const POLL: Duration = Duration::from_millis(1);

/// Why a JVM could not be asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("the process belongs to {0}; run jlume as that user, or as root with CAP_SYS_PTRACE")]
    WrongUser(String),
    #[error(
        "the process is stopped or frozen, and would carry out the request later; resume it first (kill -CONT {0})"
    )]
    Stopped(u32),
    #[error("the process has ended")]
    Ended,
    #[error("the JVM is still starting; try again when it is up")]
    Starting,
    #[error("the JVM was started with -XX:+DisableAttachMechanism; remove that flag, or use JMX (jmx://HOST:PORT)")]
    Disabled,
    #[error(
        "the JVM has no attach socket and does not handle SIGQUIT (as with -Xrs), so asking for one would kill it; \
         restart it without -Xrs, or use JMX (jmx://HOST:PORT)"
    )]
    NoSignalHandler,
    #[error(
        "the process is not a HotSpot JVM; a native image needs --enable-monitoring=jfr,jcmd, or jfr,jmxserver and \
         an address such as jmx://HOST:PORT"
    )]
    NoAttachMechanism,
    #[error("cannot write in the JVM's /tmp ({0}); give it a writable one, or use JMX (jmx://HOST:PORT)")]
    TempFolder(io::Error),
    #[error("the JVM did not answer within {} s; `jlume threads` shows what it is doing", .0.as_secs())]
    Timeout(Duration),
    #[error("the JVM hung up; it only answers its own user and group")]
    HungUp,
    #[error("the JVM answered: {0}")]
    Refused(String),
    #[error("cannot talk to the JVM: {0}")]
    Io(#[from] io::Error),
}

/// A JVM to run diagnostic commands in.
#[derive(Clone, Debug)]
pub struct Attached {
    process: Process,
    /// Its id in its own namespace, which its files are named after.
    inner_pid: u32,
    folder: TempFolder,
}

impl Attached {
    /// Starts the JVM's attach listener, unless that is running or asking could harm the process.
    pub fn to(process: &Process) -> Result<Self, Error> {
        let jvm = Self::later(process)?;
        jvm.open().map_err(|error| jvm.unless_ended(error))?;
        Ok(jvm)
    }

    /// Whether [`Self::to`] could succeed, as far as shows without a word or a signal to the process.
    pub fn check(process: &Process) -> Result<(), Error> {
        let jvm = Self::later(process)?;
        safety::check_running(process)?;
        // A JVM that was killed leaves its socket's file to the next process with its id. HotSpot binds under `.tmp`.
        let name = jvm.socket_name();
        let is_it = |line: &str| line.trim_end_matches(".tmp").ends_with(&name);
        let is_bound = || process.proc_text("net/unix").is_ok_and(|sockets| sockets.lines().any(is_it));
        let has_socket = jvm.folder.has(&name) && is_bound();
        if has_socket { Ok(()) } else { safety::check_listens_for_signal(process) }
    }

    fn socket_name(&self) -> String {
        format!(".java_pid{}", self.inner_pid)
    }

    pub(crate) fn trigger_name(&self) -> String {
        format!(".attach_pid{}", self.inner_pid)
    }

    /// Leaves that to the first command.
    pub(crate) fn later(process: &Process) -> Result<Self, Error> {
        let owner = process.status()?.euid;
        let folder = TempFolder::of(process).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Error::WrongUser(host::user_name(owner)),
            _ if !process.is_alive() => Error::Ended,
            _ => Error::TempFolder(error),
        })?;
        Ok(Self { process: process.clone(), inner_pid: process.inner_thread_id(process.pid())?, folder })
    }

    /// The process.
    pub fn process(&self) -> &Process {
        &self.process
    }

    pub(crate) fn inner_pid(&self) -> u32 {
        self.inner_pid
    }

    pub(crate) fn folder(&self) -> &TempFolder {
        &self.folder
    }

    /// Connects, after waiting for a JVM that is starting or busy, and asking it to listen if it does not.
    fn open(&self) -> Result<UnixStream, Error> {
        let start = Instant::now();
        // A second signal would print a thread dump, so jlumes take turns, by a lock on a file that only the owner has.
        let mut turn = None;
        loop {
            safety::check_running(&self.process)?;
            // The JVM serves one client at a time, and lets only a few wait.
            let verdict = match self.connect() {
                Ok(stream) => return Ok(stream),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    safety::check_is_jvm(&self.process).and(Err(Error::Timeout(START_TIMEOUT)))
                }
                Err(error) if is_shortage(&error) => Err(error.into()),
                Err(_) => safety::check_listens_for_signal(&self.process),
            };
            match verdict {
                Ok(()) if turn.is_some() || start.elapsed() > START_TIMEOUT => return self.start_listener(),
                Ok(()) => {
                    let file = match self.process.proc_file("environ") {
                        Err(error) if is_shortage(&error) => return Err(error.into()),
                        file => file.ok(),
                    };
                    if !file.as_ref().is_some_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock))) {
                        // The one whose turn it was may just have succeeded.
                        turn = Some(file);
                        continue;
                    }
                }
                Err(Error::Starting | Error::Timeout(_)) if start.elapsed() < START_TIMEOUT => {}
                Err(Error::NoSignalHandler) if start.elapsed() < HANDLER_TIMEOUT => {}
                Err(error) => return Err(error),
            }
            sleep(20 * POLL);
        }
    }

    fn start_listener(&self) -> Result<UnixStream, Error> {
        // Without this file the signal would print a thread dump.
        let trigger = self.trigger_name();
        self.folder.remove(&trigger);
        let _trigger = self.folder.scratch(trigger).map_err(Error::TempFolder)?;
        self.process.signal(Signal::SIGQUIT)?;
        let start = Instant::now();
        loop {
            match self.connect() {
                Ok(stream) => return Ok(stream),
                Err(_) if !self.process.is_alive() => return Err(Error::Ended),
                Err(error) if is_shortage(&error) && self.folder.has(&self.socket_name()) => return Err(error.into()),
                Err(_) if start.elapsed() > START_TIMEOUT => return Err(Error::Timeout(START_TIMEOUT)),
                Err(_) => sleep(POLL),
            }
        }
    }

    /// Connects to the JVM's socket, and never to one that is stale or another process's.
    fn connect(&self) -> io::Result<UnixStream> {
        let entry = self.folder.entry(&self.socket_name())?;
        if !entry.metadata()?.file_type().is_socket() {
            return Err(io::ErrorKind::NotFound.into());
        }
        // JDK 8 answers only its own user and group, not root.
        let stream = self.process.as_owner(|| {
            let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
            let stream = socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
            let path = format!("/proc/self/fd/{}", entry.as_raw_fd());
            socket::connect(stream.as_raw_fd(), &UnixAddr::new(path.as_str())?)?;
            Ok(UnixStream::from(stream))
        })?;
        if socket::getsockopt(&stream, sockopt::PeerCredentials)?.pid().cast_unsigned() != self.process.pid() {
            return Err(io::Error::other("its attach socket belongs to another process"));
        }
        stream.set_nonblocking(false).map(|()| stream)
    }

    /// Runs a diagnostic command such as `Thread.print -l`, and returns its output. Many commands report their
    /// failure only in that output.
    pub fn command(&self, line: &str) -> Result<String, Error> {
        self.ask(line).map_err(|error| self.unless_ended(error))
    }

    /// The end of the process is the cause of whatever fails then.
    pub(crate) fn unless_ended(&self, error: impl Into<Error>) -> Error {
        if self.process.is_alive() { error.into() } else { Error::Ended }
    }

    fn ask(&self, line: &str) -> Result<String, Error> {
        let mut stream = self.open()?;
        stream.write_all(format!("1\0jcmd\0{line}\0\0\0").as_bytes())?;
        let reply = read_reply(&mut stream, &self.process)?;
        match String::from_utf8_lossy(&reply).split_once('\n') {
            Some(("0", output)) => Ok(output.to_owned()),
            Some((_, output)) => Err(Error::refusal(output)),
            None => Err(Error::HungUp),
        }
    }
}

impl Error {
    /// What the JVM said, without its advice on `jcmd`.
    pub(crate) fn refusal(output: &str) -> Self {
        let lines = output.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Use "));
        Self::Refused(lines.take(3).collect::<Vec<_>>().join(" "))
    }
}

/// Whether jlume lacks descriptors or memory, which says nothing about the JVM's socket.
fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error().map(Errno::from_raw), Some(Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM))
}

fn read_reply(stream: &mut UnixStream, process: &Process) -> Result<Vec<u8>, Error> {
    let (mut reply, mut block) = (Vec::new(), [0; 8192]);
    let start = Instant::now();
    stream.set_read_timeout(Some(Duration::from_secs(1)))?;
    while start.elapsed() < COMMAND_TIMEOUT {
        match stream.read(&mut block).map_err(|error| error.kind()) {
            Ok(0) | Err(io::ErrorKind::ConnectionReset) => return Ok(reply),
            Ok(_) if reply.len() > MAX_REPLY => return Err(Error::refusal("more than 64 MiB")),
            Ok(length) => reply.extend(&block[..length]),
            Err(io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                if let Err(error @ (Error::NoAttachMechanism | Error::Ended)) = safety::check_is_jvm(process) {
                    return Err(error);
                }
            }
            Err(kind) => return Err(Error::Io(kind.into())),
        }
    }
    Err(Error::Timeout(COMMAND_TIMEOUT))
}
