"""Sees a series leave where it has just been, at several speeds."""

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.sample import MEAN, VALUE, Measure, present, toward

MEASURES = (
    Measure("step", VALUE, signed=True, instant=True),
    Measure("shift", MEAN, signed=True, instant=True),
    Measure("slow_change", MEAN, signed=True),
)
# Means of about so many readings. The baseline is the only one that faults stay out of.
STATE = np.dtype(
    [
        ("before", "f8", (3,)),
        ("mean_16", "f8"),
        ("mean_64", "f8"),
        ("baseline", "f8"),
    ]
)
BASELINE_READINGS = 512


@step
def last_four(change: Record, x: float) -> float:
    return (x + change["before"][0] + change["before"][1] + change["before"][2]) / 4


@step
def measure(change: Record, sample: Record, out: Record) -> None:
    x, before = sample["x"], change["before"]
    change["mean_16"] += (x - change["mean_16"]) / 8
    change["mean_64"] += (x - change["mean_64"]) / 32
    out["step"] = sample["step"]
    out["shift"] = present(last_four(change, x) - change["baseline"], x - change["baseline"])
    out["slow_change"] = change["mean_16"] - change["baseline"]
    before[0], before[1], before[2] = x, before[0], before[1]


@step
def learn(change: Record, sample: Record) -> None:
    change["baseline"] += (sample["x"] - change["baseline"]) / min(
        sample["count"], BASELINE_READINGS
    )


@step
def restart(change: Record, level: float, noise: float) -> None:
    """`level` is about where the series now lies."""
    level = toward(level, change["baseline"], noise)
    change["mean_16"] = change["mean_64"] = level
    for i in range(len(change["before"])):
        change["before"][i] = level
