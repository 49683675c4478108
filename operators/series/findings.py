"""What the views saw, in the user's units."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.series.quantity import COUNTER
from oddwatch.operators.series.scale import is_ready
from oddwatch.operators.tracds import regimes
from oddwatch.operators.views import change
from oddwatch.operators.views.catalogue import LANES
from oddwatch.operators.views.comparison import CLEAN
from oddwatch.operators.views.sample import LOUD, MEAN, ORDER, QUIET, STAY, STUCK

MEASURES = len(LANES.measures)
LEVEL, RUN, LOUD_8 = LANES.index["level"], LANES.index["run"], LANES.index["loud_8"]
SWING, STILL = LANES.index["swing"], LANES.index["still"]

# In an incident the forecast would follow the fault, so what was expected at its start is kept.
EXPECTATION = np.dtype([("x", "f8"), ("part", "f8")])


@step
def expected_x(series: Record, follows_cycle: bool) -> float:
    moved = series["cycles"]["part"] - series["expectation"]["part"]
    return series["expectation"]["x"] + (moved if follows_cycle and not math.isnan(moved) else 0.0)


@step
def in_user_units(series: Record, x: float) -> float:
    scale, quantity = series["scale"], series["quantity"]
    return quantity["base"] + quantity["span"] * (scale["origin"] + scale["unit"] * x)


@step
def band(series: Record, x: float, out: Record) -> None:
    """Set `expected`, `low` and `high` around a forecast."""
    errors, span = series["error"]["band"], series["quantity"]["span"]
    centre = in_user_units(series, x) if is_ready(series["scale"]) else math.nan
    out["low"], out["high"] = centre + span * errors[0], centre + span * errors[2]
    out["expected"] = centre + span * errors[1]


@step
def explain(
    series: Record, sample: Record, values: Record, lane: int, says: int, now: Record
) -> None:
    """Fill in a finding whose band is set, for the lane that leads."""
    reference, quantity = series["reference"], series["quantity"]
    size = quantity["span"] * sample["unit"]
    away = values["lanes"][lane] * (1 if lane < MEASURES else -1)
    now["says"], now["measure"], now["usual"] = says, now["value"], now["expected"]
    if lane % MEASURES == LEVEL:
        edge = reference["centre"][lane] + reference["marks"][CLEAN, lane]
        now["usual"] = in_user_units(series, edge if lane == LEVEL else -edge)
    elif says == MEAN:
        mean = change.last_four(series["change"], series["change"]["before"][0])
        now["measure"] = in_user_units(series, mean)
        now["usual"] = in_user_units(series, mean - away + reference["centre"][lane % MEASURES])
    elif says in (LOUD, QUIET):
        of = SWING if lane in (SWING, STILL) else LOUD_8
        now["measure"], now["usual"] = size * values["lanes"][of], size * reference["centre"][of]
    elif says == STAY:
        now["measure"], now["usual"] = abs(away), in_user_units(series, series["swings"]["middle"])
    elif says == STUCK:
        now["measure"] = series["repeats"]["run"] + 1
        now["usual"] = 1 + reference["centre"][lane] + reference["marks"][CLEAN, lane]
    elif says == ORDER:
        order = series["order"]
        usual = in_user_units(series, regimes.centre(order["regimes"], max(order["usual"], 0), 0))
        noise = min(0.5 * (now["high"] - now["low"]), 0.3 * abs(usual - now["value"]))
        now["measure"], now["usual"] = in_user_units(series, order["points"][0, 0]), usual
        now["expected"], now["low"], now["high"] = usual, usual - noise, usual + noise
    by_mean = says in (MEAN, STAY) or lane % MEASURES == LEVEL
    above = (lane < MEASURES) if by_mean else now["value"] > now["expected"]
    if not now["low"] <= now["value"] <= now["high"]:
        above = now["value"] > now["expected"]
    now["side"] = 1 if above else -1
    now["of_rate"] = quantity["sort"] == COUNTER and says <= MEAN
    if now["of_rate"]:
        if not now["low"] <= now["value"] <= now["high"]:
            now["measure"], now["usual"] = now["value"], now["expected"]
        now["measure"] -= quantity["base"]
        now["usual"] -= quantity["base"]
