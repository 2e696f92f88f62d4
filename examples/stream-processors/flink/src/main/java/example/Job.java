package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.errors.TopicExistsException;

/** Writes the running count of each log level to "counts", in one transaction for each checkpoint. */
public final class Job {
    private static final Pattern LEVEL = Pattern.compile("\\b(DEBUG|INFO|WARN|ERROR)\\b");
    private static final String LOOPBACK = "127.0.0.1";

    /** The one argument, if any, says how the sink names its transactions: INCREMENTING or POOLING. */
    public static void main(String[] args) throws Exception {
        String brokers = System.getProperty("brokers");
        createTopic(brokers, "counts");
        KafkaSource<String> logs = KafkaSource.<String>builder()
                .setBootstrapServers(brokers)
                .setTopicPattern(Pattern.compile("logs\\..*"))
                .setGroupId("flink-counts")
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setProperty("isolation.level", "read_committed")
                .setProperty("partition.discovery.interval.ms", "2000")
                .setValueOnlyDeserializer(new SimpleStringSchema())
                .build();
        KafkaSink<Tuple2<String, Long>> counts = KafkaSink.<Tuple2<String, Long>>builder()
                .setBootstrapServers(brokers)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix("flink-counts")
                .setTransactionNamingStrategy(
                        args.length > 0 ? TransactionNamingStrategy.valueOf(args[0]) : TransactionNamingStrategy.DEFAULT)
                .setRecordSerializer(KafkaRecordSerializationSchema.<Tuple2<String, Long>>builder()
                        .setTopic("counts")
                        .setKeySerializationSchema(new Field(0))
                        .setValueSerializationSchema(new Field(1))
                        .build())
                .build();

        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.createLocalEnvironment(2, configuration(Path.of(System.getProperty("state"))));
        flink.fromSource(logs, WatermarkStrategy.noWatermarks(), "logs")
                .map(line -> Tuple2.of(level(line), 1L), Types.TUPLE(Types.STRING, Types.LONG))
                .keyBy(count -> count.f0, Types.STRING)
                .sum(1)
                .sinkTo(counts);
        flink.execute("counts");
    }

    /** With POOLING, the sink looks for open transactions in its topic before it writes, and fails if there is no topic. */
    private static void createTopic(String brokers, String topic) throws ExecutionException, InterruptedException {
        try (Admin admin = Admin.create(Map.of(AdminClientConfig.BOOTSTRAP_SERVERS_CONFIG, brokers))) {
            admin.createTopics(List.of(new NewTopic(topic, Optional.empty(), Optional.empty()))).all().get();
        } catch (ExecutionException failure) {
            if (!(failure.getCause() instanceof TopicExistsException)) {
                throw failure;
            }
        }
    }

    /** Writes the level or the count as text. */
    private record Field(int position) implements SerializationSchema<Tuple2<String, Long>> {
        @Override
        public byte[] serialize(Tuple2<String, Long> count) {
            return count.getField(position).toString().getBytes(UTF_8);
        }
    }

    private static String level(String line) {
        Matcher level = LEVEL.matcher(line);
        return level.find() ? level.group() : "OTHER";
    }

    private static Configuration configuration(Path state) throws IOException {
        Configuration configuration = new Configuration()
                .set(JobManagerOptions.BIND_HOST, LOOPBACK)
                .set(TaskManagerOptions.BIND_HOST, LOOPBACK)
                .set(RestOptions.BIND_ADDRESS, LOOPBACK)
                .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofSeconds(1))
                .set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, state.toUri().toString())
                .set(CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION, ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);
        lastCheckpoint(state).ifPresent(last -> configuration.set(StateRecoveryOptions.SAVEPOINT_PATH, last.toUri().toString()));
        return configuration;
    }

    /** In local mode, nothing else resumes a job. A complete checkpoint is RUN/chk-NUMBER/_metadata. */
    private static Optional<Path> lastCheckpoint(Path state) throws IOException {
        try (Stream<Path> files = Files.find(state, 3, (file, attributes) -> file.endsWith("_metadata"))) {
            return files.map(Path::getParent)
                    .max(Comparator.comparingLong(dir -> Long.parseLong(dir.getFileName().toString().substring("chk-".length()))));
        }
    }
}
