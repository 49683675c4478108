"""The gather stage's records, with no broker."""

import json
from pathlib import Path

import pytest

from oddwatch.consumers.gather.fleet import Fleet
from oddwatch.consumers.records.envelope import seal
from oddwatch.consumers.records.sharding import Layout
from oddwatch.consumers.records.snapshots import compacted
from oddwatch.operators.episodes.notes import Census, Forgotten, Rose
from tests.episodes import check_episodes, incident, silence

STORED = Path(__file__).with_name("stored-v1.json")
LAYOUT = Layout(1, "routed")


def commit(fleet, state, now):
    """Adds to the state, and returns the episodes."""
    fleet.advance(now)
    fleet.checkpoint()
    records = fleet.outbox.records.copy()
    fleet.outbox.clear()
    state += [(each.key, each.value) for each in records if each.role == "gather-state"]
    return [json.loads(each.value) for each in records if each.role == "episodes"]


def troubled():
    """A lone episode and a storm, both told. Returns the state, the events, and the later notes."""
    stories = [incident("fan", 0, 99), *(silence(f"pump-{n}", 0, 99) for n in range(10))]
    first = [Census(0, 50, 50.0, {"site": 30}), *(story[0] for story in stories), Rose("fan", 0, 1)]
    fleet, state = Fleet({}, "log", (0, 0), LAYOUT), []
    fleet.read(enumerate(map(seal, first)), len(first), 0.0)
    later = [note for story in stories for note in story[1:]]
    return state, commit(fleet, state, 10.0), [*first, *later, Forgotten("other")]


def test_what_version_1_stored_still_goes_on():
    stored = json.loads(STORED.read_text())
    state = [(key.encode(), bytes.fromhex(value)) for key, value in stored["state"].items()]
    log = list(enumerate(map(bytes.fromhex, stored["log"])))
    fleet = Fleet(compacted(state), "log", (0, len(log)), LAYOUT)
    fleet.read(log[fleet.position :], len(log), 20.0)
    assert sorted((e["status"], e["severity"], e["title"]) for e in commit(fleet, state, 60.0)) == [
        ("closed", "critical", "pump-*: 10 keys have gone silent"),
        ("closed", "warning", "fan: heat is high"),
    ]
    assert compacted(state).keys() == {b"position", b"shard 0"}

    afresh = Fleet({}, "log", (0, len(log)), LAYOUT)
    afresh.read(log, len(log), 0.0)
    assert len(commit(afresh, [], 60.0)) == 4


def test_a_quiet_fleet_writes_nothing():
    state, _, notes = troubled()
    fleet = Fleet(compacted(state), "log", (0, len(notes)), LAYOUT)
    assert commit(fleet, more := [], 1000.0) == more == []


def test_learning_afresh_closes_what_was_open():
    state, events, _ = troubled()
    fleet = Fleet(compacted(state), "log", (0, 13), Layout(1, "another"))
    events += commit(fleet, state, 1000.0)
    check_episodes(events)
    assert [event["status"] for event in events] == ["open"] * 2 + ["closed"] * 2
    assert fleet.gatherer.fleet.keys == 0


@pytest.mark.parametrize("which", range(14))
def test_a_damaged_record_costs_only_itself(which):
    state, _, notes = troubled()
    state.sort()
    state[which] = state[which][0], b"junk"
    fleet = Fleet(compacted(state), "log", (0, len(notes)), LAYOUT)
    log = [(offset, seal(note)) for offset, note in enumerate(notes)][fleet.position :]
    fleet.read([(0, b"junk"), *log], len(notes), 20.0)
    assert any(event["status"] == "closed" for event in commit(fleet, state, 1000.0))
    assert compacted(state).keys() <= {b"position", b"shard 0"}
