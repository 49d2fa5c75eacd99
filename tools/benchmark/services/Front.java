import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.URL;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** The JDK's server with a pool of threads, and a scheduled job. */
public class Front {
    static void get(String path) {
        try (InputStream answer = new URL("http://127.0.0.1:9000" + path).openStream()) {
            answer.readAllBytes();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public static void main(String[] arguments) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 8080), 64);
        server.setExecutor(Executors.newFixedThreadPool(6));
        server.createContext("/in/", exchange -> {
            long key = Long.parseLong(exchange.getRequestURI().getPath().substring("/in/".length())) * 7919 % 100003;
            for (String step : new String[] {"a", "b", "c"}) {
                get("/" + step + "/" + key);
            }
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        Executors.newScheduledThreadPool(1).scheduleWithFixedDelay(() -> get("/timer/0"), 0, 50, TimeUnit.MILLISECONDS);
        server.start();
    }
}
