"""A fleet of realistic series: cycles, drift, counts, skew, rounding and a few anomalies."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

START = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
STEP_SECONDS = 300
DAY_STEPS = 86_400 // STEP_SECONDS
ANOMALY_CHANCE = 2e-4  # that a spike or a level shift begins at a reading
SHIFT_STEPS = 30


def series(
    keys: int, steps: int, seed: int = 0, anomaly_chance: float = ANOMALY_CHANCE
) -> NDArray[np.float64]:
    """Values by step and key. The keys take turns among five families."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((steps, keys))
    day = np.sin(2 * np.pi * (np.arange(steps)[:, None] / DAY_STEPS + rng.random(keys)))
    correlated = noise.copy()
    for step in range(1, steps):
        correlated[step] += 0.8 * correlated[step - 1]
    families = (
        lambda k: np.round(70 + 4 * day[:, k] + 0.5 * correlated[:, k], 1),  # a temperature
        lambda k: np.round(500 + 0.2 * noise[:, k].cumsum(axis=0), 2),  # a wandering level
        lambda k: rng.poisson(30 + 15 * day[:, k]),  # a count
        lambda k: np.round(np.exp(3 + 0.5 * noise[:, k]), 3),  # a latency
        lambda k: np.round(900 + 3 * noise[:, k]),  # a coarse, steady gauge
    )
    values = np.empty((steps, keys))
    for index, family in enumerate(families):
        columns = slice(index, None, len(families))
        values[:, columns] = family(columns)
    jumps = np.ceil(8 * values.std(axis=0))
    for step, key in np.argwhere(rng.random((steps, keys)) < anomaly_chance):
        values[step : step + rng.choice([1, SHIFT_STEPS]), key] += jumps[key]
    return values.round(3)


def records(values: NDArray[np.float64], steps: range) -> Iterator[tuple[str, bytes]]:
    """The key and flat JSON of each reading. The keys report in turn, spread over each step."""
    keys = [f"sensor-{index}" for index in range(values.shape[1])]
    delays = np.arange(len(keys)) * STEP_SECONDS // len(keys)
    seconds, places = (each.tolist() for each in np.unique(delays, return_inverse=True))
    for step in steps:
        start = START + STEP_SECONDS * step
        times = [datetime.fromtimestamp(start + second, UTC) for second in seconds]
        for key, place, value in zip(keys, places, values[step].tolist(), strict=True):
            yield key, msgspec.json.encode({"sensor": key, "time": times[place], "value": value})


def write_csv(path: Path, steps: int, keys: int) -> None:
    with path.open("w") as file:
        file.write("sensor,time,value\n")
        for step, values in enumerate(series(keys, steps)):
            moment = np.datetime64(int(START) + step * STEP_SECONDS, "s")
            row = f"sensor-{{}},{moment}Z,{{}}\n".format
            file.writelines(map(row, range(keys), values.tolist()))
