import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.function.LongSupplier;

/**
 * Handles orders in five steps, for ever. Given a percentage, {@code validate} does
 * enough more work to make the program that much slower. It prints {@code ready} once it is warm.
 */
public class Orders {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static final Random RANDOM = new Random(1);
    static final int BATCH = 100;
    static final int USUAL_ROUNDS = 10_000;
    static volatile long sink;
    static int rounds = USUAL_ROUNDS;

    public static void main(String[] args) {
        double extra = args.length > 0 ? Double.parseDouble(args[0]) / 100 : 0;
        LongSupplier[] steps = {() -> parse(), () -> validate(), () -> price(), () -> rank(), () -> render()};
        while (CLOCK.getCurrentThreadCpuTime() < 1_000_000_000L) {
            handle(steps);
        }
        LongSupplier[] validation = {steps[1]};
        double all = 0;
        double validating = 0;
        for (int i = 0; i < 10; i++) {
            all += handle(steps);
            validating += handle(validation);
        }
        rounds = (int) (USUAL_ROUNDS * (1 + extra * all / validating));
        System.out.println("ready");
        while (true) {
            handle(steps);
        }
    }

    /** Returns the CPU time that a batch took. */
    static long handle(LongSupplier[] steps) {
        long start = CLOCK.getCurrentThreadCpuTime();
        for (int order = 0; order < BATCH; order++) {
            for (LongSupplier step : steps) {
                sink += step.getAsLong();
            }
        }
        return CLOCK.getCurrentThreadCpuTime() - start;
    }

    static long parse() {
        long sum = 0;
        for (int i = 0; i < 1500; i++) {
            sum += Long.parseLong(Long.toString(RANDOM.nextInt()));
        }
        return sum;
    }

    static long validate() {
        long checksum = sink;
        for (int i = 0; i < rounds; i++) {
            checksum = (checksum ^ checksum >>> 29) * 0x9E3779B97F4A7C15L + i;
        }
        return checksum;
    }

    static long price() {
        BigInteger amount = BigInteger.ONE;
        for (int i = 1; i < 400; i++) {
            amount = amount.multiply(BigInteger.valueOf(i));
        }
        return amount.bitLength();
    }

    static long rank() {
        int[] scores = RANDOM.ints(1000).toArray();
        Arrays.sort(scores);
        return scores[0];
    }

    static long render() {
        Map<Integer, String> lines = new HashMap<>();
        for (int i = 0; i < 500; i++) {
            lines.put(i, "item " + i);
        }
        return lines.toString().length();
    }
}
