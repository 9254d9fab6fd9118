"""What is kept of a run: one line of JSON, added to those before it."""

import json
import math
import os
import statistics
from pathlib import Path

import confluent_kafka

from lab import broker, figures
from lab.history import History
from lab.scenario import Scenario, Table, only


def versions() -> Table:
    (jar,) = (Path(os.environ["LAB_CACHE"]) / "jars").glob("kafka-clients-*.jar")
    return {"kafka": jar.stem.split("-")[-1], "librdkafka": confluent_kafka.libversion()[0]}


def summarise(scenario: Scenario, logs: Path) -> Table:
    history = History(logs, scenario.duration)
    fates = history.fates()
    delays = [fate.appended - fate.record.created for fate in fates]
    whole_seconds = [float(second) for second in range(math.floor(scenario.duration) + 1)]
    return {
        "figures": {
            name: figures.measure(history, check) for name, check in scenario.checks.items()
        },
        "moves": figures.moves(history),
        "append_delay_s": {
            "median": round(statistics.median(delays), 4),
            "max": round(max(delays), 4),
        },
        "versions": versions(),
        "broker": broker.SETTINGS,
        "scenario": scenario.settings,
        "lag_each_second": figures.lag_at(fates, whole_seconds),
        "placements": placements(scenario, history),
    }


def placements(scenario: Scenario, history: History) -> list[Table]:
    """Where tenants' keys landed in the first and last fifth of the run, by partition count."""
    if scenario.producer.key != "tenant_id":
        return []
    grown = [only(e.set["topics"])["partitions"] for e in scenario.events if "topics" in e.set]
    counts = [scenario.topic.partitions, *grown]
    seen: dict[int, dict[str, int]] = {count: {} for count in counts}
    for fate in history.fates():
        if count := {0: counts[0], 4: counts[-1]}.get(int(5 * fate.appended / scenario.duration)):
            before = seen[count].setdefault(fate.record.key, fate.partition)
            assert before == fate.partition, f"{fate.record.key} landed on two partitions"
    return [{"partitions": count, "keys": keys} for count, keys in seen.items()]


def line(entry: Table) -> str:
    return json.dumps(entry, separators=(",", ":")) + "\n"


def append(file: Path, entry: Table) -> None:
    with file.open("a", encoding="utf-8") as recordings:
        recordings.write(line(entry))
