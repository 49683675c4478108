"""Raw events from the kernels, as the objects that users receive."""

import hashlib
import math
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from oddwatch.operators.incidents import lifecycle
from oddwatch.operators.incidents.lifecycle import CLOSED, ONGOING, OPEN
from oddwatch.operators.incidents.reasons import Finding, closing_reason, reason

Event = dict[str, Any]

SCHEMA = 1
KINDS = {
    lifecycle.VALUE: "value",
    lifecycle.TRANSITION: "transition",
    lifecycle.STUCK: "stuck",
    lifecycle.SILENT: "silent",
    lifecycle.DRIFT: "drift",
    lifecycle.LIMIT: "limit",
    lifecycle.TREND: "trend",
}
ENDS = ("recovered", "accepted", "muted", "reset", "expired", "upgraded")
LN10 = math.log(10)
STATUSES = {OPEN: "open", ONGOING: "ongoing", CLOSED: "closed"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # years 1 and 9999


@lru_cache(maxsize=1024)  # an incident names its start again and again, and a storm shares it
def iso_time(epoch_seconds: float) -> str:
    milliseconds = round(1000 * min(max(epoch_seconds, _FIRST_SECOND), _LAST_SECOND))
    moment = _EPOCH + timedelta(milliseconds=milliseconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def epoch(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _score(nats: float) -> float:
    return round(min(nats / LN10, 1e300), 2)


def incident_id(key: str, field: str | None, kind: int, start: float, repeat: int) -> str:
    identity = f"{len(key)} {key} {field!r} {KINDS[kind]} {start!r} {repeat}"
    return hashlib.blake2b(identity.encode(errors="replace"), digest_size=8).hexdigest()


def build(
    key: str, field: str | None, fields: list[str], status: int, end: int, incident: Any, now: Any
) -> Event:
    """One event. `incident` and `now` are INCIDENT and FINDING records, as tuples."""
    kind, *_, readings, repeat, last_time, first, peak_time, peak_value, peak_score = incident
    first, now = Finding._make(first), Finding._make(now)
    shown = now if status == ONGOING else first
    culprits = [fields[position - 1] for position in shown.culprits.tolist() if position]
    event: Event = {
        "schema": SCHEMA,
        "id": incident_id(key, field, kind, first.time, repeat),
        "status": STATUSES[status],
        "kind": KINDS[kind],
        "key": key,
        "field": field,
        "time": iso_time(max(now.time, first.time) if status == CLOSED else shown.time),
        "value": _finite(shown.value),
        "expected": {
            "value": _finite(shown.expected),
            "low": _finite(shown.low),
            "high": _finite(shown.high),
        },
        "score": _score(shown.score),
        "reason": reason(kind, shown, culprits),
    }
    if culprits:
        event["fields"] = culprits
    if kind == lifecycle.TREND:
        event["rate_per_day"] = _finite(shown.measure)
        if math.isfinite(shown.usual):
            event["limit_time"] = iso_time(shown.usual)
    if status == CLOSED:
        event["end"] = ENDS[end]
        duration = round(last_time - first.time, 3)
        event["reason"] = closing_reason(kind, end, event["reason"], readings, duration, peak_value)
        event["start"] = iso_time(first.time)
        event["duration_seconds"] = duration
        event["readings"] = 0 if kind == lifecycle.SILENT else readings
        event["peak"] = {
            "time": iso_time(peak_time),
            "value": _finite(peak_value),
            "score": _score(peak_score),
        }
    return event
