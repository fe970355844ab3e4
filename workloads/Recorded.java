import java.io.FileOutputStream;
import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Configuration;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/**
 * Does one known thing for each kind of profile while it records itself, in two chunks or more.
 * Usage: Recorded OUT.jfr [EVENT_TYPE_TO_ENABLE...]
 */
public final class Recorded {
    @Name("shop.Checkout")
    static final class Checkout extends Event {
        String customer;
        int items;
    }

    @Name("shop.Click")
    static final class Click extends Event {}

    static final class Ledger {}

    static final class Refusal extends Exception {}

    static final class Disaster extends Error {}

    static final List<long[]> leaked = new ArrayList<>();
    static volatile Object sink;

    static final int ROUNDS = Integer.getInteger("rounds", 250_000_000);

    public static void main(String[] args) throws Exception {
        Path out = Paths.get(args[0]);
        try (Recording recording = new Recording(Configuration.getConfiguration("profile"))) {
            for (String type : ("JavaMonitorEnter JavaMonitorWait ThreadPark ThreadSleep FileWrite SocketRead"
                    + " JavaExceptionThrow ObjectAllocationInNewTLAB ObjectAllocationOutsideTLAB VirtualThreadPinned")
                    .split(" ")) {
                recording.enable("jdk." + type).withStackTrace().withoutThreshold().with("throttle", "off");
            }
            recording.enable("jdk.CPULoad").withPeriod(Duration.ofMillis(100));
            for (int i = 1; i < args.length; i++) recording.enable(args[i]).withStackTrace();
            recording.start();
            leak();
            spin(0);
            spin(100);
            allocate();
            // A dump ends the chunk and reports the old objects, which the end of the recording does again.
            recording.dump(out);
            contend();
            idle();
            fail();
            transfer(out.resolveSibling("ledger.txt"));
            checkout();
            pin();
            System.gc();
            recording.stop();
            recording.dump(out);
        }
    }

    static void leak() {
        for (int i = 0; i < 40; i++) leaked.add(new long[100_000]);
    }

    static void spin(int depth) {
        if (depth > 0) {
            spin(depth - 1);
            return;
        }
        long state = 1;
        for (int i = 0; i < ROUNDS; i++) state ^= state * 31 + (state >>> 7) + i;
        sink = state;
    }

    static void allocate() {
        for (int i = 0; i < 200_000; i++) sink = new byte[1000 - 16];
    }

    static void contend() throws InterruptedException {
        Ledger ledger = new Ledger();
        Thread waiter = new Thread(() -> { synchronized (ledger) { sink = ledger; } }, "waiter");
        synchronized (ledger) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED) Thread.yield();
            Thread.sleep(50);
        }
        waiter.join();
    }

    static void idle() throws InterruptedException {
        Ledger ledger = new Ledger();
        synchronized (ledger) {
            ledger.wait(20);
        }
        LockSupport.parkNanos(ledger, 20_000_000);
    }

    static void fail() {
        for (int i = 0; i < 30; i++) sink = new Refusal();
        for (int i = 0; i < 7; i++) sink = new Disaster();
    }

    static void transfer(Path file) throws Exception {
        try (FileOutputStream out = new FileOutputStream(file.toFile())) {
            out.write(new byte[100]);
        }
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
                Socket accepted = server.accept()) {
            accepted.getOutputStream().write(1);
            client.getInputStream().read(new byte[1]);
        }
    }

    static void checkout() throws InterruptedException {
        Checkout checkout = new Checkout();
        checkout.customer = "Zoë";
        checkout.items = 3;
        checkout.begin();
        Thread.sleep(20);
        checkout.commit();
        for (int i = 0; i < 5; i++) new Click().commit();
    }

    /** A virtual thread cannot leave its carrier inside a class's initialiser. */
    static final class Pinning {
        static {
            // A park may end early, or lose its time to the loading of classes.
            for (int i = 0; i < 3; i++) LockSupport.parkNanos(30_000_000);
        }
    }

    static void pin() throws Exception {
        for (Method method : Thread.class.getMethods()) {
            if (method.getName().equals("startVirtualThread")) {
                ((Thread) method.invoke(null, (Runnable) () -> sink = new Pinning())).join();
            }
        }
    }
}
