//! What a sleeping thread waits for, from what the JVM says of it, its system call and its frames.

use hashbrown::HashMap;
use jlume_linux::thread::Cause;
use jlume_model::{FrameId, FrameKind, FunctionId, Symbols, ThreadState};
use jlume_unwind::hotspot::{Mode, Status};

/// Methods that only ever wait for the next piece of work, whatever they call to do so.
const GETS_WORK: &[&str] = &[
    "ThreadPoolExecutor.getTask",
    "java.util.concurrent.ForkJoinPool.awaitWork",
    "java.lang.ref.Reference.waitForReferencePendingList",
    "java.lang.ref.ReferenceQueue.remove",
    "java.lang.ref.NativeReferenceQueue.remove",
    "java.lang.VirtualThread.unblockVirtualThreads",
    "com.oracle.svm.core.heap.ReferenceInternals.waitForPendingReferences",
    "com.oracle.svm.core.posix.headers.CSunMiscSignal.awaitSemaphore",
    "java.net.ServerSocket.accept",
    "sun.nio.ch.ServerSocketChannelImpl.accept",
    "sun.nio.fs.AbstractWatchService.take",
    "org.apache.catalina.core.StandardServer.await",
    "QueuedThreadPool$Runner.idleJobPoll",
    "QueuedThreadPool.idleJobPoll",
    "ReservedThreadExecutor$ReservedThread.reservedWait",
    "ReservedThreadExecutor$ReservedThread.waitForTask",
    "ManagedSelector.select",
    "SingleThreadEventExecutor.takeTask",
    "GlobalEventExecutor.takeTask",
    "HashedWheelTimer$Worker.waitForNextTick",
    "NioEventLoop.select",
    "NioIoHandler.select",
    "netty.channel.epoll.Native.epollWait",
    "EnhancedQueueExecutor$PoolThreadNode.park",
    "CoroutineScheduler$Worker.park",
    "akka.actor.LightArrayRevolverScheduler.waitNanos",
];

/// Loops that both run work and wait for it. They are idle only while they wait themselves.
const WORK_LOOPS: &[&str] = &[
    "java.util.TimerThread.mainLoop",
    "java.util.concurrent.ForkJoinPool.runWorker",
    "java.util.concurrent.DelayScheduler.loop",
    "java.lang.ref.Reference.tryHandlePending",
    "com.oracle.svm.core.thread.VMOperationControl$WorkQueues.waitForWorkAndExecute",
    "jdk.jfr.internal.PlatformRecorder.takeNap",
    "sun.nio.ch.Poller.pollLoop",
    "sun.nio.ch.Poller.pollerLoop",
    "sun.nio.ch.Poller.subPollerLoop",
    "sun.nio.ch.EPollPort$EventHandlerTask.poll",
    "sun.net.httpserver.ServerImpl$Dispatcher.run",
    "HttpClientImpl$SelectorManager.run",
    "NioEndpoint$Poller.run",
    "EnhancedQueueExecutor$ThreadBody.run",
    "EnhancedQueueExecutor$SchedulerTask.run",
];

/// The beginnings of the names of the JDK's ways to wait, with the state that each means if it tells.
const WAITS: &[(&str, Option<ThreadState>)] = &[
    ("java.lang.Thread.sleep", Some(ThreadState::Sleeping)),
    ("java.lang.VirtualThread.sleep", Some(ThreadState::Sleeping)),
    ("java.lang.Object.wait", Some(ThreadState::Waiting)),
    ("java.util.concurrent.locks.LockSupport.park", Some(ThreadState::Parked)),
    ("java.lang.VirtualThread.park", None),
    ("java.lang.System$", None),
    ("jdk.internal.misc.", None),
    ("sun.misc.Unsafe.park", None),
    ("sun.nio.ch.", None),
    // A native image has in Java what HotSpot has in C++.
    ("com.oracle.svm.core.monitor.MultiThreadedMonitorSupport.slowPathMonitorEnter", Some(ThreadState::Monitor)),
    ("com.oracle.svm.core.", None),
];

#[derive(Clone, Copy)]
enum Role {
    GetsWork,
    WorkLoop,
    Wait(Option<ThreadState>),
    Other,
}

fn role(name: &str) -> Role {
    let is_among = |methods: &[&str]| methods.iter().any(|method| name.ends_with(method));
    match WAITS.iter().find(|wait| name.starts_with(wait.0)) {
        _ if is_among(GETS_WORK) => Role::GetsWork,
        _ if is_among(WORK_LOOPS) => Role::WorkLoop,
        Some(wait) => Role::Wait(wait.1),
        None => Role::Other,
    }
}

/// Whether these are frames of a JVM or its launcher, some of whose threads fall asleep before it can be read.
fn starts_jvm(frames: &[FrameId], symbols: &Symbols) -> bool {
    frames.iter().any(|frame| symbols[*frame].kind == FrameKind::Vm || symbols.name(*frame) == "JLI_Launch")
}

/// What is known of a sleeping thread besides its frames.
#[derive(Clone, Copy)]
pub(super) struct Signs {
    pub cause: Cause,
    /// Whether it is in a HotSpot JVM, and if it is one of its Java threads, whose code it is in and its status.
    pub is_in_jvm: bool,
    pub mode: Option<Mode>,
    pub status: Option<Status>,
}

#[derive(Default)]
pub(super) struct States {
    roles: HashMap<FunctionId, Role>,
}

impl States {
    /// The state of a thread with these frames, innermost first.
    pub fn of(&mut self, signs: Signs, frames: &[FrameId], symbols: &Symbols) -> ThreadState {
        let is = |test: fn(Status) -> bool| signs.status.is_some_and(test);
        if is(Status::is_entering_monitor) {
            return ThreadState::Monitor;
        }
        let (mut has_java, mut is_in_wait, mut by_frames) = (false, true, None);
        for frame in frames.iter().filter(|frame| symbols[**frame].kind.is_java()) {
            has_java = true;
            match self.roles.entry(symbols[*frame].function).or_insert_with(|| role(symbols.name(*frame))) {
                Role::GetsWork => return ThreadState::Idle,
                Role::WorkLoop if is_in_wait => return ThreadState::Idle,
                Role::Wait(state) if is_in_wait => by_frames = state.or(by_frames),
                _ => is_in_wait = false,
            }
        }
        match (by_frames, signs.cause) {
            (Some(state), _) => state,
            _ if is(Status::is_sleeping) => ThreadState::Sleeping,
            _ if is(Status::is_in_object_wait) => ThreadState::Waiting,
            _ if is(Status::is_parked) => ThreadState::Parked,
            // The JVM's own threads, and the one that launched it.
            _ if !has_java && (signs.is_in_jvm || starts_jvm(frames, symbols)) => ThreadState::Idle,
            (_, Cause::Timer) if signs.mode != Some(Mode::Vm) => ThreadState::Sleeping,
            (_, Cause::Wait | Cause::Timer) => ThreadState::Waiting,
            (_, Cause::Io | Cause::Trap) => ThreadState::Io,
        }
    }
}
