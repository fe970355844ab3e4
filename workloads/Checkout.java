import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import jdk.jfr.Event;
import jdk.jfr.Name;

/**
 * Serves 120 requests on a pool, each as a custom Flight Recorder event. Every tenth is slow, and holds a lock that the
 * others wait for. Needs JDK 11.
 */
public class Checkout {
    @Name("shop.Request")
    static class Request extends Event {
        int number;
    }

    static class Ledger {}

    static final Ledger LEDGER = new Ledger();
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        ExecutorService idle = Executors.newSingleThreadExecutor(task -> new Thread(task, "spare"));
        idle.execute(() -> {});
        int[] serial = {0};
        ExecutorService pool = Executors.newFixedThreadPool(3, task -> new Thread(task, "clerk-" + ++serial[0]));
        for (int i = 0; i < 120; i++) {
            int number = i;
            pool.execute(() -> serve(number));
        }
        pool.shutdown();
        pool.awaitTermination(2, TimeUnit.MINUTES);
        System.gc();
        idle.shutdown();
    }

    static void serve(int number) {
        Request request = new Request();
        request.number = number;
        request.begin();
        price();
        synchronized (LEDGER) {
            if (number % 10 == 0) {
                audit();
            }
        }
        request.commit();
    }

    static void price() {
        spin(8);
        for (int i = 0; i < 50; i++) {
            sink = new long[8000];
        }
    }

    static void audit() {
        spin(120);
    }

    static void spin(int millis) {
        long value = 1;
        for (long end = System.nanoTime() + millis * 1_000_000L; System.nanoTime() < end; ) {
            for (int i = 0; i < 20_000; i++) {
                value = value * 31 + (value >>> 7);
            }
        }
        sink = value;
    }
}
