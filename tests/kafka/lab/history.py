"""The journals of one run, joined into what became of each record. Times are seconds from zero."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lab.traffic import Record

NOTES = "conductor.json"


@dataclass
class Fate:
    record: Record
    partition: int
    appended: float
    # (began, finished) of each handling, the first one first.
    handlings: list[tuple[float, float]] = field(default_factory=list)
    lost: float = math.inf

    @property
    def began(self) -> float:
        return self.handlings[0][0] if self.handlings else math.inf

    @property
    def handled(self) -> float:
        return self.handlings[0][1] if self.handlings else math.inf

    @property
    def settled(self) -> float:
        """When it stopped counting as lag."""
        return min(self.handled, self.lost)


@dataclass
class Tenure:
    consumer: int
    start: float
    end: float


class History:
    def __init__(self, logs: Path, duration: float) -> None:
        notes = json.loads((logs / NOTES).read_text())
        self.zero_ns: int = notes["zero"]
        self.duration = duration
        # Each partition's records, by offset.
        self.log: dict[int, list[Fate]] = defaultdict(list)
        self.tenures: dict[int, list[Tenure]] = defaultdict(list)
        self.numbers: dict[str, int] = notes["numbers"]
        # When a consumer saw which generation of a classic group.
        self.generations: list[tuple[float, int]] = []
        # The sum of the committed offsets, at each whole second.
        self.committed: list[int] = [sample["committed"] for sample in notes["offsets"]]

        for at, what, numbers in self.entries(logs / "producer.journal", math.inf):
            if what == "appended":
                index, partition, offset = numbers
                assert offset == len(self.log[partition]), "acknowledged out of order"
                self.log[partition].append(Fate(Record(*notes["records"][index]), partition, at))
        assert len(self.fates()) == len(notes["records"]), "a record was never acknowledged"

        journals = sorted(logs.glob("consumer-*.journal"))
        for journal in journals:
            killed = notes["kills"].get(journal.name)
            self.read_consumer(journal, self.seconds(killed) if killed else duration)
        for fate in self.fates():
            fate.handlings.sort()
        for tenures in self.tenures.values():
            tenures.sort(key=lambda tenure: tenure.start)
        for journal in journals:
            self.mark_passed_over(journal)
        for sample in notes["offsets"]:
            for partition, log_start in enumerate(sample["log_start"]):
                mark_lost(self.log[partition][:log_start], self.seconds(sample["at"]))

    def fates(self) -> list[Fate]:
        return [fate for partition in self.log.values() for fate in partition]

    def seconds(self, clock_ns: int) -> float:
        return (clock_ns - self.zero_ns) / 1e9

    def entries(self, journal: Path, until: float) -> Iterator[tuple[float, str, list[int]]]:
        for line in journal.read_text().splitlines():
            clock, what, *numbers = line.split()
            if (at := self.seconds(int(clock))) <= until:
                yield at, what, [int(number) for number in numbers]

    def read_consumer(self, journal: Path, gone: float) -> None:
        held: dict[int, Tenure] = {}
        for at, what, numbers in self.entries(journal, self.duration):
            match what, numbers:
                case "handled", [partition, offset, began]:
                    self.log[partition][offset].handlings.append((self.seconds(began), at))
                case "assigned", [partition]:
                    held[partition] = Tenure(self.numbers[journal.name], at, gone)
                    self.tenures[partition].append(held[partition])
                case "revoked", [partition]:
                    held.pop(partition).end = at
                case "generation", [generation]:
                    self.generations.append((at, generation))

    def mark_passed_over(self, journal: Path) -> None:
        """A consumer passes over the records below those it polls, unless it polled them too."""
        reached: dict[int, int] = defaultdict(int)
        for at, what, numbers in self.entries(journal, self.duration):
            if what == "polled":
                partition, first, count = numbers
                mark_lost(self.log[partition][reached[partition] : first], at)
                reached[partition] = max(reached[partition], first + count)


def mark_lost(fates: list[Fate], at: float) -> None:
    for fate in fates:
        if not fate.handlings:
            fate.lost = min(fate.lost, at)
