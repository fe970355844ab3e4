//! Naming the virtual thread that a sample was taken on.
//!
//! A copy of a stack holds the address of the thread's continuation, which leads to its name for as long as no
//! collection has moved it. A sample from before the last collection keeps its carrier's name.

use std::time::Duration;

use jlume_model::{Symbols, Thread, ThreadId};
use jlume_unwind::Found;
use jlume_unwind::hotspot::Identity;

use crate::tracked::{Calm, Tracked};

/// A program may start millions of virtual threads. Beyond this many, those of one carrier are no longer told apart.
const MOST_THREADS: usize = 100_000;

/// The entry of a virtual thread, on `carrier` if it is mounted.
pub(crate) fn intern(identity: &Identity, carrier: Thread, symbols: &mut Symbols) -> ThreadId {
    let nameless = Thread { name: None, java_id: None, is_virtual: true, ..carrier };
    if symbols.threads.len() >= MOST_THREADS {
        return symbols.threads.intern(nameless);
    }
    let name = (!identity.name.is_empty()).then(|| symbols.strings.intern(&identity.name));
    symbols.threads.intern(Thread { name, java_id: Some(identity.id), ..nameless })
}

impl Tracked {
    /// The virtual thread of each sample that is sure to have had one, given what its walk found and its time.
    pub fn virtual_threads(&mut self, found: &[Found], times: impl Iterator<Item = Duration>) -> Vec<Option<Identity>> {
        let Ok(Some(jvm)) = self.unwinder.hotspot(&self.target) else { return Vec::new() };
        let Calm(before) = self.calm;
        let name = |(found, time): (&Found, Duration)| {
            let continuation = found.continuation.filter(|_| before.is_some_and(|(_, since)| since <= time))?;
            jvm.virtual_thread_of(continuation, &self.target)
        };
        let identities = found.iter().zip(times).map(name).collect();
        let count = jvm.collections(&self.target);
        if count.is_some() && count == before.map(|before| before.0) {
            return identities;
        }
        self.calm = Calm::since_now(count);
        if found.iter().any(|found| found.continuation.is_some()) {
            jvm.ask_for_haste();
        }
        Vec::new()
    }
}
