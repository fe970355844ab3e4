import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/**
 * Loads, compiles, deoptimises, redefines and unloads classes of one shape for ever, so that their code and metadata
 * reuse each other's addresses. Class Gen0000N always runs under lane N modulo 4, which shows a stale name.
 *
 * It is its own agent. Usage: Churn CLASS_FOLDER
 */
public final class Churn {
    static Instrumentation instrumentation;
    static long sink;

    public static void premain(String options, Instrumentation given) { instrumentation = given; }

    static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static void run(LongUnaryOperator work) {
        for (long end = System.nanoTime() + 30_000_000; System.nanoTime() < end; ) sink += work.applyAsLong(sink);
    }

    static void lane0(LongUnaryOperator work) { run(work); }
    static void lane1(LongUnaryOperator work) { run(work); }
    static void lane2(LongUnaryOperator work) { run(work); }
    static void lane3(LongUnaryOperator work) { run(work); }

    static void round(String template, int number) throws Exception {
        byte[] bytes = template.replace("Gen00000", String.format("Gen%05d", number)).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> generated = new Loader().define(bytes);
        java.lang.reflect.Constructor<?> constructor = generated.getDeclaredConstructor();
        constructor.setAccessible(true);
        LongUnaryOperator work = (LongUnaryOperator) constructor.newInstance();
        for (int half = 0; half < 2; half++) {
            switch (number % 4) {
                case 0: lane0(work); break;
                case 1: lane1(work); break;
                case 2: lane2(work); break;
                default: lane3(work);
            }
            if (half == 0 && number % 3 == 0) instrumentation.redefineClasses(new ClassDefinition(generated, bytes));
        }
    }

    public static void main(String[] args) throws Exception {
        String template = new String(Files.readAllBytes(Paths.get(args[0], "Gen00000.class")), StandardCharsets.ISO_8859_1);
        System.out.println("ready");
        for (int number = 1; ; number++) {
            round(template, number);
            if (number % 3 == 2) System.gc();
        }
    }
}

final class Gen00000 implements LongUnaryOperator {
    public long applyAsLong(long value) {
        for (int i = 0; i < 500; i++) value = value * 6364136223846793005L + (i ^ value >>> 40);
        return value;
    }
}
