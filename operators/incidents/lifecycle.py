"""The life of an incident of any kind, and the raw events that report it.

An incident begins hidden, and is revealed once the settings want it. So what a series learns does
not depend on how sensitive its user has made it.
"""

import numpy as np

from oddwatch.operators.engine.jit import Record, step

NONE, VALUE, TRANSITION, STUCK, SILENT, DRIFT, LIMIT, TREND = range(8)
OPEN, ONGOING, CLOSED, RISE = range(4)
RECOVERED, ACCEPTED, MUTED, RESET, EXPIRED, UPGRADED = range(6)  # how one ends
NO_SERIES = -1

CALM, MAX_CALM = 4, 24  # readings
MAX_FIELDS = 2048  # of one key
EVENTS_A_CELL = 10  # more than the incidents of one series can cause at one reading

# Why a reading is strange, in the user's units.
FINDING = np.dtype(
    [
        ("time", "f8"),
        ("value", "f8"),
        ("score", "f8"),  # -ln of the chance of such a reading
        ("expected", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("measure", "f8"),  # what the view saw, and what it usually sees
        ("usual", "f8"),
        ("says", "i2"),
        ("of_rate", "i2"),  # whether those two are a counter's rises
        ("side", "i4"),  # +1 above, -1 below
        ("culprits", "i2", (4,)),  # for a whole key: positions of its fields, counted from 1
    ]
)
INCIDENT = np.dtype(
    [
        ("kind", "i4"),  # NONE between incidents
        ("hidden", "i4"),
        ("calm", "i4"),  # readings since the last outlying one
        ("longest_lull", "i4"),
        ("readings", "i8"),  # outlying ones, since it was revealed
        ("repeat", "i8"),  # counts incidents, to tell apart those that start at one timestamp
        ("last_time", "f8"),
        ("first", FINDING),
        ("peak_time", "f8"),
        ("peak_value", "f8"),
        ("peak_score", "f8"),
    ]
)
EVENT = np.dtype(
    [
        ("row", "i8"),
        ("key", "i8"),
        ("series", "i8"),
        ("status", "i4"),
        ("end", "i4"),
        ("incident", INCIDENT),
        ("now", FINDING),
    ]
)
# `row`, `key`, `series` and `now` describe the reading in hand, and are copied into its events.
OUTBOX = np.dtype(
    [
        ("count", "i8"),
        ("opened", "i8"),  # incidents, by the row in hand
        ("next_silence", "f8"),  # no key is overdue before the clock reads this
        ("late", "i8"),  # readings
        ("row", "i8"),
        ("key", "i8"),
        ("series", "i8"),
        ("now", FINDING),
        ("notice", INCIDENT),
        ("events", EVENT, (EVENTS_A_CELL * (MAX_FIELDS + 64),)),
    ]
)


@step
def has_room(outbox: Record, fields: int) -> bool:
    """Whether every event that a row of a key with this many fields can cause will fit."""
    return outbox["count"] + EVENTS_A_CELL * (fields + 2) <= len(outbox["events"])


@step
def is_open(incident: Record) -> bool:
    """Whether users have been told of an incident that is still going on."""
    return incident["kind"] != NONE and not incident["hidden"]


@step
def emit(outbox: Record, incident: Record, status: int, end: int) -> None:
    event = outbox["events"][outbox["count"]]
    outbox["count"] += 1
    event["row"], event["key"], event["series"] = outbox["row"], outbox["key"], outbox["series"]
    event["status"], event["end"] = status, end
    event["incident"] = incident
    event["now"] = outbox["now"]


@step
def _count(incident: Record, now: Record) -> None:
    incident["readings"] += 1
    incident["longest_lull"] = max(incident["longest_lull"], incident["calm"])
    incident["calm"] = 0
    incident["last_time"] = max(incident["last_time"], now["time"])
    if now["score"] > incident["peak_score"]:
        incident["peak_time"], incident["peak_value"] = now["time"], now["value"]
        incident["peak_score"] = now["score"]


@step
def begin(incident: Record, kind: int, now: Record) -> None:
    """Start a hidden incident with a finding."""
    incident["kind"], incident["hidden"] = kind, True
    incident["first"] = now
    incident["readings"] = incident["calm"] = incident["longest_lull"] = 0
    incident["last_time"], incident["peak_score"] = now["time"], -1.0
    _count(incident, now)


@step
def reveal(incident: Record, kind: int, outbox: Record) -> None:
    """Open an incident with the finding in hand."""
    begin(incident, kind, outbox["now"])
    incident["hidden"] = False
    incident["repeat"] += 1
    outbox["opened"] += 1
    emit(outbox, incident, OPEN, RECOVERED)


@step
def go_on(incident: Record, rule: Record, outbox: Record) -> None:
    """Count one more outlying reading."""
    _count(incident, outbox["now"])
    if rule["emit_ongoing"] and not incident["hidden"]:
        emit(outbox, incident, ONGOING, RECOVERED)


@step
def has_settled(incident: Record, rule: Record) -> bool:
    """Count an ordinary reading. A fault that has come and gone must stay away for longer."""
    incident["calm"] += 1
    needed = min(CALM + CALM * incident["longest_lull"], MAX_CALM)
    return incident["calm"] >= (rule["close_after"] or needed)


@step
def end(incident: Record, how: int, outbox: Record) -> None:
    if is_open(incident):
        emit(outbox, incident, CLOSED, how)
    incident["kind"] = NONE


@step
def announce_drift(cause: Record, outbox: Record) -> None:
    """Say that the finding in hand is normal from now on. It has no duration."""
    notice = outbox["notice"]
    notice["repeat"] = cause["repeat"]
    reveal(notice, DRIFT, outbox)
    cause["repeat"] += 1
    end(notice, ACCEPTED, outbox)
