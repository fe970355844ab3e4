import java.nio.file.Paths;
import java.util.*;
import jdk.jfr.*;

/** Records itself to the path in its first argument, while children with a secret on their command lines run. */
public class Secretive {
    static class Innocent extends Event {
        String note = "long enough to be kept in the string pool";
    }

    static final List<Process> children = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        Map<String, String> settings = new HashMap<>(Configuration.getConfiguration("default").getSettings());
        settings.put("jdk.SecurityPropertyModification#enabled", "true");
        startChild();
        // JDK 8 and 11 record no method for the initialiser of an event class, and the JDK's tool fails on such a stack.
        new Innocent();
        try (Recording recording = new Recording(settings)) {
            recording.start();
            // A string moves to the pool when it comes a second time.
            for (int i = 0; i < 3; i++) {
                startChild();
                java.security.Security.setProperty("keystore.password", "hunter2-security-property");
                new Innocent().commit();
            }
            recording.stop();
            recording.dump(Paths.get(args[0]));
        }
    }

    /** It ends when this JVM does, and its input with it. */
    static void startChild() throws Exception {
        children.add(new ProcessBuilder("sh", "-c", "read line", "hunter2-child").start());
    }
}
