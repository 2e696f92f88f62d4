import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.AdminClient;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives Apache Kafka's Java client. See ../README.md for the command line. */
final class Driver {
    private final PrintStream out = new PrintStream(System.out, true, UTF_8);
    private final Map<String, Object> config = new HashMap<>();
    private final String topic;

    private Driver(String broker, String topic) throws IOException {
        config.put("bootstrap.servers", broker);
        this.topic = topic;
        var settings = System.getenv("DRIVER_SETTINGS");
        if (settings != null) {
            for (var line : Files.readAllLines(Path.of(settings))) {
                var parts = line.split("=", 2);
                config.put(parts[0], parts[1]);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        var driver = new Driver(args[1], args[2]);
        switch (args[0]) {
            case "create" -> driver.create(Integer.parseInt(args[3]), Short.parseShort(args[4]), args[5]);
            case "describe" -> driver.describe();
            case "produce" -> driver.produce(args[3]);
            case "consume" -> driver.consume(args[3], args[4], args[5], args[6]);
            default -> throw new IllegalArgumentException("unknown command " + args[0]);
        }
    }

    private void create(int partitions, short replicas, String retentionMs) throws Exception {
        try (var admin = AdminClient.create(config)) {
            var wanted = new NewTopic(topic, partitions, replicas).configs(Map.of("retention.ms", retentionMs));
            admin.createTopics(List.of(wanted)).all().get();
        }
    }

    private void describe() throws Exception {
        try (var admin = AdminClient.create(config)) {
            for (var p : admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions()) {
                out.println(p.partition() + " leader=" + p.leader().id() + " replicas=" + ids(p.replicas()) + " isr=" + ids(p.isr()));
            }
            var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
            var properties = admin.describeConfigs(List.of(resource)).all().get().get(resource);
            out.println("retention.ms=" + properties.get("retention.ms").value());
        }
    }

    private static String ids(List<Node> nodes) {
        return nodes.stream().map(Node::idString).collect(Collectors.joining(","));
    }

    private void produce(String codec) throws Exception {
        config.put("acks", "all");
        config.put("compression.type", codec);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            var acknowledgements = new ArrayList<Future<?>>();
            for (var line : new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().toList()) {
                var parts = line.split(" ", 2);
                var record = new ProducerRecord<>(topic, parts[0], parts[1]);
                record.headers().add("codec", codec.getBytes(UTF_8));
                acknowledgements.add(producer.send(record));
            }
            for (var acknowledgement : acknowledgements) {
                acknowledgement.get();
            }
        }
    }

    private void consume(String group, String protocol, String sessionMs, String tickMs) {
        config.putAll(Map.of(
                "group.id", group,
                "auto.offset.reset", "earliest",
                "session.timeout.ms", sessionMs,
                "heartbeat.interval.ms", tickMs,
                "auto.commit.interval.ms", tickMs,
                "fetch.max.wait.ms", tickMs));
        if (protocol.equals("cooperative")) {
            config.put("partition.assignment.strategy", "org.apache.kafka.clients.consumer.CooperativeStickyAssignor");
        }
        var endOfInput = readInBackground();
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (!endOfInput.isDone()) {
                for (var record : consumer.poll(Duration.ofMillis(Long.parseLong(tickMs)))) {
                    out.println(record.partition() + " " + record.offset() + " " + record.key() + " " + record.value());
                }
            }
        }
    }

    private static Future<byte[]> readInBackground() {
        var input = new FutureTask<>(System.in::readAllBytes);
        var reader = new Thread(input);
        reader.setDaemon(true);
        reader.start();
        return input;
    }
}
