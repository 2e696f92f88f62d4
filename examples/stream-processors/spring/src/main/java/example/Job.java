package example;

import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.KafkaTemplate;

/** Copies warnings and errors to "alerts", keyed by their topic. All else is in application.properties. */
@SpringBootApplication
public class Job {
    private static final Pattern ALERT = Pattern.compile("\\b(WARN|ERROR)\\b");

    private final KafkaTemplate<String, String> kafka;

    Job(KafkaTemplate<String, String> kafka) {
        this.kafka = kafka;
    }

    public static void main(String[] args) {
        SpringApplication.run(Job.class, args);
    }

    @Bean
    static NewTopic alerts() {
        return TopicBuilder.name("alerts").partitions(3).build();
    }

    /** Spring commits what this sends, and the offsets of the lines, in one transaction. */
    @KafkaListener(topicPattern = "logs\\..*", batch = "true")
    void copyAlerts(ConsumerRecords<String, String> lines) {
        for (ConsumerRecord<String, String> line : lines) {
            if (ALERT.matcher(line.value()).find()) {
                kafka.send("alerts", line.topic(), line.value());
            }
        }
    }
}
