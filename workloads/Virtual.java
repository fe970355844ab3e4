import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Virtual threads that have been parked 200 frames deep, so that most of their frames are in the heap: one spins, one
 * is blocked on its carrier, and one stays parked with a lock that the main thread's helper waits for.
 *
 * It needs JDK 21 and two carriers, and prints "ready". With the argument "collect" it runs the collector first.
 */
public final class Virtual {
    static final CountDownLatch RESUME = new CountDownLatch(1), PARKED = new CountDownLatch(3), RESUMED = new CountDownLatch(2);
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile long sink;

    interface Task { void run() throws Exception; }

    static long descend(int depth, long a, long b, long c, long d, long e, long f, Task task) throws Exception {
        if (depth > 0) return descend(depth - 1, b, c, d, e, f, a + depth, task) + a;
        task.run();
        return a;
    }

    static void start(String name, Task task) {
        Thread.ofVirtual().name(name).start(() -> {
            try {
                descend(199, 1, 2, 3, 4, 5, 6, task);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
    }

    static void pause() throws InterruptedException {
        PARKED.countDown();
        RESUME.await();
        RESUMED.countDown();
    }

    static void spin() throws InterruptedException {
        pause();
        while (true) sink++;
    }

    static void block() throws Exception {
        pause();
        System.in.read();
        System.exit(0);
    }

    static void hold() {
        LOCK.lock();
        PARKED.countDown();
        while (true) LockSupport.park();
    }

    public static void main(String[] args) throws Exception {
        Task[] warmUps = {() -> sink++, () -> sink--, () -> sink += 2};
        for (int i = 0; i < 300; i++) descend(199, 1, 2, 3, 4, 5, 6, warmUps[i % 3]);
        start("spinning", Virtual::spin);
        start("blocking", Virtual::block);
        start("holding", Virtual::hold);
        PARKED.await();
        Thread.sleep(100);
        if (args.length > 0) System.gc();
        RESUME.countDown();
        RESUMED.await();
        Thread helper = Thread.ofPlatform().name("helper").start(LOCK::lock);
        while (helper.getState() != Thread.State.WAITING) Thread.sleep(1);
        System.out.println("ready");
        helper.join();
    }
}
