import java.util.Scanner;
import java.util.concurrent.Executors;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Keeps a few threads computing, allocating and waiting for locks, until a line of input names its fate: "exit", "exec"
 * (it becomes cat) or "scribble SEED" (see fateful.c). It repeats any other line, as cat does.
 *
 * Usage: Fateful PATH_OF_LIBRARY
 */
public final class Fateful {
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile Object sink;

    static native void exec();
    static native void scribble(long seed);

    static long descend(int depth) {
        if (depth > 0) return descend(depth - 1) + 1;
        long value = 1;
        for (int i = 0; i < 200_000; i++) value = value * 31 + (value >>> 7);
        sink = new long[1000];
        return value;
    }

    static void start(String name, Runnable body) {
        Thread thread = new Thread(() -> { for (;;) body.run(); }, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        LOCK.lock();
        start("parked", LOCK::lock);
        start("busy", () -> { synchronized (LOCK) { descend(20); LockSupport.parkNanos(500_000); } });
        start("blocked", () -> { synchronized (LOCK) { LockSupport.parkNanos(500_000); } });
        try {
            Object executor = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
            for (int i = 0; i < 50; i++) ((ExecutorService) executor).submit(LOCK::lock);
        } catch (NoSuchMethodException beforeJdk21) {
            // It has no virtual threads then.
        }
        System.out.println("ready");
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
            String line = input.nextLine();
            if (line.equals("exit")) System.exit(0);
            if (line.equals("exec")) exec();
            if (line.startsWith("scribble ")) scribble(Long.parseLong(line.substring(9)));
            System.out.println(line);
        }
    }
}
