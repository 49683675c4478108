"""Outlying readings grouped into incidents, and the raw events that report them."""

import numpy as np

from oddwatch.operators.engine.jit import Record, step

NONE, VALUE, TRANSITION, STUCK, SILENT, DRIFT = range(6)
OPEN, ONGOING, CLOSED = range(3)
NO_SERIES = -1

CALM, MAX_CALM = 3, 24  # readings
CLEARLY = 0.0001  # a chance
MIN_UNUSUAL = 8  # readings
DOUBT = 3.0  # usual readings that a fault is credited with
MAX_FIELDS = 2048  # of one key
EVENTS_A_CELL = 4  # at most: an incident goes on and closes, and a drift opens and closes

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
        ("hidden", "i4"),  # by a setting: it keeps outliers from the model, and emits nothing
        ("calm", "i8"),  # readings since the last outlying one
        ("usual_run", "i8"),  # readings in a row at the series' usual level
        ("unusual", "i8"),  # those away from it, in all
        ("lulls", "i8"),  # ordinary readings in all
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
        ("next_silence", "f8"),  # no key is overdue before the clock reads this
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
def is_open(incident: Record) -> bool:
    """Whether users have been told of an incident that is still going on."""
    return incident["kind"] != NONE and not incident["hidden"]


@step
def emit(outbox: Record, incident: Record, status: int) -> None:
    if incident["hidden"]:
        return
    event = outbox["events"][outbox["count"]]
    outbox["count"] += 1
    event["row"], event["key"], event["series"] = outbox["row"], outbox["key"], outbox["series"]
    event["status"] = status
    event["incident"] = incident
    event["now"] = outbox["now"]


@step
def begin(incident: Record, kind: int, hidden: bool, outbox: Record) -> None:
    """Open an incident with the finding in hand."""
    now = outbox["now"]
    same_start = incident["readings"] > 0 and incident["first"]["time"] == now["time"]
    incident["repeat"] = incident["repeat"] + 1 if same_start else 0
    incident["kind"], incident["hidden"] = kind, hidden
    outbox["opened"] += not hidden
    incident["first"] = now
    incident["readings"] = incident["lulls"] = 0
    incident["usual_run"] = incident["unusual"] = 0
    incident["last_time"] = now["time"]
    incident["peak_score"] = -1.0
    _count(incident, now)
    emit(outbox, incident, OPEN)


@step
def _count(incident: Record, now: Record) -> None:
    incident["readings"] += 1
    incident["calm"] = 0
    incident["last_time"] = max(incident["last_time"], now["time"])
    if now["score"] > incident["peak_score"]:
        incident["peak_time"], incident["peak_value"] = now["time"], now["value"]
        incident["peak_score"] = now["score"]


@step
def go_on(incident: Record, rule: Record, outbox: Record) -> None:
    """Count one more outlying reading."""
    _count(incident, outbox["now"])
    if rule["emit_ongoing"]:
        emit(outbox, incident, ONGOING)


@step
def announce(incident: Record, kind: int, outbox: Record) -> None:
    """Report something that has no duration. It is hidden if the incident before was."""
    begin(incident, kind, incident["hidden"] != 0, outbox)
    end(incident, outbox)


@step
def settled(incident: Record, rule: Record) -> bool:
    """Count a normal reading. A spike is over in a few; a long fault must stay away for longer."""
    incident["calm"] += 1
    incident["lulls"] += 1
    return incident["calm"] >= (rule["close_after"] or min(CALM + incident["readings"], MAX_CALM))


@step
def is_clearly_over(incident: Record, is_usual: bool) -> bool:
    """Count a reading. True once more in a row are usual than the fault would allow by chance.

    The smoothed views take much longer to come back, and would hide the next fault meanwhile.
    """
    incident["unusual"] += not is_usual
    run = incident["usual_run"] = incident["usual_run"] + 1 if is_usual else 0
    share = 1 - incident["unusual"] / (incident["readings"] + incident["lulls"] - run + DOUBT)
    return incident["unusual"] >= MIN_UNUSUAL and run > CALM and max(share, 0.0) ** run < CLEARLY


@step
def end(incident: Record, outbox: Record) -> None:
    emit(outbox, incident, CLOSED)
    incident["kind"] = NONE
