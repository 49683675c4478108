// A Kafka broker that tells how many requests it has served, to whoever reads the named pipe
// `requests` beside its settings. Kafka offers that count through JMX alone.

import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.management.MBeanServer;
import javax.management.ObjectName;

public class CountingBroker {
    public static void main(String[] args) {
        Thread counter = new Thread(() -> answer(Path.of(args[0]).resolveSibling("requests")));
        counter.setDaemon(true);
        counter.start();
        kafka.Kafka.main(args);
    }

    static void answer(Path pipe) {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        try {
            var meters = new ObjectName("kafka.network:type=RequestMetrics,name=RequestsPerSec,*");
            while (true) {
                try (var output = Files.newBufferedWriter(pipe)) { // waits for a reader
                    long total = 0;
                    for (ObjectName name : server.queryNames(meters, null)) {
                        total += (Long) server.getAttribute(name, "Count");
                    }
                    output.write(total + "\n");
                }
                Thread.sleep(200); // for the reader to see the end
            }
        } catch (Exception error) {
            throw new IllegalStateException(error);
        }
    }
}
