//! Gets each thread's stack by the gentlest means that works: reading a sleeper, a perf sample, the anchor, and last a
//! brief stop.

use std::time::{Duration, Instant};

use jlume_linux::perf::{Attributes, EventCode};
use jlume_linux::ptrace::{Outcome, Request, Tracer};
use jlume_linux::thread::Cause;
use jlume_linux::{Process, host};
use jlume_model::Symbols;
use jlume_unwind::hotspot::{Activity, Holder, HotSpot, Identity, JavaThread, Mode, Object};
use jlume_unwind::{End, Memory, Registers};

use crate::Live;
use crate::awaited::{Awaited, Described};
use crate::perf::probe::Probe;
use crate::still::{Still, Walked};
use crate::tracked::Tracked;

/// Stacks that are walked together share the check of the JVM's code.
const BATCH: usize = 64;
/// Running threads are sampled after this much CPU time, and waited for this long.
const SAMPLE_PERIOD: Duration = Duration::from_micros(500);
const SAMPLE_PATIENCE: Duration = Duration::from_millis(300);
/// Without privilege a thread that stays in the kernel gives no sample, so its anchor is used after this long.
const NATIVE_PATIENCE: Duration = Duration::from_millis(20);
const ATTEMPTS: usize = 5;

/// What the JVM says of a thread.
pub(super) struct Java {
    pub identity: Option<Identity>,
    pub is_daemon: Option<bool>,
    pub priority: Option<u64>,
    pub awaited: Option<Awaited>,
    pub holder: Option<Holder>,
    /// Its `java.lang.Thread`.
    object: Object,
}

impl Java {
    fn read(jvm: &mut HotSpot, activity: &Activity, target: &dyn Memory) -> Option<Self> {
        let object = jvm.threads.object(activity.thread, &mut jvm.heap, target)?;
        let fields = jvm.thread_fields(&object, target);
        let awaited = Awaited::with_fields(jvm, activity, &fields, target);
        Some(Self {
            identity: jvm.identity(&object, target),
            is_daemon: jvm.heap.primitive(&fields, "daemon", 1, target).map(|flag| flag != 0),
            priority: jvm.heap.primitive(&fields, "priority", 4, target),
            holder: awaited.as_ref().and_then(|awaited| awaited.lock?.holder(activity.thread, jvm, target)),
            awaited,
            object,
        })
    }

    /// A virtual thread that is not mounted. If it waits for a monitor, that is the innermost of its frames'.
    fn of_unmounted(jvm: &mut HotSpot, object: Object, walked: &Walked, target: &Live) -> Option<Self> {
        let (status, rest) = jvm.unmounted(&object, target)?;
        let innermost = walked.found.monitors.iter().flatten().next().map(|held| held.object.clone());
        let (subject, holder) = if status.is_parked() {
            let blocker = jvm.heap.reference(&object, "parkBlocker", target);
            (blocker.clone(), blocker.and_then(|blocker| jvm.lock_holder(&blocker, target)))
        } else {
            let entering = innermost.filter(|_| status.is_entering_monitor());
            let monitor = entering.as_ref().and_then(|object| jvm.monitor_of(object, target));
            (entering, monitor.and_then(|monitor| jvm.monitor_holder(monitor, target)))
        };
        let subject = subject.map(|subject| Described::new(&subject, jvm, target));
        let awaited = Some(Awaited { status, object: subject, lock: None });
        Some(Self { identity: rest.virtual_thread, is_daemon: None, priority: None, awaited, holder, object })
    }
}

/// One thread, with the virtual thread that it carries; or a virtual thread that is not mounted.
pub(super) struct Reading {
    pub tid: Option<u32>,
    pub java_thread: Option<JavaThread>,
    pub is_asleep: bool,
    pub sp: Option<u64>,
    pub java: Option<Java>,
    pub virtual_thread: Option<Identity>,
    /// `None` if it could not be read.
    pub walked: Option<Walked>,
}

impl Reading {
    /// Whether the thread waits for the same holder now.
    pub fn waits_still(&self, tracked: &mut Tracked) -> bool {
        let (Ok(Some(jvm)), target) = (tracked.unwinder.hotspot(&tracked.target), &tracked.target) else {
            return false;
        };
        let Some(before) = &self.java else { return false };
        let now = match (self.java_thread, &self.walked) {
            (Some(thread), _) => jvm.activity(thread, target).and_then(|activity| Java::read(jvm, &activity, target)),
            (None, Some(walked)) => Java::of_unmounted(jvm, before.object.clone(), walked, target),
            (None, None) => None,
        };
        let class = |java: &Java| Some(java.awaited.as_ref()?.object.as_ref()?.class.clone());
        now.is_some_and(|now| now.holder == before.holder && class(&now) == class(before))
    }
}

type Copied = (Still, Option<Java>);

pub(super) struct Reader<'a> {
    pub tracked: &'a mut Tracked,
    pub process: &'a Process,
    pub symbols: &'a mut Symbols,
}

impl Reader<'_> {
    /// Those of these threads that do not end first.
    pub fn platform_threads(&mut self, tids: &[u32]) -> Vec<Reading> {
        let (mut readings, mut running, mut unread) = (Vec::new(), Vec::new(), Vec::new());
        for tids in tids.chunks(BATCH) {
            let mut copies = Vec::new();
            for &tid in tids {
                match self.sleeping(tid) {
                    Some((still, _)) if lacks_registers(&still) => unread.push(tid),
                    Some(copy) => copies.push(copy),
                    None => running.push(tid),
                }
            }
            readings.extend(self.walk(copies));
        }
        self.sample(&mut running, &mut readings, &mut unread);
        let mut tracer = Tracer::default();
        readings.extend(unread.into_iter().chain(running).filter_map(|tid| self.insist(tid, &mut tracer)));
        readings
    }

    /// Adds virtual threads that are not mounted, and says whether that was all of them.
    pub fn add_unmounted(&mut self, readings: &mut Vec<Reading>, most: usize) -> bool {
        let mut objects = readings.iter().filter_map(|reading| Some(&reading.java.as_ref()?.object));
        let any = objects.find(|object| object.class.name.starts_with("java/lang/"));
        let target = self.tracked.target.clone();
        let (Some(any), Ok(Some(jvm))) = (any, self.tracked.unwinder.hotspot(&target)) else { return true };
        let (threads, is_searched) = jvm.virtual_threads(any, most.saturating_add(1), &target);
        let mounted: Vec<_> = readings.iter().filter_map(|reading| Some(reading.virtual_thread.as_ref()?.id)).collect();
        for objects in threads[..threads.len().min(most)].chunks(BATCH) {
            readings.extend(self.unmounted(objects, &mounted, &target).into_iter().flatten());
        }
        is_searched && threads.len() <= most
    }

    fn unmounted(&mut self, objects: &[Object], mounted: &[u64], target: &Live) -> Option<Vec<Reading>> {
        let jvm = self.tracked.unwinder.hotspot(target).ok()??;
        let copy = |object: &Object| {
            let (_, mut rest) = jvm.unmounted(object, target)?;
            rest.wants_monitors = true;
            rest.virtual_thread.as_ref().filter(|identity| !mounted.contains(&identity.id))?;
            Some((Still { rest, ..Still::interrupted(0, Registers::default(), &[]) }, object.clone()))
        };
        let mut copies: Vec<_> = objects.iter().filter_map(copy).collect();
        let walked = self.tracked.walk_stills(copies.iter_mut().map(|copy| &mut copy.0), self.symbols);
        let jvm = self.tracked.unwinder.hotspot(target).ok()??;
        let readings = copies.into_iter().zip(walked).map(|((still, object), walked)| {
            let (java, virtual_thread) = (Java::of_unmounted(jvm, object, &walked, target), still.rest.virtual_thread);
            Reading {
                tid: None,
                java_thread: None,
                is_asleep: true,
                sp: None,
                java,
                virtual_thread,
                walked: Some(walked),
            }
        });
        Some(readings.collect())
    }

    fn java_thread(&mut self, tid: u32) -> Option<JavaThread> {
        self.tracked.java_thread(tid, Duration::ZERO)
    }

    fn sleeping(&mut self, tid: u32) -> Option<Copied> {
        let java = self.java_thread(tid);
        self.tracked.copy_sleeping(tid, java, Java::read)
    }

    fn anchored(&mut self, tid: u32) -> Option<Copied> {
        let java = self.java_thread(tid)?;
        self.tracked.copy_from_anchor(tid, java, Java::read)
    }

    fn walk(&mut self, mut copies: Vec<Copied>) -> Vec<Reading> {
        copies.iter_mut().for_each(|copy| copy.0.rest.wants_monitors = true);
        let walked = self.tracked.walk_stills(copies.iter_mut().map(|copy| &mut copy.0), self.symbols);
        let reading = |((still, java), walked): (Copied, Walked)| Reading {
            tid: Some(still.tid),
            java_thread: still.activity.map(|activity| activity.thread),
            is_asleep: still.cause.is_some(),
            sp: Some(still.registers.sp()),
            java,
            virtual_thread: still.rest.virtual_thread,
            walked: Some(walked),
        };
        copies.into_iter().zip(walked).map(reading).collect()
    }

    /// Samples all running threads at once. Those that a sample does not show whole move to `unread`.
    fn sample(&mut self, running: &mut Vec<u32>, readings: &mut Vec<Reading>, unread: &mut Vec<u32>) {
        let attributes = Attributes::new(EventCode::CPU_CLOCK).sampling(SAMPLE_PERIOD.as_nanos() as u64);
        let is_allowed = |attributes: &Attributes| !running.is_empty() && attributes.probe().is_ok();
        let Some(attributes) = [attributes, attributes.user_only()].into_iter().find(is_allowed) else { return };
        let Some(mut probe) = Probe::new(attributes) else { return };
        probe.aim(attributes, running.iter().copied());
        let start = Instant::now();
        while !running.is_empty() && start.elapsed() < SAMPLE_PATIENCE {
            host::wait(&[], SAMPLE_PERIOD * 2);
            for (_, still) in probe.take() {
                let Some(place) = running.iter().position(|tid| *tid == still.tid) else { continue };
                let tid = running.swap_remove(place);
                let copy = self.with_java(still);
                let is_whole = |walked: &Walked| walked.end == End::Root && walked.found.continuation.is_none();
                match self.walk(vec![copy]).pop().filter(|reading| reading.walked.as_ref().is_some_and(is_whole)) {
                    Some(reading) => readings.push(reading),
                    None => unread.push(tid),
                }
            }
            running.retain(|&tid| {
                let is_late = start.elapsed() > NATIVE_PATIENCE;
                let copy = self.sleeping(tid).or_else(|| is_late.then(|| self.anchored(tid))?);
                copy.map(|copy| readings.extend(self.walk(vec![copy]))).is_none() && self.process.turns(tid).is_ok()
            });
        }
    }

    /// Adds what the JVM says of a thread that was running a moment ago, and so waited for nothing.
    fn with_java(&mut self, mut still: Still) -> Copied {
        let (thread, target) = (self.java_thread(still.tid), &self.tracked.target);
        let Ok(Some(jvm)) = self.tracked.unwinder.hotspot(target) else { return (still, None) };
        still.activity = thread.and_then(|thread| jvm.activity(thread, target));
        let java = still.activity.as_ref().and_then(|activity| Java::read(jvm, activity, target));
        (still, java.map(|java| Java { awaited: Some(Awaited::NOTHING), holder: None, ..java }))
    }

    /// Tries every means until one gives a whole stack. A thread that has ended gives nothing.
    fn insist(&mut self, tid: u32, tracer: &mut Tracer) -> Option<Reading> {
        let mut best = None;
        for _ in 0..ATTEMPTS {
            let (lacking, sleeping) = match self.sleeping(tid) {
                Some(copy) if lacks_registers(&copy.0) => (Some(copy), None),
                copy => (None, copy),
            };
            let copy = sleeping.or_else(|| self.anchored(tid)).or_else(|| self.stopped(tid, tracer)).or(lacking);
            best = copy.and_then(|copy| self.walk(vec![copy]).pop()).or(best);
            if best.as_ref().and_then(|best| best.walked.as_ref()).is_some_and(|walked| walked.end == End::Root) {
                break;
            }
        }
        best.or_else(|| {
            self.process.thread_stat(tid).ok().filter(|stat| !matches!(stat.state, 'Z' | 'X'))?;
            let (still, java) = self.with_java(Still::interrupted(tid, Registers::default(), &[]));
            let java_thread = still.activity.map(|activity| activity.thread);
            Some(Reading {
                tid: Some(tid),
                java_thread,
                is_asleep: false,
                sp: None,
                java,
                virtual_thread: None,
                walked: None,
            })
        })
    }

    fn stopped(&mut self, tid: u32, tracer: &mut Tracer) -> Option<Copied> {
        let (thread, target) = (self.java_thread(tid), &self.tracked.target);
        let mut jvm = self.tracked.unwinder.hotspot(target).ok().flatten().zip(thread);
        // A stop could cut a blocking write short. Compiler threads count as native too, but have no anchor.
        let may_write = |(jvm, thread): &&(&mut HotSpot, JavaThread)| {
            jvm.activity(*thread, target).is_some_and(|now| now.mode != Mode::Native || now.anchor.is_some())
        };
        let unless = jvm.as_ref().filter(may_write).and_then(|(jvm, thread)| jvm.native_state(*thread));
        let mut read_rest =
            || jvm.as_mut().and_then(|(jvm, thread)| Some(jvm.rest(&jvm.activity(*thread, target)?, target)));
        // This also reads the classes that it needs, for which the hold would be too short.
        let hold = read_rest().is_some_and(|rest| rest.virtual_thread.is_some());
        let Outcome::Stopped(mut stopped) = tracer.stop(self.process, tid, Request { unless, hold, cpu: None }).ok()?
        else {
            return None;
        };
        let rest = hold.then(read_rest).flatten().filter(|_| stopped.release()).unwrap_or_default();
        let still =
            Still { rest, ..Still::interrupted(tid, Registers::from_perf(stopped.registers())?, stopped.stack()) };
        drop(stopped);
        Some(self.with_java(still))
    }
}

/// Whether the thread was stopped in Java code, which cannot be walked from the two registers that procfs tells.
fn lacks_registers(still: &Still) -> bool {
    still.cause == Some(Cause::Trap) && still.activity.as_ref().is_some_and(|activity| activity.anchor.is_none())
}
