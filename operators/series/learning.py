"""The one policy of what a series learns.

Readings are learned unless they belong to an incident, so a fault cannot come to look normal. An
incident that has lasted, and has stopped moving, is accepted as the new normal. `drift` says so.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.engine.memory import wipe
from oddwatch.operators.incidents import deciding, lifecycle, precedents
from oddwatch.operators.incidents.lifecycle import ACCEPTED, NONE
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.rules import DAY
from oddwatch.operators.series.quantity import COUNTER
from oddwatch.operators.views import comparison, cycles
from oddwatch.operators.views import spread as spreads
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.comparison import BODY
from oddwatch.operators.views.sample import LOUD, MEAN

PATIENCE_READINGS = 200
PATIENCE_SECONDS = 900.0
CYCLIC_PATIENCE_SECONDS = 3 * DAY  # longer than a weekend
CYCLIC_READINGS = 640  # or this many, if that is sooner
GREAT, MOST_PATIENCES = 4.0, 3.0  # a change of over so many ranges must last longer
RESTLESS_PATIENCES = 4  # after which even a change that keeps moving is accepted
PLATEAU_SHARE = 0.15  # of a change, that it may still move by
SAME_SPREAD = 2.0  # a ratio
GRACE = 64  # readings in which a new normal is only learned
LEVEL, MEASURES = LANES.index["level"], len(LANES.measures)

# An incident as a change that may prove lasting.
LASTING = np.dtype(
    [
        ("start", "f8"),
        ("steady", "i8"),  # readings since it reached its present level, and the time of that
        ("since", "f8"),
        ("plateau", "f8"),
        ("offset", "f8"),  # the mean distance from what was expected, since then
        ("former", "f8"),  # the usual error before a much larger one was accepted, or 0
        ("back", "i8"),  # readings in a row for which it has been that again
        ("grace", "i8"),  # readings left
    ]
)


@step
def follow(
    lasting: Record, readings: int, time: float, level: float, offset: float, slack: float
) -> None:
    """Take a reading of an incident. `level` is smoothed, and may move by `slack` as it likes."""
    if readings <= 1:
        lasting["start"] = time
    moved = abs(level - lasting["plateau"]) > slack + PLATEAU_SHARE * abs(lasting["offset"])
    if moved or readings <= 1:
        # A smoothed level takes a while to arrive.
        lasting["plateau"] = level
        if readings <= 1 or readings > 32:
            lasting["steady"], lasting["since"] = 0, time
    lasting["steady"] += 1
    lasting["offset"] += (offset - lasting["offset"]) / min(lasting["steady"], 64)


@step
def has_lasted(
    lasting: Record, readings: int, time: float, cyclic: bool, size: float, is_stirred: bool
) -> bool:
    seconds = CYCLIC_PATIENCE_SECONDS if cyclic else PATIENCE_SECONDS
    steady = time - lasting["since"]
    long = steady >= seconds or (
        lasting["steady"] >= CYCLIC_READINGS and steady >= PATIENCE_SECONDS
    )
    patience = PATIENCE_READINGS * min(max(size / GREAT, 1.0), MOST_PATIENCES)
    if lasting["steady"] >= patience and long and not is_stirred:
        return True
    # The count alone decides in the end, for readings whose time hardly moves.
    long = (
        time - lasting["start"] >= RESTLESS_PATIENCES * PATIENCE_SECONDS or time == lasting["start"]
    )
    return long and readings >= RESTLESS_PATIENCES * PATIENCE_READINGS


@step
def is_stirred(sample: Record) -> bool:
    """A machine that has only just found another way to go wrong has not settled."""
    return sample["key_rested"] < 0.9 * PATIENCE_READINGS * sample["cadence"]


@step
def is_due(series: Record, sample: Record, time: float) -> bool:
    """Not while it worsens, breaks a limit, or is like a fault that a user has confirmed."""
    case, lasting, spread = series["case"], series["lasting"], series["spread"]
    size = max(abs(lasting["offset"]), spread["size_128"]) / (sample["high"] - sample["low"])
    size = size if size < math.inf else 0.0  # a constant has no range
    cyclic = cycles.is_strong(series["cycles"])
    if not has_lasted(lasting, case["readings"], time, cyclic, size, is_stirred(sample)):
        return False
    others = series["trends"]["incident"]["kind"] + series["limits"]["incident"]["kind"]
    return others == NONE and not precedents.is_known_fault(case["precedents"])


@step
def usual_wander(series: Record) -> float:
    marks = series["reference"]["marks"]
    return marks[BODY, LEVEL] + marks[BODY, LEVEL + MEASURES] + 2 * series["spread"]["size_32"]


@step
def _forget_spread(series: Record, traits: Record, usual: float) -> None:
    """Nearly every measure grows with the noise. Only the cycles and the levels' chain are kept."""
    wipe(series["error"])
    wipe(series["shapes"])
    wipe(series["spread"])
    series["swings"]["usual_swing"] = series["swings"]["swing"]
    series["spread"]["usual"] = usual
    spreads.restart(series["spread"])
    comparison.clear(series["reference"], traits)


@step
def _move_level(series: Record) -> None:
    lrkde.clear(series["level"]["density"])
    series["change"]["baseline"] = series["swings"]["middle"] = series["change"]["mean_64"]
    series["swings"]["stay"] = 0.0
    series["lasting"]["grace"] = GRACE


@step
def accept(series: Record, sample: Record, traits: Record, outbox: Record) -> None:
    """End the incident, and move the model to the series."""
    case, spread, now = series["case"], series["spread"], outbox["now"]
    offset, was = series["lasting"]["offset"], spread["usual"]
    noise = min(spread["size_128"], 1.3 * spread["size_32"])  # a step leaves a trace in the first
    was_open, was_aside = lifecycle.is_open(case["incident"]), case["set_aside"]
    deciding.close(case, ACCEPTED, outbox)
    now["score"], now["of_rate"] = (
        case["incident"]["peak_score"],
        series["quantity"]["sort"] == COUNTER,
    )
    if abs(offset) > 3 * abs(noise - was) or 1 / SAME_SPREAD < noise / was < SAME_SPREAD:
        now["says"], now["side"] = MEAN, math.copysign(1, offset)
        now["measure"] = series["scale"]["origin"] + sample["unit"] * series["change"]["mean_64"]
        now["usual"] = now["measure"] - sample["unit"] * offset
        cycles.lift(series["cycles"], offset * was_aside)
    else:
        size = series["quantity"]["span"] * sample["unit"]
        now["says"], now["measure"], now["usual"] = LOUD, size * noise, size * was
    if was_open:
        lifecycle.announce_drift(case["incident"], outbox)
    if not was_aside:  # it has been learned all along
        return
    _move_level(series)
    if abs(offset) > sample["high"] - sample["low"]:
        for lane in (LEVEL, LEVEL + MEASURES):
            comparison.clear_lane(series["reference"], lane)
    if noise > SAME_SPREAD * was:
        series["lasting"]["former"] = was
        _forget_spread(series, traits, noise)
    elif noise < was / SAME_SPREAD:
        _forget_spread(series, traits, noise)


@step
def look_back(series: Record, traits: Record) -> None:
    """Take an ordinary reading. A series that is as calm as it once was is as sensitive again."""
    lasting, noise = series["lasting"], series["spread"]["size_8"]
    is_back = noise < min(SAME_SPREAD * lasting["former"], series["spread"]["usual"] / SAME_SPREAD)
    lasting["back"] = lasting["back"] + 1 if is_back else 0
    if lasting["back"] >= GRACE // 2:
        series["change"]["mean_64"] = series["change"]["mean_16"]
        _move_level(series)
        _forget_spread(series, traits, lasting["former"])
        lasting["former"] = 0.0
