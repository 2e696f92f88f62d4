package example;

import static org.apache.spark.sql.functions.coalesce;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.lit;
import static org.apache.spark.sql.functions.regexp_substr;

import org.apache.spark.sql.Column;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;

/**
 * Writes the count of each log level to "counts", after each micro-batch that changes it. Spark's Kafka sink has no
 * transactions: a batch that is replayed from the checkpoint writes the same counts again.
 */
public final class Job {
    private static final String LOOPBACK = "127.0.0.1";

    public static void main(String[] args) throws Exception {
        String brokers = System.getProperty("brokers");
        SparkSession spark = SparkSession.builder()
                .appName("counts")
                .master("local[2]")
                .config("spark.driver.host", LOOPBACK)
                .config("spark.driver.bindAddress", LOOPBACK)
                .config("spark.ui.enabled", false)
                .config("spark.sql.shuffle.partitions", 2)
                .getOrCreate();

        Column level = regexp_substr(col("value").cast("string"), lit("\\b(DEBUG|INFO|WARN|ERROR)\\b"));
        spark.readStream()
                .format("kafka")
                .option("kafka.bootstrap.servers", brokers)
                .option("kafka.isolation.level", "read_committed")
                // After a broker is lost, Spark's admin client can wait for it until this timeout, which is a minute by default.
                .option("kafka.default.api.timeout.ms", 15000)
                .option("kafka.request.timeout.ms", 15000)
                .option("subscribePattern", "logs\\..*")
                .option("startingOffsets", "earliest")
                .load()
                .groupBy(coalesce(level, lit("OTHER")).as("key"))
                .count()
                .select(col("key"), col("count").cast("string").as("value"))
                .writeStream()
                .outputMode("update")
                .trigger(Trigger.ProcessingTime("1 second"))
                .format("kafka")
                .option("kafka.bootstrap.servers", brokers)
                .option("topic", "counts")
                .option("checkpointLocation", System.getProperty("state"))
                .start()
                .awaitTermination();
    }
}
