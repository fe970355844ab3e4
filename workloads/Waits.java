import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * One thread for each way of waiting, with slow holders and a deadlock. It prints "ready" once all have settled.
 *
 * Its locking methods are warmed up first, so with -Xbatch -XX:CompileCommand=dontinline,Waits::stay* their frames
 * are compiled ones.
 */
public final class Waits {
    static final class Ledger {}
    static final class Cache {}
    static final class Account {}

    static final Ledger LEDGER = new Ledger();
    static final List<Thread> THREADS = new ArrayList<>();
    static volatile boolean armed;
    static volatile int holding;
    static volatile long sink;

    interface Task { void run() throws Exception; }

    static void start(String name, Thread.State settled, Task task) {
        Thread thread = new Thread(name) {
            @Override public void run() {
                try {
                    task.run();
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
            }
        };
        thread.setDaemon(true);
        THREADS.add(thread);
        thread.start();
        for (int seen = 0; seen < 3; seen = thread.getState() == settled ? seen + 1 : 0) LockSupport.parkNanos(1_000_000);
    }

    static void stayAsleep() throws InterruptedException { if (armed) Thread.sleep(3_600_000); }

    static void stayBusy() {
        holding++;
        while (armed) sink++;
    }

    static void slowWithMonitors(Cache cache) throws InterruptedException { synchronized (cache) { slowWithLedger(); } }
    static void slowWithLedger() throws InterruptedException { synchronized (LEDGER) { stayAsleep(); } }
    static synchronized void busyWithClass() { stayBusy(); }
    static void enter(Object monitor) { synchronized (monitor) { sink++; } }

    static void slowWithLock(Lock lock) throws InterruptedException {
        lock.lock();
        stayAsleep();
    }

    static void readPipe() throws IOException {
        Pipe pipe = Pipe.open();
        holding++;
        pipe.source().read(ByteBuffer.allocate(1));
    }

    static void deadlock() {
        Account account = new Account();
        ReentrantLock lock = new ReentrantLock();
        start("left", Thread.State.TIMED_WAITING, () -> {
            synchronized (account) {
                while (!lock.isLocked()) Thread.sleep(20);
                lock.lock();
            }
        });
        start("right", Thread.State.BLOCKED, () -> {
            lock.lock();
            enter(account);
        });
        while (THREADS.get(THREADS.size() - 2).getState() != Thread.State.WAITING) Thread.yield();
    }

    public static void main(String[] args) throws Exception {
        Cache cache = new Cache();
        for (int i = 0; i < 30_000; i++) {
            slowWithMonitors(cache);
            enter(cache);
        }
        armed = true;
        start("sleeper", Thread.State.TIMED_WAITING, Waits::stayAsleep);
        start("parker", Thread.State.WAITING, () -> { while (true) LockSupport.park(); });
        Account awaited = new Account();
        start("waiter", Thread.State.WAITING, () -> { synchronized (awaited) { awaited.wait(); } });
        start("monitor-holder", Thread.State.TIMED_WAITING, () -> slowWithMonitors(cache));
        start("blocked", Thread.State.BLOCKED, () -> enter(LEDGER));
        start("busy", Thread.State.RUNNABLE, Waits::busyWithClass);
        start("piped", Thread.State.RUNNABLE, Waits::readPipe);
        while (holding < 2) Thread.yield();
        start("blocked-by-busy", Thread.State.BLOCKED, () -> enter(Waits.class));
        ReentrantReadWriteLock read = new ReentrantReadWriteLock(), written = new ReentrantReadWriteLock();
        start("read-holder", Thread.State.TIMED_WAITING, () -> slowWithLock(read.readLock()));
        start("writer", Thread.State.WAITING, () -> read.writeLock().lock());
        start("write-holder", Thread.State.TIMED_WAITING, () -> slowWithLock(written.writeLock()));
        start("reader", Thread.State.WAITING, () -> written.readLock().lock());
        Executors.newSingleThreadExecutor(task -> new Thread(task, "pooled")).submit(() -> sink++).get();
        deadlock();
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}
