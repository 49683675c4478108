"""The gatherer, fed with notes, so that no case rests on what the detector happens to find."""

import itertools
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddwatch.operators.episodes.gatherer import Gatherer, Kept
from oddwatch.operators.episodes.notes import (
    Census,
    Forgotten,
    Rose,
)
from tests.episodes import check_episodes, incident, silence


def gather(*stories, keys=300, groups=None, restart=False):
    """The events, each with the clock at which it came."""
    gatherer, events, stored = Gatherer(), [], {}
    gatherer.take(Census(0, keys, float(keys), groups or {}), 0.0)
    notes = sorted(itertools.chain(*stories), key=lambda note: note.time)
    for note in notes:
        events += gatherer.advance(note.time)
        gatherer.take(note, note.time)
        if restart:
            for name in gatherer.changed:
                stored[name] = msgspec.msgpack.encode(gatherer.kept.get(name))
            kept = (msgspec.msgpack.decode(each, type=Kept | None) for each in stored.values())
            gatherer = Gatherer(filter(None, kept))
    events += gatherer.advance(float("inf"))
    check_episodes(events)
    return events


def titles(events):
    return [event["title"] for event in events if event["status"] == "open"]


def test_incidents_close_in_time_are_one_episode_with_fields_in_order_of_blame():
    events = gather(
        incident("pump-7", 0, 600, "temperature", score=8),
        incident("pump-7", 2, 300, "vibration", score=13),
        incident("pump-7", 1100, 1200, "flow", "low", score=7),
        incident("pump-7", 1900, 2000),
    )
    assert [event["status"] for event in events] == ["open", "closed", "open", "closed"]
    assert events[0]["title"] == "pump-7: vibration and temperature are high"
    assert events[1]["fields"] == ["vibration", "temperature", "flow"]
    assert events[1]["time"] == "1970-01-01T00:30:00.000Z"


def test_a_lone_episode_is_told_within_ten_seconds_and_lapses_without_readings():
    gatherer = Gatherer()
    opened, closed, _ = incident("a", 0, 5, cadence=1.0)
    gatherer.take(opened, 1000)
    assert [event["status"] for event in gatherer.advance(1010)] == ["open"]
    gatherer.take(closed, 1020)
    gatherer.lapse(1049)
    assert not gatherer.advance(1049)
    gatherer.lapse(1050)
    assert [event["status"] for event in gatherer.advance(1050)] == ["closed"]
    assert not gatherer.kept


def test_a_forgotten_key_ends_its_episode():
    gatherer = Gatherer()
    gatherer.take(incident("a", 0)[0], 0)
    gatherer.take(Forgotten("a"), 1)
    assert [event["status"] for event in gatherer.advance(10)] == ["open", "closed"]


@pytest.mark.parametrize("lasting", ["limit", "stuck", "silent", "rising"])
def test_a_lasting_incident_does_not_swallow_a_later_fault(lasting):
    events = gather(
        incident("a", 0, None, state=lasting, kind="trend"), incident("a", 9000, 9100, state="low")
    )
    assert titles(events)[1:] == ["a: heat is low"]
    assert [event["status"] for event in events] == ["open", "open", "closed"]


def test_a_stop_and_a_restart_are_two_episodes_at_most():
    stop = [incident("m", 0, 3000, field, "low") for field in "abcd"]
    frozen = [incident("m", 9000 * n, 90_000, f, "stuck") for n, f in enumerate("abcd", 1)]
    restart = [incident("m", 90_001, 93_000, field) for field in "abcd"]
    assert len(titles(gather(*stop, *frozen, *restart))) == 2


@pytest.mark.parametrize(("keys", "severity"), [(10, "critical"), (1000, "warning")])
def test_a_page_takes_more_in_a_larger_fleet(keys, severity):
    events = gather(incident("a", 0, 900), [Rose("a", 60, 0), Rose("a", 120, 100)], keys=keys)
    assert events[0]["severity"] == "info"
    assert events[-1]["severity"] == severity


@pytest.mark.parametrize("cadence", [1, 10, 60, 300, 3600])
def test_an_outage_of_keys_out_of_phase_is_told_a_few_times(cadence):
    most = 0
    for seed in range(10):
        phases = [random.Random(f"{seed} {n}").uniform(0, cadence) for n in range(200)]
        stories = [
            silence(f"pump-{n}", at, at + 100 * cadence, cadence=cadence)
            for n, at in enumerate(phases)
        ]
        events = gather(*stories)
        assert events[-1]["title"] == "pump-*: 200 keys have gone silent"
        assert events[-1]["severity"] == "critical"
        most = max(most, sum(event["status"] != "closed" for event in events))
    assert most <= (1 if cadence <= 60 else 5)


def test_an_unrelated_fault_during_a_storm_has_its_own_episode():
    storm = [incident(f"pump-{n}", 0, 9000, "flow", "low") for n in range(200)]
    others = incident("fan-1", 0, 99), incident("fan-2", 3000, 3100, "flow", "low")
    events = gather(*storm, *others, incident("pump-3", 4000, 4100, "noise"))
    assert sorted(titles(events)) == [
        "fan-1: heat is high",
        "fan-2: flow is low",
        "pump-*: flow is low on 200 keys",
        "pump-3: noise is high",
    ]


def test_a_field_that_is_late_for_the_storm_belongs_to_it():
    storm = [incident(f"pump-{n}", 0, 9000, "flow", "low") for n in range(20)]
    heat = [incident(f"pump-{n}", 0 if n else 4000, 9000) for n in range(20)]
    assert len(titles(gather(*storm, *heat))) == 1


def test_a_storm_takes_in_a_keys_earlier_blip_but_not_its_earlier_fault():
    storm = [incident(f"pump-{n}", 1000 + n / 10, 9000, "flow", "low") for n in range(50)]
    earlier = incident("pump-40", 500, 600), incident("pump-41", 0, 9000), [Rose("pump-41", 1, 0)]
    closed = [event for event in gather(*storm, *earlier) if event["status"] == "closed"]
    assert [event["keys"] for event in closed if "merged_into" in event] == [["pump-40"]]
    assert sorted(event["key_count"] for event in closed) == [1, 1, 49]


def test_keys_that_share_only_the_moment_are_a_storm_too():
    events = gather(*(incident(f"{n}-x", 0, 99, f"field {n}") for n in range(30)))
    assert titles(events) == ["30 keys are high"]


def test_most_of_a_group_is_a_storm_and_many_groups_are_one():
    groups = {f"line {n}": 4 for n in range(20)}

    def line(n, start):
        return [silence(f"{key}{n}", start, 5000, groups=[f"line {n}"]) for key in "abc"]

    assert titles(gather(*line(0, 0), groups=groups)) == ["line 0: 3 keys have gone silent"]
    assert len(titles(gather(*line(0, 0)[:2], groups=groups))) == 2
    later = [story for n in range(1, 20) for story in line(n, 60)]
    first, whole, merged, closed = gather(*line(0, 0), *later, groups=groups)
    assert (merged["id"], merged["merged_into"]) == (first["id"], whole["id"])
    assert closed["key_count"] == 60


def test_chance_makes_no_storm_in_a_large_fleet_and_hides_none():
    rng, keys, day = random.Random(0), 100_000, 86400
    starts = [rng.uniform(0, day) // 300 * 300 for _ in range(2 * keys // 30)]
    chance = [incident(f"k{n}", at, at + 300, cadence=300) for n, at in enumerate(starts)]
    outage = [incident(f"p{n}", day / 2, day, state="low", cadence=300) for n in range(200)]
    events = gather(*chance, *outage, keys=keys)
    (storm,) = [event for event in events if event["key_count"] > 1 and event["status"] == "open"]
    assert 200 <= storm["key_count"] < 260


def test_a_storm_of_long_names_fits_a_small_record():
    stories = (incident(f"{n}" + "\0" * 1000, 0, 99, "\0" * 256) for n in range(3000))
    events = gather(*stories, keys=3000)
    assert events[-1]["key_count"] == events[-1]["incident_count"] == 3000
    assert max(len(msgspec.json.encode(event)) for event in events) < 50_000


STORIES = st.lists(
    st.tuples(
        st.integers(0, 24),
        st.sampled_from([0, 1, 9, 60, 200, 900, 5000]),
        st.integers(0, 2000),
        st.sampled_from([("heat", "high"), ("flow", "low"), ("flow", "stuck"), (None, "silent")]),
    ),
    min_size=30,
    max_size=70,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(STORIES)
def test_each_incident_ends_in_one_episode_and_restarts_change_nothing(drawn):
    stories = [
        incident(f"k{key}", start, start + length, *what, groups=[f"g{key // 5}"])
        for key, start, length, what in drawn
    ]
    groups = {f"g{n}": 5 for n in range(5)}
    events = gather(*stories, groups=groups)
    check_episodes(events, [story[0].incident.id for story in stories])

    def gist(events):
        return sorted((e["id"], e["status"], e["key_count"], e["incident_count"]) for e in events)

    assert gist(gather(*stories, groups=groups, restart=True)) == gist(events)
