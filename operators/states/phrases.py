"""A state field's incidents, as the events that users receive."""

import math

from oddwatch.operators.events import SCHEMA, Event, iso_time
from oddwatch.operators.incidents.reasons import span
from oddwatch.operators.states.cases import Case, Change


def kind_of(case: Case) -> str:
    return "stuck" if case.what == "stay" else "transition"


def score_of(case: Case) -> float:
    return round(-math.log10(max(case.chance, 1e-300)), 2)


def reason(case: Case) -> str:
    if case.what == "state":
        return f"went from {case.previous} to {case.state}, a state that is new or rare for it"
    if case.what == "move":
        return (
            f"went from {case.previous} to {case.state}, which it has not done in about "
            f"{case.usual:,.0f} recent changes from {case.previous}"
        )
    return (
        f"has been {case.state} for {span(case.opened_after_seconds)}, "
        f"and usually is for {span(case.usual)} at most"
    )


def event(key: str, field: str, change: Change) -> Event:
    """It has the members of any other event, with null for the numbers."""
    case = change.case
    built: Event = {
        "schema": SCHEMA,
        "id": case.id,
        "status": "closed" if change.end else "open",
        "kind": kind_of(case),
        "key": key,
        "field": field,
        "time": iso_time(change.time),
        "value": None,
        "expected": {"value": None, "low": None, "high": None},
        "score": score_of(case),
        "reason": reason(case),
        "state": case.state,
        "previous_state": case.previous or None,
    }
    if change.end:
        duration = round(change.time - case.time, 3)
        ending = _ENDINGS[change.end].format(span(duration))
        built |= {
            "reason": f"{ending}: {built['reason']}",
            "end": change.end,
            "start": iso_time(case.time),
            "duration_seconds": duration,
            "readings": change.rows,
            "peak": {"time": iso_time(case.time), "value": None, "score": built["score"]},
        }
    return built


_ENDINGS = {
    "recovered": "over after {}",
    "accepted": "accepted as normal after {}",
    "muted": "muted after {}",
    "reset": "reset after {}",
    "expired": "no longer reporting after {}",
    "upgraded": "ended by an upgrade after {}",
}
