import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.Selector;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Makes blocking calls that a signal would end early, and counts those that do. It prints "ready", and "faults N" for
 * each line of its input, once each of its threads has made progress.
 */
public final class Writes {
    static final AtomicLong FAULTS = new AtomicLong();
    static final AtomicLong[] ROUNDS = {new AtomicLong(), new AtomicLong(), new AtomicLong()};

    interface Body { boolean isRight() throws IOException; }

    static void forever(int index, String name, Body body) {
        Thread thread = new Thread(() -> {
            for (;; ROUNDS[index].incrementAndGet()) {
                try {
                    if (!body.isRight()) FAULTS.incrementAndGet();
                } catch (IOException failure) {
                    FAULTS.incrementAndGet();
                }
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    static boolean write(Pipe pipe, ByteBuffer buffer) throws IOException {
        return pipe.sink().write(buffer.duplicate()) == buffer.capacity();
    }

    static boolean select(Selector selector) throws IOException {
        for (long end = System.nanoTime() + 200_000; System.nanoTime() < end; ) {}
        long start = System.nanoTime();
        return selector.select(1) == 0 && System.nanoTime() - start >= 1_000_000;
    }

    public static void main(String[] args) throws Exception {
        Pipe pipe = Pipe.open();
        Selector selector = Selector.open();
        ByteBuffer out = ByteBuffer.allocateDirect(16 << 20), in = ByteBuffer.allocateDirect(1 << 16);
        forever(0, "writer", () -> write(pipe, out));
        forever(1, "reader", () -> pipe.source().read(in.duplicate()) > 0);
        forever(2, "selector", () -> select(selector));
        System.out.println("ready");
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
            for (AtomicLong rounds : ROUNDS) {
                for (long seen = rounds.get(); rounds.get() < seen + 2; ) Thread.sleep(1);
            }
            System.out.println("faults " + FAULTS);
        }
    }
}
