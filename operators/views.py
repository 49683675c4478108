"""What is scored of a series: its level, each step, its short mean and spread, and its shape."""

import math

import numpy as np

from operators.jit import Record, step
from operators.lrkde import model as lrkde
from operators.tracds import regimes

LEVEL, STEP, MEAN, SPREAD, SHAPE = range(5)
VIEW_COUNT = 5
WARM_UP = 150  # readings
SHAPE_LENGTH = 8
FAST = 1 / 4

VIEWS = np.dtype(
    [
        ("count", "i8"),
        ("age", "f8"),  # event seconds of learning, with gaps cut short
        ("origin", "f8"),
        ("unit", "f8"),
        ("mean", "f8"),
        ("spread", "f8"),
        ("view", "i4"),  # the strangest, at the last reading
        ("cluster", "i4"),
        ("measures", "f8", (VIEW_COUNT,)),
        ("shape", "f4", (SHAPE_LENGTH,)),
        ("densities", lrkde.density_dtype(32), (VIEW_COUNT,)),
        ("regimes", regimes.regimes_dtype(32, SHAPE_LENGTH)),
    ]
)


@step
def is_ready(views: Record) -> bool:
    return views["count"] >= WARM_UP


@step
def restart(views: Record) -> None:
    views["count"], views["unit"] = 0, 0.0
    for view in range(VIEW_COUNT):
        lrkde.clear(views["densities"][view])
    regimes.clear(views["regimes"])


@step
def observe(views: Record, x: float, in_order: bool) -> float:
    """Score a reading, in nats."""
    measures = views["measures"]
    if views["count"] == 0:
        views["origin"] = views["mean"] = x
        views["spread"] = 0.0
    measures[LEVEL] = x
    if in_order:
        measures[STEP] = x - views["mean"]
        views["spread"] += FAST * (abs(measures[STEP]) - views["spread"])
        views["mean"] += FAST * measures[STEP]
        measures[MEAN], measures[SPREAD] = views["mean"], views["spread"]
        views["unit"] = views["unit"] or abs(x - views["origin"])
        shape = views["shape"]
        for i in range(SHAPE_LENGTH - 1):
            shape[i] = shape[i + 1]
        shape[SHAPE_LENGTH - 1] = min(max((x - views["origin"]) / (views["unit"] or 1), -1e9), 1e9)
        views["cluster"], distance = regimes.nearest(views["regimes"], shape)
        measures[SHAPE] = distance if views["cluster"] >= 0 else 0.0
    score, views["view"] = 0.0, LEVEL
    for view in range(VIEW_COUNT if in_order else 1):
        density = views["densities"][view]
        surprise = lrkde.surprise(density, measures[view])
        if surprise > score and (view < SPREAD or measures[view] > lrkde.quantile(density, 0.5)):
            score, views["view"] = surprise, view
    return max(score - 3.0, 0.0) if is_ready(views) else 0.0


@step
def learn(views: Record, in_order: bool, gap: float, window: float) -> None:
    views["count"] += 1
    views["age"] += gap
    for view in range(VIEW_COUNT if in_order else 1):
        lrkde.learn(views["densities"][view], views["measures"][view], views["age"], window)
    if in_order:
        distance = views["measures"][SHAPE] if views["cluster"] >= 0 else math.inf
        regimes.learn(views["regimes"], views["shape"], views["cluster"], distance, 1 / 8192)


@step
def band(views: Record, trend: Record, out: Record) -> None:
    """The expected value and range, in the user's units."""
    level = views["densities"][LEVEL]
    span = trend["span"] if is_ready(views) else math.nan
    out["expected"] = trend["base"] + span * lrkde.quantile(level, 0.5)
    out["low"] = trend["base"] + span * lrkde.quantile(level, 0.001)
    out["high"] = trend["base"] + span * lrkde.quantile(level, 0.999)


@step
def explain(views: Record, now: Record) -> None:
    now["view"] = views["view"]
    now["measure"] = views["measures"][views["view"]]
    now["usual"] = lrkde.quantile(views["densities"][views["view"]], 0.5)
    now["side"] = 1 if now["value"] > now["expected"] else -1
