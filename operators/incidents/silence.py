"""Notices a key that has stopped reporting.

A key is judged by an arrival clock, which the caller moves. Whether it is overdue follows from
its state and that clock alone, so ticks may be repeated or skipped without changing any event.
"""

import math

import numpy as np
from numpy.typing import NDArray

from oddwatch.operators.engine.jit import Record, step
from oddwatch.operators.engine.memory import wipe
from oddwatch.operators.incidents.lifecycle import INCIDENT, NONE, RECOVERED, SILENT, end, reveal
from oddwatch.operators.rules import muted_for
from oddwatch.operators.series.clock import CLOCK, IN_STEP, UNCONFIRMED, advance

MIN_GAPS = 20  # seen before a key is judged
MIN_SECONDS = 15.0  # producers pause this long for ordinary reasons, such as a change of leader
LONGEST_GAPS = 3.0  # the limit, in the longest gaps seen
MEAN_GAPS = 5.0  # and at least this many mean gaps, so that a few lost messages pass
MAX_MUTES_IN_A_ROW = 64
FADE = 1 - 1 / 20_000  # of the longest gap, at each reading
PAUSE_MEMORY = 16.0  # a habit is forgotten once the key has spoken for this many of its pauses

SILENCE = np.dtype(
    [
        ("clock", CLOCK),
        ("arrival", "f8"),  # the arrival clock when the key last reported
        ("utc_offset", "f8"),  # and its time zone's offset then
        ("usual", "f8"),  # mean gap, silences aside
        ("longest", "f8"),  # gap, in event time or between arrivals
        ("pause", "f8"),  # the length of the silences that are its habit, or 0
        ("last_silence", "f8"),  # its length
        ("spoke_for", "f8"),  # event seconds since it ended
        ("reported", "f8"),  # the event time from which the last reported silence ran
        ("incident", INCIDENT),
    ]
)


@step
def _limit_without_pauses(silence: Record) -> float:
    if silence["clock"]["count"] <= MIN_GAPS:
        return math.inf
    return max(MIN_SECONDS, LONGEST_GAPS * silence["longest"], MEAN_GAPS * silence["usual"])


@step
def _usual_limit(silence: Record, rule: Record) -> float:
    learned = max(_limit_without_pauses(silence), LONGEST_GAPS * silence["pause"])
    return rule["silent_seconds"] or learned


@step
def limit_seconds(silence: Record, rule: Record, mutes: NDArray[np.void]) -> float:
    """How long the key may now say nothing. After a mute, it has its usual time to come back."""
    limit = usual = _usual_limit(silence, rule)
    for _ in range(MAX_MUTES_IN_A_ROW):
        muted = muted_for(rule, mutes, silence["clock"]["time"] + limit, silence["utc_offset"])
        if muted == 0:
            return limit
        limit += muted + usual
    return math.inf


@step
def _describe(silence: Record, time: float, length: float, limit: float, outbox: Record) -> None:
    now = outbox["now"]
    wipe(now)
    now["time"], now["value"] = time, length
    now["expected"], now["low"], now["high"] = silence["usual"], 0.0, limit
    # Chances fall off as for random arrivals, and the limit stands at about one in a million.
    now["score"] = 14.0 * length / limit


@step
def report(silence: Record, since: float, limit: float, outbox: Record) -> None:
    """Open the silence that began at the event time `since`."""
    _describe(silence, since + limit, limit, limit, outbox)
    silence["reported"] = since
    reveal(silence["incident"], SILENT, outbox)


@step
def close(silence: Record, time: float, length: float, outbox: Record) -> None:
    incident = silence["incident"]
    _describe(silence, time, length, incident["first"]["high"], outbox)
    incident["readings"] = 1
    incident["last_time"] = incident["peak_time"] = max(time, incident["first"]["time"])
    incident["peak_value"], incident["peak_score"] = length, outbox["now"]["score"]
    end(incident, RECOVERED, outbox)


@step
def _learn_gap(silence: Record, gap: float, limit: float) -> None:
    if _limit_without_pauses(silence) < gap <= limit:
        silence["pause"] = max(silence["pause"], gap)
        return
    if gap <= limit:
        silence["longest"] = max(gap, FADE * silence["longest"])
        silence["pause"] = max(silence["pause"] - gap / PAUSE_MEMORY, 0.0)
        silence["spoke_for"] += gap
        silence["usual"] += (gap - silence["usual"]) / min(
            max(silence["clock"]["count"] - 2, 1), 64
        )
        return
    # A silence teaches nothing, unless it is a habit, as of a machine that is off every night.
    alike = 0.25 * gap < silence["last_silence"] < 4 * gap
    if alike and silence["spoke_for"] < 8 * gap:
        silence["pause"] = max(silence["pause"], min(gap, 2 * silence["last_silence"]))
    silence["last_silence"], silence["spoke_for"] = gap, 0.0


@step
def hear(
    silence: Record,
    rule: Record,
    mutes: NDArray[np.void],
    time: float,
    arrival: float,
    on_event_time: bool,
    outbox: Record,
) -> None:
    """Take a row of the key. Reports a silence that no tick has yet, and ends any that is open."""
    clock, incident = silence["clock"], silence["incident"]
    limit, since = limit_seconds(silence, rule, mutes), clock["time"]
    usual_limit = _usual_limit(silence, rule)
    waited = arrival - silence["arrival"] if clock["count"] else 0.0
    if waited > limit and incident["kind"] == NONE:
        report(silence, since, limit, outbox)
    if incident["kind"] == SILENT:
        close(silence, time, max(waited, incident["first"]["high"]), outbox)

    standing = advance(clock, time)
    gap = clock["gap"]
    # With no clock but the readings' own, a lone key's gap shows only when it speaks again.
    if on_event_time and gap > limit and silence["reported"] != since:
        report(silence, since, limit, outbox)
        close(silence, since + gap, gap, outbox)
    silence["arrival"] = max(arrival, time) if on_event_time else arrival

    if standing != UNCONFIRMED:
        _learn_gap(silence, gap, usual_limit)
    if standing == IN_STEP and gap <= usual_limit:
        # A wait that leaves no gap in event time means that the key sends its readings in bunches.
        silence["longest"] = max(silence["longest"], min(waited, 2 * usual_limit))
