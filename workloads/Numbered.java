import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/**
 * Commits numbered custom events. For each input line "COUNT PER_SECOND ROTATIONS" it waits until something records
 * them, commits COUNT, makes the JVM change its chunk ROTATIONS times on the way, and prints "done" and the seconds
 * that it took. It ends with its input.
 */
public class Numbered {
    @Name("shop.Order")
    static class Order extends Event {
        long number;
    }

    static long next;

    static void place() {
        Order order = new Order();
        order.number = next++;
        order.commit();
    }

    public static void main(String[] args) throws Exception {
        // JDK 8 can deadlock if a diagnostic command loads Flight Recorder's classes while an event class does.
        new Order();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            long count = Long.parseLong(words[0]), rate = Long.parseLong(words[1]), rotations = Long.parseLong(words[2]);
            while (!new Order().isEnabled()) {
                Thread.sleep(10);
            }
            long start = System.nanoTime();
            for (long i = 0; i < count; i++) {
                place();
                if (i % 100 == 0) {
                    LockSupport.parkNanos(start + i * 1_000_000_000 / rate - System.nanoTime());
                }
                if (rotations > 0 && i % (count / rotations) == 0) {
                    try (Recording other = new Recording()) {
                        other.start();
                    }
                }
            }
            System.out.println("done " + (System.nanoTime() - start) / 1e9);
        }
    }
}
