from datetime import datetime
from zoneinfo import ZoneInfo

from oddwatch.operators.events import iso_time
from oddwatch.operators.settings import DetectionSettings, Mute
from oddwatch.report.listing import History
from oddwatch.report.muted_spans import Schedule


def spike(history, key, time):
    event = {"id": f"{key}{time}", "status": "closed", "kind": "value", "field": "x", "value": 1}
    event |= {"time": iso_time(time), "start": iso_time(time), "duration_seconds": 0, "readings": 1}
    peak = {"time": iso_time(time), "value": 1, "score": 9}
    history.note(event | {"reason": "", "score": 9, "peak": peak}, key)


def episode(history, name, status, span, listed, **more):
    event = {"id": name, "status": status, "severity": "warning", "title": "", "score": 9}
    event |= {"start": iso_time(span[0]), "time": iso_time(span[1])}
    event |= {"keys": [each[0] for each in listed], "incidents": [{"id": each} for each in listed]}
    history.note_episode(event | {"key_count": len(listed), "incident_count": len(listed)} | more)


def test_incidents_that_no_event_lists_join_the_episode_of_their_key_or_storm():
    history = History()
    for key, time in (("a", 10), ("b", 11), ("c", 12), ("d", 13), ("e", 50), ("a", 90), ("a", 99)):
        spike(history, key, time)
    episode(history, "first", "open", (10, 10), ["a10"])
    episode(history, "first", "closed", (10, 12), ["a10"], merged_into="storm")
    episode(history, "storm", "closed", (10, 20), ["b11", "c12"], key_count=4, incident_count=4)
    episode(history, "later", "open", (90, 90), ["a90"])
    found = history.episodes(history.incidents())
    assert [(each.id, sorted(each.incidents), each.end) for each in found] == [
        ("storm", ["a10", "b11", "c12", "d13"], 13_000),
        ("later", ["a90", "a99"], 99_000),
    ]
    assert history.merged_into == {"first": "storm"}


def test_scheduled_mutes_follow_their_days_and_the_change_of_clocks():
    def berlin(month, day, hour):
        return 1000 * datetime(2026, month, day, hour, tzinfo=ZoneInfo("Europe/Berlin")).timestamp()

    mutes = (
        Mute(key="a", start="22:00", end="06:00", days=("mon",)),
        Mute(field="x", start="2026-03-26T10:00", end="2026-03-26T12:00"),
    )
    schedule = Schedule(DetectionSettings(mutes=mutes, cycle_time_zone="Europe/Berlin"))
    span = berlin(3, 24, 1), berlin(4, 2, 0)
    assert schedule.periods("a", "x", *span) == [
        (berlin(3, 23, 22), berlin(3, 24, 6)),
        (berlin(3, 26, 10), berlin(3, 26, 12)),
        (berlin(3, 30, 22), berlin(3, 31, 6)),
    ]
    assert schedule.periods("b", "y", *span) == []


def test_a_sensor_that_is_still_dead_ranks_above_a_shorter_silence_that_ended():
    history = History()
    opened = {"status": "open", "kind": "silent", "field": None, "value": 300, "reason": ""}
    opened |= {"time": iso_time(300), "score": 6.1}
    history.note(opened | {"id": "dead"}, "a")
    history.extend("a", 0, 3 * 86_400_000, [])
    closed = opened | {"id": "back", "status": "closed", "start": iso_time(300), "readings": 0}
    history.note(closed | {"duration_seconds": 86_400, "peak": {"score": 2000}}, "b")
    assert [incident.id for incident in history.incidents()] == ["dead", "back"]
