"""The highest and lowest that a view has been, slowly fading.

New values wait before they count, so that a smoothed view cannot vouch for its own rise.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step

TAUGHT_SHARE = 0.9  # of the way to an incident's peak, so that the same peak is reported again
TAUGHT_RANGES = 2.0  # at most, so that garbage cannot blind a series
RENEWAL_SLACK = 0.25  # ranges, for what one period has not shown
AGAIN = 1.25  # an incident that goes this much further than an earlier one is still like it
DISTANCE_DISCOUNT = 4.0  # nats: the default limit is then about 1.5 times the highest distance
DISTANCE_PACE = 0.7  # of the allowance for a fast series

EXTREMES = np.dtype(
    [
        ("low", "f8"),
        ("high", "f8"),
        ("centre", "f8"),
        ("count", "i8"),
        ("new_low", "f8"),  # the latest block, or the incident so far
        ("new_high", "f8"),
        ("waiting_low", "f8"),  # the block before
        ("waiting_high", "f8"),
        ("recent_low", "f8"),  # since the last call of `renew`
        ("recent_high", "f8"),
        ("past_above", "f8"),  # how far beyond the range incidents have been
        ("past_below", "f8"),
    ]
)


@step
def margin(extremes: Record, value: float, least_range: float) -> float:
    """How far a value lies outside the range, as a share of it. Negative inside."""
    beyond = max(value - extremes["high"], extremes["low"] - value)
    span = max(extremes["high"] - extremes["low"], least_range)
    if beyond < 0:
        # In a skewed series most values lie near one edge, and are none the stranger for it.
        edge = extremes["high"] if value > extremes["centre"] else extremes["low"]
        beyond, span = -abs(edge - value), 2 * abs(edge - extremes["centre"])
    return beyond / span if span > 0 else (math.inf if beyond > 0 else -1.0)


@step
def ratio_nats(extremes: Record, value: float, pace: float) -> float:
    """For a distance: −ln of its chance, if its tail is exponential through the highest seen."""
    if extremes["high"] <= 0:
        return 0.0
    nats = math.log(min(extremes["count"] + 1, 10_000)) * value / extremes["high"]
    return nats - DISTANCE_DISCOUNT + DISTANCE_PACE * pace


@step
def note(extremes: Record, value: float) -> None:
    extremes["new_low"] = min(extremes["new_low"], value)
    extremes["new_high"] = max(extremes["new_high"], value)


@step
def discard(extremes: Record) -> None:
    """Drop the values that do not count yet."""
    extremes["new_low"] = extremes["waiting_low"] = math.inf
    extremes["new_high"] = extremes["waiting_high"] = -math.inf


@step
def learn(extremes: Record, value: float, wait: int, fade: float) -> None:
    """Count a value after `wait` to twice `wait` more. `fade` is the share that each one costs."""
    extremes["count"] += 1
    if extremes["count"] == 1:
        extremes["low"] = extremes["high"] = extremes["centre"] = value
        extremes["past_above"] = extremes["past_below"] = 0.0
        discard(extremes)
    centre = extremes["centre"]
    extremes["centre"] += (value - centre) / min(extremes["count"], 2000)
    extremes["low"] += fade * (centre - extremes["low"])
    extremes["high"] += fade * (centre - extremes["high"])
    extremes["recent_low"] = min(extremes["recent_low"], value)
    extremes["recent_high"] = max(extremes["recent_high"], value)
    if wait == 0:
        extremes["low"], extremes["high"] = (
            min(extremes["low"], value),
            max(extremes["high"], value),
        )
        return
    note(extremes, value)
    if extremes["count"] % wait == 0:
        extremes["low"] = min(extremes["low"], extremes["waiting_low"])
        extremes["high"] = max(extremes["high"], extremes["waiting_high"])
        extremes["waiting_low"], extremes["new_low"] = extremes["new_low"], math.inf
        extremes["waiting_high"], extremes["new_high"] = extremes["new_high"], -math.inf


@step
def renew(extremes: Record, narrow: bool) -> None:
    """Start a fresh range. With `narrow`, the one gathered since the last call takes over."""
    if narrow and extremes["recent_low"] < extremes["recent_high"]:
        slack = RENEWAL_SLACK * (extremes["recent_high"] - extremes["recent_low"])
        extremes["low"] = max(extremes["low"], extremes["recent_low"] - slack)
        extremes["high"] = min(extremes["high"], extremes["recent_high"] + slack)
        extremes["centre"] = hold_near(extremes, extremes["centre"], 0.0)
        extremes["past_above"] = extremes["past_below"] = 0.0
    extremes["recent_low"], extremes["recent_high"] = math.inf, -math.inf


@step
def teach(extremes: Record, widen: bool) -> None:
    """Remember how far what has been noted went. With `widen`, the range grows toward it."""
    most = TAUGHT_RANGES * (extremes["high"] - extremes["low"]) or math.inf
    above = max(extremes["new_high"], extremes["waiting_high"]) - extremes["high"]
    below = extremes["low"] - min(extremes["new_low"], extremes["waiting_low"])
    # What has happened twice is learned in full.
    up = widen * max(min(TAUGHT_SHARE * above, most), min(above, extremes["past_above"]), 0.0)
    down = widen * max(min(TAUGHT_SHARE * below, most), min(below, extremes["past_below"]), 0.0)
    extremes["high"] += up
    extremes["low"] -= down
    extremes["past_above"] = max(extremes["past_above"], above) - up
    extremes["past_below"] = max(extremes["past_below"], below) - down


@step
def is_within_past(extremes: Record, value: float) -> bool:
    below, above = AGAIN * extremes["past_below"], AGAIN * extremes["past_above"]
    return extremes["low"] - below <= value <= extremes["high"] + above


@step
def hold_near(extremes: Record, value: float, ranges: float) -> float:
    """The value, held within so many ranges of the range."""
    slack = ranges * (extremes["high"] - extremes["low"]) or math.inf
    return min(max(value, extremes["low"] - slack), extremes["high"] + slack)


@step
def move(extremes: Record, offset: float, widening: float) -> None:
    centre = extremes["centre"]
    extremes["low"] = centre + offset + widening * (extremes["low"] - centre)
    extremes["high"] = centre + offset + widening * (extremes["high"] - centre)
    extremes["centre"] = centre + offset
    extremes["past_above"] = max(extremes["past_above"] - offset, 0.0)
    extremes["past_below"] = max(extremes["past_below"] + offset, 0.0)
