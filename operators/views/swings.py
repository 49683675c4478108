"""Sees a series that swings more or less widely than it used to, or fails to swing back.

It needs no period, so it suits a machine's cycle or a pulse as well as a day.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.sample import LOUD, QUIET, STAY, Measure

MEASURES = (
    Measure("stay", STAY, signed=True, floor=4.0, plain=60.0, slow=True),
    Measure("swing", LOUD),
    Measure("still", QUIET, floor=0.1, plain=4.0, slow=True),
)
STATE = np.dtype(
    [
        ("stay", "f4"),  # readings since it crossed its middle; negative below it
        ("lately", "f4"),  # a short mean
        ("swing", "f4"),  # the mean distance from that
        ("middle", "f4"),  # these are long means, faults aside
        ("deviation", "f4"),
        ("usual_swing", "f4"),
    ]
)
MEMORY = 512  # readings
CROSSING = 0.3  # mean deviations beyond the middle


@step
def measure(swings: Record, sample: Record, out: Record) -> None:
    x, side = sample["x"], math.copysign(1.0, swings["stay"])
    crossed = side * (x - swings["middle"]) < -CROSSING * swings["deviation"]
    out["stay"] = swings["stay"] = -side if crossed else swings["stay"] + side
    swings["lately"] += (x - swings["lately"]) / 8
    swings["swing"] += (abs(x - swings["lately"]) - swings["swing"]) / 16
    least = sample["resolution"] + 0.05 * swings["usual_swing"] + 1e-30
    out["swing"] = swings["swing"]
    out["still"] = (swings["usual_swing"] + least) / (swings["swing"] + least)


@step
def learn(swings: Record, sample: Record) -> None:
    x, share = sample["x"], 1 / min(sample["count"], MEMORY)
    swings["middle"] += share * (x - swings["middle"])
    swings["deviation"] += share * (abs(x - swings["middle"]) - swings["deviation"])
    swings["usual_swing"] += share * (swings["swing"] - swings["usual_swing"])


@step
def restart(swings: Record, level: float) -> None:
    swings["stay"], swings["lately"], swings["swing"] = 0.0, level, swings["usual_swing"]
