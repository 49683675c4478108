"""Awkward streams through the whole worker, each at one size and at ten times that."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks import workload
from benchmarks.speed.backlog import KEYS
from benchmarks.speed.contenders import Oddwatch
from benchmarks.speed.runs import Records, running
from benchmarks.tables import header, row
from tests.broker import Cluster

FIELDS = 50
WARM_UP_STEPS = 200


class Stream(NamedTuple):
    warm_up: Records
    measured: Records
    readings_each: int = 1


def _plain(values: np.ndarray) -> Stream:
    warm_up, measured = range(WARM_UP_STEPS), range(WARM_UP_STEPS, len(values))
    return Stream(workload.records(values, warm_up), workload.records(values, measured))


def hot_key(readings: int) -> Stream:
    return _plain(workload.series(1, WARM_UP_STEPS + readings))


def storm(readings: int) -> Stream:
    """Every key spikes at once, and is then calm for long enough that its incident closes."""
    values = workload.series(KEYS, WARM_UP_STEPS + readings // KEYS)
    values[WARM_UP_STEPS::50] += 50 * values.std(axis=0)
    return _plain(values)


def wide(readings: int, present: int = FIELDS) -> Stream:
    keys, rng = KEYS // FIELDS, np.random.default_rng(0)
    warm_up_steps = WARM_UP_STEPS * FIELDS // present
    values = workload.series(KEYS, warm_up_steps + readings // (keys * present))
    names = np.array([f"field_{number}" for number in range(FIELDS)], object)

    def records(steps: range) -> Iterator[tuple[str, bytes]]:
        for step in steps:
            time = workload.START + workload.STEP_SECONDS * step
            for index, cells in enumerate(values[step].reshape(keys, FIELDS)):
                key, at = f"sensor-{index}", np.sort(rng.permutation(FIELDS)[:present])
                fields = dict(zip(names[at], cells[at].tolist(), strict=True))
                yield key, msgspec.json.encode({"sensor": key, "time": time} | fields)

    measured = range(warm_up_steps, len(values))
    return Stream(records(range(warm_up_steps)), records(measured), present)


def short_lived(readings: int) -> Stream:
    values = workload.series(readings, 1)
    return Stream([("first", b'{"value": 1}')], workload.records(values, range(1)))


def garbage(readings: int) -> Stream:
    records = workload.records(workload.series(KEYS, readings // KEYS), range(readings // KEYS))
    return Stream([("first", b'{"value": 1}')], ((key, value[:-5]) for key, value in records))


SHAPES: dict[str, tuple[Callable[[int], Stream], int]] = {
    "One hot key": (hot_key, 200_000),
    "50 fields a record": (wide, 400_000),
    "Sparse: any 5 of 50 fields": (lambda readings: wide(readings, 5), 100_000),
    "A storm: all keys spike every 50 readings": (storm, 200_000),
    "A new key in every record": (short_lived, 100_000),
    "Only dead letters": (garbage, 100_000),
}


def shapes(cluster: Cluster, scale: float) -> None:
    header("Stream", "Readings", "CPU µs a reading", "MB", "At ten times: µs", "MB")
    for name, (make, readings) in SHAPES.items():
        cells, readings = [], int(readings * scale)
        for size in (readings, 10 * readings):
            stream = make(size)
            with running(Oddwatch(), cluster) as run:
                run.backlog(stream.warm_up, stream.readings_each)
                cost = run.backlog(stream.measured, stream.readings_each)
            cells += [f"{cost.cpu_us:.1f}", f"{cost.memory_mb:,.0f}"]
        row(name, f"{readings:,}", *cells)
