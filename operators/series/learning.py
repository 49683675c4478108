"""The one policy of what a series learns.

Readings are learned unless they belong to an incident, so a fault cannot come to look normal. An
incident that has lasted, and has stopped moving, is accepted as the new normal. `drift` says so.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents import deciding, lifecycle, precedents
from oddwatch.operators.incidents.lifecycle import ACCEPTED, NONE
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.rules import DAY
from oddwatch.operators.series.quantity import COUNTER
from oddwatch.operators.views import cycles
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.comparison import BODY
from oddwatch.operators.views.sample import LOUD, MEAN

PATIENCE_READINGS = 200
PATIENCE_SECONDS = 900.0
CYCLIC_PATIENCE_SECONDS = 3 * DAY  # longer than a weekend
CYCLIC_READINGS = 1000  # or this many, if that is sooner
RESTLESS_PATIENCES = 10  # after which even a change that keeps moving is accepted
PLATEAU_SHARE = 0.15  # of a change, that it may still move by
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
def has_lasted(lasting: Record, readings: int, time: float, cyclic: bool) -> bool:
    seconds = CYCLIC_PATIENCE_SECONDS if cyclic else PATIENCE_SECONDS
    steady = time - lasting["since"]
    long = steady >= seconds or (
        lasting["steady"] >= CYCLIC_READINGS and steady >= PATIENCE_SECONDS
    )
    if lasting["steady"] >= PATIENCE_READINGS and long:
        return True
    # The count alone decides in the end, for readings whose time hardly moves.
    long = time - lasting["start"] >= RESTLESS_PATIENCES * seconds or time == lasting["start"]
    return long and readings >= RESTLESS_PATIENCES * PATIENCE_READINGS


@step
def may_accept(series: Record) -> bool:
    """Not while it worsens, breaks a limit, or is like a fault that a user has confirmed."""
    others = (
        series["trends"]["incident"]["kind"] != NONE or series["limits"]["incident"]["kind"] != NONE
    )
    return not (others or precedents.is_known_fault(series["case"]["precedents"]))


@step
def usual_wander(series: Record) -> float:
    marks = series["reference"]["marks"]
    return marks[BODY, LEVEL] + marks[BODY, LEVEL + MEASURES] + 2 * series["spread"]["size_32"]


@step
def accept(series: Record, sample: Record, outbox: Record) -> None:
    """End the incident, and move the model to the series. Its cycles and shapes are kept."""
    case, spread, now = series["case"], series["spread"], outbox["now"]
    offset, level = series["lasting"]["offset"], series["change"]["mean_64"]
    was_open, size = (
        lifecycle.is_open(case["incident"]),
        series["quantity"]["span"] * sample["unit"],
    )
    deciding.close(case, ACCEPTED, outbox)
    now["score"], now["of_rate"] = (
        case["incident"]["peak_score"],
        series["quantity"]["sort"] == COUNTER,
    )
    if abs(offset) > abs(spread["size_128"] - spread["usual"]):
        now["says"], now["side"] = MEAN, math.copysign(1, offset)
        now["measure"] = series["scale"]["origin"] + sample["unit"] * level
        now["usual"] = now["measure"] - sample["unit"] * offset
    else:
        offset = 0.0  # it is within the noise
        now["says"], now["measure"], now["usual"] = (
            LOUD,
            size * spread["size_128"],
            size * spread["usual"],
        )
    if was_open:
        lifecycle.announce_drift(case["incident"], outbox)
    cycles.lift(series["cycles"], offset)
    lrkde.clear(series["level"]["density"])
    if not 0.5 < spread["size_128"] / spread["usual"] < 2:
        lrkde.clear(series["error"]["density"])
        for hour in range(len(spread["by_hour"])):
            spread["by_hour"][hour] = 0.0
    series["change"]["baseline"], spread["usual"] = level, spread["size_128"]
    series["lasting"]["grace"] = GRACE
