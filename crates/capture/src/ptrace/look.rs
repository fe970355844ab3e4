//! One sample of one thread.

use std::io;
use std::time::{Duration, Instant};

use jlume_linux::ptrace::{self, Outcome, Request, Tracer};
use jlume_linux::{Process, host};
use jlume_model::{FrameKind, StackId, Symbols, ThreadId};
use jlume_unwind::hotspot::{JavaThread, Mode, Rest};
use jlume_unwind::{Arch, End};

use super::account::{Found, Terms};
use super::followed::{Followed, Watched};
use crate::recorder::Recorder;
use crate::still::{Still, Walked};
use crate::tracked::Tracked;
use crate::virtual_threads;

/// For this long after a thread has been seen in a write, it is taken to be making more.
const WRITING_TIME: Duration = Duration::from_secs(1);
/// What the names of native methods that may block in a write contain.
const WRITING_WORDS: [&str; 4] = ["write", "Write", "send", "transfer"];
/// A thread may move between Java and native code faster than it can be looked at.
const ATTEMPTS: usize = 4;
/// A sample that is older says little of what the thread has done since.
const RECENT: Duration = Duration::from_secs(1);

/// Where a thread was sampled.
pub(super) struct Place {
    walked: Walked,
    found: Found,
    thread: ThreadId,
    time: Instant,
}

impl Place {
    fn weighing(&self, weight: u64, tid: u32, recorder: &mut Recorder) -> Looked {
        let symbols = &mut recorder.profile.symbols;
        let leaf = match self.found {
            Found::InUserMode => None,
            Found::InNativeMethod => Some(symbols.frame("[native frames]", FrameKind::Marker)),
            _ => Some(symbols.frame("[kernel]", FrameKind::Kernel)),
        };
        let frames = self.walked.frames.iter().rev().copied().chain(leaf);
        Looked { stack: recorder.stack(tid, self.walked.end.reason(), frames), thread: self.thread, weight }
    }
}

pub(super) struct Looked {
    pub stack: Option<StackId>,
    pub thread: ThreadId,
    pub weight: u64,
}

/// Samples a thread, if it is running, and may add to the weight of its last sample. `tick` is when jlume woke to look at it.
pub(super) fn at(
    followed: &mut Followed,
    tid: u32,
    tick: Instant,
    terms: Terms,
    tracer: &mut Tracer,
    recorder: &mut Recorder,
) -> io::Result<Vec<Looked>> {
    let process = followed.process().clone();
    let (Ok(stat), Some(watched)) = (process.thread_stat(tid), followed.threads.get_mut(&tid)) else {
        return Ok(Vec::new());
    };
    watched.is_active = stat.state == 'R';
    if !watched.is_active {
        if stat.state == 'S' && ptrace::sleeps_in_write(&process, tid) {
            watched.last_write = Some(Instant::now());
        }
        return Ok(Vec::new());
    }
    let program = (stat.startcode, stat.startstack);
    if followed.program.replace(program).is_some_and(|earlier| earlier != program) {
        recorder.forget(process.pid());
    }
    recorder.track(process.pid());
    let tracked = recorder.processes.get_mut(&process.pid()).expect("it has just been added");
    let symbols = &mut recorder.profile.symbols;
    tracked.refresh_code(false);
    let java = tracked.java_thread(tid, watched.first_seen);
    let cpu = stat.processor.map(i32::cast_unsigned);
    let mut look = Look { process: &process, tid, cpu, tick, java, watched, tracked, symbols };
    let Some(Seen { still, walked, mut found }) = look.try_repeatedly(tracer)? else { return Ok(Vec::new()) };
    // It may have run for a while before the helper got to it, and a stop brings its clock up to date.
    followed.explained += watched.read(&process, tid, Instant::now()).unwrap_or_default();
    let was_withholding = watched.account.is_withholding();
    let mut weight = watched.account.pay(found, host::ticks(stat.stime), terms);
    // One that cannot have just woken was running here, if not in the kernel then on its way.
    if found == Found::DisplacedInKernel && weight == 0 && watched.has_stayed_awake(&process, tid) {
        found = Found::InUserMode;
        weight = watched.account.pay(found, host::ticks(stat.stime), terms);
    }
    if found == Found::WaitingInKernel {
        // A stop before it has run again would find it at the same place, and cost it its turn.
        watched.is_active = false;
        // One that has only lost its turn may have run anywhere before.
        if watched.account.is_withholding() && watched.has_stayed_awake(&process, tid) {
            watched.account.withhold_nothing();
        }
    }
    if weight == 0 {
        return Ok(Vec::new());
    }
    let mut thread = tracked.thread_on_stack(tid, host::monotonic(), || Some(still.registers.sp()), symbols);
    if let Some(identity) = &still.rest.virtual_thread {
        thread = virtual_threads::intern(identity, symbols[thread], symbols);
    }
    let earlier = watched.place.take().filter(|earlier| earlier.time.elapsed() < RECENT && !was_withholding);
    let half = earlier.as_ref().map_or(0, |it| watched.account.pass_back(weight, [it.found, found], terms.period));
    let place = watched.place.insert(Place { walked, found, thread, time: Instant::now() });
    let shares = earlier.iter().map(|earlier| (earlier, half)).chain([(&*place, weight - half)]);
    Ok(shares.filter(|share| share.1 > 0).map(|(place, weight)| place.weighing(weight, tid, recorder)).collect())
}

struct Look<'a> {
    process: &'a Process,
    tid: u32,
    cpu: Option<u32>,
    tick: Instant,
    java: Option<JavaThread>,
    watched: &'a mut Watched,
    tracked: &'a mut Tracked,
    symbols: &'a mut Symbols,
}

struct Seen {
    still: Still,
    walked: Walked,
    found: Found,
}

enum Attempt {
    Seen(Box<Seen>),
    Again,
    Missed,
}

impl Look<'_> {
    fn try_repeatedly(&mut self, tracer: &mut Tracer) -> io::Result<Option<Seen>> {
        for _ in 0..ATTEMPTS {
            match self.attempt(tracer)? {
                Attempt::Seen(seen) => {
                    self.watched.excuse = None;
                    return Ok(Some(*seen));
                }
                Attempt::Again => {}
                Attempt::Missed => break,
            }
        }
        Ok(None)
    }

    /// A stop would cut a blocking write short, so it is only made where none is likely to be under way.
    fn attempt(&mut self, tracer: &mut Tracer) -> io::Result<Attempt> {
        let is_writer = self.watched.last_write.is_some_and(|then| then.elapsed() < WRITING_TIME);
        let Tracked { target, unwinder, .. } = &mut *self.tracked;
        let jvm = unwinder.hotspot(target).ok().flatten();
        let state = self.java.zip(jvm).and_then(|(java, jvm)| Some((java, jvm.activity(java, target)?, jvm)));
        let java = match state {
            Some((java, activity, _)) if activity.mode == Mode::Native && activity.anchor.is_some() => java,
            Some((java, activity, jvm)) if activity.mode != Mode::Native => {
                let unless = jvm.native_state(java);
                return self.stop(unless, tracer);
            }
            _ if is_writer => {
                self.watched.excuse = Some("thread not stopped, as it blocks in writes");
                return Ok(Attempt::Missed);
            }
            _ => return self.stop(None, tracer),
        };
        let Some((still, _)) = self.tracked.copy_from_anchor(self.tid, java, |_, _, _| Some(())) else {
            return Ok(Attempt::Again);
        };
        let mut seen = self.walk(still, Found::InNativeMethod);
        let name = seen.walked.frames.first().map(|frame| self.symbols[self.symbols[*frame].function].name);
        let (class, method) = name.and_then(|name| self.symbols[name].rsplit_once('.')).unwrap_or_default();
        if WRITING_WORDS.iter().any(|word| method.contains(word)) {
            (self.watched.last_write, seen.found) = (Some(Instant::now()), Found::InInputOrOutput);
        } else if !is_writer {
            return self.stop(None, tracer);
        } else if ["sun.nio.", "java.io.", "java.net."].iter().any(|package| class.starts_with(package)) {
            seen.found = Found::InInputOrOutput;
        }
        Ok(Attempt::Seen(seen))
    }

    fn stop(&mut self, unless: Option<(u64, u32)>, tracer: &mut Tracer) -> io::Result<Attempt> {
        let hold = self.watched.is_carrier;
        let mut stopped = match tracer.stop(self.process, self.tid, Request { unless, hold, cpu: self.cpu })? {
            Outcome::Stopped(stopped) => stopped,
            Outcome::Declined => return Ok(Attempt::Again),
            Outcome::Asleep | Outcome::Ended => return Ok(Attempt::Missed),
            Outcome::Unavailable => {
                self.watched.excuse = Some("thread could not be stopped");
                return Ok(Attempt::Missed);
            }
        };
        self.watched.stops += 1;
        let rest = hold.then(|| self.rest()).flatten().filter(|_| stopped.release()).unwrap_or_default();
        let found = match stopped.waited() {
            _ if !stopped.was_in_kernel() => Found::InUserMode,
            Duration::ZERO => Found::InKernel,
            waited if waited <= self.tick.elapsed() && !stopped.was_giving_way() => Found::DisplacedInKernel,
            _ => Found::WaitingInKernel,
        };
        let Some(registers) = Arch::HOST.perf_registers(stopped.registers()) else { return Ok(Attempt::Missed) };
        let (tid, bytes) = (self.tid, stopped.stack().to_vec());
        drop(stopped);
        let seen =
            self.walk(Still { tid, cause: None, activity: None, rest, registers, interrupted: true, bytes }, found);
        self.watched.is_carrier |= seen.walked.found.continuation.is_some() || seen.walked.end == End::HeapFrames;
        Ok(if self.watched.is_carrier && !hold { Attempt::Again } else { Attempt::Seen(seen) })
    }

    /// What a held thread has of its virtual thread in the heap.
    fn rest(&mut self) -> Option<Rest> {
        let Tracked { target, unwinder, .. } = &mut *self.tracked;
        let jvm = unwinder.hotspot(target).ok()??;
        Some(jvm.rest(&jvm.activity(self.java?, target)?, target))
    }

    /// Nothing tells of new libraries but a walk that meets one.
    fn walk(&mut self, mut still: Still, found: Found) -> Box<Seen> {
        let mut walked = self.tracked.walk_stills([&mut still].into_iter(), self.symbols).remove(0);
        let has_unknown = walked.frames.iter().any(|frame| self.symbols[*frame].kind == FrameKind::Unknown);
        if self.tracked.refresh_code(has_unknown || walked.end != End::Root) {
            walked = self.tracked.walk_stills([&mut still].into_iter(), self.symbols).remove(0);
        }
        Box::new(Seen { still, walked, found })
    }
}
