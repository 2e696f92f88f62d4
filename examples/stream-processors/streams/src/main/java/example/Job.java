package example;

import java.time.Duration;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Materialized;

/** Writes the running count of each log level to "counts", with exactly_once_v2. */
public final class Job {
    private static final Pattern LEVEL = Pattern.compile("\\b(DEBUG|INFO|WARN|ERROR)\\b");

    public static void main(String[] args) {
        StreamsBuilder builder = new StreamsBuilder();
        builder.<String, String>stream(Pattern.compile("logs\\..*"))
                .groupBy((key, line) -> level(line))
                .count(Materialized.as("levels"))
                .toStream()
                .mapValues(count -> count.toString())
                .to("counts");

        KafkaStreams streams = new KafkaStreams(builder.build(), new StreamsConfig(Map.of(
                StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, System.getProperty("brokers"),
                StreamsConfig.STATE_DIR_CONFIG, System.getProperty("state"),
                StreamsConfig.APPLICATION_ID_CONFIG, "streams-counts",
                StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2,
                StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class,
                StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class,
                // Every count is written, not just the last before each commit.
                StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0,
                // New topics are found soon, and a new run does not wait for the last one's session to end.
                StreamsConfig.METADATA_MAX_AGE_CONFIG, 2000,
                StreamsConfig.mainConsumerPrefix(ConsumerConfig.GROUP_INSTANCE_ID_CONFIG), "only")));
        // Without a limit, close waits for brokers that are down.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(Duration.ofSeconds(10))));
        streams.start();
    }

    private static String level(String line) {
        Matcher level = LEVEL.matcher(line);
        return level.find() ? level.group() : "OTHER";
    }
}
