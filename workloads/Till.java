import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import jdk.jfr.Event;
import jdk.jfr.Name;

/**
 * A service that works for part of each 20 ms, and obeys lines of input: "gc", "threads COUNT", which starts so many
 * idle ones, and "profile URL TOKEN FILE", by which it has a server profile it. Usage: Till BUSY_MILLISECONDS
 */
public final class Till {
    @Name("shop.Checkout")
    static final class Checkout extends Event {
        String customer = "anna";
    }

    static volatile long sink;

    static void price(long nanos) {
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) {
            for (int i = 0; i < 10_000; i++) sink += i;
        }
    }

    static void serve(double busy) {
        while (true) {
            Checkout checkout = new Checkout();
            checkout.begin();
            price((long) (busy * 1e6));
            checkout.commit();
            java.util.concurrent.locks.LockSupport.parkNanos((long) ((20 - busy) * 1e6));
        }
    }

    static void idle(int threads) {
        for (int i = 0; i < threads; i++) {
            Thread thread = new Thread(() -> {
                while (true) java.util.concurrent.locks.LockSupport.park();
            });
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("started");
    }

    static int profile(String server, String token, Path file) throws Exception {
        long pid = ProcessHandle.current().pid();
        URI uri = URI.create(server + "/v1/targets/" + pid + "/profile?seconds=2&event=all&format=jfr");
        HttpRequest request = HttpRequest.newBuilder(uri).header("Authorization", "Bearer " + token).build();
        return HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofFile(file)).statusCode();
    }

    public static void main(String[] args) throws Exception {
        Thread cashier = new Thread(() -> serve(Double.parseDouble(args[0])), "cashier");
        cashier.setDaemon(true);
        cashier.start();
        while (sink == 0) Thread.sleep(10);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("gc")) System.gc();
            else if (words[0].equals("threads")) idle(Integer.parseInt(words[1]));
            else System.out.println("status " + profile(words[1], words[2], Path.of(words[3])));
        }
    }
}
