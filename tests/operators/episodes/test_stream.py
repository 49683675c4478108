"""Episodes of a real detector, as the library and `replay` give them."""

import numpy as np
import pytest

from oddwatch import Detector, Episodes
from oddwatch.operators.inputs import as_readings
from tests.episodes import check_episodes
from tests.series import noise, plant, times


def fleet(keys, rows, seed=0):
    names = np.tile([f"pump-{n}" for n in range(keys)], rows)
    values = np.random.default_rng(seed).normal(50, 1, (rows, keys))
    return names, np.repeat(times(rows), keys), values


def told(events):
    return [e for e in events if e["severity"] != "info" and e["status"] != "closed"]


def marks(values, **settings):
    episodes = Episodes(Detector(**settings))
    readings = as_readings("k", times(len(values)), values)
    return np.flatnonzero(episodes.take(readings, episodes.detector.process(readings))).tolist()


@pytest.mark.parametrize("size", [7, 1000])
def test_batches_change_nothing_and_each_incident_ends_in_one_episode(size):
    keys, at, values = plant()

    def run(size):
        episodes, events = Episodes(), []
        for cut in (slice(first, first + size) for first in range(0, len(keys), size)):
            events += episodes.update(keys[cut], at[cut], {f: v[cut] for f, v in values.items()})
        return (
            events + [event for key in "abc" for event in episodes.forget(key)] + episodes.flush()
        )

    incidents = Detector().update(keys, at, values)
    events = run(size)
    assert events == run(len(keys))
    check_episodes(events, [event["id"] for event in incidents if event["status"] == "open"])
    assert "b: has gone silent" in [event["title"] for event in told(events)]


def test_each_separate_fault_marks_one_row():
    values = noise(2000)
    values[1000:1005] += 40
    values[1500] -= 60
    assert {1000, 1500} <= set(marks(values))
    assert not set(range(1001, 1010)) & set(marks(values))


def test_a_large_fault_is_critical_and_a_page_is_stricter_than_a_warning():
    values = noise(3000)
    values[2000:2005] += 40
    events = Episodes(Detector(false_alarms_per_month=100, false_pages_per_month=1e6)).update(
        "k", times(3000), values
    )
    closed = [event["severity"] for event in events if event["status"] == "closed"]
    assert 0 < closed.count("critical") < len(closed)


def test_a_fleet_that_goes_silent_is_one_episode_named_after_its_group():
    keys, at, values = fleet(40, 400)
    episodes = Episodes(Detector(groups=[{"name": "north", "key": "pump-*"}]))
    episodes.update(keys, at, values.ravel())
    events = episodes.tick(at[-1] + 3600)
    (storm,) = [event for event in told(events) if "silent" in event["title"]]
    assert storm["title"] == "north: 40 keys have gone silent"
    assert storm["severity"] == "critical"


def test_a_stray_time_does_not_hold_episodes_back():
    at, values = times(1200), noise(1200)
    at[500] += 1e9
    values[1000] += 40
    assert "k: value is high" in [e["title"] for e in Episodes().update("k", at, values)]
