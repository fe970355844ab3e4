import java.nio.ByteBuffer;
import java.util.Scanner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/**
 * Does a fixed piece of work for each line of input, prints "done", and is idle in between.
 *
 * Two pools, whose names agree in their first 15 bytes, do the work: one computes and one naps 1,000 times. Then 200
 * short-lived threads each nap 10 times and touch 100 new pages, and the heap is collected 5 times.
 */
public final class Pools {
    static volatile long sink;

    public static void main(String[] args) throws Exception {
        ExecutorService computing = pool("checkout-service-compute-"), napping = pool("checkout-service-nap-");
        System.out.println("ready");
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
            for (int task = 0; task < 2; task++) {
                computing.submit(Pools::compute).get();
                napping.submit(() -> nap(500)).get();
            }
            for (int count = 0; count < 200; count++) {
                Thread brief = new Thread(() -> { nap(10); sink += ByteBuffer.allocateDirect(100 << 12).get(0); });
                brief.start();
                brief.join();
            }
            for (int count = 0; count < 5; count++) System.gc();
            System.out.println("done");
        }
        System.exit(0);
    }

    static ExecutorService pool(String prefix) {
        AtomicInteger count = new AtomicInteger();
        return Executors.newFixedThreadPool(2, task -> new Thread(task, prefix + count.incrementAndGet()));
    }

    static void compute() {
        long value = sink;
        for (int round = 0; round < 200_000_000; round++) value = value * 31 + (value >>> 7) + round;
        sink = value;
    }

    static void nap(int times) {
        for (int count = 0; count < times; count++) LockSupport.parkNanos(50_000);
    }
}
