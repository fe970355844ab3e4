//! Virtual threads that are on no carrier. They exist only in the heap, where the JDK lists them in thread containers.

use hashbrown::HashSet;

use super::activity::{Rest, Status};
use super::continuations::{CONTINUATION, is_virtual};
use super::rationed::Rationed;
use super::read_ahead::ReadAhead;
use super::{HotSpot, Object};
use crate::Memory;

/// It is loaded once a virtual thread has been started.
const CARRIER: &str = "jdk/internal/misc/CarrierThread";
const REGISTRY: &str = "jdk/internal/vm/ThreadContainers";
const ROOT_CONTAINER: &str = "jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer";
/// Several times as many classes as the JDK has.
const MOST_CLASSES: usize = 100_000;
/// More than any hash bin holds, and than scopes are nested.
const LONGEST_CHAIN: usize = 1024;
const MOST_CONTAINERS: usize = 100_000;
/// Enough to get through that many classes and containers, and then for each thread.
const READS: u64 = 3_000_000;
const READS_PER_THREAD: u64 = 100;

/// The constants of `VirtualThread.state` that mean waiting, each with the status that a platform thread would have.
const STATES: [(&str, u32); 5] =
    [("PARKED", 0x200), ("TIMED_PARKED", 0x220), ("BLOCKED", 0x400), ("WAIT", 0x100), ("TIMED_WAIT", 0x120)];

impl HotSpot {
    /// Up to `most` virtual threads, mounted or not, and whether the search got to its end. `any` is an object of a
    /// class in `java.lang`.
    pub fn virtual_threads(&mut self, any: &Object, most: usize, memory: &dyn Memory) -> (Vec<Object>, bool) {
        let memory = &Rationed::new(memory, READS_PER_THREAD.saturating_mul(most as u64).saturating_add(READS));
        let classes = self
            .continuations
            .as_ref()
            .map(|_| self.boot_classes(any.class.address, [CARRIER, REGISTRY, ROOT_CONTAINER], memory));
        let Some([Some(_), registry, root]) = classes else { return (Vec::new(), !memory.is_spent()) };
        let mut of_class = |class: Option<u64>, field| {
            let statics = self.heap.statics(class?, memory)?;
            self.heap.reference(&statics, field, memory)
        };
        let (registry, root) = (of_class(registry, "CONTAINER_REGISTRY"), of_class(root, "VTHREADS"));
        let mut sets = Vec::from_iter(root);
        for reference in registry.map(|set| self.members(&set, MOST_CONTAINERS, memory)).unwrap_or_default() {
            let mut set = |field| self.heap.follow(&reference, &["referent", field], memory);
            sets.extend(set("threads").or_else(|| set("virtualThreads")));
        }
        for (_, thread) in self.threads.all(memory) {
            let thread = self.threads.object(thread, &mut self.heap, memory);
            sets.extend(thread.into_iter().flat_map(|thread| self.task_scopes(&thread, memory)));
        }
        let (mut threads, mut seen) = (Vec::new(), HashSet::new());
        while let Some(set) = sets.pop().filter(|_| threads.len() < most) {
            for thread in self.members(&set, most - threads.len(), memory) {
                if is_virtual(&thread) && seen.insert(thread.address) {
                    sets.extend(self.task_scopes(&thread, memory));
                    threads.push(thread);
                }
            }
        }
        (threads, !memory.is_spent())
    }

    /// The status and the frames of a virtual thread, if it is not mounted and does not move.
    pub fn unmounted(&mut self, thread: &Object, memory: &dyn Memory) -> Option<(Status, Rest)> {
        let continuation = self.heap.reference(thread, CONTINUATION, memory)?;
        let state = |jvm: &Self| {
            jvm.heap.primitive(&continuation, "mounted", 1, memory).filter(|&mounted| mounted == 0)?;
            jvm.heap.primitive(thread, "state", 4, memory)
        };
        let before = state(self)?;
        let (chunks, virtual_thread) = (Some(self.chunks(thread, memory)?), Some(self.identity(thread, memory)?));
        if self.virtual_states.is_empty() {
            let constants = self.heap.statics(thread.class.address, memory)?;
            let numbered =
                |(name, bits): (&str, u32)| Some((self.heap.primitive(&constants, name, 4, memory)?, Status(bits)));
            self.virtual_states = STATES.into_iter().filter_map(numbered).collect();
        }
        let status = self.virtual_states.get(&before).copied().unwrap_or(Status::RUNNABLE);
        let rest = Rest { chunks, virtual_thread, is_unmounted: true, ..Rest::default() };
        (state(self)? == before).then_some((status, rest))
    }

    /// The classes with these names that have the same loader as `class`.
    fn boot_classes<const N: usize>(&self, class: u64, names: [&str; N], memory: &dyn Memory) -> [Option<u64>; N] {
        let link = |name, object| self.structs.find(&[name])?.read(memory, object).ok().filter(|&next| next != 0);
        let first =
            link("Klass::_class_loader_data", class).and_then(|loader| link("ClassLoaderData::_klasses", loader));
        let mut found = [None; N];
        for class in std::iter::successors(first, |class| link("Klass::_next_link", *class)).take(MOST_CLASSES) {
            let name = self.heap.class_name(class, &ReadAhead::new(memory));
            if let Some(place) = names.iter().position(|wanted| Some(*wanted) == name.as_deref()) {
                found[place] = Some(class);
            }
            if found.iter().all(Option::is_some) {
                break;
            }
        }
        found
    }

    /// The sets of threads that a thread has forked in the structured task scopes that it has open.
    fn task_scopes(&mut self, thread: &Object, memory: &dyn Memory) -> Vec<Object> {
        let first = self.heap.reference(thread, "headStackableScopes", memory);
        let scopes = std::iter::successors(first, |scope| self.heap.reference(scope, "previous", memory));
        let scopes: Vec<_> = scopes.take(LONGEST_CHAIN).collect();
        scopes.iter().filter_map(|scope| self.heap.follow(scope, &["flock", "threads"], memory)).collect()
    }

    /// Up to `most` members of the key set of a `ConcurrentHashMap`. One that is being resized has them in two tables.
    fn members(&mut self, set: &Object, most: usize, memory: &dyn Memory) -> Vec<Object> {
        let mut members = Vec::new();
        for table in ["table", "nextTable"] {
            let Some(table) = self.heap.follow(set, &["map", table], memory) else { continue };
            for slot in self.heap.filled_slots(&table, memory).unwrap_or_default() {
                let Some(bin) = self.heap.reference_at(slot, memory) else { continue };
                let first = self.heap.reference(&bin, "first", memory).unwrap_or(bin);
                let nodes = std::iter::successors(Some(first), |node| self.heap.reference(node, "next", memory));
                let nodes: Vec<_> = nodes.take(LONGEST_CHAIN).collect();
                members.extend(nodes.iter().filter_map(|node| self.heap.reference(node, "key", memory)));
                if members.len() >= most {
                    members.truncate(most);
                    return members;
                }
            }
        }
        members
    }
}
