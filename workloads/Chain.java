/**
 * Runs one call chain for ever, through interpreted, compiled and inlined methods, so that samples land in every
 * prologue, epilogue and adapter between them. It prints the JVM's own view of the chain, then "ready".
 *
 * Run it with -XX:CompileCommand=exclude,Chain::interpreted* and -XX:CompileCommand=dontinline,Chain::compiled*
 */
public final class Chain {
    static boolean tell = true;
    static long sink;

    static long interpreted00(long x) { return compiled01(x + 1) ^ x; }
    static long compiled01(long x) { return inlined02(x + 2) ^ x; }
    static long inlined02(long x) { return inlined03(x + 3) ^ x; }
    static long inlined03(long x) { return interpreted04(x + 4) ^ x; }
    static long interpreted04(long x) { return compiled05(x + 5) ^ x; }
    static long compiled05(long x) { return inlined06(x + 6) ^ x; }
    static long inlined06(long x) { return inlined07(x + 7) ^ x; }
    static long inlined07(long x) { return interpreted08(x + 8) ^ x; }
    static long interpreted08(long x) { return compiled09(x + 9) ^ x; }
    static long compiled09(long x) { return inlined10(x + 10) ^ x; }
    static long inlined10(long x) { return inlined11(x + 11) ^ x; }
    static long inlined11(long x) { return interpreted12(x + 12) ^ x; }
    static long interpreted12(long x) { return compiled13(x + 13) ^ x; }
    static long compiled13(long x) { return inlined14(x + 14) ^ x; }
    static long inlined14(long x) { return inlined15(x + 15) ^ x; }
    static long inlined15(long x) { return interpreted16(x + 16) ^ x; }
    static long interpreted16(long x) { return compiled17(x + 17) ^ x; }
    static long compiled17(long x) { return inlined18(x + 18) ^ x; }
    static long inlined18(long x) { return inlined19(x + 19) ^ x; }
    static long inlined19(long x) { return interpreted20(x + 20) ^ x; }
    static long interpreted20(long x) { return compiled21(x + 21) ^ x; }
    static long compiled21(long x) { return inlined22(x + 22) ^ x; }
    static long inlined22(long x) { return leaf(x + 23) ^ x; }

    static long leaf(long x) {
        if (tell) tell(new Throwable().getStackTrace());
        return x * 31;
    }

    static void tell(StackTraceElement[] trace) {
        tell = false;
        StringBuilder chain = new StringBuilder();
        for (StackTraceElement frame : trace) chain.insert(0, ";Chain." + frame.getMethodName() + ":" + frame.getLineNumber());
        System.out.println("chain " + chain.substring(1));
        System.out.println("ready");
    }

    public static void main(String[] args) {
        for (;;) sink += interpreted00(sink);
    }
}
