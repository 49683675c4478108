"""Episodes of a real detector, as the library and `replay` give them."""

import numpy as np
import pytest

from oddwatch import Detector, Episodes
from oddwatch.operators.inputs import as_readings
from oddwatch.operators.settings import Mute
from tests.episodes import check_episodes
from tests.series import noise, plant, times


def fleet(keys, rows, seed=0):
    names = np.tile([f"pump-{n}" for n in range(keys)], rows)
    values = np.random.default_rng(seed).normal(50, 1, (rows, keys))
    return names, np.repeat(times(rows), keys), values


def told(events):
    return [e for e in events if e["severity"] != "info" and e["status"] != "closed"]


def marks(values):
    episodes = Episodes()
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


@pytest.mark.parametrize(
    ("per_month", "settings", "severity"),
    [
        (2.0, {}, "info"),
        (0.5, {}, "warning"),  # within the three pages of a month, but a page must be stricter
        (0.3, {}, "critical"),
        (0.3, {"false_pages_per_month": 0.1}, "warning"),
        (0.5, {"overrides": [{"key": "k", "false_alarms_per_month": 0.1}]}, "info"),
        (2.0, {"overrides": [{"field": "value", "false_alarms_per_month": 3}]}, "warning"),
    ],
)
def test_severity_follows_the_keys_own_budget_and_the_fleets(per_month, settings, severity):
    values = noise(1000)
    values[-1] += 40
    episodes, readings = Episodes(Detector(**settings)), as_readings("k", times(1000), values)
    results = episodes.detector.process(readings)
    results.rises = [results.rises[-1]._replace(per_month=per_month)]
    assert episodes.take(readings, results).sum() == (severity != "info")
    assert episodes.flush()[-1]["severity"] == severity


def test_a_limit_is_critical_and_hides_no_later_fault():
    values = {"level": noise(2000, seed=1), "flow": noise(2000)}
    values["flow"][1800] += 60
    episodes = Episodes(Detector(overrides=[{"field": "level", "high_limit": 40}]))
    readings = as_readings("k", times(2000), values)
    marked = episodes.take(readings, episodes.detector.process(readings))
    first, *later = told(episodes.flush())
    assert (first["severity"], first["title"]) == ("critical", "k: level is past its limit")
    assert marked[:5].sum() == marked[1800] == 1 and later[-1]["fields"][0] == "flow"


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


def test_a_mute_ends_an_episode_without_waiting_for_ten_slow_readings():
    mute = Mute(start="1970-01-01T20:00:00Z", end="1970-01-03T00:00:00Z")
    episodes = Episodes(Detector(high_limit=5, mutes=(mute,)))
    times, values = 3600.0 * np.arange(23), np.r_[np.arange(15) % 3, 9 + np.arange(8) % 3]
    events = episodes.update("pump", times, values) + episodes.flush()
    assert [event["status"] for event in events] == ["open", "closed"]
