"""Earlier incidents, and those that are known to be harmless or to be real.

A routine is an incident that keeps a timetable, and a lesson is one that a user has judged. Both
excuse later incidents that are no larger and no longer. Those stay hidden and are not learned, so
the series is as sensitive as before to everything else.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents.lifecycle import STUCK

HOUR, DAY, WEEK = 3600.0, 86400.0, 604800.0
UNUSED, ROUTINE, FALSE, REAL = range(4)
LARGER, LONGER = 1.5, 2.0  # than its precedent, that an incident may be
LARGEST_ROUTINE = 1e5  # in the series' range; beyond it a reading is garbage, however punctual
# A period and, of how many of the last ones, in how many it must have come.
TIMETABLES = ((HOUR, 4, 3), (DAY, 4, 3), (WEEK, 2, 2))
HOURLY_LEEWAY, LEEWAY = 60.0, 600.0  # seconds by which a start may miss its time
MISSED_PERIODS = 4.5  # after which a routine is forgotten

# An incident in outline. Deviations are from what was expected, in the user's units.
OUTLINE = np.dtype(
    [
        ("start", "f8"),  # in local time
        ("below", "f8"),
        ("above", "f8"),
        ("readings", "i4"),
        ("kind", "i4"),
        ("serial", "i8"),  # the `repeat` of its events, or 0 if it had none
    ]
)
RULING = np.dtype([("verdict", "i8"), ("period", "f8"), ("id", "u8"), ("outline", OUTLINE)])
PRECEDENTS = np.dtype(
    [
        ("current", OUTLINE),
        ("routine", "i4"),  # the place of the one that it keeps, counted from 1
        ("count", "i4"),
        ("past", OUTLINE, (12,)),
        ("rulings", RULING, (10,)),
    ]
)


@step
def _is_within(outline: Record, precedent: Record, ratio: float) -> bool:
    size = max(precedent["below"], precedent["above"])
    below = outline["below"] <= ratio * precedent["below"] + 0.25 * size
    return below and outline["above"] <= ratio * precedent["above"] + 0.25 * size


@step
def _resembles(outline: Record, precedent: Record) -> bool:
    """Whether the two went the same way, and the first not much less far."""
    if precedent["above"] > precedent["below"]:
        return outline["above"] >= 0.5 * precedent["above"]
    return outline["below"] >= 0.5 * precedent["below"]


@step
def _leeway(period: float, cadence: float) -> float:
    return (HOURLY_LEEWAY if period == HOUR else LEEWAY) + 0.5 * cadence


@step
def _is_due(routine: Record, start: float, cadence: float) -> bool:
    """Clocks change by an hour twice a year, and a routine may follow them."""
    period, since = routine["period"], start - routine["outline"]["start"]
    off = abs(since - period * math.floor(since / period + 0.5))
    return abs(since) < MISSED_PERIODS * period and min(off, abs(off - HOUR)) <= 2 * _leeway(
        period, cadence
    )


@step
def start(precedents: Record, kind: int, local_time: float) -> None:
    current = precedents["current"]
    current["start"], current["kind"] = local_time, kind
    current["below"] = current["above"] = current["readings"] = current["serial"] = 0
    precedents["routine"] = 0


@step
def extend(precedents: Record, deviation: float) -> None:
    current = precedents["current"]
    current["readings"] += current["readings"] < 1 << 30
    if abs(deviation) < math.inf:
        current["below"] = max(current["below"], -deviation)
        current["above"] = max(current["above"], deviation)


@step
def is_known_fault(precedents: Record) -> bool:
    known = False
    for at in range(len(precedents["rulings"])):
        ruling = precedents["rulings"][at]
        known |= ruling["verdict"] == REAL and _resembles(precedents["current"], ruling["outline"])
    return known


@step
def is_familiar(precedents: Record) -> bool:
    """Whether an earlier incident went about as far, and no user has called its like real."""
    past, familiar = precedents["past"], False
    for at in range(min(precedents["count"], len(past))):
        familiar |= _is_within(precedents["current"], past[at], 2 * LARGER)
    return familiar and not is_known_fault(precedents)


@step
def is_excused(precedents: Record, cadence: float) -> bool:
    current, excused = precedents["current"], False
    for at in range(len(precedents["rulings"])):
        ruling = precedents["rulings"][at]
        outline = ruling["outline"]
        due = ruling["verdict"] == ROUTINE and _is_due(ruling, current["start"], cadence)
        brief = current["readings"] <= LONGER * outline["readings"] + 2 + due * 900 / max(
            cadence, 1
        )
        if (due or ruling["verdict"] == FALSE) and brief and _is_within(current, outline, LARGER):
            same_kind = (outline["kind"] == STUCK) == (current["kind"] == STUCK)
            excused |= same_kind
            precedents["routine"] = at + 1 if due and same_kind else precedents["routine"]
    return excused and not is_known_fault(precedents)


@step
def _widen(outline: Record, other: Record) -> None:
    outline["below"] = max(outline["below"], other["below"])
    outline["above"] = max(outline["above"], other["above"])
    outline["readings"] = max(outline["readings"], other["readings"])


@step
def free_ruling(precedents: Record) -> int:
    """An unused place, or else that of the routine seen longest ago, or else -1."""
    chosen, oldest = -1, math.inf
    for at in range(len(precedents["rulings"])):
        ruling = precedents["rulings"][at]
        seen = ruling["outline"]["start"] if ruling["verdict"] == ROUTINE else -math.inf
        if ruling["verdict"] <= ROUTINE and seen < oldest:
            chosen, oldest = at, seen
    return chosen


@step
def find_routine(precedents: Record, cadence: float, reach: float) -> float:
    """If the incident in hand keeps a timetable, make it a routine and return its period."""
    current, past, place = precedents["current"], precedents["past"], free_ruling(precedents)
    garbage = max(current["below"], current["above"]) > LARGEST_ROUTINE * reach > 0
    if place < 0 or garbage or current["readings"] > 1 or is_known_fault(precedents):
        return 0.0
    for period, last, needed in TIMETABLES:
        kept = came = 0  # sets of bits: of past incidents, and of periods
        for at in range(min(precedents["count"], len(past))):
            since = current["start"] - past[at]["start"]
            periods = math.floor(min(max(since / period + 0.5, 0.0), last + 1.0))
            punctual = abs(since - periods * period) <= _leeway(period, cadence) < period / 8
            if punctual and 1 <= periods <= last and _is_within(current, past[at], LARGER):
                kept, came = kept | 1 << at, came | 1 << periods
        if (came >> 1 & 1) + (came >> 2 & 1) + (came >> 3 & 1) + (came >> 4 & 1) >= needed:
            routine = precedents["rulings"][place]
            routine["verdict"], routine["period"], routine["outline"] = ROUTINE, period, current
            for at in range(len(past)):
                if kept >> at & 1:
                    _widen(routine["outline"], past[at])
            precedents["routine"] = place + 1
            return period
    return 0.0


@step
def finish(precedents: Record) -> None:
    current = precedents["current"]
    if precedents["routine"] and not current["serial"]:
        precedents["rulings"][precedents["routine"] - 1]["outline"]["start"] = current["start"]
    else:
        precedents["past"][precedents["count"] % len(precedents["past"])] = current
        precedents["count"] += 1
