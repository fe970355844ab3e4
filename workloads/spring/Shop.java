package com.example.shop;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.Scanner;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/**
 * A Spring Boot service that is healthy until a line of input turns on seven faults. It prints `ready PORT`.
 * Usage: Shop PORT_OF_A_SLOW_SERVER
 */
@SpringBootApplication
@RestController
public class Shop {
    static volatile boolean faulty;
    static int gatewayPort;

    @GetMapping("/price") public String price() { return "" + Pricing.bestBundle(); }
    @GetMapping("/receipt") public String receipt() { return "" + Receipts.render().length(); }
    @GetMapping("/reserve") public String reserve() throws Exception { return "" + Inventory.reserve(); }
    @GetMapping("/pay") public String pay() throws Exception { return "" + Payments.authorise(); }
    @GetMapping("/login") public String login() { return "" + Sessions.remember(); }
    @GetMapping("/browse") public String browse() { return "" + Products.find(); }
    @GetMapping("/coupon") public String coupon() { return "" + Coupons.parse(); }

    public static void main(String[] args) throws Exception {
        gatewayPort = Integer.parseInt(args[0]);
        String[] options = {"--server.address=127.0.0.1", "--server.port=0", "--logging.level.root=warn", "--spring.main.banner-mode=off"};
        var context = SpringApplication.run(Shop.class, options);
        Executors.newSingleThreadScheduledExecutor().scheduleAtFixedRate(Products::refresh, 0, 4, TimeUnit.SECONDS);
        new Thread(Shop::heartbeat, "heartbeat").start();
        System.out.println("ready " + context.getEnvironment().getProperty("local.server.port"));
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) {
            faulty = true;
        }
        System.exit(0);
    }

    /** Sleeps nearly always, which is no fault. */
    static void heartbeat() {
        while (true) {
            LockSupport.parkNanos(500_000_000);
        }
    }
}

/** Hot code. */
class Pricing {
    static long bestBundle() {
        long best = 1;
        for (int i = Shop.faulty ? 3_000_000 : 2_000; i > 0; i--) {
            best = best * 31 + (best >>> 7) % 1_000_003;
        }
        return best;
    }
}

/** Allocation, all of it inside the JDK. */
class Receipts {
    static String render() {
        String text = "";
        for (int line = Shop.faulty ? 700 : 20; line > 0; line--) {
            text = text.concat("one more line of the receipt, with its price\n");
        }
        return text;
    }
}

/** A contended monitor, whose holder sleeps. */
class Inventory {
    static int reserved;

    static synchronized int reserve() throws InterruptedException {
        if (Shop.faulty) {
            audit();
        }
        return ++reserved;
    }

    static void audit() throws InterruptedException { Thread.sleep(25); }
}

/** A slow blocking call. */
class Payments {
    static int authorise() throws IOException {
        if (!Shop.faulty) {
            return 0;
        }
        try (Socket gateway = new Socket(InetAddress.getLoopbackAddress(), Shop.gatewayPort)) {
            return gateway.getInputStream().read();
        }
    }
}

/** A leak. The healthy version keeps the latest sessions. */
class Sessions {
    static final Queue<byte[]> OPEN = new ArrayDeque<>();

    static synchronized int remember() {
        OPEN.add(new byte[128 << 10]);
        if (!Shop.faulty && OPEN.size() > 20) {
            OPEN.remove();
        }
        return OPEN.size();
    }
}

/** A periodic stall: one thread sleeps while it holds the write lock. */
class Products {
    static final ReentrantReadWriteLock LOCK = new ReentrantReadWriteLock();
    static int version;

    static int find() {
        LOCK.readLock().lock();
        try {
            return version;
        } finally {
            LOCK.readLock().unlock();
        }
    }

    static void refresh() {
        if (!Shop.faulty) {
            sleepQuietly(700);
        }
        LOCK.writeLock().lock();
        try {
            if (Shop.faulty) {
                sleepQuietly(700);
            }
            version++;
        } finally {
            LOCK.writeLock().unlock();
        }
    }

    static void sleepQuietly(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}

/** An exception storm. */
class Coupons {
    static int parse() {
        int sum = 0;
        for (int i = 0; i < 50; i++) {
            try {
                sum += Integer.parseInt(Shop.faulty ? "none" : "10");
            } catch (NumberFormatException e) {
                sum--;
            }
        }
        return sum;
    }
}
