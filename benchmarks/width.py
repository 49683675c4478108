"""Mutes, forecasts and episodes, each at one size and at ten times that. No broker is involved."""

import argparse
import math
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np

from benchmarks import workload
from benchmarks.tables import header, row
from oddwatch import Detector
from oddwatch.consumers.detect.shard import Shard
from oddwatch.consumers.records.blocks import cut_block
from oddwatch.consumers.records.commands import Mute, Unmute
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.records.shard_clock import Clock
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.records.snapshots import Floor
from oddwatch.consumers.settings import WorkerSettings
from oddwatch.operators.detector import compile_kernels
from oddwatch.operators.episodes.gatherer import Gatherer
from oddwatch.operators.episodes.notes import Census, Closed, Incident, Opened, Passed
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.settings import DetectionSettings

Work = Callable[[], object]


def fleet(keys: int, steps: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    times = workload.START + workload.STEP_SECONDS * np.arange(steps).repeat(keys)
    names = [f"site/{key}/pump" for key in range(keys)]
    return names * steps, times, workload.series(keys, steps).ravel()


def scheduled_mutes(pattern: str, count: int) -> Work:
    """So many daily mutes in the settings, and as many keys, which send 100 readings each."""
    hours = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(1440)]
    mutes = [
        {"key": pattern.format(n), "start": hours[n % 1439], "end": hours[n % 1439 + 1]}
        for n in range(count)
    ]
    rows = fleet(count, 100)
    return lambda: Detector(mutes=mutes).update(*rows)


def mute_commands(pattern: str, count: int) -> Work:
    """A shard with so many keys takes a mute for each, and then an unmute, one at a time."""
    floor = Floor("", 1, 0, Clock(), msgspec.json.encode(DetectionSettings()), [])
    shard = Shard(0, floor, WorkerSettings(), Layout(1, ""))
    keys = [pattern.format(n) for n in range(count)]
    entries = [
        cut_block(as_readings(*fleet(count, 1)), 0, count, 0.0),
        *(Mute(b"", key, "*", 1e12, "") for key in keys),
        *(Unmute(b"", key, "*") for key in keys),
    ]

    def work() -> None:
        for offset, entry in enumerate(entries):
            shard.read([(offset, seal(entry))], offset + 1, 0.0)
            shard.outbox.clear()

    return work


def forecasts(keys: int, points: int) -> Work:
    detector, (names, times, values) = Detector(), fleet(keys, 600)
    detector.update(names, times, values)
    ahead = times[-1] + np.linspace(1, 6 * 86400, points)
    return lambda: [detector.forecast(key, "value", ahead) for key in names[:keys]]


def episodes(seconds: float, fleet_keys: int, count: int) -> Work:
    """So many keys, of one reading in five minutes, each have an incident within these seconds."""
    notes = []
    for n, at in enumerate(np.random.default_rng(0).uniform(0, seconds, count).tolist()):
        key, incident = f"site/{n}/pump", Incident(str(n), "value", "flow", ["flow"], "low", 9, "")
        notes += [
            Opened(key, at, at, 300.0, [], incident),
            Closed(key, at + 600, 3000.0, incident.id, 9.0),
            Passed(key, at + 3600),
        ]
    notes.sort(key=lambda note: note.time)

    def work() -> None:
        gatherer = Gatherer([Census(0, fleet_keys, fleet_keys, {})])
        for note in notes:
            gatherer.advance(note.time)
            gatherer.take(note, note.time)
            gatherer.changed.clear()
        gatherer.advance(math.inf)

    return work


CASES: dict[str, tuple[Callable[[int], Work], int]] = {
    "Daily mutes, one for each key": (partial(scheduled_mutes, "site/{}/*"), 100),
    "Daily mutes, each beginning with `*`": (partial(scheduled_mutes, "*/{}/*"), 100),
    "Daily mutes, each for all keys": (partial(scheduled_mutes, "*"), 100),
    "Mute commands, by name": (partial(mute_commands, "site/{}/pump"), 100),
    "Mute commands, by pattern": (partial(mute_commands, "site/{}/*"), 100),
    "Forecasts of 100 points": (partial(forecasts, points=100), 50),
    "Points in each of 5 forecasts": (partial(forecasts, 5), 10_000),
    "Episodes in one storm": (partial(episodes, 300, 100_000), 5000),
    "Episodes in a storm that spreads for a day": (partial(episodes, 86400, 50_000), 5000),
    "Episodes by chance, in an hour": (lambda count: episodes(3600, 720 * count, count), 500),
}


def measure(prepare: Callable[[], Work]) -> tuple[float, float]:
    """CPU ms, and the peak MB of Python's and numpy's allocations, which leave out the models."""
    work, began = prepare(), time.process_time()
    work()
    seconds, work = time.process_time() - began, prepare()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return 1e3 * seconds, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.width", description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="run the cases that have it")
    word = parser.parse_args().word.lower()
    compile_kernels()
    header("", "How many", "CPU ms", "MB", "Ten times as many: CPU ms", "MB")
    for name, (prepare, count) in CASES.items():
        if word in name.lower():
            prepare(10)()  # loads its kernels
            small, large = (measure(partial(prepare, size)) for size in (count, 10 * count))
            row(name, f"{count:,}", *small, *large)


if __name__ == "__main__":
    main()
