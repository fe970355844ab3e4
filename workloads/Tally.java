import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;

/** Collects garbage, prints the JVM's own count of collections and threads, and waits for its input to end. */
public class Tally {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 3; i++) {
            System.gc();
        }
        long collections = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            collections += collector.getCollectionCount();
        }
        System.out.println("collections " + collections);
        System.out.println("threads " + ManagementFactory.getThreadMXBean().getThreadCount());
        System.in.read();
    }
}
