import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import sun.misc.Unsafe;

/**
 * Spends CPU time in six kinds of code, and measures its own split between them.
 *
 * It warms up, prints "ready", and waits for a line with a number of CPU seconds. After using those it prints
 * "split PHASE=PERCENT...". Run it with -XX:CompileCommand=exclude,Split::interpret. Usage: Split JNI_LIBRARY
 *
 * With -Dkernel=true the kinds are mostly the kernel's: long, short and blocking system calls, and page faults.
 */
public final class Split {
    static final boolean KERNEL = Boolean.getBoolean("kernel");
    static final String[] PHASES = KERNEL
        ? new String[] {"interpreted", "jni", "syscall", "random", "brief", "napping", "faulting"}
        : new String[] {"inlined", "recursive", "megamorphic", "interpreted", "jni", "syscall"};
    static final int[] SHARES = KERNEL ? new int[] {10, 15, 12, 20, 15, 10, 18} : new int[] {25, 20, 15, 10, 18, 12};
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final Shape[] SHAPES = {new Square(), new Circle(), new Line(), new Point()};
    static final byte[] BUFFER = new byte[1 << 16];
    static FileInputStream zeros, noise;
    static FileOutputStream nowhere;
    static Unsafe unsafe;
    static long sink;

    interface Shape { long area(long size); }
    static final class Square implements Shape { public long area(long size) { return size * size; } }
    static final class Circle implements Shape { public long area(long size) { return size * size * 3; } }
    static final class Line implements Shape { public long area(long size) { return size + 1; } }
    static final class Point implements Shape { public long area(long size) { return size ^ 7; } }

    static native long spin(long rounds);

    static long mix(long value) { return (value ^ value >>> 29) * 0x9E3779B97F4A7C15L; }

    static long descend(int depth, long value) {
        if (depth > 0) return descend(depth - 1, value + depth) * 31 + depth;
        for (int i = 0; i < 3000; i++) value = value * 6364136223846793005L + i;
        return value;
    }

    static long interpret(long value) {
        for (int i = 0; i < 20_000; i++) value = value * 31 + i;
        return value;
    }

    static void inlined() { for (int i = 0; i < 100_000; i++) sink = mix(sink + i); }
    static void recursive() { for (int i = 0; i < 40; i++) sink += descend(300, sink); }
    static void megamorphic() { for (int i = 0; i < 50_000; i++) sink += SHAPES[i & 3].area(i); }
    static void interpreted() { sink += interpret(sink); }
    static void jni() { sink += spin(100_000); }
    static void syscall() throws IOException { for (int i = 0; i < 100; i++) sink += zeros.read(BUFFER); }
    static void random() throws IOException { for (int i = 0; i < 4; i++) sink += noise.read(BUFFER); }
    static void brief() throws IOException { for (int i = 0; i < 1000; i++) nowhere.write(i); }

    static void napping() throws IOException {
        for (int i = 0; i < 4; i++) sink += noise.read(BUFFER);
        LockSupport.parkNanos(1_000_000);
    }

    static void touch(long block) { for (int page = 0; page < 1000; page++) unsafe.putByte(block + page * 4096L, (byte) 1); }

    static void faulting() {
        long block = unsafe.allocateMemory(64 << 20);
        touch(block);
        unsafe.freeMemory(block);
    }

    static void run(int phase) throws IOException {
        switch (KERNEL ? phase + 3 : phase) {
            case 0: inlined(); break;
            case 1: recursive(); break;
            case 2: megamorphic(); break;
            case 3: interpreted(); break;
            case 4: jni(); break;
            case 5: syscall(); break;
            case 6: random(); break;
            case 7: brief(); break;
            case 8: napping(); break;
            default: faulting();
        }
    }

    /** Takes turns of varying length, so that no timer keeps step with them. */
    static long[] rotate(double seconds) throws IOException {
        long[] used = new long[PHASES.length];
        long now = THREADS.getCurrentThreadCpuTime();
        for (long end = now + (long) (seconds * 1e9); now < end; ) {
            for (int phase = 0; phase < PHASES.length; phase++) {
                long start = now;
                long turn = SHARES[phase] * ThreadLocalRandom.current().nextLong(800_000, 1_200_000);
                do {
                    run(phase);
                    now = THREADS.getCurrentThreadCpuTime();
                } while (now - start < turn);
                used[phase] += now - start;
            }
        }
        return used;
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        zeros = new FileInputStream("/dev/zero");
        noise = new FileInputStream("/dev/urandom");
        nowhere = new FileOutputStream("/dev/null");
        java.lang.reflect.Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        rotate(0.5);
        java.util.Scanner input = new java.util.Scanner(System.in);
        System.out.println("ready");
        while (input.hasNextLine()) {
            long[] used = rotate(Double.parseDouble(input.nextLine()));
            double total = java.util.Arrays.stream(used).sum();
            StringBuilder line = new StringBuilder("split");
            for (int i = 0; i < used.length; i++) line.append(String.format(Locale.ROOT, " %s=%.2f", PHASES[i], 100 * used[i] / total));
            System.out.println(line);
        }
    }
}
