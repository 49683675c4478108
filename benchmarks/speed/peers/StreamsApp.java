// What a user of Kafka Streams would build. Arguments: z-score or forest, bootstrap, topic, folder.

import com.amazon.randomcutforest.parkservices.ThresholdedRandomCutForest;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

public class StreamsApp {
    public record Reading(String sensor, String time, double value) {}

    static final String STORE = "moments";
    static final int REPORT_EVERY = 1000; // readings
    static long count;

    public static void main(String[] args) {
        String model = args[0], topic = args[2];
        Path folder = Path.of(args[3]);
        Serde<Reading> json = json();

        StreamsBuilder builder = new StreamsBuilder();
        KStream<String, Reading> readings = builder
            .stream(topic, Consumed.with(Serdes.String(), json))
            .peek((key, reading) -> report(folder));
        KStream<String, Reading> anomalies;
        if (model.equals("z-score")) {
            // The cache keeps all but a key's last write of each commit out of the changelog.
            builder.addStateStore(Stores
                .keyValueStoreBuilder(
                    Stores.inMemoryKeyValueStore(STORE), Serdes.String(), Serdes.ByteArray())
                .withCachingEnabled());
            anomalies = readings.processValues(ZScore::new, STORE);
        } else {
            anomalies = readings.processValues(Forest::new);
        }
        anomalies.to(topic + ".anomalies", Produced.with(Serdes.String(), json));

        Properties properties = new Properties();
        properties.put(StreamsConfig.APPLICATION_ID_CONFIG, topic);
        properties.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, args[1]);
        properties.put(StreamsConfig.STATE_DIR_CONFIG, folder.resolve("state").toString());
        properties.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        KafkaStreams streams = new KafkaStreams(builder.build(), properties);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(Duration.ofSeconds(5))));
        streams.start();
    }

    /** Four deviations from an exponentially weighted mean of about 50 readings. */
    static class ZScore extends ContextualFixedKeyProcessor<String, Reading, Reading> {
        static final int WINDOW = 50;
        KeyValueStore<String, byte[]> store;

        @Override
        public void init(FixedKeyProcessorContext<String, Reading> context) {
            super.init(context);
            store = context.getStateStore(STORE);
        }

        @Override
        public void process(FixedKeyRecord<String, Reading> record) {
            byte[] saved = store.get(record.key());
            ByteBuffer moments = ByteBuffer.wrap(saved == null ? new byte[24] : saved);
            long seen = moments.getLong();
            double mean = moments.getDouble(), variance = moments.getDouble();
            double error = record.value().value() - mean, share = 1.0 / Math.min(seen + 1, WINDOW);
            if (seen >= WINDOW && error * error > 16 * variance) {
                context().forward(record);
            }
            store.put(record.key(), ByteBuffer.allocate(24)
                .putLong(seen + 1)
                .putDouble(mean + share * error)
                .putDouble((1 - share) * (variance + share * error * error))
                .array());
        }
    }

    /** The forests stay in memory, and a crash loses them: each is too large to store a reading. */
    static class Forest extends ContextualFixedKeyProcessor<String, Reading, Reading> {
        final Map<String, ThresholdedRandomCutForest> forests = new HashMap<>();

        @Override
        public void process(FixedKeyRecord<String, Reading> record) {
            ThresholdedRandomCutForest forest = forests.computeIfAbsent(record.key(), key ->
                ThresholdedRandomCutForest.builder()
                    .dimensions(8).shingleSize(8).internalShinglingEnabled(true).randomSeed(0)
                    .build());
            Reading reading = record.value();
            long seconds = Instant.parse(reading.time()).getEpochSecond();
            if (forest.process(new double[] {reading.value()}, seconds).getAnomalyGrade() > 0) {
                context().forward(record);
            }
        }
    }

    static Serde<Reading> json() {
        ObjectMapper mapper = new ObjectMapper();
        var reader = mapper.readerFor(Reading.class);
        return Serdes.serdeFrom(
            (topic, reading) -> unchecked(() -> mapper.writeValueAsBytes(reading)),
            (topic, bytes) -> unchecked(() -> reader.<Reading>readValue(bytes)));
    }

    /** For the benchmark, which checks that no reading was skipped. */
    static void report(Path folder) {
        if (++count % REPORT_EVERY == 0) {
            String progress = count + " " + System.currentTimeMillis() / 1e3;
            unchecked(() -> Files.writeString(folder.resolve("progress"), progress));
        }
    }

    interface Action<T> {
        T run() throws IOException;
    }

    static <T> T unchecked(Action<T> action) {
        try {
            return action.run();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
