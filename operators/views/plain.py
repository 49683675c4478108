"""How plain a fault is: how many times further it goes than the readings outside faults do.

The weighing knows what a series has done before, faults included, and its inputs are bounded. So a
fault that recurs comes to score low, and a huge one no higher than a large one. This puts both
right, where ordinary readings have a sharp edge to stand out from.
"""

import math

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.comparison import BODY, CLEAN

_LEVEL, _DAILY, _ERROR, _RUN = map(LANES.index.__getitem__, ("level", "daily", "error", "inner_run"))
_MEASURES = len(LANES.measures)
RATIO = 2.0  # times the highest, at which a fault is as rare as once a month
NATS = 9.0  # more, for each factor of e
LONGER = 1.6  # and so much more for a run of equal values, whose lengths vary more
SHARP = 3.2  # times the body, within which the highest is an edge and no tail


@step
def _times(reference: Record, values: Record, at: int, resolution: float) -> tuple[float, bool]:
    """For a signed measure. Also whether the edge on its side is sharp."""
    away = values["lanes"][at] - reference["centre"][at]
    lane = at if away > 0 else at + _MEASURES
    highest = reference["marks"][CLEAN, lane]
    times = abs(away) / (highest + 2 * resolution + 1e-30)
    return times if times > 0 else 0.0, highest <= SHARP * reference["marks"][BODY, lane]


@step
def _nats(times: float) -> float:
    return NATS * math.log(min(max(times, 0.05), 1e30) / RATIO)


@step
def of_level(reference: Record, values: Record, resolution: float) -> float:
    """The rarity of a reading that has no forecast."""
    return _nats(_times(reference, values, _LEVEL, resolution)[0])


@step
def raised(rarity: float, reference: Record, values: Record, resolution: float) -> float:
    error, is_sharp = _times(reference, values, _ERROR, resolution)
    run = values["inner_run"] / (reference["marks"][CLEAN, _RUN] + reference["centre"][_RUN] + 2)
    if run > 1:
        rarity = max(rarity, min(_nats(run / LONGER), NATS))
    if rarity <= 0 and error <= RATIO:
        return rarity
    level, _ = _times(reference, values, _LEVEL, resolution)
    daily, _ = _times(reference, values, _DAILY, resolution)
    if is_sharp:
        rarity = max(rarity, _nats(min(error, max(level, daily))))
    return max(rarity, 0.5 * rarity + _nats(max(error, level, daily))) if rarity > 0 else rarity
