"""A daily or weekly profile, which counts only as far as it has proved to predict."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step

DAY_BINS, DAY_BIN_SECONDS = 96, 900.0
WEEK_BINS, WEEK_BIN_SECONDS = 168, 3600.0
MEMORY_PERIODS = 8.0
KNOWN_VISITS = 2
STRONG = 0.5  # of the variance; a cycle that explains this changes what residuals mean
MIN_EVIDENCE = 14.0  # the squared t-statistic below which a profile is taken for noise


def cycle_dtype(bins: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("ends", "f8"),  # the local time at which the current bin does
            ("height", "f8"),  # of the profile in that bin, above its mean
            ("slope", "f8"),
            ("trust", "f8"),  # 0 to 1
            ("weight", "f8"),  # the trust that the last forecast used
            ("reweighed", "f8"),  # how far a change in it moved that forecast
            ("swing", "f8"),  # what the profile says of the reading in hand
            ("place", "f8"),  # of that reading in its bin, 0 to 1
            ("usual_place", "f8"),
            ("sum", "f8"),  # of this visit to the bin
            ("readings", "f8"),
            ("xy", "f8"),  # faded sums, for regressing the series on the profile
            ("xx", "f8"),
            ("yy", "f8"),
            ("n", "f8"),
            ("roughness", "f8"),  # the same, of squared changes in the error
            ("error", "f8"),
            ("departure", "f8"),
            ("total", "f8"),  # of the profile, over the bins that have been visited
            ("squares", "f8"),
            ("found", "i8"),
            ("known", "i4"),
            ("bin", "i4"),
            ("visits", "u1", (bins,)),
            ("profile", "f8", (bins,)),
        ]
    )


@step
def bin_number(local_time: float, bin_seconds: float) -> int:
    """Counted from the epoch. A float's own `//` and `%` are several times slower."""
    return math.floor(min(max(local_time / bin_seconds, -1e18), 1e18))


@step
def _close_bin(cycle: Record) -> None:
    """A visit is learned when it is over, so that it cannot predict itself."""
    at = cycle["bin"]
    if cycle["readings"] > 0:
        cycle["known"] += cycle["visits"][at] == 0
        cycle["visits"][at] = min(cycle["visits"][at] + 1, MEMORY_PERIODS)
        change = (cycle["sum"] / cycle["readings"] - cycle["profile"][at]) / cycle["visits"][at]
        cycle["squares"] += change * (2 * cycle["profile"][at] + change)
        cycle["profile"][at] += change
        cycle["total"] += change
    cycle["sum"] = cycle["readings"] = 0.0


@step
def predict(cycle: Record, local_time: float, bins: int, bin_seconds: float, centre: bool) -> float:
    """What the profile says of this time. With `centre`, that is less the profile's mean."""
    if not cycle["ends"] - bin_seconds <= local_time < cycle["ends"]:
        _close_bin(cycle)
        number = bin_number(local_time, bin_seconds)
        cycle["ends"] = (number + 1) * bin_seconds
        at = cycle["bin"] = number % bins
        before, after = (at or bins) - 1, at + 1 if at + 1 < bins else 0
        profile, visits = cycle["profile"], cycle["visits"]
        if not centre:
            cycle["height"] = profile[at]
        elif visits[at]:  # or else the bin before is the best guess
            cycle["height"] = profile[at] - cycle["total"] / cycle["known"]
        # The gentler of the two slopes follows a smooth curve, and leaves a sharp edge sharp.
        rise, next_rise = profile[at] - profile[before], profile[after] - profile[at]
        smooth = visits[before] and visits[at] and visits[after] and rise * next_rise > 0
        cycle["slope"] = (rise if abs(rise) < abs(next_rise) else next_rise) if smooth else 0.0
    cycle["place"] = 1 - (cycle["ends"] - local_time) / bin_seconds
    swing = cycle["height"] + cycle["slope"] * (cycle["place"] - cycle["usual_place"])
    cycle["swing"] = swing
    # A swing larger than all the evidence so far is probably the echo of one anomaly.
    weight = cycle["trust"] if swing * swing < cycle["xx"] else 0.0
    if not centre and 2 * cycle["total"] ** 2 > cycle["known"] * cycle["squares"]:
        weight = 0.0  # more offset than cycle: it has learned how far the level lags a trend
    cycle["reweighed"], cycle["weight"] = swing * (weight - cycle["weight"]), weight
    return swing * weight


@step
def visited(cycle: Record) -> bool:
    return cycle["visits"][cycle["bin"]] > 0


@step
def record(cycle: Record, value: float, reach: float) -> None:
    """Add a value to the profile, held within `reach` of a bin that is already well known."""
    if cycle["visits"][cycle["bin"]] >= KNOWN_VISITS:
        usual = cycle["profile"][cycle["bin"]]
        value = min(max(value, usual - reach), usual + reach)
    cycle["sum"] += value
    cycle["readings"] += 1
    cycle["usual_place"] += (cycle["place"] - cycle["usual_place"]) / min(cycle["n"] + 1, 256.0)


@step
def judge(cycle: Record, departure: float, keep: float) -> None:
    """Weigh the profile against how far the series really was from its mean."""
    if not visited(cycle):
        return
    xy = cycle["xy"] = keep * cycle["xy"] + cycle["swing"] * departure
    xx = cycle["xx"] = keep * cycle["xx"] + cycle["swing"] ** 2
    yy = cycle["yy"] = keep * cycle["yy"] + departure**2
    n = cycle["n"] = keep * cycle["n"] + 1
    error = departure - cycle["swing"]
    change = min(abs(error - cycle["error"]), abs(departure - cycle["departure"]))
    cycle["roughness"] = keep * cycle["roughness"] + change**2
    cycle["error"], cycle["departure"] = error, departure
    cycle["trust"] = 0.0
    if xy > 0 and n > 2 and xx > 0:
        fit = xy / xx
        left = max(yy - fit * xy, 0.0)
        # Errors that change slowly are few errors: a wandering series resembles itself by luck.
        independent = n * min(max(cycle["roughness"] / (2 * left + 1e-300), 1 / n), 1.0)
        doubt = MIN_EVIDENCE * left / (independent * fit * xy)
        cycle["trust"] = min(fit, 1.0) * max(1 - doubt, 0.0)


@step
def is_strong(cycle: Record) -> bool:
    return cycle["trust"] * cycle["xy"] > STRONG * cycle["yy"]


@step
def newly_found(cycle: Record, cadence: float, trial_seconds: float) -> bool:
    tried = cycle["n"] > 24 and cycle["n"] * cadence > trial_seconds
    if cycle["found"] or not (tried and cycle["weight"]) or not is_strong(cycle):
        return False
    cycle["found"] = True
    return True


@step
def lift(cycle: Record, offset: float) -> None:
    """Move the whole profile with a series that has changed its level."""
    for at in range(len(cycle["visits"])):
        cycle["profile"][at] += offset if cycle["visits"][at] else 0.0
    cycle["total"] += offset * cycle["known"]
    cycle["sum"] = cycle["readings"] = 0.0


@step
def clear(cycle: Record) -> None:
    for at in range(len(cycle["visits"])):
        cycle["profile"][at], cycle["visits"][at] = 0.0, 0
    cycle["height"] = cycle["squares"] = 0.0
    cycle["ends"] = cycle["trust"] = cycle["sum"] = cycle["readings"] = cycle["total"] = 0.0
    cycle["xy"] = cycle["xx"] = cycle["yy"] = cycle["n"] = cycle["known"] = 0
    cycle["roughness"] = cycle["found"] = 0
