"""Episode events for tests, and what must hold of any run of them."""

from datetime import UTC, datetime

SEVERITIES = ["info", "warning", "critical"]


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
