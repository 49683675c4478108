"""One reading of one series: from its scores to the incident that it opens, extends or ends."""

import math

from operators import counters, incidents, stuck, views
from operators.clocks import JUMP_CADENCES, LATE, advance
from operators.incidents import NONE, STUCK, TRANSITION, VALUE
from operators.jit import Record, step
from operators.rules import MONTH, MUTED, WATCHED

LARGEST = 1e30  # readings are held within this, so that sums of squares fit single precision
MIN_WINDOW_READINGS = 8192


@step
def threshold(rule: Record, cadence: float) -> float:
    """The score, in nats, that healthy readings reach as often as the rule allows."""
    return -math.log(min(rule["false_alarms_per_second"] * max(cadence, 1e-3), 0.02))


@step
def window_seconds(rule: Record, cadence: float) -> float:
    return rule["window_seconds"] or max(MONTH, MIN_WINDOW_READINGS * cadence)


@step
def watch(
    series: Record,
    rule: Record,
    muted: int,
    time: float,
    utc_offset: float,
    value: float,
    with_band: bool,
    outbox: Record,
) -> None:
    clock, trend, seen = series["clock"], series["trend"], series["views"]
    incident, now = series["incident"], outbox["now"]
    in_order = advance(clock, time) != LATE
    outbox["late"] += not in_order
    series["value"], series["score"] = value, 0.0
    now["time"], now["value"] = time, value
    limit = threshold(rule, clock["cadence"])
    held = min(max(value, -LARGEST), LARGEST)
    if in_order and counters.follow(trend, held, time, clock["cadence"]):
        views.restart(seen)
    if with_band:
        views.band(seen, trend, now)
    if trend["sort"] == counters.COUNTER and (held < trend["base"] or not in_order):
        return
    score = views.observe(seen, (held - trend["base"]) / (trend["span"] or 1.0), in_order)
    is_stuck = in_order and stuck.is_stuck(series["runs"], value, limit) and views.is_ready(seen)
    series["score"] = now["score"] = score
    outlying = score >= limit or is_stuck
    if outlying and muted == WATCHED:
        views.band(seen, trend, now)
        views.explain(seen, now)
        if incident["kind"] != NONE:
            incidents.extend(incident, now)
        elif is_stuck:
            now["measure"], now["usual"] = series["runs"]["run"], series["runs"]["longest"]
            incidents.begin(incident, STUCK, outbox)
        else:
            incidents.begin(incident, TRANSITION if now["view"] == views.SHAPE else VALUE, outbox)
    elif incident["kind"] != NONE and incidents.settled(incident):
        incidents.end(incident, outbox)
    if muted != MUTED and (incident["kind"] == NONE or incident["readings"] > 200):
        gap = min(clock["gap"], JUMP_CADENCES * clock["cadence"])
        views.learn(seen, in_order, gap, window_seconds(rule, clock["cadence"]))
