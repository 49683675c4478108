"""Notes and episode events for tests, and what must hold of any run of them."""

import itertools
from datetime import UTC, datetime

from oddwatch.operators.episodes.key_episode import quiet_seconds
from oddwatch.operators.episodes.notes import Closed, Incident, Opened, Passed

SEVERITIES = ["info", "warning", "critical"]
_ids = itertools.count()


def incident(key, start, end=None, field="heat", state="high", *, cadence=60.0, **more):
    """Its notes, with the end of the quiet spell that follows."""
    kind = state if state in ("limit", "stuck", "silent") else more.get("kind", "value")
    name, quiet = f"{next(_ids):016x}", quiet_seconds(cadence)
    fields = [field] if field else []
    what = Incident(name, kind, field, fields, state, more.get("score", 9.0), "why")
    notes = [Opened(key, start, start, cadence, more.get("groups", []), what)]
    if end is not None:
        notes += [Closed(key, end, quiet, name, 1.0), Passed(key, end + quiet)]
    return notes


def silence(key, start, end=None, **more):
    return incident(key, start, end, None, "silent", **more)


def check_episodes(events, incident_ids=None):
    """Each opens once, only grows, and closes once. Given all incidents, each ends in one."""
    latest = {}
    for event in events:
        before = latest.get(event["id"])
        assert (event["status"] == "open") == (before is None), event
        assert before is None or before["status"] != "closed", event
        if event["status"] == "updated":
            assert SEVERITIES.index(event["severity"]) > SEVERITIES.index(
                before["severity"]
            ) or any(event[size] >= 2 * before[size] for size in ("key_count", "incident_count")), (
                event
            )
        assert "merged_into" not in event or latest[event["merged_into"]]["status"] != "closed"
        latest[event["id"]] = event
    if incident_ids is not None:
        assert all(event["status"] == "closed" for event in latest.values())
        final = [event for event in latest.values() if "merged_into" not in event]
        assert sum(event["incident_count"] for event in final) == len(incident_ids)
        listed = [incident["id"] for event in final for incident in event["incidents"]]
        assert len(listed) == len(set(listed)) and set(listed) <= set(incident_ids)


def episode(name, status="open", severity="warning", *, time, key="pump-7", **more):
    """An event, as the gather stage would write it."""
    moment = datetime.fromtimestamp(time, UTC).isoformat()
    return {
        "schema": 1,
        "id": name,
        "status": status,
        "severity": severity,
        "start": moment,
        "time": moment,
        "title": f"{key}: heat is high",
        "key_count": 1,
        "keys": [key],
        "incident_count": 1,
        "incidents": [{"id": "1", "key": key, "field": "heat", "reason": "90 is far above 50"}],
    } | more
