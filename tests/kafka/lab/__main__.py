"""Runs the experiments against a real Kafka on loopback, and adds to their recordings."""

import argparse
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from lab import assignors, broker, diagnosis, recording, scenario
from lab.clients import Launcher
from lab.conductor import Conductor

HOME = Path(__file__).parent.parent
FILES = {file.stem: file for file in sorted((HOME / "experiments").glob("*.toml"))}


def arguments() -> argparse.Namespace:
    known = [*FILES, assignors.NAME, diagnosis.NAME]
    parser = argparse.ArgumentParser(
        prog="tests/kafka/run", description=__doc__, epilog=f"experiments: {', '.join(known)}"
    )
    add = parser.add_argument
    add("names", nargs="*", default=known, metavar="EXPERIMENT", help="default: all")
    add("--out", type=Path, default=HOME, metavar="DIR", help="holds all that is kept")
    add("--logs", type=Path, metavar="DIR", help="a new folder in which to keep every log")
    add("--together", type=int, default=4, metavar="N", help="experiments side by side (4)")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in known]:
        parser.error(f"no experiment named {unknown[0]}; --help lists them")
    if given.together < 1:
        parser.error("--together must be at least 1")
    if given.logs and given.logs.exists():
        parser.error(f"{given.logs} already exists")
    return given


def play(wave: list[scenario.Scenario], launcher: Launcher, logs: Path, out: Path) -> None:
    """Every JVM of the wave is warm before any clock starts, so that none disturbs another."""
    print("playing", ", ".join(each.name for each in wave), flush=True)
    cancelled = threading.Event()
    with ExitStack() as stack:
        conductors = [Conductor(each, launcher, logs / each.name, stack) for each in wave]
        for conductor in conductors:
            conductor.await_ready()
        with ThreadPoolExecutor(len(wave)) as pool:
            try:
                parts = [pool.submit(c.perform, cancelled, out / "samples") for c in conductors]
                for part in as_completed(parts):
                    part.result()
            finally:
                cancelled.set()
    for each in wave:
        entry = recording.summarise(each, logs / each.name)
        recording.append(out / "recordings" / f"{each.name}.jsonl", entry)
        print(f"  {each.name}: {entry['figures']}", flush=True)


def main() -> None:
    given = arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for folder in ("recordings", "samples"):
        (given.out / folder).mkdir(parents=True, exist_ok=True)
    if assignors.NAME in given.names:
        assignors.record(given.out / "recordings" / f"{assignors.NAME}.jsonl")
    scenarios = [scenario.load(file) for name, file in FILES.items() if name in given.names]
    if not scenarios and diagnosis.NAME not in given.names:
        return
    scenarios.sort(key=lambda each: each.duration)

    with tempfile.TemporaryDirectory(prefix="skewsim-logs-") as temporary:
        logs = given.logs or Path(temporary)
        logs.mkdir(parents=True, exist_ok=True)
        with broker.start(logs) as kafka:
            launcher = Launcher(kafka, logs)
            launcher.archive_classes(scenario.load(FILES["crash"]))
            for first in range(0, len(scenarios), given.together):
                play(scenarios[first : first + given.together], launcher, logs, given.out)
            if diagnosis.NAME in given.names:
                diagnosis.record(launcher, logs / diagnosis.NAME, given.out / diagnosis.NAME)


try:
    main()
except KeyboardInterrupt:
    raise SystemExit("interrupted; the broker and its clients are stopped") from None
