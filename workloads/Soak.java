import com.sun.net.httpserver.HttpServer;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongUnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.zip.Deflater;

/**
 * A service and its clients. Each request gets a new thread, and each batch of requests a class of a new name in a
 * loader of its own. For each line of input it prints "served" and the number of right answers; a wrong one ends it.
 */
public final class Soak {
    static final AtomicLong served = new AtomicLong();
    static final Queue<byte[]> sessions = new ArrayDeque<>();
    static volatile LongUnaryOperator tariff;

    static final class Loader extends ClassLoader {
        LongUnaryOperator define(String template, long number) throws Exception {
            String renamed = template.replace("Tariff000000", String.format("Tariff%06d", number % 1_000_000));
            byte[] bytes = renamed.getBytes(StandardCharsets.ISO_8859_1);
            var constructor = defineClass(null, bytes, 0, bytes.length).getDeclaredConstructor();
            constructor.setAccessible(true);
            return (LongUnaryOperator) constructor.newInstance();
        }
    }

    static String price(LongUnaryOperator tariff, long order) {
        String lines = LongStream.range(order, order + 2000).map(tariff).mapToObj(Long::toHexString)
                .filter(line -> line.charAt(0) < '8').sorted().collect(Collectors.joining(","));
        try {
            return Integer.toString(Integer.parseInt(lines));
        } catch (NumberFormatException expected) {
            Deflater deflater = new Deflater();
            deflater.setInput(lines.getBytes(StandardCharsets.UTF_8));
            deflater.finish();
            int size = deflater.deflate(new byte[lines.length()]);
            deflater.end();
            return size + ":" + lines.hashCode();
        }
    }

    static void remember() {
        synchronized (sessions) {
            sessions.add(new byte[16 << 10]);
            if (sessions.size() > 2000) sessions.remove();
            java.util.concurrent.locks.LockSupport.parkNanos(15_000_000);
        }
    }

    static Void ask(int port, long order) throws Exception {
        String expected = price(new Tariff000000(), order);
        for (var url = URI.create("http://127.0.0.1:" + port + "/?" + order).toURL(); ; Thread.sleep(60)) {
            try (InputStream reply = url.openStream()) {
                if (!expected.equals(new String(reply.readAllBytes(), StandardCharsets.UTF_8))) throw new AssertionError();
            }
            served.incrementAndGet();
        }
    }

    static Void reload() throws Exception {
        String template;
        try (InputStream code = Soak.class.getResourceAsStream("Tariff000000.class")) {
            template = new String(code.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (long number = 1; ; number++) {
            tariff = new Loader().define(template, number);
            Thread.sleep(200);
            if (number % 50 == 0) System.gc();
        }
    }

    static void orExit(java.util.concurrent.Callable<Void> work) {
        new Thread(() -> {
            try {
                work.call();
            } catch (Throwable failure) {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        }).start();
    }

    public static void main(String[] args) throws Exception {
        tariff = new Tariff000000();
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.setExecutor(Executors.newThreadPerTaskExecutor(Thread.ofPlatform().name("request-handler-", 0).factory()));
        server.createContext("/", exchange -> {
            byte[] body = price(tariff, Long.parseLong(exchange.getRequestURI().getQuery())).getBytes(StandardCharsets.UTF_8);
            remember();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();
        orExit(Soak::reload);
        for (long order : new long[] {1, 5000, 90_000}) orExit(() -> ask(server.getAddress().getPort(), order));
        System.out.println("ready");
        for (var input = new java.util.Scanner(System.in); input.hasNextLine(); input.nextLine()) {
            System.out.println("served " + served.get());
        }
        System.exit(0);
    }
}

final class Tariff000000 implements LongUnaryOperator {
    public long applyAsLong(long value) {
        for (int i = 0; i < 200; i++) value = value * 6364136223846793005L + (i ^ value >>> 40);
        return value;
    }
}
