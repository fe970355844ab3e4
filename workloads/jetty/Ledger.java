package ledger;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Random;
import java.util.Scanner;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;
import java.util.zip.Deflater;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.util.Callback;

/** A Jetty service that is healthy until a line of input turns on six faults. It prints `ready PORT`. Needs JDK 21. */
public class Ledger extends Handler.Abstract {
    static volatile boolean faulty;
    static final BlockingQueue<String> MAIL = new LinkedBlockingQueue<>();

    @Override
    public boolean handle(Request request, Response response, Callback done) {
        switch (request.getHttpURI().getPath()) {
            case "/token" -> answer(Tokens::issue, response, done);
            case "/archive" -> answer(Archive::compress, response, done);
            case "/export" -> answer(Reports::export, response, done);
            case "/tax" -> answer(Formulas::evaluate, response, done);
            default -> Thread.startVirtualThread(() -> answer(Rates::lookUp, response, done));
        }
        return true;
    }

    static void answer(java.util.concurrent.Callable<Object> work, Response response, Callback done) {
        try {
            Content.Sink.write(response, true, work.call().toString(), done);
        } catch (Exception e) {
            done.failed(e);
        }
    }

    public static void main(String[] args) throws Exception {
        Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
        server.setHandler(new Ledger());
        server.start();
        Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(Janitor::sweep, 0, 3, TimeUnit.SECONDS);
        var mailers = Executors.newFixedThreadPool(2);
        mailers.submit(Ledger::deliverMail);
        mailers.submit(Ledger::deliverMail);
        System.out.println("ready " + server.getURI().getPort());
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
            Janitor.entries = IntStream.range(0, 4_000_000).mapToObj(entry -> new int[] {entry}).toList();
            System.gc();
            faulty = true;
            System.out.println("faulty");
        }
        System.exit(0);
    }

    /** Waits for work for ever, which is no fault. */
    static Void deliverMail() throws InterruptedException {
        while (true) {
            System.out.println(MAIL.take());
        }
    }
}

/** Time in the kernel. */
class Tokens {
    static int issue() throws IOException {
        try (InputStream random = new FileInputStream("/dev/urandom")) {
            int token = 0;
            byte[] block = new byte[4096];
            for (int i = Ledger.faulty ? 1000 : 1; i > 0; i--) {
                token += random.read(block) + block[0];
            }
            return token;
        }
    }
}

/** Time in native code. */
class Archive {
    static final byte[] PAGE = new byte[128 << 10];

    static {
        Random random = new Random(1);
        for (int i = 0; i < PAGE.length; i++) {
            PAGE[i] = (byte) random.nextInt(16);
        }
    }

    static int compress() {
        Deflater deflater = new Deflater(9);
        deflater.setInput(PAGE, 0, Ledger.faulty ? PAGE.length : 256);
        deflater.finish();
        int size = deflater.deflate(new byte[PAGE.length]);
        deflater.end();
        return size;
    }
}

class Connections {
    static final BlockingQueue<String> FREE = new ArrayBlockingQueue<>(2, true, List.of("first", "second"));

    static String borrow() throws InterruptedException { return FREE.take(); }
}

/** Pool exhaustion: it keeps one of two connections while it waits. */
class Reports {
    static String export() throws InterruptedException {
        String connection = Connections.borrow();
        try {
            if (Ledger.faulty) {
                Thread.sleep(100);
            }
            return connection;
        } finally {
            Connections.FREE.add(connection);
        }
    }
}

/** A pinned virtual thread. The healthy version sleeps outside the monitor. */
class Rates {
    static int lookUp() throws InterruptedException {
        if (Ledger.faulty) {
            synchronized (Thread.currentThread()) {
                Thread.sleep(30);
            }
        } else {
            Thread.sleep(2);
        }
        return 1;
    }
}

/** Stalls and time in the collector, from full collections of a large heap. */
class Janitor {
    static List<int[]> entries;

    static void sweep() {
        // By the clock, so that the fault is as large on a fast machine.
        for (long end = System.nanoTime() + 300_000_000; Ledger.faulty && System.nanoTime() < end; ) {
            System.gc();
        }
    }
}

/** Work for the JIT compilers without end: new classes for each request. */
class Formulas {
    static long evaluate() throws Exception {
        long sum = 0;
        for (int row = 0; row < (Ledger.faulty ? 30 : 1); row++) {
            LongUnaryOperator formula = Ledger.faulty ? compile() : new Formula();
            sum += formula.applyAsLong(row);
        }
        return sum;
    }

    static LongUnaryOperator compile() throws Exception {
        try (InputStream code = Formulas.class.getResourceAsStream("Formula.class")) {
            Class<?> made = MethodHandles.lookup().defineHiddenClass(code.readAllBytes(), true).lookupClass();
            return (LongUnaryOperator) made.getDeclaredConstructor().newInstance();
        }
    }
}

class Formula implements LongUnaryOperator {
    @Override
    public long applyAsLong(long amount) {
        for (int i = 0; i < 3_000; i++) {
            amount += Long.rotateLeft(amount, i) % 7 + Math.floorMod(amount, 11) + Math.floorDiv(amount, 13 + i);
        }
        return amount;
    }
}
