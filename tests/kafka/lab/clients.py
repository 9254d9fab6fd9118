"""Starts real producers and consumers, each a process that waits for its cue."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path

from lab.broker import WARM_UP_TOPIC, Broker
from lab.processes import PATIENCE_S, java, running, wait_until
from lab.scenario import Scenario, Table, seconds
from lab.traffic import Record

# What a record alone in its batch takes on disk, besides its key and value.
FRAMING_BYTES = 70


def nanos(time: float) -> int:
    return round(time * 1e9)


class Client:
    def __init__(self, stack: ExitStack, command: list[str], files: Path, plan: Table) -> None:
        self.files = files
        self.journal = files.with_suffix(".journal")
        self.journal.write_text("")
        plan_file = files.with_suffix(".json")
        common = {"journal": str(self.journal), "warmUpTopic": WARM_UP_TOPIC}
        plan_file.write_text(json.dumps(plan | common))
        self.process = stack.enter_context(
            running([*command, str(plan_file)], files.with_suffix(".log"))
        )
        self.killed = False

    def tell(self, command: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{command}\n".encode())

    def kill(self) -> None:
        self.process.kill()
        self.killed = True

    def check(self) -> None:
        if self.process.poll() and not self.killed:
            log = self.files.with_suffix(".log").read_text()
            raise RuntimeError(f"{self.files} failed:\n{log[-2000:]}")

    def await_ready(self) -> None:
        def ready() -> bool:
            self.check()
            return "ready" in self.journal.read_text()

        wait_until(ready, str(self.files))

    def await_exit(self) -> None:
        self.process.wait(PATIENCE_S)
        self.check()


class Launcher:
    """Java clients share an archive of loaded classes, which halves the cost of starting one."""

    def __init__(self, broker: Broker, logs: Path) -> None:
        self.broker = broker
        self.archive = logs / "classes.jsa"

    def archive_classes(self, scenario: Scenario) -> None:
        command = java("LabConsumer", f"-XX:ArchiveClassesAtExit={self.archive}")
        with ExitStack() as stack:
            client = Client(stack, command, self.archive, self.consumer_plan(scenario, 0))
            client.await_ready()
            assert client.process.stdin
            client.process.stdin.close()
            client.await_exit()

    def command(self, client: str, role: str) -> list[str]:
        return {
            "java": java(f"Lab{role.title()}", f"-XX:SharedArchiveFile={self.archive}"),
            "librdkafka": [sys.executable, "-m", "lab.librdkafka", role],
        }[client]

    def producer(
        self, stack: ExitStack, files: Path, scenario: Scenario, records: list[Record]
    ) -> Client:
        producer = scenario.producer
        room = int(producer.record_size.removesuffix("B")) - FRAMING_BYTES
        config = producer.config | {"bootstrap.servers": self.broker.address}
        if delay := scenario.group.delivery_delay:
            # On average a record waits for half of its batch's linger.
            config["linger.ms"] = round(2 * seconds(delay) * 1000)
        plan = {
            "config": config,
            "topic": scenario.name,
            "sends": [
                {"dueNs": nanos(each.created), "key": each.key, "valueBytes": room - len(each.key)}
                for each in records
            ],
        }
        return Client(stack, self.command(producer.client, "producer"), files, plan)

    def consumer(self, stack: ExitStack, files: Path, scenario: Scenario, number: int) -> Client:
        command = self.command(scenario.group.client, "consumer")
        return Client(stack, command, files, self.consumer_plan(scenario, number))

    def consumer_plan(self, scenario: Scenario, number: int) -> Table:
        group = scenario.group
        config = {key: value for key, value in group.config.items() if not is_broker_side(key)}
        config |= {
            "bootstrap.servers": self.broker.address,
            "group.id": group_id(scenario),
            "enable.auto.commit": group.commit == "auto",
        }
        if group.static_members:
            config["group.instance.id"] = f"consumer-{number}"
        return {
            "config": config,
            "topic": scenario.name,
            "handlerNs": nanos(seconds(group.handler_time)),
            "exponential": group.service == "exponential",
            "workers": group.workers,
            "maxInFlight": group.max_in_flight,
            "commit": group.commit,
            "commitIntervalNs": nanos(seconds(group.commit_interval)),
        }


def group_id(scenario: Scenario) -> str:
    return f"{scenario.name}-group"


def is_broker_side(setting: str) -> bool:
    return setting.startswith("group.consumer.")
