//! Finding the threads that need events of their own. Threads born later inherit their parent's.

use hashbrown::HashSet;
use jlume_linux::Process;

/// A thread that is born while its parent still has no events shows up in the next listing. Listing goes on until one
/// has no new threads, but not for ever: by then they are the children of threads that have events.
const MOST_LISTINGS: usize = 4;

/// The threads of some running processes, handed out a few at a time.
pub struct Uncovered {
    processes: Vec<Process>,
    listed: HashSet<u32>,
    /// The most urgent last.
    waiting: Vec<u32>,
    listings: usize,
}

impl Uncovered {
    /// All threads of `processes`.
    pub fn new(processes: Vec<Process>) -> Self {
        Self { processes, listed: HashSet::new(), waiting: Vec::new(), listings: 0 }
    }

    /// Up to `most` threads, running ones first; none once all have been handed out.
    pub fn take(&mut self, most: usize) -> Vec<u32> {
        if self.waiting.is_empty() && self.listings < MOST_LISTINGS {
            let mut threads: Vec<_> = self
                .processes
                .iter()
                .flat_map(|process| process.threads().into_iter().flatten().map(move |tid| (process, tid)))
                .filter(|(_, tid)| self.listed.insert(*tid))
                .collect();
            if threads.len() > most {
                let activity = |(process, tid): &(&Process, u32)| {
                    process.thread_stat(*tid).map(|stat| (stat.state == 'R', stat.utime + stat.stime)).ok()
                };
                threads.sort_by_cached_key(activity);
            }
            self.waiting = threads.into_iter().map(|(_, tid)| tid).collect();
            self.listings = if self.waiting.is_empty() { MOST_LISTINGS } else { self.listings + 1 };
        }
        self.waiting.split_off(self.waiting.len().saturating_sub(most))
    }
}
