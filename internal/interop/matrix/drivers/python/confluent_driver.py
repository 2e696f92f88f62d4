"""Drives confluent-kafka, which wraps librdkafka."""

from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, ResourceType

import contract


def create(broker: str, topic: str, partitions: str, replicas: str, retention_ms: str) -> None:
    admin = AdminClient({"bootstrap.servers": broker})
    wanted = NewTopic(topic, int(partitions), int(replicas), config={"retention.ms": retention_ms})
    admin.create_topics([wanted])[topic].result()


def describe(broker: str, topic: str) -> None:
    admin = AdminClient({"bootstrap.servers": broker})
    for p in admin.describe_topics(TopicCollection([topic]))[topic].result().partitions:
        contract.print_partition(p.id, p.leader.id, (node.id for node in p.replicas), (node.id for node in p.isr))
    [properties] = admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
    print(f"retention.ms={properties.result()['retention.ms'].value}")


def produce(broker: str, topic: str, codec: str) -> None:
    def check(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)

    producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True, "compression.type": codec})
    for key, value in contract.read_records():
        producer.produce(topic, key=key, value=value, headers={"codec": codec}, on_delivery=check)
    producer.flush()


def consume(broker: str, topic: str, group: str, protocol: str, session_ms: str, tick_ms: str) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": group,
            "partition.assignment.strategy": "cooperative-sticky" if protocol == "cooperative" else "range",
            "auto.offset.reset": "earliest",
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": tick_ms,
            "auto.commit.interval.ms": tick_ms,
            "fetch.wait.max.ms": tick_ms,
        }
    )
    with closing(consumer):
        consumer.subscribe([topic])
        while not contract.input_has_ended():
            message = consumer.poll(int(tick_ms) / 1000)
            if message is None:
                continue
            if message.error():
                raise KafkaException(message.error())
            contract.print_record(message.partition(), message.offset(), message.key(), message.value())


if __name__ == "__main__":
    contract.main(create, describe, produce, consume)
