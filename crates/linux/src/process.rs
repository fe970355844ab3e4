//! Another process, as procfs shows it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, OpenHow, ResolveFlag, open, openat, openat2, readlinkat};
use nix::sys::stat::{Mode, fstatat};
use nix::unistd::Pid;
use procfs::FromRead;
use procfs::process::{Stat, Status};

use crate::maps::{self, Mapping};
use crate::{host, regular};

/// One process. Once it has ended every call fails, even if another process has taken its id.
#[derive(Clone, Debug)]
pub struct Process {
    pid: u32,
    folder: Arc<OwnedFd>,
    /// The nanosecond on the monotonic clock up to which its id is taken to be its own.
    trusted_until: Arc<AtomicU64>,
    /// The last result of [`Self::living_thread`].
    living: Arc<AtomicU32>,
}

/// The kernel comes back to an id only after it has been through all the others, which takes far longer than this.
const TRUST: Duration = Duration::from_millis(1);

const READ: OFlag = OFlag::O_RDONLY.union(OFlag::O_CLOEXEC);

impl Process {
    /// The process with this id. Fails with `NotFound` if there is none.
    pub fn open(pid: u32) -> io::Result<Self> {
        let folder = open(format!("/proc/{pid}").as_str(), READ | OFlag::O_DIRECTORY, Mode::empty())?;
        Ok(Self { pid, folder: Arc::new(folder), trusted_until: Arc::default(), living: Arc::default() })
    }

    /// Every process that this host or container can see.
    pub fn all() -> io::Result<impl Iterator<Item = Self>> {
        let pids = numbered_entries(Dir::open("/proc", READ, Mode::empty())?);
        Ok(pids.into_iter().filter_map(|pid| Self::open(pid).ok()))
    }

    /// Its id, as this host sees it.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Its id, for a system call that takes one, unless another process may have it by now.
    #[inline]
    pub(crate) fn own_id(&self) -> nix::Result<Pid> {
        let now = host::monotonic();
        if now.as_nanos() as u64 >= self.trusted_until.load(Ordering::Relaxed) {
            self.check_exists()?;
            self.trusted_until.store((now + TRUST).as_nanos() as u64, Ordering::Relaxed);
        }
        Ok(Pid::from_raw(self.pid.cast_signed()))
    }

    fn check_exists(&self) -> nix::Result<()> {
        fstatat(&*self.folder, "stat", AtFlags::empty()).map(drop).or(Err(Errno::ESRCH))
    }

    /// A thread that still has the memory and the root. The process's id leads to neither once its first thread has
    /// ended, which the others may outlive.
    pub(crate) fn living_thread(&self) -> Option<u32> {
        let lives = |tid: &u32| readlinkat(&*self.folder, format!("task/{tid}/exe").as_str()).is_ok();
        let last = Some(self.living.load(Ordering::Relaxed)).filter(lives);
        let tid = last.or_else(|| self.threads().ok()?.into_iter().find(lives))?;
        self.living.store(tid, Ordering::Relaxed);
        Some(tid)
    }

    /// Opens one of its files in procfs, such as `cgroup` or `task/7/stat`.
    pub fn proc_file(&self, name: &str) -> io::Result<File> {
        Ok(openat(&*self.folder, name, READ, Mode::empty())?.into())
    }

    /// Reads one of its files in procfs.
    pub fn proc_text(&self, name: &str) -> io::Result<String> {
        let text = self.whole_file(name);
        let lacks_memory = matches!(name, "cmdline" | "environ" | "maps")
            && text.as_ref().map_or_else(|error| error.raw_os_error() == Some(libc::ESRCH), String::is_empty);
        let living = lacks_memory.then(|| self.living_thread()).flatten();
        living.map_or(text, |tid| self.whole_file(&format!("task/{tid}/{name}")))
    }

    fn whole_file(&self, name: &str) -> io::Result<String> {
        let mut bytes = Vec::with_capacity(1024);
        // `take` keeps `read_to_end` from asking procfs for a size that it does not know.
        self.proc_file(name)?.take(u64::MAX).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Reads one of its links in procfs, such as `exe` or `ns/mnt`.
    pub fn proc_link(&self, name: &str) -> io::Result<OsString> {
        self.with_link(name, |link| readlinkat(&*self.folder, link))
    }

    /// Uses one of its links in procfs, or that of a thread which still has it.
    fn with_link<T>(&self, name: &str, work: impl Fn(&str) -> nix::Result<T>) -> io::Result<T> {
        Ok(match work(name) {
            Err(Errno::ENOENT) => work(&format!("task/{}/{name}", self.living_thread().ok_or(Errno::ENOENT)?)),
            result => result,
        }?)
    }

    /// Its `status`: owner, ids in each namespace, signal masks.
    pub fn status(&self) -> io::Result<Status> {
        Status::from_read(self.proc_text("status")?.as_bytes()).map_err(io::Error::other)
    }

    /// Its `stat`: state, start time, CPU time.
    pub fn stat(&self) -> io::Result<Stat> {
        Stat::from_read(self.proc_text("stat")?.as_bytes()).map_err(io::Error::other)
    }

    /// The `stat` of one of its threads.
    pub fn thread_stat(&self, tid: u32) -> io::Result<Stat> {
        Stat::from_read(self.proc_text(&format!("task/{tid}/stat"))?.as_bytes()).map_err(io::Error::other)
    }

    /// The kernel's name for one of its threads: 15 bytes at most.
    pub fn thread_name(&self, tid: u32) -> io::Result<String> {
        let mut name = self.proc_text(&format!("task/{tid}/comm"))?;
        name.pop();
        Ok(name)
    }

    /// The id that a thread has inside the process's own PID namespace.
    pub fn inner_thread_id(&self, tid: u32) -> io::Result<u32> {
        let status = self.proc_text(&format!("task/{tid}/status"))?;
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        Ok(ids.and_then(|ids| ids.split_whitespace().next_back()?.parse().ok()).unwrap_or(tid))
    }

    /// The ids of its threads.
    pub fn threads(&self) -> io::Result<Vec<u32>> {
        Ok(numbered_entries(Dir::openat(&*self.folder, "task", READ, Mode::empty())?))
    }

    /// The processes that one of its threads has started, and that have not been waited for.
    pub fn children(&self, tid: u32) -> Vec<Self> {
        let children = self.proc_text(&format!("task/{tid}/children")).unwrap_or_default();
        children.split_whitespace().filter_map(|pid| Self::open(pid.parse().ok()?).ok()).collect()
    }

    /// Whether it still runs or is stopped, as opposed to ended.
    pub fn is_alive(&self) -> bool {
        // A lack of descriptors says nothing about it.
        self.stat().map_or_else(
            |_| self.check_exists().is_ok(),
            |stat| !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1,
        )
    }

    /// Its command line. The arguments may hold secrets.
    pub fn arguments(&self) -> io::Result<Vec<String>> {
        Ok(self.proc_text("cmdline")?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The path of its executable, as it sees it.
    pub fn executable(&self) -> io::Result<PathBuf> {
        self.proc_link("exe").map(PathBuf::from)
    }

    /// Its memory mappings, by rising address.
    pub fn mappings(&self) -> io::Result<Vec<Mapping>> {
        Ok(self.proc_text("maps")?.lines().filter_map(maps::parse).collect())
    }

    /// The CPU time that all its threads, ended ones too, have used.
    pub fn cpu_time(&self) -> io::Result<Duration> {
        Ok(nix::time::clock_getcpuclockid(self.own_id()?)?.now()?.into())
    }

    /// A descriptor that becomes readable when it ends. Needs Linux 5.3.
    pub fn exit_notice(&self) -> io::Result<OwnedFd> {
        // SAFETY: the call takes no pointers.
        let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, self.pid, 0) })?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        let fd = unsafe { OwnedFd::from_raw_fd(fd as i32) };
        // The id may have been reused before the call.
        self.proc_file("stat").map(|_| fd)
    }

    /// Opens `path` as the process sees it. No link or `..` on the way can lead out of its root.
    pub fn open_in_root(&self, path: &Path, flags: OFlag) -> io::Result<OwnedFd> {
        open_below(self.link_handle("root")?.as_fd(), path, flags)
    }

    /// Opens a regular file for reading, by the path that the process sees, if the process's user may.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        self.open_as_owner(path, |handle| regular::reopen(&handle.into()))
    }

    fn open_as_owner(&self, path: &Path, reopen: impl FnOnce(OwnedFd) -> io::Result<File> + Send) -> io::Result<File> {
        let (root, owner) = (self.link_handle("root")?, self.status()?.euid);
        self.as_owner(|| {
            let file = reopen(open_below(root.as_fd(), path, OFlag::O_PATH)?)?;
            // Where jlume could not become the owner, the kernel has judged by jlume's own rights.
            let is_judged = owner == 0 || crate::host::own_uid() == owner;
            let is_open = |metadata: std::fs::Metadata| metadata.uid() == owner || metadata.mode() & libc::S_IROTH != 0;
            if is_judged || is_open(file.metadata()?) { Ok(file) } else { Err(io::ErrorKind::PermissionDenied.into()) }
        })
    }

    /// Opens its executable.
    pub fn open_executable(&self) -> io::Result<File> {
        regular::reopen(&self.link_handle("exe")?.into())
    }

    /// Opens the file behind a mapping, and never another that has taken its path.
    pub fn open_mapped(&self, mapping: &Mapping) -> io::Result<File> {
        // The first two reach deleted files, but one needs privilege and the other is only the executable.
        mapping
            .open_with(self.link_handle(&format!("map_files/{:x}-{:x}", mapping.start, mapping.end)))
            .or_else(|_| mapping.open_with(self.link_handle("exe")))
            .or_else(|_| self.open_as_owner(self.inner_path(&mapping.path), |handle| mapping.open_with(Ok(handle))))
    }

    /// A handle on what one of its links in procfs leads to.
    fn link_handle(&self, name: &str) -> io::Result<OwnedFd> {
        self.with_link(name, |link| openat(&*self.folder, link, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()))
    }

    /// procfs shows the paths of a process that has called `chroot` from outside its root.
    fn inner_path<'a>(&self, path: &'a str) -> &'a Path {
        let root = self.proc_link("root").unwrap_or_default();
        Path::new(path).strip_prefix(root).unwrap_or(Path::new(path))
    }
}

impl Mapping {
    /// Opens its file by the path in jlume's own root, for a process that has ended.
    pub fn open_here(&self) -> io::Result<File> {
        let handle = File::from(open(self.path.as_str(), OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?);
        // In another root an equal inode number could belong to any file.
        if handle.metadata()?.dev() != self.device {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.open_with(Ok(handle.into()))
    }

    fn open_with(&self, handle: io::Result<OwnedFd>) -> io::Result<File> {
        let handle = File::from(handle?);
        if handle.metadata()?.ino() != self.inode {
            return Err(io::Error::new(io::ErrorKind::NotFound, "the file has been replaced"));
        }
        regular::reopen(&handle)
    }
}

fn open_below(root: BorrowedFd<'_>, path: &Path, flags: OFlag) -> io::Result<OwnedFd> {
    let flags = flags | OFlag::O_CLOEXEC;
    let inside = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS;
    match openat2(root, path, OpenHow::new().flags(flags).resolve(inside)) {
        // Before Linux 5.6, or under an old seccomp profile.
        Err(Errno::ENOSYS | Errno::EPERM) => open_without_links(root, path, flags),
        result => Ok(result?),
    }
}

fn open_without_links(root: BorrowedFd<'_>, path: &Path, flags: OFlag) -> io::Result<OwnedFd> {
    use std::path::Component;
    let mut current = root.try_clone_to_owned()?;
    let mut parts = path.components().peekable();
    while let Some(part) = parts.next() {
        let flags = if parts.peek().is_some() { OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC } else { flags };
        match part {
            Component::Normal(name) => current = openat(&current, name, flags | OFlag::O_NOFOLLOW, Mode::empty())?,
            Component::ParentDir => return Err(io::ErrorKind::InvalidInput.into()),
            _ => {}
        }
    }
    Ok(current)
}

fn numbered_entries(mut folder: Dir) -> Vec<u32> {
    folder.iter().map_while(Result::ok).filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok()).collect()
}
