"""What a series should read next: a slow level, two cycles, and what the last readings add."""

import math

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.rules import DAY
from oddwatch.operators.views import cycles
from oddwatch.operators.views.cycles import DAY_BIN_SECONDS, DAY_BINS, WEEK_BIN_SECONDS, WEEK_BINS

LEVEL_READINGS = 500.0  # the level's memory, at the least
LEVEL_SECONDS = 150_000.0  # and long enough not to follow the daily cycle
FIT_READINGS = 2000.0
REACH = 3.0  # root mean squares, beyond which a reading pulls a profile no harder
FAST = 0.25  # the weight of the newest reading in the short mean
SLOW = 1 / 32  # and in the long one
MIN_EVIDENCE = 12.0  # n·R² below which the last readings are taken to say nothing of the next
MIN_SLOW_EVIDENCE = 3.0  # the same for the long mean, which adds little noise if it is wrong
WANDERING = 0.98  # the persistence of a series that does not come back to its level
RIDGE = 1.001  # so that terms which move as one can still be solved for
MEAN, LEAD, LONG, NEXT = range(4)  # the terms of the regression, and the residual that they predict

FORECAST = np.dtype(
    [
        ("level", "f8"),
        ("shift", "f8"),  # a step of the first day, which may yet prove to be part of a cycle
        ("count", "i8"),
        ("daily_part", "f8"),  # of the forecast for the reading in hand
        ("weekly_part", "f8"),
        ("moved", "f8"),  # their change since the reading before
        ("last", "f8"),  # residual: a reading less level and cycles
        ("mean", "f8"),  # short mean of residuals
        ("slow", "f8"),  # and a long one
        ("carry", "f8"),  # the residual forecast as of the last reading that was no outlier
        ("persistence", "f8"),  # regression weights of `mean` and of `last - mean`
        ("momentum", "f8"),
        ("inertia", "f8"),  # and of `slow`
        ("power", "f8"),  # recent mean square residual
        ("fitted", "f8"),  # faded readings
        ("sums", "f8", (4, 4)),  # of the terms' products
        ("daily", cycles.cycle_dtype(DAY_BINS)),
        ("weekly", cycles.cycle_dtype(WEEK_BINS)),
    ]
)


@step
def baseline(forecast: Record) -> float:
    return forecast["level"] + forecast["shift"] + forecast["daily_part"] + forecast["weekly_part"]


@step
def move_to(forecast: Record, local_time: float) -> None:
    before = forecast["daily_part"] + forecast["weekly_part"]
    daily, weekly = forecast["daily"], forecast["weekly"]
    forecast["daily_part"] = cycles.predict(daily, local_time, DAY_BINS, DAY_BIN_SECONDS, True)
    forecast["weekly_part"] = cycles.predict(weekly, local_time, WEEK_BINS, WEEK_BIN_SECONDS, False)
    # A profile that gains trust takes over from the shift, or else from the remembered residuals.
    reweighed = daily["reweighed"] + weekly["reweighed"]
    taken = min(max(reweighed, min(forecast["shift"], 0.0)), max(forecast["shift"], 0.0))
    forecast["shift"] -= taken
    forecast["last"] -= reweighed - taken
    forecast["mean"] -= reweighed - taken
    forecast["slow"] -= reweighed - taken
    forecast["moved"] = forecast["daily_part"] + forecast["weekly_part"] - before - reweighed


@step
def next_residual(forecast: Record) -> float:
    mean = forecast["mean"]
    quick = forecast["persistence"] * mean + forecast["momentum"] * (forecast["last"] - mean)
    return quick + forecast["inertia"] * forecast["slow"]


@step
def retention(forecast: Record) -> float:
    """The share of a lasting residual that is expected to stay."""
    return min(max(forecast["persistence"] + forecast["inertia"], 0.0), 1.0)


@step
def wanders(forecast: Record) -> bool:
    return forecast["persistence"] > WANDERING


@step
def follow(forecast: Record, residual: float) -> None:
    forecast["last"] = residual
    forecast["mean"] += FAST * (residual - forecast["mean"])
    forecast["slow"] += SLOW * (residual - forecast["slow"])


@step
def _trust(gain: float, total: float, readings: float, evidence: float) -> float:
    """0 to 1, for a term that explains this much of a sum of squares."""
    return max(1 - evidence * max(total - gain, 0.0) / (readings * gain), 0.0) if gain > 0 else 0.0


@step
def _on_quick_terms(sums: NDArray[np.float64], term: int) -> tuple[float, float, float]:
    """Regress a term on the short mean and the lead. Also returns the squares that they explain."""
    mm, ml, ll = RIDGE * sums[MEAN, MEAN], sums[MEAN, LEAD], sums[LEAD, LEAD]
    mt, lt, determinant = sums[MEAN, term], sums[LEAD, term], mm * ll - ml * ml
    by_mean, by_lead = (mt * ll - lt * ml) / determinant, (lt * mm - mt * ml) / determinant
    return by_mean, by_lead, by_mean * mt + by_lead * lt


@step
def _solve(forecast: Record) -> None:
    """Fit the two quick terms, and then the long mean to what they leave."""
    sums, readings = forecast["sums"], forecast["fitted"]
    persistence, momentum, gain = _on_quick_terms(sums, NEXT)
    by_mean, by_lead, known = _on_quick_terms(sums, LONG)
    product = sums[LONG, NEXT] - by_mean * sums[MEAN, NEXT] - by_lead * sums[LEAD, NEXT]
    inertia = min(max(product / (RIDGE * sums[LONG, LONG] - known), 0.0), 1.1)
    inertia *= _trust(inertia * product, sums[NEXT, NEXT] - gain, readings, MIN_SLOW_EVIDENCE)
    inertia *= readings * SLOW > 2  # until then the long mean has hardly moved
    trust = _trust(gain, sums[NEXT, NEXT], readings, MIN_EVIDENCE)
    forecast["inertia"] = inertia
    forecast["persistence"] = min(max(trust * persistence - inertia * by_mean, -1.0), 1.1)
    forecast["momentum"] = min(max(trust * momentum - inertia * by_lead, -1.0), 2.5)


@step
def _fit(forecast: Record, residual: float, keep: float) -> None:
    """Least squares, weighted so that a loud spell counts for no more than a quiet one."""
    mean, sums = forecast["mean"], forecast["sums"]
    terms = (mean, forecast["last"] - mean, forecast["slow"], residual)
    forecast["power"] += (residual**2 - forecast["power"]) / min(forecast["fitted"] + 1, 256.0)
    forecast["fitted"] = keep * forecast["fitted"] + 1
    weight = 1 / forecast["power"] if forecast["power"] > 1e-200 else 0.0
    for i in range(len(terms)):
        for j in range(len(terms)):
            sums[i, j] = keep * sums[i, j] + weight * terms[i] * terms[j]
    squares = (sums[MEAN, MEAN], sums[LEAD, LEAD], sums[LONG, LONG])
    # Beside one huge reading, the terms are too small or too large to multiply.
    if forecast["count"] % 8 == 0 and min(squares) > 1e-50 and max(squares) < 1e50:
        _solve(forecast)


@step
def learn(forecast: Record, x: float, cadence: float) -> None:
    """Learn a reading. Call it before `follow`."""
    daily, weekly = forecast["daily"], forecast["weekly"]
    forecast["count"] += 1
    memory = max(LEVEL_READINGS, LEVEL_SECONDS / max(cadence, 0.1))
    keep = 1 - LEVEL_READINGS / (FIT_READINGS * memory)
    residual = x - baseline(forecast)
    _fit(forecast, residual, keep)
    cycles.judge(daily, x - forecast["level"] - forecast["weekly_part"], keep)
    cycles.judge(weekly, x - forecast["level"] - forecast["daily_part"], keep)
    reach = REACH * math.sqrt(forecast["power"])
    cycles.record(daily, x, reach)
    if cycles.visited(daily):
        cycles.record(weekly, x - forecast["level"] - forecast["daily_part"], reach)
    share = 1 / min(forecast["count"], memory)
    forecast["level"] += share * (residual + forecast["shift"])
    forecast["shift"] -= share * forecast["shift"]


@step
def learn_outlier(forecast: Record, x: float, taught: bool) -> None:
    """The first weekend is an incident, but it must be remembered for the next to be expected."""
    weekly, departure = forecast["weekly"], x - forecast["level"] - forecast["daily_part"]
    if taught or not cycles.visited(forecast["daily"]):
        cycles.record(forecast["daily"], x, REACH * math.sqrt(forecast["power"]))
    if not cycles.visited(forecast["daily"]):
        return
    swing = x - forecast["level"] - forecast["weekly_part"]
    if abs(swing - forecast["daily"]["swing"]) < 0.5 * abs(swing):
        cycles.judge(forecast["daily"], swing, 1.0)
    if not cycles.visited(weekly):
        cycles.record(weekly, departure, math.inf)
    elif abs(departure - weekly["swing"]) < 0.5 * abs(departure):
        cycles.judge(weekly, departure, 1.0)


@step
def found_cycle(forecast: Record, cadence: float) -> float:
    """A cycle's period, once, when it has come to explain most of what there was to explain."""
    if cycles.newly_found(forecast["daily"], cadence, DAY / 4):
        return DAY
    return 7 * DAY * cycles.newly_found(forecast["weekly"], cadence, 2 * DAY)


@step
def has_daily_cycle(forecast: Record) -> bool:
    return cycles.is_strong(forecast["daily"])


@step
def refit(forecast: Record) -> None:
    """Forget how residuals follow one another."""
    forecast["fitted"] = 0.0
    for i in range(4):
        for j in range(4):
            forecast["sums"][i, j] = 0.0


@step
def lift(forecast: Record, offset: float) -> None:
    """Follow a lasting step. One on the first day stays in the profile, in case it comes daily."""
    forecast["last"] = forecast["mean"] = forecast["slow"] = forecast["carry"] = 0.0
    if cycles.visited(forecast["daily"]):
        forecast["level"] += offset
        cycles.lift(forecast["daily"], offset)
    else:
        forecast["shift"] += offset


@step
def clear(forecast: Record) -> None:
    forecast["level"] = forecast["shift"] = forecast["count"] = 0
    forecast["last"] = forecast["mean"] = forecast["slow"] = forecast["carry"] = 0.0
    forecast["persistence"] = forecast["momentum"] = forecast["inertia"] = 0.0
    refit(forecast)
    cycles.clear(forecast["daily"])
    cycles.clear(forecast["weekly"])
