//! The object that a Java thread waits for.

use jlume_model::names;
use jlume_unwind::Memory;
use jlume_unwind::hotspot::{Activity, Holder, HotSpot, JavaThread, Monitor, Object, Status};

/// What a thread waits for that another thread can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lock {
    Monitor(Monitor),
    /// The object that it is parked on. The collector may move that, so it is found from the waiter each time.
    Blocker,
}

impl Lock {
    pub fn holder(self, waiter: JavaThread, jvm: &mut HotSpot, memory: &dyn Memory) -> Option<Holder> {
        match self {
            Self::Monitor(monitor) => jvm.monitor_holder(monitor, memory),
            Self::Blocker => jvm.park_blocker(waiter, memory).and_then(|blocker| jvm.lock_holder(&blocker, memory)),
        }
    }
}

/// An object, as waits and dumps name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Described {
    pub address: u64,
    /// In the JVM's internal form.
    pub class: String,
    /// The class that it stands for, if it is a `java.lang.Class`.
    pub mirrored: Option<String>,
}

impl Described {
    pub fn new(object: &Object, jvm: &mut HotSpot, memory: &dyn Memory) -> Self {
        let mirrored = jvm.heap.mirrored(object, memory).map(|class| class.name.clone());
        Self { address: object.address, class: object.class.name.clone(), mirrored }
    }

    /// Its class, or for the lock of static methods `Name.class`.
    pub fn label(&self) -> String {
        self.mirrored
            .as_ref()
            .map_or_else(|| names::java_class(&self.class), |class| names::java_class(class) + ".class")
    }
}

/// A Java thread's status, and what it waits for.
#[derive(Clone, Debug)]
pub(crate) struct Awaited {
    pub status: Status,
    pub object: Option<Described>,
    pub lock: Option<Lock>,
}

impl Awaited {
    pub const NOTHING: Self = Self { status: Status::RUNNABLE, object: None, lock: None };

    pub fn read(jvm: &mut HotSpot, activity: &Activity, memory: &dyn Memory) -> Option<Self> {
        let thread = jvm.threads.object(activity.thread, &mut jvm.heap, memory)?;
        let fields = jvm.thread_fields(&thread, memory);
        Self::with_fields(jvm, activity, &fields, memory)
    }

    /// The same, given the object that has the thread's status.
    pub fn with_fields(jvm: &mut HotSpot, activity: &Activity, fields: &Object, memory: &dyn Memory) -> Option<Self> {
        let status = jvm.status(fields, memory)?;
        let (object, lock) = if status.is_parked() {
            let blocker = jvm.park_blocker(activity.thread, memory);
            // Latches, conditions and futures never have a holder. A reentrant lock has none only between two.
            let is_lock = |blocker: &&Object| {
                blocker.class.name.starts_with("java/util/concurrent/locks/Reentrant")
                    || jvm.lock_holder(blocker, memory).is_some()
            };
            let lock = blocker.as_ref().filter(is_lock).map(|_| Lock::Blocker);
            (blocker, lock)
        } else {
            let monitor = activity.entering.or(activity.waiting);
            let lock = monitor.filter(|_| status.is_entering_monitor()).map(Lock::Monitor);
            (monitor.and_then(|monitor| jvm.monitor_object(monitor, memory)), lock)
        };
        Some(Self { status, object: object.map(|object| Described::new(&object, jvm, memory)), lock })
    }
}
