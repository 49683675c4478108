"""Outlying readings grouped into incidents, and the raw events that report them."""

import numpy as np

from operators.jit import Record, step

NONE, VALUE, TRANSITION, STUCK, SILENT, DRIFT = range(6)
OPEN, ONGOING, CLOSED = range(3)
NO_SERIES = -1

MAX_FIELDS = 2048  # of one key
EVENTS_A_CELL = 4  # at most: one incident closes, a drift opens and closes, another opens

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
        ("view", "i4"),
        ("side", "i4"),  # +1 above, -1 below
        ("culprits", "i2", (4,)),  # for a whole key: positions of its fields, counted from 1
    ]
)
INCIDENT = np.dtype(
    [
        ("kind", "i4"),  # NONE between incidents
        ("calm", "i4"),  # readings since the last outlying one
        ("readings", "i8"),  # outlying ones
        ("repeat", "i8"),  # tells apart incidents that start at one timestamp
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
        ("status", "i8"),
        ("incident", INCIDENT),
        ("now", FINDING),
    ]
)
# `row`, `key`, `series` and `now` describe the reading in hand, and are copied into its events.
OUTBOX = np.dtype(
    [
        ("count", "i8"),
        ("opened", "i8"),  # incidents, by the row in hand
        ("late", "i8"),  # readings
        ("row", "i8"),
        ("key", "i8"),
        ("series", "i8"),
        ("now", FINDING),
        ("events", EVENT, (EVENTS_A_CELL * (MAX_FIELDS + 256),)),
    ]
)


@step
def has_room(outbox: Record, cells: int) -> bool:
    """Whether every event that a row of this many readings can cause will fit."""
    return outbox["count"] + EVENTS_A_CELL * (cells + 2) <= len(outbox["events"])


@step
def emit(outbox: Record, incident: Record, status: int) -> None:
    event = outbox["events"][outbox["count"]]
    outbox["count"] += 1
    event["row"], event["key"], event["series"] = outbox["row"], outbox["key"], outbox["series"]
    event["status"] = status
    event["incident"] = incident
    event["now"] = outbox["now"]


@step
def begin(incident: Record, kind: int, outbox: Record) -> None:
    """Open an incident with the finding in hand."""
    now = outbox["now"]
    same_start = incident["readings"] > 0 and incident["first"]["time"] == now["time"]
    incident["repeat"] = incident["repeat"] + 1 if same_start else 0
    incident["kind"] = kind
    outbox["opened"] += 1
    incident["first"] = now
    for i in range(len(now["culprits"])):
        now["culprits"][i] = 0
    incident["readings"] = 0
    incident["last_time"] = now["time"]
    incident["peak_score"] = -1.0
    extend(incident, now)
    emit(outbox, incident, OPEN)


@step
def extend(incident: Record, now: Record) -> None:
    """Count one more outlying reading."""
    incident["readings"] += 1
    incident["calm"] = 0
    incident["last_time"] = max(incident["last_time"], now["time"])
    if now["score"] > incident["peak_score"]:
        incident["peak_time"], incident["peak_value"] = now["time"], now["value"]
        incident["peak_score"] = now["score"]


@step
def settled(incident: Record) -> bool:
    """Count a normal reading. A spike is over in a few; a long fault must stay away for longer."""
    incident["calm"] += 1
    return incident["calm"] >= min(3 + incident["readings"], 24)


@step
def end(incident: Record, outbox: Record) -> None:
    emit(outbox, incident, CLOSED)
    incident["kind"] = NONE
