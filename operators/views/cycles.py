"""Sees a series that departs from what it did at this time on the last days and weeks.

Profiles take every reading, a fault's first day too, and go by the median of their last visits.
So what comes on most days becomes expected, and what comes once does not.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.views.sample import MEAN, VALUE, Measure, present, toward

MEASURES = (
    Measure("daily_4", MEAN, signed=True, instant=True),
    Measure("daily_16", MEAN, signed=True),
    Measure("daily_change", VALUE, signed=True),
    Measure("weekly", MEAN, signed=True),
    Measure("unseen_hour", VALUE, signed=True),
)
DAY_BINS, DAY_BIN_SECONDS, DAYS = 96, 900.0, 5
WEEK_BINS, WEEK_BIN_SECONDS, WEEKS = 168, 3600.0, 3
STRENGTH_SECONDS = 7 * 86400.0


def _profile_dtype(bins: int, visits: int) -> np.dtype:
    return np.dtype(
        [
            ("ends", "f8"),  # the local time at which the current bin does
            ("bin", "i8"),
            ("sum", "f8"),  # of this visit to it
            ("readings", "f8"),
            ("known", "u1", (bins,)),  # visits, up to those that are kept
            ("usual", "f4", (bins,)),
            ("visits", "f4", (bins, visits)),  # the newest first
        ]
    )


STATE = np.dtype(
    [
        ("part", "f8"),  # what the daily profile says of the reading in hand; NaN if nothing
        ("slope", "f8"),  # of the profile, across its bin
        ("place", "f8"),  # the mean place of readings in their bins, from 0 to 1
        ("before", "f8", (3,)),  # residuals
        ("daily_16", "f8"),  # means of the residuals
        ("lately", "f8"),
        ("weekly_4", "f8"),
        ("left", "f8"),  # faded sizes: of the residual, and of the departure from the mean
        ("whole", "f8"),
        ("mean", "f8"),
        ("hour_high", "f8"),  # so far
        ("hour_low", "f8"),
        ("high", "f8"),  # as seen on earlier days, within an hour of now
        ("low", "f8"),
        ("daily", _profile_dtype(DAY_BINS, DAYS)),
        ("weekly", _profile_dtype(WEEK_BINS, WEEKS)),  # of the daily residual
        ("hours_known", "u1", (24,)),
        ("hour_ranges", "f4", (24, 2, DAYS)),  # highs, and lows negated
    ]
)


@step
def bin_number(local_time: float, bin_seconds: float) -> int:
    """Counted from the epoch. A float's own `//` and `%` are several times slower."""
    return math.floor(min(max(local_time / bin_seconds, -1e18), 1e18))


@step
def _push(visits: np.ndarray, value: float) -> None:
    for i in range(len(visits) - 1, 0, -1):
        visits[i] = visits[i - 1]
    visits[0] = value


@step
def _ranked(visits: np.ndarray, known: int, rank: int) -> float:
    """The value that `rank` others exceed."""
    best = -math.inf
    for i in range(known):
        as_high = 0
        for j in range(known):
            as_high += visits[j] >= visits[i]
        best = max(best, visits[i] if as_high > rank else -math.inf)
    return best


@step
def _move(profile: Record, local_time: float, bin_seconds: float) -> bool:
    """True on entering a bin. A visit is learned when it is over, so it cannot predict itself."""
    if profile["ends"] - bin_seconds <= local_time < profile["ends"]:
        return False
    at = profile["bin"]
    if profile["readings"] > 0:
        visits = profile["visits"][at]
        _push(visits, profile["sum"] / profile["readings"])
        known = min(profile["known"][at] + 1, len(visits))
        median = _ranked(visits, known, known // 2)
        if known % 2 == 0:
            median = (median + _ranked(visits, known, known // 2 - 1)) / 2
        profile["known"][at], profile["usual"][at] = known, median
    number = bin_number(local_time, bin_seconds)
    profile["ends"], profile["bin"] = (number + 1) * bin_seconds, number % len(profile["known"])
    profile["sum"] = profile["readings"] = 0.0
    return True


@step
def _slope(daily: Record) -> float:
    """The gentler of the two slopes follows a smooth curve, and leaves a sharp edge sharp."""
    at, usual, known = daily["bin"], daily["usual"], daily["known"]
    before, after = (at + DAY_BINS - 1) % DAY_BINS, (at + 1) % DAY_BINS
    rise, next_rise = usual[at] - usual[before], usual[after] - usual[at]
    if not (known[before] and known[after] and rise * next_rise > 0):
        return 0.0
    return rise if abs(rise) < abs(next_rise) else next_rise


@step
def _change_hour(cycles: Record, old: int, new: int) -> None:
    ranges, known = cycles["hour_ranges"], cycles["hours_known"]
    if cycles["hour_high"] >= cycles["hour_low"] and old >= 0:
        _push(ranges[old, 0], cycles["hour_high"])
        _push(ranges[old, 1], -cycles["hour_low"])
        known[old] = min(known[old] + 1, DAYS)
    cycles["hour_high"], cycles["hour_low"] = -math.inf, math.inf
    cycles["high"] = cycles["low"] = math.nan
    if known[new]:
        high = low = -math.inf
        for near in range(new + 23, new + 26):
            visits = int(known[near % 24])
            high = max(high, _ranked(ranges[near % 24, 0], visits, int(visits > 1)))
            low = max(low, _ranked(ranges[near % 24, 1], visits, int(visits > 1)))
        cycles["high"], cycles["low"] = high, -low


@step
def measure(cycles: Record, sample: Record, out: Record) -> None:
    x, time, daily, weekly = sample["x"], sample["local_time"], cycles["daily"], cycles["weekly"]
    hour = weekly["bin"] % 24 if weekly["ends"] else -1
    if _move(daily, time, DAY_BIN_SECONDS):
        cycles["slope"] = _slope(daily)
        if _move(weekly, time, WEEK_BIN_SECONDS):
            _change_hour(cycles, hour, weekly["bin"] % 24)
    place = 1 - (daily["ends"] - time) / DAY_BIN_SECONDS
    cycles["place"] += (place - cycles["place"]) / min(sample["count"] + 1, 1024)
    part = daily["usual"][daily["bin"]] + cycles["slope"] * (place - cycles["place"])
    cycles["part"] = part if daily["known"][daily["bin"]] else math.nan
    residual, before = x - cycles["part"], cycles["before"]
    out["daily_4"] = present((residual + before[0] + before[1] + before[2]) / 4, residual)
    out["weekly"] = out["daily_16"] = math.nan
    out["daily_change"] = residual - cycles["lately"]
    out["unseen_hour"] = x - min(max(x, cycles["low"]), cycles["high"]) + 0 * cycles["high"]
    if not math.isnan(residual):
        before[0], before[1], before[2] = residual, before[0], before[1]
        cycles["daily_16"] += (residual - cycles["daily_16"]) / 8
        cycles["lately"] += (residual - cycles["lately"]) / 16
        out["daily_16"] = cycles["daily_16"]
        if weekly["known"][weekly["bin"]]:
            cycles["weekly_4"] += (
                residual - weekly["usual"][weekly["bin"]] - cycles["weekly_4"]
            ) / 2.5
            out["weekly"] = cycles["weekly_4"]
    if sample["frozen"] or sample["fault_seconds"] > DAY_BINS * DAY_BIN_SECONDS:
        return
    daily["sum"] += x
    daily["readings"] += 1
    cycles["hour_high"], cycles["hour_low"] = (
        max(cycles["hour_high"], x),
        min(cycles["hour_low"], x),
    )
    if not math.isnan(residual):
        weekly["sum"] += residual
        weekly["readings"] += 1


@step
def learn(cycles: Record, sample: Record) -> None:
    """Keep count of how much of the series the daily profile explains."""
    share = max(1 / sample["count"], min(sample["cadence"] / STRENGTH_SECONDS, 0.1))
    cycles["mean"] += share * (sample["x"] - cycles["mean"])
    if not math.isnan(cycles["part"]):
        residual = sample["x"] - cycles["part"]
        cycles["left"] += share * (abs(residual) - cycles["left"])
        cycles["whole"] += share * (abs(sample["x"] - cycles["mean"]) - cycles["whole"])


@step
def is_strong(cycles: Record) -> bool:
    return cycles["left"] < 0.7 * cycles["whole"]


@step
def restart(cycles: Record, noise: float) -> None:
    before = cycles["before"]
    before[0] = before[1] = before[2] = toward(before[0], 0.0, 2 * noise)
    cycles["weekly_4"] = 0.0
    cycles["daily_16"] = cycles["lately"] = before[0]


@step
def lift(cycles: Record, offset: float) -> None:
    """Move the profiles with a series that has changed its level."""
    daily, ranges = cycles["daily"], cycles["hour_ranges"]
    for at in range(DAY_BINS):
        daily["usual"][at] += offset
        for day in range(DAYS):
            daily["visits"][at, day] = daily["usual"][at]
    for hour in range(24):
        for day in range(DAYS):
            ranges[hour, 0, day] += max(offset, 0.0)
            ranges[hour, 1, day] -= min(offset, 0.0)
    cycles["mean"] += offset
    cycles["before"][0] -= offset
