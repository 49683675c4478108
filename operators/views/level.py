"""Sees a value outside the usual ones or, by LR-KDE, in a gap between them."""

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.views.sample import VALUE, Measure, surprise

MEASURES = (
    Measure("level", VALUE, signed=True, instant=True),
    Measure("level_surprise", VALUE, floor=1.0, plain=14.0),
)
STATE = np.dtype([("density", lrkde.density_dtype(32))])


@step
def measure(level: Record, sample: Record, out: Record) -> None:
    out["level"] = sample["x"]
    out["level_surprise"] = surprise(level["density"], sample["value"])


@step
def learn(level: Record, sample: Record) -> None:
    if not sample["rehearsed"]:  # the first readings were learned as they came
        lrkde.learn(level["density"], sample["value"], sample["age"], sample["window"])
