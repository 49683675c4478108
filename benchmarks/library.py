"""CPU time of `Detector.update`, by batch size and shape, beside River's HalfSpaceTrees.

python -m benchmarks.library
"""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from river import anomaly, preprocessing

from benchmarks import workload
from oddwatch import Detector
from oddwatch.operators.detector import compile_kernels

WARM_UP_STEPS = 600
Batch = tuple[Any, Any, Any]


def batches(values: np.ndarray, steps: range, rows: int, fields: int = 1) -> Iterator[Batch]:
    """The keys report in turn. Each takes `fields` of the columns of `values`."""
    count = values.shape[1] // fields
    keys = [f"sensor-{key}" for key in range(count)] * len(steps)
    times = (workload.START + workload.STEP_SECONDS * np.array(steps)).repeat(count)
    table = values[steps.start : steps.stop].reshape((-1, fields) if fields > 1 else -1)
    for at in range(0, len(keys), rows):
        if rows == 1:
            yield keys[at], float(times[at]), float(table[at])
        else:
            yield keys[at : at + rows], times[at : at + rows], table[at : at + rows]


def microseconds(update: Callable[..., object], work: Iterable[Batch]) -> float:
    """For each reading."""
    prepared = list(work)
    start = time.process_time()
    for batch in prepared:
        update(*batch)
    return 1e6 * (time.process_time() - start) / sum(np.size(batch[2]) for batch in prepared)


def ours(series: int, steps: int, rows: int, fields: int = 1, storm: bool = False) -> float:
    values, detector = workload.series(series, WARM_UP_STEPS + steps), Detector()
    if storm:  # a fresh spike in every tenth reading
        values[WARM_UP_STEPS::10] += 50 * values.std(axis=0)
    for batch in batches(values, range(WARM_UP_STEPS), 200_000 // fields, fields):
        detector.update(*batch)
    measured = range(WARM_UP_STEPS, len(values))
    return microseconds(detector.update, batches(values, measured, rows, fields))


def half_space_trees(series: int, steps: int) -> float:
    models: dict[str, Any] = {}

    def update(key: str, _: float, value: float) -> None:
        if key not in models:
            models[key] = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
        models[key].score_one({"value": value})
        models[key].learn_one({"value": value})

    values = workload.series(series, WARM_UP_STEPS + steps)
    microseconds(update, batches(values, range(WARM_UP_STEPS), 1))
    return microseconds(update, batches(values, range(WARM_UP_STEPS, len(values)), 1))


def new_keys(count: int) -> float:
    values = np.ones((2, count))
    return microseconds(Detector().update, batches(values, range(2), 10_000))


CASES: dict[str, Callable[[], float]] = {
    "1,000 keys, batches of 10,000": lambda: ours(1000, 1500, 10_000),
    "1,000 keys, batches of 100": lambda: ours(1000, 300, 100),
    "10,000 keys, batches of 10,000": lambda: ours(10_000, 200, 10_000),
    "One key, batches of 10,000": lambda: ours(1, 1_000_000, 10_000),
    "20 keys of 50 fields, batches of 10,000": lambda: ours(1000, 1500, 200, fields=50),
    "A spike in every tenth reading": lambda: ours(1000, 100, 10_000, storm=True),
    "50,000 new keys, two readings each": lambda: new_keys(50_000),
    "10 keys, one reading a call": lambda: ours(10, 3000, 1),
    "The same, River HalfSpaceTrees": lambda: half_space_trees(10, 1000),
}

if __name__ == "__main__":
    compile_kernels()
    print("| `Detector.update` | CPU µs a reading |\n|---|---|")
    for name, case in CASES.items():
        print(f"| {name} | {case():.2f} |", flush=True)
