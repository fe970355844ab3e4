package demo;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.zip.GZIPOutputStream;

/** A small order pipeline whose time goes to Java, the collector, zlib and the kernel. Usage: Demo SECONDS */
public final class Demo {
    static final class Order {
        final String customer;
        final long cents;

        Order(String customer, long cents) {
            this.customer = customer;
            this.cents = cents;
        }
    }

    static List<Order> receive(Random random) {
        List<Order> orders = new ArrayList<>();
        for (int i = 0; i < 2000; i++) orders.add(new Order("user" + random.nextInt(500) + "@shop.example", random.nextInt(100_000)));
        return orders;
    }

    /** Compiles its pattern again for every order, which the flame graph gives away. */
    static boolean validate(Order order) {
        return order.customer.matches("[a-z0-9._-]+@[a-z0-9-]+(\\.[a-z]+)+");
    }

    static String invoice(List<Order> orders) {
        return orders.stream()
                .filter(Demo::validate)
                .sorted(Comparator.comparing(order -> order.customer))
                .map(order -> String.format("%s owes %d.%02d", order.customer, order.cents / 100, order.cents % 100))
                .collect(Collectors.joining("\n"));
    }

    static void archive(String invoices, Path file) throws IOException {
        try (OutputStream out = new GZIPOutputStream(Files.newOutputStream(file))) {
            out.write(invoices.getBytes(StandardCharsets.UTF_8));
        }
    }

    public static void main(String[] args) throws IOException {
        Path file = Files.createTempFile("invoices", ".gz");
        file.toFile().deleteOnExit();
        Random random = new Random(1);
        for (long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L; System.nanoTime() < end; ) {
            archive(invoice(receive(random)), file);
        }
    }
}
