//! The JVM's list of Java threads.

use super::structs::{Field, Structs};
use super::{Error, Heap, Object};
use crate::Memory;

/// More threads than Linux lets a process have.
const MOST_THREADS: u64 = 1 << 22;

enum List {
    Array { list: Field, length: Field, threads: Field },
    Linked { first: Field, next: Field },
}

/// A `JavaThread*`, which is valid until its thread ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JavaThread(pub u64);

/// Reads the JVM's threads.
pub struct Threads {
    list: List,
    os_thread: Field,
    os_id: Field,
    object: Field,
    /// Whether `object` is a handle and not the reference itself.
    pub(super) has_handles: bool,
}

impl Threads {
    pub(super) fn new(structs: &Structs) -> Result<Self, Error> {
        let field = |name| structs.field(&[name]);
        let list = match structs.find(&["ThreadsSMRSupport::_java_thread_list"]) {
            Some(list) => {
                List::Array { list, length: field("ThreadsList::_length")?, threads: field("ThreadsList::_threads")? }
            }
            None => List::Linked { first: field("Threads::_thread_list")?, next: field("JavaThread::_next")? },
        };
        Ok(Self {
            list,
            os_thread: structs.field(&["JavaThread::_osthread", "Thread::_osthread"])?,
            os_id: Field { size: 4, ..field("OSThread::_thread_id")? },
            object: field("JavaThread::_threadObj")?,
            has_handles: structs.type_of("JavaThread::_threadObj") == Some("OopHandle"),
        })
    }

    /// Every Java thread, with its id inside the process's PID namespace.
    pub fn all(&self, memory: &dyn Memory) -> Vec<(u32, JavaThread)> {
        let threads = self.addresses(memory).unwrap_or_default();
        let each = |objects: &[u64], field: Field| read_field(objects, field, memory);
        match each(&threads, self.os_thread).and_then(|os_threads| each(&os_threads, self.os_id)) {
            Some(ids) => ids.into_iter().map(|id| id as u32).zip(threads.into_iter().map(JavaThread)).collect(),
            // One of them has just ended.
            None => threads
                .into_iter()
                .map(JavaThread)
                .filter_map(|thread| Some((self.os_id(thread, memory)?, thread)))
                .collect(),
        }
    }

    /// The first thread that `is_wanted`, given these fields of it.
    pub(super) fn find<const N: usize>(
        &self,
        fields: [Field; N],
        memory: &dyn Memory,
        mut is_wanted: impl FnMut(JavaThread, [u64; N]) -> bool,
    ) -> Option<JavaThread> {
        let threads = self.addresses(memory)?;
        let columns = fields.iter().map(|field| read_field(&threads, *field, memory)).collect::<Option<Vec<_>>>()?;
        let mut rows = threads.into_iter().map(JavaThread).enumerate();
        rows.find(|(row, thread)| is_wanted(*thread, std::array::from_fn(|column| columns[column][*row])))
            .map(|row| row.1)
    }

    fn addresses(&self, memory: &dyn Memory) -> Option<Vec<u64>> {
        match self.list {
            List::Array { list, length, threads } => {
                let list = list.read(memory, 0).ok()?;
                let length = length.read(memory, list).ok().filter(|&length| length <= MOST_THREADS)?;
                let bytes = memory.bytes(threads.read(memory, list).ok()?, length as usize * 8).ok()?;
                Some(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect())
            }
            List::Linked { first, next } => {
                let follow = |field: Field, object: u64| field.read(memory, object).ok().filter(|&thread| thread != 0);
                let mut seen = hashbrown::HashSet::new();
                let threads = std::iter::successors(follow(first, 0), |thread| follow(next, *thread));
                Some(threads.take_while(|thread| seen.insert(*thread)).take(MOST_THREADS as usize).collect())
            }
        }
    }

    /// A thread's id inside the process's PID namespace.
    pub fn os_id(&self, thread: JavaThread, memory: &dyn Memory) -> Option<u32> {
        Some(self.os_id.read(memory, self.os_thread.read(memory, thread.0).ok()?).ok()? as u32)
    }

    /// Its `java.lang.Thread`.
    pub fn object(&self, thread: JavaThread, heap: &mut Heap, memory: &dyn Memory) -> Option<Object> {
        let slot = thread.0.wrapping_add(self.object.offset);
        heap.root(if self.has_handles { memory.word(slot).ok()? } else { slot }, memory)
    }
}

/// One field of each of `objects`, in one read.
fn read_field(objects: &[u64], field: Field, memory: &dyn Memory) -> Option<Vec<u64>> {
    let addresses: Vec<_> = objects.iter().map(|object| object.wrapping_add(field.offset)).collect();
    let mut bytes = vec![0; addresses.len() * field.size];
    memory.read_each(&addresses, field.size, &mut bytes).ok()?;
    bytes.chunks_exact(field.size).map(|value| Field { offset: 0, ..field }.get(value)).collect()
}

impl Heap {
    /// The name and the Java id of a `java.lang.Thread`.
    pub fn thread_identity(&mut self, thread: &Object, memory: &dyn Memory) -> Option<(String, u64)> {
        let name = self.reference(thread, "name", memory)?;
        Some((self.text(&name, memory)?, self.primitive(thread, "tid", 8, memory)?))
    }
}
