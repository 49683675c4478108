"""How rare a reading is by its size alone.

The weighing's inputs are bounded, so it scores a huge fault no higher than a large one, and one
that recurs ever lower. Here the tail of the readings outside faults is carried on as a power law.
"""

import math

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.comparison import BODY, CLEAN
from oddwatch.operators.views.weighing import ORDINARY

_LEVEL, _STEP, _ERROR, _MEAN, _DAILY, _RUN = (
    LANES.index[name] for name in ("level", "step", "error", "slow_change", "daily_16", "inner_run")
)
_MEASURES = len(LANES.measures)
MARGIN = 1.9  # times the ordinary highest, at which a reading is as rare as once a month
MOST_STRETCHES = 512.0  # of which the ordinary highest is the highest
STEEPENING = 1.5  # of the power, from the known tail to the part beyond it
GENTLEST, STEEPEST = 3.0, 13.0
UNCONFIRMED = 3.5  # nats, for a reading that the weighing finds ordinary


@step
def _rarity(reference: Record, lane: int, away: float, least: float) -> float:
    marks = reference["marks"]
    body, highest = marks[BODY, lane] + least, marks[CLEAN, lane] + least
    times = away / (MARGIN * highest + least + 1e-30)
    if not times > 0.25:
        return ORDINARY
    # The highest of so many stretches lies this far beyond the high of a single one.
    nats = STEEPENING * math.log(min(reference["learned"][lane], MOST_STRETCHES))
    power = min(max(nats / math.log(max(highest / (body + 1e-30), 1.01)), GENTLEST), STEEPEST)
    return power * math.log(min(times, 1e30))


@step
def _either_way(reference: Record, values: Record, at: int, resolution: float) -> float:
    """By the wider side, since a tail on one side echoes on the other."""
    away, clean = abs(values["lanes"][at] - reference["centre"][at]), reference["marks"][CLEAN]
    lane = at if clean[at] > clean[at + _MEASURES] else at + _MEASURES
    return _rarity(reference, lane, away, resolution)


@step
def of_level(reference: Record, values: Record, resolution: float) -> float:
    """For a reading that has no forecast."""
    return _either_way(reference, values, _LEVEL, resolution)


@step
def raised(
    rarity: float, reference: Record, values: Record, resolution: float, in_incident: bool
) -> float:
    """A far level, or a long run in a noisy series, needs no more. The means' sizes only add.

    A large error may be a jump between known levels or, in an incident, only the way back.
    """
    most = of_level(reference, values, resolution)
    error = ORDINARY if in_incident else _either_way(reference, values, _ERROR, resolution)
    if most > 0:
        most = max(most, error - UNCONFIRMED)
    if reference["marks"][BODY, _STEP] > 4 * resolution:
        most = max(most, _rarity(reference, _RUN, values["inner_run"], 2.0))
    if rarity <= 0 and most <= UNCONFIRMED:
        return rarity
    for at in (_MEAN, _DAILY):
        most = max(most, _either_way(reference, values, at, resolution))
    # The fewer the readings that a highest rests on, the more often a month passes it.
    youth = math.log(MOST_STRETCHES / min(reference["learned"][_LEVEL] + 1, MOST_STRETCHES))
    return max(rarity, max(most, error) - youth, min(most, 1.0))
