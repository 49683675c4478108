"""What kind of quantity a series is, and so what is watched.

A gauge is watched as it reads, a counter by its rate, and an angle in degrees by the shorter way
round from where it usually lies.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step

UNDECIDED, COUNTER, GAUGE, ANGLE = range(4)  # an undecided one is watched as a gauge
MIN_RISES = 16  # for each fall, and before the first
MAX_FALLS = 3  # in a row: a reset falls once
RESET_RISES, RESET_SHARE = 4.0, 0.02  # a counter that was reset reads a few rises, or next to 0
TURN = 360.0
MIN_WRAPS = 3  # through north, before any step may be one
LONGEST_WRAP = 90.0  # degrees; until then a longer step is no evidence

QUANTITY = np.dtype(
    [
        ("sort", "i4"),
        ("fall_run", "i4"),
        ("rises", "f8"),  # faded counts
        ("falls", "f8"),
        ("largest_rise", "f8"),  # fading
        ("wraps", "i8"),  # -1 once a reading was no angle
        ("value", "f8"),  # the last reading, as recognised
        ("before", "f8"),  # and as converted, with its time
        ("time", "f8"),
        ("base", "f8"),  # the watched number is (reading - base) / span
        ("span", "f8"),
    ]
)


@step
def recognise(quantity: Record, chosen: int, value: float, first: bool) -> bool:
    """Take a reading that is in order. True when the series starts or stops being a counter.

    `chosen` is the user's word, or UNDECIDED.
    """
    was_counter = quantity["sort"] == COUNTER
    if chosen != UNDECIDED:
        quantity["sort"] = chosen
    elif quantity["sort"] <= COUNTER and not first and value != quantity["value"]:
        fell = value < quantity["value"]
        quantity["fall_run"] = quantity["fall_run"] + 1 if fell else 0
        quantity["falls"] = 0.99 * quantity["falls"] + fell
        quantity["rises"] = 0.99 * quantity["rises"] + (not fell)
        if quantity["fall_run"] >= MAX_FALLS or 8 * (quantity["falls"] - 2) > quantity["rises"]:
            quantity["sort"] = GAUGE
        elif quantity["rises"] >= MIN_RISES * (1 + quantity["falls"]):
            quantity["sort"] = COUNTER
    if not 0 <= value <= TURN and chosen == UNDECIDED:
        quantity["wraps"] = -1
        quantity["sort"] = GAUGE if quantity["sort"] == ANGLE else quantity["sort"]
    quantity["value"] = value
    return was_counter != (quantity["sort"] == COUNTER)


@step
def wrapped(degrees: float) -> float:
    """From -180 to 180."""
    return degrees - TURN * np.floor(degrees / TURN + 0.5)


@step
def convert(
    quantity: Record, value: float, time: float, cadence: float, origin: float, usual_step: float
) -> float:
    """The watched number, for a reading that is in order. It is NaN at a counter's reset.

    An angle is taken within half a turn of `origin`. `usual_step` is 0 while it is not known.
    """
    before, seconds = quantity["before"], time - quantity["time"]
    first, was_at = quantity["span"] == 0, before - quantity["base"]
    quantity["before"], quantity["time"] = value, time
    quantity["base"], quantity["span"] = 0.0, 1.0
    if quantity["sort"] == COUNTER:
        # Over a very short gap a rate is mostly rounding, so no gap counts as shorter than usual.
        quantity["base"], quantity["span"] = before, max(seconds, cadence) if cadence > 0 else 1.0
        fresh = max(RESET_RISES * quantity["largest_rise"] * max(seconds / cadence, 1.0), 0.0)
        if first or (value < before and 0 <= value <= max(fresh, RESET_SHARE * before)):
            return math.nan
        rise = min(value - before, 4 * quantity["largest_rise"] or math.inf)
        quantity["largest_rise"] = max(0.999 * quantity["largest_rise"], rise)
    elif quantity["wraps"] >= 0 or quantity["sort"] == ANGLE:
        near = origin + wrapped(value - origin)
        wraps = near != value and abs(near - was_at) < usual_step < LONGEST_WRAP
        quantity["wraps"] += wraps and abs(value - before) > TURN / 2
        if quantity["wraps"] >= MIN_WRAPS:
            quantity["sort"] = ANGLE
        if wraps or quantity["sort"] == ANGLE:
            quantity["base"] = TURN * np.floor((value - origin) / TURN + 0.5)
    return (value - quantity["base"]) / quantity["span"]
