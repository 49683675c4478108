"""Recognises an ever-rising counter, whose rate is watched in place of its value."""

import numpy as np

from oddwatch.operators.engine.jit import Record, step

UNDECIDED, COUNTER, GAUGE = range(3)
MIN_RISES = 16  # for each fall, and before the first
MAX_FALLS = 3  # in a row: a reset falls once

TREND = np.dtype(
    [
        ("sort", "i4"),
        ("fall_run", "i4"),
        ("rises", "f8"),  # faded counts
        ("falls", "f8"),
        ("value", "f8"),
        ("time", "f8"),
        ("base", "f8"),  # the watched number is (reading - base) / span
        ("span", "f8"),
    ]
)


@step
def follow(trend: Record, value: float, time: float, cadence: float) -> bool:
    """Take a reading that is in order. True when the series starts or stops being a counter."""
    was_counter = trend["sort"] == COUNTER
    if trend["sort"] != GAUGE and trend["span"] > 0 and value != trend["value"]:
        fell = value < trend["value"]
        trend["fall_run"] = trend["fall_run"] + 1 if fell else 0
        trend["falls"] = 0.99 * trend["falls"] + fell
        trend["rises"] = 0.99 * trend["rises"] + (not fell)
        if trend["fall_run"] >= MAX_FALLS or 8 * (trend["falls"] - 2) > trend["rises"]:
            trend["sort"] = GAUGE
        elif trend["rises"] >= MIN_RISES * (1 + trend["falls"]):
            trend["sort"] = COUNTER

    trend["base"], trend["span"] = 0.0, 1.0
    if trend["sort"] == COUNTER:
        # Over a very short gap a rate is mostly rounding, so no gap counts as shorter than usual.
        trend["base"] = trend["value"]
        trend["span"] = max(time - trend["time"], cadence) if cadence > 0 else 1.0
    trend["value"], trend["time"] = value, time
    return was_counter != (trend["sort"] == COUNTER)
