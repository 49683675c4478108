"""Decides, from a score, whether an incident begins, goes on or ends.

It serves a series and a key's fields together alike. Each has a CASE.
"""

import math

import numpy as np

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.incidents import lifecycle, precedents
from oddwatch.operators.incidents.lifecycle import INCIDENT, NONE
from oddwatch.operators.rules import MONTH, is_wanted
from oddwatch.operators.views import comparison
from oddwatch.operators.views.comparison import BODY, CLEAN, OFTEN, SELDOM, Lanes
from oddwatch.operators.views.sample import ROUTINE, STUCK

LEAD_SHARE = 0.5  # of its peak, above which the measure that led an incident keeps it open
HOLD = 1.2  # times its usual highest, beyond which an instant measure does
SHARP = 3.1  # a lane whose highest is within so many times its body has no tail
ONSET_READINGS = 4
# An incident this brief, and within so many times the ordinary range, was only the tail.
BRIEF, MARGINAL = 16, 1.8
# Three long incidents in a thousand readings or so are a habit, as are a few dozen brief ones.
HABIT, LONG_READINGS, BURDEN_READINGS = 200.0, 100, 1200
# Trouble comes in spells, and one incident has told of it.
WARINESS, WARY_READINGS = 3.0, 200
ORDINARY, OUTLYING, ENDED = range(3)  # what a reading is to its case


def case_dtype(lanes: Lanes) -> np.dtype:
    return np.dtype(
        [
            ("set_aside", "i4"),  # whether the incident in hand is kept from learning
            ("lead", "i4"),  # its lane
            ("wariness", "f8"),  # nats by which the next must be rarer
            ("burden", "f8"),  # a fading count of the readings that were kept from learning
            ("lead_body", "f8"),
            ("lead_peak", "f8"),
            ("is_plain", "i4"),  # whether it has gone well beyond the ordinary range
            ("rested", "i4"),  # readings since the last one recovered, as far as that matters
            ("showing", "i8"),  # a bit for each lane that has shown it
            ("readings", "i8"),  # since it began, outlying or not
            ("incident", INCIDENT),
            ("holding", "f4", (len(lanes.lanes),)),  # above this, a lane keeps it open
            ("precedents", precedents.PRECEDENTS),
        ]
    )


@step
def monthly_nats(cadence: float) -> float:
    """The score that a healthy series reaches once a month, or in 50 readings if that is longer."""
    return -math.log(min(max(cadence, 1e-3) / MONTH, 0.02))


@step
def score(rarity: float, cadence: float) -> float:
    """−ln of the chance of such a reading."""
    return max(rarity + monthly_nats(cadence), 0.0)


@step
def _leading_lane(traits: Record, numbers: Record) -> int:
    """The one furthest beyond its past. An instant one is easier to see, and has a head start."""
    lead, best, ratios = 0, -math.inf, numbers["by_lane"]
    for lane in range(traits["lanes"]):
        strength = ratios[CLEAN, lane] + ratios[SELDOM, lane]
        strength += max(strength, 0.0) * (traits["instant"][lane] - 0.3 * traits["slow"][lane])
        if strength > best and (traits["says"][lane] != STUCK or ratios[CLEAN, lane] > 0.2):
            lead, best = lane, strength
    return lead


@step
def take_lead(
    case: Record, reference: Record, traits: Record, lead: int, resolution: float
) -> None:
    """Fix what keeps the incident open, since the marks will come to know the fault."""
    marks, centre = reference["marks"], reference["centre"]
    for lane in range(traits["lanes"]):
        floor = traits["floor"][lane] + traits["in_units"][lane] * resolution
        reach = HOLD * marks[CLEAN, lane] + floor
        case["holding"][lane] = centre[lane] + reach if traits["instant"][lane] else math.inf
    case["lead"], case["lead_body"] = lead, centre[lead] + marks[BODY, lead]
    # A slow measure stays high long after a fault, and an instant one has its place above.
    least = marks[SELDOM, lead] - marks[BODY, lead]
    case["lead_peak"] = (
        math.inf if traits["slow"][lead] or traits["instant"][lead] else least / LEAD_SHARE
    )
    case["readings"] = case["showing"] = case["is_plain"] = 0


@step
def hold_by(case: Record, reference: Record, lane: int, least: float) -> None:
    """Let a lane that has no tail keep the incident open whenever it is somewhat high."""
    if not reference["marks"][CLEAN, lane] < SHARP * reference["marks"][BODY, lane]:
        return
    case["holding"][lane] = (
        reference["centre"][lane] + HOLD * reference["marks"][OFTEN, lane] + least
    )
    case["showing"] |= 1 << lane


@step
def _holds(case: Record, reference: Record, traits: Record, values: Record, alarming: bool) -> bool:
    """Whether the reading in hand still shows the fault, in a lane that showed it at its worst."""
    beyond = 0
    for lane in range(traits["lanes"]):
        beyond |= int(values["lanes"][lane] > case["holding"][lane]) << lane
        away, ordinary = (
            values["lanes"][lane] - reference["centre"][lane],
            reference["marks"][CLEAN, lane],
        )
        counts = traits["instant"][lane] != 0 or lane == case["lead"]
        case["is_plain"] |= counts and away > MARGINAL * ordinary + traits["floor"][lane]
    if alarming or case["readings"] <= ONSET_READINGS:
        case["showing"] |= beyond
    lead = values["lanes"][case["lead"]] - case["lead_body"]
    case["lead_peak"] = lead if lead > case["lead_peak"] else case["lead_peak"]
    return beyond & case["showing"] != 0 or lead > LEAD_SHARE * case["lead_peak"]


@step
def judge(
    case: Record,
    rule: Record,
    reference: Record,
    work: Record,
    resolution: float,
    limit: float,
    cadence: float,
    outbox: Record,
) -> int:
    """Say what the reading in hand is. One that is OUTLYING must be explained, and then counted."""
    incident, now, traits = case["incident"], outbox["now"], work["traits"]
    alarming = now["score"] >= min(limit, monthly_nats(cadence)) and now["score"] > 0
    if incident["kind"] == NONE:
        if not alarming:
            return ORDINARY
        take_lead(case, reference, traits, _leading_lane(traits, work["numbers"]), resolution)
    case["readings"] += 1
    worse = alarming and (incident["kind"] == NONE or now["score"] > incident["peak_score"])
    if _holds(case, reference, traits, work["values"], alarming) or worse:
        return OUTLYING
    if not lifecycle.has_settled(incident, rule):
        return ORDINARY
    if case["readings"] <= BRIEF and not case["is_plain"]:
        comparison.pardon(reference)
    close(case, lifecycle.RECOVERED, outbox)
    case["rested"] = 0
    return ENDED


@step
def _is_habit(case: Record) -> bool:
    """A series that is in trouble so much of the time has a wrong model, and must learn from it."""
    return case["burden"] > HABIT and precedents.is_familiar(case["precedents"])


@step
def close(case: Record, how: int, outbox: Record) -> None:
    if case["incident"]["kind"] != NONE:
        if how == lifecycle.RECOVERED and not case["set_aside"] and _is_habit(case):
            how = lifecycle.ACCEPTED
        precedents.finish(case["precedents"])
        lifecycle.end(case["incident"], how, outbox)
    case["burden"] += min(case["readings"], LONG_READINGS) * case["set_aside"]
    case["wariness"] += WARINESS * case["set_aside"]
    case["set_aside"] = False


@step
def relax(case: Record) -> None:
    """Call at each reading."""
    case["rested"] = min(case["rested"] + 1, lifecycle.MAX_CALM)
    case["wariness"] *= 1 - 1 / WARY_READINGS
    case["burden"] *= 1 - (case["incident"]["kind"] == NONE) / BURDEN_READINGS


@step
def count(
    case: Record,
    rule: Record,
    kind: int,
    limit: float,
    cadence: float,
    local_time: float,
    reach: float,
    outbox: Record,
) -> None:
    """The finding in hand is outlying: begin or extend an incident, and reveal it if it is wanted.

    `reach` is the usual range of the readings.
    """
    incident, earlier, now = case["incident"], case["precedents"], outbox["now"]
    if incident["kind"] == NONE:
        lifecycle.begin(incident, kind, now)
        precedents.start(earlier, kind, local_time)
    else:
        lifecycle.go_on(incident, rule, outbox)
    precedents.extend(earlier, now["value"] - now["expected"])
    case["set_aside"] |= now["score"] >= monthly_nats(cadence) and not _is_habit(case)
    if not (incident["hidden"] and incident["peak_score"] >= limit and is_wanted(rule, now)):
        return
    if precedents.is_excused(earlier, cadence):
        return
    now["score"] = max(now["score"], limit)
    period = precedents.find_routine(earlier, cadence, reach)
    if period:
        now["says"], now["usual"] = ROUTINE, period
        lifecycle.announce_drift(incident, outbox)
    else:
        lifecycle.reveal(incident, kind, outbox)
        if case["rested"] < lifecycle.MAX_CALM:  # the last was closed in a lull
            incident["longest_lull"] = lifecycle.CALM + case["rested"]
        earlier["current"]["serial"] = incident["repeat"]
