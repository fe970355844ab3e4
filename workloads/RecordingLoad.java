import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import jdk.jfr.Configuration;
import jdk.jfr.Recording;

/**
 * Records itself until the recording has a given size, and saves it as FOLDER/recording.jfr.
 * Usage: RecordingLoad stacks|events MEGABYTES FOLDER [SOURCE_DIR]
 */
public final class RecordingLoad {
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        Path folder = Paths.get(args[2]);
        Runnable work = args[0].equals("stacks") ? () -> compile(args[3], folder) : RecordingLoad::serve;
        try (Recording recording = new Recording(Configuration.getConfiguration("profile"))) {
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(1));
            recording.enable("jdk.ObjectAllocationInNewTLAB").withStackTrace();
            recording.enable("jdk.ObjectAllocationOutsideTLAB").withStackTrace();
            recording.disable("jdk.ObjectAllocationSample");
            recording.disable("jdk.InitialEnvironmentVariable");
            recording.disable("jdk.SystemProcess");
            recording.start();
            for (int i = 0; i < 2; i++) {
                Thread worker = new Thread(() -> { while (true) work.run(); }, "worker-" + i);
                worker.setDaemon(true);
                worker.start();
            }
            File repository = new File(System.getProperty("jdk.jfr.repository"));
            while (size(repository) < Long.parseLong(args[1]) * 1_000_000) Thread.sleep(20);
            recording.stop();
            recording.dump(folder.resolve("recording.jfr"));
        }
    }

    static long size(File folder) {
        long bytes = 0;
        for (File chunk : folder.listFiles()) bytes += chunk.length();
        return bytes;
    }

    static void compile(String sources, Path out) {
        String classes = out.resolve(Thread.currentThread().getName()).toString();
        try (Stream<Path> files = Files.walk(Paths.get(sources))) {
            Stream<String> options = Stream.of("-nowarn", "-proc:none", "-encoding", "UTF-8", "-d", classes);
            Stream<String> names = files.map(Path::toString).filter(name -> name.endsWith(".java"));
            String[] command = Stream.concat(options, names).toArray(String[]::new);
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, command) != 0) System.exit(1);
        } catch (IOException e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    static void serve() {
        for (int request = 0; request < 1000; request++) sink = route(request, request % 7);
    }

    static Object route(int request, int filters) {
        if (filters > 0) return route(request, filters - 1);
        Map<String, List<Integer>> index = request % 2 == 0 ? new HashMap<>() : new TreeMap<>();
        for (String word : ("order " + request + " of customer " + request * 31 + " is ready").split(" ")) {
            index.computeIfAbsent(word, key -> new ArrayList<>()).add(request);
        }
        return index.entrySet().stream().map(entry -> String.format("%s=%s", entry.getKey(), entry.getValue()))
                .collect(Collectors.joining(",")).getBytes();
    }
}
