"""Awkward streams through the whole worker, each at one size and at ten times that."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from benchmarks import workload
from benchmarks.speed.backlog import KEYS
from benchmarks.speed.contenders import Oddwatch
from benchmarks.speed.runs import Records, cpu_seconds, running
from benchmarks.tables import header, row
from tests.broker import Cluster

FIELDS = 50
WARM_UP_STEPS = 200
WAVE_KEYS = 50_000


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
            seconds = workload.START + workload.STEP_SECONDS * step
            for index, cells in enumerate(values[step].reshape(keys, FIELDS)):
                key, at = f"sensor-{index}", np.sort(rng.permutation(FIELDS)[:present])
                fields = dict(zip(names[at], cells[at].tolist(), strict=True))
                yield key, msgspec.json.encode({"sensor": key, "time": seconds} | fields)

    measured = range(warm_up_steps, len(values))
    return Stream(records(range(warm_up_steps)), records(measured), present)


def ever_new(readings: int) -> Stream:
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
    "A new key in every record": (ever_new, 100_000),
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


def churn(cluster: Cluster, scale: float) -> None:
    """Waves of keys that each send one reading, get a model, and expire."""
    header("Keys come and gone", "CPU µs a key", "MB")
    worker, wave = Oddwatch(f'key = ["sensor"]\nexpire_days = {1 / 86400}'), int(WAVE_KEYS * scale)
    with running(worker, cluster) as run:
        run.backlog([("", b'{"sensor": "first", "value": 1}')])
        began = cpu_seconds(run.process)
        for first in range(0, 20 * wave, wave):
            run.backlog(
                (f"job-{key}", msgspec.json.encode({"sensor": f"job-{key}", "value": 1}))
                for key in range(first, first + wave)
            )
            deadline = time.monotonic() + 60
            while worker.metric("oddwatch_keys_forgotten_total") < run.sent:
                if time.monotonic() > deadline:
                    raise RuntimeError("Some keys were refused, or did not expire")
                time.sleep(0.3)
            if (keys := first + wave) in (2 * wave, 20 * wave):
                cost = (cpu_seconds(run.process) - began) / keys * 1e6
                row(f"{keys:,}", f"{cost:.0f}", f"{run.memory_mb():,.0f}")
