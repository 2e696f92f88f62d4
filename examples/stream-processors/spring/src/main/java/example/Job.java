package example;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.event.EventListener;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.event.ConsumerStoppedEvent;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.MessageListenerContainer;

/** Copies warnings and errors to "alerts", keyed by their topic. Its settings are in application.properties. */
@SpringBootApplication
public class Job {
    private static final Pattern LEVEL = Pattern.compile("\\b(DEBUG|INFO|WARN|ERROR)\\b");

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

    /** A transaction that times out fences its producer. By default, Spring then skips that batch and goes on. */
    @Bean
    static ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>> stopWhenFenced() {
        return container -> container.getContainerProperties().setStopContainerWhenFenced(true);
    }

    /** A new consumer begins at the committed offsets, and so reads the batch again. */
    @EventListener
    void restartWhenFenced(ConsumerStoppedEvent stopped) {
        if (stopped.getReason() == ConsumerStoppedEvent.Reason.FENCED) {
            stopped.getSource(MessageListenerContainer.class).start();
        }
    }

    /** Spring commits what this sends, and the offsets of the lines, in one transaction. */
    @KafkaListener(topicPattern = "logs\\..*", batch = "true")
    void copyAlerts(ConsumerRecords<String, String> lines) {
        for (ConsumerRecord<String, String> line : lines) {
            Matcher level = LEVEL.matcher(line.value());
            if (level.find() && level.group().matches("WARN|ERROR")) {
                kafka.send("alerts", line.topic(), line.value());
            }
        }
    }
}
