"""What users say of incidents, as rulings among a case's precedents."""

import math
from typing import Any

from oddwatch.operators.engine.jit import Record
from oddwatch.operators.events import epoch
from oddwatch.operators.incidents import lifecycle, precedents
from oddwatch.operators.incidents.precedents import FALSE, REAL, ROUTINE, UNUSED

JUDGED_KINDS = {
    "value": lifecycle.VALUE,
    "transition": lifecycle.TRANSITION,
    "stuck": lifecycle.STUCK,
}
_SAME_START_SECONDS = 2 * precedents.DAY  # local time against UTC, and a while spent hidden


def _outline(earlier: Record, event: dict[str, Any], serials: range) -> tuple[Any, ...]:
    """As the detector saw the incident or, if that was too long ago, as its event tells."""
    start = epoch(event.get("start") or event["time"])
    for outline in (earlier["current"], *earlier["past"]):
        if outline["serial"] in serials and abs(outline["start"] - start) < _SAME_START_SECONDS:
            return tuple(outline.item())
    values = event["value"], event.get("peak", event)["value"]
    expected = event["expected"]["value"]
    away = [value - expected for value in values if None not in (value, expected)]
    kind, readings = JUDGED_KINDS[event["kind"]], event.get("readings", 1)
    return start, -min([0.0, *away]), max([0.0, *away]), readings, kind, 0


def withdraw(case: Record, incident_id: str) -> bool:
    rulings = case["precedents"]["rulings"]
    given = (rulings["id"] == int(incident_id, 16)) & (rulings["verdict"] >= FALSE)
    rulings["verdict"][given] = UNUSED
    return bool(given.any())


def teach(case: Record, event: dict[str, Any], serials: range, real: bool) -> None:
    """`serials` holds the incident's `repeat`, if that is known."""
    withdraw(case, event["id"])
    earlier = case["precedents"]
    place = precedents.free_ruling(earlier)
    if place < 0:
        raise ValueError(
            f"this series has been taught {len(earlier['rulings'])} incidents, which is the most; "
            "take one back first"
        )
    verdict = REAL if real else FALSE
    earlier["rulings"][place] = (
        verdict,
        0.0,
        int(event["id"], 16),
        _outline(earlier, event, serials),
    )
    earlier["routine"] = 0


def rulings(case: Record) -> list[dict[str, Any]]:
    """Lessons and routines, as plain values."""
    kinds = {number: name for name, number in JUDGED_KINDS.items()}
    return [
        {
            "verdict": {ROUTINE: "routine", FALSE: "false", REAL: "real"}[verdict],
            "id": None if verdict == ROUTINE else f"{incident_id:016x}",
            "period_seconds": period or None,
            "kind": kinds[kind],
            "below": below if math.isfinite(below) else None,
            "above": above if math.isfinite(above) else None,
            "readings": readings,
        }
        for verdict, period, incident_id, (_, below, above, readings, kind, _) in case[
            "precedents"
        ]["rulings"].tolist()
        if verdict != UNUSED
    ]
