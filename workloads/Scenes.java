import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.zip.Deflater;

/**
 * Small busy scenes that each show one thing of a profiler. It prints "ready", starts a scene for each line of its
 * input, prints "started", and ends with its input.
 */
public final class Scenes {
    static volatile long sink;

    static long spin(long nanos) {
        long value = 1;
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) {
            for (int i = 0; i < 1000; i++) value = value * 6364136223846793005L + i;
        }
        return sink = value;
    }

    static void forever(String name, Runnable body) {
        Thread thread = new Thread(() -> { for (;;) body.run(); }, name);
        thread.setDaemon(true);
        thread.start();
    }

    static long deep(int depth) { return depth == 0 ? spin(50_000_000) : deep(depth - 1) + 1; }

    static long yielding(int depth) {
        if (depth > 0) return yielding(depth - 1) + 1;
        for (;;) {
            Thread.yield();
            spin(100_000);
        }
    }

    static void allocate(List<long[]> live) {
        for (int i = 0; i < live.size(); i += 1 + (i & 3)) live.set(i, new long[20]);
    }

    static void compress() {
        Deflater deflater = new Deflater();
        byte[] input = new byte[1 << 16];
        new java.util.Random(1).nextBytes(input);
        deflater.setInput(input);
        deflater.finish();
        while (!deflater.finished()) deflater.deflate(new byte[1 << 16]);
        deflater.end();
    }

    static long hotLoop(long value) {
        for (int i = 0; i < 200; i++) value = (value ^ value >>> 13) * 6364136223846793005L + i;
        return value;
    }

    static void stream() { sink = IntStream.range(0, 1000).mapToLong(number -> hotLoop(number) + 1).sum(); }

    static int element(int[] array, int index) { return array[index]; }

    static int guarded(int[] array, int index) {
        try {
            return element(array, index);
        } catch (ArrayIndexOutOfBoundsException outside) {
            return 0;
        }
    }

    /** Under -XX:-OmitStackTraceInFastThrow, C2's code is left for the interpreter at each throw. */
    static void stumble() {
        for (int i = 0; i < 1000; i++) sink += guarded(new int[7], i & 7);
    }

    static void brief() {
        Thread thread = new Thread(() -> spin(2_000_000), "brief");
        thread.start();
        try {
            thread.join();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    static void start(String scene, String argument) throws Exception {
        switch (scene) {
            case "spin": forever(argument.replace("<wide>", "\u6f22\u5b57 \ud83d\ude00"), () -> spin(1_000_000)); break;
            case "idle": for (int i = 0; i < Integer.parseInt(argument); i++) forever("idle-" + i, LockSupport::park); break;
            case "dozing":
                for (int i = 0; i < Integer.parseInt(argument); i++) forever("dozing-" + i, () -> LockSupport.parkNanos((long) (Math.random() * 1e10)));
                break;
            case "deep": forever(scene, () -> deep(Integer.parseInt(argument))); break;
            case "compress": forever(scene, Scenes::compress); break;
            case "stream": forever(scene, Scenes::stream); break;
            case "stumble": forever(scene, Scenes::stumble); break;
            case "brief": forever("starter", Scenes::brief); break;
            case "allocate":
                List<long[]> live = new ArrayList<>(java.util.Collections.nCopies(100_000, null));
                forever(argument, () -> allocate(live));
                break;
            case "virtual":
                Object executor = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
                ((ExecutorService) executor).submit(() -> yielding(60));
                break;
            default: throw new IllegalArgumentException(scene);
        }
    }

    public static void main(String[] args) throws Exception {
        Scanner input = new Scanner(System.in);
        System.out.println("ready");
        while (input.hasNext()) {
            start(input.next(), input.nextLine().trim());
            System.out.println("started");
        }
    }
}
