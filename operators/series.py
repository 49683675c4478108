"""One reading of one series: from its score to the incident that it opens, extends or ends.

Readings in an incident are not learned, so that a fault cannot come to look normal. The
exceptions keep a series from raising the same false alarm for ever: see `_learns_extremes`.
"""

import math

from oddwatch.operators import counters, drift, incidents, stuck
from oddwatch.operators.clocks import JUMP_CADENCES, LATE, advance
from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents import DRIFT, NONE, STUCK, TRANSITION, VALUE
from oddwatch.operators.rules import DAY, MUTED, WATCHED, is_wanted, pace, threshold, window_seconds
from oddwatch.operators.views import (
    LEVEL,
    RATE,
    SHAPE,
    SPREAD,
    chance,
    findings,
    forecast,
    model,
    scoring,
    timetable,
)

LARGEST = 1e100  # readings are held within this, so that squares do not overflow
BRIEF = 16  # readings
MARGINAL = 0.3  # ranges; a brief incident that went no further was probably just the tail
MARGINAL_SQUARE = 64.0
HABIT = 12.0  # incidents lately, beyond which they are how the series behaves
HABIT_READINGS = 10_000
# A young series shows a habit of long incidents in this many, and one more for so many readings.
YOUNG_HABIT = 2.0
READINGS_AN_INCIDENT = 400.0
DRIFT_HABIT = 2.0  # the incidents that a lasting change counts for, besides its own
TAUGHT_READINGS = 8  # of each incident that is learned from
YOUNG_READINGS = 400
YOUNG_DAYS = 3.0
LEEWAY_SECONDS, LONG_LEEWAY_SECONDS = 600.0, 3600.0  # for a brief routine, and a long one
RESTLESS = 2.0  # sigmas; after a reading this far out, a brief incident may yet prove a long one
SAME_SPREAD = 1.3  # a ratio


@step
def _is_frozen(series: Record, rule: Record) -> bool:
    return series["views"]["count"] >= max(rule["freeze_after"], model.WARM_UP)


@step
def _is_schedule(series: Record) -> bool:
    """Whether an incident is more likely a part of a cycle that is not yet known."""
    seen = series["views"]
    if seen["count"] < YOUNG_READINGS and forecast.wanders(seen["forecast"]):
        return seen["peak_margin"] < 1
    return series["routine"] or (
        seen["age"] < YOUNG_DAYS * DAY and forecast.has_daily_cycle(seen["forecast"])
    )


@step
def _is_habit(series: Record) -> bool:
    young = YOUNG_HABIT + series["views"]["count"] / READINGS_AN_INCIDENT
    is_brief = series["incident"]["readings"] <= BRIEF
    return series["habit"] > (HABIT if is_brief else min(HABIT, young))


@step
def _learns_extremes(series: Record, rule: Record) -> bool:
    """Whether the incident in hand looks more like the series' nature than like a fault."""
    seen, incident = series["views"], series["incident"]
    if incident["kind"] == STUCK or _is_frozen(series, rule):
        return False
    marginal = seen["peak_margin"] < MARGINAL and seen["peak_square"] < MARGINAL_SQUARE
    marginal = marginal and incident["readings"] <= BRIEF
    return marginal or model.is_wild(seen) or _is_schedule(series) or _is_habit(series)


@step
def _announce_drift(series: Record, outbox: Record, view: int, was: float, now_is: float) -> None:
    now, incident = outbox["now"], series["incident"]
    origin = series["views"]["origin"] if view == LEVEL else 0.0
    now["view"], now["usual"], now["measure"] = view, origin + was, origin + now_is
    if view == LEVEL and series["trend"]["sort"] == counters.COUNTER:
        now["view"] = RATE
    incidents.announce(incident, DRIFT, outbox)
    drift.restart(series["creep"])


@step
def _accept(series: Record, outbox: Record) -> None:
    """End an incident that will not end by itself, and move the model."""
    seen, change = series["views"], series["change"]
    level = seen["forecast"]["level"] + seen["forecast"]["shift"]
    offset, usual = change["offset"], change["usual_movement"]
    widening = change["movement"] / usual if usual > 0 else 1.0
    same_spread = 1 / SAME_SPREAD < widening < SAME_SPREAD
    cyclic = forecast.has_daily_cycle(seen["forecast"])
    incidents.end(series["incident"], outbox)
    usual_share = 1.0 if forecast.wanders(seen["forecast"]) else 0.25
    is_near = abs(offset) < usual_share * chance.width(seen["gauges"][LEVEL])
    if same_spread and is_near and not cyclic:
        model.recover(seen, True)  # nothing has moved: the ranges were too narrow
        return
    outbox["now"]["score"] = series["incident"]["peak_score"]
    if abs(offset) > abs(change["movement"] - usual):
        _announce_drift(series, outbox, LEVEL, level, level + offset)
    else:
        _announce_drift(series, outbox, SPREAD, usual, change["movement"])
        offset = 0.0  # it is within the noise
    series["habit"] += DRIFT_HABIT
    model.accept(seen, offset, max(widening, 1.0), same_spread)


@step
def _check_creep(series: Record, rule: Record, gap: float, limit: float, outbox: Record) -> None:
    seen, creep, now = series["views"], series["creep"], outbox["now"]
    if drift.has_crept(creep, seen["x"], gap):
        findings.band(seen, series["trend"], now)
        now["measure"], now["usual"], now["score"] = creep["last_mean"], creep["anchor"], limit
        now["side"] = 1 if now["measure"] > now["usual"] else -1
        series["incident"]["hidden"] = not is_wanted(rule, now)
        _announce_drift(series, outbox, LEVEL, creep["anchor"], creep["last_mean"])


@step
def _note_start(series: Record, time: float) -> None:
    """An incident that begins a day after the last, or a week after a recent one, is a routine."""
    starts = series["starts"]
    leeway = LONG_LEEWAY_SECONDS if series["incident"]["readings"] > BRIEF else LEEWAY_SECONDS
    series["routine"] = abs(time - starts[0] - DAY) <= leeway
    for at in range(len(starts) - 1, -1, -1):
        series["routine"] |= abs(time - starts[at] - 7 * DAY) <= LEEWAY_SECONDS
        starts[at] = starts[at - 1] if at else time


@step
def _has_come_back(series: Record, rule: Record, in_order: bool) -> bool:
    """For a reading that is not stuck: whether it plainly ends a fault."""
    incident = series["incident"]
    if incident["kind"] == VALUE and in_order and not rule["close_after"]:
        return incidents.is_clearly_over(incident, model.is_at_usual_level(series["views"]))
    return incident["kind"] == STUCK


@step
def _judge(series: Record, rule: Record, limit: float, is_stuck: bool, outbox: Record) -> bool:
    """Open, extend or end the series' incident. True if the reading is an outlier."""
    seen, incident, now = series["views"], series["incident"], outbox["now"]
    alarming, in_incident = now["score"] >= limit, incident["kind"] != NONE
    if not (alarming or is_stuck or (in_incident and seen["holds"])):
        if incident["readings"] < BRIEF and abs(seen["z"]) > RESTLESS and not model.is_wild(seen):
            incident["calm"] = 0
        if in_incident and incidents.settled(incident, rule) and not seen["off_sequence"]:
            model.recover(seen, _learns_extremes(series, rule))
            incidents.end(incident, outbox)
        return False

    findings.band(seen, series["trend"], now)
    findings.explain(seen, series["trend"], now)
    kind = TRANSITION if seen["view"] >= SHAPE else VALUE
    wanted = alarming and is_wanted(rule, now)
    # A value that is wrong and also never changes turns out, in the end, to be a stuck sensor.
    if is_stuck and (not incidents.is_open(incident) or drift.has_lasted(incident, False)):
        kind, wanted = STUCK, True
    if is_stuck:
        now["score"] = series["score"] = max(now["score"], limit)
    if kind == STUCK:
        now["measure"], now["usual"] = series["runs"]["run"], stuck.longest(series["runs"])
    if in_incident and ((incident["hidden"] and wanted) or kind == STUCK != incident["kind"]):
        incidents.end(incident, outbox)
    if incident["kind"] == NONE:
        _note_start(series, now["time"])
        series["habit"] += 1
        incidents.begin(incident, kind, not wanted, outbox)
    else:
        incidents.go_on(incident, rule, outbox)
    return True


@step
def _learn(series: Record, rule: Record, in_order: bool, limit: float, outbox: Record) -> None:
    """Learn the reading in hand, as far as any incident allows. `limit` is infinite in a mute."""
    seen, incident, change = series["views"], series["incident"], series["change"]
    cadence, in_incident = series["clock"]["cadence"], incident["kind"] != NONE
    gap = min(series["clock"]["gap"], JUMP_CADENCES * cadence)
    moved = abs(seen["x"] - seen["last"])
    ordinary = taught = not in_incident
    if in_incident and in_order:
        teachable = _learns_extremes(series, rule)
        ordinary = teachable and incident["readings"] > BRIEF and _is_schedule(series)
        ordinary |= teachable and _is_habit(series) and model.has_been_here(seen)
        taught = ordinary or (teachable and incident["readings"] <= TAUGHT_READINGS)
        model.pass_over(seen, teachable)
        readings = incident["readings"] + incident["lulls"]
        drift.follow_change(change, readings, model.residual(seen), moved)
    if taught:
        model.learn(seen, in_order, not ordinary, gap, cadence, window_seconds(rule, cadence))
    if not in_order:
        return
    if not in_incident:
        series["habit"] *= 1 - 1 / HABIT_READINGS
        change["usual_movement"] += (moved - change["usual_movement"]) / min(seen["count"], 1000)
        if limit < math.inf:
            _check_creep(series, rule, gap, limit, outbox)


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
    cadence = clock["cadence"]
    outbox["late"] += not in_order
    series["value"], series["score"], series["scored"] = value, 0.0, False
    now["time"], now["value"] = time, value
    now["expected"] = now["low"] = now["high"] = math.nan

    held = min(max(value, -LARGEST), LARGEST)
    restarted = in_order and counters.follow(trend, held, time, cadence)
    if incident["kind"] != NONE and (restarted or muted != WATCHED):
        model.recover(seen, False)
        incidents.end(incident, outbox)
    if restarted:
        model.restart(seen)
        drift.restart(series["creep"])
    is_counter = trend["sort"] == counters.COUNTER
    if muted == MUTED or (is_counter and (held < trend["base"] or not in_order)):
        return

    x = min((held - trend["base"]) / trend["span"], LARGEST) if is_counter else held
    gap_cadences = abs(time - series["scored_time"]) / cadence if cadence > 0 else 1.0
    limit, in_incident = threshold(rule, cadence), incident["kind"] != NONE
    series["score"] = now["score"] = scoring.observe(
        seen, x, time + utc_offset, gap_cadences, in_order, in_incident, pace(cadence), limit
    )
    if with_band:
        findings.band(seen, trend, now)
    in_order = in_order and not model.is_early_garbage(seen)
    is_stuck, frozen = incident["kind"] == STUCK, _is_frozen(series, rule)
    if in_order:
        series["scored"], series["scored_time"] = True, time
        habitual = series["routine"] or _is_habit(series)
        is_stuck = stuck.is_stuck(series["runs"], value, limit, habitual, frozen)
        is_stuck = is_stuck and model.is_ready(seen)
    if not is_stuck and _has_come_back(series, rule, in_order):
        # The jump with which a sensor comes back belongs to the same fault.
        series["score"] = 0.0
        model.recover(seen, _learns_extremes(series, rule))
        model.resume(seen)
        incidents.end(incident, outbox)
        return

    if in_order and not frozen:
        timetable.learn(seen["timetable"], abs(seen["x"] - seen["last"]), seen["noise"])
    if seen["on_time"] and not is_stuck:
        model.skip_edge(seen, not frozen)
        return

    outlier = muted == WATCHED and _judge(series, rule, limit, is_stuck, outbox)
    if not frozen:
        _learn(series, rule, in_order, limit if muted == WATCHED else math.inf, outbox)
    if in_order:
        model.follow(seen, outlier)
    if seen["count"] == model.FIRST_LOOK:
        model.settle(seen)
    lasting = outlier and in_order and not frozen and not is_stuck
    if lasting and drift.has_lasted(incident, forecast.has_daily_cycle(seen["forecast"])):
        _accept(series, outbox)
