//! What a frame's name tells of the stack that it is in.

use crate::Owner;

/// A set of the signs below.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signs(u32);

impl Signs {
    pub const PARK: Self = Self(1);
    pub const SLEEP: Self = Self(1 << 1);
    /// Takes a `java.util.concurrent` lock.
    pub const LOCK: Self = Self(1 << 2);
    pub const MONITOR: Self = Self(1 << 3);
    pub const QUEUE: Self = Self(1 << 4);
    /// Asks a pool for a member.
    pub const BORROW: Self = Self(1 << 5);
    /// Waits for another thread's result.
    pub const RESULT: Self = Self(1 << 6);
    pub const SOCKET: Self = Self(1 << 7);
    /// Waits for a client.
    pub const LISTEN: Self = Self(1 << 8);
    /// A thread pool's loop.
    pub const WORKER: Self = Self(1 << 9);
    /// Runs a task by the clock.
    pub const TIMER: Self = Self(1 << 10);
    /// A server that is part of the JDK.
    pub const SERVER: Self = Self(1 << 11);
    pub const PINNED: Self = Self(1 << 12);
    pub const THROW: Self = Self(1 << 13);
    pub const LOAD_CLASS: Self = Self(1 << 14);
    pub const DEFINE_CLASS: Self = Self(1 << 15);
    pub const ASK_GC: Self = Self(1 << 16);
    pub const ASK_SAFEPOINT: Self = Self(1 << 17);
    pub const COLLECTOR: Self = Self(1 << 18);
    pub const COMPILER: Self = Self(1 << 19);
    pub const SYSTEM_CALL: Self = Self(1 << 20);
    /// An application's method that only carries out its caller's wish, and so is never to blame.
    pub const HELPER: Self = Self(1 << 21);
    /// Loads a class of the class path.
    pub const CLASS_PATH: Self = Self(1 << 22);
    /// Runs once, as the program or a class starts.
    pub const STARTING: Self = Self(1 << 23);
    pub const FILE: Self = Self(1 << 24);
    pub const JNI: Self = Self(1 << 25);
    /// Where a program begins.
    pub const MAIN: Self = Self(1 << 26);

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether it has any of `other`.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The signs of one function.
    pub fn of(name: &str, owner: Owner) -> Self {
        let (class, method) = name.rsplit_once('.').unwrap_or(("", name));
        let starts = |words: &[&str]| words.iter().any(|word| method.starts_with(word));
        let by_prefix = |table: &[(Self, &[&str])]| {
            let found = table.iter().filter(|(_, prefixes)| prefixes.iter().any(|prefix| name.starts_with(prefix)));
            found.fold(Self::default(), |signs, (sign, _)| signs.with(*sign))
        };
        let is_throwable = class.ends_with("Exception") || class.ends_with("Error");
        match owner {
            Owner::System => by_prefix(NATIVE),
            Owner::Jdk if class.contains("Blocking") && starts(&["take", "poll", "put", "offer"]) => Self::QUEUE,
            Owner::Jdk => by_prefix(JDK),
            _ if method == "<clinit>" || name == "org.springframework.boot.SpringApplication.refresh" => Self::STARTING,
            _ if method == "main" => Self::MAIN,
            _ if is_throwable && method == "<init>" => Self::HELPER,
            _ if starts(&["sleep", "access$"]) || ["pause", "nap", "delay"].contains(&method) => Self::HELPER,
            _ if starts(&["borrow", "acquire", "lease", "getConnection", "takeConnection"]) => Self::BORROW,
            _ if class.ends_with("Pool") && starts(&["get", "take", "checkout"]) => Self::BORROW,
            _ if class.ends_with("QueuedThreadPool$Runner") || class.ends_with("Executor$ThreadBody") => Self::WORKER,
            _ if method == "runWorker" => Self::WORKER,
            _ if name.starts_with("org.quartz.") => Self::TIMER,
            _ => Self::default(),
        }
    }
}

/// How the names of the JDK's methods begin.
const JDK: &[(Signs, &[&str])] = &[
    (Signs::PARK, &["jdk.internal.misc.Unsafe.park", "sun.misc.Unsafe.park", "java.lang.Object.wait"]),
    (Signs::SLEEP, &["java.lang.Thread.sleep", "java.lang.VirtualThread.sleep"]),
    (
        Signs::LOCK,
        &[
            "java.util.concurrent.locks.ReentrantLock.",
            "java.util.concurrent.locks.ReentrantReadWriteLock$",
            "java.util.concurrent.locks.StampedLock",
        ],
    ),
    (Signs::QUEUE, &["java.util.concurrent.SynchronousQueue.", "java.util.concurrent.LinkedTransferQueue."]),
    (Signs::BORROW, &["java.util.concurrent.Semaphore."]),
    (
        Signs::RESULT,
        &[
            "java.util.concurrent.FutureTask.get",
            "java.util.concurrent.CompletableFuture.get",
            "java.util.concurrent.CompletableFuture.join",
            "java.util.concurrent.ForkJoinTask.awaitDone",
            "java.util.concurrent.CountDownLatch.await",
            "java.lang.Thread.join",
        ],
    ),
    (Signs::SOCKET, &["java.net.Socket", "sun.nio.ch.NioSocketImpl.", "sun.nio.ch.SocketChannelImpl."]),
    (Signs::FILE, &["java.io.FileInputStream.read", "java.io.FileDescriptor.sync", "sun.nio.ch.FileChannelImpl."]),
    (Signs::LISTEN, &["java.net.ServerSocket.", "sun.nio.ch.ServerSocketChannelImpl.", "sun.nio.ch.SelectorImpl."]),
    (
        Signs::WORKER,
        &["java.util.concurrent.ThreadPoolExecutor.runWorker", "java.util.concurrent.ForkJoinPool.runWorker"],
    ),
    (
        Signs::TIMER,
        &["java.util.concurrent.ScheduledThreadPoolExecutor$ScheduledFutureTask.run", "java.util.TimerThread."],
    ),
    (Signs::SERVER, &["com.sun.net.httpserver.Filter", "sun.rmi.server.UnicastServerRef.dispatch"]),
    (Signs::PINNED, &["java.lang.VirtualThread.parkOnCarrierThread"]),
    (Signs::THROW, &["java.lang.Throwable.fillInStackTrace", "java.lang.Throwable.<init>"]),
    (Signs::LOAD_CLASS, &["java.lang.ClassLoader.loadClass"]),
    (Signs::CLASS_PATH, &["jdk.internal.loader.BuiltinClassLoader.defineClass", "sun.misc.Launcher$"]),
    (Signs::STARTING, &["java.lang.invoke.MethodHandleNatives.link"]),
    (Signs::DEFINE_CLASS, &["java.lang.ClassLoader.defineClass", "sun.misc.Unsafe.define"]),
    (Signs::ASK_GC, &["java.lang.Runtime.gc", "java.lang.System.gc"]),
    (
        Signs::ASK_SAFEPOINT,
        &[
            "java.lang.Thread.dumpThreads",
            "sun.management.ThreadImpl.",
            "com.sun.management.internal.HotSpotDiagnostic.dumpHeap",
            "com.sun.management.internal.DiagnosticCommandImpl.execute",
            "sun.instrument.InstrumentationImpl.re",
        ],
    ),
];

/// How the names of HotSpot's and the kernel's functions begin.
const NATIVE: &[(Signs, &[&str])] = &[
    (Signs::MONITOR, &["ObjectMonitor::enter", "ObjectMonitor::EnterI"]),
    (Signs::THROW, &["OptoRuntime::handle_exception", "InterpreterRuntime::exception_handler"]),
    (
        Signs::COLLECTOR,
        &["WorkerThread::run", "GangWorker::", "GCTaskThread::", "ConcurrentGCThread::run", "VM_GenCollect"],
    ),
    (Signs::COLLECTOR, &["VM_G1", "VM_Parallel", "VM_Serial"]),
    (Signs::COMPILER, &["CompileBroker::compiler_thread_loop", "CompileBroker::invoke_compiler"]),
    (Signs::JNI, &["Java_"]),
    (Signs::SYSTEM_CALL, &["entry_SYSCALL", "do_syscall_64", "el0t_64_sync", "asm_exc_"]),
];
