"""Sees a series leave where it has just been, at several speeds."""

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.sample import MEAN, VALUE, Measure

MEASURES = (
    Measure("step", VALUE, signed=True, instant=True),
    Measure("outstanding", VALUE, signed=True),
    Measure("shift", MEAN, signed=True, instant=True),
    Measure("fast_change", MEAN, signed=True),
    Measure("slow_change", MEAN, signed=True),
    Measure("long_mean", MEAN, signed=True, slow=True),
)
# Means of about so many readings. The baseline is the only one that faults stay out of.
STATE = np.dtype(
    [
        ("before", "f8", (3,)),
        ("mean_4", "f8"),
        ("mean_16", "f8"),
        ("mean_64", "f8"),
        ("baseline", "f8"),
        ("clipped_16", "f8"),
        ("reach", "f8"),  # the mean distance from that one
    ]
)
BASELINE_READINGS = 512
CLIP = 3.0  # reaches


@step
def last_four(change: Record, x: float) -> float:
    return (x + change["before"][0] + change["before"][1] + change["before"][2]) / 4


@step
def measure(change: Record, sample: Record, out: Record) -> None:
    x, before = sample["x"], change["before"]
    away = x - change["clipped_16"]
    reach = CLIP * change["reach"] + sample["resolution"]
    clipped = min(max(away, -reach), reach) if sample["count"] > 16 else away
    change["clipped_16"] += clipped / 8
    change["reach"] += (abs(clipped) - change["reach"]) / 16
    change["mean_4"] += (x - change["mean_4"]) / 2.5
    change["mean_16"] += (x - change["mean_16"]) / 8
    change["mean_64"] += (x - change["mean_64"]) / 32
    out["step"], out["outstanding"] = sample["step"], away
    out["shift"] = last_four(change, x) - change["baseline"]
    out["fast_change"] = change["mean_4"] - change["mean_64"]
    out["slow_change"] = change["mean_16"] - change["baseline"]
    out["long_mean"] = change["mean_64"]
    before[0], before[1], before[2] = x, before[0], before[1]


@step
def learn(change: Record, sample: Record) -> None:
    change["baseline"] += (sample["x"] - change["baseline"]) / min(
        sample["count"], BASELINE_READINGS
    )


@step
def restart(change: Record, sample: Record, level: float) -> None:
    """`level` is where the series now lies, with as little noise as is known."""
    change["mean_4"] = change["mean_16"] = change["mean_64"] = change["clipped_16"] = level
    for i in range(len(change["before"])):
        change["before"][i] = level
