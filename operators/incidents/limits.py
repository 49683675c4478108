"""A reading beyond the user's own limits. Nothing is learned here, so nothing is ever accepted."""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents import lifecycle
from oddwatch.operators.incidents.lifecycle import INCIDENT, LIMIT, NONE, RECOVERED

LIMITS = np.dtype(
    [
        ("last", "f8"),
        ("count", "f8"),
        ("noise", "f8"),  # about the median step between readings
        ("clearance", "f8"),  # the distances inside the limit since it was last passed, summed
        ("incident", INCIDENT),
    ]
)
# So that noise around a limit is one incident, it ends only once readings lie this many steps
# inside on average, or have stayed inside for long.
CLEAR_STEPS = 4.0
CLEAR_READINGS, PATIENCE_READINGS = 4, 500


@step
def watch(limits: Record, rule: Record, score: float, outbox: Record) -> None:
    """Judge the time and value of the finding in hand. A breach gets at least `score`."""
    incident, now = limits["incident"], outbox["now"]
    value, low, high = now["value"], rule["low_limit"], rule["high_limit"]
    moved = min(
        abs(value - limits["last"]), 3 * limits["noise"] * (limits["count"] > 8) or math.inf
    )
    if limits["count"]:
        limits["noise"] += (moved - limits["noise"]) / min(limits["count"], 64.0)
    limits["last"], limits["count"] = value, limits["count"] + 1
    inside = min(value - low, high - value)
    if incident["kind"] == LIMIT:
        now["side"] = incident["first"]["side"]
    if inside < 0:
        now["side"] = 1 if value > high else -1
        now["measure"], now["usual"] = value, high if value > high else low
        now["score"] = score + math.log1p(min(-inside / (limits["noise"] or math.inf), 1e300))
        limits["clearance"] = 0.0
        if incident["kind"] == NONE:
            lifecycle.reveal(incident, LIMIT, outbox)
        else:
            lifecycle.go_on(incident, rule, outbox)
    elif incident["kind"] == LIMIT:
        incident["calm"] += 1
        limits["clearance"] += inside - limits["clearance"] / CLEAR_READINGS
        clear = limits["clearance"] >= CLEAR_READINGS * CLEAR_STEPS * limits["noise"]
        needed = rule["close_after"] or CLEAR_READINGS
        if incident["calm"] >= (needed if clear else max(needed, PATIENCE_READINGS)):
            lifecycle.end(incident, RECOVERED, outbox)
