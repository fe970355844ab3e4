//! From readings to the threads of a dump.

use std::time::Duration;

use hashbrown::HashMap;
use jlume_linux::{Process, host};
use jlume_model::{FrameId, FunctionId, Symbols};
use jlume_unwind::hotspot::{ENTER_CONTINUATION, Holder, Origin, Status, external_name};

use super::copy::Reading;
use super::deadlock::Wait;
use super::{Action, Frame, FrameKind, Lock, Thread};
use crate::awaited::{Awaited, Described};
use crate::tracked::Tracked;

/// The threads in the order of a dump, and whom each waits for.
pub(super) fn threads(
    readings: &[Reading],
    tracked: &mut Tracked,
    symbols: &mut Symbols,
) -> (Vec<Thread>, Vec<Option<Wait>>) {
    let jvm = tracked.unwinder.hotspot(&tracked.target).ok().flatten();
    let origins = jvm.map(|jvm| jvm.origins(&tracked.target)).unwrap_or_default();
    let mut order: Vec<_> = readings.iter().enumerate().collect();
    order.sort_by_key(|(_, reading)| {
        let id = reading.java.as_ref().and_then(|java| Some(java.identity.as_ref()?.id));
        (id.is_none(), reading.tid.is_none(), id, reading.tid)
    });
    let (mut threads, mut waiters) = (Vec::new(), Vec::new());
    for (index, reading) in order {
        let frames = frames(reading, &origins, tracked, symbols);
        threads.extend(split(reading, frames, tracked, symbols));
        let holder = reading.java.as_ref().and_then(|java| java.holder.as_ref());
        waiters.extend(holder.map(|holder| (threads.len() - 1, index, holder)));
    }
    let mut places = Places::new(&threads);
    let mut waits = Vec::new();
    for (waiter, reading, holder) in waiters {
        let holder = places.of(holder, &mut threads);
        waits.resize(threads.len(), None);
        waits[waiter] = holder.map(|holder| Wait { holder, reading });
        holder.and_then(|holder| link(waiter, holder, &mut threads));
    }
    (threads, waits)
}

/// What procfs counts of each thread.
pub(super) struct Usage(HashMap<u32, (i64, Duration, Duration)>);

impl Usage {
    pub fn read(process: &Process, tids: &[u32]) -> Self {
        let of_thread = |&tid: &u32| {
            let stat = process.thread_stat(tid).ok()?;
            let age = host::uptime().saturating_sub(host::ticks(stat.starttime));
            Some((tid, (stat.nice, host::ticks(stat.utime + stat.stime), age)))
        };
        Self(tids.iter().filter_map(of_thread).collect())
    }

    pub fn add_to(&self, thread: &mut Thread) {
        if let Some((nice, cpu, age)) = thread.os_id.filter(|_| !thread.is_virtual).and_then(|tid| self.0.get(&tid)) {
            thread.os_priority = Some(*nice);
            (thread.cpu_seconds, thread.elapsed_seconds) = (Some(cpu.as_secs_f64()), Some(age.as_secs_f64()));
        }
    }
}

struct Places {
    by_id: HashMap<u64, usize>,
    by_java_thread: HashMap<u64, usize>,
}

impl Places {
    fn new(threads: &[Thread]) -> Self {
        let by = |key: fn(&Thread) -> Option<u64>| {
            threads.iter().zip(0..).filter_map(|(thread, place)| Some((key(thread)?, place))).collect()
        };
        Self { by_id: by(|thread| thread.id), by_java_thread: by(|thread| thread.java_thread) }
    }

    /// The place of a holder. A virtual thread that is not in the dump is added, without frames.
    fn of(&mut self, holder: &Holder, threads: &mut Vec<Thread>) -> Option<usize> {
        let Some(identity) = &holder.virtual_thread else { return self.by_java_thread.get(&holder.thread?.0).copied() };
        Some(*self.by_id.entry(identity.id).or_insert_with(|| {
            let (name, id, incomplete) =
                (identity.name.clone(), Some(identity.id), Some("not among the virtual threads read"));
            threads.push(Thread { name, id, is_virtual: true, incomplete, ..Thread::default() });
            threads.len() - 1
        }))
    }
}

/// Names the holder at the waiter, and the lock at the holder if none of its frames does.
fn link(waiter: usize, holder: usize, threads: &mut [Thread]) -> Option<()> {
    let awaited = threads[waiter].frames.iter_mut().flat_map(|frame| &mut frame.locks).next()?;
    let held = Lock { action: Action::Locked, ..awaited.clone() };
    let is_synchronizer = awaited.action == Action::Parked;
    awaited.holder = Some(holder);
    let Thread { frames, synchronizers, is_asleep, .. } = &mut threads[holder];
    let mut known = frames.iter().flat_map(|frame| &frame.locks).chain(&*synchronizers);
    if !known.any(|lock| lock.address == held.address && lock.action == Action::Locked) {
        if is_synchronizer {
            synchronizers.push(held);
        } else if !*is_asleep {
            // Compiled code only records its monitors at calls and safepoints.
            frames.iter_mut().find(|frame| frame.kind != FrameKind::Native)?.locks.push(held);
        }
    }
    Some(())
}

fn frames(
    reading: &Reading,
    origins: &HashMap<FunctionId, Origin>,
    tracked: &mut Tracked,
    symbols: &Symbols,
) -> Vec<Frame> {
    let Some(walked) = &reading.walked else { return Vec::new() };
    let mut frames: Vec<_> = walked.frames.iter().map(|id| frame(*id, origins, symbols)).collect();
    let awaited = reading.java.as_ref().and_then(|java| java.awaited.as_ref());
    let awaited = awaited.and_then(|Awaited { status, object, .. }| Some((*status, object.as_ref()?)));
    let mut action = None;
    if let Some(((status, object), top)) = awaited.zip(frames.iter_mut().find(|frame| frame.kind != FrameKind::Native))
    {
        action = Some(match status.is_entering_monitor() {
            true if top.name.starts_with("java.lang.Object.wait") => Action::Reentering,
            true => Action::Entering,
            false if status.is_parked() => Action::Parked,
            false => Action::Waiting,
        });
        top.locks.extend(action.map(|action| lock(action, object)));
    }
    let Ok(Some(jvm)) = tracked.unwinder.hotspot(&tracked.target) else { return frames };
    for held in walked.found.monitors.iter().flatten() {
        let object = Described::new(&held.object, jvm, &tracked.target);
        let action = match action.filter(|_| awaited.is_some_and(|awaited| awaited.1.address == object.address)) {
            _ if held.is_eliminated => Action::Eliminated,
            Some(Action::Entering) => continue,
            Some(Action::Waiting | Action::Reentering) => Action::Released,
            _ => Action::Locked,
        };
        frames.get_mut(held.depth).into_iter().for_each(|frame| frame.locks.push(lock(action, &object)));
    }
    frames
}

fn frame(id: FrameId, origins: &HashMap<FunctionId, Origin>, symbols: &Symbols) -> Frame {
    let frame = symbols[id];
    let Origin { file, module } = origins.get(&frame.function).cloned().unwrap_or_default();
    let module = module.or_else(|| symbols[frame.function].module.map(|library| symbols[library].to_owned()));
    let kind = match frame.kind {
        jlume_model::FrameKind::NativeMethod => FrameKind::NativeMethod,
        kind if kind.is_java() => FrameKind::Java,
        _ => FrameKind::Native,
    };
    Frame { name: symbols.name(id).to_owned(), kind, module, file, line: frame.line.map(u32::from), locks: Vec::new() }
}

fn lock(action: Action, object: &Described) -> Lock {
    let of = object.mirrored.as_ref().map(|class| format!(" for {}", external_name(class))).unwrap_or_default();
    Lock {
        action,
        address: format!("{:#018x}", object.address),
        class: external_name(&object.class) + &of,
        holder: None,
    }
}

/// The platform thread of a reading and its virtual thread, as far as it has them, each with its own frames.
fn split(
    reading: &Reading,
    mut frames: Vec<Frame>,
    tracked: &mut Tracked,
    symbols: &mut Symbols,
) -> impl Iterator<Item = Thread> + use<> {
    let status = reading.java.as_ref().and_then(|java| Some(java.awaited.as_ref()?.status));
    let incomplete = reading.walked.as_ref().map_or(Some("thread could not be read"), |walked| walked.end.reason());
    let (state, waits) = status.map_or((None, None), state);
    let innermost =
        Thread { os_id: reading.tid, state, waits, is_asleep: reading.is_asleep, incomplete, ..Thread::default() };
    let entry = frames.iter().position(|frame| frame.name == ENTER_CONTINUATION);
    // Between mounting a virtual thread and entering it, all frames are the carrier's.
    let identity =
        reading.virtual_thread.as_ref().filter(|_| entry.is_some() || incomplete.is_some() || reading.tid.is_none());
    let (platform, mounted) = match identity {
        Some(identity) => {
            let carrier_frames = entry.map(|entry| frames.drain(entry..).skip(1).collect()).unwrap_or_default();
            let carrier = Thread {
                carries: Some(identity.id),
                frames: carrier_frames,
                state: None,
                waits: None,
                synchronizers: Vec::new(),
                name: String::new(),
                ..innermost
            };
            let (name, id) = (identity.name.clone(), Some(identity.id));
            (carrier, Some(Thread { name, id, is_virtual: true, frames, ..innermost }))
        }
        None => (Thread { frames, ..innermost }, None),
    };
    reading.tid.map(|tid| identify(platform, tid, reading, tracked, symbols)).into_iter().chain(mounted)
}

fn identify(mut thread: Thread, tid: u32, reading: &Reading, tracked: &mut Tracked, symbols: &mut Symbols) -> Thread {
    let java = reading.java.as_ref();
    (thread.is_daemon, thread.priority) = java.map_or((None, None), |java| (java.is_daemon, java.priority));
    thread.java_thread = reading.java_thread.map(|java_thread| java_thread.0);
    (thread.name, thread.id) = match java.and_then(|java| java.identity.clone()) {
        Some(identity) => (identity.name, Some(identity.id)),
        None => {
            let id = tracked.thread_on_stack(tid, Duration::ZERO, || reading.sp, symbols);
            (symbols.thread_name(&symbols[id]).into_owned(), symbols[id].java_id)
        }
    };
    thread
}

fn state(status: Status) -> (Option<&'static str>, Option<&'static str>) {
    let waiting = if status.is_timed() || status.is_sleeping() { "TIMED_WAITING" } else { "WAITING" };
    let (state, how) = match status {
        _ if status.is_entering_monitor() => ("BLOCKED", Some("on object monitor")),
        _ if status.is_in_object_wait() => (waiting, Some("on object monitor")),
        _ if status.is_parked() => (waiting, Some("parking")),
        _ if status.is_sleeping() => (waiting, Some("sleeping")),
        _ => ("RUNNABLE", None),
    };
    (Some(state), how)
}
