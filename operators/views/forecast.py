"""What a series should read next: a slow level, two cycles, and what the last readings add."""

import math

import numpy as np

from operators.jit import Record, step
from operators.views import cycles
from operators.views.cycles import CYCLE

LEVEL_READINGS = 500.0  # the level's memory, at the least
LEVEL_SECONDS = 150_000.0  # and long enough not to follow the daily cycle
FIT_READINGS = 2000.0
REACH = 3.0  # root mean squares, beyond which a reading pulls a profile no harder
FAST = 0.25  # the weight of the newest reading in the short mean
MIN_EVIDENCE = 12.0  # n·R² below which the last readings are taken to say nothing of the next
WANDERING = 0.98  # the persistence of a series that does not come back to its level

FORECAST = np.dtype(
    [
        ("level", "f8"),
        ("count", "f8"),
        ("daily_part", "f8"),  # of the forecast for the reading in hand
        ("weekly_part", "f8"),
        ("moved", "f8"),  # their change since the reading before
        ("last", "f8"),  # residual: a reading less level and cycles
        ("mean", "f8"),  # short mean of residuals
        ("carry", "f8"),  # the residual forecast as of the last reading that was no outlier
        ("persistence", "f8"),  # regression weights of `mean` and of `last - mean`
        ("momentum", "f8"),
        ("power", "f8"),  # recent mean square residual
        ("sums", "f8", (7,)),
        ("daily", CYCLE),
        ("weekly", CYCLE),
    ]
)


@step
def baseline(forecast: Record) -> float:
    return forecast["level"] + forecast["daily_part"] + forecast["weekly_part"]


@step
def move_to(forecast: Record, local_time: float) -> None:
    before = forecast["daily_part"] + forecast["weekly_part"]
    forecast["daily_part"] = cycles.predict(forecast["daily"], local_time, 96, 900.0, True)
    forecast["weekly_part"] = cycles.predict(forecast["weekly"], local_time, 168, 3600.0, False)
    # A profile that gains trust takes over a part of the residuals that are remembered.
    reweighed = forecast["daily"]["reweighed"] + forecast["weekly"]["reweighed"]
    forecast["last"] -= reweighed
    forecast["mean"] -= reweighed
    forecast["moved"] = forecast["daily_part"] + forecast["weekly_part"] - before - reweighed


@step
def next_residual(forecast: Record) -> float:
    mean = forecast["mean"]
    return forecast["persistence"] * mean + forecast["momentum"] * (forecast["last"] - mean)


@step
def wanders(forecast: Record) -> bool:
    return forecast["persistence"] > WANDERING


@step
def follow(forecast: Record, residual: float) -> None:
    forecast["last"] = residual
    forecast["mean"] += FAST * (residual - forecast["mean"])


@step
def _fit(forecast: Record, residual: float, keep: float) -> None:
    """Least squares, weighted so that a loud spell counts for no more than a quiet one."""
    mean, lead, sums = forecast["mean"], forecast["last"] - forecast["mean"], forecast["sums"]
    forecast["power"] += (residual**2 - forecast["power"]) / min(sums[6] + 1, 256.0)
    weight = 1 / forecast["power"] if forecast["power"] > 1e-200 else 0.0
    mm = sums[0] = keep * sums[0] + weight * mean * mean
    ml = sums[1] = keep * sums[1] + weight * mean * lead
    ll = sums[2] = keep * sums[2] + weight * lead * lead
    mr = sums[3] = keep * sums[3] + weight * mean * residual
    lr = sums[4] = keep * sums[4] + weight * lead * residual
    rr = sums[5] = keep * sums[5] + weight * residual * residual
    n = sums[6] = keep * sums[6] + 1
    determinant = 1.001 * mm * ll - ml * ml
    if forecast["count"] % 8 == 0 and determinant > 0:
        persistence, momentum = (mr * ll - lr * ml) / determinant, (lr * mm - mr * ml) / determinant
        gain = persistence * mr + momentum * lr
        trust = max(1 - MIN_EVIDENCE * max(rr - gain, 0.0) / (n * gain), 0.0) if gain > 0 else 0.0
        forecast["persistence"] = min(max(trust * persistence, -1.0), 1.1)
        forecast["momentum"] = min(max(trust * momentum, -1.0), 2.5)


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
    forecast["level"] += residual / min(forecast["count"], memory)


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
def found_cycle(forecast: Record, cadence: float) -> bool:
    """True once for each cycle, when it has come to explain most of what there was to explain."""
    return cycles.newly_found(forecast["daily"], cadence, 6 * 3600.0) or cycles.newly_found(
        forecast["weekly"], cadence, 2 * 86400.0
    )


@step
def has_daily_cycle(forecast: Record) -> bool:
    return cycles.explained(forecast["daily"]) > 0.5


@step
def refit(forecast: Record) -> None:
    """Forget how residuals follow one another."""
    for i in range(len(forecast["sums"])):
        forecast["sums"][i] = 0.0


@step
def lift(forecast: Record, offset: float) -> None:
    forecast["level"] += offset
    forecast["last"] = forecast["mean"] = forecast["carry"] = 0.0
    cycles.lift(forecast["daily"], offset)


@step
def clear(forecast: Record) -> None:
    forecast["level"] = forecast["count"] = 0.0
    forecast["last"] = forecast["mean"] = forecast["carry"] = 0.0
    forecast["persistence"] = forecast["momentum"] = 0.0
    refit(forecast)
    cycles.clear(forecast["daily"])
    cycles.clear(forecast["weekly"])
