"""How plain a fault is: how many times further it goes than the readings outside faults do.

The weighing knows what a series has done before, faults included, and its inputs are bounded. So a
fault that recurs comes to score low, and a huge one no higher than a large one. This puts both
right.
"""

import math

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.comparison import BODY, CLEAN, FIRST, FOURTH

_LEVEL, _STEP, _MEAN, _DAILY, _ERROR, _RUN = (
    LANES.index[name] for name in ("level", "step", "slow_change", "daily", "error", "inner_run")
)
_MEASURES = len(LANES.measures)
RATIO = 1.9  # times the highest, at which a fault is as rare as once a month
UNHEARD_OF = 3.0  # times all that a series has done, at which a sudden reading is a fault in any
NATS = 9.0  # more, for each factor of e
RECURRING = 2.0  # the most that standing out from ordinary readings alone can give
# That counts only where those have an edge, and no tail: a highest within so many times the body,
# or no run longer than this.
SHARP, SHORT_RUN = 3.1, 8.0
EDGE = 1.9  # times the body. Normal noise reaches this, though a young series may not have yet
STEADY = 0.3  # a mean that moves less than this, against the errors, belongs to a level with noise
SMOOTH_EDGE = 4.0  # the same for a mean, whose highs lie closer to its centre


@step
def _times(reference: Record, values: Record, at: int, mark: int, resolution: float) -> float:
    """For a signed measure, against a mark or its ordinary highest, whichever is further."""
    away, marks = values["lanes"][at] - reference["centre"][at], reference["marks"]
    lane = at if away > 0 else at + _MEASURES
    times = abs(away) / (max(marks[CLEAN, lane], marks[mark, lane]) + 2 * resolution + 1e-30)
    return times if times > 0 else 0.0


@step
def _past_edge(reference: Record, values: Record, at: int, edge: float, resolution: float) -> float:
    """Times the edge of a signed measure, or 0 if it has none."""
    away, marks = values["lanes"][at] - reference["centre"][at], reference["marks"]
    lane = at if away > 0 else at + _MEASURES
    body, highest = marks[BODY, lane], marks[CLEAN, lane]
    if not highest < SHARP * edge / EDGE * body:
        return 0.0
    return abs(away) / (max(edge * body, 0.85 * highest) + resolution)


@step
def _nats(times: float) -> float:
    return NATS * math.log(min(max(times, 0.05), 1e30) / RATIO)


@step
def of_level(reference: Record, values: Record, resolution: float) -> float:
    """The rarity of a reading that has no forecast."""
    return _nats(_times(reference, values, _LEVEL, CLEAN, resolution))


@step
def raised(rarity: float, reference: Record, values: Record, resolution: float) -> float:
    marks, times = reference["marks"], 0.0
    is_noisy = marks[BODY, _STEP] > 4 * resolution
    longest = reference["centre"][_RUN] + marks[CLEAN, _RUN]
    if longest <= SHORT_RUN and is_noisy:
        times = values["inner_run"] / (2 * longest + 3)
    # Where a series jumps between its own levels, neither the error nor the mean says enough.
    level = _times(reference, values, _LEVEL, CLEAN, resolution)
    level = max(level, _times(reference, values, _DAILY, CLEAN, resolution))
    if level > 1.25 and is_noisy:
        times = max(times, _past_edge(reference, values, _ERROR, EDGE, resolution))
        if marks[BODY, _MEAN] < STEADY * marks[BODY, _ERROR]:
            times = max(times, _past_edge(reference, values, _MEAN, SMOOTH_EDGE, resolution))
    if level > UNHEARD_OF:
        record = _times(reference, values, _LEVEL, FIRST, resolution) * RATIO / UNHEARD_OF
        times = max(times, min(record, _times(reference, values, _ERROR, FIRST, resolution)))
    if times > RATIO:
        rarity = max(rarity, min(_nats(times), RECURRING))
    if rarity <= 0:
        return rarity
    most = RATIO
    for at in (_LEVEL, _DAILY, _ERROR, _MEAN):
        most = max(most, _times(reference, values, at, FOURTH, resolution))
    return rarity + _nats(most)
