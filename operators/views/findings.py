"""What the views saw, in the user's units."""

import math

from oddwatch.operators.counters import COUNTER
from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.lrkde import model as lrkde
from oddwatch.operators.tracds import regimes
from oddwatch.operators.views import LEVEL, MEAN, ORDER, RANK, RATE, SPREAD, STEP, forecast
from oddwatch.operators.views.model import RELEARN, is_ready

TAIL = 0.001  # of the mass, outside each side of a band


@step
def band(views: Record, trend: Record, out: Record) -> None:
    """Set `expected`, `low` and `high` for the reading in hand."""
    ahead, densities = views["forecast"], views["densities"]
    expected = views["origin"] + forecast.baseline(ahead) + ahead["carry"]
    view = STEP if lrkde.weight(densities[STEP]) >= RELEARN else LEVEL
    centre = expected if view == STEP else 0.0
    low = high = middle = 0.0
    for i in range(3):
        low, middle = middle, high
        high = centre + lrkde.quantile(densities[view], TAIL + i * (0.5 - TAIL))
    # No series is expected where it has never been, unless it is always breaking new ground.
    seen = views["extremes"][LEVEL]
    floor, ceiling = views["origin"] + seen["low"], views["origin"] + seen["high"]
    if math.isnan(middle):
        low, middle, high = floor, views["origin"] + seen["centre"], ceiling
    elif not forecast.wanders(ahead):
        middle = min(max(middle, floor), ceiling)
        low, high = min(max(low, floor), middle), max(min(high, ceiling), middle)
    span = trend["span"] if is_ready(views) else math.nan
    out["expected"] = trend["base"] + span * middle
    out["low"], out["high"] = trend["base"] + span * low, trend["base"] + span * high


@step
def explain(views: Record, trend: Record, now: Record) -> None:
    """Fill in a finding whose band is set."""
    view, measures, ahead = views["view"], views["measures"], views["forecast"]
    now["view"], now["measure"], now["usual"] = view, now["value"], now["expected"]
    base, span = trend["base"] + trend["span"] * views["origin"], trend["span"]
    if view == LEVEL and now["low"] <= now["value"] <= now["high"]:
        now["usual"] = base + span * views["extremes"][LEVEL]["centre"]
    elif view in (MEAN, RANK):
        usual = forecast.baseline(ahead)
        now["measure"] = base + span * (usual + measures[MEAN])
        now["usual"] = base + span * (usual if view == MEAN else views["extremes"][LEVEL]["centre"])
    elif view == SPREAD:
        now["measure"] = span * measures[SPREAD]
        now["usual"] = span * views["extremes"][SPREAD]["centre"]
    elif view == ORDER:
        unit, noise = span * views["regime_unit"], 0.5 * (now["high"] - now["low"])
        now["measure"] = base + unit * views["regime_points"][0, 0]
        now["usual"] = base + unit * regimes.centre(views["levels"], views["usual_regime"], 0)
        noise = min(noise, 0.3 * abs(now["usual"] - now["value"]))
        now["expected"], now["low"], now["high"] = (
            now["usual"],
            now["usual"] - noise,
            now["usual"] + noise,
        )
    by_mean = view in (LEVEL, MEAN, RANK)
    above = now["measure"] > now["usual"] if by_mean else now["value"] > now["expected"]
    now["side"] = 1 if above else -1
    if trend["sort"] == COUNTER and view <= RANK:
        if not now["low"] <= now["value"] <= now["high"]:
            now["measure"], now["usual"] = now["value"], now["expected"]
        now["view"] = RATE
        now["measure"] -= trend["base"]
        now["usual"] -= trend["base"]
