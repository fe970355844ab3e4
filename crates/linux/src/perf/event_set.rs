//! Any number of open events, whatever the descriptor limit.
//!
//! Sampling a process takes an event for each thread on each CPU: 128,000 for 2,000 threads on 64 CPUs. The limit
//! applies to a descriptor table, not to a process, so events are held by threads that each have a table of their own.

use std::io;
use std::os::fd::RawFd;
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};

use nix::sys::signal::SigSet;

use super::event::{Attributes, Event, Place};

/// One event to open.
#[derive(Clone, Copy)]
pub struct Request {
    /// How.
    pub attributes: Attributes,
    /// Where.
    pub place: Place,
    /// The ring that takes its records, from [`Rings::outputs`](super::Rings::outputs).
    pub ring: Option<RawFd>,
}

impl Request {
    fn open(&self) -> io::Result<(Event, Option<u64>)> {
        let event = Event::open(self.attributes, self.place)?;
        let id = self.ring.map(|ring| event.redirect(ring)).transpose()?;
        Ok((event, id))
    }
}

/// Open events, which all end when this is dropped.
pub struct EventSet {
    rings: Vec<RawFd>,
    holders: Vec<Holder>,
}

impl EventSet {
    /// An empty set whose events may refer to these descriptors: rings, which must outlive it, and cgroups.
    pub fn new(rings: impl IntoIterator<Item = RawFd>) -> Self {
        Self { rings: rings.into_iter().collect(), holders: Vec::new() }
    }

    /// Opens events in order. One with a ring yields the id that its records carry.
    pub fn open(&mut self, requests: &[Request]) -> io::Result<Vec<io::Result<Option<u64>>>> {
        let mut results = Vec::with_capacity(requests.len());
        let mut is_full = self.holders.is_empty();
        while results.len() < requests.len() {
            if is_full {
                self.holders.push(Holder::start(self.rings.clone())?);
            }
            let rest = requests[results.len()..].to_vec();
            let opened = self.holders[self.holders.len() - 1].run(move |events| open_until_full(&rest, events));
            if is_full && opened.is_empty() {
                return Err(io::Error::from_raw_os_error(libc::EMFILE));
            }
            results.extend(opened);
            is_full = true;
        }
        Ok(results)
    }

    /// Calls `each` on every event, in the order in which they were opened.
    pub fn map<T: Send + 'static>(&self, each: fn(&Event) -> T) -> Vec<T> {
        let of_holder = |holder: &Holder| holder.run(move |events| events.iter().map(each).collect::<Vec<_>>());
        self.holders.iter().flat_map(of_holder).collect()
    }

    /// Closes each event whose flag is false. The flags are in the order of [`Self::map`].
    pub fn retain(&mut self, flags: Vec<bool>) {
        self.holders.iter().fold(flags.into_iter(), |mut flags, holder| {
            holder.run(move |events| {
                events.retain(|_| flags.next().unwrap_or(true));
                flags
            })
        });
    }
}

impl Drop for EventSet {
    fn drop(&mut self) {
        let threads: Vec<_> = self.holders.drain(..).map(|holder| holder.thread).collect();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

fn open_until_full(requests: &[Request], events: &mut Vec<Event>) -> Vec<io::Result<Option<u64>>> {
    let results = requests.iter().map(|request| {
        let (event, id) = request.open()?;
        events.push(event);
        Ok(id)
    });
    results
        .take_while(|result: &io::Result<_>| !matches!(result, Err(e) if e.raw_os_error() == Some(libc::EMFILE)))
        .collect()
}

type Job = Box<dyn FnOnce(&mut Vec<Event>) + Send>;

/// A thread that holds events until its channel closes. They mean nothing outside its table, so never leave it.
struct Holder {
    jobs: Sender<Job>,
    thread: JoinHandle<()>,
}

impl Holder {
    fn start(keep: Vec<RawFd>) -> io::Result<Self> {
        let (jobs, queue) = channel::<Job>();
        let thread = thread::Builder::new().name("jlume events".into()).stack_size(128 << 10).spawn(move || {
            // A handler that ran here would find the wrong descriptors.
            if SigSet::all().thread_block().is_ok() {
                take_own_table(keep);
            }
            let mut events = Vec::new();
            queue.into_iter().for_each(|job| job(&mut events));
        })?;
        Ok(Self { jobs, thread })
    }

    fn run<T: Send + 'static>(&self, job: impl FnOnce(&mut Vec<Event>) -> T + Send + 'static) -> T {
        let (reply, answer) = channel();
        let _ = self.jobs.send(Box::new(move |events| drop(reply.send(job(events)))));
        answer.recv().expect("a holder lives as long as its channel")
    }
}

/// Gives this thread a table with only `keep` and standard error, so that it holds no one's pipe or socket open.
/// Where the kernel refuses, the thread goes on sharing the process's table.
fn take_own_table(mut keep: Vec<RawFd>) {
    keep.push(libc::STDERR_FILENO);
    let above = keep.iter().max().map_or(0, |highest| highest + 1);
    // SAFETY: both calls copy the table first, so no descriptor that another thread owns is closed, and this thread
    // owns none yet.
    let (is_trimmed, is_own) = unsafe {
        let trimmed = libc::syscall(libc::SYS_close_range, above, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0;
        (trimmed, trimmed || libc::unshare(libc::CLONE_FILES) == 0)
    };
    if !is_own {
        return;
    }
    let copies: Vec<RawFd> = if is_trimmed {
        (0..above).collect()
    } else {
        let entries = std::fs::read_dir("/proc/thread-self/fd").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    };
    for fd in copies.into_iter().filter(|fd| !keep.contains(fd)) {
        // SAFETY: this is the thread's own copy, which nothing owns.
        unsafe { libc::close(fd) };
    }
}
