import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.io.RandomAccessFile;
import sun.misc.Unsafe;

/**
 * Has one site that faults in pages, one that leaks native memory, and one that allocates more but frees it all.
 *
 * It prints "ready", runs as many rounds as each line of its input says, and prints "done". A round touches 256 new
 * pages, leaks 10,000 bytes and borrows 50,000.
 */
public final class Native {
    static Unsafe unsafe;

    static void touchPages(FileChannel zeros) throws Exception {
        ByteBuffer pages = zeros.map(FileChannel.MapMode.PRIVATE, 0, 256 * 4096);
        for (int at = 0; at < pages.capacity(); at += 4096) pages.put(at, (byte) 1);
    }

    static void leak() { unsafe.allocateMemory(10_000); }

    static void borrow() { unsafe.freeMemory(unsafe.reallocateMemory(unsafe.allocateMemory(20_000), 30_000)); }

    public static void main(String[] args) throws Exception {
        Field instance = Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        unsafe = (Unsafe) instance.get(null);
        java.io.File file = java.io.File.createTempFile("pages", null);
        FileChannel zeros = new RandomAccessFile(file, "rw").getChannel();
        file.delete();
        java.util.Scanner input = new java.util.Scanner(System.in);
        System.out.println("ready");
        while (input.hasNextInt()) {
            for (int round = input.nextInt(); round > 0; round--) {
                touchPages(zeros);
                leak();
                borrow();
                Thread.sleep(5);
            }
            System.out.println("done");
        }
    }
}
