package catalogue;

import java.io.InputStream;
import java.net.URI;
import java.util.List;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** A Spring Boot service on loopback that keeps itself under load. Usage: Catalogue SECONDS */
@SpringBootApplication
@RestController
public class Catalogue {
    public record Item(int id, String name, double price) {}

    @GetMapping("/items/{page}")
    public List<Item> items(@PathVariable("page") int page) {
        return IntStream.range(page, page + 20).mapToObj(id -> new Item(id, "item " + id, id * 1.5)).toList();
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        String[] options = {"--server.address=127.0.0.1", "--server.port=0", "--logging.level.root=warn", "--spring.main.banner-mode=off"};
        try (var context = SpringApplication.run(Catalogue.class, options)) {
            String base = "http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port") + "/items/";
            for (int request = 0; System.nanoTime() < end; request++) {
                try (InputStream reply = URI.create(base + request % 1000).toURL().openStream()) {
                    reply.readAllBytes();
                }
            }
        }
    }
}
