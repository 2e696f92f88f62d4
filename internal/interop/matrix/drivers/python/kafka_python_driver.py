"""Drives kafka-python."""

import os
from contextlib import closing
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType, NewTopic

import contract


def settings(broker: str) -> dict[str, str]:
    lines = Path(os.environ.get("DRIVER_SETTINGS", os.devnull)).read_text().splitlines()
    return {"bootstrap_servers": broker} | dict(line.split("=", 1) for line in lines)


def create(broker: str, topic: str, partitions: str, replicas: str, retention_ms: str) -> None:
    wanted = NewTopic(topic, int(partitions), int(replicas), topic_configs={"retention.ms": retention_ms})
    with closing(KafkaAdminClient(**settings(broker))) as admin:
        admin.create_topics([wanted])


def describe(broker: str, topic: str) -> None:
    with closing(KafkaAdminClient(**settings(broker))) as admin:
        for p in admin.describe_topics([topic])[0]["partitions"]:
            contract.print_partition(p["partition"], p["leader"], p["replicas"], p["isr"])
        [response] = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic, {"retention.ms": None})])
        [(*_, entries)] = response.resources
        for name, value, *_ in entries:
            print(f"{name}={value}")


def produce(broker: str, topic: str, codec: str) -> None:
    compression = None if codec == "none" else codec
    headers = [("codec", codec.encode())]
    with closing(KafkaProducer(acks="all", compression_type=compression, **settings(broker))) as producer:
        sent = [producer.send(topic, key=key, value=value, headers=headers) for key, value in contract.read_records()]
        for acknowledgement in sent:
            acknowledgement.get()


def consume(broker: str, topic: str, group: str, protocol: str, session_ms: str, tick_ms: str) -> None:
    if protocol != "eager":
        raise ValueError(f"kafka-python has no {protocol} rebalancing")
    consumer = KafkaConsumer(
        topic,
        group_id=group,
        auto_offset_reset="earliest",
        session_timeout_ms=int(session_ms),
        heartbeat_interval_ms=int(tick_ms),
        auto_commit_interval_ms=int(tick_ms),
        fetch_max_wait_ms=int(tick_ms),
        **settings(broker),
    )
    with closing(consumer):
        while not contract.input_has_ended():
            for records in consumer.poll(timeout_ms=int(tick_ms)).values():
                for record in records:
                    contract.print_record(record.partition, record.offset, record.key, record.value)


if __name__ == "__main__":
    contract.main(create, describe, produce, consume)
