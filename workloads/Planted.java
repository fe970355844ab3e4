import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import jdk.jfr.Event;
import jdk.jfr.Name;

/**
 * Faults for a profiler to find, each beside a lesser one. It runs the scene that each argument, and then each input
 * line, names, and prints "done" with the bytes that the JVM says its main thread allocated meanwhile.
 */
public class Planted {
    @Name("shop.Checkout")
    static class Checkout extends Event {
        String customer = "alice";
    }

    static final List<Object> cache = new ArrayList<>();
    static final Object ledger = new Object();
    static final ReentrantLock journal = new ReentrantLock();
    static volatile Object sink;

    static void churn() {
        for (int i = 0; i < 300; i++) {
            sink = new long[128];
        }
    }

    static void trickle() {
        for (int i = 0; i < 100; i++) {
            sink = new long[128];
        }
    }

    static void leak() {
        for (int i = 0; i < 30; i++) {
            cache.add(new long[128]);
        }
    }

    static void holdLedger() {
        synchronized (ledger) {
            LockSupport.parkNanos(40_000_000);
        }
    }

    static void holdJournal() {
        journal.lock();
        LockSupport.parkNanos(3_000_000);
        journal.unlock();
    }

    static void reject() {
        sink = new IllegalStateException();
    }

    /** Spins for good, under this many more frames. */
    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        }
        while (true) {
            sink = null;
        }
    }

    static void readSlowly() throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = new Socket(server.getInetAddress(), server.getLocalPort())) {
            Socket peer = server.accept();
            start(() -> {
                LockSupport.parkNanos(200_000_000);
                peer.close();
            });
            client.getInputStream().read();
        }
    }

    interface Task {
        void run() throws Exception;
    }

    static Thread start(Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (Exception failure) {
                throw new AssertionError(failure);
            }
        });
        thread.start();
        return thread;
    }

    /** Runs a task about once a millisecond, or as fast as it goes if it is slower. */
    static void repeat(int times, Task task) throws Exception {
        for (int i = 0; i < times; i++) {
            task.run();
            LockSupport.parkNanos(1_000_000);
        }
    }

    static void contend(Task task) throws Exception {
        Thread[] others = {start(() -> repeat(6, task)), start(() -> repeat(6, task))};
        repeat(6, task);
        for (Thread other : others) {
            other.join();
        }
    }

    static void play(String scene) throws Exception {
        com.sun.management.ThreadMXBean threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = threads.getThreadAllocatedBytes(Thread.currentThread().getId());
        if (scene.equals("past")) {
            for (int i = 0; i < 1000; i++) {
                churn();
            }
        } else if (scene.equals("memory")) {
            repeat(1200, () -> {
                churn();
                trickle();
                leak();
                reject();
            });
            System.gc();
        } else if (scene.equals("deep")) {
            descend(500);
        } else if (scene.equals("waits")) {
            Checkout checkout = new Checkout();
            checkout.begin();
            Thread idle = start(() -> new LinkedBlockingQueue<>().poll(600, TimeUnit.MILLISECONDS));
            contend(Planted::holdLedger);
            contend(Planted::holdJournal);
            readSlowly();
            idle.join();
            checkout.commit();
        }
        System.out.println("done " + (threads.getThreadAllocatedBytes(Thread.currentThread().getId()) - before));
    }

    public static void main(String[] args) throws Exception {
        for (String scene : args) {
            play(scene);
        }
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String scene; (scene = input.readLine()) != null; ) {
            play(scene);
        }
    }
}
