"""Sees a series that has stopped varying.

A machine at rest holds one end of its range, such as 0, while a frozen sensor holds any value.
So a run inside the range is also compared with those alone.
"""

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.sample import STUCK, Measure

MEASURES = (
    Measure("run", STUCK, floor=2.0, plain=30.0, slow=True, instant=True),
    Measure("inner_run", STUCK, floor=2.0, plain=30.0, slow=True, instant=True),
)
STATE = np.dtype(
    [
        ("run", "i8"),  # readings in a row that were equal to the one before
        ("low", "f8"),  # the range of ordinary readings, which slowly closes in
        ("high", "f8"),
    ]
)
EDGE = 0.05  # of the range


@step
def measure(repeats: Record, sample: Record, out: Record) -> None:
    repeats["run"] = repeats["run"] + 1 if sample["step"] == 0 else 0
    to_edge = min(sample["x"] - repeats["low"], repeats["high"] - sample["x"])
    out["run"] = repeats["run"]
    out["inner_run"] = repeats["run"] * (to_edge > EDGE * (repeats["high"] - repeats["low"]))


@step
def learn(repeats: Record, sample: Record) -> None:
    closing = (
        min(sample["cadence"] / sample["window"], 0.01) * (repeats["high"] - repeats["low"]) / 8
    )
    repeats["low"] = min(repeats["low"] + closing, sample["x"])
    repeats["high"] = max(repeats["high"] - closing, sample["x"])
