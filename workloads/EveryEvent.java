import java.io.*;
import java.lang.annotation.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.*;

/**
 * Writes a recording of several chunks to the path in its first argument. It holds custom events of every shape, and
 * something for each view to show. It leaves out the host's other processes.
 */
public class EveryEvent {
    @MetadataDefinition
    @Name("shop.Owner")
    @Label("Owner")
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE, ElementType.FIELD})
    @interface Owner {
        String[] teams();
        int level();
        double share();
        boolean paged();
    }

    @Name("shop.Primitives")
    @Label("Primitives")
    @Description("One field of \"each\" type")
    @Category({"Shop Floor", "Shapes"})
    @Owner(teams = {"cart", "till"}, level = 3, share = 0.25, paged = true)
    static class Primitives extends Event {
        boolean flag;
        byte tiny;
        short small;
        char letter;
        int medium;
        long large;
        float single;
        double precise;
        String text;
        Class<?> type;
        Thread thread;
    }

    @Name("shop.Units")
    @Label("Units")
    @Category("Shop Floor")
    @StackTrace(false)
    static class Units extends Event {
        @Timespan(Timespan.NANOSECONDS) long nanos;
        @Timespan(Timespan.MICROSECONDS) int micros;
        @Timespan(Timespan.MILLISECONDS) long millis;
        @Timespan(Timespan.SECONDS) long seconds;
        @Timespan(Timespan.TICKS) long ticks;
        @Timestamp(Timestamp.MILLISECONDS_SINCE_EPOCH) long moment;
        @DataAmount long bytes;
        @DataAmount(DataAmount.BITS) long bits;
        @DataAmount @Frequency long byteRate;
        @DataAmount(DataAmount.BITS) @Frequency long bitRate;
        @Frequency long hertz;
        @Frequency float rate;
        @Percentage float share;
        @Percentage double ratio;
        @MemoryAddress long address;
        @Unsigned byte unsignedByte;
        @Unsigned short unsignedShort;
        @Unsigned int unsignedInt;
        @Unsigned long unsignedLong;
    }

    /** Has no name, label or field of its own. */
    static class Bare extends Event {}

    @Name("shop.Inherited")
    static class Inherited extends Primitives {
        @Name("renamed") @Label("Größe") int size = 7;
    }

    static final long[] NUMBERS = {
        0, 1, -1, 2, 999, 1000, 1023, 1024, 1075, -1536, 9995, 59_949, 59_950, 999_499, 999_500, 1_048_575, 3_599_500,
        86_370_000, 999_500_000, 1_005_000_000, 9_995_000_000L, 123_456_789_012L, Integer.MIN_VALUE, Integer.MAX_VALUE,
    };
    static final double[] FRACTIONS = {
        0, -0.0, 1, 0.00125, 0.001, 0.000999, 1e7, 9_999_999.5, 1.5e20, -1.005, 1.0 / 3, Double.MIN_VALUE,
        Double.MAX_VALUE, Float.MIN_VALUE, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY,
    };
    static final String[] TEXTS = {
        null, "", "plain", "long enough to be kept in the string pool", "quote \" slash / back \\ <a href='x'>&",
        "two\nlines\tand a tab", "Grüße", "日本語",
    };
    static final Class<?>[] TYPES = {null, String.class, int[][].class, EveryEvent[].class, Bare.class};

    static final List<Object> leak = new ArrayList<>();
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        Map<String, String> settings = new HashMap<>(Configuration.getConfiguration("profile").getSettings());
        for (String event : "JavaMonitorEnter JavaMonitorInflate FileRead FileWrite SocketRead SocketWrite ThreadPark JavaExceptionThrow SafepointEnd SafepointStateSynchronization VirtualThreadPinned CPUTimeSample AllocationRequiringGC ObjectCount".split(" ")) {
            settings.put("jdk." + event + "#enabled", "true");
            settings.put("jdk." + event + "#threshold", "0 ms");
        }
        for (String event : "CPULoad ThreadCPULoad JavaThreadStatistics ExceptionStatistics".split(" ")) {
            settings.put("jdk." + event + "#period", "200 ms");
        }
        // These would make up most of the file, or describe processes that are none of this program's business.
        for (String event : "SystemProcess ModuleExport GCPhaseParallel PromoteObjectInNewPLAB".split(" ")) {
            settings.put("jdk." + event + "#enabled", "false");
        }
        settings.put("jdk.Compilation#threshold", "20 ms");
        settings.put("jdk.OldObjectSample#cutoff", "infinity");
        settings.put("jdk.MethodTiming#filter", "EveryEvent::fail;EveryEvent::contend");
        settings.put("jdk.MethodTrace#filter", "EveryEvent::fail");
        try (Recording recording = new Recording(settings)) {
            recording.start();
            shapes();
            inContext();
            work(Paths.get(args[0] + ".data"));
            try (Recording other = new Recording()) {
                other.start(); // Begins a new chunk.
            }
            shapes();
            work(Paths.get(args[0] + ".data"));
            recording.stop();
            recording.dump(Paths.get(args[0]));
        }
    }

    static void shapes() {
        for (int i = 0; i < NUMBERS.length; i++) {
            primitives(i % 5 == 4 ? new Inherited() : new Primitives(), i);
            units(NUMBERS[i], FRACTIONS[i % FRACTIONS.length]);
        }
        units(Long.MIN_VALUE, 0.5);
        Units forever = new Units();
        forever.nanos = forever.millis = forever.bytes = forever.unsignedLong = Long.MAX_VALUE;
        forever.commit();
        Runnable throughHiddenFrame = () -> new Bare().commit();
        throughHiddenFrame.run();
    }

    static void primitives(Primitives event, int i) {
        event.begin();
        event.flag = i % 2 == 0;
        event.large = i == 3 ? Long.MIN_VALUE : NUMBERS[i];
        event.medium = (int) NUMBERS[i];
        event.small = (short) NUMBERS[i];
        event.tiny = (byte) NUMBERS[i];
        event.letter = "a\"<é語".charAt(i % 5);
        event.precise = FRACTIONS[i % FRACTIONS.length];
        event.single = (float) event.precise;
        event.text = TEXTS[i % TEXTS.length];
        event.type = TYPES[i % TYPES.length];
        event.thread = i % 3 == 0 ? null : Thread.currentThread();
        event.commit();
    }

    static void units(long number, double fraction) {
        Units event = new Units();
        event.nanos = event.ticks = event.moment = event.address = event.hertz = event.unsignedLong = number;
        event.millis = event.seconds = number % 4_000_000_000L;
        event.bytes = event.bits = event.byteRate = event.bitRate = number;
        event.micros = event.unsignedInt = (int) number;
        event.unsignedShort = (short) number;
        event.unsignedByte = (byte) number;
        event.ratio = fraction;
        event.share = event.rate = (float) fraction;
        event.commit();
    }

    /** An event type made at run time, whose field is the context of other events where the JDK knows of that. */
    static void inContext() {
        List<AnnotationElement> marks = new ArrayList<>();
        try {
            marks.add(new AnnotationElement(Class.forName("jdk.jfr.Contextual").asSubclass(Annotation.class)));
        } catch (ClassNotFoundException beforeJdk25) {
            marks.add(new AnnotationElement(Label.class, "Order"));
        }
        Event order = EventFactory.create(
                Collections.singletonList(new AnnotationElement(Name.class, "shop.Order")),
                Collections.singletonList(new ValueDescriptor(String.class, "id", marks))).newEvent();
        order.set(0, "order-17");
        order.begin();
        new Bare().commit();
        order.commit();
    }

    static void work(Path file) throws Exception {
        for (int i = 0; i < 3; i++) {
            contend();
            fail(i);
            LockSupport.parkNanos(1_000_000);
        }
        transfer(file);
        pin();
        for (long end = System.nanoTime() + 300_000_000; System.nanoTime() < end; ) {
            sink = compute(new long[512], "seed");
            if (leak.size() < 200) leak.add(new byte[50_000]);
        }
        System.gc();
    }

    static Object compute(long[] cells, String seed) {
        for (int i = 0; i < 200_000; i++) cells[i & 511] += cells[(i * 31) & 511] % (i + seed.length());
        return cells;
    }

    static void contend() throws InterruptedException {
        Thread waiter = new Thread(() -> { synchronized (leak) { sink = leak; } }, "waiter-" + System.nanoTime());
        synchronized (leak) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED) Thread.sleep(1);
        }
        waiter.join();
    }

    static void fail(int attempt) {
        sink = attempt == 0 ? new IllegalStateException("sold out") : new IOException("till closed");
    }

    static void transfer(Path file) throws IOException {
        try (RandomAccessFile data = new RandomAccessFile(file.toFile(), "rw")) {
            data.write(new byte[3000]);
            data.seek(0);
            data.readFully(new byte[2000]);
        }
        Files.delete(file);
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
                Socket accepted = server.accept()) {
            client.getOutputStream().write(new byte[100]);
            accepted.getInputStream().read(new byte[100]);
        }
    }

    /** Parks a virtual thread inside a class initialiser and a monitor, which pins it on every JDK that has them. */
    static void pin() throws Exception {
        try {
            Runnable task = () -> Pinned.park();
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        } catch (NoSuchMethodException beforeJdk21) {
            sink = null;
        }
    }

    static class Pinned {
        static { park(); }

        static synchronized void park() {
            LockSupport.parkNanos(2_000_000);
        }
    }
}
