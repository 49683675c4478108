"""The list of a series' views. Each keeps its own state, and gives a few named measures."""

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.engine.memory import wipe
from oddwatch.operators.views import (
    change,
    cycles,
    error,
    level,
    order,
    repeats,
    shapes,
    spread,
    swings,
)
from oddwatch.operators.views.comparison import Lanes

VIEWS = {
    "level": level,
    "change": change,
    "swings": swings,
    "repeats": repeats,
    "spread": spread,
    "error": error,
    "order": order,
    "shapes": shapes,
    "cycles": cycles,
}
LANES = Lanes([each for view in VIEWS.values() for each in view.MEASURES])
PARTS: list[tuple[str, np.dtype]] = [(name, view.STATE) for name, view in VIEWS.items()]


@step
def measure(series: Record, sample: Record, out: Record) -> None:
    level.measure(series["level"], sample, out)
    change.measure(series["change"], sample, out)
    swings.measure(series["swings"], sample, out)
    repeats.measure(series["repeats"], sample, out)
    error.measure(series["error"], sample, out)
    spread.measure(series["spread"], sample, out)
    cycles.measure(series["cycles"], sample, out)
    shapes.measure(series["shapes"], sample, out)
    order.measure(series["order"], sample, out)


@step
def learn(series: Record, sample: Record) -> None:
    """The reading in hand is ordinary."""
    level.learn(series["level"], sample)
    change.learn(series["change"], sample)
    swings.learn(series["swings"], sample)
    repeats.learn(series["repeats"], sample)
    error.learn(series["error"], sample)
    spread.learn(series["spread"], sample)
    cycles.learn(series["cycles"], sample)
    shapes.learn(series["shapes"], sample)
    order.learn(series["order"], sample)


@step
def restart(series: Record, sample: Record, now_at: float) -> None:
    """Empty the short memories, after a fault or a gap. The series now lies at `now_at`."""
    noise = series["spread"]["usual"]
    change.restart(series["change"], now_at, noise)
    swings.restart(series["swings"], now_at)
    spread.restart(series["spread"])
    cycles.restart(series["cycles"], noise)
    shapes.restart(series["shapes"])
    order.restart(series["order"])


@step
def clear(series: Record) -> None:
    """All zeros is a view that knows nothing."""
    wipe(series["change"])
    wipe(series["swings"])
    wipe(series["repeats"])
    wipe(series["spread"])
    wipe(series["error"])
    wipe(series["order"])
    wipe(series["shapes"])
    wipe(series["cycles"])
