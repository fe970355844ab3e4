import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** A port forward from port args[0] of 127.0.0.2 to port args[1] of 127.0.0.1. */
public class Forward {
    static void pump(Socket from, Socket to) {
        new Thread(() -> {
            byte[] buffer = new byte[8192];
            try (Socket closing = to) {
                for (int length; (length = from.getInputStream().read(buffer)) > 0; ) {
                    closing.getOutputStream().write(buffer, 0, length);
                }
            } catch (IOException closed) {
                // The other direction has ended first.
            }
        }).start();
    }

    public static void main(String[] args) throws IOException {
        ServerSocket server = new ServerSocket(Integer.parseInt(args[0]), 10, InetAddress.getByName("127.0.0.2"));
        System.out.println("ready");
        while (true) {
            Socket client = server.accept();
            Socket agent = new Socket("127.0.0.1", Integer.parseInt(args[1]));
            pump(client, agent);
            pump(agent, client);
        }
    }
}
