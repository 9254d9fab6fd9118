"""A single-node KRaft broker on loopback, with its storage in a temporary folder."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from lab.processes import java, running, wait_until

WARM_UP_TOPIC = "warm-up"
WARM_UP_RECORDS = 3000

# All that differs from Kafka's defaults, besides addresses and paths.
SETTINGS = {
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 4,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 1000,
    "group.consumer.min.session.timeout.ms": 6000,
    "group.consumer.min.heartbeat.interval.ms": 1000,
}


@dataclass(frozen=True)
class Broker:
    address: str
    admin: AdminClient


def free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


@contextmanager
def start(logs: Path) -> Iterator[Broker]:
    address, controller = (f"127.0.0.1:{port}" for port in free_ports())
    with tempfile.TemporaryDirectory(prefix="skewsim-kafka-") as storage:
        properties = SETTINGS | {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": f"PLAINTEXT://{address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{address}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": storage,
        }
        file, log = logs / "server.properties", logs / "broker.log"
        file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

        with running([*java("Broker", heap_mb=768), str(file)], log) as process:

            def started() -> bool:
                if process.poll() is not None:
                    raise RuntimeError(f"the broker stopped:\n{log.read_text()[-2000:]}")
                return "Kafka Server started" in log.read_text()

            wait_until(started, "the broker")
            # At this level it does not complain when the broker is stopped under it.
            broker = Broker(address, AdminClient({"bootstrap.servers": address, "log_level": 2}))
            fill_warm_up_topic(broker)
            yield broker


def fill_warm_up_topic(broker: Broker) -> None:
    broker.admin.create_topics([NewTopic(WARM_UP_TOPIC, 1)])[WARM_UP_TOPIC].result()
    producer = Producer({"bootstrap.servers": broker.address, "batch.num.messages": 10})
    for _ in range(WARM_UP_RECORDS):
        producer.produce(WARM_UP_TOPIC, bytes(100), b"key")
    wait_until(lambda: producer.flush(0) == 0, "the warm-up records")
